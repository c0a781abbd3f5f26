"""Reads CSV and TSV manifests as people and spreadsheets save them."""

import collections
import csv
import functools
import io
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from fracaug_tf.data.listing import SPLIT_NAMES, Entry
from fracaug_tf.storage import from_cell

MAX_MEGABYTES = 1024
_HEADER_WITHIN_LINES = 50
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"}
# Each column's names, the preferred one first.
_COLUMNS = {
    "path": ("path", "filepath", "filename", "file", "audio", "slicefilename"),
    "label": ("label", "class", "classname", "category"),
    "fold": ("fold", "split"),
    "speaker": ("speaker", "speakerid"),
    "recording": ("recording", "fsid", "srcfile"),
    "source": ("source",),
    "copy": ("copy",),
    "class_number": ("classid", "target"),
}


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", from_cell(cell.strip(" \t\r\n\xa0\u200b\ufeff")))


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _column_places(header: list[str]) -> dict[str, list[int]]:
    names = [re.sub(r"[\W_]", "", cell.casefold()) for cell in header]
    places = {}
    for column, aliases in _COLUMNS.items():
        if found := next((alias for alias in aliases if alias in names), None):
            places[column] = [index for index, name in enumerate(names) if name == found]
    return places


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, dict[str, int], int]:
    """The header's line, the delimiter, each column's place, and the number of columns."""
    for (number, line), delimiter in itertools.product(enumerate(lines), ",;\t|"):
        header = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
        places = _column_places(header)
        if {"path", "label"} <= places.keys():
            if twice := [column for column, found in places.items() if len(found) > 1]:
                raise ValueError(f"{path} has two {twice[0]!r} columns. Rename or remove one.")
            return (
                number,
                delimiter,
                {name: found[0] for name, found in places.items()},
                len(header),
            )
    raise ValueError(
        f"{path} needs a header row with the columns path and label (and optionally fold and "
        f"speaker). Its first line is {lines[0].strip()[:80] if lines else ''!r}."
    )


def read_rows(path: Path) -> Iterator[dict[str, str]]:
    """The known columns of each row that is not blank, with its number under `line`."""
    if path.stat().st_size > MAX_MEGABYTES << 20:
        raise ValueError(f"{path} is larger than the limit of {MAX_MEGABYTES} MB for a manifest.")
    try:
        lines = list(io.StringIO(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    start, delimiter, places, width = _find_header(path, lines[:_HEADER_WITHIN_LINES])
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [_tidy(cell) for cell in cells]
            line = start + 1 + reader.line_num
            repeated_header = {"path", "label"} <= _column_places(cells[:width]).keys()
            if not any(cells) or repeated_header or _is_comment(cells):
                continue
            if any(cells[width:]):
                raise ValueError(
                    f"{path}, line {line}: more cells than the header has. Put quotes around "
                    f"values that hold {delimiter!r}."
                )
            cells += [""] * width
            yield {column: cells[place] for column, place in places.items()} | {"line": str(line)}
    except csv.Error as cause:
        raise ValueError(f"{path}, line {start + 1 + reader.line_num}: {cause}.") from None


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(cells[1:])


def _file_finder(folder: Path) -> Callable[[str], Path]:
    """Finds files named as Windows or macOS would, where case and accents' form do not count."""

    @functools.cache
    def names_in(parent: Path) -> dict[str, list[str]]:
        names = collections.defaultdict(list)
        for name in os.listdir(parent) if os.path.isdir(parent) else ():
            names[_key(name)].append(name)
        return names

    def follow(parts: tuple[str, ...]) -> Path:
        found = folder
        for part in parts:
            matches = names_in(found).get(_key(part), ())
            found /= matches[0] if len(matches) == 1 else part
        return found

    def find(text: str) -> Path:
        if os.path.exists(folder / text):
            return folder / text
        written = PureWindowsPath(text)
        if not written.drive:
            return follow(Path(written.as_posix()).parts)
        # A path from another computer: look for its longest tail beside the manifest.
        tails = (follow(written.parts[start:]) for start in range(1, len(written.parts)))
        return next((tail for tail in tails if os.path.exists(tail)), Path(text))

    return lambda text: Path(os.path.abspath(find(text)))


def _fold_name(text: str) -> str:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return SPLIT_NAMES.get(text.casefold(), text.casefold())
    return "" if math.isnan(number) else str(int(number)) if number.is_integer() else text


def _usual_spellings(values: list[str]) -> dict[str, str]:
    """Maps each value to the commonest that differs from it in case or spacing alone."""

    def key(value: str) -> str:
        # Single letters are told apart by case, as in a set of spoken or written characters.
        return " ".join(value.casefold().split()) if len(value) > 1 else value

    usual: dict[str, str] = {}
    counts = collections.Counter(values)
    for value in sorted(counts, key=lambda value: (-counts[value], value)):
        usual.setdefault(key(value), value)
    return {value: usual[key(value)] for value in counts}


def read_manifest(path: Path) -> list[Entry]:
    """The files of a manifest. Paths are relative to its folder."""
    rows = list(read_rows(path))
    if not rows:
        raise ValueError(f"{path} has a header but no rows.")
    labels, speakers = (
        _usual_spellings([row.get(column, "") for row in rows]) for column in ("label", "speaker")
    )
    has_folds = any(row.get("fold") for row in rows)
    # A user's own `source` column may mean anything; ours comes with `copy`.
    holds_copies = "copy" in rows[0]
    find = _file_finder(path.parent)

    entries: dict[Path, Entry] = {}
    for row in rows:
        row["fold"] = _fold_name(row.get("fold", ""))
        if broken := [text for text in row.values() if text in _SPREADSHEET_ERRORS]:
            raise ValueError(f"{path}, line {row['line']}: {broken[0]} is a spreadsheet error.")
        required = ("path", "label", "fold") if has_folds else ("path", "label")
        if blank := [column for column in required if not row[column]]:
            raise ValueError(f"{path}, line {row['line']}: the {blank[0]} is blank. Fill it in.")
        entry = Entry(
            find(row["path"]),
            labels[row["label"]],
            row["fold"],
            speakers[row.get("speaker", "")],
            row.get("recording", ""),
            find(row["source"]) if holds_copies and row.get("source") else None,
        )
        if entries.setdefault(entry.path, entry) != entry:
            raise ValueError(
                f"{path}, line {row['line']}: {row['path']} is listed again with another label, "
                "fold or speaker. Keep one row."
            )
    originals = {
        entry.source: replace(entry, path=entry.source, source=None)
        for entry in entries.values()
        if entry.source and entry.source not in entries
    }
    return [*originals.values(), *entries.values()]
