"""Keeps each finished run's scores under its plan's identity."""

import gc
from pathlib import Path
from typing import Any

from fracaug_tf import storage
from fracaug_tf.layers.core.tracing import release_kernels
from fracaug_tf.training.batches import Batches
from fracaug_tf.training.plan import Plan
from fracaug_tf.training.run import new_network, run


def scores_of(plan: Plan, batches: Batches, out: Path | None, description: str) -> dict[str, Any]:
    """Trains and scores, unless the folder `out` already holds that very run."""
    path = out and out / "runs" / f"{plan.key}.json"
    if path and path.is_file():
        return storage.read_json(path)
    gc.collect()  # Earlier runs' graphs are large, and held only by cycles.
    release_kernels()
    network = new_network(plan, batches)
    initial = network.get_weights()
    try:
        scores = run(plan, batches, network, description=description).scores
    finally:
        # A user's function may reuse layers, which must not carry one fold's clips into the next.
        network.set_weights(initial)
    if path:
        storage.write_json(path, plan.identity | scores | {"settings": plan.recipe.to_data()})
    return scores
