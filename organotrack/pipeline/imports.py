"""Another program's tracks as a project that can be checked and curated."""

from contextlib import closing, nullcontext, suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from organotrack.errors import UserError
from organotrack.formats.reading import Over, file_numbers, merged_calibration
from organotrack.formats.registry import import_project
from organotrack.movie.base import Movie
from organotrack.pipeline.fitting import fit_imported
from organotrack.pipeline.linking import recalibrate, weigh_project
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.track import choose_channel
from organotrack.progress import Progress, silent
from organotrack.project.document import Project, Source


def import_and_weigh(
    path: Path,
    movie_path: Path | None,
    options: TrackOptions,
    progress: Progress = silent,
    first_frame: int | None = None,
) -> Project:
    with closing(options.source(movie_path).open()) if movie_path else nullcontext() as movie:
        channel = choose_channel(movie, options.channel) if movie else options.channel
        project = import_project(path, progress, movie, channel, options.voxel_size, first_frame)
        if movie and movie_path:
            _attach(project, movie, options.source(movie_path, channel or 0))
        elif project.source:
            _attach_named(project, project.source.path, options)
    recalibrate(project, options.voxel_size, options.interval)
    fit_imported(project, progress)
    links = project.lineage.links
    if np.isfinite(links.probability[links.ids()]).any():
        project.notes.append("The file's link probabilities are replaced by OrganoTrack's own.")
    if not len(links) and len(project.lineage.frames()) > 1:
        project.notes.append(
            "The file holds no links; to make them, use Re-link in the window or the command link."
        )
    weigh_project(project, progress)
    return project


def import_truth(path: Path, result: Project, first_frame: int | None, progress: Progress) -> Project:
    """Tracks to score `result` against, with their frames counted as its movie's are."""
    numbers = range(result.shape.t) if result.shape else None
    if result.source:
        with suppress(UserError), closing(result.source.open()) as movie:
            numbers = file_numbers(movie)
    return import_project(path, progress, None, None, result.calibration.voxel_um, first_frame, numbers)


def _attach_named(project: Project, image: Path, options: TrackOptions) -> None:
    """The image that the file names, if it is the one that the tracks were made on."""
    project.source, claimed = None, project.shape
    with suppress(UserError), closing(options.source(image).open()) as movie:
        if claimed == replace(movie.shape, c=1):
            _attach(project, movie, options.source(image, choose_channel(movie, options.channel)))
            project.calibration = merged_calibration(project.calibration, Over(movie), 0)
    project.notes.append(
        f"The tracks are shown over {image.name}, which their file names."
        if project.source
        else f"{image.name} cannot be read as the movie that the file describes, so it is not shown."
    )


def _attach(project: Project, movie: Movie, source: Source) -> None:
    shape, spots = movie.shape, project.lineage.spots
    if project.frames.stop > shape.t:
        raise UserError(
            f"The tracks reach frame {project.frames.stop - 1}, but the movie's last is {shape.t - 1}; "
            "give their own movie, or say at which of their frames it begins (--first-frame)."
        )
    position = spots.position[spots.ids()]
    outside = int(((position < -1) | (position > np.array(shape.zyx))).any(axis=1).sum())
    if outside > len(position) / 2:
        raise UserError(
            f"{outside:,} of {len(position):,} spots lie outside the movie; their positions must be in its pixels."
        )
    project.calibration = project.calibration.given(project.calibration.voxel_um, None, shape.z > 1)
    project.source, project.shape = source, shape
