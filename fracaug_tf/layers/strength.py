"""Changes a layer's strength while a model trains."""

from collections.abc import Callable
from typing import Any

import keras

from fracaug_tf.layers.core.random_layer import RandomLayer


class StrengthScheduler(keras.callbacks.Callback):
    """Sets a layer's strength during `fit`, whether the layer is in the model or in its dataset.

    Batches that a dataset has already prefetched keep the strength that they were made with.

    Args:
        layer: One that was made with a number as its `strength`.
        schedule: Maps the epoch, or the step, to a strength from 0 to 1. Keras's learning rate
            schedules will do.
        per: `"epoch"` or `"step"`.

    Example:
        >>> layer = fa.RandomGain(strength=0)
        >>> warm_up = fa.StrengthScheduler(layer, lambda epoch: min(epoch / 4, 1))
    """

    def __init__(
        self, layer: RandomLayer, schedule: Callable[[int], Any], per: str = "epoch"
    ) -> None:
        super().__init__()
        if per not in ("epoch", "step"):
            raise ValueError(f"per must be 'epoch' or 'step'. Received {per!r}.")
        layer.require_adjustable()
        self.layer, self.schedule, self.per = layer, schedule, per
        self._first_step = 0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._first_step = int(self.model.optimizer.iterations)
        self._set(epoch if self.per == "epoch" else self._first_step)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self.per == "step":
            self._set(self._first_step + batch)

    def _set(self, count: int) -> None:
        _ = self.model  # Under JAX, this makes the training loop read its variables again.
        self.layer.strength = float(self.schedule(count))
