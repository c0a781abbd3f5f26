"""A real DFT as two matrix products.

XLA's own FFT can deadlock on CPU inside tf.data, and LiteRT cannot run every FFT length, so no
op in this package uses one.

A frame of `length` samples is read as a `(rows, columns)` matrix. The first product transforms
down the columns, the second along the rows with the twiddle factors folded in. Two symmetries
halve the first product twice: a real input needs only half of the row frequencies, and even
and odd ones depend only on the sum and the difference of the frame's halves.

Spectra stay in the order that falls out, `(groups, signals, frames, 2, columns)` with real and
imaginary parts on the fourth axis. Filters never need another.
"""

import functools
import math

import numpy as np
import tensorflow as tf

from fracaug_tf.ops.tensors import Size, dim, dims, fit_last

_VECTOR_WIDTH = 16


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

        angle = -2 * np.pi * np.arange(self.columns)[:, None] * self._bins[:, None] / length
        cos, sin = np.cos(angle), np.sin(angle)
        self._along = np.block([[cos, sin], [-sin, cos]]).astype(np.float32)

    @property
    def frequencies(self) -> np.ndarray:
        """Signed cycles per sample of each `(group, column)` of a spectrum."""
        return ((self._bins / self.length + 0.5) % 1 - 0.5).astype(np.float32)

    def forward(
        self,
        signals: tf.Tensor,
        *,
        frames: Size,
        hop: int,
        lead: int = 0,
        window: np.ndarray | None = None,
    ) -> tf.Tensor:
        """Spectra of `frames` frames of `(signals, samples)`, the first `lead` samples early."""
        count = dim(signals, 0)
        first, second = self._frame_halves(signals, frames, hop, lead)
        if window is not None:
            halves = window.astype(np.float32).reshape(2, -1, 1, 1, self.columns)
            first, second = first * halves[0], second * halves[1]
        half = self.rows // 2
        folded = tf.reshape(tf.concat([first + second, first - second], 0), [2, half, -1])
        partial = tf.matmul(self._down[..., :half].reshape(2, self.groups, half), folded)
        partial = tf.reshape(partial, [self.groups, 2, -1, self.columns])
        partial = tf.reshape(tf.transpose(partial, [0, 2, 1, 3]), self._flat_shape)
        spectra = tf.matmul(partial, self._along)
        return tf.reshape(spectra, [self.groups, count, frames, 2, self.columns])

    def inverse(self, spectra: tf.Tensor, start: int, stop: int) -> tf.Tensor:
        """Samples `start:stop` of each frame, as `(signals, frames, stop - start)`."""
        _, count, frames, _, _ = dims(spectra)
        first_row, last_row = start // self.columns, math.ceil(stop / self.columns)
        half = self.rows // 2
        # A group also stands for its mirror image, unless it is its own or a spare.
        weight = np.where(self._row_bins % half == 0, 1.0, 2.0) * (self._row_bins <= half)
        up = self._down[..., first_row:last_row] * weight[:, None, None] / self.length

        along = self._along.transpose(0, 2, 1)
        partial = tf.matmul(tf.reshape(spectra, self._flat_shape), along)
        partial = tf.reshape(partial, [self.groups, -1, 2, self.columns])
        partial = tf.reshape(tf.transpose(partial, [0, 2, 1, 3]), [2 * self.groups, -1])
        samples = tf.matmul(up.reshape(2 * self.groups, -1).T.astype(np.float32), partial)
        samples = tf.reshape(samples, [last_row - first_row, -1, self.columns])
        width = (last_row - first_row) * self.columns
        samples = tf.reshape(tf.transpose(samples, [1, 0, 2]), [count, frames, width])
        skipped = first_row * self.columns
        return samples[..., start - skipped : stop - skipped]

    def in_bin_order(self, power: tf.Tensor) -> tf.Tensor:
        """`(groups, frames, columns)` of a symmetric quantity to `(frames, length // 2 + 1)`."""
        place = {int(number): index for index, number in enumerate(self._bins.ravel())}
        order = [place[k if k in place else self.length - k] for k in range(self.length // 2 + 1)]
        by_frame = tf.reshape(tf.transpose(power, [1, 0, 2]), [-1, self.groups * self.columns])
        return tf.gather(by_frame, np.array(order, np.int32), axis=1)

    @property
    def _flat_shape(self) -> list[int]:
        return [self.groups, -1, 2 * self.columns]

    def _frame_halves(
        self, signals: tf.Tensor, frames: Size, hop: int, lead: int
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Each half of every frame, as `(rows // 2, signals, frames, columns)`."""
        count, half = dim(signals, 0), self.rows // 2
        run = math.gcd(hop, self.columns)
        samples = (frames - 1) * hop + self.length
        runs = tf.reshape(fit_last(signals, samples, before=lead), [-1, run])
        index = (
            tf.range(half)[:, None, None, None] * (self.columns // run)
            + tf.range(count)[:, None, None] * (samples // run)
            + tf.range(frames)[:, None] * (hop // run)
            + tf.range(self.columns // run)
        )
        shape = [half, count, frames, self.columns]
        first = tf.reshape(tf.gather(runs, index), shape)
        return first, tf.reshape(tf.gather(runs, index + self.length // 2 // run), shape)


@functools.lru_cache(maxsize=16)
def dft(length: int) -> Dft:
    return Dft(length)


def frame_length_for(samples: float) -> int:
    """The shortest fast frame length, 2**k or 3 * 2**k, that holds `samples`."""
    power = 2 ** math.ceil(math.log2(max(samples, 128)))
    return power * 3 // 4 if power * 3 // 4 >= samples else power


def multiply(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """The complex product of two spectra."""
    turned = tf.reverse(right, [-2]) * np.array([[-1], [1]], np.float32)
    return left[..., :1, :] * right + left[..., 1:, :] * turned


def hann(length: int) -> np.ndarray:
    """The periodic Hann window."""
    return 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(length) / length)
