"""Writes results so that a kill or a full disk never leaves one half-written."""

import contextlib
import csv
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
MARKER = "fracaug.json"
PathLike = str | os.PathLike[str]

_PARTIAL = ".partial-"
_FORMULA = re.compile(r"(?![+-][0-9.]+$)'*[=+\-@\t\r]")


@contextlib.contextmanager
def atomic(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yields a name to write to, which becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = (scratch or path.parent) / f"{_PARTIAL}{uuid.uuid4().hex}{path.suffix}"
    try:
        yield partial
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"version": FORMAT_VERSION, **content}, indent=2) + "\n")


def check_version(version: object, what: object) -> None:
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{what} has format version {version!r}, and this release reads {FORMAT_VERSION}. "
            "Upgrade fracaug_tf."
        )


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as cause:
        raise ValueError(f"{path} is damaged ({cause}). Delete it and run again.") from None
    check_version(content.get("version"), path)
    return content


def as_cell(value: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula. `from_cell` undoes it."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def from_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with atomic(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_cell, columns))
        writer.writerows([as_cell(row.get(column, "")) for column in columns] for row in rows)


def fingerprint(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def file_fingerprint(paths: Iterable[Path]) -> str:
    """Of the files' contents, so that it survives a move and notices any edit."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()[:16]


def read_marker(folder: Path) -> dict[str, Any]:
    """What a result folder says of itself; empty for any other folder."""
    return read_json(folder / MARKER) if (folder / MARKER).is_file() else {}


def check_free(folder: Path, kind: str) -> dict[str, Any]:
    """Refuses a folder that holds anything but this command's results. Returns its marker."""
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"The output must be a folder, and {folder} is a file.")
    marker = read_marker(folder)
    if marker.get("kind") != kind and any(folder.glob("[!.]*")):
        owner = f"the results of {marker['kind']}" if marker else "other files"
        raise FileExistsError(f"{folder} holds {owner}. Choose a new or empty output folder.")
    return marker


def refuse_overwrite(folder: Path, what: str) -> FileExistsError:
    return FileExistsError(
        f"{folder} already holds {what}. Choose another folder, or replace it with --overwrite "
        "(overwrite=True)."
    )


def claim(folder: Path, kind: str, **details: Any) -> None:
    """Marks `folder` as this command's, and clears what a killed run left half-written."""
    write_json(folder / MARKER, {"kind": kind, **details})
    # Distributed tuners may share the folder, and then a partial file can be a live one.
    if "KERASTUNER_TUNER_ID" not in os.environ:
        for partial in [*folder.glob(f"{_PARTIAL}*"), *folder.glob(f"runs/{_PARTIAL}*")]:
            partial.unlink(missing_ok=True)
