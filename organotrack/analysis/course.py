"""A copy of a project's spots, track by track, from which every measurement is made."""

from functools import cached_property

import numpy as np

from organotrack.lineage.graph import Origin
from organotrack.lineage.table import ranges
from organotrack.lineage.tracks import find_tracks
from organotrack.link.cloud import Scene
from organotrack.link.drift import offsets_from_links
from organotrack.project.document import Project

Columns = dict[str, np.ndarray]


class Course:
    """A row is a spot; the rows go by track and then by frame. Later edits to the project do not change it."""

    def __init__(self, project: Project, remove_drift: bool = True) -> None:
        lineage, spots, links = project.lineage, project.lineage.spots, project.lineage.links
        self.calibration, self.scope, self.estimates = (
            project.calibration,
            project.scope(),
            dict(project.estimates),
        )
        self.tracks = tracks = find_tracks(lineage)
        self.lineage = tracks.first[tracks.parent < 0][tracks.tree].astype(np.int32)
        """By track, the id of its lineage's first spot, which names the lineage."""
        ids = spots.ids()
        self.ids = ids = ids[np.argsort(tracks.of_spot[ids].astype(np.int64) << 20 | spots.t[ids])]
        self.track, self.t = tracks.of_spot[ids], spots.t[ids]
        self.row_of = np.full(spots.next_id, -1, np.int32)
        """By spot id."""
        self.row_of[ids] = np.arange(len(ids))
        self.first, self.last = self.row_of[tracks.first], self.row_of[tracks.last]
        """By track, its rows."""
        self.pixels = spots.position.take(ids, 0)
        self.measured = spots.origin[ids] != Origin.INTERPOLATED.value
        self.flat = (
            project.shape.z == 1 if project.shape else not (self.pixels[:, 0] != self.pixels[:1, 0]).any()
        )
        self.axes = slice(int(self.flat), 3)
        voxel = np.float32(self.calibration.spacing[self.axes].prod())
        self.size = np.where(self.measured, spots.volume_px[ids] * voxel, np.nan)
        self.raw_intensity = np.where(self.measured, spots.intensity[ids], np.nan)
        self.marks, self.tags, self.checked = spots.marks[ids], spots.tags[ids], spots.checked[ids] > 0

        used = lineage.used_links()
        source, target = self.row_of[links.source[used]], self.row_of[links.target[used]]
        self.parent = np.full(len(ids), -1, np.int32)
        """The row of the spot before, or -1."""
        self.parent[target] = source
        self.probability = np.full(len(ids), np.nan, np.float32)
        """Of the link from there."""
        self.probability[target] = np.where(
            links.origin[used] == Origin.MANUAL.value, 1, links.probability[used]
        )
        self.daughters = np.bincount(source, minlength=len(ids))[self.last]
        """By track, the number of links that leave its last spot."""

        self.offsets = np.zeros((1, 3), np.float32)
        if remove_drift and len(project.offsets):
            self.offsets = project.offsets
        elif remove_drift and len(used):
            self.offsets = offsets_from_links(lineage, Scene(self.calibration.spacing, project.frames))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def frames(self) -> range:
        return self.scope.frames

    def clock(self, t: np.ndarray) -> np.ndarray:
        """In minutes, or in frames where the interval is unknown."""
        return t.astype(float) if self.calibration.interval_min is None else self.calibration.minutes(t)

    @cached_property
    def time(self) -> np.ndarray:
        return self.clock(np.arange(self.t.max(initial=0) + 1))[self.t]

    @cached_property
    def place(self) -> np.ndarray:
        """Positions in the unit of length, less the drift; in 2D only y and x."""
        at_rest = self.pixels - self.offsets.take(self.t, 0, mode="clip")
        return np.ascontiguousarray((at_rest * self.calibration.spacing.astype(np.float32))[:, self.axes])

    @cached_property
    def by_frame(self) -> dict[int, np.ndarray]:
        """The rows of each frame that has any."""
        order = np.argsort(self.t.astype(np.min_scalar_type(self.t.max(initial=0))), kind="stable")
        times = np.flatnonzero(counts := np.bincount(self.t))
        return dict(zip(times.tolist(), np.split(order, counts[times].cumsum()[:-1]), strict=False))

    @cached_property
    def generations(self) -> list[np.ndarray]:
        """The tracks that start a lineage, those that come from them, and so on."""
        order = np.argsort(self.tracks.parent, kind="stable")
        parents = self.tracks.parent[order]
        found = [order[parents < 0]]
        while len(found[-1]):
            start, stop = (
                parents.searchsorted(found[-1].astype(parents.dtype), side) for side in ("left", "right")
            )
            found.append(order[ranges(start, stop - start)])
        return found

    @cached_property
    def diameter(self) -> float:
        """Of a typical nucleus; for bare points, the usual distance to the nearest other."""
        from scipy.spatial import cKDTree

        sizes = self.size[:: len(self) // 20_000 + 1]
        if given := self.estimates.get("diameter"):
            return given
        if len(sizes := sizes[sizes > 0]):
            size = float(np.median(sizes))
            return (4 * size / np.pi) ** 0.5 if self.flat else (6 * size / np.pi) ** (1 / 3)
        frames = [self.place[rows] for rows in list(self.by_frame.values())[:: len(self.by_frame) // 10 + 1]]
        gaps = np.concatenate([[], *(cKDTree(each).query(each[:2000], [2])[0][:, 0] for each in frames)])
        gaps = gaps[np.isfinite(gaps) & (gaps > 0)]
        return float(np.median(gaps)) if len(gaps) else 1.0

    def rows_of(self, tracks: np.ndarray) -> np.ndarray:
        return ranges(self.first[tracks], self.last[tracks] - self.first[tracks] + 1)

    def total(self, values: np.ndarray) -> np.ndarray:
        """By track, the sum of its rows' values."""
        return np.add.reduceat(values, self.first, dtype=float) if len(self) else np.zeros(0)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """By track, the mean of its rows' known values."""
        known = np.isfinite(values)
        return ratio(self.total(np.where(known, values, 0)), self.total(known))

    def handed_down(self, values: np.ndarray) -> np.ndarray:
        """By track, the sum of its own value and its ancestors'."""
        sums = values.astype(np.int64)
        for tracks in self.generations[1:]:
            sums[tracks] += sums[self.tracks.parent[tracks]]
        return sums

    def handed_up(self, values: np.ndarray) -> np.ndarray:
        """By track, the sum of its own value and its descendants'."""
        sums = values.astype(np.int64)
        for tracks in self.generations[:0:-1]:
            np.add.at(sums, self.tracks.parent[tracks], sums[tracks])
        return sums


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN where `below` is not positive."""
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def squared(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", vectors, vectors)
