"""What a data set says about its files, before any is opened."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True, slots=True)
class Entry:
    """One file. An augmented copy names its `source`; blank fields are unknown."""

    path: Path
    label: str
    fold: str = ""
    speaker: str = ""
    recording: str = ""
    source: Path | None = None


@dataclass(frozen=True)
class Listing:
    root: Path
    entries: list[Entry]
    class_names: list[str]
    # Settings that belong to the data set, such as a paper's clip length.
    defaults: dict[str, Any] = field(default_factory=dict)


def natural_order(text: str) -> list[Any]:
    """A sort key that puts fold2 before fold10."""
    parts = re.split(r"([0-9]{1,18})", text)
    return [[int(part) if index % 2 else part for index, part in enumerate(parts)], text]


def ordered_classes(entries: list[Entry]) -> list[str]:
    """By their folders where each class has one of its own, and otherwise by name."""
    homes = {(entry.label, entry.path.parent) for entry in entries if entry.source is None}
    labels = {label for label, _ in homes}
    if len(homes) == len(labels) == len({folder for _, folder in homes}):
        return [label for label, _ in sorted(homes, key=lambda home: natural_order(str(home[1])))]
    return sorted(labels, key=natural_order)
