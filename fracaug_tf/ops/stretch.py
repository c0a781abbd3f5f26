"""Tempo and pitch by waveform-similarity overlap-add.

The input is copied as it is until it drifts from the wanted tempo. It then jumps back or ahead
by a lag at which the sound repeats, under a crossfade. A jump waits while it would repeat or
skip a transient, so a click stays one click.
"""

from typing import NamedTuple

import tensorflow as tf

from fracaug_tf.ops.periodicity import find_repeats
from fracaug_tf.ops.resample import representable_rate, resample
from fracaug_tf.ops.tensors import (
    Size,
    as_float,
    between_zeros,
    ceil_div,
    dim,
    in_blocks,
    joined,
    pad_last,
    scaled_size,
    settled,
    windows,
)
from fracaug_tf.ops.xla import matmul

_SHORTEST_JUMP_SECONDS = 0.012
_STEP_SECONDS = 0.010
_BLOCK_SECONDS = 0.0025
_MAX_DRIFT_SECONDS = 0.060
_TRANSIENT_RATIO = 5.0


def _transients_before(mono: tf.Tensor, block: int) -> tf.Tensor:
    """For each block, how many earlier ones stand far above their surroundings."""
    # As a product this is several times faster than XLA's reduction over a short axis.
    energy = matmul(tf.square(in_blocks(mono, block)), tf.ones([block, 1]))[..., 0]
    padded = pad_last(energy, 10, 10)
    around = sum(padded[:, offset : offset - 20 or None] for offset in range(21)) / 21
    return pad_last(tf.cumsum(tf.cast(energy > _TRANSIENT_RATIO * around, tf.int32), 1), 1, 0)


def _read_positions(
    mono: tf.Tensor,
    sizes: tf.Tensor,
    new_sizes: tf.Tensor,
    sample_rate: int,
    step: int,
    steps: Size,
) -> tf.Tensor:
    """Where in the input each step of the output begins, `(batch, steps)`."""
    shortest = round(_SHORTEST_JUMP_SECONDS * sample_rate)
    block = round(_BLOCK_SECONDS * sample_rate)
    repeats = find_repeats(mono, sample_rate, shortest, 2 * shortest)
    transients = _transients_before(mono, block)
    size, new_size = as_float(sizes), as_float(new_sizes)
    direction = tf.where(size > new_size, 1.0, -1.0)
    drift_per_step = step * tf.abs(size - new_size) / tf.maximum(new_size, 1.0)

    def look_up(table: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        index = tf.clip_by_value(tf.cast(position, tf.int32), 0, dim(table, 1) - 1)
        return tf.gather(table, index, batch_dims=1)

    def advance(jumped: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
        # Fractions of a sample carry over, so rounding the reads does not detune the result.
        position = index * step + direction * jumped
        lag = look_up(
            repeats.lag, (position + (step + direction * shortest) / 2) / repeats.hop + 0.5
        )
        target = position + direction * lag
        first, last = tf.minimum(position, target), tf.maximum(position, target) + step
        quiet = look_up(transients, first / block) == look_up(transients, last / block + 1)
        drift = index * drift_per_step - jumped
        due = (quiet & (drift > lag / 2)) | (drift > _MAX_DRIFT_SECONDS * sample_rate)
        return tf.ensure_shape(tf.where(due & (target >= 0), jumped + lag, jumped), jumped.shape)

    index = as_float(tf.range(steps))
    jumped = tf.transpose(tf.scan(advance, index, tf.zeros_like(size)))
    written = tf.range(steps) * step
    positions = written + tf.cast(tf.round(direction[:, None] * jumped), tf.int32)
    # The last steps count back from the end, so that the output ends where the input does.
    closing = tf.maximum(positions - sizes[:, None], written - new_sizes[:, None]) > -2 * step
    closing = (tf.cumsum(tf.cast(closing, tf.int32), axis=1) > 0) & (written > 0)
    return tf.where(closing, written + (sizes - new_sizes)[:, None], positions)


class Reading(NamedTuple):
    """Where in the input each `step` samples of the output begin, as `(batch, steps)`."""

    positions: tf.Tensor
    step: int

    def play(self, audio: tf.Tensor, samples: Size) -> tf.Tensor:
        positions, step = self
        padded = between_zeros(audio, step, step)
        continued = tf.concat([positions[:, :1], positions[:, :-1] + step], axis=1)
        old, new = (windows(padded, starts + step, step) for starts in (continued, positions))
        blend = old + (as_float(tf.range(step)) + 0.5) / step * (new - old)
        return joined(settled(blend), samples)

    def origins(self, clip: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
        """Of the louder side of each crossfade."""
        steps = dim(self.positions, 1)
        index = tf.clip_by_value((offset - self.step // 2) // self.step, 0, steps - 1)
        start = tf.gather(tf.reshape(self.positions, [-1]), clip * steps + index)
        return start + offset - index * self.step


def plan_stretch(
    audio: tf.Tensor,
    sizes: tf.Tensor,
    new_sizes: tf.Tensor,
    *,
    sample_rate: int,
    rates: tuple[float, float],
    samples: Size,
) -> Reading:
    """Plays the first `sizes` samples of each `(channels, time)` clip in `new_sizes`.

    It covers `samples` outputs. `rates` bounds `sizes / new_sizes`; channels jump together.
    """
    # One jump per step must outrun the drift, with time in hand to wait for transients.
    widest = max(abs(rate - 1) for rate in rates)
    step = round(min(_STEP_SECONDS, _SHORTEST_JUMP_SECONDS / max(2 * widest, 1)) * sample_rate)
    mono, steps = tf.reduce_mean(audio, axis=1), ceil_div(samples, step)
    return Reading(_read_positions(mono, sizes, new_sizes, sample_rate, step, steps), step)


def shift_pitch(
    audio: tf.Tensor,
    guide: tf.Tensor,
    sizes: tf.Tensor,
    ratio: tf.Tensor,
    *,
    sample_rate: int,
    ratios: tuple[float, float],
) -> tf.Tensor:
    """Multiplies frequencies by `ratio`, which `ratios` bounds, with jumps that suit `guide`."""
    ratio, samples = representable_rate(ratio), dim(audio, 2)
    longest = scaled_size(samples, ratios[1] + 1e-3) + 1
    reading = plan_stretch(
        guide,
        sizes,
        tf.cast(tf.round(as_float(sizes) * ratio), tf.int32),
        sample_rate=sample_rate,
        rates=(1 / ratios[0], 1 / ratios[1]),
        samples=longest,
    )
    return resample(reading.play(audio, longest), ratio, max_rate=ratios[1], samples=samples)
