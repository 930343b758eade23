"""Other programs' tracks."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from organotrack import api
from organotrack.cli import options as o
from organotrack.cli.app import app
from organotrack.cli.output import (
    mention_unsaved,
    progress_bars,
    say_facts,
    say_notes,
    say_project,
)


@app.command("import")
def import_tracks(
    file: Annotated[Path, Argument(help="A CSV table or a Cell Tracking Challenge folder.")],
    output: o.OutputProject,
    movie: Annotated[
        Path | None, Option(metavar="PATH", help="The images that the tracks belong to.")
    ] = None,
    voxel_size: o.VoxelSize = None,
    interval: o.Interval = None,
    channel: o.Channel = None,
    axes: o.Axes = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Make a project of another program's tracks."""
    with progress_bars() as progress:
        project = api.import_tracks(
            file,
            output,
            movie=movie,
            voxel_size=o.sizes(voxel_size),
            interval=interval,
            channel=channel,
            axes=axes,
            overwrite=overwrite,
            progress=progress,
        )
    say_project(project, output)


@app.command("export")
def export(
    project: Path,
    format: Annotated[str, Option(metavar="ctc|csv|labels", help="What to write.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT", help="A file for CSV; else a new or empty folder.")
    ],
    overwrite: o.Overwrite = False,
) -> None:
    """Write a project's tracks for other programs."""
    mention_unsaved(project)
    with progress_bars() as progress:
        notes = api.export(project, output, format, overwrite=overwrite, progress=progress)
    say_notes(notes)
    typer.echo(f"Exported to {output}")


@app.command("score")
def score(
    project: Path,
    truth: Annotated[Path, Argument(help="A Cell Tracking Challenge folder, a CSV table or a project.")],
    partial: Annotated[bool, Option("--partial", help="The truth covers only some of the cells.")] = False,
    radius: Annotated[
        float | None, Option(help="Match centres within this distance; by default 5 µm.")
    ] = None,
    as_json: o.AsJson = False,
) -> None:
    """Compare a project with the truth."""
    mention_unsaved(project)
    with progress_bars() as progress:
        scores = api.score(project, truth, partial=partial, radius=radius, progress=progress).as_dict()
    typer.echo(json.dumps(scores, indent=2)) if as_json else say_facts(scores)
