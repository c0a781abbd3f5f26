"""Recognises how a data set is laid out on disk."""

import collections
import os
from dataclasses import replace
from pathlib import Path

from fracaug_tf.data.audio import is_audio
from fracaug_tf.data.decoders import AUDIO_SUFFIXES
from fracaug_tf.data.sources.columns import NOTHING_ASKED, Asked
from fracaug_tf.data.sources.discovery import TABLE_FOLDERS, discover, with_split_lists
from fracaug_tf.data.sources.entries import Entry, Listing, some_of
from fracaug_tf.data.sources.manifests import read_manifests
from fracaug_tf.data.sources.patterns import NamePattern
from fracaug_tf.data.sources.rows import RowReader
from fracaug_tf.data.sources.tables import Table, has_audio_suffix, open_table
from fracaug_tf.data.sources.walking import FileFinder, Survey, no_audio, survey
from fracaug_tf.storage import MARKER, read_marker


def _opened(path: Path, audio: list[Path] | None, asked: Asked) -> tuple[Table, FileFinder]:
    home = path.parent.parent if path.parent.name.lower() in TABLE_FOLDERS else path.parent
    finder = FileFinder(home, audio)
    table = open_table(
        path, lambda cell: has_audio_suffix(cell) or bool(finder.matches(cell)), asked
    )
    if table is None:
        raise ValueError(
            f"{path} needs a header row with the columns path and label (and optionally fold and "
            "speaker)."
        )
    return table, finder


def listed_files(path: Path) -> list[Entry]:
    """The files and excerpts that a table names, whatever else it says."""
    table, finder = _opened(path, None, NOTHING_ASKED)
    kept = table.places.keys() & {"path", "start", "end", "duration"}
    reader = RowReader(
        replace(table, places={column: table.places[column] for column in kept}), finder
    )
    if not table.rows:
        raise ValueError(f"{path} has a header but no rows.")
    return [reader.read(line, cells)[0] for line, cells in table.rows]


def list_manifest(
    path: Path, audio: list[Path] | None = None, asked: Asked = NOTHING_ASKED, by_name: bool = False
) -> Listing:
    """The files of one table. Paths are relative to its folder, or name files further down."""
    marker = read_marker(path.parent)
    if marker.get("kind") == "augment":
        asked = Asked(multi_label=marker["corpus"].get("multi_label", False))
    table, finder = _opened(path, audio, asked)
    if "label" not in table.places and not by_name:
        raise table.lacks_labels()
    if marker.get("kind") != "augment":
        return read_manifests([table], finder)
    listing = read_manifests([table], finder, our_own=True)
    return replace(listing, notes=[], class_order=marker["class_names"], defaults=marker["corpus"])


def _unused(root: Path, found: Survey, listing: Listing, read: list[Path]) -> list[str]:
    used = {entry.path for entry in listing.entries}
    notes = []
    if audio := [path.relative_to(root) for path in found.audio if path not in used]:
        notes.append(
            f"Left out {len(audio)} audio files that have no label or split: {some_of(audio, 3)}"
        )
    used.update(read)
    others = [path for path in found.others if path not in used and path.name != MARKER]
    kinds = collections.Counter(path.suffix.lower() for path in others)
    named = [
        f"{kinds[suffix]} {suffix or 'unnamed'} files" if kinds[suffix] > 2 else path.name
        for path in others
        for suffix in [path.suffix.lower()]
    ]
    return notes + [f"Passed over: {some_of(dict.fromkeys(named))}"] * bool(named)


def _as_asked(listing: Listing, asked: Asked, pattern: NamePattern | None) -> Listing:
    """Refuses a named column that no table has, and reads the files' names."""
    for column, name in asked.columns.items():
        if column not in listing.columns:
            found = [note for note in listing.notes if note.startswith("Columns")]
            raise ValueError(
                f"No table in {listing.root} has a column {name!r}. {' '.join(found[:1])}".strip()
            )
    return pattern.applied(listing) if pattern else listing


def list_data(
    path: Path, require_labels: bool, asked: Asked, pattern: NamePattern | None
) -> Listing:
    """Lists a table, a folder with its tables, or one audio file."""
    by_name = pattern is not None and "label" in pattern.fields
    if by_name and asked.label:
        raise ValueError("Both the pattern and the label column give the classes. Keep one.")
    if not path.exists():
        raise FileNotFoundError(f"There is no folder or manifest at {path}.")
    path = Path(os.path.abspath(path))
    if path.is_file():
        if path.suffix.lower() in AUDIO_SUFFIXES or is_audio(path):
            return _as_asked(Listing(path.parent, [Entry(path, "")]), asked, pattern)
        return _as_asked(list_manifest(path, None, asked, by_name), asked, pattern)

    found = survey(path)
    read = [x for x in path.glob("*") if x.name.lower() in ("manifest.csv", "manifest.tsv")]
    if len(read) > 1:
        raise ValueError(f"{path} holds more than one manifest. Name the one to use.")
    if read:
        listing = list_manifest(
            read[0], None if path.name.lower() in TABLE_FOLDERS else found.audio, asked, by_name
        )
        listing, lists = with_split_lists(listing, found)
        read += lists
    elif read_marker(path).get("kind") == "augment":
        raise ValueError(f"{path} is unfinished. Run the same augment command again to finish it.")
    elif not found.audio:
        raise no_audio(path)
    else:
        try:
            listing, read = discover(path, found, asked, by_name)
        except ValueError as doubt:
            if require_labels:
                raise
            entries = [Entry(file, "") for file in found.audio]
            listing = Listing(path, entries, [f"The files are taken as unlabelled: {doubt}"])
    listing = _as_asked(listing, asked, pattern)
    return replace(listing, notes=listing.notes + _unused(path, found, listing, read))
