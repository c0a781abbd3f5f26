"""A real DFT as two matrix products.

XLA's own FFT can deadlock on CPU inside tf.data, and LiteRT cannot run every FFT length, so only
the spectrogram on a GPU uses one.

A frame of `length` samples is read as a `(rows, columns)` matrix. The first product transforms
down the columns, the second along the rows with the twiddle factors folded in. Two symmetries
halve the first product twice: a real input needs only half of the row frequencies, and even
and odd ones depend only on the sum and the difference of the frame's halves.

Spectra stay in the order that falls out, `(groups, signals, frames, 2, columns)` with real and
imaginary parts on the fourth axis. Filters never need another.
"""

import functools
import math
from typing import Any

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.tensors import Size, dim, dims, fit_last, settled, transposed
from fracaug_tf.ops.xla import matmul

_VECTOR_WIDTH = 16
# Frames that span more hops are gathered, which compiles sooner than so many slices.
_MOST_SPANNED = 16


def _best_columns(length: int) -> int:
    """The divisor with the fewest multiply-adds, counting part-filled vectors as full."""

    def cost(columns: int) -> float:
        waste = math.ceil(columns / _VECTOR_WIDTH) * _VECTOR_WIDTH / columns
        return (length / columns / 2 + 2 * columns) * math.sqrt(waste)

    return min((size for size in range(1, 257) if length % (2 * size) == 0), key=cost)


class Dft:
    """The constants for one even frame length."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.columns = _best_columns(length)
        self.rows = length // self.columns
        half = self.rows // 2
        # Even row frequencies, then as many odd ones; the last may be a spare.
        self._row_bins = (np.arange(2)[:, None] + 2 * np.arange(half // 2 + 1)).ravel()
        self.groups = len(self._row_bins)
        self._bins = self._row_bins[:, None] + self.rows * np.arange(self.columns)

        angle = -2 * np.pi * np.outer(self._row_bins, np.arange(self.rows)) / self.rows
        self._down = np.stack([np.cos(angle), np.sin(angle)], axis=1).astype(np.float32)
        self._folded_down = self._down[..., :half].reshape(2, self.groups, half)

        angle = -2 * np.pi * np.arange(self.columns)[:, None] * self._bins[:, None] / length
        cos, sin = np.cos(angle), np.sin(angle)
        self._along = np.block([[cos, sin], [-sin, cos]]).astype(np.float32)

    @property
    def frequencies(self) -> np.ndarray:
        """Signed cycles per sample of each `(group, column)` of a spectrum."""
        return ((self._bins / self.length + 0.5) % 1 - 0.5).astype(np.float32)

    def forward(self, signals: tf.Tensor, **framing: Any) -> tf.Tensor:
        """The spectra of frames of `(signals, samples)`. `framing` is as in `down`."""
        return self._times(self.down(signals, **framing), self._along)

    def inverse(self, spectra: tf.Tensor, start: int, stop: int) -> tf.Tensor:
        """Samples `start:stop` of each frame, as `(signals, frames, stop - start)`."""
        return self.up(self._times(spectra, self._along.transpose(0, 2, 1)), start, stop)

    def down(
        self,
        signals: tf.Tensor,
        *,
        frames: Size,
        hop: int,
        lead: int = 0,
        window: np.ndarray | None = None,
    ) -> tf.Tensor:
        """The first product, on `frames` frames of which the first begins `lead` samples early."""
        strips = self._frame_strips(signals, frames, hop, lead)
        if window is not None:
            weights = window.astype(np.float32).reshape(len(strips), -1, 1, 1, self.columns)
            strips = [strip * weight for strip, weight in zip(strips, weights, strict=True)]
        half = self.rows // 2
        pairs = list(zip(strips[: len(strips) // 2], strips[len(strips) // 2 :], strict=True))
        folded = tf.concat([a + b for a, b in pairs] + [a - b for a, b in pairs], axis=0)
        folded = tf.reshape(settled(folded), [2, half, -1])
        partial = matmul(self._folded_down, folded)
        partial = tf.reshape(partial, [self.groups, 2, dim(signals, 0), frames, self.columns])
        return tf.transpose(partial, [0, 2, 3, 1, 4])

    def up(self, partial: tf.Tensor, start: int, stop: int) -> tf.Tensor:
        """Undoes `down`, for samples `start:stop` of each frame."""
        _, count, frames, _, _ = dims(partial)
        first_row, last_row = start // self.columns, math.ceil(stop / self.columns)
        half = self.rows // 2
        # A group also stands for its mirror image, unless it is its own or a spare.
        weight = np.where(self._row_bins % half == 0, 1.0, 2.0) * (self._row_bins <= half)
        up = self._down[..., first_row:last_row] * weight[:, None, None] / self.length

        partial = tf.reshape(tf.transpose(partial, [0, 3, 1, 2, 4]), [2 * self.groups, -1])
        samples = matmul(up.reshape(2 * self.groups, -1).T.astype(np.float32), partial)
        samples = tf.reshape(samples, [last_row - first_row, -1, self.columns])
        width = (last_row - first_row) * self.columns
        samples = settled(tf.reshape(tf.transpose(samples, [1, 0, 2]), [count, frames, width]))
        skipped = first_row * self.columns
        return samples[..., start - skipped : stop - skipped]

    def filtered(self, partial: tf.Tensor, response: tf.Tensor) -> tf.Tensor:
        """Takes the output of `down` through one spectrum per signal, ready for `up`.

        The second product, the multiplication and that product's inverse are all linear, so
        they are multiplied into one small matrix first.
        """
        groups, count, frames, _, columns = dims(partial)
        rows = self._along.reshape(groups, 1, 2 * columns, 2, columns)
        matrix = self._times(multiply(tf.constant(rows), response), self._along.transpose(0, 2, 1))
        matrix = tf.reshape(matrix, [groups, count, 2 * columns, 2 * columns])
        product = matmul(tf.reshape(partial, [groups, count, frames, 2 * columns]), matrix)
        return tf.reshape(product, dims(partial))

    def power(
        self, signals: tf.Tensor, *, frames: Size, hop: int, lead: int, window: np.ndarray
    ) -> tf.Tensor:
        """The power of frames as in `down`, as `(signals, length // 2 + 1, frames)`.

        With frames last, nothing moves between the two products, and a bin is a row.
        """
        count, half = dim(signals, 0), self.rows // 2
        first, second = self._frame_halves(signals, frames, hop, lead)
        weights = window.astype(np.float32).reshape(2, -1, 1, 1)
        first, second = first * weights[0], second * weights[1]
        folded = settled(tf.concat([first + second, first - second], axis=0))
        partial = matmul(self._folded_down, tf.reshape(folded, [2, half, -1]))
        partial = tf.reshape(partial, [self.groups, 2 * self.columns, -1])
        rows = tf.reshape(matmul(self._along.transpose(0, 2, 1), partial), [-1, frames])
        real = settled(self._real_places * count + tf.range(count)[:, None])
        imaginary = settled(real + self.columns * count)
        return settled(tf.square(tf.gather(rows, real)) + tf.square(tf.gather(rows, imaginary)))

    @functools.cached_property
    def _real_places(self) -> np.ndarray:
        """Where bins 0 to `length // 2`, or their mirror images, lie in `(groups, 2, columns)`."""
        place = {int(number): index for index, number in enumerate(self._bins.ravel())}
        bins = range(self.length // 2 + 1)
        found = np.array([place[k if k in place else self.length - k] for k in bins], np.int32)
        return found + found // self.columns * self.columns

    def _frame_halves(
        self, signals: tf.Tensor, frames: Size, hop: int, lead: int
    ) -> list[tf.Tensor]:
        """Every frame's two halves, each as `(length // 2, signals, frames)`."""
        spanned, half = math.ceil(self.length / hop), self.length // 2
        if spanned > _MOST_SPANNED:
            strips = tf.concat(self._frame_strips(signals, frames, hop, lead), axis=0)
            whole = transposed(strips, [0, 3, 1, 2])
            return tf.unstack(tf.reshape(whole, [2, half, dim(signals, 0), frames]), 2)
        padded = fit_last(signals, (frames + spanned - 1) * hop, before=lead)
        blocks = transposed(tf.reshape(padded, [dim(signals, 0), -1, hop]), [2, 0, 1])
        parts = [blocks[: self.length, :, k : k + frames] for k in range(spanned)]

        def half_from(start: int) -> tf.Tensor:
            own = range(start // hop, math.ceil((start + half) / hop))
            cuts = [parts[k][max(start - k * hop, 0) : start + half - k * hop] for k in own]
            return tf.concat(cuts, axis=0)

        return [half_from(0), half_from(half)]

    def _times(self, values: tf.Tensor, matrices: np.ndarray) -> tf.Tensor:
        flat = tf.reshape(values, [self.groups, -1, 2 * self.columns])
        return tf.reshape(matmul(flat, matrices), dims(values))

    def _frame_strips(
        self, signals: tf.Tensor, frames: Size, hop: int, lead: int
    ) -> list[tf.Tensor]:
        """Every frame's rows in an even number of equal `(rows, signals, frames, columns)`."""
        count, half = dim(signals, 0), self.rows // 2
        samples = (frames - 1) * hop + self.length
        padded = fit_last(signals, samples, before=lead)
        if hop % self.columns == 0 and self.length / hop in (2, 4, 8):
            # Overlapping frames share whole blocks, and slicing those beats gathering.
            blocks = tf.reshape(padded, [count, -1, hop // self.columns, self.columns])
            blocks = tf.transpose(blocks, [2, 0, 1, 3])
            return [blocks[:, :, k : k + frames] for k in range(self.length // hop)]
        run = math.gcd(hop, self.columns)
        index = (
            tf.range(half)[:, None, None, None] * (self.columns // run)
            + tf.range(count)[:, None, None] * (samples // run)
            + tf.range(frames)[:, None] * (hop // run)
            + tf.range(self.columns // run)
        )
        runs, shape = tf.reshape(padded, [-1, run]), [half, count, frames, self.columns]
        return [
            tf.reshape(tf.gather(runs, index + k * self.length // 2 // run), shape) for k in (0, 1)
        ]


@functools.lru_cache(maxsize=16)
def dft(length: int) -> Dft:
    return Dft(length)


def frame_length_for(samples: float) -> int:
    """The shortest fast frame length, 2**k or 3 * 2**k, that holds `samples`."""
    power = 2 ** math.ceil(math.log2(max(samples, 128)))
    return power * 3 // 4 if power * 3 // 4 >= samples else power


def multiply(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """The complex product of two spectra."""
    (a, b), (c, d) = tf.unstack(left, 2, axis=-2), tf.unstack(right, 2, axis=-2)
    return tf.stack([a * c - b * d, a * d + b * c], axis=-2)


def hann(length: int) -> np.ndarray:
    """The periodic Hann window."""
    return 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(length) / length)
