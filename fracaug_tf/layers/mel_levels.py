"""Gain and background sound on Mel spectrograms, so that features can stay cached."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core import following
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.random_layer import SpectrogramLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch, Domain
from fracaug_tf.layers.gain import DRIFT_POINTS, GAIN_DB
from fracaug_tf.layers.mixing import sample_partner
from fracaug_tf.layers.noise import SNR_DB
from fracaug_tf.layers.settings import Choice, Span
from fracaug_tf.ops import levels, mel_levels
from fracaug_tf.ops.tensors import as_float, dim


class MelLevelLayer(SpectrogramLayer):
    rules = {"log": Choice((True, False, None))}
    takes = Domain.MEL

    def __init__(self, log: bool | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(log=log)

    @property
    def in_decibels(self) -> bool:
        return self.log is not False

    def gained(self, batch: Batch, db: tf.Tensor) -> Batch:
        return {"audio": mel_levels.gain(batch["audio"], batch["lengths"], db, self.in_decibels)}

    def check(self, batch: Batch, training: bool) -> None:
        if not (training and self.log is None and "audio" in batch):
            return
        values = batch["audio"]
        # Decibels with no negative cell come from loud, even sound: high, and close together.
        spread, mean = tf.math.reduce_std(values), tf.reduce_mean(values)
        linear = (tf.reduce_min(values) >= 0) & (spread > 1e-3 * mean)
        self.require(
            ~(linear & ((spread > 0.35 * mean) | (mean < 3) | (mean > 200))),
            "it takes decibels, and received what looks like power or magnitudes. Pass log=False "
            "with power (square magnitudes first), or log=True if these are decibels.",
        )


@register("mel_gain")
class RandomMelGain(MelLevelLayer):
    """Changes a Mel spectrogram's level, and lets it drift as a moving source's would.

    Args:
        gain_db: For the whole clip.
        drift_db: Added to that: drawn at four evenly spaced times, with straight lines between.
        log: Whether the input is in decibels, as `Mel` gives it, rather than power. By default
            it must be, and input that looks like power or magnitudes is refused.

    Example:
        >>> float(fa.RandomMelGain(6, drift_db=0)(np.zeros((100, 64)), training=True)[0, 0])
        6.0
    """

    follows = Follows.SOUND
    rules = {"gain_db": GAIN_DB, "drift_db": GAIN_DB}

    def __init__(
        self,
        gain_db: Span = (-15.0, 15.0),
        drift_db: Span = (-7.0, 7.0),
        *,
        log: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(log, **kwargs)
        self.configure(gain_db=gain_db, drift_db=drift_db)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {
            "gain_db": draws.uniform("gain_db", self.gain_db),
            "drift_db": draws.uniform("drift_db", self.drift_db, DRIFT_POINTS),
        }

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        points_db = parameters["gain_db"][:, None] + parameters["drift_db"]
        frames = tf.range(dim(batch["audio"], 2))
        return self.gained(batch, levels.envelope(points_db, batch["lengths"], frames)[..., None])


@register("mel_background")
class RandomMelBackground(MelLevelLayer):
    """Puts another clip of the batch quietly behind each Mel spectrogram. Labels stay as they are.

    It adds power, as mixing the sounds would. Shuffle and batch first: a clip that is alone is its
    own background, and only gets louder.

    Args:
        snr_db: The ratio of the two clips' mean Mel power. A silent clip stays silent.
        log: As in `RandomMelGain`.

    Example:
        >>> layer = fa.RandomMelBackground(snr_db=0)
        >>> round(float(layer(np.zeros((2, 100, 64)), training=True)[0, 0, 0]), 2)
        3.01
    """

    follows = Follows.BACKGROUND
    rules = {"snr_db": SNR_DB}
    mixes_examples = True

    def __init__(
        self, snr_db: Span = (5.0, 25.0), *, log: bool | None = None, **kwargs: Any
    ) -> None:
        super().__init__(log, **kwargs)
        self.configure(snr_db=snr_db)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        snr_db = draws.uniform("snr_db", self.snr_db)
        return {"partner": sample_partner(draws, batch), "snr_db": snr_db}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        mel, lengths = batch["audio"], batch["lengths"]
        changed = {
            "audio": mel_levels.add_background(mel, lengths, **parameters, log=self.in_decibels)
        }
        if (labels := batch.get("frame_labels")) is not None:
            valid = following.frames_inside(batch, labels)
            other = tf.gather(labels, parameters["partner"])
            changed["frame_labels"] = tf.where(
                valid & (as_float(other) > as_float(labels)), other, labels
            )
        return changed

    def check(self, batch: Batch, training: bool) -> None:
        super().check(batch, training)
        following.require_class_columns(self, batch)
