"""Reads classes, speakers, folds and recordings from files' names."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path

from fracaug_tf.data.sources import parts, spellings
from fracaug_tf.data.sources.entries import Listing, some_of

_FIELDS = ("label", "speaker", "fold", "recording")
# Matching slows with each further one.
_MOST_WILDCARDS = 8


def _expression(text: str, shortest: bool) -> str:
    repeat, pieces = "?" * shortest, re.split(r"(\{[^{}]*\}|\*|\?)", text.replace("\\", "/"))
    if len(pieces) // 2 - pieces.count("?") > _MOST_WILDCARDS:
        raise re.error(f"it has over {_MOST_WILDCARDS} fields and stars")
    wildcards = {"*": f"[^/]*{repeat}", "?": "[^/]"}
    return "".join(
        (wildcards.get(piece) or f"(?P<{piece[1:-1]}>[^/]+{repeat})")
        if index % 2
        else re.escape(piece)
        for index, piece in enumerate(pieces)
    )


class NamePattern:
    """Matches a file's name, and a folder for each slash. It may be a regular expression."""

    def __init__(self, text: str) -> None:
        self.text = text = unicodedata.normalize("NFC", text)
        try:
            forms = [text] if "(?P<" in text else [_expression(text, x) for x in (True, False)]
            self._forms = [re.compile(form, re.I) for form in forms]
            self._depth = 1 + forms[0].replace("[^/]", "").count("/")
            self.fields = list(self._forms[0].groupindex)
            if not self.fields or set(self.fields) - set(_FIELDS):
                raise re.error(f"its fields must be among {', '.join(_FIELDS)}")
        except re.error as cause:
            raise ValueError(
                f"The pattern {text!r} cannot be used: {cause.msg}. Write it as "
                "'{speaker}_{label}_*.wav'."
            ) from None

    def _read(self, paths: dict[Path, str]) -> dict[Path, dict[str, str]]:
        """A field ends where the next part first fits, unless the names differ in their parts."""
        readings = {
            path: [match.groupdict("") for form in self._forms if (match := form.fullmatch(name))]
            for path, name in paths.items()
        }
        readings = {path: own for path, own in readings.items() if own}
        if not readings:
            raise ValueError(
                f"The pattern {self.text!r} matches none of the {len(paths)} files, such as "
                f"{some_of(paths.values(), 3)}."
            )
        doubtful = [path for path, own in readings.items() if own[0] != own[-1]]
        if 0 < len(doubtful) < len(readings):
            first, last = (some_of(own.values()) for own in readings[doubtful[0]])
            raise ValueError(
                f"The pattern {self.text!r} can read {paths[doubtful[0]]} as {first} or as {last}. "
                r"Give a regular expression, such as '(?P<label>.+)_\d+\.wav'."
            )
        return {path: own[0] for path, own in readings.items()}

    def applied(self, listing: Listing) -> Listing:
        """The files that match, with what their names say."""
        names = {e.path: "/".join(e.path.parts[-self._depth :]) for e in listing.entries}
        said = self._read({path: unicodedata.normalize("NFC", x) for path, x in names.items()})
        for field, what in (("label", "class"), ("speaker", "speaker")):
            if field in self.fields:
                usual, _ = spellings.usual_spellings((own[field] for own in said.values()), what)
                said = {path: own | {field: usual[own[field]]} for path, own in said.items()}
        if "fold" in self.fields:
            given = [own["fold"] for own in said.values()]
            roles = [parts.role(name) for name in given]
            numbers = [parts.fold_number(name) or name for name in given]
            folds = parts.settled_folds(
                roles, [n * (not r) for n, r in zip(numbers, roles, strict=True)]
            )
            for own, fold in zip(said.values(), folds, strict=True):
                own["fold"] = fold
        if "label" in self.fields:
            listing = replace(
                listing, entries=[replace(e, other_labels=()) for e in listing.entries]
            )
        entries = [replace(e, **said[e.path]) for e in listing.entries if e.path in said]  # type: ignore[arg-type]
        note = f"From the files' names: {', '.join(self.fields)}"
        return replace(listing, entries=entries, notes=[*listing.notes, note])
