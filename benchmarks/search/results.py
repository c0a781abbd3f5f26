"""The table of results. A row is identified by everything that its run was given."""

import csv
import fcntl
from pathlib import Path

from benchmarks.search.design import Run
from benchmarks.search.tasks import CONDITIONS
from fracaug_tf.storage import write_csv

PATH = Path(__file__).parents[1] / "results" / "search.csv"
_COLUMNS = (*Run._fields[:3], *CONDITIONS, "cpu_seconds", *Run._fields[3:])


def _text(value):
    """Settings in a form without commas or quotes, which a CSV file would have to escape."""
    if isinstance(value, dict):
        return "{" + " ".join(f"{name}={_text(value[name])}" for name in sorted(value)) + "}"
    if isinstance(value, tuple):
        return "(" + " ".join(map(_text, value)) + ")"
    return f"{value:g}" if isinstance(value, float) else str(value)


def key(run):
    return tuple(map(_text, run))


def read():
    if not PATH.exists():
        return {}
    with PATH.open(newline="", encoding="utf-8") as file:
        return {tuple(row[name] for name in Run._fields): row for row in csv.DictReader(file)}


def add(run, scores):
    row = dict(zip(Run._fields, key(run), strict=True)) | scores
    # The lock lets processes that train different rounds share the table.
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        write_csv(PATH, _COLUMNS, [*read().values(), row])
