import numpy as np
import pytest
import soundfile
import tensorflow as tf

import fracaug_tf as fa
from tests.helpers import peak_hz, read_csv, tone, write_wav

pytestmark = pytest.mark.oldest
NATIVE_OPS_LOAD = tf.__version__.startswith("2.16")
needs_tfio = pytest.mark.skipif(not NATIVE_OPS_LOAD, reason="tensorflow-io needs TensorFlow 2.16")


@pytest.mark.skipif(NATIVE_OPS_LOAD, reason="this TensorFlow suits tensorflow-io")
def test_a_newer_tensorflow_is_told_what_to_install(corpus):
    with pytest.raises(ImportError, match=r"\[tfio\]"):
        corpus.dataset(decoder="tfio")


@needs_tfio
@pytest.mark.parametrize("sample_rate", [16000, 8000])
def test_decoding_in_the_graph_matches_the_default(tmp_path, sample_rate):
    (tmp_path / "a").mkdir()
    kinds = [("wav", t) for t in ("PCM_16", "PCM_24", "PCM_U8", "FLOAT")]
    for suffix, subtype in [*kinds, ("flac", "PCM_16"), ("flac", "PCM_24"), ("ogg", "VORBIS")]:
        audio = np.outer(tone(440, 1, 16000), [0.2, 0.6])
        soundfile.write(tmp_path / f"a/{subtype}.{suffix}", audio, 16000, subtype)
    corpus = fa.load_corpus(tmp_path, sample_rate=sample_rate)
    in_graph = corpus.dataset(decoder="tfio")
    assert b"PyFunc" not in in_graph._as_serialized_graph().numpy()
    for (actual, _), (expected, _) in zip(in_graph, corpus.dataset(), strict=True):
        assert peak_hz(actual.numpy(), sample_rate) == pytest.approx(440, abs=0.1)
        np.testing.assert_allclose(actual[100:-100], expected[100:-100], atol=0.01)


@needs_tfio
def test_encodings_it_misreads_are_refused_by_name(tmp_path):
    write_wav(tmp_path / "a/deep.wav", tone(440, 1, 8000) / 2, 8000, "PCM_32")
    with pytest.raises(ValueError, match=r"deep\.wav: WAV PCM_32"):
        fa.load_corpus(tmp_path).dataset(decoder="tfio")


@needs_tfio
@pytest.mark.real_data
def test_real_files_are_read_correctly_or_refused(real_data):
    accepted = 0
    for row in read_csv(real_data / "formats/expected.csv"):
        if row["outcome"] != "decode":
            continue
        path, rate = real_data / "formats" / row["file"], int(row["sample_rate"])
        corpus = fa.load_corpus(path, sample_rate=rate, require_labels=False)
        try:
            dataset = corpus.dataset(decoder="tfio")
        except ValueError as error:
            assert row["file"] in str(error)
            continue
        np.testing.assert_allclose(
            next(iter(dataset))[0], next(corpus.waveforms())[0], atol=1e-3, err_msg=row["file"]
        )
        accepted += 1
    assert accepted >= 8


@needs_tfio
def test_its_tensors_and_spectrograms_work_as_they_come(tmp_path):
    import tensorflow_io as tfio

    for levels in ([0.25], [0.25, 0.5]):
        audio = np.outer(tone(440, 1, 8000), levels)
        lazy = tfio.audio.AudioIOTensor(
            str(write_wav(tmp_path / f"{len(levels)}.wav", audio, 8000))
        )
        np.testing.assert_allclose(fa.RandomGain(20).augment(lazy, 0), 10 * audio, atol=1e-3)
    with pytest.raises(ValueError, match="8000 Hz"):
        fa.RandomSpeed(16000).augment(lazy, 0)
    assert fa.RandomSpeed(8000).augment(lazy[:4000][:, :1], 0).shape == (4000, 1)
    magnitudes = tfio.audio.spectrogram(audio[:, 0], nfft=256, window=256, stride=128)
    layer = fa.Compose([fa.RandomFractionalMel(8000, 32), fa.SpecAugment()])
    assert layer.augment(magnitudes, 0).shape == (63, 32)
