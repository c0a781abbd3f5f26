"""Decides which of a table's columns count, and reads each row as an entry."""

import functools
import math
import re
import unicodedata

from fracaug_tf.data.sources import known_sets, parts
from fracaug_tf.data.sources.columns import plain_name
from fracaug_tf.data.sources.entries import Entry, some_of
from fracaug_tf.data.sources.tables import Table
from fracaug_tf.data.sources.walking import FileFinder

_SPREADSHEET_ERROR = re.compile(r"#[A-ZÄ¡¿/0_]{3,}[!?]|#N/?[AV]|Err:[0-9]{3}")
_TIME = re.compile(r"(?:([0-9]+):)??(?:([0-9]+):)?([0-9]*[.,]?[0-9]+(?:e[+-]?[0-9]+)?) ?s?", re.I)
_MOST_PART_NAMES = 1000
_FLAGS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "y"), True),
    **dict.fromkeys(("0", "0.0", "false", "no", "n", ""), False),
}


def _fold_name(text: str) -> str:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return text.casefold()
    if number == -1:  # scikit-learn's mark for rows that are never tested.
        return "train"
    return "" if math.isnan(number) else str(int(number)) if number.is_integer() else text


def _seconds(text: str) -> float | None:
    if not (found := _TIME.fullmatch(unicodedata.normalize("NFKC", text))):
        return None
    hours, minutes, seconds = (float((x or "0").replace(",", ".")) for x in found.groups())
    return 3600 * hours + 60 * minutes + seconds


def _roles_in(table: Table, place: int, expected: bool) -> dict[str, str]:
    """What each value means, if the column names parts or flags one of them."""
    cells, name = table.column(place), plain_name(table.header[place])
    if len(values := set(cells)) > _MOST_PART_NAMES:
        return {}
    flagged = parts.role(re.sub("^(is|for|in)", "", name))
    if flagged and all(value.casefold() in _FLAGS for value in values):
        share = sum(_FLAGS[cell.casefold()] for cell in cells) / max(len(cells), 1)
        # Where most rows are "valid", the word is about their quality.
        if share in (0, 1) or (flagged == "validation" and share > 0.5):
            return {}
        other = "test" if flagged == "train" else "train"
        return {value: flagged if _FLAGS[value.casefold()] else other for value in values}
    named = values - {""}
    roles = parts.roles_of(named, expected or name.endswith("set"))
    if roles and "" in values and "train" not in roles.values():
        return roles | {"": "train"}
    roles = roles or {value: parts.role(value) for value in named}
    return roles if len(set(roles.values()) - {""}) >= 2 - expected else {}


class RowReader:
    """`used` says where each column that counts is."""

    def __init__(self, table: Table, finder: FileFinder) -> None:
        self.table, self.finder, self.used = table, finder, dict(table.places)
        self.used.pop("class_number", None)
        if not table.asked.multi_label:
            self._ignore("other_labels")
        # A user's own `source` column may mean anything; ours comes with `copy`.
        if not {"source", "copy"} <= self.used.keys():
            self._ignore("source", "copy")
        self._ignore(*(c for c in ("fold", "split") if not any(self._column(c))))
        # A group is the last resort, and two of them are more likely a contrast than relatives.
        group = self.used.pop("group", None)
        unrelated = not self.used.keys() & {"speaker", "recording"}
        if group is not None and unrelated and len(set(table.column(group))) > 2:
            self.used["speaker"] = group
        self._choose_excerpts()
        self.roles = self._choose_roles()

    def _ignore(self, *columns: str) -> None:
        self.used = {column: at for column, at in self.used.items() if column not in columns}

    def _column(self, column: str) -> list[str]:
        return self.table.column(self.used[column]) if column in self.used else []

    def _choose_excerpts(self) -> None:
        timed = any(_seconds(cell) is not None for cell in self._column("start"))
        if not (timed and self.used.keys() & {"end", "duration"}) or known_sets.recognise(
            self.table
        ):
            self._ignore("start", "end", "duration")
            return
        self._ignore("duration" if "end" in self.used else "end")
        names = [
            self.table.header[self.used[c]] for c in ("start", "end", "duration") if c in self.used
        ]
        if any(re.search("sample|frame", name, re.I) for name in names):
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
            own = _roles_in(self.table, place, place in named)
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

    def is_unlabelled(self, cells: list[str]) -> bool:
        """A column that had to be named, such as a speaker's age, may be known for some rows."""
        return (
            self.table.asked.label is not None
            and "label" in self.used
            and not cells[self.used["label"]]
        )

    @functools.cached_property
    def _between_labels(self) -> str:
        """Where semicolons or bars are in use, a comma belongs to a name such as `Bee, wasp`."""
        return "[;|]" if re.search("[;|]", "".join(self._column("label"))) else ","

    def each_label(self, cells: list[str]) -> list[list[str]]:
        """The row once for each of its labels."""
        if not self.table.asked.multi_label or "label" not in self.used:
            return [cells]
        place, labels = self.used["label"], list[str]()
        for text in (cells[self.used[c]] for c in ("label", "other_labels") if c in self.used):
            listed = re.fullmatch(r"\[(.*)\]", text)
            quoted = [name for _, name in re.findall(r"""(['"])(.*?)\1""", text)] if listed else []
            labels += quoted or re.split(self._between_labels, listed[1] if listed else text)
        names = list(filter(None, map(str.strip, labels))) or [""]
        return [[*cells[:place], name, *cells[place + 1 :]] for name in names]

    def _excerpt(self, line: int, row: dict[str, str]) -> tuple[float, float] | None:
        texts = {column: row[column] for column in ("start", "end", "duration") if column in row}
        if not any(texts.values()):
            return None
        times = []
        for column, text in texts.items():
            if (seconds := _seconds(text)) is None:
                raise self.table.error(line, f"the {column}, {text!r}, is not a time in seconds.")
            in_ms = plain_name(self.table.header[self.used[column]]).endswith(("ms", "msec"))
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
