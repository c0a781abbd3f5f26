"""Numbers a layer's calls. The number seeds the call, and is the step of a strength schedule."""

import sys
from typing import Any

import tensorflow as tf

# What `Generator.skip(1)` adds to the state.
_STRIDE = 256


def new_counter() -> tf.random.Generator:
    # Unlike a variable, a generator is read and advanced at once, so parallel maps do not race.
    return tf.random.Generator.from_state([0, 0, 0], "philox")


def next_step(counter: tf.random.Generator) -> tf.Tensor:
    return counter.skip(1)[0] // _STRIDE


def _lane() -> Any:
    """Tells apart the copies of a layer: on replicas, and in a PyTorch loader's workers."""
    loading = sys.modules.get("torch.utils.data")
    if worker := loading and loading.get_worker_info():
        return worker.seed % 2**62  # New in every epoch.
    replica = tf.distribute.get_replica_context()
    return replica.replica_id_in_sync_group if replica and tf.distribute.has_strategy() else 0


def seed_at(stream: int, step: tf.Tensor) -> tf.Tensor:
    return tf.stack(
        [stream + tf.cast(tf.convert_to_tensor(_lane()), tf.int64), tf.cast(step, tf.int64)]
    )
