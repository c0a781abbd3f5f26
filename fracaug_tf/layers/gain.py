"""A waveform's level."""

from typing import Any

from fracaug_tf.layers.core.base import RandomLayer
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.settings import Range, Span
from fracaug_tf.ops import levels

GAIN_DB = Range(-120, 120, search=(-18, 18), neutral=0.0)


@register("gain")
class RandomGain(RandomLayer):
    """Scales a waveform. Nothing is clipped.

    Args:
        gain_db: The change in level.

    Example:
        >>> round(float(fa.RandomGain(gain_db=20)(np.full(100, 0.01), training=True)[0]), 4)
        0.1
    """

    rules = {"gain_db": GAIN_DB}

    def __init__(self, gain_db: Span = (-6.0, 6.0), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(gain_db=gain_db)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {"gain_db": draws.uniform("gain_db", self.gain_db)}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        return {"audio": levels.gain(batch["audio"], parameters["gain_db"])}
