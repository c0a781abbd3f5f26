import struct

import av
import numpy as np
import pytest
import soundfile

import fracaug_tf as fa
from fracaug_tf.data.audio import WavWriter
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


def test_aac_is_read(tmp_path):
    with av.open(tmp_path / "a.m4a", "w") as file:
        stream = file.add_stream("aac", rate=16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(0.5 * tone(500, 1, 16000)[None], "fltp", "mono")
        frame.sample_rate = 16000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    assert peak_hz(*fa.load_audio(tmp_path / "a.m4a")) == pytest.approx(500, abs=1)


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
        ("a.wav", lambda p: p.write_text("not audio at all"), "not recognised"),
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
