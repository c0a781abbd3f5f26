"""Joins the rows of one or more tables into a listing."""

import re
from dataclasses import replace
from pathlib import Path

from fracaug_tf.data.sources import known_sets, parts, spellings
from fracaug_tf.data.sources.entries import Entry, Listing, some_of
from fracaug_tf.data.sources.folders import places
from fracaug_tf.data.sources.rows import RowReader
from fracaug_tf.data.sources.tables import Table
from fracaug_tf.data.sources.walking import FileFinder

_NO_FOLD = re.compile(r"n\W?a|none|null|inf|unknown|tbd|\W+|.+ [0-9]+")


def _settle_names(entries: list[Entry], lines: list[tuple[Table, int]]) -> list[Entry]:
    labels, doubtful = spellings.usual_spellings((e.label for e in entries), "class")
    speakers, _ = spellings.usual_spellings((e.speaker for e in entries), "speaker")
    several = spellings.with_several_classes(labels)
    folds = {entry.fold for entry in entries}
    numbered = sum(map(str.isdigit, folds)) > 1
    odd_folds = set(filter(_NO_FOLD.fullmatch, folds)) if numbered else set()
    for entry, (table, line) in zip(entries, lines, strict=True):
        if doubtful and entry.label == doubtful[0][-1]:
            raise table.error(
                line,
                f"the labels {some_of(map(repr, doubtful[0]))} differ only in case, which may "
                "matter in so short a name. Spell them alike, or make them differ in more.",
            )
        if entry.label in several and table.asked.multi_label:
            raise table.error(line, f"{entry.label!r} has commas, and others have ; or |. Use one.")
        if entry.label in several:
            raise table.error(
                line,
                f"{entry.label!r} names several classes. Pass --multi-label (multi_label=True), "
                "keep one, or give the combination a name without a comma, semicolon or bar.",
            )
        if entry.fold in odd_folds:
            raise table.error(line, f"the fold is {entry.fold!r}, and the others are numbers.")
    return [replace(e, label=labels[e.label], speaker=speakers[e.speaker]) for e in entries]


def _without_idle_speakers(
    entries: list[Entry], readers: list[RowReader]
) -> tuple[list[Entry], list[str]]:
    """Drops speakers who are the classes, and a lone one such as a `user` called admin."""
    headers = [r.table.header[r.used["speaker"]] for r in readers if "speaker" in r.used]
    is_lone = len({entry.speaker for entry in entries}) == 1
    is_lone &= not any("speaker" in header.casefold() for header in headers)
    are_classes = all(entry.speaker.casefold() == entry.label.casefold() for entry in entries)
    if not (headers and (is_lone or are_classes)):
        return entries, []
    reason = "there is only one" if is_lone else "they are the classes"
    return [replace(e, speaker="") for e in entries], [f"No speaker is held out, as {reason}"]


def _implied(root: Path, entries: list[Entry], tables: list[Table]) -> list[tuple[str, str]]:
    """Each row's role and fold by the name of its table, or else by the folders of its file."""
    stems = {table.path.stem for table in tables}
    roles = {stem: parts.role(stem, loosely=True) for stem in stems}
    folds = {stem: parts.fold_number(stem) for stem in stems}
    if len(set(roles.values()) - {""}) > 1 or len(set(folds.values()) - {""}) > 1:
        return [(roles[table.path.stem], folds[table.path.stem]) for table in tables]
    found = places(root, [entry.path for entry in entries])
    # Folders named after the labels are no parts, even if those are the words train and test.
    pairs = zip(entries, found, strict=True)
    are_classes = all(
        place.role and parts.role(entry.label) == place.role for entry, place in pairs
    )
    return [("" if are_classes else place.role, place.fold) for place in found]


def _each_once(rows: list[tuple[RowReader, int, list[str]]], entries: list[Entry]) -> list[Entry]:
    """Joins the rows about one clip. One table may give the fold that another leaves out."""
    seen: dict[object, tuple[Entry, list[str], Table, int]] = {}
    for entry, (reader, line, cells) in zip(entries, rows, strict=True):
        key, numbers = (entry.path, entry.excerpt), reader.unread_numbers(cells)
        first, its_numbers, table, _ = seen.setdefault(key, (entry, numbers, reader.table, line))
        if reader.table.asked.multi_label:
            others = tuple(dict.fromkeys([*first.labels, entry.label]))[1:]
            first = replace(first, other_labels=others)
            entry = replace(entry, label=first.label, other_labels=others)
            seen[key] = first, *seen[key][1:]
        if table is not reader.table:
            fields = ("fold", "speaker", "recording")
            filled = {name: getattr(first, name) or getattr(entry, name) for name in fields}
            entry = replace(
                entry, **{name: getattr(entry, name) or filled[name] for name in fields}
            )
            first, numbers = replace(first, **filled), its_numbers
            seen[key] = first, its_numbers, reader.table, line
        if (first, its_numbers) != (entry, numbers):
            differing = "label, fold or speaker" if first != entry else "number"
            raise reader.table.error(
                line,
                f"{cells[reader.used['path']]} is listed again with another {differing}. Keep one "
                "row, mark excerpts with the columns start and end, or pass --multi-label.",
            )
    if any(entry.fold for entry, *_ in seen.values()):
        for *_, table, line in (found for found in seen.values() if not found[0].fold):
            raise table.error(line, "other rows have a fold or split, and this has none.")
    return [entry for entry, *_ in seen.values()]


def has_details(table: Table, finder: FileFinder) -> bool:
    """Whether a table says anything that we use, beyond naming files."""
    return len(RowReader(table, finder).used) > 1


def read_manifests(tables: list[Table], finder: FileFinder, our_own: bool = False) -> Listing:
    """The tables' rows together. What `augment` wrote is `our_own`, and taken as it stands."""
    readers = [RowReader(table, finder) for table in tables]
    rows = [(reader, *row) for reader in readers for row in reader.table.rows]
    if not rows:
        raise ValueError(f"{tables[0].path} has a header but no rows.")
    blank = sum(reader.is_unlabelled(cells) for reader, _, cells in rows)
    if blank == len(rows):
        raise ValueError(f"In {tables[0].path}, the column {tables[0].asked.label} is blank.")
    rows = [
        (reader, line, own)
        for reader, line, cells in rows
        if not reader.is_unlabelled(cells)
        for own in reader.each_label(cells)
    ]
    entries, roles = map(list, zip(*(r.read(line, cells) for r, line, cells in rows), strict=True))
    folds, notes = [entry.fold for entry in entries], [reader.note for reader in readers]
    notes += [f"Left out {blank} rows with no {tables[0].asked.label}"] * bool(blank)
    if not our_own:
        entries = _settle_names(entries, [(reader.table, line) for reader, line, _ in rows])
        entries, remarks = _without_idle_speakers(entries, readers)
        notes += remarks
        implied = _implied(finder.root, entries, [reader.table for reader, *_ in rows])
        roles = [given or role for given, (role, _) in zip(roles, implied, strict=True)]
        folds = [given or fold for given, (_, fold) in zip(folds, implied, strict=True)]
    settled = zip(entries, parts.settled_folds(roles, folds), strict=True)
    listed = _each_once(rows, [replace(entry, fold=fold) for entry, fold in settled])
    paths = {entry.path for entry in listed}
    originals = {
        entry.source: replace(entry, path=entry.source, source=None)
        for entry in listed
        if entry.source and entry.source not in paths
    }
    columns = frozenset(column for table in tables for column in table.places)
    listing = Listing(finder.root, [*originals.values(), *listed], notes, columns=columns)
    return known_sets.adapted(listing, tables[0])
