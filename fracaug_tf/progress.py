"""Progress bars on standard error, shown in a terminal or on request."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

_console = Console(stderr=True)
_display = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    MofNCompleteColumn(),
    TimeRemainingColumn(elapsed_when_finished=True),
    TextColumn("{task.fields[status]}", markup=False),
    console=_console,
    redirect_stdout=False,
)
_always = False


def always_show() -> None:
    """Prints each finished bar even to a file, which suits a command's log."""
    global _always
    _always = True


def log(line: str) -> None:
    """For a command's log, where no bar can move."""
    if _always and not _console.is_terminal:
        print(line, file=sys.stderr, flush=True)


@contextlib.contextmanager
def bar(description: str, total: int) -> Iterator[Callable[..., None]]:
    """Yields a function that advances the bar, and may set its `status`. Bars may nest."""
    outermost = not _display.tasks
    task = _display.add_task(description, total=total, status="")
    shown = outermost and (_always or _console.is_terminal)
    if shown:
        _display.start()
    try:
        yield lambda steps, **fields: _display.update(task, advance=steps, **fields)
    finally:
        if shown:
            _display.stop()
        _display.remove_task(task)
