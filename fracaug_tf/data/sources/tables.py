"""Reads CSV, TSV and JSON Lines tables as people and spreadsheets save them."""

import csv
import functools
import itertools
import json
import os
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fracaug_tf.data.decoders import AUDIO_SUFFIXES
from fracaug_tf.data.sources.columns import NOTHING_ASKED, Asked, column_places, is_common_voice
from fracaug_tf.storage import from_cell

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")
MAX_MEGABYTES = 1024
_HEADER_WITHIN_LINES = 50

Row = tuple[int, list[str]]


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", from_cell(cell.strip(" \t\r\n\0\xa0\u200b\ufeff")))


def has_audio_suffix(cell: str) -> bool:
    return os.path.splitext(cell)[1].lower() in AUDIO_SUFFIXES


def _cells(line: str, delimiter: str) -> list[str]:
    reader = csv.reader(
        [line[:100_000].replace("\0", "")], delimiter=delimiter, skipinitialspace=True
    )
    return list(map(_tidy, next(reader, [])))


def _lines(path: Path) -> Iterator[str]:
    if path.stat().st_size > MAX_MEGABYTES << 20:
        raise ValueError(f"{path} is larger than the limit of {MAX_MEGABYTES} MB for a manifest.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None


def _json_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    for number, line in enumerate(_lines(path), start=1):
        try:
            items = json.loads(line).items() if line.strip() else ()
        except ValueError, AttributeError:
            raise ValueError(f"{path}, line {number}: it is not a JSON object.") from None
        if items:
            yield number, {key: "" if value is None else _tidy(str(value)) for key, value in items}


@dataclass(frozen=True)
class Table:
    """A table with a column of files. `places` says where the columns that we know are."""

    path: Path
    header: list[str]
    places: dict[str, int]
    asked: Asked
    first_line: int = 0
    delimiter: str = ","

    @functools.cached_property
    def rows(self) -> list[Row]:
        """Each row that is not blank, with the number of its line."""
        if self.path.suffix.lower() == ".jsonl":
            rows = _json_rows(self.path)
            return [(line, [row.get(name, "") for name in self.header]) for line, row in rows]
        # The parameters that were drawn for a long recording fill a very long cell.
        usual_limit = csv.field_size_limit(MAX_MEGABYTES << 20)
        try:
            return list(self._delimited_rows())
        finally:
            csv.field_size_limit(usual_limit)

    def column(self, place: int) -> list[str]:
        return [cells[place] for _, cells in self.rows]

    def error(self, line: int, message: str) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {message}")

    def lacks_labels(self) -> ValueError:
        return ValueError(
            f"{self.path} lists audio files, and needs a header row with a column named "
            f"{self.asked.label or 'label'}. Its columns are {', '.join(self.header[:20])}. Give "
            "the one that holds the classes as --label-column (label_column=), or move the table "
            "away if the folders are the classes."
        )

    def _delimited_rows(self) -> Iterator[Row]:
        lines = itertools.islice(_lines(self.path), self.first_line, None)
        # Blank lines after the last show a quote that is still open at the end.
        lines = itertools.chain(lines, ["\n", "\n"])  # type: ignore[assignment]
        # Common Voice writes its sentences as they are, open quotes included.
        quote = None if is_common_voice(self.header) and self.delimiter == "\t" else '"'
        reader = csv.reader(lines, delimiter=self.delimiter, quotechar=quote, skipinitialspace=True)
        width, names, line = len(self.header), list(map(str.casefold, self.header)), 0
        try:
            for written in reader:
                first, line = self.first_line + line + 1, reader.line_num
                cells = list(map(_tidy, written))
                repeats_header = list(map(str.casefold, cells[:width])) == names
                if not any(cells) or repeats_header or _is_comment(cells):
                    continue
                cells += [""] * (width - len(cells))
                if any(self._holds_rows(cell, cells) for cell in written if "\n" in cell):
                    raise self.error(first, "a quote is never closed. Close or remove it.")
                if any(cells[width:]):
                    raise self.error(
                        first,
                        "more cells than the header has. Put quotes around values that hold "
                        f"{self.delimiter!r}.",
                    )
                yield first, cells[:width]
        except csv.Error as cause:
            raise self.error(self.first_line + reader.line_num, f"{cause}.") from None

    def _holds_rows(self, cell: str, own: list[str]) -> bool:
        """Whether a cell of several lines is really the rows after an open quote."""
        place = self.places["path"]
        later = (_cells(line, self.delimiter) for line in cell.split("\n")[1:])
        suffixed = has_audio_suffix(own[place])
        return cell.endswith("\n\n") or any(
            any(map(has_audio_suffix, cells)) if suffixed else len(cells) >= len(self.header)
            for cells in later
        )


def _is_comment(cells: list[str]) -> bool:
    names_a_file = has_audio_suffix(cells[0]) and " " not in cells[0]
    return cells[0].startswith("#") and not any(cells[1:]) and not names_a_file


def _table(
    path: Path, header: list[str], asked: Asked, *layout: object, files_at: int | None = None
) -> Table:
    places = column_places(header, asked)
    if twice := [column for column, found in places.items() if len(found) > 1]:
        raise ValueError(f"{path} has two {twice[0]!r} columns. Rename or remove one.")
    single = {column: found[0] for column, found in places.items() if found[0] != files_at}
    single |= {} if files_at is None else {"path": files_at}
    return Table(path, header, single, asked, *layout)  # type: ignore[arg-type]


def open_table(
    path: Path, names_a_file: Callable[[str], bool], asked: Asked = NOTHING_ASKED
) -> Table | None:
    """Finds the header by its names, or else the column of files by its cells. None: no such."""
    if path.suffix.lower() == ".jsonl":
        header = list(dict.fromkeys(key for _, row in _json_rows(path) for key in row))
        return _table(path, header, asked) if "path" in column_places(header) else None
    lines = list(itertools.islice(_lines(path), _HEADER_WITHIN_LINES))
    readings = [
        (number, delimiter, _cells(line, delimiter))
        for (number, line), delimiter in itertools.product(enumerate(lines), ",;\t|")
    ]
    for other, (number, delimiter, cells) in itertools.product(("label", "start"), readings):
        if {"path", other} <= column_places(cells, asked).keys() or is_common_voice(cells):
            return _table(path, cells, asked, number + 1, delimiter)
    # The reading with the most cells has the right delimiter.
    for number, delimiter, cells in sorted(readings, key=lambda x: (x[0], -len(x[2]))):
        if len(cells) == 1 and not names_a_file(cells[0]):
            delimiter, cells = " ", _cells(lines[number], " ")
            # Further along, a name is only mentioned in a sentence.
            cells = cells if len(cells) < 4 or any(map(names_a_file, cells[:1])) else []
        files = [index for index, cell in enumerate(cells) if names_a_file(cell)]
        if files:
            place = max(files, key=lambda index: has_audio_suffix(cells[index]))
            above = _cells(lines[number - 1], delimiter) if number else []
            if len(above) != len(cells):
                above = [f"column {n + 1}" for n in range(len(cells))]
            return _table(path, above, asked, number, delimiter, files_at=place)
    return None
