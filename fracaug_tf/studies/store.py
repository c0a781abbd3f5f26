"""Keeps each finished run's scores under its plan's identity."""

import gc
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import keras

from fracaug_tf import storage
from fracaug_tf.layers.core.tracing import release_kernels
from fracaug_tf.models.identity import describe_network
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.checkpoints import state_of
from fracaug_tf.training.plan import Plan
from fracaug_tf.training.run import new_network, run

# For each study, the shape of its last network, and that network with its traced steps.
_traced: WeakKeyDictionary[Batches, tuple[tuple, keras.Model]] = WeakKeyDictionary()


def _network(plan: Plan, batches: Batches) -> keras.Model:
    """A new network's state, in the last one if it is alike, since tracing takes seconds."""
    network = new_network(plan, batches)
    if not isinstance(plan.schedule.model, str):  # A user's may hold state that is no variable.
        return network
    shape = describe_network(network, with_weights=False), plan.steps
    if batches not in _traced or _traced[batches][0] != shape:
        _traced[batches] = shape, network
        return network
    for old, new in zip(state_of(last := _traced[batches][1]), state_of(network), strict=True):
        old.assign(new)
    return last


def scores_of(plan: Plan, batches: Batches, out: Path | None, description: str) -> dict[str, Any]:
    """Trains and scores, unless the folder `out` already holds that very run."""
    path = out and out / "runs" / f"{plan.key}.json"
    if path and path.is_file():
        return storage.read_json(path)
    gc.collect()  # Earlier runs' graphs are large, and held only by cycles.
    release_kernels()
    network = _network(plan, batches)
    initial = network.get_weights()
    try:
        scores = run(plan, batches, network, description=description).scores
    finally:
        # A user's function may reuse layers, which must not carry one fold's clips into the next.
        network.set_weights(initial)
    if path:
        storage.write_json(path, plan.identity | scores | {"settings": plan.recipe.to_data()})
    return scores
