"""Reports, and searches for rare cells."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from organotrack.api import analysis
from organotrack.cli.app import app
from organotrack.cli.output import counted, mention_unsaved, progress_bars, say_notes, use_scripts
from organotrack.errors import UserError


@app.command("report")
def report(
    projects: Annotated[
        list[Path],
        Argument(help="A project or a file of tracks. Several, or a folder, are pooled by condition."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="A new or empty folder.")],
    condition: Annotated[
        list[str] | None,
        Option(metavar="[PATTERN=]LABEL", help="In place of the projects' own, as in 'B*=drug'. Repeatable."),
    ] = None,
    intensities: Annotated[bool, Option(help="Read the movie to measure every channel.")] = True,
    keep_drift: Annotated[
        bool, Option("--keep-drift", help="Count the shift of all cells as motion.")
    ] = False,
    min_steps: Annotated[
        int | None,
        Option(metavar="N", help="The shortest track that has a directionality; by default 10 to 30."),
    ] = None,
) -> None:
    """Write a page of figures, and the tables of spots, tracks and lineages."""
    _prepare(projects)
    with progress_bars() as progress:
        page = analysis.report(
            projects,
            output,
            conditions=condition or (),
            intensities=intensities,
            remove_drift=not keep_drift,
            min_steps=min_steps,
            progress=progress,
        )
    typer.echo(f"The report is {page}")


@app.command("search")
def search(
    project: Annotated[Path, Argument(help="A project or a file of tracks.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="PICKS.csv", help="Where the hits are in the last frame."),
    ] = None,
    walkers: Annotated[bool, Option("--walkers", help="Cells with a directionality above 0.9.")] = False,
    divisions: Annotated[
        str | None, Option(metavar="N|A:B", help="Lineages with so many divisions; 3: is three or more.")
    ] = None,
    three_way: Annotated[bool, Option("--three-way", help="Cells that may divide into three.")] = False,
    fate: Annotated[str | None, Option(help="Such as divided, died or lost.")] = None,
    tag: Annotated[str | None, Option(help="Cells with this tag.")] = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=A:B", help="A range, ends included, of a column of tracks.csv. Repeatable."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the pick list if it exists.")] = False,
) -> None:
    """Find the cells that pass all of the filters, and list where to pick them."""
    ranges = {name.strip(): _range(text) for name, _, text in (each.partition("=") for each in where or ())}
    _prepare([project])
    with progress_bars() as progress:
        hits = analysis.search(
            project,
            walkers=walkers,
            divisions=None if divisions is None else _range(divisions),
            three_way=three_way,
            fate=fate,
            tag=tag,
            where=ranges,
            output=output,
            overwrite=overwrite,
            progress=progress,
        )
    say_notes(hits.tables.notes)
    found = f"{counted(len(hits), hits.level[:-1])}, with {counted(len(hits.pick_list()), 'cell')} in the last frame."
    typer.echo(found + f" Saved as {output}" * bool(output))


def _prepare(projects: list[Path]) -> None:
    """The user's scripts may add measurements."""
    use_scripts()
    for path in projects:
        mention_unsaved(path)


def _range(text: str) -> tuple[float | None, float | None]:
    sides = text.split(":") if ":" in text else [text, text]
    try:
        low, high = (float(side) if side.strip() or ":" not in text else None for side in sides)
    except ValueError:
        raise UserError(f"'{text}' is not a number or a range, such as 2, 0.5:1.5, 3: or :10.") from None
    return low, high
