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
    say_notes,
)


@train.command("network")
def train_network(
    output: o.OutputModel,
    images: Annotated[Path | None, Option(metavar="DIR", help="Stills or stacks to learn from.")] = None,
    labels: Annotated[
        Path | None, Option(metavar="DIR", help="For each image, its masks or a CSV file of centres.")
    ] = None,
    partial: Annotated[bool, Option("--partial", help="The labels leave some nuclei out.")] = False,
    project: Annotated[
        Path | None, Option(metavar="PROJECT.json", help="Learn from its checked part instead.")
    ] = None,
    complete: Annotated[bool, Option("--complete", help="All of the project is right.")] = False,
    start: Annotated[
        Path | None, Option(metavar="MODEL", help="A network to go on from; by default the shipped one.")
    ] = None,
    steps: Annotated[int | None, Option(metavar="N", help="By default 2,000; more suit many images.")] = None,
    voxel_size: o.VoxelSize = None,
    diameter: o.Diameter = None,
    channel: o.Channel = None,
    axes: o.Axes = None,
    device: o.Device = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Fine-tune the network that finds nuclei, on masks, centre points or a corrected project."""
    if project:
        mention_unsaved(project)
    notes: list[str] = []
    with progress_bars() as progress:
        lesson = api.train_network(
            output,
            images=images,
            labels=labels,
            project=project,
            partial=partial,
            complete=complete,
            start=start,
            steps=steps,
            voxel_size=o.sizes(voxel_size),
            diameter=diameter,
            channel=channel,
            axes=axes,
            device=device,
            overwrite=overwrite,
            notes=notes,
            progress=progress,
        )
    say_notes(notes)
    typer.echo(lesson.verdict)
    advice = "Give it to --detector." if lesson.helped else "It is no better there; more annotation may help."
    typer.echo(f"Saved as {output}. {advice}")


@train.command("linker")
def train_linker(
    project: Annotated[
        list[Path], Option(metavar="PROJECT.json", help="A curated project; may be repeated.")
    ],
    output: o.OutputModel,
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
