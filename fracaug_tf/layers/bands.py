"""The three methods that edit frequency bands of a whole clip."""

from typing import Any

import tensorflow as tf

from fracaug_tf.layers.core import following
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.following import Follows
from fracaug_tf.layers.core.intervals import SMALL_CHUNK
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.recordings import Bank, DonorLayer
from fracaug_tf.layers.core.registry import register
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.layers.features import SCALE_RULES, check_frequency_limits
from fracaug_tf.layers.settings import Range, Span, ends
from fracaug_tf.ops.bands import EDGE_HZ, insert_bands, mask_bands, swap_bands
from fracaug_tf.ops.intervals import Intervals, place
from fracaug_tf.ops.tensors import dim, zero_padding

_DEFAULT_WIDTH_HZ = (100, 2500)
_DEFAULT_BANDS = 3
# Three of the widest default bands take this share of a 16 kHz clip's spectrum.
_DEFAULT_SHARE = 7500 / 8000


class BandLayer(RandomLayer):
    """Draws bands of one width that do not overlap. Their 100 Hz edges lie outside them.

    Args:
        sample_rate: Of the audio, in hertz.
        width_hz: (100, 2500) by default, narrowed to fit a low sample rate.
        num_bands: (1, 3) by default, fewer if that many would not fit.
        min_hz: Bands lie above this.
        max_hz: And below this; half the sample rate by default.
    """

    follows = Follows.NOTHING
    rules = SCALE_RULES | {
        "width_hz": Range(1, 384_000, search=(100, 1000)),
        "num_bands": Range(1, 64, whole=True),
    }
    costly = True
    has_degrees = True
    has_gradient = False
    chunk_values = SMALL_CHUNK
    # Kept free on each side of every band.
    margin_hz = 0

    def __init__(
        self,
        sample_rate: int,
        width_hz: Span | None = None,
        num_bands: Span | None = None,
        *,
        min_hz: float = 0.0,
        max_hz: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.configure(sample_rate=sample_rate, min_hz=min_hz, max_hz=max_hz)
        check_frequency_limits(self)
        room, margins = self._room_hz(), 2 * self.margin_hz
        if num_bands is not None:
            self.configure(num_bands=num_bands)
        if width_hz is None:
            most = _DEFAULT_BANDS if num_bands is None else ends(self.num_bands)[1]
            widest = max(int(room * _DEFAULT_SHARE / most) - margins, 1)
            width_hz = (min(_DEFAULT_WIDTH_HZ[0], widest), min(_DEFAULT_WIDTH_HZ[1], widest))
        self.configure(width_hz=width_hz)
        each = ends(self.width_hz)[1] + margins
        if num_bands is None:
            self.configure(num_bands=(1, max(min(_DEFAULT_BANDS, int(room // each)), 1)))
        if ends(self.num_bands)[1] * each > room:
            raise self.error(
                f"the bands must fit in {room} Hz. Received up to {ends(self.num_bands)[1]} of "
                f"{each:g} Hz each. Lower width_hz or num_bands."
            )

    def edit(self, batch: Batch, bands: Intervals, parameters: Batch) -> tf.Tensor:
        raise NotImplementedError

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        count = draws.integer("num_bands", self.num_bands)
        padded = draws.times_strength(draws.integer("width_hz", self.width_hz)) + 2 * self.margin_hz
        uniform = draws.uniform("start_hz", count=int(ends(self.num_bands)[1]))
        starts, sizes = place(uniform, count, padded, self._room_hz())
        return {
            "start_hz": starts + round(self.min_hz) + self.margin_hz,
            "width_hz": tf.maximum(sizes - 2 * self.margin_hz, 0),
        }

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        bands = Intervals(parameters["start_hz"], parameters["width_hz"])
        return {"audio": zero_padding(self.edit(batch, bands, parameters), batch["lengths"])}

    def _room_hz(self) -> int:
        return int((self.max_hz or self.sample_rate / 2) - self.min_hz)


@register("frequency_mask")
class RandomFrequencyMask(BandLayer):
    """Removes bands from a waveform, by at least 40 dB.

    Example:
        >>> fa.RandomFrequencyMask(16000)(np.ones((2, 16000)), training=True).shape
        TensorShape([2, 16000])
    """

    def edit(self, batch: Batch, bands: Intervals, parameters: Batch) -> tf.Tensor:
        return mask_bands(batch["audio"], bands, self.sample_rate)


@register("frequency_swap")
class RandomFrequencySwap(BandLayer):
    """Exchanges the contents of two bands of a waveform.

    Example:
        >>> fa.RandomFrequencySwap(16000, width_hz=500)(np.ones((2, 16000)), training=True).shape
        TensorShape([2, 16000])
    """

    rules = {"num_bands": Range(2, 2, whole=True)}
    # The edges move with their bands, so they must not overlap either.
    margin_hz = EDGE_HZ

    def __init__(
        self, sample_rate: int, width_hz: Span | None = None, num_bands: Span = 2, **kwargs: Any
    ) -> None:
        super().__init__(sample_rate, width_hz, num_bands, **kwargs)

    def edit(self, batch: Batch, bands: Intervals, parameters: Batch) -> tf.Tensor:
        return swap_bands(batch["audio"], bands, self.sample_rate)


@register("frequency_insertion")
class RandomFrequencyInsertion(BandLayer, DonorLayer):
    """Replaces bands of a waveform from a training clip of the same class.

    It takes a dict with `labels`. If that also holds the corpus's `sources`, a clip's own
    recording is never its donor.

    Args:
        bank: From `donor_bank(training_corpus)`. A class with one recording is refused.

    Example:
        >>> corpus = fa.load_corpus()
        >>> train = corpus.split().train
        >>> layer = fa.RandomFrequencyInsertion(corpus.sample_rate, fa.donor_bank(train))
        >>> dataset = fa.augment_dataset(train.dataset().batch(32), layer)
    """

    follows = Follows.DONOR
    extra_fields = ("labels", "sources")

    def __init__(self, sample_rate: int, bank: Bank | None = None, **kwargs: Any) -> None:
        super().__init__(sample_rate, **kwargs)
        self.attach(bank)

    def sample(self, draws: Draws, batch: Batch) -> Batch:
        # Any donor will do: preferring long ones would leave few, as most match the clip.
        donor = self.recordings.pick(draws, self.donors(batch), tf.ones_like(batch["lengths"]), 1)
        return super().sample(draws, batch) | {"recording": donor["recording"]}

    def transform(self, batch: Batch, parameters: Batch) -> Batch:
        changed = super().transform(batch, parameters)
        if (labels := batch.get("frame_labels")) is not None:
            donor = self.donor_labels(batch)
            heard = following.frames_inside(batch, labels) & tf.cast(donor, tf.bool)
            changed["frame_labels"] = tf.where(heard, donor, labels)
        return changed

    def edit(self, batch: Batch, bands: Intervals, parameters: Batch) -> tf.Tensor:
        audio, recording = batch["audio"], parameters["recording"]
        donor = self.recordings.read(recording, tf.zeros_like(recording), dim(audio, 2))
        return insert_bands(audio, zero_padding(donor, batch["lengths"]), bands, self.sample_rate)
