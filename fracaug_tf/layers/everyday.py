"""Common waveform methods that act on the whole clip."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.banks import Bank, BankLayer
from fracaug_tf.layers.base import RandomLayer
from fracaug_tf.layers.draws import Draws
from fracaug_tf.layers.insertion import SNR_DB
from fracaug_tf.layers.intervals import SMALL_CHUNK
from fracaug_tf.layers.layout import Batch
from fracaug_tf.layers.registry import register
from fracaug_tf.layers.settings import FLAG, SAMPLE_RATE, Number, Range, Span
from fracaug_tf.ops import hashing, levels
from fracaug_tf.ops.bands import equalize, tilt
from fracaug_tf.ops.filters import convolve
from fracaug_tf.ops.shift import shift
from fracaug_tf.ops.tensors import as_float, dim, zero_padding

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
        return {
            "audio": shift(batch["audio"], batch["lengths"], parameters["delay"], self.rollover)
        }


class FilteringLayer(RandomLayer):
    rules = {"sample_rate": SAMPLE_RATE}
    costly = True
    chunk_values = SMALL_CHUNK

    def __init__(self, sample_rate: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.configure(sample_rate=sample_rate)


@register("colored_noise")
class RandomColoredNoise(FilteringLayer):
    """Adds generated noise with a sloping spectrum.

    Args:
        sample_rate: Of the audio, in hertz.
        snr_db: Measured over the clip. A silent clip stays silent.
        db_per_octave: The slope: 0 is white, -3 pink, -6 brown and 3 blue.

    Example:
        >>> fa.RandomColoredNoise(8000, db_per_octave=-3)(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {"snr_db": SNR_DB, "db_per_octave": Range(-12, 12)}

    def __init__(
        self,
        sample_rate: int,
        snr_db: Span = (10.0, 40.0),
        db_per_octave: Span = (-6.0, 3.0),
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(snr_db=snr_db, db_per_octave=db_per_octave)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {
            "snr_db": draws.uniform("snr_db", self.snr_db),
            "db_per_octave": draws.uniform("db_per_octave", self.db_per_octave),
            "noise_key": draws.key("noise"),
        }

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        audio, lengths = batch["audio"], batch["lengths"]
        white = zero_padding(
            hashing.noise(parameters["noise_key"], dim(audio, 2))[:, None], lengths
        )
        noise = zero_padding(tilt(white, parameters["db_per_octave"], self.sample_rate), lengths)
        return {"audio": audio + noise * levels.noise_gain(audio, noise, parameters["snr_db"])}


@register("equalizer")
class RandomEqualizer(FilteringLayer):
    """Colours a waveform with a smooth random curve, as another microphone would.

    Args:
        sample_rate: Of the audio, in hertz.
        gain_db: Drawn for each band.
        num_bands: Points of the curve, evenly spaced in mels from 0 to half the sample rate.

    Example:
        >>> fa.RandomEqualizer(8000, gain_db=(-9, 9))(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {"gain_db": GAIN_DB, "num_bands": Number(2, 64, whole=True)}

    def __init__(
        self, sample_rate: int, gain_db: Span = (-6.0, 6.0), num_bands: int = 7, **kwargs: Any
    ) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(gain_db=gain_db, num_bands=num_bands)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {"gain_db": draws.uniform("gain_db", self.gain_db, self.num_bands)}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        shaped = equalize(batch["audio"], parameters["gain_db"], self.sample_rate)
        return {"audio": zero_padding(shaped, batch["lengths"])}


@register("impulse_response")
class RandomImpulseResponse(FilteringLayer, BankLayer):
    """Convolves a waveform with a random impulse response, keeping its length and level.

    Args:
        sample_rate: Of the audio, in hertz.
        bank: From `load_bank(folder, sample_rate)`.
        max_seconds: Responses are cut off here.

    Example:
        >>> room = np.random.randn(2000) * np.exp(-np.arange(2000) / 300)
        >>> layer = fa.RandomImpulseResponse(8000, fa.Bank([room], sample_rate=8000))
        >>> layer(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {"max_seconds": Number(0.001, 10)}

    def __init__(
        self, sample_rate: int, bank: Bank | None = None, *, max_seconds: float = 4.0, **kwargs: Any
    ) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(max_seconds=max_seconds)
        self.attach(bank)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return {"recording": draws.below("recording", len(self.recordings))}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        audio, bank = batch["audio"], self.recordings
        size = min(int(bank.lengths.max()), round(self.max_seconds * self.sample_rate))
        wet = convolve(audio, bank.read_start(parameters["recording"], size))
        wet = zero_padding(wet, batch["lengths"])
        return {"audio": wet * levels.level_match(wet, audio)}
