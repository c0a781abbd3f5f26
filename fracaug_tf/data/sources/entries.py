"""What a data set says about its files, before any is opened."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_MOST_NAMED = 12


@dataclass(frozen=True, slots=True)
class Entry:
    """One file, or its `excerpt` in seconds. A copy names its `source`. Blanks are unknown."""

    path: Path
    label: str
    fold: str = ""
    speaker: str = ""
    recording: str = ""
    source: Path | None = None
    excerpt: tuple[float, float] | None = None
    other_labels: tuple[str, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        return self.label, *self.other_labels


@dataclass(frozen=True)
class Listing:
    """`notes` tell the user what was used and what was not."""

    root: Path
    entries: list[Entry]
    notes: list[str] = field(default_factory=list)
    # Where the data set has an order of its own.
    class_order: list[str] = field(default_factory=list)
    # Settings that belong to the data set, such as a paper's clip length.
    defaults: dict[str, Any] = field(default_factory=dict)
    # The purposes that its tables have columns for.
    columns: frozenset[str] = frozenset()

    @property
    def class_names(self) -> list[str]:
        """In its own order; or by folder where each class has one; or by name."""
        originals = (entry for entry in self.entries if not entry.source)
        homes = {(label, entry.path.parent) for entry in originals for label in entry.labels}
        labels = {label for label, _ in homes}
        if labels <= set(self.class_order):
            return [label for label in self.class_order if label in labels]
        if len(homes) == len(labels) == len({folder for _, folder in homes}):
            return [label for label, _ in sorted(homes, key=lambda x: natural_order(str(x[1])))]
        return sorted(labels, key=natural_order)


def natural_order(text: str) -> list[Any]:
    """A sort key that puts fold2 before fold10."""
    parts = re.split(r"([0-9]{1,18})", text)
    return [[int(part) if index % 2 else part for index, part in enumerate(parts)], text]


def some_of(names: Iterable[object], most: int = _MOST_NAMED) -> str:
    """Names for a message, on one line and cut short if there are many."""
    texts = [" ".join(str(name).split()) for name in names]
    return ", ".join(texts[:most]) + f" and {len(texts) - most} more" * (len(texts) > most)
