"""Reads classes, speakers and splits from the names of folders."""

import collections
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from fracaug_tf.data.sources import parts
from fracaug_tf.data.sources.entries import Entry, some_of

_SOMEONE = re.compile(r"(?i)(id|s|p|spk|speaker|subject|actor|user|patient|machine)[\W_]?[0-9]+")


class Place(NamedTuple):
    """What a file's folders say: its role, its fold, and the names that are neither."""

    role: str
    fold: str
    names: list[str]


def _only_wraps(root: Path, names: set[str], last: bool) -> bool:
    """True of `audio/`, and of `mp3/` and `wav/` unless nothing else could be the classes."""
    plain = all(name.casefold() in parts.PLAIN_WORDS or name == root.name for name in names)
    return plain and not (last and len(names) > 1)


def places(root: Path, files: list[Path]) -> list[Place]:
    """Takes out each level of folders that names parts or folds, or that only wraps the rest."""
    inside = {file.parent for file in files if file.is_relative_to(root)}
    names = {
        folder: [unicodedata.normalize("NFC", name) for name in folder.relative_to(root).parts]
        for folder in inside
    }
    roles: dict[Path, str] = {}
    folds: dict[Path, str] = {}
    depth = 0
    while level := {folder: own[depth] for folder, own in names.items() if len(own) > depth}:
        found, start = set(level.values()), depth
        if meanings := parts.roles_of(found):
            roles = {folder: meanings[name] for folder, name in level.items()} | roles
        elif all(map(parts.fold_number, found)):
            folds = {folder: parts.fold_number(name) for folder, name in level.items()} | folds
        elif not _only_wraps(root, found, last=not depth and max(map(len, names.values())) == 1):
            depth += 1
            continue
        if meanings and len({tuple(own[:depth]) for own in names.values()}) == 1:
            start = 0
        for folder in level:
            del names[folder][start : depth + 1]
        depth = start
    return [
        Place(roles.get(file.parent, ""), folds.get(file.parent, ""), names.get(file.parent, []))
        for file in files
    ]


def _refuse_parts_among_classes(root: Path, found: list[Place]) -> None:
    classes = {place.names[0] for place in found if place.names}
    speakers = {place.names[1] for place in found if len(place.names) > 1}
    suspects = [name for name in sorted(classes) if parts.role(name) or parts.fold_number(name)]
    # A train is also a vehicle, and Val and Dev are also people.
    nested = {place.names[0] for place in found if len(place.names) > 1}
    if all(parts.role(name) == "train" and name not in nested for name in suspects):
        suspects = []
    if {"train", "test"} <= set(map(parts.role, speakers)):
        suspects, classes = [name for name in sorted(speakers) if parts.role(name)], speakers
    if suspects:
        raise ValueError(
            f"In {root}, the folders {some_of(suspects)} are named like splits, and "
            f"{some_of(sorted(classes - set(suspects)))} beside them are not. Move or rename one "
            "kind, or list the files in a manifest."
        )


def _refuse_classes_further_down(root: Path, found: list[Place]) -> None:
    inside: dict[str, set[str]] = collections.defaultdict(set)
    for place in (place for place in found if place.names):
        inside[place.names[0]].update(place.names[1:2])
    flat = {name for name, own in inside.items() if not own}
    for name in (name for name, own in inside.items() if len(own & flat) > 1):
        raise ValueError(
            f"In {root}, {name} holds the class folders again. Remove one set of them."
        )
    shared = set.intersection(*inside.values()) if len(inside) > 1 else set()
    words = [name for name in shared if not re.search("[0-9]", name)]
    if len(words) > 1 and all(map(_SOMEONE.fullmatch, inside)):
        raise ValueError(
            f"In {root}, the classes could be {some_of(inside, 3)}, or {some_of(sorted(words), 3)} "
            "inside them. Put speakers' folders inside classes', or list the files in a manifest."
        )


def list_folders(root: Path, files: list[Path]) -> list[Entry]:
    """Class folders, with speaker folders inside them, and split folders at any level."""
    found = places(root, files)
    # A competition's test files come without labels.
    if any(place.names for place in found) and not any(p.names for p in found if p.role == "test"):
        files = [file for file, place in zip(files, found, strict=True) if place.role != "test"]
        found = [place for place in found if place.role != "test"]
    _refuse_parts_among_classes(root, found)
    _refuse_classes_further_down(root, found)
    folds = parts.settled_folds([place.role for place in found], [place.fold for place in found])
    entries = []
    for path, place, fold in zip(files, found, folds, strict=True):
        label, speaker, *_ = *place.names, "", ""
        entries.append(Entry(path, label, fold, speaker))
    if any(folds) and (loose := [e.path for e in entries if e.label and not e.fold]):
        raise ValueError(
            f"{loose[0]} is in no split folder, and other files are. Move it into one."
        )
    return entries
