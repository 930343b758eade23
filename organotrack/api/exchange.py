"""Other programs' tracks."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from organotrack.api.projects import PathLike, as_project, as_tracks, saving
from organotrack.progress import Progress, silent

if TYPE_CHECKING:
    from organotrack.pipeline.score import Scores
    from organotrack.project.document import Project


def import_tracks(
    path: PathLike,
    output: PathLike | None = None,
    *,
    movie: PathLike | None = None,
    voxel_size: Sequence[float] | None = None,
    interval: float | None = None,
    channel: int | None = None,
    axes: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Project:
    """Read another program's tracks as they are, and weigh their links so that they can be checked."""
    from organotrack.pipeline.imports import import_and_weigh
    from organotrack.pipeline.options import TrackOptions

    options = TrackOptions(voxel_size, interval, channel, axes)
    with saving(output, overwrite) as results:
        results.append(import_and_weigh(Path(path), Path(movie) if movie else None, options, progress))
    return results[0]


def export(
    project: Project | PathLike,
    output: PathLike,
    format: str,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> list[str]:
    """Write "ctc", "csv" or "labels". Returns notes on what the format could not hold."""
    from organotrack.formats.registry import export_project

    return export_project(as_project(project), format.lower(), Path(output), progress, overwrite)


def score(
    project: Project | PathLike,
    truth: Project | PathLike,
    *,
    partial: bool = False,
    radius: float | None = None,
    progress: Progress = silent,
) -> Scores:
    """Compare a project with the truth: a CTC folder, a CSV table or another project."""
    from organotrack.pipeline.score import score_project

    return score_project(as_tracks(project, progress), as_tracks(truth, progress), partial, radius, progress)
