"""The entry point."""

import multiprocessing
import sys
from pathlib import Path

import typer

from organotrack.cli.commands import app
from organotrack.errors import UserError


def main(arguments: list[str] | None = None) -> None:
    multiprocessing.freeze_support()
    try:
        app(_with_command(sys.argv[1:] if arguments is None else arguments), prog_name="organotrack")
    except UserError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    except MemoryError:
        typer.echo(
            "Error: There is not enough memory; try fewer frames (--frames) or a crop (--crop).", err=True
        )
        sys.exit(1)


def _with_command(arguments: list[str]) -> list[str]:
    """No command, or a path in its place, means the window."""
    if not arguments:
        return ["open"]
    first = arguments[0]
    commands = {command.name for command in app.registered_commands} | {
        group.name for group in app.registered_groups
    }
    is_path = (
        first not in commands and not first.startswith("-") and (not first.isalpha() or Path(first).exists())
    )
    return ["open", *arguments] if is_path else arguments
