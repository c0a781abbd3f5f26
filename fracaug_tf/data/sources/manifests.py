"""Turns the rows of tables into entries."""

import math
import re
import unicodedata
from dataclasses import replace
from pathlib import Path

from fracaug_tf.data.sources import known_sets, parts, spellings
from fracaug_tf.data.sources.columns import plain_name
from fracaug_tf.data.sources.entries import Entry, Listing, some_of
from fracaug_tf.data.sources.folders import places
from fracaug_tf.data.sources.tables import Table
from fracaug_tf.data.sources.walking import FileFinder

_SPREADSHEET_ERROR = re.compile(r"#[A-ZÄ¡¿/0_]{3,}[!?]|#N/?[AV]|Err:[0-9]{3}")
_TIME = re.compile(r"(?:([0-9]+):)??(?:([0-9]+):)?([0-9]*[.,]?[0-9]+(?:e[+-]?[0-9]+)?) ?s?", re.I)
_MOST_PART_NAMES = 1000
_FLAGS = {**dict.fromkeys(("1", "true", "yes"), True), **dict.fromkeys(("0", "false", "no"), False)}


def _fold_name(text: str) -> str:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return text.casefold()
    return "" if math.isnan(number) else str(int(number)) if number.is_integer() else text


def _seconds(text: str) -> float | None:
    if not (found := _TIME.fullmatch(unicodedata.normalize("NFKC", text))):
        return None
    hours, minutes, seconds = (float((x or "0").replace(",", ".")) for x in found.groups())
    return 3600 * hours + 60 * minutes + seconds


def _roles_in(table: Table, place: int, fewest: int) -> dict[str, str]:
    """What each value means, if the column names at least `fewest` parts or flags one of them."""
    values = set(table.column(place)) - {""}
    flagged = parts.role(re.sub("^(is|for|in)", "", plain_name(table.header[place])))
    if flagged and values and all(value.casefold() in _FLAGS for value in values):
        other = "test" if flagged == "train" else "train"
        return {value: flagged if _FLAGS[value.casefold()] else other for value in values}
    if len(values) > _MOST_PART_NAMES:
        return {}
    roles = parts.roles_of(values) or {value: parts.role(value) for value in values}
    return roles if len(set(roles.values()) - {""}) >= fewest else {}


class _Reader:
    """Decides which of one table's columns count, and reads them."""

    def __init__(self, table: Table, finder: FileFinder) -> None:
        self.table, self.finder, self.used = table, finder, dict(table.places)
        self.used.pop("class_number", None)
        # A user's own `source` column may mean anything; ours comes with `copy`.
        if not {"source", "copy"} <= self.used.keys():
            self._ignore("source", "copy")
        self._ignore(*(c for c in ("fold", "split") if not any(self._column(c))))
        if self._column("speaker") == self._column("label"):
            self._ignore("speaker")  # The task is to tell the speakers apart.
        self._choose_excerpts()
        self.roles = self._choose_roles()

    def _ignore(self, *columns: str) -> None:
        self.used = {column: at for column, at in self.used.items() if column not in columns}

    def _column(self, column: str) -> list[str]:
        return self.table.column(self.used[column]) if column in self.used else []

    def _choose_excerpts(self) -> None:
        timed = any(_seconds(cell) is not None for cell in self._column("start"))
        if not timed or known_sets.recognise(self.table):
            self._ignore("start", "end", "duration")
            return
        self._ignore("duration" if "end" in self.used else "end")
        names = [
            self.table.header[self.used[c]] for c in ("start", "end", "duration") if c in self.used
        ]
        if len(names) < 2 or any(re.search("sample|frame", name, re.I) for name in names):
            raise ValueError(
                f"{self.table.path} marks excerpts by {some_of(names)}. Give start and end in "
                "seconds, or rename that if each file is meant whole."
            )

    def _choose_roles(self) -> dict[str, str]:
        """Makes `split` the column that names parts, whatever its header, and `fold` the other."""
        named = [self.used[column] for column in ("split", "fold") if column in self.used]
        spare = [at for at in range(len(self.table.header)) if at not in self.used.values()]
        self._ignore("split", "fold")
        roles: dict[str, str] = {}
        for place in (*named, *spare):
            own = _roles_in(self.table, place, 1 if place in named else 2)
            if own and not roles:
                roles, self.used["split"] = own, place
            elif place in named:
                self.used["fold"] = place
        return roles

    @property
    def note(self) -> str:
        header = self.table.header
        used = [
            header[at] + f" ({column})" * (plain_name(header[at]) != column)
            for column, at in self.used.items()
        ]
        ignored = [name for at, name in enumerate(header) if name and at not in self.used.values()]
        name = self.table.path.relative_to(self.finder.root) if self._inside else self.table.path
        return f"Columns of {name}: {some_of(used)}" + f"; ignored: {some_of(ignored)}" * bool(
            ignored
        )

    @property
    def _inside(self) -> bool:
        return self.table.path.is_relative_to(self.finder.root)

    def read(self, line: int, cells: list[str]) -> tuple[Entry, str]:
        """A row's entry, with its numbered fold alone, and its role."""
        row = {column: cells[place] for column, place in self.used.items()}
        if broken := [text for text in row.values() if _SPREADSHEET_ERROR.fullmatch(text)]:
            raise self.table.error(line, f"{broken[0]} is a spreadsheet error.")
        role = self.roles.get(split := row.get("split", ""), "")
        fold = _fold_name(row.get("fold", ""))
        if split and not role and not (fold := fold or _numbered(split)):
            raise self.table.error(line, f"{split!r} is not train, validation or test. Say which.")
        lacks_fold = not (fold or role) and self.used.keys() & {"fold", "split"}
        blank = [column for column in ("path", "label") if row.get(column) == ""]
        if blank := blank + ["fold"] * bool(lacks_fold):
            raise self.table.error(line, f"the {blank[0]} is blank. Fill it in.")
        hints = (split, self.table.path.stem, fold and f"fold{fold}", row.get("label", ""))
        try:
            path, source = (
                self.finder.find(text, self.table.path.parent, hints) if text else None
                for text in (row["path"], row.get("source"))
            )
        except ValueError as cause:
            raise self.table.error(line, str(cause)) from None
        assert path
        label, speaker, recording = (row.get(c, "") for c in ("label", "speaker", "recording"))
        return Entry(path, label, fold, speaker, recording, source, self._excerpt(line, row)), role

    def _excerpt(self, line: int, row: dict[str, str]) -> tuple[float, float] | None:
        texts = {column: row[column] for column in ("start", "end", "duration") if column in row}
        if not any(texts.values()):
            return None
        times = []
        for column, text in texts.items():
            if (seconds := _seconds(text)) is None:
                raise self.table.error(line, f"the {column}, {text!r}, is not a time in seconds.")
            in_ms = plain_name(self.table.header[self.used[column]]).endswith("ms")
            times.append(seconds / 1000 if in_ms else seconds)
        start, end = times[0], times[1] if "end" in texts else sum(times)
        if end <= start:
            raise self.table.error(line, f"the excerpt ends at {end:g} s, and starts at {start:g}.")
        return start, end

    def unread_numbers(self, cells: list[str]) -> list[str]:
        """What might place an excerpt, among the ignored cells."""
        return [
            cell
            for at, (name, cell) in enumerate(zip(self.table.header, cells, strict=True))
            if at not in self.used.values()
            and _seconds(cell) is not None
            and not re.fullmatch("|.*id|index|no|row|unnamed0", plain_name(name))
        ]


def _numbered(text: str) -> str:
    name = _fold_name(text)
    return name if name.isdigit() or parts.fold_number(name) else ""


def _settle_names(entries: list[Entry], lines: list[tuple[Table, int]]) -> list[Entry]:
    labels, doubtful = spellings.usual_spellings((e.label for e in entries), "class")
    speakers, _ = spellings.usual_spellings((e.speaker for e in entries), "speaker")
    several = spellings.with_several_classes(labels)
    folds = {entry.fold for entry in entries} - {""}
    numbers = {fold for fold in folds if _numbered(fold)}
    odd_folds = folds - numbers if len(numbers) > len(folds) / 2 else set()
    for entry, (table, line) in zip(entries, lines, strict=True):
        if doubtful and entry.label == doubtful[0][-1]:
            raise table.error(
                line,
                f"the labels {some_of(map(repr, doubtful[0]))} differ only in case, which may "
                "matter in so short a name. Spell them alike, or make them differ in more.",
            )
        if entry.label in several:
            raise table.error(
                line,
                f"{entry.label!r} names several classes, and a clip has one. Keep one, or give "
                "the combination a name without a comma, semicolon or bar.",
            )
        if entry.fold in odd_folds:
            raise table.error(line, f"the fold is {entry.fold!r}, and the others are numbers.")
    return [replace(e, label=labels[e.label], speaker=speakers[e.speaker]) for e in entries]


def _implied_roles(root: Path, entries: list[Entry], tables: list[Table]) -> list[str]:
    """From the names of the rows' tables, or else from the folders of their files."""
    stems = parts.roles_of({table.path.stem for table in tables})
    if len(set(stems.values())) > 1:
        return [stems[table.path.stem] for table in tables]
    found = places(root, [entry.path for entry in entries])
    # Folders named after the labels are no parts, even if those are the words train and test.
    are_classes = all(parts.role(e.label) == p.role for e, p in zip(entries, found, strict=True))
    return ["" if are_classes else place.role for place in found]


def has_details(table: Table, finder: FileFinder) -> bool:
    """Whether a table says anything that we use, beyond naming files."""
    return len(_Reader(table, finder).used) > 1


def read_manifests(tables: list[Table], finder: FileFinder, our_own: bool = False) -> Listing:
    """The tables' rows together. What `augment` wrote is `our_own`, and taken as it stands."""
    readers = [_Reader(table, finder) for table in tables]
    rows = [(reader, *row) for reader in readers for row in reader.table.rows]
    if not rows:
        raise ValueError(f"{tables[0].path} has a header but no rows.")
    entries, roles = map(list, zip(*(r.read(line, cells) for r, line, cells in rows), strict=True))
    if not our_own:
        entries = _settle_names(entries, [(reader.table, line) for reader, line, _ in rows])
        implied = _implied_roles(finder.root, entries, [reader.table for reader, *_ in rows])
        roles = [given or other for given, other in zip(roles, implied, strict=True)]
    folds = parts.settled_folds(roles, [entry.fold for entry in entries])

    seen: dict[object, tuple[Entry, list[str]]] = {}
    for entry, fold, (reader, line, cells) in zip(entries, folds, rows, strict=True):
        if any(folds[:1]) != bool(fold):
            raise reader.table.error(line, "some rows have a fold or split, and others none.")
        own = replace(entry, fold=fold), reader.unread_numbers(cells)
        if (first := seen.setdefault((entry.path, entry.excerpt), own)) != own:
            differing = "label, fold or speaker" if first[0] != own[0] else "number"
            raise reader.table.error(
                line,
                f"{cells[reader.used['path']]} is listed again with another {differing}. Keep one "
                "row, or mark excerpts with the columns start and end.",
            )
    listed = [entry for entry, _ in seen.values()]
    paths = {entry.path for entry in listed}
    originals = {
        entry.source: replace(entry, path=entry.source, source=None)
        for entry in listed
        if entry.source and entry.source not in paths
    }
    listing = Listing(finder.root, [*originals.values(), *listed], [r.note for r in readers])
    return known_sets.adapted(listing, tables[0])
