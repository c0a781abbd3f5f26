"""Turns names into a corpus's numbers."""

from collections.abc import Hashable, Sequence

import numpy as np

from fracaug_tf.data.sources.spellings import plain_spelling


def numbered(values: Sequence[Hashable], names: Sequence[Hashable] | None = None) -> np.ndarray:
    """Each value's place in `names`, or -1. By default they are numbered as they appear."""
    number = {name: n for n, name in enumerate(dict.fromkeys(values) if names is None else names)}
    return np.array([number.get(value, -1) for value in values], np.int32)


def rarest(label_sets: np.ndarray) -> np.ndarray:
    """One class for each clip. Balancing the rarest ones gives every fold some of each."""
    order = np.argsort(label_sets.sum(axis=0), kind="stable")
    return order[label_sets[:, order].argmax(axis=1)].astype(np.int32)


def label_columns(
    named: Sequence[Sequence[str]], class_names: Sequence[str], multi_label: bool
) -> dict[str, np.ndarray]:
    """`labels`, and where clips may have several, `label_sets`."""
    numbers = numbered([name for own in named for name in own], class_names)
    if not multi_label:
        return {"labels": numbers}
    sets = np.zeros((len(named), len(class_names)), bool)
    sets[np.repeat(np.arange(len(named)), list(map(len, named))), numbers] = True
    return {"labels": rarest(sets), "label_sets": sets}


def places_among(names: Sequence[str], others: Sequence[str]) -> np.ndarray:
    """Each name's place in `others`, or -1. Failing an exact match, spelling may differ."""
    exact = numbered(names, others)
    loose = numbered(list(map(plain_spelling, names)), list(map(plain_spelling, others)))
    return np.where(exact >= 0, exact, np.where(np.isin(loose, exact), -1, loose))
