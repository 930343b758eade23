"""The intensities of a project's spots in every channel, measured once and again only where it was edited."""

import zlib
from typing import NamedTuple

import numpy as np

from organotrack.analysis.light import Meter, light_columns
from organotrack.formats.ellipsoids import radii
from organotrack.formats.paint import Painter
from organotrack.lineage.graph import Origin
from organotrack.movie.base import Movie
from organotrack.progress import Progress, silent
from organotrack.project.document import Project


class _Measured(NamedTuple):
    state: tuple
    spots: np.ndarray
    values: np.ndarray
    """Intensity, background and saturation, by channel and by spot."""


class Photometry:
    def __init__(self, project: Project, movie: Movie) -> None:
        self.project, self.movie = project, movie
        self._frames: dict[int, _Measured] = {}

    def stale(self) -> list[int]:
        """The frames that have yet to be measured as they are now."""
        project, movie = self.project, self.movie
        skipped = movie.missing_frames | project.area.bad_frames
        frames = [t for t in project.lineage.frames() if t < movie.shape.t and t not in skipped]
        self._frames = {
            t: old for t in frames if (old := self._frames.get(t)) and old.state == self._state(t)
        }
        return [t for t in frames if t not in self._frames]

    def update(self, progress: Progress = silent) -> None:
        if stale := self.stale():
            painter = Painter(self.project, self.movie.shape)
            for done, t in enumerate(stale):
                progress("Measuring intensities", done, len(stale))
                state = self._state(t)
                measured = _Measured(state, *self._measure(painter, t))
                if state == self._state(t):  # in the window, an edit can come between
                    self._frames[t] = measured
            progress("Measuring intensities", len(stale), len(stale))

    def columns(self) -> dict[str, np.ndarray]:
        """By spot id; unknown for interpolated spots and in stale frames."""
        self.stale()
        spots, source = self.project.lineage.spots, self.project.source
        values = np.full((3, self.movie.shape.c, spots.next_id), np.nan, np.float32)
        for frame in self._frames.values():
            seen = spots.origin[frame.spots] != Origin.INTERPOLATED
            values[..., frame.spots[seen]] = frame.values[..., seen]
        return light_columns(values[0], values[1], values[2] > 0, source.channel if source else 0)

    def _state(self, t: int) -> tuple:
        masks, lineage = self.project.masks, self.project.lineage
        spots, check = np.sort(lineage.in_frame(t)), 0
        for column in (spots, *lineage.spots.get(spots, ("position", "label", "volume_px")).values()):
            check = zlib.crc32(column.tobytes(), check)
        return check, masks.files[t].name if t in masks.files else None, masks.strokes.get(t)

    def _measure(self, painter: Painter, t: int) -> tuple[np.ndarray, np.ndarray]:
        project, shape = self.project, self.movie.shape
        spots = project.lineage.in_frame(t)
        if not len(spots):
            return spots, np.zeros((3, shape.c, 0))
        number = np.zeros(spots.max() + 1, np.min_scalar_type(len(spots)))
        number[spots] = np.arange(1, len(spots) + 1)
        centres = project.lineage.spots.position[spots]
        diameter_px = 2 * np.median(radii(project, spots, shape.z == 1)) / project.calibration.spacing
        meter = Meter(painter.labels(t, number), centres, diameter_px)
        values = np.stack(
            [meter.measure(self.movie.frame(t, c)) for c in range(shape.c)], 1, dtype=np.float32
        )
        values[..., ((centres < -0.5) | (centres > np.add(shape.zyx, -0.5))).any(axis=1)] = np.nan
        return spots, values
