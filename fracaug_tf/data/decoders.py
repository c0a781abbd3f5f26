"""Opens an audio file with the decoder that suits its content."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import soundfile

from fracaug_tf.layers.settings import SAMPLE_RATE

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
_SIZE_COMPLAINT = re.compile(
    r"(?i)(?:data|data size|SSND|riff size|(?-i:riff)) *: (\d+) \(should be (\d+)"
)
_LARGEST_OGG_PAGE = 65307
BLOCK_FRAMES = 1 << 18
_UNKNOWN_FRAMES = 2**63 - 1


class UnreadableAudio(ValueError):
    """Names each file that cannot be used, and why."""

    @classmethod
    def listing(cls, problems: Sequence[UnreadableAudio]) -> UnreadableAudio:
        lines = "".join(f"\n  {problem}" for problem in problems)
        return cls(
            f"{len(problems)} file(s) cannot be read. Repair them, or leave them out with "
            f"--skip-unreadable (skip_unreadable=True):{lines}"
        )


class Stream(NamedTuple):
    sample_rate: int
    channels: int
    # What the header promises, and whether that is the very length.
    seconds: float
    is_exact: bool
    # Each is `(frames, channels)`.
    blocks: Iterator[np.ndarray]


def _suits_sndfile(path: Path) -> bool:
    with path.open("rb") as file:
        if (head := file.read(18)).startswith(b"ID3"):
            file.seek(10 + sum(byte << 7 * n for n, byte in enumerate(head[9:5:-1])))
            head = file.read(18)
        if not head.startswith(b"OggS"):
            return head[:4] in _SNDFILE_STARTS
        file.seek(max(path.stat().st_size - _LARGEST_OGG_PAGE, 0))
        last_page = b"OggS\0" + file.read().rpartition(b"OggS\0")[2]
    if len(last_page) < 27 or len(last_page) < 27 + last_page[26] + sum(
        last_page[27:][: last_page[26]]
    ):
        raise ValueError("it is cut short")
    # Another serial number means several streams in a row, and libsndfile stops after one.
    return last_page[14:18] == head[14:18]


def _sndfile_stream(path: Path, stack: contextlib.ExitStack, block: int) -> Stream | None:
    """None if FFmpeg should have the file instead."""
    try:
        file = stack.enter_context(soundfile.SoundFile(path))
    except soundfile.LibsndfileError as cause:
        # That is its word for a CAF file that was cut, which FFmpeg would take as a shorter one.
        if "malformed" in cause.error_string and path.suffix.lower() == ".caf":
            raise
        return None
    if file.frames in (0, _UNKNOWN_FRAMES) or file.subtype.startswith("MPEG"):
        return None
    seconds = file.frames / file.samplerate
    # libsndfile reads what there is of a file that was cut, and says so only in its log.
    for sizes in _SIZE_COMPLAINT.findall(file.extra_info):
        promised, present = map(int, sizes)
        if promised < _PLACEHOLDER_BYTES and seconds * (promised - present) > 0.1 * present:
            raise ValueError("it is cut short")

    def blocks() -> Iterator[np.ndarray]:
        while len(samples := file.read(block, dtype="float32", always_2d=True)):
            yield samples

    return Stream(file.samplerate, file.channels, seconds, True, blocks())


def _ffmpeg_frames(container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
    for packet in container.demux(audio=0):
        try:
            yield from packet.decode()
        except av.FFmpegError:
            # Players pass over the tags and padding that bare streams collect.
            if container.format.name not in ("mp3", "aac", "ac3", "eac3", "mpegts"):
                raise


def _ffmpeg_blocks(container: av.container.InputContainer, rate: int) -> Iterator[np.ndarray]:
    def form(frame: av.AudioFrame) -> tuple:
        return frame.format.name, frame.layout.name, frame.rate

    for _, frames in itertools.groupby(_ffmpeg_frames(container), form):
        to_float = av.AudioResampler(format="flt", rate=rate, frame_size=1 << 16)
        for frame in itertools.chain(frames, [None]):
            yield from (x.to_ndarray().reshape(x.samples, -1) for x in to_float.resample(frame))


def _ffmpeg_stream(path: Path, stack: contextlib.ExitStack) -> Stream:
    container = stack.enter_context(av.open(str(path.absolute()), options=_FFMPEG_OPTIONS))
    if not container.streams.audio:
        raise ValueError("it has no audio stream")
    audio, name = container.streams.audio[0], container.format.name
    if (codec := audio.cctx) is None:
        raise ValueError("its audio codec is not supported")
    whole = (container.duration or 0) / av.time_base
    own = float(audio.duration * audio.time_base) if audio.duration else 0.0
    stream = Stream(codec.rate, codec.channels, own or whole, False, iter(()))
    check_limits(stream)
    # Other lengths are estimates, or a video's. An estimate never needs more bytes than there are.
    stated = name.startswith(("mov", "flac"))
    stated |= name == "mp3" and own * (codec.bit_rate or 0) / 8 > 1.05 * path.stat().st_size
    stated |= name.startswith("matroska") and len(container.streams) == 1
    blocks = _ffmpeg_blocks(container, codec.rate)
    return stream._replace(seconds=0.9 * stream.seconds * stated, blocks=blocks)


def check_limits(stream: Stream) -> None:
    if not MIN_RATE <= stream.sample_rate <= MAX_RATE:
        raise ValueError(f"its rate, {stream.sample_rate} Hz, is outside {MIN_RATE} to {MAX_RATE}")
    if stream.channels > MAX_CHANNELS:
        raise ValueError(f"it has {stream.channels} channels, and the limit is {MAX_CHANNELS}")
    if stream.seconds > MAX_HOURS * 3600:
        raise ValueError(f"it is longer than the limit of {MAX_HOURS} hours")


@contextlib.contextmanager
def open_stream(path: Path, block: int = BLOCK_FRAMES) -> Iterator[Stream]:
    try:
        if not path.is_file():
            raise ValueError("there is no such file")
        if not path.stat().st_size:
            raise ValueError("the file is empty")
        with contextlib.ExitStack() as stack:
            stream = _sndfile_stream(path, stack, block) if _suits_sndfile(path) else None
            stream = stream or _ffmpeg_stream(path, stack)
            check_limits(stream)
            yield stream
    except (ValueError, OSError, soundfile.SoundFileError, av.FFmpegError) as cause:
        reason = getattr(cause, "error_string", None) or getattr(cause, "strerror", None) or cause
        raise UnreadableAudio(f"{path}: {reason}") from None
