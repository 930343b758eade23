"""The verbs of the Python API. The commands and the window call these.

Each imports what it needs when called, so that `import organotrack` is instant.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from organotrack.errors import UserError
from organotrack.files import atomic_folder, require_new_file
from organotrack.progress import Progress, silent

if TYPE_CHECKING:
    from organotrack.pipeline.options import Span
    from organotrack.pipeline.score import Scores
    from organotrack.pipeline.warnings import WarningRow
    from organotrack.project.document import Project
    from organotrack.project.settings import Settings

PathLike = str | Path


def info(path: PathLike, *, axes: str | None = None) -> dict[str, Any]:
    """What a movie or a project holds."""
    from organotrack.pipeline.info import movie_info, project_info

    return project_info(load(path)) if is_project(path) else movie_info(Path(path), axes)


def track(
    movie: PathLike,
    output: PathLike | None = None,
    *,
    voxel_size: Sequence[float] | None = None,
    interval: float | None = None,
    diameter: float | None = None,
    channel: int | None = None,
    axes: str | None = None,
    detector: str | None = None,
    labels: PathLike | None = None,
    device: str | None = None,
    settings: Settings | PathLike | None = None,
    frames: Span = (None, None),
    crop: Sequence[Span] = (),
    overwrite: bool = False,
    progress: Progress = silent,
) -> Project:
    """Detect, link and check a movie; with `output`, save the project there.

    Given a project, this tracks its movie again and carries all manual work over.
    """
    from organotrack.pipeline.options import TrackOptions
    from organotrack.pipeline.track import track_path

    chosen = _settings(settings, diameter=diameter, detector=detector, device=device)
    options = TrackOptions(
        voxel_size, interval, channel, axes, Path(labels) if labels else None, frames, crop, chosen
    )
    with _saving(output, overwrite) as results:
        if output and Path(output).exists() and Path(output).resolve() != Path(movie).resolve():
            _require_no_manual_work(Path(output))
        results.append(track_path(Path(movie), options, progress))
    return results[0]


def segment(
    images: PathLike,
    output: PathLike,
    *,
    voxel_size: Sequence[float] | None = None,
    diameter: float | None = None,
    channel: int | None = None,
    axes: str | None = None,
    detector: str | None = None,
    device: str | None = None,
    settings: Settings | PathLike | None = None,
    progress: Progress = silent,
) -> dict[str, int]:
    """Write a label image for a still, or for each in a folder. Returns the number of nuclei by file name."""
    from organotrack.pipeline.options import TrackOptions
    from organotrack.pipeline.segment import segment_stills

    chosen = _settings(settings, diameter=diameter, detector=detector, device=device)
    options = TrackOptions(voxel_size, channel=channel, axes=axes, settings=chosen)
    return segment_stills(Path(images), Path(output), options, progress)


def link(
    spots: Project | PathLike,
    output: PathLike | None = None,
    *,
    voxel_size: Sequence[float] | None = None,
    interval: float | None = None,
    settings: Settings | PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Project:
    """Link a table of points, or a project anew, keeping all manual work. A `Project` is changed in place."""
    from organotrack.pipeline.linking import link_project, plan_relink, recalibrate

    with _saving(output, overwrite) as results:
        project = _tracks(spots, progress, voxel_size)
        as_before = all(given is None for given in (settings, voxel_size, interval))
        if as_before and len(project.offsets) and len(project.lineage.links):
            plan_relink(project, progress=progress).apply(
                project.lineage
            )  # keeps the user's limits and offsets
        else:
            project.settings = project.settings if settings is None else _settings(settings)
            recalibrate(project, voxel_size, interval)
            link_project(project, progress)
        results.append(project)
    return project


def check(
    project: Project | PathLike,
    output: PathLike | None = None,
    *,
    settings: Settings | PathLike | None = None,
    overwrite: bool = False,
) -> list[WarningRow]:
    """The warnings, worst first; with `output`, also as CSV. `settings` changes the limits for this call."""
    from dataclasses import replace

    from organotrack.check.limits import choose_limits
    from organotrack.pipeline.warnings import warning_rows, write_warnings

    if output:
        require_new_file(Path(output), overwrite)
    checked = _project(project)
    if settings is not None:
        checked = replace(
            checked, limits=choose_limits(_settings(settings).check, checked.calibration, checked.limits)
        )
    rows = list(warning_rows(checked.check()))
    if output:
        write_warnings(rows, Path(output))
    return rows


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
    with _saving(output, overwrite) as results:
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

    return export_project(_project(project), format.lower(), Path(output), progress, overwrite)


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

    return score_project(_tracks(project, progress), _tracks(truth, progress), partial, radius, progress)


def train_linker(
    projects: Sequence[Project | PathLike],
    output: PathLike,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, int]:
    """Refit the link costs to curated projects. Returns the wrong links on them "before" and "after"."""
    from organotrack.pipeline.train_linker import refit

    require_new_file(Path(output), overwrite)
    return refit([_tracks(project, progress) for project in projects], Path(output), progress)


def simulate(
    output: PathLike,
    *,
    scene: str = "organoid",
    cells: int | None = None,
    frames: int | None = None,
    seed: int | None = None,
    progress: Progress = silent,
) -> None:
    """Write a synthetic "organoid" or "dish" to OUTPUT/movie, with truth.json and truth.csv beside it."""
    from organotrack.pipeline.synthetic import write_simulation

    with atomic_folder(Path(output)) as folder:
        write_simulation(folder, scene, {"cells": cells, "frames": frames, "seed": seed}, progress)


def demo(output: PathLike, *, progress: Progress = silent) -> Path:
    """Simulate a small organoid, track it and export it, all into a new folder. Returns the project's path."""
    from organotrack.pipeline.synthetic import write_demo

    with atomic_folder(Path(output)) as folder:
        name = write_demo(folder, progress)
    return Path(output, name)


def load(path: PathLike) -> Project:
    """A project as it was last saved."""
    from organotrack.project.store import load_project

    return load_project(Path(path))


def save(project: Project, path: PathLike, *, overwrite: bool = False) -> None:
    with _saving(path, overwrite) as results:
        results.append(project)


def is_project(path: PathLike) -> bool:
    return Path(path).name.lower().endswith((".json", ".json.bak")) and not Path(path).is_dir()


def _project(given: Project | PathLike) -> Project:
    if not isinstance(given, str | Path):
        return given
    if Path(given).exists() and not is_project(given):
        raise UserError(f"{given} is not a project (.json); track or import it first.")
    return load(given)


def _tracks(
    given: Project | PathLike, progress: Progress, voxel_size: Sequence[float] | None = None
) -> Project:
    from organotrack.formats.registry import import_project

    if isinstance(given, str | Path) and not is_project(given):
        return import_project(Path(given), progress, voxel_size=voxel_size)
    return _project(given)


def _require_no_manual_work(path: Path) -> None:
    from organotrack.pipeline.carry import has_manual_work
    from organotrack.project.journal import journal_path

    try:
        project = load(path)
    except UserError:
        return
    if has_manual_work(project.lineage) or journal_path(path).exists():
        raise UserError(
            f"{path} holds manual work; to keep that, give it in place of the movie, or else choose another name."
        )


def _settings(given: Settings | PathLike | None, **detect: object) -> Settings:
    from organotrack.project.settings import Settings, changed, read_settings

    settings = read_settings(Path(given)) if isinstance(given, str | Path) else given or Settings()
    return changed(settings, "detect", **detect)


@contextmanager
def _saving(output: PathLike | None, overwrite: bool) -> Iterator[list[Project]]:
    """Claim the file before the work starts, and save into it the project that is put in the list."""
    from organotrack.project.lock import ProjectLock
    from organotrack.project.store import require_project_name, save_project

    if output:
        require_new_file(Path(output), overwrite)
        require_project_name(Path(output))
    results: list[Project] = []
    with closing(ProjectLock.exclusive(Path(output))) if output else nullcontext():
        yield results
        if output:
            save_project(results[0], Path(output))
