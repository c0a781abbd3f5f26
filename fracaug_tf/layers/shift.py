"""A waveform's place in time."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import ORIGINS, Follows
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.settings import FLAG, Range, Span
from fracaug_tf.ops import shift
from fracaug_tf.ops.tensors import Origins, as_float, dim


def moved(batch: Batch, origins: Origins, lengths: tf.Tensor, samples: int | None = None) -> Batch:
    """The fields of clips of these `lengths` that are read from `origins`."""
    audio = batch["audio"]
    audio = shift.read(audio, batch["lengths"], origins, lengths, samples or dim(audio, 2))
    return {"audio": audio, "lengths": lengths, ORIGINS: origins}


@register("shift")
class RandomShift(RandomLayer):
    """Moves a waveform in time, within its length.

    Args:
        fraction: The delay as a share of the clip's length; negative is earlier.
        rollover: What leaves one end comes in at the other. Otherwise zeros do.

    Example:
        >>> fa.RandomShift(fraction=0.2)(np.arange(10.0), training=True).numpy()
        array([8., 9., 0., 1., 2., 3., 4., 5., 6., 7.], dtype=float32)
    """

    follows = Follows.TIME
    rules = {"fraction": Range(-1, 1, search=(-0.5, 0.5), neutral=0.0), "rollover": FLAG}

    def __init__(
        self, fraction: Span = (-0.25, 0.25), *, rollover: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.configure(fraction=fraction, rollover=rollover)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        delay = draws.uniform("fraction", self.fraction) * as_float(batch["lengths"])
        return {"delay": tf.cast(tf.round(delay), tf.int32)}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        lengths = batch["lengths"]
        return moved(batch, shift.delayed(lengths, parameters["delay"], self.rollover), lengths)
