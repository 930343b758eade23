"""The commands: each parses its options, calls the API and says what came of it."""

import json
import shutil
import sys
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from organotrack import api
from organotrack.cli import options as o
from organotrack.cli.output import counted, progress_bars, say_facts, say_notes, say_result
from organotrack.errors import UserError

if TYPE_CHECKING:
    from organotrack.project.document import Project

_SHOWN_WARNINGS = 30

app = typer.Typer(
    help="Track fluorescent nuclei through a time-lapse, and correct the lineages.\n\n"
    "Without a command, the window opens: organotrack [PATH]",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
train = typer.Typer(help="Fit a model to your own curated data.", no_args_is_help=True)
app.add_typer(train, name="train")


def _say_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"organotrack {version('organotrack')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_say_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command("open")
def open_window(path: Annotated[Path | None, Argument(help="A movie or a project.")] = None) -> None:
    """Open the window."""
    from organotrack.gui.system import window_problem

    if path and not path.exists():
        raise UserError(f"There is no file or folder {path}.")
    if problem := window_problem():
        raise UserError(problem)
    from organotrack.gui.app import run

    raise typer.Exit(run(path))


@app.command("demo")
def demo(
    no_window: Annotated[bool, Option("--no-window", help="Only write the files.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="By default organotrack-demo.")
    ] = None,
) -> None:
    """Simulate a small organoid, track it and open it."""
    from organotrack.gui.system import window_problem

    names = (Path("organotrack-demo" + f"-{number}" * (number > 1)) for number in count(1))
    folder = output or next(name for name in names if not name.exists())
    with progress_bars() as progress:
        path = api.demo(folder, progress=progress)
    _say_result(api.load(path), path)
    typer.echo(f"The Cell Tracking Challenge export is in {folder / 'ctc'}")
    if no_window:
        return
    if problem := window_problem():
        program = "organotrack" if shutil.which("organotrack") else f"{sys.executable} -m organotrack"
        typer.echo(f"{problem}\nThen open the result with: {program} {path}")
    else:
        open_window(path)


@app.command("info")
def info(path: Path, as_json: o.AsJson = False, axes: o.Axes = None) -> None:
    """Show the shape and calibration of a movie, or what a project holds."""
    facts = api.info(path, axes=axes)
    typer.echo(json.dumps(facts, indent=2)) if as_json else say_facts(facts)


@app.command("track")
def track(
    movie: Annotated[
        Path,
        Argument(
            help="A TIFF stack or a folder of images; or a project, to track again with its manual work."
        ),
    ],
    output: o.OutputProject,
    voxel_size: o.VoxelSize = None,
    interval: o.Interval = None,
    diameter: o.Diameter = None,
    channel: o.Channel = None,
    axes: o.Axes = None,
    detector: o.Detector = None,
    labels: Annotated[
        Path | None, Option(metavar="PATH", help="Masks made elsewhere, in place of a detector.")
    ] = None,
    device: o.Device = None,
    settings: o.SettingsFile = None,
    frames: Annotated[
        str, Option(metavar="A:B", show_default=False, help="From frame A up to, not including, B.")
    ] = ":",
    crop: Annotated[str | None, Option(metavar="[Z0:Z1,]Y0:Y1,X0:X1", help="In pixels.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Detect, link and check the nuclei of a movie."""
    from organotrack.pipeline.options import parse_crop, parse_span

    with progress_bars() as progress:
        project = api.track(
            movie,
            output,
            voxel_size=_sizes(voxel_size),
            interval=interval,
            diameter=diameter,
            channel=channel,
            axes=axes,
            detector=detector,
            labels=labels,
            device=device,
            settings=settings,
            frames=parse_span(frames),
            crop=parse_crop(crop) if crop else (),
            overwrite=overwrite,
            progress=progress,
        )
    _say_result(project, output)


@app.command("segment")
def segment(
    images: Annotated[Path, Argument(help="An image or a folder of images.")],
    output: o.OutputFolder,
    voxel_size: o.VoxelSize = None,
    diameter: o.Diameter = None,
    channel: o.Channel = None,
    axes: o.Axes = None,
    detector: o.Detector = None,
    device: o.Device = None,
    settings: o.SettingsFile = None,
) -> None:
    """Find the nuclei in stills; writes DIR/<stem>.tif."""
    with progress_bars() as progress:
        counts = api.segment(
            images,
            output,
            voxel_size=_sizes(voxel_size),
            diameter=diameter,
            channel=channel,
            axes=axes,
            detector=detector,
            device=device,
            settings=settings,
            progress=progress,
        )
    typer.echo(
        f"Nuclei found in {counted(len(counts), 'image')}: {sum(counts.values()):,}. The labels are in {output}"
    )


@app.command("link")
def link(
    spots: Annotated[Path, Argument(help="POINTS.csv or PROJECT.json.")],
    output: o.OutputProject,
    voxel_size: o.VoxelSize = None,
    interval: o.Interval = None,
    settings: o.SettingsFile = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Link points, or link a project anew around its manual work."""
    _mention_unsaved(spots)
    with progress_bars() as progress:
        project = api.link(
            spots,
            output,
            voxel_size=_sizes(voxel_size),
            interval=interval,
            settings=settings,
            overwrite=overwrite,
            progress=progress,
        )
    _say_result(project, output)


@app.command("check")
def check(
    project: Path,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="WARNINGS.csv", help="Write them all here.")
    ] = None,
    settings: o.SettingsFile = None,
    overwrite: o.Overwrite = False,
) -> None:
    """List the warnings, worst first."""
    _mention_unsaved(project)
    rows = api.check(project, output, settings=settings, overwrite=overwrite)
    if output:
        typer.echo(f"{counted(len(rows), 'warning')}. Saved as {output}")
        return
    for row in rows[:_SHOWN_WARNINGS]:
        typer.echo(
            f"{row.probability:4.0%}  frame {row.t:<4} spot {row.spot_id:<7} {row.kind:<18} {row.message}"
        )
    rest = f"; these are the worst {_SHOWN_WARNINGS}, and -o WARNINGS.csv writes all" * (
        len(rows) > _SHOWN_WARNINGS
    )
    typer.echo(f"{counted(len(rows), 'warning')}{rest}.")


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
            voxel_size=_sizes(voxel_size),
            interval=interval,
            channel=channel,
            axes=axes,
            overwrite=overwrite,
            progress=progress,
        )
    _say_result(project, output)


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
    _mention_unsaved(project)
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
    _mention_unsaved(project)
    with progress_bars() as progress:
        scores = api.score(project, truth, partial=partial, radius=radius, progress=progress).as_dict()
    typer.echo(json.dumps(scores, indent=2)) if as_json else say_facts(scores)


@app.command("simulate")
def simulate(
    output: o.OutputFolder,
    scene: Annotated[str, Option(metavar="organoid|dish", help="A 3D organoid or a 2D dish.")] = "organoid",
    cells: Annotated[int | None, Option(help="In the first frame.")] = None,
    frames: Annotated[int | None, Option(help="How many.")] = None,
    seed: Annotated[int, Option(help="The same seed gives the same movie.")] = 0,
) -> None:
    """Write a synthetic movie and its true lineage."""
    with progress_bars() as progress:
        api.simulate(output, scene=scene, cells=cells, frames=frames, seed=seed, progress=progress)
    typer.echo(f"The movie is in {output / 'movie'}, with truth.json and truth.csv beside it.")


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
        _mention_unsaved(path)
    with progress_bars() as progress:
        wrong = api.train_linker(project, output, overwrite=overwrite, progress=progress)
    typer.echo(
        f"Wrong links on these lineages: {wrong['before']:,} before, {wrong['after']:,} after. Saved as {output}"
    )
    model = json.dumps(output.absolute().as_posix(), ensure_ascii=False)
    typer.echo(f"To use it, give --settings a file with the line: link.model = {model}")


def _sizes(text: str | None) -> tuple[float, ...] | None:
    from organotrack.pipeline.options import parse_voxel_size

    return None if text is None else parse_voxel_size(text)


def _say_result(project: "Project", output: Path) -> None:
    from organotrack.pipeline.info import project_info

    say_result(project_info(project), output)


def _mention_unsaved(path: Path) -> None:
    from organotrack.project.journal import journal_path

    if api.is_project(path) and journal_path(path).exists():
        say_notes(
            [f"{path} has unsaved edits, which are left out; open it in the window and save to include them."]
        )
