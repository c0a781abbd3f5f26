"""Trains one model and stores it with its scores and figures."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fracaug_tf import plots, storage
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.loading import as_corpus
from fracaug_tf.experiments.networks import ModelLike, model_name
from fracaug_tf.experiments.serving import assemble
from fracaug_tf.experiments.trainer import Schedule, Trainer
from fracaug_tf.recipes import RecipeLike, load_recipe

# In shorter runs, augmentation cost accuracy; see docs/accuracy.md.
AUGMENT_FROM_STEPS = 4000


@dataclass(frozen=True)
class TrainingResult:
    """`model` maps waveforms to probabilities. `metrics` is the content of `metrics.json`."""

    model: keras.Model
    metrics: dict[str, Any]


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
    """
    schedule = Schedule(model, epochs, steps, batch_size, seed, data_service)
    chosen = load_recipe("none" if recipe is None else recipe)
    if out is not None:
        storage.check_free(out := Path(out), "train")
        if (out / "metrics.json").exists() and not overwrite:
            raise storage.refuse_overwrite(out, "a trained model")
    corpus = as_corpus(data, chosen.sample_rate, chosen.seconds)
    split, trainer = corpus.split(test_fold, validation), Trainer(corpus)
    long_enough = schedule.total_steps(len(split.train)) >= AUGMENT_FROM_STEPS
    augment = recipe is None and long_enough and not corpus.is_copy.any()
    recipe = load_recipe("recommended") if augment else chosen
    pipeline = trainer.pipeline(recipe, split)
    network = trainer.network(pipeline, split, schedule)
    if out is not None:
        storage.claim(out, "train")
    history = trainer.fit(network, pipeline, split, schedule, validate=True).history

    metrics = trainer.score(network, pipeline, split.test) | {
        "class_names": list(corpus.class_names),
        "recipe": recipe.name,
        "model": model_name(model),
        "seed": seed,
        "steps": int(network.optimizer.iterations),
        "test_fold": split.test_fold,
        "test_speakers": [
            corpus.speaker_names[s] for s in np.unique(split.test.speakers) if s >= 0
        ],
        "clips": {part: len(getattr(split, part)) for part in ("train", "validation", "test")},
        "history": history,
    }
    result = TrainingResult(assemble(corpus, pipeline.plain, network), metrics)
    if out is not None:
        used = replace(recipe, sample_rate=corpus.sample_rate, seconds=corpus.seconds)
        _store(result, used.to_yaml(), out)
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
