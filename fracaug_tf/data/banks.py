"""Builds banks of noise, impulse responses and donors within a memory budget."""

import collections
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fracaug_tf.data.audio import check_sample_rate, read_pieces
from fracaug_tf.data.corpus import Corpus
from fracaug_tf.data.files import require_headers
from fracaug_tf.data.sources.walking import audio_files
from fracaug_tf.data.threads import ordered_map
from fracaug_tf.layers import Bank, Recording
from fracaug_tf.storage import PathLike

DEFAULT_MEGABYTES = 128
_EXCERPT_SECONDS = 10


def _capacity(max_megabytes: float) -> int:
    if not 0 < max_megabytes <= 3000:
        raise ValueError(f"max_megabytes must be above 0, up to 3000. Received {max_megabytes}.")
    return int(max_megabytes * 2**20 / 2)


def _in_turns(piles: list[list[int]], sizes: np.ndarray, capacity: int) -> np.ndarray:
    """Takes one item from each pile in turn, at random, until `capacity` is reached."""
    draw = np.random.RandomState(0)
    shuffled = [draw.permutation(piles[index]).tolist() for index in draw.permutation(len(piles))]
    order = [item for turn in itertools.zip_longest(*shuffled) for item in turn if item is not None]
    fitting = np.searchsorted(np.cumsum(sizes[order]), capacity, side="right")
    return np.sort(order[: max(int(fitting), 1)])


def load_bank(
    folder: PathLike, sample_rate: int, *, max_megabytes: float = DEFAULT_MEGABYTES
) -> Bank:
    """Reads every audio file below `folder` as noise or impulse responses.

    Args:
        folder: Holds files of any format, rate and length.
        sample_rate: Of the clips that the bank will serve.
        max_megabytes: A folder that needs more is sampled: 10 s excerpts, spread evenly over its
            files, the same on every run. The default holds 70 minutes at 16 kHz.
    """
    check_sample_rate(sample_rate)
    folder = Path(folder).expanduser()
    paths = audio_files(folder)
    headers = require_headers(paths, "Remove or repair these files:\n  ")
    lengths = [max(round(header.seconds * sample_rate), 1) for header in headers]
    capacity = _capacity(max_megabytes)
    size = max(lengths) + 1 if sum(lengths) <= capacity else _EXCERPT_SECONDS * sample_rate

    excerpts: list[tuple[int, int]] = []
    sizes, piles = [], []
    for file, length in enumerate(lengths):
        count = max(length // size, 1)
        piles.append(list(range(len(excerpts), len(excerpts) + count)))
        excerpts += [(file, piece) for piece in range(count)]
        sizes += [min(length, size)] * count
    wanted = collections.defaultdict(set)
    for index in _in_turns(piles, np.array(sizes), capacity):
        wanted[excerpts[index][0]].add(excerpts[index][1])

    def read(file: int) -> list[Recording]:
        pieces = zip(
            range(max(wanted[file]) + 1), read_pieces(paths[file], sample_rate, size), strict=False
        )
        name = paths[file].relative_to(folder).as_posix()
        return [
            Recording(piece.copy(), name=name) for index, piece in pieces if index in wanted[file]
        ]

    recordings = (one for group in ordered_map(read, list(wanted)) for one in group)
    return Bank(recordings, sample_rate, folder=folder.absolute())


def donor_bank(training: Corpus, *, max_megabytes: float = DEFAULT_MEGABYTES) -> Bank:
    """Holds training clips for the insertion methods, or as noise from other classes.

    Args:
        training: The `train` part of a split. A corpus with every fold stands for its default
            split's.
        max_megabytes: If the clips need more, they are sampled evenly over classes and speakers.
    """
    if training.part in ("validation", "test"):
        raise ValueError(f"Donors must be training clips. Received the {training.part} part.")
    if training.is_multi_label:
        raise ValueError(
            "Where clips have several labels, a donor would bring in sounds that the labels lack. "
            "Use mixup, or background_noise with a folder."
        )
    if not training.part and len(np.unique(training.folds)) == len(training.fold_names):
        training = training.split().train
    originals = training.originals()
    piles = collections.defaultdict(list)
    for index, kind in enumerate(zip(originals.labels, originals.speakers, strict=True)):
        piles[kind].append(index)
    sizes = np.full(len(originals), originals.samples)
    chosen = _in_turns(list(piles.values()), sizes, _capacity(max_megabytes))
    donors = originals.subset(np.isin(np.arange(len(originals)), chosen))

    def recordings() -> Iterator[Recording]:
        for index, samples in enumerate(donors.clips.read(donors.rows)):
            identity = donors.labels[index], donors.speakers[index], donors.sources[index]
            yield Recording(samples, *identity, name=donors.clips.name(donors.rows[index]))

    trained = set(originals.labels)
    names = [name if label in trained else "" for label, name in enumerate(training.class_names)]
    return Bank(recordings(), training.sample_rate, names)
