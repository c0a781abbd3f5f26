"""The clips of a corpus that lives in audio files."""

import contextlib
import functools
import itertools
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fracaug_tf.data.audio import Header, read_header, read_spans
from fracaug_tf.data.decoders import UnreadableAudio
from fracaug_tf.data.sources.entries import Entry
from fracaug_tf.data.threads import ordered_map
from fracaug_tf.storage import file_fingerprint, fingerprint

# Codecs pad files by about this much.
_NEGLIGIBLE_SECONDS = 0.025
# More segments than this are streamed rather than decoded ahead.
_SEGMENTS_AHEAD = 8


def clip_starts(length: int, samples: int, sample_rate: int) -> list[int]:
    """Where clips of `samples` begin, so as to hold all of a recording of `length`.

    They follow each other. A last one that would be under half full reaches back instead.
    """
    spare = min(_NEGLIGIBLE_SECONDS * sample_rate, samples / 20)
    starts = list(range(0, max(math.ceil(length - spare), 1), samples))
    if starts[-1] and length - starts[-1] < samples / 2:
        starts[-1] = length - samples
    return starts


def clip_spans(
    entry: Entry, header: Header, rate: int, samples: int, crop: bool
) -> list[tuple[int, int]]:
    """The start and size of each clip of a file or an excerpt. `crop` keeps only the first."""
    first, last = (round(time * rate) for time in entry.excerpt or (0, header.seconds))
    return [
        (first + start, min(samples, max(last - first - start, 1)) if entry.excerpt else samples)
        for start in ([0] if crop else clip_starts(last - first, samples, rate))
    ]


def relative_path(path: Path, folder: Path) -> str:
    """From `folder` to `path`. Between two drives there is only the absolute path."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return path.as_posix()


def is_array(path: Path) -> bool:
    return path.suffix == ".npy"


def _read_array(path: Path) -> np.ndarray:
    try:
        array = np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as cause:
        raise UnreadableAudio(f"{path}: {cause}") from None
    if array.ndim != 2 or not np.isfinite(array).all():
        raise UnreadableAudio(f"{path}: it is not a finite (frames, bins) array")
    return array.astype(np.float32, copy=False)


def read_headers(paths: list[Path], verify: bool) -> list[Header | UnreadableAudio]:
    """Each file's header or its problem. One problem has every file decoded, to list them all."""

    def attempt(path: Path, verify: bool) -> Header | UnreadableAudio:
        try:
            if not is_array(path):
                return read_header(path, verify)
            if verify or not (path.is_file() and path.stat().st_size):
                _read_array(path)
            return Header(0, 0.0)
        except UnreadableAudio as problem:
            return problem

    if not verify:
        groups = (paths[start : start + 16] for start in range(0, len(paths), 16))
        read = ordered_map(lambda group: [attempt(path, False) for path in group], groups)
        headers = [header for group in read for header in group]
        if all(isinstance(header, Header) for header in headers):
            return headers
    return list(ordered_map(functools.partial(attempt, verify=True), paths))


def require_headers(paths: list[Path], complaint: str) -> list[Header]:
    """Every file's header, or one error that lists the problems after `complaint`."""
    results = read_headers(paths, verify=False)
    if problems := [str(result) for result in results if isinstance(result, UnreadableAudio)]:
        raise UnreadableAudio(complaint + "\n  ".join(problems))
    return [result for result in results if isinstance(result, Header)]


@dataclass(frozen=True)
class FileClips:
    """Row `r` is `sizes[r]` samples from `starts[r]` of the file of entry `files[r]`."""

    root: Path
    entries: list[Entry]
    headers: list[Header]
    files: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    sample_rate: int
    samples: int
    # Whether only each file's start is used.
    crop: bool

    @functools.cached_property
    def fingerprint(self) -> str:
        contents = file_fingerprint(dict.fromkeys(entry.path for entry in self.entries))
        cuts = [np.bincount(self.files).tolist()]
        if (self.starts % self.samples).any() or self.has_excerpts:
            cuts += [self.starts.tolist(), self.sizes.tolist()]
        return fingerprint([contents, *cuts])

    @functools.cached_property
    def has_excerpts(self) -> bool:
        return any(entry.excerpt for entry in self.entries)

    @functools.cached_property
    def _common_root(self) -> Path:
        folders = {entry.path.parent for entry in self.entries if entry.source is None}
        if not all(folder.is_relative_to(self.root) for folder in folders):
            with contextlib.suppress(ValueError):  # Two drives have nothing in common.
                return Path(os.path.commonpath(folders))
        return self.root

    def path(self, row: int) -> Path:
        return self.entries[self.files[row]].path

    def name(self, row: int) -> str:
        """The file's place in the data set."""
        path = self.path(row)
        root = self._common_root if path.is_relative_to(self._common_root) else self.root
        return relative_path(path, root)

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Each row's samples, unpadded. Every unreadable file is reported together, at the end."""
        runs = (list(run) for _, run in itertools.groupby(rows, self.path))
        problems: list[UnreadableAudio] = []

        def attempt(run: list[int]) -> Iterator[np.ndarray]:
            try:
                yield from self._read_file(run)
            except UnreadableAudio as problem:
                problems.append(problem)
                yield np.zeros(0)

        def ahead(run: list[int]) -> Iterable[np.ndarray]:
            return list(attempt(run)) if len(run) <= _SEGMENTS_AHEAD else attempt(run)

        for clips in ordered_map(ahead, runs):
            yield from (clip for clip in clips if not problems)
        if problems:
            raise UnreadableAudio.listing(sorted(problems, key=str))

    def _read_file(self, rows: list[int]) -> Iterator[np.ndarray]:
        path = self.path(rows[0])
        if is_array(path):
            yield _read_array(path)
            return
        spans = zip(self.starts[rows].tolist(), self.sizes[rows].tolist(), strict=True)
        pieces = read_spans(path, self.sample_rate, spans)
        yield from (next(pieces, np.zeros(1, np.float32)) for _ in rows)
