"""Reads classes, speakers and splits from the names of folders."""

import unicodedata
from pathlib import Path
from typing import NamedTuple

from fracaug_tf.data.sources import parts
from fracaug_tf.data.sources.entries import Entry, some_of


class Place(NamedTuple):
    """What a file's folders say: its role, its fold, and the names that are neither."""

    role: str
    fold: str
    names: list[str]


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
        elif not all(name.casefold() in parts.PLAIN_WORDS or name == root.name for name in found):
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


def list_folders(root: Path, files: list[Path]) -> list[Entry]:
    """Class folders, with speaker folders inside them, and split folders at any level."""
    found = places(root, files)
    _refuse_parts_among_classes(root, found)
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
