"""Numbers a layer's calls. The number seeds the call, and is the step of a strength schedule."""

import sys
from typing import Any

import numpy as np
import tensorflow as tf

# What `Generator.skip(1)` adds to the state.
_STRIDE = 256


def new_counter() -> tf.random.Generator:
    # Unlike a variable, a generator is read and advanced at once, so parallel maps do not race.
    return tf.random.Generator.from_state([0, 0, 0], "philox")


def next_step(counter: tf.random.Generator) -> Any:
    state = counter.skip(1)
    # Each eager op takes longer than all of this arithmetic in NumPy.
    return (state.numpy() if tf.executing_eagerly() else state)[0] // _STRIDE


def _lane() -> Any:
    """Tells apart the copies of a layer: on replicas, and in a PyTorch loader's workers."""
    loading = sys.modules.get("torch.utils.data")
    if worker := loading and loading.get_worker_info():
        return worker.seed % 2**62  # New in every epoch.
    replica = tf.distribute.get_replica_context()
    return replica.replica_id_in_sync_group if replica and tf.distribute.has_strategy() else 0


def seed_at(stream: int, step: Any) -> tf.Tensor:
    lane = _lane()
    if not (tf.is_tensor(lane) or tf.is_tensor(step)):
        return tf.constant(np.array([stream + lane, step], np.int64))
    return tf.stack(
        [stream + tf.cast(tf.convert_to_tensor(lane), tf.int64), tf.cast(step, tf.int64)]
    )
