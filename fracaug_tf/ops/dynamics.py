"""Loudness, compression and the silence at a clip's ends."""

import math

import tensorflow as tf

from fracaug_tf.ops import filter_designs, levels
from fracaug_tf.ops.recursive import filter_through
from fracaug_tf.ops.tensors import (
    as_float,
    dim,
    in_blocks,
    joined,
    pad_last,
    settled,
    zero_padding,
)

_ABSOLUTE_GATE, _RELATIVE_GATE, _LOUDNESS_OFFSET = -70.0, -10.0, -0.691
_ENVELOPE_SECONDS, _TRIM_SECONDS = 0.001, 0.01


def _energies(audio: tf.Tensor, size: int) -> tf.Tensor:
    return tf.reduce_sum(tf.reduce_sum(tf.square(in_blocks(audio, size)), 3), 1)


def loudness(audio: tf.Tensor, lengths: tf.Tensor, sample_rate: int) -> tf.Tensor:
    """`(batch,)` integrated LUFS (ITU-R BS.1770-4). A clip under 0.4 s is one block."""
    shelf, cut, q, gain_db = (tf.constant([x], tf.float64) for x in (1500, 38, 0.5**0.5, 4))
    weighting = filter_designs.high_shelf(filter_designs.corner(shelf, sample_rate), q, gain_db)
    weighting.append(filter_designs.high_pass_section(filter_designs.corner(cut, sample_rate), 2))
    weighted = settled(zero_padding(filter_through(audio, weighting, sample_rate / 16), lengths))

    hop = round(sample_rate / 10)
    quarters = pad_last(_energies(weighted, hop), 0, 3)
    size = tf.clip_by_value(lengths, 1, 4 * hop)[:, None]
    power = sum(quarters[:, n : n - 3 or None] for n in range(4)) / as_float(size)
    whole = tf.range(dim(power, 1)) * hop + size <= lengths[:, None]

    def mean_above(least: tf.Tensor) -> tf.Tensor:
        counted = as_float(whole & (power > least))
        total, count = (tf.reduce_sum(x, 1, keepdims=True) for x in (power * counted, counted))
        return total / tf.maximum(count, 1.0)

    floor = 10 ** ((_ABSOLUTE_GATE - _LOUDNESS_OFFSET) / 10)
    gated = mean_above(tf.maximum(mean_above(floor) * 10 ** (_RELATIVE_GATE / 10), floor))
    return levels.amplitude_to_db(tf.sqrt(gated[:, 0])) + _LOUDNESS_OFFSET


def _held(values: tf.Tensor, blocks: tf.Tensor, longest: float) -> tf.Tensor:
    """Lets `values` rise at once, and fall no faster than a time constant of `blocks`."""
    count = dim(values, 1)
    for doubling in range(math.ceil(math.log2(max(8 * longest, 1)))):
        earlier = pad_last(values, 2**doubling, 0)[:, :count]
        values = settled(tf.maximum(values, earlier * tf.exp(-(2**doubling) / blocks)[:, None]))
    return values


def compress(
    audio: tf.Tensor,
    sample_rate: int,
    longest_seconds: tuple[float, float],
    threshold_db: tf.Tensor,
    attack_seconds: tf.Tensor,
    release_seconds: tf.Tensor,
    ratio: tf.Tensor | float = math.inf,
) -> tf.Tensor:
    """The gain looks ahead, so no peak escapes it. `longest_seconds` bounds the two times."""
    size = max(round(_ENVELOPE_SECONDS * sample_rate), 1)
    blocks, per_second = in_blocks(audio, size), sample_rate / size
    # The bits of magnitudes sort as they do, and whole numbers compare four times as fast.
    peaks = settled(tf.reduce_max(tf.bitcast(tf.abs(blocks), tf.int32), 3))
    level = levels.amplitude_to_db(tf.reduce_max(tf.bitcast(peaks, tf.float32), 1))
    over = level - tf.reduce_max(level, 1, keepdims=True) - threshold_db[:, None]
    cut = tf.maximum(over, 0.0) * tf.reshape(1 - 1 / as_float(ratio), [-1, 1])
    ahead = _held(cut[:, ::-1], attack_seconds * per_second, longest_seconds[0] * per_second)
    cut = _held(ahead[:, ::-1], release_seconds * per_second, longest_seconds[1] * per_second)
    at_edges = settled(
        levels.db_to_amplitude(-tf.maximum(pad_last(cut, 1, 0), pad_last(cut, 0, 1)))
    )
    start, end = at_edges[:, None, :-1, None], at_edges[:, None, 1:, None]
    gained = blocks * (start + (end - start) * (as_float(tf.range(size)) / size))
    return joined(gained, dim(audio, 2))


def sounding_span(
    audio: tf.Tensor, lengths: tf.Tensor, silence_db: tf.Tensor, sample_rate: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """The first and last sample of the 10 ms blocks within `silence_db` of the loudest."""
    size = round(_TRIM_SECONDS * sample_rate)
    energy = _energies(audio, size)
    least = tf.reduce_max(energy, 1) * levels.db_to_amplitude(-2 * silence_db)
    loud, starts = energy >= least[:, None], tf.range(dim(energy, 1)) * size
    first = tf.reduce_min(tf.where(loud, starts, lengths[:, None]), 1)
    end = tf.reduce_max(tf.where(loud, starts + size, 0), 1)
    return tf.minimum(first, lengths), tf.minimum(end, lengths)
