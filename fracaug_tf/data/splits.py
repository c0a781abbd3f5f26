"""Folds and splits that never divide a speaker or a recording."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_MOST_FOLDS, _FEWEST_FOLDS = 5, 3
# Other orders are tried for this many groups at most; more leave the first one enough choice.
_RETRIED_GROUPS, _RETRIES = 200, 30
# With fewer folds than this, giving a whole one to validation would cost too much training data.
_FOLDS_TO_SPARE_ONE = 4


class Parts(NamedTuple):
    """Boolean masks over the clips."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def linked_groups(links: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Numbers the sets of clips that are joined by a source, or by a link such as a speaker.

    A link of -1 joins nothing.
    """
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    known = links >= 0
    first_link = sources.max() + 1
    size = first_link + links.max() + 1
    pairs = (np.ones(known.sum()), (sources[known], first_link + links[known]))
    return connected_components(coo_matrix(pairs, (size, size)), directed=False)[1][sources]


def _deal(labels: np.ndarray, groups: np.ndarray, count: int, attempt: int) -> np.ndarray:
    """A fold for every clip: whole groups, classes balanced, the same on every run.

    scikit-learn's `StratifiedGroupKFold` takes minutes on a large corpus, and its result may
    change between releases, which would move a stored model's test clips.
    """
    sizes = np.bincount(groups)
    members = np.split(labels[np.argsort(groups, kind="stable")], np.cumsum(sizes)[:-1])
    shuffled = np.random.RandomState(attempt).permutation(len(sizes))
    weight = 1 / np.maximum(np.bincount(labels), 1)
    held = np.zeros((count, len(weight)))
    totals = np.zeros(count)
    folds = np.zeros(len(sizes), np.int32)
    for group in shuffled if attempt else shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        classes = members[group]
        fold = np.lexsort((totals, (held[:, classes] @ weight[classes]).round(12)))[0]
        np.add.at(held[fold], classes, 1)
        totals[fold] += len(classes)
        folds[group] = fold
    return folds[groups]


def _presence(labels: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Each distinct `(label, number)` pair, as two rows."""
    span = int(numbers.max()) + 1
    return np.array(divmod(np.unique(labels.astype(np.int64) * span + numbers), span))


def deal_groups(labels: np.ndarray, groups: np.ndarray, fewest: int = _FEWEST_FOLDS) -> np.ndarray:
    """Five folds, or down to `fewest` if that puts every class in every fold.

    Where some class still has too few groups, the last folds have the most classes, and a class
    with one group is in the first, so that it is trained on.
    """
    _, groups = np.unique(groups, return_inverse=True)
    groups_of_class = np.bincount(_presence(labels, groups)[0])
    can_be_everywhere = groups_of_class >= fewest
    most = int(groups_of_class[can_be_everywhere].min(initial=_MOST_FOLDS))
    attempts = range(_RETRIES if groups.max() < _RETRIED_GROUPS else 1)
    best, fewest_gaps = groups, np.inf
    for count, attempt in itertools.product(range(most, fewest - 1, -1), attempts):
        folds = _deal(labels, groups, count, attempt)
        reached = np.bincount(_presence(labels, folds)[0])
        if (gaps := (np.minimum(groups_of_class, count) - reached).sum()) < fewest_gaps:
            best, fewest_gaps = folds, int(gaps)
        if not gaps:
            break
    classes, folds = _presence(labels, best)
    lone = np.bincount(folds, groups_of_class[classes] == 1)
    return np.argsort(np.lexsort((np.bincount(folds), -lone))).astype(np.int32)[best]


def _validation_clips(
    labels: np.ndarray, groups: np.ndarray, folds: np.ndarray, whole_folds: bool
) -> np.ndarray:
    """Of the clips that remain, a fold or a fifth that has the most classes and can be spared."""

    def candidates() -> Iterator[np.ndarray]:
        if whole_folds:
            yield from (folds == fold for fold in np.unique(folds)[::-1])
        fifths = deal_groups(labels, groups, _MOST_FOLDS)
        yield from (fifths == fold for fold in np.unique(fifths))

    best, most, classes = np.zeros(len(labels), bool), 0, len(np.unique(labels))
    for checked in candidates():
        left = labels[~np.isin(groups, groups[checked])]
        # Training comes first: it keeps every class, and is not the smaller part.
        spared = len(np.unique(left)) == classes and checked.sum() <= 1.25 * len(left)
        if spared and (covered := len(np.unique(labels[checked]))) > most:
            best, most = checked, covered
        if most == classes:
            break
    return best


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
    own = rest & original
    if validation and "validation" in fold_names:
        checked = own & (folds == fold_names.index("validation"))
        checked &= (rest & unrelated(checked)).any()
    elif validation and own.any():
        # Without known relatives, the folds may be all that keeps a recording together.
        no_relatives = len(np.unique(groups[original])) == original.sum()
        enough = len(np.unique(folds[own])) >= (2 if no_relatives else _FOLDS_TO_SPARE_ONE - 1)
        checked[own] = _validation_clips(labels[own], groups[own], folds[own], enough)
    return Parts(rest & unrelated(checked), checked, test)
