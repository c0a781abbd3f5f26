"""Reads audio files as mono float32, a block at a time, and writes them without clipping."""

import contextlib
import itertools
import math
import re
import tempfile
import wave
import zlib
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

AUDIO_SUFFIXES = {
    *(".wav", ".wave", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus", ".spx", ".wv", ".ape"),
    *(".aif", ".aiff", ".aifc", ".au", ".snd", ".caf", ".sph", ".mp3", ".mp2", ".aac", ".ac3"),
    *(".m4a", ".m4b", ".mp4", ".mov", ".3gp", ".3ga", ".amr", ".wma", ".webm", ".weba", ".mka"),
}
# How the files begin that libsndfile reads best. FFmpeg gets the others.
_SNDFILE_STARTS = (b"RIFF", b"RIFX", b"RF64", b"riff", b"fLaC", b"OggS", b"FORM", b".snd", b"caff")
# FFmpeg also reads playlists, which could name any file or address.
_FFMPEG_OPTIONS = {
    "format_whitelist": "mp3,mov,aac,matroska,wav,w64,ogg,flac,asf,amr,aiff,au,caf,wv,ape,tta,"
    "ac3,eac3,avi,flv,mpeg,mpegts,nistsphere,voc,ircam"
}
# Streaming writers put a size near 2 or 4 GB in a header that they cannot go back to.
_PLACEHOLDER_BYTES = 0x7000_0000
# Channels that correlate below this are wired in opposite polarity.
OPPOSED = -0.7
# Beyond this, a spectrogram would overflow.
_LARGEST_SAMPLE = 1e12
_BLOCK_FRAMES = 1 << 18
_OPENING_FRAMES = 1024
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
    # A checksum of the first samples, which copies of one recording share.
    opening: int = 0


class _Stream(NamedTuple):
    sample_rate: int
    channels: int
    # What the header promises, and whether that is the very length.
    seconds: float
    is_exact: bool
    # Each is `(frames, channels)`.
    blocks: Iterator[np.ndarray]


def _sndfile_stream(path: Path, stack: contextlib.ExitStack, block: int) -> _Stream | None:
    """None if FFmpeg should have the file instead."""
    try:
        file = stack.enter_context(soundfile.SoundFile(path))
    except soundfile.SoundFileError:
        return None
    # libsndfile reads what there is of a file that was cut, and says so only in its log.
    log = file.extra_info
    half_a_page = "lacks an end-of-stream bit" in log and "Junk after the last page" in log
    if file.format == "OGG" and (file.frames == _UNKNOWN_FRAMES or half_a_page):
        raise ValueError("it is cut short")
    if file.frames in (0, _UNKNOWN_FRAMES) or file.subtype.startswith("MPEG"):
        return None
    seconds = file.frames / file.samplerate
    if cut := re.search(r"(?:data|SSND) : ([0-9]+) \(should be ([0-9]+)", log):
        promised, present = map(int, cut.groups())
        if promised < _PLACEHOLDER_BYTES and seconds * (promised - present) > 0.1 * present:
            raise ValueError("it is cut short")

    def blocks() -> Iterator[np.ndarray]:
        while len(samples := file.read(block, dtype="float32", always_2d=True)):
            yield samples

    return _Stream(file.samplerate, file.channels, seconds, True, blocks())


def _ffmpeg_frames(container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
    for packet in container.demux(audio=0):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            # Players pass over the tags and padding that bare streams collect.
            if container.format.name not in ("mp3", "aac"):
                raise


def _ffmpeg_blocks(container: av.container.InputContainer, rate: int) -> Iterator[np.ndarray]:
    def form(frame: av.AudioFrame) -> tuple:
        return frame.format.name, frame.layout.name, frame.rate

    for _, frames in itertools.groupby(_ffmpeg_frames(container), form):
        # Planar floats of eight channels crash PyAV before version 18.
        to_float = av.AudioResampler(format="flt", rate=rate, frame_size=1 << 16)
        for frame in itertools.chain(frames, [None]):
            yield from (x.to_ndarray().reshape(x.samples, -1) for x in to_float.resample(frame))


def _ffmpeg_stream(path: Path, stack: contextlib.ExitStack) -> _Stream:
    options = {"options": _FFMPEG_OPTIONS, "metadata_errors": "ignore"}
    container = stack.enter_context(av.open(str(path.absolute()), **options))  # type: ignore[call-overload]
    if not container.streams.audio:
        raise ValueError("it has no audio stream")
    audio, name = container.streams.audio[0], container.format.name
    if audio.codec_context is None:
        raise ValueError("its audio codec is not supported")
    whole = (container.duration or 0) / av.time_base
    own = float(audio.duration * audio.time_base) if audio.duration else 0.0
    stream = _Stream(audio.rate, audio.channels, own or whole, False, iter(()))
    _check_limits(stream)
    # Other lengths are estimates, or a video's. An estimate never needs more bytes than there are.
    stated = name.startswith(("mov", "flac"))
    stated |= name == "mp3" and own * (audio.bit_rate or 0) / 8 > 1.05 * path.stat().st_size
    stated |= name.startswith("matroska") and len(container.streams) == 1
    blocks = _ffmpeg_blocks(container, audio.rate)
    return stream._replace(seconds=0.9 * stream.seconds * stated, blocks=blocks)


def _check_limits(stream: _Stream) -> None:
    if not MIN_RATE <= stream.sample_rate <= MAX_RATE:
        raise ValueError(f"its rate, {stream.sample_rate} Hz, is outside {MIN_RATE} to {MAX_RATE}")
    if stream.channels > MAX_CHANNELS:
        raise ValueError(f"it has {stream.channels} channels, and the limit is {MAX_CHANNELS}")
    if stream.seconds > MAX_HOURS * 3600:
        raise ValueError(f"it is longer than the limit of {MAX_HOURS} hours")


@contextlib.contextmanager
def _open(path: Path, block: int = _BLOCK_FRAMES) -> Iterator[_Stream]:
    try:
        if not path.is_file():
            raise ValueError("there is no such file")
        if not path.stat().st_size:
            raise ValueError("the file is empty")
        with path.open("rb") as file:
            suits_sndfile = file.read(4) in _SNDFILE_STARTS
        with contextlib.ExitStack() as stack:
            stream = _sndfile_stream(path, stack, block) if suits_sndfile else None
            stream = stream or _ffmpeg_stream(path, stack)
            _check_limits(stream)
            yield stream
    except (ValueError, OSError, soundfile.SoundFileError, av.FFmpegError) as cause:
        reason = getattr(cause, "error_string", None) or getattr(cause, "strerror", None) or cause
        raise UnreadableAudio(f"{path}: {reason}") from None


def _mix_weights(products: np.ndarray) -> np.ndarray:
    """The mean's weights, with the sign turned of channels that would cancel the loudest."""
    energies = np.diag(products)
    loudest = energies.argmax()
    signs = np.where(products[loudest] < OPPOSED * np.sqrt(energies * energies[loudest]), -1, 1)
    return (signs * signs[0] / len(signs)).astype(np.float32)


def _checked(stream: _Stream) -> Iterator[np.ndarray]:
    """The blocks in mono."""
    frames, products = 0, np.zeros((0, 0))
    for block in stream.blocks:
        if not -_LARGEST_SAMPLE < block.min() <= block.max() < _LARGEST_SAMPLE:
            raise ValueError("it holds samples that are NaN, infinite or absurdly large")
        frames += len(block)
        _check_limits(stream._replace(seconds=frames / stream.sample_rate))
        if block.shape[1] == 1:
            yield block[:, 0]
            continue
        # A shared offset is no sound, and must not decide the polarity.
        moving = block[::7] - block[::7].mean(axis=0)
        own = (moving.T @ moving).astype(float)
        products = own + products if own.shape == products.shape else own
        yield block @ _mix_weights(products)
    if not frames:
        raise ValueError("it holds no samples")
    if frames / stream.sample_rate < stream.seconds - 0.1:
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


def is_audio(path: Path) -> bool:
    """Whether a file's content is sound, whatever its name."""
    with contextlib.suppress(UnreadableAudio), _open(path, _OPENING_FRAMES) as stream:
        return len(next(_checked(stream))) > 0
    return False


def read_header(path: Path, verify: bool = False) -> Header:
    """The rate and duration. With `verify`, the whole file is decoded to check it."""
    with _open(path, _BLOCK_FRAMES if verify else _OPENING_FRAMES) as stream:
        first = list(itertools.islice(stream.blocks, 1))
        opening = zlib.crc32(first[0][:_OPENING_FRAMES].tobytes()) if first else 0
        if stream.is_exact and not verify:
            return Header(stream.sample_rate, stream.seconds, opening)
        blocks = _checked(stream._replace(blocks=itertools.chain(first, stream.blocks)))
        return Header(stream.sample_rate, sum(map(len, blocks)) / stream.sample_rate, opening)


def read_spans(
    path: Path, sample_rate: int | None, spans: Iterable[tuple[int, int]]
) -> Iterator[np.ndarray]:
    """Each `(start, size)` in one pass, so starts must ascend. It stops at the file's end."""
    with _open(path) as stream:
        blocks = _resampled(stream, sample_rate)
        held, end = np.zeros(0, np.float32), 0
        for start, size in spans:
            joined = [held]
            while end < start + size and (block := next(blocks, None)) is not None:
                end += len(block)
                joined = [*joined, block] if end > start else []
            if end <= start:
                return
            held = joined[0] if len(joined) == 1 else np.concatenate(joined)
            held = held[len(held) - (end - start) :]
            yield held[:size]


def read_pieces(path: Path, sample_rate: int | None, size: int) -> Iterator[np.ndarray]:
    """Consecutive pieces of `size` samples; the last may be shorter."""
    return read_spans(path, sample_rate, zip(itertools.count(0, size), itertools.repeat(size)))


def load_audio(path: PathLike, sample_rate: int | None = None) -> tuple[np.ndarray, int]:
    """Reads a file as the float32 mean of its channels, after turning any of opposite polarity.

    Args:
        path: WAV, FLAC, Ogg, MP3, M4A, WebM or another common format, known by its content.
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
