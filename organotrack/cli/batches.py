"""Many movies at once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from organotrack.api.batches import batch
from organotrack.cli import options as o
from organotrack.cli.app import app
from organotrack.cli.output import counted, progress_bars
from organotrack.errors import UserError

if TYPE_CHECKING:
    from organotrack.pipeline.batch import Summary


@app.command("batch")
def track_many(
    movies: Annotated[list[Path], Argument(help="Each stage position of each gets a project.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="For the projects and summary.csv.")
    ],
    condition: Annotated[
        list[str] | None,
        Option(
            metavar="[PATTERN=]LABEL", help="For all, or for the names that fit, as in 'B*=drug'. Repeatable."
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Of a Dask cluster; by default this computer does the work."),
    ] = None,
    processes: Annotated[
        int | None, Option(metavar="N", min=1, help="Movies at a time on this computer; by default up to 4.")
    ] = None,
    voxel_size: o.VoxelSize = None,
    interval: o.Interval = None,
    diameter: o.Diameter = None,
    channel: o.Channel = None,
    axes: o.Axes = None,
    position: o.Position = None,
    detector: o.Detector = None,
    device: o.Device = None,
    settings: o.SettingsFile = None,
    frames: o.Frames = ":",
    crop: o.Crop = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Track again what is done already.")] = False,
) -> None:
    """Track many movies with the same settings. Run again, it does only what is missing."""
    from organotrack.pipeline.batch import SUMMARY
    from organotrack.pipeline.options import parse_crop, parse_span

    with progress_bars() as progress:
        rows = batch(
            movies,
            output,
            conditions=condition or (),
            scheduler=scheduler,
            processes=processes,
            voxel_size=o.sizes(voxel_size),
            interval=interval,
            diameter=diameter,
            channel=channel,
            axes=axes,
            position=position,
            detector=detector,
            device=device,
            settings=settings,
            frames=parse_span(frames),
            crop=parse_crop(crop) if crop else (),
            overwrite=overwrite,
            report=_say,
            progress=progress,
        )
    if failed := sum(bool(row.error) for row in rows):
        raise UserError(f"{failed:,} of {counted(len(rows), 'movie')} failed; {output / SUMMARY} says why.")
    typer.echo(f"{counted(len(rows), 'movie')}. The summary is {output / SUMMARY}")


def _say(row: "Summary") -> None:
    counts = (counted(getattr(row, noun + "s") or 0, noun) for noun in ("spot", "division", "warning"))
    print(f"{row.name}: {row.status}. {row.error or ', '.join(counts) + '.'}", flush=True)  # above the bar
