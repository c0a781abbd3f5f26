"""The entry point."""

import errno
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
