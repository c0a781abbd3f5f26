"""Methods that add noise to a waveform."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.intervals import IntervalLayer, slots_of
from fracaug_tf.layers.core.recordings import Bank, BankLayer, class_numbers
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.filters import FilteringLayer
from fracaug_tf.layers.settings import Choice, Range, Span, fading
from fracaug_tf.ops import distortion, hashing, levels
from fracaug_tf.ops.bands import tilt
from fracaug_tf.ops.intervals import Intervals
from fracaug_tf.ops.levels import noise_gain
from fracaug_tf.ops.splice import Tape
from fracaug_tf.ops.tensors import dim, zero_padding

SNR_DB = Range(-40, 120, search=(0, 40), weaker=fading)


@register("background_noise")
class RandomBackgroundNoise(IntervalLayer, BankLayer):
    """Adds a random part of a random recording to each interval. Default coverage: 0.5.

    Recordings as long as the interval are preferred, and shorter ones loop.

    Args:
        bank: From `load_bank(folder, sample_rate)`. With a `donor_bank` and `labels`, the noise
            is a training clip of another class.
        snr_db: The ratio of the sound's power to the noise's. Silence stays silent.
        snr_over: Where the sound is measured: over the `"interval"`, or the whole `"clip"`. The
            second suits short noises, which should also be heard in pauses.

    Example:
        >>> bank = fa.Bank([np.random.randn(16000)], sample_rate=8000)
        >>> fa.RandomBackgroundNoise(8000, bank)(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    follows = Follows.NOTHING
    rules = {"snr_db": SNR_DB, "snr_over": Choice(("interval", "clip"))}

    def __init__(
        self,
        sample_rate: int,
        bank: Bank | None = None,
        snr_db: Span = (0.0, 30.0),
        *,
        snr_over: str = "interval",
        coverage: float | None = None,
        interval_seconds: float | None = 5.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, coverage, interval_seconds, **kwargs)
        self.configure(snr_db=snr_db, snr_over=snr_over)
        self.attach(bank)

    @property
    def extra_fields(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("labels",) if self.bank and self.bank.class_names else ()

    def check_bank(self, bank: Bank) -> None:
        if bank.class_names and len(set(bank.labels)) < 2:
            raise self.error("noise is taken from other classes, and the bank holds only one.")

    def sample_each(self, draws: Draws, batch: Batch, intervals: Intervals) -> Batch:
        bank, slots = self.recordings, slots_of(intervals)
        allowed = tf.ones([dim(batch["audio"], 0), len(bank)], tf.bool)
        if bank.class_names and "labels" in batch:
            allowed = tf.not_equal(class_numbers(batch["labels"])[:, None], bank.labels)
        snr_db = draws.uniform("snr_db", self.snr_db, slots)
        return bank.pick(draws, allowed, intervals.sizes[:, 0], slots) | {"snr_db": snr_db}

    def edit(self, tape: Tape, batch: Batch, parameters: Batch) -> Batch:
        pieces = tape.pieces()
        noise = self.recordings.read(parameters["recording"], parameters["offset"], tape.slot)
        heard = pieces
        if self.snr_over == "clip":
            level = tf.sqrt(levels.mean_power(tape.audio, tape.lengths))
            heard = level[:, None, None, None] * tape.weights()
        gain = noise_gain(heard, noise[:, None] * tape.weights(), parameters["snr_db"])
        return {"audio": tape.replace(pieces + gain * noise[:, None])}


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
        return self.drawn(draws, "snr_db", "db_per_octave") | {"noise_key": draws.key("noise")}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        audio, lengths = batch["audio"], batch["lengths"]
        white = zero_padding(
            hashing.noise(parameters["noise_key"], dim(audio, 2))[:, None], lengths
        )
        noise = zero_padding(tilt(white, parameters["db_per_octave"], self.sample_rate), lengths)
        return {"audio": audio + noise * noise_gain(audio, noise, parameters["snr_db"])}


@register("clicks")
class RandomClicks(FilteringLayer):
    """Adds generated clicks and crackle. A silent clip stays silent.

    For short recorded noises, see `snr_over` in `RandomBackgroundNoise`.

    Args:
        sample_rate: Of the audio, in hertz.
        per_second: How many there are, on average.
        below_peak_db: How far the loudest can lie under the clip's peak. Others are 6 dB lower.
        decay_seconds: The time constant of each.

    Example:
        >>> fa.RandomClicks(8000, per_second=10)(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {
        "per_second": Range(0, 1 / distortion.CLICK_CELL_SECONDS, search=(0, 30)),
        "below_peak_db": Range(-40, 120, search=(-6, 30), weaker=fading),
        "decay_seconds": Range(2e-5, 1e-3),
    }
    costly, chunk_values = False, None

    def __init__(
        self,
        sample_rate: int,
        per_second: Span = (2.0, 15.0),
        below_peak_db: Span = (0.0, 20.0),
        *,
        decay_seconds: Span = (1e-4, 1e-3),
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, **kwargs)
        self.configure(
            per_second=per_second, below_peak_db=below_peak_db, decay_seconds=decay_seconds
        )

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        return self.drawn(draws, *RandomClicks.rules) | {"key": draws.key("clicks")}

    def filtered(self, batch: Batch, parameters: Batch) -> tf.Tensor:
        audio, own = batch["audio"], dict(parameters)
        height = levels.peak(audio) * levels.db_to_amplitude(-own.pop("below_peak_db"))
        clicks = distortion.clicks(**own, samples=dim(audio, 2), sample_rate=self.sample_rate)
        return audio + (height[:, None] * clicks)[:, None]
