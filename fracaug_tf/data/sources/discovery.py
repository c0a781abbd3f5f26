"""Weighs the tables in a folder against its subfolders. No table of labels is ignored."""

import collections
import contextlib
import re
from dataclasses import replace
from pathlib import Path

from fracaug_tf.data.sources import known_sets, parts
from fracaug_tf.data.sources.columns import NOTHING_ASKED, Asked, plain_name
from fracaug_tf.data.sources.entries import Entry, Listing, some_of
from fracaug_tf.data.sources.folders import list_folders, places
from fracaug_tf.data.sources.manifests import has_details, read_manifests
from fracaug_tf.data.sources.spellings import plain_spelling, usual_spellings
from fracaug_tf.data.sources.tables import (
    MAX_MEGABYTES,
    TABLE_SUFFIXES,
    Table,
    has_audio_suffix,
    open_table,
)
from fracaug_tf.data.sources.walking import FileFinder, Survey

TABLE_FOLDERS = ("meta", "metadata", "annotations", "labels")
_TEXTS = (".txt", ".lst")
_SHEETS = (".xlsx", ".xls", ".ods", ".numbers", ".parquet")
_OTHER_LISTS = (".json", ".yaml", ".yml", ".xml", ".arff", "")
_LABELS_BY_NAME = re.compile("label|meta|annot|manifest|truth|train|test", re.I)
_LABEL_WORDS = re.compile("label|class|categor|family|genre|species|emotion|index", re.I)
_SPLIT_WORDS = re.compile(r"(?<![a-z])(splits?|folds?|test|eval)(?![a-z])", re.I)
_NO_TABLE = re.compile("submission|readme|licen[cs]e|notice|authors", re.I)
_NO_CLASS = re.compile(
    ".*(licen[cs]e|author|credit|rate|channels|format|codec|bits?|depth|size|duration|length"
    "|seconds|frames|samples|date|year|url|mic|microphone|device|recorder|site|location|quality"
    "|source|notes?|comments?)"
)


def _tables_inside(found: Survey, finder: FileFinder, asked: Asked) -> list[Table]:
    def names_a_file(cell: str) -> bool:
        return bool(finder.matches(cell)) if not cell.isdigit() else len(finder.matches(cell)) == 1

    def may_name_a_file(cell: str) -> bool:
        return has_audio_suffix(cell) or names_a_file(cell)

    sidecars = {path.with_suffix("") for path in found.audio}
    tables = []
    for path in found.others:
        suffix, table = path.suffix.lower(), None
        if path.with_suffix("") in sidecars or _NO_TABLE.search(path.name):
            continue
        if suffix in TABLE_SUFFIXES:
            table = open_table(path, names_a_file, asked)
        elif suffix in _TEXTS:
            # A list of one part may begin with files that were never downloaded.
            is_list = parts.role(path.stem, loosely=True)
            with contextlib.suppress(ValueError):
                table = open_table(path, may_name_a_file if is_list else names_a_file, asked)
                table = table if table and table.rows else None
        elif _may_hold_labels(path, found.audio):
            raise ValueError(
                f"{path} may hold labels or splits, and is not read. Save it as CSV with a path "
                "column, or move it away if the folders are the classes."
            )
        if table and ("label" in table.places or _is_mostly_files(table, finder)):
            tables.append(table)
    return known_sets.without_pools(tables)


def _may_hold_labels(path: Path, audio: list[Path]) -> bool:
    if path.name.startswith("utt2"):  # Kaldi's, which names utterances rather than files.
        return True
    if path.suffix.lower() in _SHEETS:
        return bool(_LABELS_BY_NAME.search(path.stem))
    if path.suffix.lower() not in _OTHER_LISTS or path.stat().st_size > MAX_MEGABYTES << 20:
        return False
    text, sample = f"{path.name} {path.read_text('utf-8', 'ignore')}", audio[:: len(audio) // 9 + 1]
    words = {word for word in re.findall(r"[\w-]+", text) if not word.isdigit()}
    if not any(file.name in text or file.stem in words for file in sample):
        return False
    repeats_folders = all(f'"{file.parent.name}"' in text for file in sample)
    return bool(_SPLIT_WORDS.search(text) or (_LABEL_WORDS.search(text) and not repeats_folders))


def _finds_a_file(table: Table, finder: FileFinder) -> bool:
    return any(finder.matches(Path(cell).name) for cell in table.column(table.places["path"]))


def _is_mostly_files(table: Table, finder: FileFinder) -> bool:
    cells = table.column(table.places["path"])
    named = [cell for cell in cells if has_audio_suffix(cell) or finder.matches(cell)]
    return len(named) > len(cells) / 2 and not all(map(str.isdigit, named))


def _table_beside(
    root: Path, found: Survey, finder: FileFinder, asked: Asked
) -> tuple[Path, Listing] | None:
    """A table one level up that labels most of these files, as when `audio/` is named."""
    audio, listings = set(found.audio), {}
    for folder in (root.parent, *(root.parent / name for name in TABLE_FOLDERS)):
        for path in sorted(folder.glob("*.[ct]sv")):
            try:
                table = open_table(path, lambda _: False, asked)
                named = table.column(table.places["path"]) if table else ()
            except ValueError, OSError:
                continue
            if table and sum(bool(finder.matches(Path(x).name)) for x in named) > len(audio) / 2:
                listing = read_manifests([table], finder)
                own = [entry for entry in listing.entries if entry.path in audio]
                if len(own) > len(audio) / 2:
                    listings[path] = replace(listing, entries=own)
    if len(listings) > 1:
        raise ValueError(f"{some_of(listings)} all label the files in {root}. Name the one to use.")
    return next(iter(listings.items()), None)


def _by_folders(root: Path, files: list[Path]) -> list[Entry]:
    entries = list_folders(root, files)
    labels, _ = usual_spellings((entry.label for entry in entries), "class")
    speakers, _ = usual_spellings((entry.speaker for entry in entries), "speaker")
    return [replace(e, label=labels[e.label], speaker=speakers[e.speaker]) for e in entries]


def _refuse_other_classes(table: Table, finder: FileFinder, labels: dict[Path, str]) -> None:
    """Refuses a column that looks like classes, unless one agrees with the folders."""
    files = [finder.matches(cell) for cell in table.column(table.places["path"])]
    expected = [
        plain_spelling(labels.get(found[0], "")) if len(found) == 1 else "" for found in files
    ]
    doubtful = False
    for place, name in enumerate(table.header):
        values = list(map(plain_spelling, table.column(place)))
        pairs = {(value, label) for value, label in zip(values, expected, strict=True) if label}
        if place in table.places.values() or _NO_CLASS.fullmatch(plain_name(name)):
            continue
        if len(pairs) == len({v for v, _ in pairs}) == len({c for _, c in pairs}) > 1:
            return
        kinds = set(values)
        are_measures = any(re.fullmatch(r"-?[0-9]*[.,][0-9]+", value) for value in kinds)
        doubtful |= 1 < len(kinds) <= len(values) / 2 and not (
            are_measures or parts.roles_of(kinds)
        )
    if doubtful:
        raise table.lacks_labels()


def _overlaid(entries: list[Entry], rows: list[Entry]) -> list[Entry]:
    """`entries`, with what `rows` say of their speakers, recordings, folds and excerpts."""
    about = collections.defaultdict(list)
    for row in rows:
        about[row.path].append(row)
    fields = ("fold", "speaker", "recording", "excerpt")
    return [
        replace(entry, **{name: getattr(row, name) or getattr(entry, name) for name in fields})
        for entry in entries
        for row in about.get(entry.path, [entry])[: 1 if entry.excerpt else None]
    ]


def _with_details(listing: Listing, tables: list[Table], finder: FileFinder) -> Listing:
    """Adds what tables without labels say: speakers, splits or excerpts."""
    entries, notes, columns = listing.entries, list(listing.notes), listing.columns
    lists = [table for table in tables if parts.role(table.path.stem, loosely=True)]
    detailed = [[table] for table in tables if table not in lists and has_details(table, finder)]
    for group in filter(None, [*detailed, lists]):
        details = read_manifests(group, finder)
        rows, columns = details.entries, columns | details.columns
        if group is lists and not rows[0].fold:
            role = parts.settled_folds([parts.role(lists[0].path.stem, True), ""], ["", ""])[0]
            rows = [replace(row, fold=role) for row in rows]
        entries = _overlaid(entries, rows)
        named = some_of(table.path.name for table in lists)
        notes += [f"The split comes from {named}"] if group is lists else details.notes
    folds = {entry.fold for entry in entries}
    if "" in folds and len(folds) > 1:
        # Lists of held-out files leave the rest to training. Any others leave them out.
        rest = "train" if folds <= {"", "validation", "test"} else ""
        entries = [replace(e, fold=e.fold or rest) for e in entries if e.fold or rest]
    return replace(listing, entries=entries, notes=notes, columns=columns)


def _labelled(root: Path, files: list[Path], table: Path, listed: Listing) -> Listing:
    """The table's reading, unless the folders have a claim to be the classes too."""
    try:
        by_folder = {entry.path: entry for entry in list_folders(root, files)}
    except ValueError:
        return listed
    classes = {entry.label for entry in by_folder.values()}
    if "" in classes or len(classes) < 2 or listed.defaults:
        return listed
    shared = [entry for entry in listed.entries if entry.path in by_folder]
    differing = [
        entry
        for entry in shared
        if plain_spelling(entry.label) != plain_spelling(by_folder[entry.path].label)
    ]
    if shared and not differing:
        missing = [entry for entry in listed.entries if entry.path not in by_folder]
        return replace(listed, entries=_overlaid(_by_folders(root, files), shared) + missing)
    if lacking := by_folder.keys() - {entry.path for entry in shared}:
        doubt = f"the table lacks {len(lacking)} files, such as {min(lacking)}"
    elif {plain_spelling(entry.label) for entry in shared} <= set(map(plain_spelling, classes)):
        # It may hold corrections, or only a model's guesses.
        doubt = f"the table calls {differing[0].path} {differing[0].label!r}"
    else:
        return listed
    raise ValueError(
        f"{table} and the folders give different classes: {doubt}. Name the table itself to use "
        "its rows, or move it away to use the folders."
    )


def with_split_lists(listing: Listing, found: Survey) -> tuple[Listing, list[Path]]:
    """Gives a manifest without folds the split of the lists beside it, and names those."""
    if any(entry.fold or entry.source for entry in listing.entries):
        return listing, []
    finder = FileFinder(listing.root, found.audio)
    lists = [
        x
        for x in found.others
        if x.suffix.lower() in TABLE_SUFFIXES + _TEXTS and parts.role(x.stem)
    ]
    tables = _tables_inside(found._replace(others=lists), finder, NOTHING_ASKED)
    return _with_details(listing, tables, finder), [table.path for table in tables]


def _in_their_folds(root: Path, files: list[Path]) -> list[Entry]:
    found = places(root, files)
    folds = parts.settled_folds([place.role for place in found], [place.fold for place in found])
    return [Entry(path, "", fold) for path, fold in zip(files, folds, strict=True)]


def discover(root: Path, found: Survey, asked: Asked, by_name: bool) -> tuple[Listing, list[Path]]:
    """What a folder with no `manifest.csv` holds, and the tables that were read for that.

    With `by_name` the classes are left blank, for the files' names to give.
    """
    files = [path for path in found.audio if not known_sets.is_noise(path, root)] or found.audio
    finder = FileFinder(root, found.audio)
    tables = _tables_inside(found, finder, asked)
    labelled = [table for table in tables if "label" in table.places]
    others = [table for table in tables if table not in labelled]
    # A table of other files, such as features of pieces, does not count beside one of these.
    labelled = [table for table in labelled if _finds_a_file(table, finder)] or labelled
    if by_name:
        listing, labelled, others = Listing(root, _in_their_folds(root, files)), [], tables
    elif labelled:
        listing = read_manifests(labelled, finder)
        listing = listing if asked.label else _labelled(root, files, labelled[0].path, listing)
    elif not tables and (beside := _table_beside(root, found, finder, asked)):
        listing = beside[1] if asked.label else _labelled(root, files, *beside)
    elif asked.label and tables:
        raise max(tables, key=lambda table: len(table.header)).lacks_labels()
    else:
        entries = _by_folders(root, files)
        labels = {entry.path: entry.label for entry in entries}
        for table in others:
            if len(table.header) > 1 and ("" in labels.values() or len(set(labels.values())) < 2):
                raise table.lacks_labels()
            _refuse_other_classes(table, finder, labels)
        speakers = " and speakers" * any(entry.speaker for entry in entries)
        listing = Listing(root, entries, [f"Classes{speakers} come from the folders' names"])
    listing = _with_details(listing, others, finder)
    entries = list(map(known_sets.with_named_speaker, listing.entries))
    return replace(listing, entries=entries), [table.path for table in labelled + others]
