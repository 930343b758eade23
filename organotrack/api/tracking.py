"""From images to a checked lineage."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from organotrack.api.projects import PathLike, as_paths, as_project, as_settings, as_tracks, saving
from organotrack.errors import UserError
from organotrack.files import require_new_file
from organotrack.progress import Progress, silent

if TYPE_CHECKING:
    from organotrack.pipeline.live.follower import Report
    from organotrack.pipeline.options import Span
    from organotrack.pipeline.warnings import WarningRow
    from organotrack.project.document import Project
    from organotrack.project.settings import Settings


def track(
    movie: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    voxel_size: Sequence[float] | None = None,
    interval: float | None = None,
    diameter: float | None = None,
    channel: int | None = None,
    axes: str | None = None,
    position: int | None = None,
    detector: str | None = None,
    labels: PathLike | None = None,
    device: str | None = None,
    settings: Settings | PathLike | None = None,
    frames: Span = (None, None),
    crop: Sequence[Span] = (),
    watch: bool = False,
    idle: float | None = None,
    overwrite: bool = False,
    report: Callable[[Report], object] = lambda report: None,
    progress: Progress = silent,
) -> Project:
    """Detect, link and check a movie; with `output`, save the project there.

    Given a project, this tracks its movie again and carries all manual work over. A run into `output`
    that was killed goes on from its finished frames.

    With `watch`, the frames are tracked as they come into the folder, each with a `report`, until the end of
    `frames`, until none has come for `idle` minutes, or until Ctrl+C.
    """
    from organotrack.pipeline.carry import require_no_manual_work
    from organotrack.pipeline.kept import remove_kept
    from organotrack.pipeline.options import TrackOptions
    from organotrack.pipeline.track import track_path

    chosen = as_settings(settings, diameter=diameter, detector=detector, device=device)
    first, more = as_paths(movie)
    options = TrackOptions(
        voxel_size,
        interval,
        channel,
        axes,
        Path(labels) if labels else None,
        frames,
        crop,
        chosen,
        position=position,
        more=more,
    )
    if watch:
        from organotrack.pipeline.live.run import follow_folder

        if not output:
            raise UserError("Following an acquisition needs a project to write to.")
        return follow_folder(first, Path(output), options, idle, overwrite, report)
    if idle is not None:
        raise UserError("An idle time only counts while an acquisition is followed (--watch).")
    with saving(output, overwrite) as results:
        if output and Path(output).exists() and Path(output).resolve() != first.resolve():
            require_no_manual_work(Path(output))
        results.append(track_path(first, options, progress, Path(output) if output else None))
    if output:
        remove_kept(Path(output))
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

    chosen = as_settings(settings, diameter=diameter, detector=detector, device=device)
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

    with saving(output, overwrite) as results:
        project = as_tracks(spots, progress, voxel_size)
        as_before = all(given is None for given in (settings, voxel_size, interval))
        if as_before and len(project.offsets) and len(project.lineage.links):
            plan_relink(project, progress=progress).apply(
                project.lineage
            )  # keeps the user's limits and offsets
        else:
            project.settings = project.settings if settings is None else as_settings(settings)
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

    from organotrack.api.cells import checked_with_scripts
    from organotrack.check.limits import choose_limits
    from organotrack.pipeline.warnings import warning_rows, write_warnings

    if output:
        require_new_file(Path(output), overwrite)
    checked = as_project(project)
    if settings is not None:
        checked = replace(
            checked, limits=choose_limits(as_settings(settings).check, checked.calibration, checked.limits)
        )
    rows = list(warning_rows(checked_with_scripts(checked)))
    if output:
        write_warnings(rows, Path(output))
    return rows
