import struct

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import fracaug_tf as fa
from fracaug_tf.data.audio import WavWriter, read_spans
from tests.helpers import db, noise, peak_hz, read_csv, tone, write_wav


@pytest.mark.real_data
def test_files_as_people_have_them(real_data):
    for row in read_csv(real_data / "formats/expected.csv"):
        try:
            audio, rate = fa.load_audio(real_data / "formats" / row["file"])
        except ValueError as error:
            assert "error" in row["outcome"] and row["file"] in str(error), error
            continue
        assert "decode" in row["outcome"], row
        assert rate == int(row["sample_rate"]) and audio.dtype == np.float32, row
        assert len(audio) / rate == pytest.approx(float(row["seconds"]), abs=0.05), row
        assert np.sqrt(np.mean(audio**2)) == pytest.approx(float(row["mono_rms"]), rel=0.03), row


@pytest.mark.parametrize("name", ["a.wav", "a.FLAC", "a.ogg", "a.mp3", "a.aiff"])
def test_channels_are_averaged_and_resampled_whole(tmp_path, name):
    soundfile.write(tmp_path / name, np.outer(tone(1000, 1, 48000), [0.2, 0.6]), 48000)
    audio, rate = fa.load_audio(tmp_path / name, 16000)
    assert (len(audio), rate) == (16000, 16000)
    assert peak_hz(audio, rate) == pytest.approx(1000, abs=0.1)
    assert audio[-2000:-200].std() == pytest.approx(0.4 / 2**0.5, rel=0.05)


def encode(path, codec, container=None, layout="mono", rate=16000, seconds=1):
    """A 500 Hz tone at half of full scale, in every channel."""
    with av.open(str(path), "w", container) as file:
        stream = file.add_stream(codec, rate=rate, layout=layout)
        stream.cctx.bit_rate = 12200 if "amr" in codec else 32000 * stream.cctx.channels
        audio = np.repeat(0.5 * tone(500, seconds, rate), stream.cctx.channels)
        frame = av.AudioFrame.from_ndarray(audio[None], "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def assert_is_the_tone(path):
    audio, rate = fa.load_audio(path)
    assert peak_hz(audio, rate) == pytest.approx(500, abs=1)
    assert len(audio) / rate == pytest.approx(1, abs=0.15)
    assert audio[rate // 4 : -rate // 4].std() == pytest.approx(0.5 / 2**0.5, rel=0.2)


@pytest.mark.parametrize(
    "name, options",
    [
        ("a.m4a", ("aac",)),
        ("a.mov", ("aac",)),
        ("a.3gp", ("aac",)),
        ("a.wma", ("wmav2", "asf")),
        ("surround.m4a", ("aac", None, "7.1", 48000)),
        ("browser.wav", ("libopus", "webm", "mono", 48000)),
        ("really-flac.mp3", ("flac", "flac")),
        ("a.recording", ("aac", "adts")),
        ("no suffix", ("pcm_s16le", "wav")),
    ],
)
def test_a_file_is_read_by_its_content_and_found_in_a_folder(tmp_path, name, options):
    (tmp_path / "a").mkdir()
    assert_is_the_tone(encode(tmp_path / "a" / name, *options))
    assert fa.load_corpus(tmp_path).clips.name(0) == f"a/{name}"


@pytest.mark.parametrize(
    "tail", [b"TAG" + "Señal à Zürich".encode("latin-1").ljust(125, b"\0"), bytes(1000)]
)
def test_what_follows_an_mp3_does_not_matter(tmp_path, tail):
    path = encode(tmp_path / "a.mp3", "mp3")
    clean, _ = fa.load_audio(path)
    path.write_bytes(path.read_bytes() + tail)
    np.testing.assert_array_equal(fa.load_audio(path)[0][: len(clean) - 2000], clean[:-2000])
    assert_is_the_tone(path)


def test_a_tag_before_a_wav_and_every_link_of_a_chained_ogg_are_read(tmp_path):
    path = encode(tmp_path / "a.wav", "pcm_s16le")
    path.write_bytes(b"ID3\3\0\0\0\0\1\0" + bytes(128) + path.read_bytes())
    assert_is_the_tone(path)
    links = [encode(tmp_path / f"{n}.opus", "libopus").read_bytes() for n in range(2)]
    (tmp_path / "both.opus").write_bytes(b"".join(links))
    assert len(fa.load_audio(tmp_path / "both.opus", 8000)[0]) == pytest.approx(16000, abs=400)


def test_flac_of_unknown_length_is_read(tmp_path):
    content = bytearray(encode(tmp_path / "a.flac", "flac").read_bytes())
    content[22:26] = bytes(4)
    (tmp_path / "a.flac").write_bytes(content)
    assert_is_the_tone(tmp_path / "a.flac")


@pytest.mark.parametrize(
    "name, codec",
    [
        ("a.wav", "pcm_s16le"),
        ("a.aiff", "pcm_s16be"),
        ("a.mp3", "mp3"),
        ("a.flac", "flac"),
        ("a.m4a", "aac"),
        ("a.au", "pcm_s16be"),
        ("a.w64", "pcm_s16le"),
        ("a.caf", "pcm_s16le"),
        ("a.webm", "libopus"),
        ("a.opus", "libopus"),
    ],
)
def test_half_a_file_is_an_error(tmp_path, name, codec):
    content = encode(tmp_path / name, codec, seconds=8).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 6 // 10])
    with pytest.raises(ValueError, match=name):
        fa.load_audio(tmp_path / name)


@pytest.mark.parametrize("levels", [(0.5, -0.5), (-0.2, 0.6), (0.4, -0.4, 0.4, -0.4)])
def test_channels_of_opposite_polarity_do_not_cancel(tmp_path, levels):
    sound = np.pad(tone(500, 1, 8000), (300_000, 0))
    audio, _ = fa.load_audio(write_wav(tmp_path / "a.wav", np.outer(sound, levels), 8000))
    np.testing.assert_allclose(audio, sound * np.abs(levels).mean() * np.sign(levels[0]), atol=1e-4)


@given(st.lists(st.tuples(st.integers(0, 700_000), st.integers(1, 400_000)), max_size=5))
def test_spans_are_those_of_the_whole_file(long_file, spans):
    whole, spans = fa.load_audio(long_file)[0], sorted(spans)
    expected = [whole[start : start + size] for start, size in spans if start < len(whole)]
    for actual, wanted in zip(read_spans(long_file, None, spans), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    return write_wav(tmp_path_factory.mktemp("long") / "a.wav", noise(600_000), 8000)


def test_resampling_does_not_alias(tmp_path):
    audio, _ = fa.load_audio(
        write_wav(tmp_path / "a.wav", tone(9000, 1, 48000), 48000, "FLOAT"), 16000
    )
    assert db(audio[500:-500].var()) < -100


def flac_claiming(path, frames):
    soundfile.write(path, noise(100), 8000)
    content = bytearray(path.read_bytes())
    content[22:26] = struct.pack(">I", frames)
    path.write_bytes(content)


@pytest.mark.parametrize(
    "name, write, cause",
    [
        ("a.wav", lambda p: None, "no such file"),
        ("a.wav", lambda p: p.write_bytes(b""), "empty"),
        ("a.wav", lambda p: p.write_text("not audio at all"), "Invalid data"),
        (
            "a.mp3",
            lambda p: p.write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nb.wav\n"),
            "Invalid",
        ),
        ("a.wav", lambda p: write_wav(p, np.zeros(0), 8000), "no samples"),
        ("a.wav", lambda p: write_wav(p, [0, np.nan], 8000, "FLOAT"), "NaN"),
        ("a.wav", lambda p: write_wav(p, np.zeros((9, 65)), 8000), "65 channels"),
        ("a.wav", lambda p: write_wav(p, np.zeros(9), 1), "1 Hz"),
        ("a.flac", lambda p: flac_claiming(p, 2**32 - 1), "12 hours"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        fa.load_audio(tmp_path / name, 16000)


def test_writing_turns_down_rather_than_clips(tmp_path):
    loud = 0.99 * tone(440, 1, 8000) + 7 * noise(8000)
    attenuation = WavWriter(8000, [loud[:100], loud[100:]]).write(tmp_path / "a.wav")
    assert attenuation == pytest.approx(20 * np.log10(np.abs(loud).max()))
    np.testing.assert_allclose(
        fa.load_audio(tmp_path / "a.wav")[0], loud / np.abs(loud).max(), atol=4e-5
    )


def test_a_tag_that_is_not_utf_8_changes_nothing(tmp_path):
    soundfile.write(plain := tmp_path / "plain.mp3", 0.3 * tone(440, 1, 16000), 16000)
    tag = (b"TAG" + "Café über".encode("latin-1")).ljust(128, b"\0")
    (tagged := tmp_path / "tagged.mp3").write_bytes(plain.read_bytes() + tag)
    expected = fa.load_audio(plain)[0]
    np.testing.assert_allclose(fa.load_audio(tagged)[0][: len(expected)], expected, atol=1e-4)
