import numpy as np
import pytest
import scipy.stats
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from fracaug_tf.layers.core.draws import Draws
from fracaug_tf.ops import hashing
from fracaug_tf.ops.intervals import place, plan_intervals

SLIDES = {
    0.3: [3, 10, 16, 33],
    1: [1, 3, 5, 10],
    4: [0, 0, 1, 2],
    5: [0, 0, 1, 2],
    10: [0, 0, 0, 1],
}


def draws(count, seed=0):
    seeds = tf.constant([[seed, 0]] * count, tf.int64)
    return Draws.from_seed(seeds, tf.range(count), tf.zeros(count, tf.int32))


@pytest.mark.parametrize("seconds", SLIDES)
def test_counts_match_the_slides(seconds):
    for coverage, expected in zip((0.1, 0.3, 0.5, 1.0), SLIDES[seconds], strict=True):
        count, size = map(int, plan_intervals(160000, coverage, round(seconds * 16000)))
        assert (count, size) == (
            (expected, seconds * 16000) if expected else (1, coverage * 160000)
        )


@given(
    length=st.integers(0, 10**7),
    coverage=st.floats(0.001, 1),
    interval=st.none() | st.integers(1000, 10**6),
    in_pairs=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_intervals_are_disjoint_and_inside_the_clip(length, coverage, interval, in_pairs, seed):
    lengths = tf.constant([length])
    count, size = plan_intervals(lengths, coverage, interval, in_pairs)
    used = int(count[0])
    placed = place(draws(1, seed).uniform("start", count=used + 2), count, size, lengths)
    starts, sizes = (part.numpy()[0] for part in placed)
    ends = (starts + sizes)[:used]
    assert starts[0] >= 0 and (starts[1:used] >= ends[:-1]).all() and ends[-1] <= length
    assert not sizes[used:].any() and sizes.sum() <= coverage * length + 1e-5
    assert used >= 1 and not (in_pairs and used % 2)


def test_placement_is_uniform():
    count, size, total = (tf.fill([4000], value) for value in (3, 1000, 100_000))
    starts = place(draws(4000).uniform("start", count=3), count, size, total).starts.numpy()
    # With every placement equally likely, each of the four gaps is Beta(1, 3) of the slack.
    gaps = np.diff(starts - [0, 1000, 2000], prepend=0, append=97_000) / 97_000
    for gap in gaps.T:
        assert scipy.stats.kstest(gap, scipy.stats.beta(1, 3).cdf).pvalue > 0.001


def test_the_hash_is_splitmix64():
    state, expected = 1234567, []
    for _ in range(3):
        state = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        expected.append(bits ^ bits >> 31)
    assert hashing.mix(tf.constant(1234567, tf.uint64), tf.range(3)).numpy().tolist() == expected


def test_draws_have_their_distributions_and_are_independent():
    source = draws(5000)
    first, second = source.uniform("a", (2, 4)).numpy(), source.uniform("b").numpy()
    assert scipy.stats.kstest(first, scipy.stats.uniform(2, 2).cdf).pvalue > 0.001
    assert scipy.stats.kstest(source.beta("c", 0.4), scipy.stats.beta(0.4, 0.4).cdf).pvalue > 0.001
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05
    assert set(source.integer("d", (1, 3)).numpy()) == {1, 2, 3}


@given(st.sampled_from([0.3, 0.5, 0.77]), st.sampled_from([4800, 64000]), st.booleans())
def test_shrunk_intervals_fit_their_clip_and_grow_with_it(coverage, interval, in_pairs):
    lengths = np.unique(np.geomspace(1, 400_000, 3000).astype(np.int32))
    count, size = map(np.array, plan_intervals(lengths, coverage, interval, in_pairs, 160000, 160))
    assert (np.diff(count) >= 0).all() and (count * size <= coverage * lengths + 1e-6).all()
    # Each slot is as long as the longest row's, so no shorter clip may need more.
    assert (np.diff(size) >= 0).all()
    long = lengths >= 160000
    plain = plan_intervals(lengths[long], coverage, interval, in_pairs)
    np.testing.assert_array_equal([count[long], size[long]], plain)
