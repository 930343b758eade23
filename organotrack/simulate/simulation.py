"""A simulated movie and its truth."""

from collections.abc import Sequence

import numpy as np

from organotrack.lineage.graph import Lineage, Mark
from organotrack.movie.base import Movie, Shape
from organotrack.movie.calibration import Calibration
from organotrack.simulate.bodies import Bodies
from organotrack.simulate.microscope import Microscope
from organotrack.simulate.render import paint_labels, paint_light


class Simulation:
    """The motion is known from the start; pixels are made when asked for, the same each time.

    A nucleus is a true spot while its centre is in view.
    """

    def __init__(self, frames: Sequence[Bodies], microscope: Microscope, offsets_um: np.ndarray) -> None:
        self._frames, self._microscope = frames, microscope
        self.calibration: Calibration = microscope.calibration
        self.offsets: np.ndarray = (offsets_um / self.calibration.spacing).astype(np.float32)
        """By frame, the drift in pixels (z, y, x); a position minus its frame's offset is at rest."""
        self.movie: Movie = _RenderedMovie(frames, microscope)
        self.truth: Lineage = self._trace()

    def labels(self, t: int) -> np.ndarray:
        """The true mask as z, y, x, in which every true spot has at least one voxel."""
        bodies = self._frames[t]
        is_spot = self._is_spot(bodies)
        return paint_labels(
            bodies, is_spot.cumsum() * is_spot, self.calibration.spacing, self._microscope.shape
        )

    def planted(self, name: str) -> np.ndarray:
        """The ids of the true spots of a dish's "walker" or "fast" cells."""
        return np.flatnonzero(
            np.concatenate([bodies.planted[name][self._is_spot(bodies)] for bodies in self._frames])
        )

    def _is_spot(self, bodies: Bodies) -> np.ndarray:
        position = bodies.centre_um / self.calibration.spacing
        in_view = (position >= 0) & (position <= np.subtract(self._microscope.shape, 1))
        return in_view.all(axis=1) & ~bodies.debris

    def _trace(self) -> Lineage:
        truth = Lineage()
        spots = [np.flatnonzero(self._is_spot(bodies)) for bodies in self._frames]
        truth.spots.reserve(sum(map(len, spots)))
        sources, targets = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        first, id_before = 0, np.zeros(0, np.int64)
        for t, (bodies, rows) in enumerate(zip(self._frames, spots, strict=True)):
            ids = truth.spots.add(first + np.arange(len(rows)), t=t, **self._measure(bodies, rows, t))
            if t:
                parent = id_before[bodies.previous[rows]]
                sources.append(parent[parent >= 0])
                targets.append(ids[parent >= 0])
                truth.spots.marks[ids[parent < 0]] |= Mark.ENTERED_VIEW.value
                ending = id_before >= 0
                ending[bodies.previous[rows]] = False
                dead = self._frames[t - 1].dying.copy()
                dead[bodies.previous[bodies.previous >= 0]] = False
                truth.spots.marks[id_before[ending & dead]] |= Mark.DIED.value
                truth.spots.marks[id_before[ending & ~dead]] |= Mark.LEFT_VIEW.value
            id_before = np.full(len(bodies.debris), -1)
            id_before[rows] = ids
            first += len(rows)
        truth.add_links(np.concatenate(sources), np.concatenate(targets))
        return truth

    def _measure(self, bodies: Bodies, rows: np.ndarray, t: int) -> dict[str, np.ndarray]:
        """The columns of spots, from their ellipsoids."""
        spacing = self.calibration.spacing.astype(np.float32)
        radii_um = bodies.radii_um[rows]
        arms = bodies.directions()[rows] * radii_um[:, :, None] / spacing
        moments = np.stack(
            [np.einsum("ij,ij->i", arms[:, :, a], arms[:, :, b]) for a in range(3) for b in range(a, 3)],
            axis=1,
        )
        if self._microscope.shape[0] == 1:
            volume = np.pi * radii_um[:, 0] * radii_um[:, 2] / spacing[1:].prod()
            covariance = moments * (0, 0, 0, 0.25, 0.25, 0.25)
        else:
            volume = 4 / 3 * np.pi * radii_um.prod(axis=1) / spacing.prod()
            covariance = moments / 5
        position = bodies.centre_um[rows] / self.calibration.spacing
        radius_px = np.sqrt(moments[:, [0, 3, 5]])
        return {
            "position": position,
            "volume_px": volume,
            "covariance": covariance,
            "intensity": self._microscope.mean_grey(bodies.brightness[rows], position, radius_px, t),
            "label": np.arange(1, len(rows) + 1),
        }


class _RenderedMovie(Movie):
    def __init__(self, frames: Sequence[Bodies], microscope: Microscope) -> None:
        self._frames, self._microscope = frames, microscope
        self.shape = Shape(len(frames), 1, *microscope.shape)
        self.dtype = np.dtype(np.uint16)
        self.calibration = microscope.calibration

    def frame(self, t: int, channel: int = 0) -> np.ndarray:
        texture = self._microscope.options.texture
        light = paint_light(self._frames[t], self.calibration.spacing, self.shape.zyx, texture)
        return self._microscope.expose(light, t % self.shape.t)
