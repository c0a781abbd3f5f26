"""Trains one model and stores it with its scores and figures."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fracaug_tf import plots, storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.models.building import ModelLike, model_name, to_probabilities
from fracaug_tf.recipes import RecipeLike, load_recipe
from fracaug_tf.recipes.origins import corpus_for, made_on
from fracaug_tf.serving.trained import assemble
from fracaug_tf.training import review
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan, Schedule
from fracaug_tf.training.run import new_network, run

# No shorter run of the paper's CNN was seen to gain by it; see docs/accuracy.md.
AUGMENT_FROM_STEPS = 4000


@dataclass(frozen=True)
class TrainingResult:
    """`model` maps waveforms to probabilities. `metrics` is the content of `metrics.json`."""

    model: keras.Model
    metrics: dict[str, Any]


def _default_recipe(plan: Plan) -> tuple[str, str]:
    """A preset's name, and the reason for it."""
    if plan.split.train.is_copy.any():
        return "none", "the data already holds augmented copies"
    if plan.steps >= AUGMENT_FROM_STEPS:
        return "recommended", f"the default from {AUGMENT_FROM_STEPS:,} steps"
    return "none", (
        f"augmentation is off under {AUGMENT_FROM_STEPS:,} steps, where it showed no clear gain; "
        "more steps or the recipe recommended turn it on"
    )


def train(
    data: Corpus | storage.PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    model: ModelLike = "paper_cnn",
    epochs: int = 30,
    steps: int | None = None,
    batch_size: int = 32,
    seed: int = 0,
    test_fold: str | int | None = None,
    validation: bool = True,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
    data_service: str | None = None,
    announce: review.Announce | None = None,
) -> TrainingResult:
    """Trains a classifier and scores it on a held-out fold.

    Args:
        data: A corpus or its path; the built-in set by default.
        recipe: A preset's name, a file, a `Recipe` or layers. By default `"recommended"` from
            4,000 steps; `"none"` for shorter runs, and for the output of `augment`.
        model: `"paper_cnn"`, `"paper_cnn_256"`, `"resnet18"`, or a function that builds a Keras
            model on `(frames, bins)` and takes any of `num_classes`, `input_shape` and `hp`.
        steps: A total that overrides the one `epochs` implies.
        test_fold: The last fold by default.
        validation: Holds out further clips for the learning curves. False trains on them.
        out: A folder for `model.keras`, `metrics.json`, `recipe.yaml` and two figures.
        data_service: The address of a tf.data service dispatcher, for shards.
        announce: Such as `print`. Before training it gets the split, the recipe and the device.
    """
    schedule = Schedule(model, epochs, steps, batch_size, seed, steps is None, data_service)
    chosen, reason = load_recipe("none" if recipe is None else recipe), "as asked"
    out = None if out is None else Path(out)
    with storage.occupied(out, "train"):
        if out and (out / "metrics.json").exists() and not overwrite:
            raise storage.refuse_overwrite(out, "a trained model")
        corpus = corpus_for(data, [chosen])
        plan = Plan(corpus.split(test_fold, validation), chosen, schedule)
        if recipe is None:
            name, reason = _default_recipe(plan)
            plan = replace(plan, recipe=load_recipe(name))
        review.require_fair_test([plan.split], [plan.recipe])
        plan.layers()  # A bad recipe shows before any audio is decoded.
        remark = f"Recipe: {plan.recipe.name}, for {plan.steps:,} steps ({reason})"
        review.announce_all(announce, corpus, [plan.split], remark)
        batches = Batches(corpus)
        network = new_network(plan, batches)
        if out:
            storage.claim(out, "train")
        done = run(plan, batches, network, curves=True)
        metrics = done.scores | {
            "class_names": list(corpus.class_names),
            "recipe": plan.recipe.name,
            "recipe_reason": reason,
            "model": model_name(model),
            "seed": seed,
            "steps": int(network.optimizer.iterations),
            "test_fold": plan.split.test_fold,
            "test_speakers": review.speakers_of(plan.split.test),
            "clips": {part.part: len(part) for part in plan.split[:3]},
            "history": done.history.history,
        }
        layers = [*network.layers[1:], *to_probabilities(network)]
        result = TrainingResult(assemble(corpus, done.features, layers), metrics)
        if out:
            _store(result, made_on(plan.recipe, corpus).to_yaml(), out)
    return result


def _store(result: TrainingResult, recipe: str, out: Path) -> None:
    metrics = result.metrics
    with storage.atomic(out / "model.keras") as partial:
        result.model.save(partial)
        # `metrics.json` marks a finished run, so it must never describe another model.
        (out / "metrics.json").unlink(missing_ok=True)
    storage.write_text(out / "recipe.yaml", recipe)
    plots.save(plots.learning_curves(metrics["history"]), out / "learning_curves.png")
    confusion = plots.confusion_matrix(np.array(metrics["confusion"]), metrics["class_names"])
    plots.save(confusion, out / "confusion_matrix.png")
    storage.write_json(out / "metrics.json", metrics)
