"""Writes results so that a kill or a full disk never leaves one half-written."""

import contextlib
import csv
import hashlib
import itertools
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

FORMAT_VERSION = 1
MARKER, CHECKPOINT = "fracaug.json", "checkpoint.npz"
PathLike = str | os.PathLike[str]

_PARTIAL, _LOCK, _CALL = ".partial-", ".lock", ".call-"
_FORMULA = re.compile(r"(?![+-][0-9.]+$)'*[=+\-@\t\r]")


@contextlib.contextmanager
def atomic(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yields a name to write to, which becomes `path` only if the block finishes."""
    if not path.parent.is_dir():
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
    check_version(content.get("version") if isinstance(content, dict) else None, path)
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


def _check_free(folder: Path, kind: str) -> dict[str, Any]:
    """Refuses a folder that holds anything but this command's results. Returns its marker."""
    if folder.exists() and not folder.is_dir():
        raise FileExistsError(f"The output must be a folder, and {folder} is a file.")
    marker = read_marker(folder)
    if marker.get("kind") != kind and any(folder.glob("[!.]*")):
        owner = f"the results of {marker['kind']}" if marker else "other files"
        raise FileExistsError(f"{folder} holds {owner}. Choose a new or empty output folder.")
    return marker


@contextlib.contextmanager
def _made(folder: Path) -> Iterator[None]:
    """Makes a folder, and takes away again whatever is left empty."""
    new = list(itertools.takewhile(lambda path: not path.exists(), (folder, *folder.parents)))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            for path in new:
                path.rmdir()


def _was_killed(folder: Path, note: str) -> bool:
    if not ((folder / note).exists() and (folder / CHECKPOINT).exists()):
        return False
    with contextlib.suppress(filelock.Timeout), filelock.FileLock(folder / _LOCK, timeout=0):
        return True
    return False


@contextlib.contextmanager
def next_folder(parent: Path, name: str, call: Any = None) -> Iterator[Path]:
    """A new `name-N` in `parent`, which no other process gets too.

    Where the same `call` was killed and left a checkpoint, it is that folder again.
    """
    note = _CALL + fingerprint(call)
    with _made(parent):
        folder = next((old for old in parent.glob(f"{name}-*") if _was_killed(old, note)), None)
        numbered = (parent / f"{name}-{number}" for number in itertools.count(1))
        while folder is None:
            with contextlib.suppress(FileExistsError):
                (new := next(numbered)).mkdir()
                folder = new
        try:
            (folder / note).touch()
            yield folder
        finally:
            if not (folder / CHECKPOINT).exists():
                (folder / note).unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                folder.rmdir()


def _is_shared() -> bool:
    """Distributed tuners write to one folder together."""
    return "KERASTUNER_TUNER_ID" in os.environ


@contextlib.contextmanager
def occupied(folder: Path | None, kind: str) -> Iterator[dict[str, Any]]:
    """Keeps other commands out of a result folder, and yields its marker. A kill frees it."""
    if folder is None or _is_shared():
        yield _check_free(folder, kind) if folder else {}
        return
    _check_free(folder, kind)
    with _made(folder):
        try:
            held = filelock.FileLock(folder / _LOCK).acquire(timeout=0)
        except filelock.Timeout:
            raise FileExistsError(
                f"Another command is writing to {folder}. Wait for it, or choose another folder."
            ) from None
        try:
            with held:
                yield _check_free(folder, kind)
        finally:
            if not (folder / MARKER).exists():
                (folder / _LOCK).unlink(missing_ok=True)


def refuse_overwrite(folder: Path, what: str) -> FileExistsError:
    return FileExistsError(
        f"{folder} already holds {what}. Choose another folder, or replace it with --overwrite "
        "(overwrite=True)."
    )


def new_file(path: PathLike | None, suffixes: Sequence[str], overwrite: bool) -> Path | None:
    """Checks the name of an output file, if there is one, before the work starts."""
    if path is None:
        return None
    path = Path(path).expanduser()
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise ValueError(f"The output must be a {' or '.join(suffixes)} file. Received {path}.")
    if path.exists() and not overwrite:
        raise FileExistsError(
            f"{path} exists. Choose another name, or replace it with --overwrite (overwrite=True)."
        )
    return path


def claim(folder: Path, kind: str, **details: Any) -> None:
    """Marks `folder` as this command's, and clears what a killed run left half-written."""
    write_json(folder / MARKER, {"kind": kind, **details})
    if not _is_shared():  # Otherwise a partial file can be a live one.
        for partial in [*folder.glob(f"{_PARTIAL}*"), *folder.glob(f"runs/{_PARTIAL}*")]:
            partial.unlink(missing_ok=True)
