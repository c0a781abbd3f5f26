"""Reads audio files as mono float32, a block at a time, and writes them without clipping."""

import contextlib
import math
import tempfile
import wave
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile
import soxr

from fracaug_tf.layers.settings import SAMPLE_RATE
from fracaug_tf.storage import PathLike

MAX_HOURS = 12
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = SAMPLE_RATE.low, SAMPLE_RATE.high

_FFMPEG_SUFFIXES = {".mp3", ".m4a", ".mp4", ".aac", ".webm"}
_SNDFILE_SUFFIXES = {
    *(".wav", ".wave", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus"),
    *(".aif", ".aiff", ".aifc", ".au", ".snd", ".caf", ".sph"),
}
AUDIO_SUFFIXES = _FFMPEG_SUFFIXES | _SNDFILE_SUFFIXES
# FFmpeg also reads playlists, which could name any file or address.
_FFMPEG_OPTIONS = {"format_whitelist": "mp3,mov,aac,matroska,webm,wav,ogg,flac"}
# Beyond this, a spectrogram would overflow.
_LARGEST_SAMPLE = 1e12
_BLOCK_FRAMES = 1 << 18
_UNKNOWN_FRAMES = 2**63 - 1


class UnreadableAudio(ValueError):
    """Names each file that cannot be used, and why."""

    @classmethod
    def listing(cls, problems: Sequence["UnreadableAudio"]) -> "UnreadableAudio":
        lines = "".join(f"\n  {problem}" for problem in problems)
        return cls(
            f"{len(problems)} file(s) cannot be read. Repair them, or leave them out with "
            f"--skip-unreadable (skip_unreadable=True):{lines}"
        )


class Header(NamedTuple):
    sample_rate: int
    seconds: float


class _Stream(NamedTuple):
    sample_rate: int
    channels: int
    seconds: float | None
    blocks: Iterator[np.ndarray]


def _sndfile_blocks(file: soundfile.SoundFile) -> Iterator[np.ndarray]:
    while len(block := file.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
        yield (
            block[:, 0]
            if file.channels == 1
            else block @ np.full(file.channels, 1 / file.channels, np.float32)
        )


def _ffmpeg_blocks(container: av.container.InputContainer) -> Iterator[np.ndarray]:
    to_float = av.AudioResampler(format="fltp", frame_size=1 << 14)
    for frame in container.decode(audio=0):
        yield from (block.to_ndarray().mean(axis=0) for block in to_float.resample(frame))
    yield from (block.to_ndarray().mean(axis=0) for block in to_float.resample(None))


def _check_limits(stream: _Stream) -> None:
    if not MIN_RATE <= stream.sample_rate <= MAX_RATE:
        raise ValueError(f"its rate, {stream.sample_rate} Hz, is outside {MIN_RATE} to {MAX_RATE}")
    if stream.channels > MAX_CHANNELS:
        raise ValueError(f"it has {stream.channels} channels, and the limit is {MAX_CHANNELS}")
    if (stream.seconds or 0) > MAX_HOURS * 3600:
        raise ValueError(f"it is longer than the limit of {MAX_HOURS} hours")


@contextlib.contextmanager
def _open(path: Path) -> Iterator[_Stream]:
    try:
        if not path.is_file():
            raise ValueError("there is no such file")
        if not path.stat().st_size:
            raise ValueError("the file is empty")
        with contextlib.ExitStack() as stack:
            if path.suffix.lower() in _FFMPEG_SUFFIXES:
                container = stack.enter_context(
                    av.open(str(path.absolute()), options=_FFMPEG_OPTIONS)
                )
                if not container.streams.audio:
                    raise ValueError("it has no audio stream")
                codec = container.streams.audio[0]
                # These formats often only estimate their duration, so it is counted instead.
                stream = _Stream(codec.rate, codec.channels, None, _ffmpeg_blocks(container))
                _check_limits(stream._replace(seconds=(container.duration or 0) / av.time_base))
            else:
                file = stack.enter_context(soundfile.SoundFile(path))
                if file.frames == _UNKNOWN_FRAMES:
                    raise ValueError("it is cut short, or was streamed without its length")
                seconds = file.frames / file.samplerate
                stream = _Stream(file.samplerate, file.channels, seconds, _sndfile_blocks(file))
                _check_limits(stream)
            yield stream
    except (ValueError, OSError, soundfile.SoundFileError, av.FFmpegError) as cause:
        reason = getattr(cause, "error_string", None) or getattr(cause, "strerror", None) or cause
        raise UnreadableAudio(f"{path}: {reason}") from None


def _checked(stream: _Stream) -> Iterator[np.ndarray]:
    frames = 0
    for block in stream.blocks:
        if not -_LARGEST_SAMPLE < block.min() <= block.max() < _LARGEST_SAMPLE:
            raise ValueError("it holds samples that are NaN, infinite or absurdly large")
        frames += len(block)
        _check_limits(stream._replace(seconds=frames / stream.sample_rate))
        yield block
    if not frames:
        raise ValueError("it holds no samples")
    if frames / stream.sample_rate < (stream.seconds or 0) - 0.1:
        raise ValueError("it ends before the length that its header gives")


def _resampled(stream: _Stream, sample_rate: int | None) -> Iterator[np.ndarray]:
    if sample_rate in (None, stream.sample_rate):
        yield from _checked(stream)
        return
    resampler = soxr.ResampleStream(stream.sample_rate, sample_rate, 1)
    yield from map(resampler.resample_chunk, _checked(stream))
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def check_sample_rate(sample_rate: int | None) -> None:
    if sample_rate is not None and not MIN_RATE <= sample_rate <= MAX_RATE:
        raise ValueError(
            f"sample_rate must be {MIN_RATE} to {MAX_RATE} Hz. Received {sample_rate}."
        )


def read_header(path: Path, verify: bool = False) -> Header:
    """The rate and duration. With `verify`, the whole file is decoded to check it."""
    with _open(path) as stream:
        if verify or not stream.seconds:
            return Header(stream.sample_rate, sum(map(len, _checked(stream))) / stream.sample_rate)
        return Header(stream.sample_rate, stream.seconds)


def read_pieces(path: Path, sample_rate: int | None, size: int) -> Iterator[np.ndarray]:
    """Consecutive pieces of `size` samples; the last may be shorter."""
    with _open(path) as stream:
        held, count = [], 0
        for block in _resampled(stream, sample_rate):
            held.append(block)
            count += len(block)
            if count >= size:
                joined, whole = np.concatenate(held), count // size * size
                yield from joined[:whole].reshape(-1, size)
                held, count = [joined[whole:]], count - whole
        if count:
            yield np.concatenate(held)


def load_audio(path: PathLike, sample_rate: int | None = None) -> tuple[np.ndarray, int]:
    """Reads a file as the float32 mean of its channels.

    Args:
        path: WAV, FLAC, Ogg, Opus, AIFF, AU, MP3, M4A, AAC or WebM.
        sample_rate: Resamples to this; the file's own rate by default.

    Returns:
        The samples and their rate.
    """
    check_sample_rate(sample_rate)
    with _open(Path(path)) as stream:
        return np.concatenate(
            list(_resampled(stream, sample_rate))
        ), sample_rate or stream.sample_rate


class WavWriter:
    """Collects samples, on disk if there are many, and writes them as 16-bit WAV."""

    def __init__(self, sample_rate: int, pieces: Iterable[np.ndarray] = ()) -> None:
        self._sample_rate, self._peak = sample_rate, 0.0
        self._spool = tempfile.SpooledTemporaryFile(max_size=1 << 23)  # noqa: SIM115
        for piece in pieces:
            self.append(piece)

    def append(self, samples: np.ndarray) -> None:
        self._peak = float(np.abs(samples).max(initial=self._peak))
        self._spool.write(np.ascontiguousarray(samples, np.float32).data)

    def write(self, path: Path) -> float:
        """Returns by how many dB the whole file was turned down so as not to clip."""
        if not math.isfinite(self._peak):
            raise ValueError("The augmented audio is not finite. Check the recipe's gains.")
        overshoot = max(self._peak, 1.0)
        with self._spool as spool, path.open("wb") as target, wave.open(target, "wb") as file:
            file.setparams((1, 2, self._sample_rate, 0, "NONE", ""))
            spool.seek(0)
            while block := spool.read(1 << 22):
                scaled = np.rint(np.frombuffer(block, np.float32) * (32768 / overshoot))
                file.writeframesraw(np.minimum(scaled, 32767).astype(np.int16))
        return 20 * math.log10(overshoot)
