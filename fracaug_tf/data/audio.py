"""Reads audio files as mono float32, a block at a time, and writes them without clipping."""

import contextlib
import itertools
import math
import tempfile
import wave
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from fracaug_tf.data.decoders import (
    BLOCK_FRAMES,
    MAX_RATE,
    MIN_RATE,
    Stream,
    UnreadableAudio,
    check_limits,
    open_stream,
)
from fracaug_tf.storage import PathLike

# Channels that correlate below this are wired in opposite polarity.
_OPPOSED = -0.7
# Beyond this, a spectrogram would overflow.
LARGEST_SAMPLE = 1e12
_OPENING_FRAMES = 1024


class Header(NamedTuple):
    sample_rate: int
    seconds: float
    # A checksum of the first samples, which copies of one recording share.
    opening: int = 0


def _mix_weights(products: np.ndarray) -> np.ndarray:
    """The mean's weights, with the sign turned of channels that would cancel the loudest."""
    energies = np.diag(products)
    loudest = energies.argmax()
    signs = np.where(products[loudest] < _OPPOSED * np.sqrt(energies * energies[loudest]), -1, 1)
    return (signs * signs[0] / len(signs)).astype(np.float32)


def _checked(stream: Stream) -> Iterator[np.ndarray]:
    """The blocks in mono."""
    frames, products = 0, np.zeros((0, 0))
    for block in stream.blocks:
        if not -LARGEST_SAMPLE < block.min() <= block.max() < LARGEST_SAMPLE:
            raise ValueError("it holds samples that are NaN, infinite or absurdly large")
        frames += len(block)
        check_limits(stream._replace(seconds=frames / stream.sample_rate))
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


def _resampled(stream: Stream, sample_rate: int | None) -> Iterator[np.ndarray]:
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
    with contextlib.suppress(UnreadableAudio), open_stream(path, _OPENING_FRAMES) as stream:
        return len(next(_checked(stream))) > 0
    return False


def read_header(path: Path, verify: bool = False) -> Header:
    """The rate and duration. With `verify`, the whole file is decoded to check it."""
    with open_stream(path, BLOCK_FRAMES if verify else _OPENING_FRAMES) as stream:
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
    with open_stream(path) as stream:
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
    with open_stream(Path(path)) as stream:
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
