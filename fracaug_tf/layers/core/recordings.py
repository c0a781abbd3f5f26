"""Recordings that layers draw from: noise, impulse responses and donor clips."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from fracaug_tf.layers.core import following, tracing
from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.layers.core.random_layer import RandomLayer
from fracaug_tf.layers.core.shapes import Batch
from fracaug_tf.ops.splice import FADE_SECONDS
from fracaug_tf.ops.tensors import Size, aligned_array, as_float, ceil_div, dims, settled, slices

# Each clip is followed by this much of its own start, so that a block can loop round its end.
_BLOCK = 512
# A response begins where it comes within 20 dB of its peak (ISO 3382-1). A delay under 1 ms stays.
_ONSET_LEVEL, _KEPT_DELAY_SECONDS = 3277, 0.001
_ASSET = "bank.npz"


class Recording(NamedTuple):
    """One mono clip for a `Bank`. Its numbers are as in a `Corpus`; -1 is unknown."""

    samples: np.ndarray
    label: int = -1
    speaker: int = -1
    source: int = -1
    name: str = ""


class Bank:
    """Mono recordings at one sample rate, held as 16-bit samples.

    `load_bank` makes one from a folder, and `donor_bank` from training clips.

    Args:
        recordings: Arrays, or `Recording`s that also give class, speaker and source numbers.
        sample_rate: Of all of them.
        class_names: For donors: the classes that must each have one; blank if never trained on.
        folder: Where they were read from, for a recipe to name.
    """

    def __init__(
        self,
        recordings: Iterable[Recording | np.ndarray],
        sample_rate: int,
        class_names: Sequence[str] = (),
        folder: Path | None = None,
    ) -> None:
        self.sample_rate, self.class_names = sample_rate, tuple(class_names)
        self.folder = folder
        self.names: list[str] = []
        pieces, scales, onsets, total = [], [], [], 0
        rows: list[tuple[int, ...]] = []
        for given in recordings:
            samples, *identity, name = given if isinstance(given, Recording) else Recording(given)
            samples = np.asarray(samples, np.float32)
            if samples.ndim != 1 or not samples.size or not np.isfinite(samples).all():
                raise ValueError(
                    "A bank holds finite, mono, non-empty recordings. "
                    f"Number {len(rows)}, of shape {samples.shape}, is not."
                )
            self.names.append(name or str(len(rows)))
            scales.append(max(float(np.abs(samples).max()), 1e-20) / 32767)
            rows.append((total, len(samples), *identity))
            pcm = np.rint(samples / scales[-1]).astype(np.int16)
            onset = int(np.argmax(np.abs(pcm) >= _ONSET_LEVEL))
            onsets.append(onset if onset > _KEPT_DELAY_SECONDS * sample_rate else 0)
            pieces.append(np.concatenate([pcm, np.resize(pcm[:_BLOCK], _BLOCK)]))
            total += len(pieces[-1])
        if not rows:
            raise ValueError("A bank needs at least one recording. Received none.")
        table = np.array(rows, np.int32).T
        self.offsets, self.lengths, self.labels, self.speakers, self.sources = table
        self._scales, self.onsets = np.array(scales, np.float32), np.array(onsets, np.int32)
        # Moving pieces one by one into memory that TensorFlow shares keeps a single copy alive.
        packed = aligned_array((total,), np.int16)
        for offset in reversed(self.offsets):
            piece = pieces.pop()
            packed[offset : offset + len(piece)] = piece
        with tf.init_scope():
            self._samples = tf.experimental.dlpack.from_dlpack(packed.__dlpack__())

    def __len__(self) -> int:
        return len(self.lengths)

    def __deepcopy__(self, memo: dict) -> Bank:
        return self  # It never changes.

    def save(self, path: Path) -> None:
        fields: dict[str, Any] = vars(self) | {
            "_samples": self._samples.numpy(),
            "folder": str(self.folder or ""),
        }
        np.savez(path, **fields)

    @classmethod
    def load(cls, path: Path) -> Bank:
        bank = cls.__new__(cls)
        with np.load(path) as fields:
            vars(bank).update(fields)
            bank.names, bank.sample_rate = fields["names"].tolist(), int(fields["sample_rate"])
            bank.class_names = tuple(fields["class_names"].tolist())
            bank.folder = Path(folder) if (folder := str(fields["folder"])) else None
        with tf.init_scope():
            bank._samples = tf.constant(bank._samples)
        return bank

    def pick(self, draws: Draws, allowed: tf.Tensor, size: tf.Tensor, count: Size) -> Batch:
        """Draws `count` recordings per example among those `allowed`, and a start in each.

        Recordings that hold `size` samples are preferred. With none allowed, the pick is -1.
        """
        long_enough = allowed & (self.lengths >= size[:, None])
        allowed = tf.where(tf.reduce_any(long_enough, 1, keepdims=True), long_enough, allowed)
        running = tf.cumsum(tf.cast(allowed, tf.int32), axis=1)
        rank = draws.below("recording", running[:, -1:], count)
        recording = tf.where(running[:, -1:] > 0, tf.searchsorted(running, rank, "right"), -1)
        length = tf.gather(self.lengths, tf.maximum(recording, 0))
        choices = tf.where(length >= size[:, None], length - size[:, None] + 1, length)
        return {"recording": recording, "offset": draws.below("offset", choices, count)}

    def read(self, recording: tf.Tensor, offset: tf.Tensor, size: Size) -> tf.Tensor:
        """`size` samples from each offset. A recording that ends starts again, under a fade."""
        # Under a user's XLA no assertion runs, so a missing donor must show in the output.
        scale = tf.where(recording < 0, np.nan, tf.gather(self._scales, tf.maximum(recording, 0)))
        recording = tf.maximum(recording, 0)[..., None]
        length = tf.gather(self.lengths, recording)
        position = offset[..., None] + tf.range(ceil_div(size, _BLOCK)) * _BLOCK
        start = settled(position % length)
        blocks = slices(self._samples, tf.gather(self.offsets, recording) + start, _BLOCK)

        place = as_float(start[..., None] + tf.range(_BLOCK))
        since_join = tf.where((position >= length)[..., None], place, np.inf)
        from_join = tf.minimum(since_join, tf.abs(as_float(length)[..., None] - place))
        fade = tf.minimum(from_join / (FADE_SECONDS * self.sample_rate), 1.0)
        samples = settled(as_float(blocks) * fade * scale[..., None, None])
        return tf.reshape(samples, [*dims(offset), -1])[..., :size]

    def read_from_onset(self, recording: tf.Tensor, size: int) -> tf.Tensor:
        """`size` samples of each recording from where its sound begins, then zeros."""
        length = tf.gather(self.lengths - self.onsets, recording)[:, None]
        start = tf.minimum(tf.range(ceil_div(size, _BLOCK)) * _BLOCK, length)
        first = tf.gather(self.offsets + self.onsets, recording)[:, None]
        blocks = slices(self._samples, first + start, _BLOCK)
        samples = as_float(tf.reshape(blocks, [-1, ceil_div(size, _BLOCK) * _BLOCK])[:, :size])
        scale = tf.gather(self._scales, recording)[:, None]
        return tf.where(tf.range(size) < length, samples * scale, 0.0)


def class_numbers(labels: tf.Tensor) -> tf.Tensor:
    if labels.shape.rank == 2 and labels.shape[1] != 1:
        return tf.argmax(labels, axis=1, output_type=tf.int32)
    return tf.cast(tf.reshape(labels, [-1]), tf.int32)


class _NameWithBank(str):
    """Carries a bank through a config, as `clone_model` needs, and is plain text in a file."""

    bank: Bank | None = None


class BankLayer(RandomLayer):
    """A layer that needs a bank to augment, but not to be saved, loaded or served.

    Copies, clones and pickles keep the bank. Saved models leave it out.
    """

    _bank: Bank | None = None

    @property
    def bank(self) -> Bank | None:
        return self._bank

    def attach(self, bank: Bank | None) -> None:
        """Gives the layer its recordings, as a reloaded one needs before it trains again."""
        if bank is None:
            return
        if self._bank is not None:
            raise self.error("it already has a bank. Make a new layer for other recordings.")
        if not isinstance(bank, Bank):
            raise self.error(
                f"bank must be a Bank. Received {bank!r}. Use fracaug_tf.load_bank(folder, "
                "sample_rate) or fracaug_tf.donor_bank(training_corpus)."
            )
        if bank.sample_rate != self.sample_rate:
            raise self.error(
                f"the bank must be at the clips' {self.sample_rate} Hz. Received "
                f"{bank.sample_rate} Hz. Load it with sample_rate={self.sample_rate}."
            )
        self.check_bank(bank)
        self._bank = bank

    def check_bank(self, bank: Bank) -> None:
        """Raises if the bank cannot serve this method."""

    @property
    def recordings(self) -> Bank:
        if self._bank is None:
            raise self.error(
                "augmenting needs recordings, and saved models hold none. Pass bank=..., or call "
                "layer.attach(bank)."
            )
        return self._bank

    def get_config(self) -> dict[str, Any]:
        name = _NameWithBank(self.name)
        name.bank = self._bank
        return super().get_config() | {"name": name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> BankLayer:
        name = (config := dict(config)).pop("name", None)
        layer = cls(name=name and str(name), **config)
        layer.attach(getattr(name, "bank", None))
        return layer

    def save_assets(self, folder: str) -> None:
        if self._bank is not None and tracing.inside_pickle():
            self._bank.save(Path(folder, _ASSET))

    def load_assets(self, folder: str | None) -> None:
        if folder and Path(folder, _ASSET).is_file():
            self.attach(Bank.load(Path(folder, _ASSET)))

    def require_fields(self, batch: Batch, *keys: str) -> None:
        for key in keys:
            if key not in batch or batch[key].dtype == tf.string:
                raise self.error(
                    f"it needs numeric {key!r}. Pass a dict with {', '.join(('audio', *keys))}."
                )


class DonorLayer(BankLayer):
    """A layer that takes sound from another training clip of the same class."""

    other_speaker = False

    def check_bank(self, bank: Bank) -> None:
        if not bank.class_names:
            raise self.error("the bank has no classes. Use fracaug_tf.donor_bank(training_corpus).")
        identity, what = (
            (bank.speakers, "speakers") if self.other_speaker else (bank.sources, "recordings")
        )
        lacking = [
            name
            for label, name in enumerate(bank.class_names)
            if name and len(set(identity[bank.labels == label])) < 2
        ]
        if lacking:
            raise self.error(
                f"every class needs training clips from two {what}, or some have no donor. "
                f"These have fewer: {', '.join(lacking)}."
            )

    def check(self, batch: Batch, training: bool) -> None:
        if training:
            self.require_fields(batch, "labels", *["speakers"] * self.other_speaker)
            following.require_class_columns(self, batch, len(self.recordings.class_names))
            served = tf.reduce_any(self.donors(batch), axis=1)
            self.require(served, "a class has no donor among labels", batch["labels"])

    def donor_labels(self, batch: Batch) -> tf.Tensor:
        """The donors' class, in the form of one frame of `frame_labels`."""
        classes = tf.one_hot(class_numbers(batch["labels"]), len(self.recordings.class_names))
        return tf.cast(classes[:, None], batch["frame_labels"].dtype)

    def donors(self, batch: Batch) -> tf.Tensor:
        """`(batch, recordings)`: which recordings may give to each example."""
        bank = self.recordings
        allowed = tf.equal(class_numbers(batch["labels"])[:, None], bank.labels)
        key, own = ("speakers", bank.speakers) if self.other_speaker else ("sources", bank.sources)
        if key in batch:
            allowed &= tf.not_equal(tf.cast(tf.reshape(batch[key], [-1, 1]), tf.int32), own)
        return allowed
