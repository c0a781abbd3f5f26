import librosa
import numpy as np
import pytest
import scipy.ndimage
import scipy.special
import tensorflow as tf
from differint import differint
from hypothesis import given
from hypothesis import strategies as st

import fracaug_tf as fa
from tests.helpers import noise


def kernel(alpha):
    a, b = alpha, alpha * (alpha + 1) / 2
    edge, near = [b, 0, b, 0, b], [0, a, a, a, 0]
    return np.array([edge, near, [b, a, 1, a, b], near, edge])


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("normalize", [False, True])
def test_mask_equals_scipy(compiled, normalize):
    mel, alphas = 100 * noise(3, 87, 96), np.float32([0, 0.03, 0.1])
    op = tf.function(fa.ops.fractional_mask, jit_compile=compiled)
    for image, alpha, actual in zip(mel, alphas, op(mel, alphas, normalize), strict=True):
        weights = kernel(alpha) / (kernel(alpha).sum() if normalize else 1)
        expected = scipy.ndimage.convolve(image, weights, mode="nearest")
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(9, 7), (1, 2), (2, 9, 7, 3)])
def test_mask_takes_other_ranks(shape):
    mel = noise(*shape)
    weights = kernel(0.1) if len(shape) == 2 else kernel(0.1)[None, :, :, None]
    expected = scipy.ndimage.convolve(mel, weights, mode="nearest")
    np.testing.assert_allclose(fa.ops.fractional_mask(mel, 0.1), expected, atol=1e-6)
    np.testing.assert_allclose(
        fa.RandomFractionalMask(0.1, probability=1).augment(mel, 0), expected, atol=1e-6
    )


def edges_from(matrix, low=0, high=11025):
    hz = np.fft.rfftfreq(1024, 1 / 22050)
    curve = matrix @ librosa.hz_to_mel(hz, htk=True)
    hz, curve = hz[: curve.argmax() + 1], curve[: curve.argmax() + 1]
    return np.interp(np.linspace(*np.interp([low, high], hz, curve), 130), curve, hz)


@pytest.mark.parametrize("alpha", [-0.5, -0.2, 0.05, 0.2, 0.4, 0.5])
def test_edges_follow_differint(alpha):
    matrix = differint.RLmatrix(alpha, 513)
    np.testing.assert_allclose(fa.ops.fractional_mel_edges(alpha), edges_from(matrix), atol=0.15)
    limited = fa.ops.fractional_mel_edges(alpha, min_hz=300, max_hz=8000)
    np.testing.assert_allclose(limited, edges_from(matrix, 300, 8000), atol=0.3)


@pytest.mark.parametrize("alpha", [-0.3, 0.2])
def test_grunwald_letnikov_uses_binomial_weights(alpha):
    distance = np.subtract.outer(np.arange(513), np.arange(513))
    matrix = np.tril((-1.0) ** distance * scipy.special.binom(alpha, np.abs(distance)))
    actual = fa.ops.fractional_mel_edges(alpha, operator="grunwald_letnikov")
    np.testing.assert_allclose(actual, edges_from(matrix), atol=0.15)


@pytest.mark.parametrize("alpha", [-0.5, -0.2, 0.2, 0.5])
def test_band_domain_is_a_power_law(alpha):
    mels = librosa.hz_to_mel(11025, htk=True) * np.linspace(0, 1, 130) ** (1 - alpha)
    actual = fa.ops.fractional_mel_edges(alpha, domain="bands")
    np.testing.assert_allclose(actual, librosa.mel_to_hz(mels, htk=True), atol=0.01)


@pytest.mark.parametrize("domain", ["bins", "bands"])
def test_alpha_zero_is_the_plain_bank(domain):
    expected = librosa.filters.mel(sr=22050, n_fft=1024, n_mels=128, htk=True, norm=None).T
    actual = fa.ops.fractional_mel_filterbank(0.0, domain=domain)
    np.testing.assert_allclose(actual, expected, atol=2e-5)


@given(
    alpha=st.floats(-0.5, 0.5),
    sizes=st.sampled_from(
        [(22050, 1024, 128), (16000, 400, 40), (8000, 512, 64), (48000, 2048, 96)]
    ),
    domain=st.sampled_from(["bins", "bands"]),
    operator=st.sampled_from(["riemann_liouville", "grunwald_letnikov"]),
)
def test_no_band_dies_and_edges_rise(alpha, sizes, domain, operator):
    options = dict(zip(("sample_rate", "fft_length", "num_mels"), sizes, strict=True))
    options |= {"domain": domain, "operator": operator}
    bank = fa.ops.fractional_mel_filterbank(alpha, **options).numpy()
    edges = fa.ops.fractional_mel_edges(alpha, **options).numpy()
    assert bank.min() >= 0 and bank.max() <= 1 and bank.max(axis=0).min() > 0.1
    assert (np.diff(edges) > 0).all() and edges[0] > -1e-3 and edges[-1] < sizes[0] / 2 + 0.01


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"alpha": (-0.5, 0.5), "num_mels": 40, "min_hz": 50.0},
        {"alpha": (-0.5, 0.5), "domain": "bands", "max_hz": 8000.0},
        {"alpha": (0.3, 0.5), "num_mels": 3, "operator": "grunwald_letnikov"},
    ],
)
def test_the_layer_uses_each_examples_whole_bank(settings):
    power, layer = noise(200, 2, 513) ** 2, fa.RandomFractionalMel(log=False, **settings)
    actual, drawn = layer.augment_and_report(power, 1)
    assert len(set(drawn["alpha"].numpy())) == 200
    scale = {name: value for name, value in settings.items() if name != "alpha"}
    banks = fa.ops.fractional_mel_filterbank(drawn["alpha"], **scale).numpy()
    np.testing.assert_allclose(actual, power @ banks, rtol=1e-3, atol=1e-4 * power.mean())


def test_a_pool_holds_that_many_alphas():
    layer = fa.RandomFractionalMask(num_alphas=5, seed=3)
    pools = [
        set(copy.augment_and_report(noise(200, 4, 4), seed)[1]["alpha"].numpy())
        for seed, copy in enumerate([layer, type(layer).from_config(layer.get_config())])
    ]
    assert len(pools[0]) == 5 and pools[0] == pools[1]


@pytest.mark.parametrize("alpha", [-0.2, 0.2])
def test_interpolation_moves_a_peak_as_the_true_warp_does(alpha):
    power = np.exp(-(((np.arange(513) - 100) / 6) ** 2))[None] + 1e-6
    true = fa.RandomFractionalMel(alpha=alpha).augment(power, 0).numpy().argmax()
    plain = fa.Mel()(power)
    assert abs(fa.RandomMelWarp(alpha=alpha).augment(plain, 0).numpy().argmax() - true) <= 1
    assert abs(plain.numpy().argmax() - true) > 10


def test_vtlp_scales_the_filters_frequencies():
    power = np.eye(513)[[110]] + 1e-6
    warped = fa.RandomVTLP(factor=1.1).augment(power, 0).numpy().argmax()
    assert warped == fa.Mel()(np.eye(513)[[100]] + 1e-6).numpy().argmax()
    np.testing.assert_allclose(
        fa.RandomVTLP(factor=1).augment(power, 0), fa.Mel()(power), atol=0.01
    )
