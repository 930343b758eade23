"""The intensities of a project's spots in every channel, measured once and again only where it was edited."""

import zlib
from contextlib import closing
from typing import NamedTuple

import numpy as np

from organotrack.analysis.light import Meter, light_columns
from organotrack.errors import UserError
from organotrack.formats.ellipsoids import radii
from organotrack.formats.paint import Painter
from organotrack.lineage.graph import Origin
from organotrack.movie.base import Movie
from organotrack.pipeline.images import open_images
from organotrack.progress import Progress, silent
from organotrack.project.document import Project


class _Measured(NamedTuple):
    state: tuple
    spots: np.ndarray
    values: np.ndarray
    """Intensity, background and saturation, by channel and by spot."""


class Photometry:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.channels: tuple[str, ...] = ()
        """Their names, where the movie gives them."""
        self.problems: dict[int, str] = {}
        """By frame, why it could not be read."""
        self._frames: dict[int, _Measured] = {}

    def stale(self) -> list[int]:
        """The frames that have yet to be measured as they are now."""
        project = self.project
        frames = [t for t in project.lineage.frames() if t not in project.area.bad_frames]
        self._frames = {
            t: old for t in frames if (old := self._frames.get(t)) and old.state == self._state(t)
        }
        return [t for t in frames if t not in self._frames]

    def update(self, progress: Progress = silent) -> None:
        """Raises `UserError` if the movie cannot be opened."""
        if not (stale := self.stale()):
            return
        with closing(open_images(self.project)) as movie:
            self.channels, painter = tuple(movie.channel_names), Painter(self.project, movie.shape)
            for done, t in enumerate(stale):
                progress("Measuring intensities", done, len(stale))
                state, measured = self._state(t), _nothing(movie)
                self.problems.pop(t, None)
                try:
                    measured = self._measure(movie, painter, t)
                except UserError as error:
                    self.problems[t] = str(error)
                if state == self._state(t):  # in the window, an edit can come between
                    self._frames[t] = _Measured(state, *measured)
            progress("Measuring intensities", len(stale), len(stale))

    def columns(self) -> dict[str, np.ndarray]:
        """By spot id; unknown for interpolated spots and in stale frames. None at all before the first frame."""
        self.stale()
        spots, source, frames = self.project.lineage.spots, self.project.source, list(self._frames.values())
        if not frames:
            return {}
        values = np.full((3, frames[0].values.shape[1], spots.next_id), np.nan, np.float32)
        for frame in frames:
            seen = spots.origin[frame.spots] != Origin.INTERPOLATED
            values[..., frame.spots[seen]] = frame.values[..., seen]
        return light_columns(values[0], values[1], values[2] > 0, source.channel if source else 0)

    def _state(self, t: int) -> tuple:
        masks, lineage = self.project.masks, self.project.lineage
        spots, check = np.sort(lineage.in_frame(t)), 0
        for column in (spots, *lineage.spots.get(spots, ("position", "label", "volume_px")).values()):
            check = zlib.crc32(column.tobytes(), check)
        return check, masks.files[t].name if t in masks.files else None, masks.strokes.get(t)

    def _measure(self, movie: Movie, painter: Painter, t: int) -> tuple[np.ndarray, np.ndarray]:
        project, shape = self.project, movie.shape
        spots = project.lineage.in_frame(t)
        if not len(spots) or t >= shape.t or t in movie.missing_frames:
            return _nothing(movie)
        number = np.zeros(spots.max() + 1, np.min_scalar_type(len(spots)))
        number[spots] = np.arange(1, len(spots) + 1)
        centres = project.lineage.spots.position[spots]
        diameter_px = 2 * np.median(radii(project, spots, shape.z == 1)) / project.calibration.spacing
        meter = Meter(painter.labels(t, number), centres, diameter_px)
        values = np.stack([meter.measure(movie.frame(t, c)) for c in range(shape.c)], 1, dtype=np.float32)
        values[..., ((centres < -0.5) | (centres > np.add(shape.zyx, -0.5))).any(axis=1)] = np.nan
        return spots, values


def _nothing(movie: Movie) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(0, int), np.zeros((3, movie.shape.c, 0))
