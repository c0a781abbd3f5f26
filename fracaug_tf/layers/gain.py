"""A waveform's level and sign."""

from dataclasses import replace
from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.settings import Range, Span
from fracaug_tf.ops import levels
from fracaug_tf.ops.tensors import dim

GAIN_DB = Range(-120, 120, search=(-18, 18), neutral=0.0)
DRIFT_POINTS = 4


@register("gain")
class RandomGain(RandomLayer):
    """Scales a waveform. Nothing is clipped.

    Args:
        gain_db: The change in level.
        drift_db: Added to that: drawn at four evenly spaced times, with straight lines between.

    Example:
        >>> round(float(fa.RandomGain(gain_db=20)(np.full(100, 0.01), training=True)[0]), 4)
        0.1
    """

    follows = Follows.SOUND
    rules = {"gain_db": GAIN_DB, "drift_db": replace(GAIN_DB, optional=True)}

    def __init__(
        self, gain_db: Span = (-6.0, 6.0), drift_db: Span | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.configure(gain_db=gain_db, drift_db=drift_db)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        drawn = self.drawn(draws, "gain_db")
        if self.drift_db is not None:
            drawn["drift_db"] = draws.uniform("drift_db", self.drift_db, DRIFT_POINTS)
        return drawn

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        audio, db = batch["audio"], parameters["gain_db"]
        if self.drift_db is not None:
            points = db[:, None] + parameters["drift_db"]
            db = levels.envelope(points, batch["lengths"], tf.range(dim(audio, 2)))[:, None]
        return {"audio": levels.gain(audio, db)}


@register("polarity")
class RandomPolarity(RandomLayer):
    """Turns half of the waveforms upside down. Only a model that reads samples can tell.

    Example:
        >>> float(fa.RandomPolarity(probability=1)(np.ones(100), training=True)[0])
        -1.0
    """

    follows = Follows.SOUND

    def __init__(self, *, probability: float = 0.5, **kwargs: Any) -> None:
        super().__init__(probability=probability, **kwargs)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        return {"audio": -batch["audio"]}
