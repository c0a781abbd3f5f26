"""The entry point."""

import errno
import importlib.metadata
import io
import sys
from typing import Annotated

import typer

from fracaug_cli import files, learning, using
from fracaug_cli.options import PRESETS_HELP

app = typer.Typer(
    help="Audio augmentation for Keras: train, tune, and measure what helps.",
    epilog=PRESETS_HELP,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *(learning.train, learning.tune, learning.compare),
    *(using.evaluate, using.predict, using.detect, using.export),
    *(files.augment, files.preview, files.prepare, learning.reproduce),
):
    takes_recipes = {"recipe", "recipes"} & command.__annotations__.keys()
    app.command(epilog=PRESETS_HELP if takes_recipes else None)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fracaug_tf {importlib.metadata.version('fracaug-tf')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # Windows writes redirected output in a code page that lacks most of the world's letters.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="fracaug")
    except Exception as problem:
        if getattr(problem, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            sys.exit(
                "Error: the disk is full. Free space in the output folder and in TMPDIR, then "
                "run the same command again."
            )
        if hasattr(problem, "error_code") and hasattr(problem, "message"):  # TensorFlow's own
            sys.exit(f"Error: {problem.message.strip()}")
        if isinstance(problem, ValueError | OSError):
            sys.exit(f"Error: {problem}")
        raise
