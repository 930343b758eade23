"""Another program's tracks as a project that can be checked and curated."""

from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np

from organotrack.errors import UserError
from organotrack.formats.registry import import_project
from organotrack.movie.base import Movie
from organotrack.movie.open import open_movie
from organotrack.pipeline.linking import recalibrate, weigh_project
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.track import choose_channel
from organotrack.progress import Progress, silent
from organotrack.project.document import Project, Source


def import_and_weigh(
    path: Path, movie_path: Path | None, options: TrackOptions, progress: Progress = silent
) -> Project:
    with closing(open_movie(movie_path, options.axes)) if movie_path else nullcontext() as movie:
        channel = choose_channel(movie, options.channel) if movie else 0
        project = import_project(path, progress, movie, channel, options.voxel_size)
        if movie and movie_path:
            _attach(project, movie, Source(movie_path.absolute(), options.axes, channel))
    recalibrate(project, options.voxel_size, options.interval)
    weigh_project(project, progress)
    return project


def _attach(project: Project, movie: Movie, source: Source) -> None:
    shape, spots = movie.shape, project.lineage.spots
    if project.frames.stop > shape.t:
        raise UserError(
            f"The tracks reach frame {project.frames.stop - 1}, but the movie's last is {shape.t - 1}."
        )
    position = spots.position[spots.ids()]
    outside = int(((position < -1) | (position > np.array(shape.zyx))).any(axis=1).sum())
    if outside > len(position) / 2:
        raise UserError(
            f"{outside:,} of {len(position):,} spots lie outside the movie; their positions must be in its pixels."
        )
    own = project.calibration
    project.calibration = movie.calibration.given(own.voxel_um, own.interval_min, shape.z > 1)
    project.source, project.shape = source, shape
