"""Looks over the splits before any training: says what they are, and refuses useless ones."""

import shutil
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from fracaug_tf.data.corpus import Corpus, Split
from fracaug_tf.data.sources.entries import some_of
from fracaug_tf.data.splits import linked_groups
from fracaug_tf.recipes import Recipe
from fracaug_tf.recipes.origins import was_chosen_on
from fracaug_tf.training.plan import Plan

# Takes each line that a command has to say before it trains.
Announce = Callable[[str], object]


def speakers_of(part: Corpus) -> list[str]:
    return [part.speaker_names[speaker] for speaker in np.unique(part.speakers) if speaker >= 0]


def require_two_classes(parts: Sequence[Corpus], what: str, remedy: str) -> None:
    classes = np.unique(np.concatenate([part.labels for part in parts]))
    if len(classes) < 2:
        held = f"only the class {parts[0].class_names[classes[0]]!r}" if len(classes) else "nothing"
        raise ValueError(f"{what} would hold {held}, so a score would mean nothing. {remedy}")


def require_fair_test(splits: Sequence[Split], recipes: Sequence[Recipe]) -> None:
    remedy = "Add speakers or recordings to the other classes, or hold out another fold."
    require_two_classes([split.test for split in splits], "The test clips", remedy)
    for split in splits:
        if not np.isin(split.test.labels, split.train.labels).any():
            raise ValueError(
                f"No class of fold {split.test_fold} has training clips, so a score would mean "
                "nothing. Each class needs several speakers or recordings, under one name. If the "
                "task is to tell speakers apart, leave out their column."
            )
        for recipe in (recipe for recipe in recipes if was_chosen_on(recipe, split.test)):
            raise ValueError(
                f"The recipe {recipe.name!r} was tuned on clips of fold {split.test_fold}, so a "
                "score there would flatter it. Test on the fold that tune held out."
            )


def describe_split(corpus: Corpus, split: Split) -> str:
    parts = {"train": split.train, "validation": split.validation, "test": split.test}
    sizes = ", ".join(f"{len(part)} {name}" for name, part in parts.items() if len(part))
    speakers = speakers_of(split.test)
    lines = [f"Clips with fold {split.test_fold} held out: {sizes}"]
    lines[0] += f" (speakers {some_of(speakers, 6)})" * bool(speakers)
    groups = linked_groups(corpus.speakers, corpus.sources)
    held_out = np.isin(corpus.rows, [*split.validation.rows, *split.test.rows])
    if unused := np.sum(np.isin(groups, groups[held_out]) & ~held_out):
        lines.append(f"  Left out {unused} that share a speaker or recording with held-out ones")
    for name, part in parts.items():
        absent = np.flatnonzero((corpus.class_counts > 0) & (part.class_counts == 0))
        if len(part) and len(absent):
            lines.append(f"  No {name} clips of: {some_of(corpus.class_names[n] for n in absent)}")
    return "\n".join(lines)


def about_copies(corpus: Corpus) -> str:
    count = int(corpus.is_copy.sum())
    return f"Left out {count} augmented copies, so that the baseline has none" * bool(count)


def about_encoder(plan: Plan) -> str:
    encoder, copies = plan.schedule.encoder, plan.embedded_copies
    return (
        f"Encoder: {encoder.title}, on each clip and {copies} augmented copies" if encoder else ""
    )


def about_weights(plan: Plan) -> str:
    if not (weights := plan.class_weights):
        return ""
    named = zip(plan.split.train.class_names, weights, strict=True)
    return f"Class weights: {some_of(f'{name} {weight:.3g}' for name, weight in named)}"


def describe_device() -> str:
    if gpus := tf.config.get_visible_devices("GPU"):
        name = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "unnamed")
        return f"Device: GPU ({name})"
    unseen = shutil.which("nvidia-smi") and not tf.config.list_physical_devices("GPU")
    return "Device: CPU" + ". To use the NVIDIA GPU, install the extra named cuda" * bool(unseen)


def announce_all(
    announce: Announce | None, corpus: Corpus, splits: Sequence[Split], *remarks: str
) -> None:
    for line in (*(describe_split(corpus, s) for s in splits), *remarks, describe_device()):
        if announce and line:
            announce(line)
