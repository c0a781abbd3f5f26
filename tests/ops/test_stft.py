import librosa
import numpy as np
import pytest
import scipy.signal
import tensorflow as tf

import fracaug_tf as fa
from fracaug_tf.layers.core import tracing
from fracaug_tf.ops.filters import convolve
from tests.helpers import noise, tone


def reference(audio, fft_length, hop_length, window_length=None):
    stft = librosa.stft(audio, n_fft=fft_length, hop_length=hop_length, win_length=window_length)
    return np.abs(stft.swapaxes(-1, -2)) ** 2


@pytest.mark.parametrize(
    "sizes",
    [
        (1024, 256),
        (400, 160),
        (512, 133),
        (2048, 512),
        (202, 300),
        (512, 160, 400),
        (16, 4),
        (64, 3),
    ],
)
def test_power_equals_librosa(sizes):
    audio = noise(2, 5003)
    options = dict(zip(("fft_length", "hop_length", "window_length"), sizes, strict=False))
    expected = reference(audio, *sizes)
    for actual in (fa.ops.power_spectrogram(audio, **options), fa.Spectrogram(**options)(audio)):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5 * expected.mean())


@pytest.mark.parametrize("padding", ["zeros", "reflect"])
def test_a_long_clip_has_no_seams_and_a_gradient(padding):
    audio, layer = tf.constant(noise(1, 700_001, 2)), fa.Spectrogram(1024, 256, padding=padding)
    with tf.GradientTape() as tape:
        tape.watch(audio)
        total = tf.reduce_sum(power := layer(audio))
    mode = padding.replace("zeros", "constant")
    expected = np.abs(librosa.stft(audio.numpy()[0].T, n_fft=1024, pad_mode=mode).T) ** 2
    np.testing.assert_allclose(power[0], expected, rtol=1e-4, atol=1e-5 * expected.mean())
    # Power is quadratic in the samples.
    slope = tf.reduce_sum(tape.gradient(total, audio) * audio)
    assert float(slope) == pytest.approx(2 * expected.sum(dtype=float), rel=1e-3)


def test_a_gpu_gets_the_fft_and_a_map_never_does(monkeypatch):
    monkeypatch.setattr(tracing, "runs_on_gpu", lambda: not tracing.inside_dataset_map())
    layer, audio = fa.Spectrogram(400, 160), tf.constant(noise(2, 5003))
    traced, expected = tf.function(layer.infer), reference(audio.numpy(), 400, 160)
    np.testing.assert_allclose(traced(audio), expected, rtol=1e-4, atol=1e-5 * expected.mean())
    assert "RFFT" in str(traced.get_concrete_function(audio).graph.as_graph_def())

    dataset = tf.data.Dataset.from_tensors(audio)
    assert b"RFFT" not in dataset.map(layer.infer)._as_serialized_graph().numpy()
    with pytest.raises(ValueError, match="traced for the GPU"):
        dataset.map(traced)


@pytest.mark.parametrize(
    "samples, group, crop",
    [(66150, 2, False), (98304, 3, False), (110250, 3, True), (40000, 1, True)],
)
def test_frames_are_averaged_in_equal_groups(samples, group, crop):
    audio, layer = noise(samples), fa.Spectrogram(1024, 256, 128, crop_frames=crop)
    expected = reference(audio, 1024, 256)[: 128 * group].reshape(128, group, 513).mean(axis=1)
    np.testing.assert_allclose(layer(audio), expected, 1e-4, 1e-4)


@pytest.mark.parametrize("frames", [132, 251, 431])
def test_frames_that_equal_groups_would_drop_are_kept(frames):
    audio = noise(256 * (frames - 1))
    groups = np.split(reference(audio, 1024, 256), np.arange(1, 128) * frames // 128)
    result = fa.Spectrogram(num_frames=128)({"audio": audio[None], "lengths": [len(audio) // 2]})
    np.testing.assert_allclose(result["audio"][0], [x.mean(axis=0) for x in groups], 1e-4, 1e-4)
    assert int(result["lengths"][0]) in (64, 65)


def test_a_spectrogram_stored_before_that_crops_as_it_did():
    config = {"name": "old", "fft_length": 1024, "hop_length": 256, "num_frames": 128}
    audio = noise(64000)
    expected = reference(audio, 1024, 256)[:128]
    np.testing.assert_allclose(fa.Spectrogram.from_config(config)(audio), expected, 1e-4, 1e-4)
    assert not fa.Spectrogram.from_config(fa.Spectrogram().get_config()).crop_frames


def test_a_clip_with_too_few_frames_is_padded():
    result = fa.Spectrogram(1024, 256, 128)({"audio": noise(1, 2560), "lengths": [2560]})
    assert result["audio"].shape == (1, 128, 513)
    assert int(result["lengths"][0]) == 11
    assert not result["audio"][0, 14:].numpy().any()


@pytest.mark.parametrize("rate, mels, low, high", [(22050, 128, 0, None), (16000, 40, 100, 7000)])
def test_log_mel_equals_librosa(rate, mels, low, high):
    audio = noise(2, 9000)
    mel = librosa.feature.melspectrogram(
        y=audio,
        sr=rate,
        n_fft=1024,
        hop_length=256,
        n_mels=mels,
        fmin=low,
        fmax=high,
        htk=True,
        norm=None,
    ).swapaxes(1, 2)
    for log, expected in ((True, librosa.power_to_db(mel, top_db=None)), (False, mel)):
        layer = fa.Compose([fa.Spectrogram(), fa.Mel(rate, mels, min_hz=low, max_hz=high, log=log)])
        np.testing.assert_allclose(layer(audio), expected, rtol=1e-4, atol=1e-3)


def test_features_do_not_depend_on_batch_mates():
    features, loud = fa.Compose([fa.Spectrogram(), fa.Mel()]), tone(440, 1, 22050)
    together = features(np.stack([1e-4 * loud, loud]))
    np.testing.assert_allclose(together[0], features(1e-4 * loud), atol=1e-3)


def test_empty_bands_warn_with_the_remedy():
    with pytest.warns(UserWarning, match="empty.*Lower num_mels"):
        fa.Mel(44100, 128, fft_length=256)
    with pytest.warns(UserWarning, match="empty"):
        fa.Compose([fa.Spectrogram(256), fa.RandomFractionalMel(44100, 128)])


@pytest.mark.parametrize("taps, advance", [(1, 0), (300, 150), (5000, 0), (8192, 4096)])
def test_convolution_equals_scipy(taps, advance):
    audio, response = noise(2, 2, 7001), noise(2, taps, seed=1)
    expected = scipy.signal.fftconvolve(audio, response[:, None], axes=2)
    actual = convolve(tf.constant(audio), tf.constant(response), advance)
    expected = np.pad(expected, [(0, 0), (0, 0), (0, advance)])[..., advance : advance + 7001]
    np.testing.assert_allclose(actual, expected, atol=2e-5)
