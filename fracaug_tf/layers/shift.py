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
from fracaug_tf.ops.tensors import as_float, dim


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
        audio, lengths = batch["audio"], batch["lengths"]
        origins = shift.delayed(lengths, parameters["delay"], self.rollover)
        return {
            "audio": shift.read(audio, lengths, origins, lengths, dim(audio, 2)),
            ORIGINS: origins,
        }
