"""Trains one model and stores it with its scores and figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fracaug_tf import plots, storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.models.building import ModelLike, model_name, to_probabilities
from fracaug_tf.models.encoders.choosing import EncoderLike, load_encoder
from fracaug_tf.recipes import RecipeLike, load_recipe
from fracaug_tf.recipes.origins import corpus_for, made_on
from fracaug_tf.serving.trained import assemble
from fracaug_tf.training import review
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.checkpoints import Checkpoint
from fracaug_tf.training.plan import Plan, Schedule, usual_recipe
from fracaug_tf.training.run import Result, new_network, run
from fracaug_tf.training.weights import ClassWeight


@dataclass(frozen=True)
class TrainingResult:
    """`model` maps waveforms to probabilities. `metrics` is the content of `metrics.json`."""

    model: keras.Model
    metrics: dict[str, Any]


def _default_recipe(corpus: Corpus, schedule: Schedule) -> tuple[str, str]:
    """A preset's name, and the reason for it."""
    if corpus.is_copy.any():
        return "none", "the data already holds augmented copies"
    return usual_recipe(schedule.encoder), "the default"


def train(
    data: Corpus | storage.PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    model: ModelLike = "compact_cnn",
    embedding: EncoderLike | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    batch_size: int = 32,
    learning_rate: float | None = None,
    class_weight: ClassWeight = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    seed: int = 0,
    test_fold: str | int | None = None,
    validation: bool | None = None,
    clips_per_class: int | None = None,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
    data_service: str | None = None,
    announce: review.Announce | None = None,
) -> TrainingResult:
    """Trains a classifier and scores it on a held-out fold.

    Args:
        data: A corpus or its path; the built-in set by default.
        recipe: A preset's name, a file, a `Recipe` or layers. By default `"recommended"`, or
            `"none"` for the output of `augment`.
        model: `"compact_cnn"`, `"paper_cnn"`, `"paper_cnn_256"`, `"resnet18"`, or a function that
            builds a Keras model on `(frames, bins)` and takes any of `num_classes`, `input_shape`
            and `hp`.
        embedding: A frozen encoder between augmentation and the model: what `load_encoder` takes or
            gives. The model is then `"linear_head"`, `"edaudio_head"`, or a function on `(width,)`.
        epochs: Passes over the training clips. By default `compact_cnn` gets a number of steps
            that suits the data, and other models 30 epochs.
        steps: A total that overrides the one `epochs` implies.
        learning_rate: The peak for `compact_cnn`, 0.01 by default; otherwise a constant 0.001.
        class_weight: `"balanced"` makes rare classes count as much as common ones. A dict gives
            weights by class name.
        callbacks: Keras callbacks. Their `model` is the network on features.
        test_fold: The last fold by default.
        validation: Holds out further clips for the learning curves. By default `compact_cnn`
            trains on them, unless there are callbacks or the data has a validation split.
        clips_per_class: Trains on at most so many, to see what little data gives.
        out: A folder for `model.keras`, `metrics.json`, `recipe.yaml` and two figures. A killed
            run resumes from it.
        data_service: The address of a tf.data service dispatcher, for shards.
        announce: Such as `print`. Before training it gets the split, the recipe and the device.
    """
    encoder = None if embedding is None else load_encoder(embedding)
    schedule = Schedule(
        model,
        epochs=epochs,
        steps=steps,
        batch_size=batch_size,
        seed=seed,
        learning_rate=learning_rate,
        class_weight=class_weight,
        per_copy=True,
        data_service=data_service,
        encoder=encoder,
    )
    chosen, reason = load_recipe("none" if recipe is None else recipe), "as asked"
    out = None if out is None else Path(out)
    with storage.occupied(out, "train"):
        if out and (out / "metrics.json").exists() and not overwrite:
            raise storage.refuse_overwrite(out, "a trained model")
        corpus = corpus_for(data, [chosen], encoder)
        if recipe is None:
            name, reason = _default_recipe(corpus, schedule)
            chosen = load_recipe(name)
        if validation is None:
            wanted = bool(callbacks) or "validation" in corpus.fold_names
            validation = wanted or not schedule.counts_steps
        split = corpus.split(test_fold, validation).with_few(clips_per_class, seed)
        plan = Plan(split, chosen, schedule)
        review.require_fair_test([split], [chosen])
        plan.layers()  # A bad recipe shows before any audio is decoded.
        network = model_name(schedule.model)
        remark = f"Recipe: {chosen.name} ({reason}), for {plan.steps:,} steps of {network}"
        review.announce_all(
            announce,
            corpus,
            [split],
            remark,
            review.about_encoder(plan),
            review.about_weights(plan),
        )
        done = _run_or_resume(plan, Batches(corpus), out, callbacks, announce)
        metrics = {key: value for key, value in done.scores.items() if key != "wrong"} | {
            "class_names": list(corpus.class_names),
            "recipe": chosen.name,
            "recipe_reason": reason,
            "model": network,
            "embedding": encoder and encoder.title,
            "seed": seed,
            "steps": int(done.network.optimizer.iterations),
            "test_fold": split.test_fold,
            "test_speakers": review.speakers_of(split.test),
            "clips": {part.part: len(part) for part in split[:3]},
            "history": done.history.history,
        }
        layers = [
            *[encoder] * bool(encoder),
            *done.network.layers[1:],
            *to_probabilities(done.network),
        ]
        result = TrainingResult(assemble(corpus, done.features, layers), metrics)
        if out:
            _store(result, made_on(chosen, corpus).to_yaml(), out)
    return result


def _run_or_resume(
    plan: Plan,
    batches: Batches,
    out: Path | None,
    callbacks: Sequence[keras.callbacks.Callback],
    announce: review.Announce | None,
) -> Result:
    network = new_network(plan, batches)
    if not out:
        return run(plan, batches, network, curves=True, callbacks=callbacks)
    storage.claim(out, "train")
    checkpoint = Checkpoint(out / storage.CHECKPOINT, plan.key)
    epochs_done = checkpoint.restore(network)
    if announce and epochs_done:
        announce(f"Resuming after step {epochs_done * plan.steps_per_epoch:,}")
    callbacks = [*callbacks, checkpoint]
    done = run(plan, batches, network, curves=True, callbacks=callbacks, initial_epoch=epochs_done)
    done.history.history = checkpoint.history
    return done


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
    (out / storage.CHECKPOINT).unlink(missing_ok=True)
