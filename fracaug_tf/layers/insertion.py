"""Replaces intervals with sound from other speakers."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core import following
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.intervals import IntervalLayer, slots_of
from fracaug_tf.layers.core.recordings import Bank, DonorLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.ops.intervals import Intervals
from fracaug_tf.ops.splice import Tape
from fracaug_tf.ops.tensors import dim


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

    follows = Follows.DONOR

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
        changed = {"audio": tape.replace(tf.tile(donated[:, None], [1, dim(tape.audio, 1), 1, 1]))}
        if (labels := batch.get("frame_labels")) is not None:
            outside = (
                tape.origins(lambda slot, offset: -1)(following.frame_centres(batch, labels)) >= 0
            )
            changed["frame_labels"] = tf.where(outside[..., None], labels, self.donor_labels(batch))
        return changed
