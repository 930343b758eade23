"""Training the random forest."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from organotrack.api.forest import train_forest
from organotrack.cli import options as o
from organotrack.cli.app import train
from organotrack.cli.output import mention_unsaved, progress_bars, say_notes


@train.command("forest")
def forest(
    output: o.OutputModel,
    images: Annotated[Path | None, Option(metavar="DIR", help="Stills or stacks.")] = None,
    labels: Annotated[Path | None, Option(metavar="DIR", help="Their masks, named alike.")] = None,
    project: Annotated[
        Path | None, Option(metavar="PROJECT.json", help="With strokes, or with frames marked as right.")
    ] = None,
    features: Annotated[int, Option(metavar="N", help="How many to select; 0 takes all of them.")] = 3,
    voxel_size: o.VoxelSize = None,
    channel: o.Channel = None,
    axes: o.Axes = None,
    device: o.Device = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Fit a fast random-forest detector to a few masks, or to painted strokes."""
    if project:
        mention_unsaved(project)
    with progress_bars() as progress:
        result = train_forest(
            output,
            images=images,
            labels=labels,
            project=project,
            features=features,
            voxel_size=o.sizes(voxel_size),
            channel=channel,
            axes=axes,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    say_notes(result["notes"])
    if result["scores"]:
        names = result["features"] if features else [f"all {len(result['features'])} features"]
        typer.echo("F1 on nuclei that were not trained on, at an IoU of 0.5 and 0.7:")
        for n, (name, (loose, tight)) in enumerate(zip(names, result["scores"], strict=True)):
            typer.echo(f"  {loose:.3f}  {tight:.3f}  {'+ ' * bool(n)}{name}")
    typer.echo(f"It finds nuclei about {result['diameter_px']:.3g} px across. To use it: --detector {output}")
