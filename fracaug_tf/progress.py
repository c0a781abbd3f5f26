"""Progress bars on standard error, shown in a terminal or on request."""

import contextlib
import functools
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
    console=_console,
    redirect_stdout=False,
)
_always = False


def always_show() -> None:
    """Prints each finished bar even to a file, which suits a command's log."""
    global _always
    _always = True


@contextlib.contextmanager
def bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. Bars may nest."""
    outermost = not _display.tasks
    task = _display.add_task(description, total=total)
    shown = outermost and (_always or _console.is_terminal)
    if shown:
        _display.start()
    try:
        yield functools.partial(_display.advance, task)
    finally:
        if shown:
            _display.stop()
        _display.remove_task(task)
