"""Turns a plan into a result. Every command that trains comes through here."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from fracaug_tf import progress
from fracaug_tf.layers import AudioLayer
from fracaug_tf.models.building import is_compact, to_probabilities
from fracaug_tf.models.muon import Muon
from fracaug_tf.serving.scores import scores
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.checkpoints import state_of
from fracaug_tf.training.plan import Pipeline, Plan


@dataclass(frozen=True)
class Result:
    """`network` takes what `features` give. `scores` are on the part that the plan names."""

    features: list[AudioLayer]
    network: keras.Model
    history: keras.callbacks.History
    scores: dict[str, Any]


def new_network(plan: Plan, batches: Batches) -> keras.Model:
    """Also reads the clips, so that a bad file shows before anything is written."""
    if is_compact(plan.schedule.model):
        batches.feed(plan.outline.fixed)
        return plan.network()
    return plan.network(batches.moments(plan.outline, plan.split.train))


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
        curves: After every epoch, scores the validation clips and logs a line.
        fit_options: For `keras.Model.fit`.
    """
    pipeline = batches.pipeline(plan)
    network = network or new_network(plan, batches)
    history = _fit(plan, batches, pipeline, network, curves, description, fit_options)
    return Result(pipeline.plain, network, history, score(plan, batches, pipeline, network))


def _status(logs: dict[str, float]) -> str:
    return "; ".join(
        f"{title}loss {logs[key + 'loss']:.3f}, accuracy {logs.get(key + 'accuracy', 0):.1%}"
        for key, title in (("", ""), ("val_", "validation "))
        if key + "loss" in logs
    )


def _make_variables(network: keras.Model) -> None:
    """TensorFlow traces a step twice if the step has to make any."""
    state_of(network)
    rows = keras.ops.eye(2, network.output_shape[1])
    network.compute_loss(None, rows, rows)
    network.compute_metrics(None, rows, rows)


def _fit(
    plan: Plan,
    batches: Batches,
    pipeline: Pipeline,
    network: keras.Model,
    curves: bool,
    description: str,
    options: dict[str, Any],
) -> keras.callbacks.History:
    # A killed run resumes part-way, and so does keras-tuner's Hyperband.
    done = min(options.get("initial_epoch", 0) * plan.steps_per_epoch, plan.steps)
    validation, counted = plan.split.validation, itertools.count(done + 1)
    dataset = batches.augmented(plan, pipeline, done)
    if isinstance(optimizer := network.optimizer, Muon):
        optimizer.steps = int(optimizer.iterations) + plan.steps - done
    _make_variables(network)
    with progress.bar(description, plan.steps) as advance:
        advance(done)

        def after_step(_: int, logs: dict[str, float]) -> None:
            advance(1, status=_status(logs))
            if next(counted) >= plan.steps:
                network.stop_training = True

        def after_epoch(epoch: int, logs: dict[str, float]) -> None:
            if curves:
                step = min((epoch + 1) * plan.steps_per_epoch, plan.steps)
                progress.log(f"Step {step:,} of {plan.steps:,}: {_status(logs)}")

        own = [
            keras.callbacks.LambdaCallback(on_train_batch_end=after_step, on_epoch_end=after_epoch),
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
        raise ValueError(
            "Training diverged: the loss is not finite. Weaken the recipe, or lower the learning "
            "rate."
        )
    return history


def score(plan: Plan, batches: Batches, pipeline: Pipeline, network: keras.Model) -> dict[str, Any]:
    clean = batches.clean(pipeline, plan.scored).as_numpy_iterator()
    outputs = np.concatenate([network.predict_on_batch(x) for x, _ in clean])
    for layer in to_probabilities(network) if plan.scored.is_multi_label else ():
        outputs = keras.ops.convert_to_numpy(layer(outputs))
    return scores(plan.scored, outputs)
