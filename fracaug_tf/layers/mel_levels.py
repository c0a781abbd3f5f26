"""Gain and background sound on Mel spectrograms, so that features can stay cached."""

from typing import Any

from fracaug_tf.layers.base import SpectrogramLayer
from fracaug_tf.layers.draws import Draws
from fracaug_tf.layers.everyday import GAIN_DB
from fracaug_tf.layers.insertion import SNR_DB
from fracaug_tf.layers.layout import Batch, Domain
from fracaug_tf.layers.mixing import sample_partner
from fracaug_tf.layers.registry import register
from fracaug_tf.layers.settings import FLAG, Span
from fracaug_tf.ops import mel_levels

_DRIFT_POINTS = 4


class MelLevelLayer(SpectrogramLayer):
    rules = {"log": FLAG}
    takes = Domain.MEL

    def __init__(self, log: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(log=log)


@register("mel_gain")
class RandomMelGain(MelLevelLayer):
    """Changes a Mel spectrogram's level, and lets it drift as a moving source's would.

    Args:
        gain_db: For the whole clip.
        drift_db: Added to that: drawn at four evenly spaced times, with straight lines between.
        log: Whether the input is in decibels, as `Mel` gives it, rather than power.

    Example:
        >>> float(fa.RandomMelGain(6, drift_db=0)(np.zeros((100, 64)), training=True)[0, 0])
        6.0
    """

    rules = {"gain_db": GAIN_DB, "drift_db": GAIN_DB}

    def __init__(
        self,
        gain_db: Span = (-15.0, 15.0),
        drift_db: Span = (-7.0, 7.0),
        *,
        log: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(log, **kwargs)
        self.configure(gain_db=gain_db, drift_db=drift_db)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {
            "gain_db": draws.uniform("gain_db", self.gain_db),
            "drift_db": draws.uniform("drift_db", self.drift_db, _DRIFT_POINTS),
        }

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        points_db = parameters["gain_db"][:, None] + parameters["drift_db"]
        return {"audio": mel_levels.gain(batch["audio"], batch["lengths"], points_db, self.log)}


@register("mel_background")
class RandomMelBackground(MelLevelLayer):
    """Puts another clip of the batch quietly behind each Mel spectrogram. Labels stay as they are.

    It adds power, as mixing the sounds would. Shuffle and batch first: a clip that is alone is its
    own background, and only gets louder.

    Args:
        snr_db: The ratio of the two clips' mean Mel power. A silent clip stays silent.
        log: Whether the input is in decibels, as `Mel` gives it, rather than power.

    Example:
        >>> layer = fa.RandomMelBackground(snr_db=0)
        >>> round(float(layer(np.zeros((2, 100, 64)), training=True)[0, 0, 0]), 2)
        3.01
    """

    rules = {"snr_db": SNR_DB}
    mixes_examples = True

    def __init__(self, snr_db: Span = (5.0, 25.0), *, log: bool = True, **kwargs: Any) -> None:
        super().__init__(log, **kwargs)
        self.configure(snr_db=snr_db)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        snr_db = draws.uniform("snr_db", self.snr_db)
        return {"partner": sample_partner(draws, batch), "snr_db": snr_db}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        mel, lengths = batch["audio"], batch["lengths"]
        return {"audio": mel_levels.add_background(mel, lengths, **parameters, log=self.log)}
