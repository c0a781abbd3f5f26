"""Interval methods that bring in sound from other recordings."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.banks import Bank, BankLayer, DonorLayer, class_numbers
from fracaug_tf.layers.draws import Draws
from fracaug_tf.layers.intervals import IntervalLayer, slots_of
from fracaug_tf.layers.layout import Batch
from fracaug_tf.layers.registry import register
from fracaug_tf.layers.settings import Range, Span
from fracaug_tf.ops.intervals import Intervals
from fracaug_tf.ops.levels import noise_gain
from fracaug_tf.ops.splice import Tape
from fracaug_tf.ops.tensors import dim

SNR_DB = Range(-40, 120, search=(0, 40))


@register("background_noise")
class RandomBackgroundNoise(IntervalLayer, BankLayer):
    """Adds a random part of a random recording to each interval. Default coverage: 0.5.

    Recordings as long as the interval are preferred, and shorter ones loop.

    Args:
        bank: From `load_bank(folder, sample_rate)`. With a `donor_bank` and `labels`, the noise
            is a training clip of another class.
        snr_db: Measured over the interval. A silent interval stays silent.

    Example:
        >>> bank = fa.Bank([np.random.randn(16000)], sample_rate=8000)
        >>> fa.RandomBackgroundNoise(8000, bank)(np.ones((2, 8000)), training=True).shape
        TensorShape([2, 8000])
    """

    rules = {"snr_db": SNR_DB}

    def __init__(
        self,
        sample_rate: int,
        bank: Bank | None = None,
        snr_db: Span = (0.0, 30.0),
        *,
        coverage: float | None = None,
        interval_seconds: float | None = 5.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, coverage, interval_seconds, **kwargs)
        self.configure(snr_db=snr_db)
        self.attach(bank)

    @property
    def extra_fields(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("labels",) if self.bank and self.bank.class_names else ()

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
        gain = noise_gain(pieces, noise[:, None] * tape.weights(), parameters["snr_db"])
        return {"audio": tape.replace(pieces + gain * noise[:, None])}


@register("speaker_insertion")
class RandomSpeakerInsertion(IntervalLayer, DonorLayer):
    """Replaces intervals from other speakers of the same class. Default coverage: 0.3.

    It takes a dict with `labels` and `speakers`, numbered as in the corpus.

    Args:
        bank: From `donor_bank(training_corpus)`. A class with fewer than two speakers is refused.

    Example:
        >>> corpus = fa.load_corpus()
        >>> train = corpus.split().train
        >>> layer = fa.RandomSpeakerInsertion(corpus.sample_rate, fa.donor_bank(train))
        >>> dataset = fa.augment_dataset(train.dataset(as_dict=True).batch(32), layer)
    """

    default_coverage = 0.3
    other_speaker = True
    extra_fields = ("labels", "speakers")

    def __init__(
        self,
        sample_rate: int,
        bank: Bank | None = None,
        *,
        coverage: float | None = None,
        interval_seconds: float | None = 0.3,
        **kwargs: Any,
    ) -> None:
        super().__init__(sample_rate, coverage, interval_seconds, **kwargs)
        self.attach(bank)

    def sample_each(self, draws: Draws, batch: Batch, intervals: Intervals) -> Batch:
        size, slots = intervals.sizes[:, 0], slots_of(intervals)
        return self.recordings.pick(draws, self.donors(batch), size, slots)

    def edit(self, tape: Tape, batch: Batch, parameters: Batch) -> Batch:
        donated = self.recordings.read(parameters["recording"], parameters["offset"], tape.slot)
        return {"audio": tape.replace(tf.tile(donated[:, None], [1, dim(tape.audio, 1), 1, 1]))}
