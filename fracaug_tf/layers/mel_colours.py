"""Other microphones, rooms and noise, imitated on Mel spectrograms."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.gain import GAIN_DB
from fracaug_tf.layers.mel_levels import MelLevelLayer
from fracaug_tf.layers.mixing import sample_partner
from fracaug_tf.layers.noise import SNR_DB
from fracaug_tf.layers.settings import Number, Range, Span
from fracaug_tf.ops import mel_levels


@register("mel_equalizer")
class RandomMelEqualizer(MelLevelLayer):
    """Colours a Mel spectrogram with a smooth curve, as another microphone would.

    Args:
        gain_db: Drawn at evenly spaced bands, with straight lines between.
        num_points: The number of those bands.
        log: As in `RandomMelGain`.

    Example:
        >>> float(fa.RandomMelEqualizer(6)(np.zeros((100, 64)), training=True)[0, 0])
        6.0
    """

    follows = Follows.NOTHING
    rules = {"gain_db": GAIN_DB, "num_points": Number(2, 64, whole=True)}

    def __init__(
        self,
        gain_db: Span = (-8.0, 8.0),
        num_points: int = 5,
        *,
        log: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(log, **kwargs)
        self.configure(gain_db=gain_db, num_points=num_points)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {"gain_db": draws.uniform("gain_db", self.gain_db, self.num_points)}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        curve = mel_levels.over_bands(parameters["gain_db"], batch["audio"])
        return self.gained(batch, curve[:, None])


@register("mel_noise")
class RandomMelNoise(MelLevelLayer):
    """Adds the power of coloured noise to a Mel spectrogram. A silent clip stays silent.

    Args:
        snr_db: The ratio of the clip's mean Mel power to the noise's.
        tilt_db: How much louder the noise is in the highest band than in the lowest.
        log: As in `RandomMelGain`.

    Example:
        >>> noisy = fa.RandomMelNoise(snr_db=0)(np.zeros((100, 64)), training=True)
        >>> round(float(np.mean(10 ** (noisy / 10))), 2)
        2.0
    """

    follows = Follows.NOTHING
    rules = {"snr_db": SNR_DB, "tilt_db": Range(-120, 120, neutral=0.0)}

    def __init__(
        self,
        snr_db: Span = (10.0, 50.0),
        tilt_db: Span = (-25.0, 25.0),
        *,
        log: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(log, **kwargs)
        self.configure(snr_db=snr_db, tilt_db=tilt_db)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return self.drawn(draws, "snr_db", "tilt_db") | {"key": draws.key("noise")}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        mel, lengths = batch["audio"], batch["lengths"]
        return {"audio": mel_levels.add_noise(mel, lengths, **parameters, log=self.in_decibels)}


@register("mel_mix_style")
class RandomMelMixStyle(MelLevelLayer):
    """Gives each Mel spectrogram some of the colour of another in its batch. Labels stay.

    It is Freq-MixStyle (Schmid and others, 2022) on each band's mean power, which makes it an
    equaliser whose curves come from the data. Shuffle and batch first.

    Args:
        share: How far each band's level moves towards the other clip's.
        log: As in `RandomMelGain`.

    Example:
        >>> dull, flat = np.tile([0.0, -20.0], (50, 1)), np.zeros((50, 2))
        >>> mixed = fa.RandomMelMixStyle(0.5)(np.stack([flat, dull]), training=True)
        >>> round(float(mixed[0, 0, 1]))
        -10
    """

    follows = Follows.NOTHING
    rules = {"share": Range(0, 1, search=(0, 1), neutral=0.0)}
    mixes_examples = True

    def __init__(self, share: Span = (0.0, 0.8), *, log: bool | None = None, **kwargs: Any) -> None:
        super().__init__(log, **kwargs)
        self.configure(share=share)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        share = draws.uniform("share", self.share)
        return {"partner": sample_partner(draws, batch), "share": share}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        own = mel_levels.colour_db(batch["audio"], batch["lengths"], self.in_decibels)
        towards = tf.gather(own, parameters["partner"]) - own
        return self.gained(batch, (parameters["share"][:, None] * towards)[:, None])
