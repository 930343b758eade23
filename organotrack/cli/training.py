"""Models fitted to the user's own data."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from organotrack import api
from organotrack.cli import options as o
from organotrack.cli.app import train
from organotrack.cli.output import (
    mention_unsaved,
    progress_bars,
)


@train.command("linker")
def train_linker(
    project: Annotated[
        list[Path], Option(metavar="PROJECT.json", help="A curated project; may be repeated.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    overwrite: o.Overwrite = False,
) -> None:
    """Refit the link costs and their probabilities to curated lineages."""
    for path in project:
        mention_unsaved(path)
    with progress_bars() as progress:
        wrong = api.train_linker(project, output, overwrite=overwrite, progress=progress)
    typer.echo(
        f"Wrong links on these lineages: {wrong['before']:,} before, {wrong['after']:,} after. Saved as {output}"
    )
    model = json.dumps(output.absolute().as_posix(), ensure_ascii=False)
    typer.echo(f"To use it, give --settings a file with the line: link.model = {model}")
