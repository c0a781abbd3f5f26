"""Turns a plan into a result. Every command that trains comes through here."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from fracaug_tf import progress
from fracaug_tf.layers import AudioLayer
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Pipeline, Plan


@dataclass(frozen=True)
class Result:
    """`network` takes what `features` give. `scores` are on the part that the plan names."""

    features: list[AudioLayer]
    network: keras.Model
    history: keras.callbacks.History
    scores: dict[str, Any]


def new_network(plan: Plan, batches: Batches) -> keras.Model:
    return plan.network(batches.moments(plan.pipeline(banks=False), plan.split.train))


def run(
    plan: Plan,
    batches: Batches,
    network: keras.Model | None = None,
    *,
    curves: bool = False,
    description: str = "Training",
    **fit_options: Any,
) -> Result:
    """Trains for exactly the plan's steps, and scores.

    Args:
        network: From `new_network`, for a caller that needs it first.
        curves: Scores the validation clips after every epoch.
        fit_options: For `keras.Model.fit`.
    """
    pipeline = plan.pipeline()
    network = network or new_network(plan, batches)
    history = _fit(plan, batches, pipeline, network, curves, description, fit_options)
    return Result(pipeline.plain, network, history, score(plan, batches, pipeline, network))


def _fit(
    plan: Plan,
    batches: Batches,
    pipeline: Pipeline,
    network: keras.Model,
    curves: bool,
    description: str,
    options: dict[str, Any],
) -> keras.callbacks.History:
    # keras-tuner's Hyperband resumes part-way.
    done = min(options.get("initial_epoch", 0) * plan.steps_per_epoch, plan.steps)
    validation, counted = plan.split.validation, itertools.count(done + 1)
    dataset = batches.augmented(plan, pipeline, done)
    with progress.bar(description, plan.steps - done) as advance:

        def after_step(*_: Any, **__: Any) -> None:
            advance(1)
            if next(counted) >= plan.steps:
                network.stop_training = True

        own = [
            keras.callbacks.LambdaCallback(on_train_batch_end=after_step),
            keras.callbacks.TerminateOnNaN(),
        ]
        history = network.fit(
            dataset,
            epochs=math.ceil(plan.steps / plan.steps_per_epoch),
            steps_per_epoch=plan.steps_per_epoch,
            validation_data=batches.clean(pipeline, validation) if curves and validation else None,
            **{"verbose": 0, "shuffle": False}
            | options
            | {"callbacks": [*own, *(options.get("callbacks") or ())]},
        )
    if not np.isfinite(history.history.get("loss", 0)).all():
        raise ValueError("Training diverged: the loss is not finite. Weaken the recipe.")
    return history


def score(plan: Plan, batches: Batches, pipeline: Pipeline, network: keras.Model) -> dict[str, Any]:
    """Accuracy, weighted F1 and the confusion matrix, whose rows are the true classes.

    For uneven classes it adds the mean of their recalls, and what the commonest alone would score.
    """
    from sklearn import metrics

    part = plan.scored
    clean = batches.clean(pipeline, part)
    guesses = np.concatenate([network.predict_on_batch(x).argmax(axis=1) for x, _ in clean])
    confusion = metrics.confusion_matrix(part.labels, guesses, labels=range(part.num_classes))
    clips, right = confusion.sum(axis=1), np.diag(confusion)
    f1 = metrics.f1_score(part.labels, guesses, average="weighted", zero_division=0)
    return {
        "accuracy": float(right.sum() / clips.sum()),
        "weighted_f1": float(f1),
        "balanced_accuracy": float(np.mean(right[clips > 0] / clips[clips > 0])),
        "majority_accuracy": float(clips.max() / clips.sum()),
        "confusion": confusion.tolist(),
    }
