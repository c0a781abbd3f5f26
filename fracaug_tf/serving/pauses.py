"""Finds where a long recording sounds. A classifier would name a class even for its pauses."""

from pathlib import Path

import numpy as np

from fracaug_tf.data.audio import read_pieces

FRAME_SECONDS = 0.02
_FRAMES_AT_ONCE = 3000
_SILENT_DB = -150.0
# The background is measured anew in stretches of this many frames, which is a minute.
_BACKGROUND_FRAMES = 3000
_ABOVE_BACKGROUND_DB, _STANDS_OUT_DB, _RANGE_DB = 5.0, 12.0, 45.0
_SHORTEST_FRAMES = 2


def frame_levels(path: Path, sample_rate: int) -> tuple[np.ndarray, int]:
    """The decibels of each frame, and the recording's length in samples."""
    size, levels, length = round(FRAME_SECONDS * sample_rate), [], 0
    for piece in read_pieces(path, sample_rate, size * _FRAMES_AT_ONCE):
        frames = np.pad(piece, (0, -len(piece) % size), "edge").reshape(-1, size)
        levels.append(10 * np.log10(frames.var(axis=1) + 1e-30))
        length += len(piece)
    return np.maximum(np.concatenate(levels), _SILENT_DB), length


def _sounding(levels: np.ndarray) -> np.ndarray:
    """Where nothing stands out, as in rain, all of it is taken to be the sound."""
    peak, parts = levels.max(), []
    for part in np.array_split(levels, max(round(len(levels) / _BACKGROUND_FRAMES), 1)):
        background = np.percentile(part, 5)
        stands_out = peak >= background + _STANDS_OUT_DB
        least = background + _ABOVE_BACKGROUND_DB if stands_out else _SILENT_DB
        parts.append(part > max(least, part.max() - _RANGE_DB))
    return np.concatenate(parts)


def runs(flags: np.ndarray) -> np.ndarray:
    """The start and end of each run of true values, as rows."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def sounds(levels: np.ndarray, longest_gap: int) -> np.ndarray:
    """The first frame of each sound and the one after its last, as rows. Short gaps are bridged."""
    found = runs(_sounding(levels))
    if not len(found):
        return found
    apart = found[1:, 0] - found[:-1, 1] > longest_gap
    found = np.stack([found[np.r_[True, apart], 0], found[np.r_[apart, True], 1]], axis=1)
    return found[found[:, 1] - found[:, 0] >= _SHORTEST_FRAMES]
