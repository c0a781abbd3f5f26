"""Finds files that hold the same recording, so that no split comes between them."""

import collections
import contextlib
import hashlib
from pathlib import Path

from fracaug_tf.data.audio import Header, read_pieces
from fracaug_tf.data.decoders import UnreadableAudio
from fracaug_tf.data.sources.entries import Entry
from fracaug_tf.data.threads import ordered_map

# Lossy codecs pad a recording by less than this.
_SAME_SECONDS = 0.1


def _digest(path: Path) -> bytes | None:
    """Of the samples, so that tags and containers do not count. Silence has no twin."""
    digest, sounds = hashlib.sha256(), False
    with contextlib.suppress(UnreadableAudio):  # It is reported with the others, when all are read.
        for piece in read_pieces(path, None, 1 << 20):
            digest.update(piece.tobytes())
            sounds |= bool(piece.any())
    return digest.digest() if sounds else None


def find_twins(entries: list[Entry], headers: list[Header]) -> dict[Path, Path]:
    """Maps each file that repeats another to the first of them.

    Twins have the same samples, or the same class, name and length in two formats.
    """
    files = {e.path: (e, h) for e, h in zip(entries, headers, strict=True) if e.source is None}
    alike = collections.Counter(header for _, header in files.values())
    suspects = [path for path, (_, header) in files.items() if alike[header] > 1]
    digests = dict(zip(suspects, ordered_map(_digest, suspects), strict=True))

    by_samples: dict[object, Path] = {}
    by_name: dict[object, Path] = {}
    earlier: dict[Path, Path] = {}

    def first_of(path: Path) -> Path:
        while path in earlier:
            path = earlier[path]
        return path

    for path, (entry, header) in files.items():
        relatives = [path, by_samples.setdefault(digests.get(path) or path, path)]
        namesake = by_name.setdefault((entry.label, entry.speaker, path.stem), path)
        as_long = abs(files[namesake][1].seconds - header.seconds) < _SAME_SECONDS
        relatives += [namesake] * (as_long and namesake.suffix != path.suffix)
        first, *others = sorted(set(map(first_of, relatives)), key=lambda x: (x == path, x))
        earlier |= dict.fromkeys(others, first)
    return {path: first_of(path) for path in earlier}
