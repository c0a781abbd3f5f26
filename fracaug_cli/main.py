"""The entry point."""

import sys

import typer

from fracaug_cli import files, learning

app = typer.Typer(
    help="Audio augmentation for Keras: train, tune, and measure what helps.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *(learning.train, learning.tune, learning.compare, files.predict, files.augment),
    *(files.preview, files.prepare, files.export, learning.reproduce),
):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="fracaug")
    except (ValueError, OSError) as problem:
        sys.exit(f"Error: {problem}")
