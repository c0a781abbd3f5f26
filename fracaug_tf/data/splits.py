"""Folds and splits that never divide a speaker or a recording."""

from typing import NamedTuple

import numpy as np

AUTOMATIC_FOLDS = 5
# With fewer folds than this, giving a whole one to validation would cost too much training data.
_FOLDS_TO_SPARE_ONE = 4


class Parts(NamedTuple):
    """Boolean masks over the clips."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def linked_groups(speakers: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Numbers the sets of clips that are joined by a speaker or a source recording."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    known = speakers >= 0
    first_speaker = sources.max() + 1
    size = first_speaker + speakers.max() + 1
    links = (np.ones(known.sum()), (sources[known], first_speaker + speakers[known]))
    return connected_components(coo_matrix(links, (size, size)), directed=False)[1][sources]


def deal_groups(labels: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """A fold for every clip: whole groups, classes balanced, the same on every run.

    scikit-learn's `StratifiedGroupKFold` takes minutes on a large corpus, and its result may
    change between releases, which would move a stored model's test clips.
    """
    _, groups = np.unique(groups, return_inverse=True)
    sizes = np.bincount(groups)
    members = np.split(labels[np.argsort(groups, kind="stable")], np.cumsum(sizes)[:-1])
    shuffled = np.random.RandomState(0).permutation(len(sizes))
    weight = 1 / np.maximum(np.bincount(labels), 1)
    held = np.zeros((count, len(weight)))
    totals = np.zeros(count)
    folds = np.zeros(len(sizes), np.int32)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        classes = members[group]
        fold = np.lexsort((totals, (held[:, classes] @ weight[classes]).round(12)))[0]
        np.add.at(held[fold], classes, 1)
        totals[fold] += len(classes)
        folds[group] = fold
    return folds[groups]


def split_clips(
    *,
    labels: np.ndarray,
    groups: np.ndarray,
    folds: np.ndarray,
    is_copy: np.ndarray,
    fold_names: tuple[str, ...],
    test_fold: str,
    validation: bool,
) -> Parts:
    """Holds out a fold, then validation clips. Relatives of held-out clips leave training."""
    original = ~is_copy

    def unrelated(held_out: np.ndarray) -> np.ndarray:
        return ~np.isin(groups, groups[held_out])

    test = original & (folds == fold_names.index(test_fold))
    rest = unrelated(test)
    checked = np.zeros_like(test)
    if validation and rest.any():
        remaining = np.unique(folds[rest])
        # Without known relatives, the folds may be all that keeps a recording together.
        no_relatives = len(np.unique(groups[original])) == original.sum()
        if "validation" in fold_names:
            checked = rest & (folds == fold_names.index("validation"))
        elif len(remaining) >= (2 if no_relatives else _FOLDS_TO_SPARE_ONE - 1):
            checked = rest & (folds == remaining[-1])
        else:
            own = rest & original
            checked[own] = deal_groups(labels[own], groups[own], AUTOMATIC_FOLDS) == 0
        # Training comes first where there is too little to spare any.
        checked &= original & (rest & unrelated(checked)).any()
    return Parts(rest & unrelated(checked), checked, test)
