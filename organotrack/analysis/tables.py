"""A project's measurements as tables of spots, tracks and lineages."""

import traceback
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from organotrack.analysis.axis import along, axis_in
from organotrack.analysis.course import Columns, Course
from organotrack.analysis.crowding import REACH_DIAMETERS, crowding, neighbour_pairs
from organotrack.analysis.extras import Level, measurements_in_use
from organotrack.analysis.fates import FATES, Fates
from organotrack.analysis.motion import Motion, usual_min_steps
from organotrack.analysis.threeway import find_three_way
from organotrack.analysis.units import Units
from organotrack.check.checker import Checker
from organotrack.errors import UserError
from organotrack.lineage.tracks import Tracks
from organotrack.project.document import Project

LEVELS: tuple[Level, ...] = ("spots", "tracks", "lineages")
NONE_AS_MINUS_ONE = ("parent_id", "parent_track", "third_daughter")


class Tables:
    """The project as it was when this was made; each table is worked out when it is first asked for.

    Lineages that lie wholly outside the project's regions are left out.
    """

    def __init__(
        self,
        project: Project,
        checker: Checker | None = None,
        light: Mapping[str, np.ndarray] | None = None,
        channels: tuple[str, ...] = (),
        *,
        remove_drift: bool = True,
        min_steps: int | None = None,
        reach: float | None = None,
    ) -> None:
        """`light` holds the columns that were measured in the images, by spot id."""
        if min_steps is not None and not min_steps >= 2:
            raise UserError(f"Directionality needs tracks of 2 steps or more, not {min_steps}.")
        if reach is not None and not 0 < reach < np.inf:
            raise UserError(f"The reach for neighbours must be a positive distance, not {reach}.")
        self.project, self.remove_drift = project, remove_drift
        self.course = course = Course(project, remove_drift)
        self.units = Units(course.calibration, course.flat, channels)
        self.min_steps = min_steps or usual_min_steps(course.frames)
        """Shorter tracks get no directionality."""
        self.notes: list[str] = []
        self.failures: dict[str, str] = {}
        """By the name of a script's measurement, why its column is missing."""
        self.tags = project.curation.tags
        self._reach, self._extras = reach, measurements_in_use()
        self._light = {name: values[course.ids] for name, values in (light or {}).items()}
        self._axes = {t: axis_in(project, t) for t in course.by_frame} if project.curation.axes else {}
        self._chances = _error_free(course, checker or project.check())
        self._frames: dict[Level, pd.DataFrame] = {}

    @property
    def spots(self) -> pd.DataFrame:
        """By spot id, in order of track and frame."""
        return self["spots"]

    @property
    def tracks(self) -> pd.DataFrame:
        """A track is one cell, from its first spot to its division or its end."""
        return self["tracks"]

    @property
    def lineages(self) -> pd.DataFrame:
        return self["lineages"]

    def __getitem__(self, level: Level) -> pd.DataFrame:
        if level not in self._frames:
            self._frames[level] = getattr(self, f"_{level}")()
            self._add_extras(level)
        return self._frames[level]

    def within(self, level: Level, lineages: Sequence[int]) -> pd.DataFrame:
        """The rows of these lineages."""
        frame = self[level]
        return frame[(frame.index if level == "lineages" else frame["lineage"]).isin(lineages)]

    @cached_property
    def msd(self) -> pd.DataFrame:
        """The mean squared displacement of all tracks together, by lag."""
        columns = self._motion.by_lag(self._counted[self.course.tracks.tree][self.course.track])
        return pd.DataFrame(self._named(columns))

    @property
    def reach(self) -> float:
        """Nuclei this near are neighbours."""
        return self._reach or REACH_DIAMETERS * self.course.diameter

    def neighbours(self, t: int) -> pd.DataFrame:
        """Each pair of neighbours in a frame, once."""
        course = self.course
        rows = course.by_frame.get(t, np.zeros(0, int))
        first, second = rows[neighbour_pairs(cKDTree(course.place[rows]), self.reach)].T
        distance = np.linalg.norm(course.place[first] - course.place[second], axis=1)
        return pd.DataFrame(
            self._named({"id": course.ids[first], "neighbour": course.ids[second], "distance": distance})
        )

    @cached_property
    def three_way(self) -> tuple[np.ndarray, np.ndarray]:
        return find_three_way(self.course)

    @cached_property
    def _motion(self) -> Motion:
        return Motion(self.course, self.min_steps)

    @cached_property
    def _fates(self) -> Fates:
        return Fates(self.course)

    @cached_property
    def _counted(self) -> np.ndarray:
        """By lineage, whether the regions let it in."""
        course, tree = self.course, self.course.tracks.tree
        if not course.scope.area.regions:
            return np.ones(tree.max(initial=-1) + 1, bool)
        return np.bincount(tree[course.track], course.scope.area.holds(course.t, course.pixels)) > 0

    @cached_property
    def _on_axis(self) -> Columns:
        course = self.course
        found, spacing = np.zeros((2, len(course)), np.float32), course.calibration.spacing
        for t, line in self._axes.items():
            rows = course.by_frame[t]
            found[:, rows] = along(line * spacing, course.pixels[rows] * spacing)
        return {"axis_position": found[0], "axis_distance": found[1]} if self._axes else {}

    @cached_property
    def _tagged(self) -> Columns:
        return {f"tag_{tag.name}": self.course.tags & tag.mask > 0 for tag in self.tags}

    def _spots(self) -> pd.DataFrame:
        course, calibration = self.course, self.course.calibration
        tree = course.tracks.tree[course.track]
        columns = {"t": course.t} | {axis: course.pixels[:, n].copy() for n, axis in enumerate("zyx")}
        columns["parent_id"] = np.where(course.parent >= 0, course.ids[course.parent], -1)
        columns |= {"track": course.track, "lineage": course.lineage[course.track]}
        if calibration.voxel_um:
            sides = zip("zyx", course.pixels.T, calibration.voxel_um, strict=True)
            columns |= {f"{axis}_um": position * np.float32(side) for axis, position, side in sides}
        if calibration.interval_min:
            columns["t_min"] = course.time
        columns |= {
            "link_probability": course.probability,
            "interpolated": ~course.measured,
            "size": course.size,
        }
        columns |= self._light or {"raw_intensity": course.raw_intensity}
        columns |= (
            self._motion.of_spots() | self._fates.of_spots() | crowding(course, self.reach) | self._on_axis
        )
        return self._frame(columns | self._tagged, pd.Index(course.ids, name="id"), tree)

    def _tracks(self) -> pd.DataFrame:
        course, tracks, (three_way, third) = self.course, self.course.tracks, self.three_way
        columns = {
            "lineage": course.lineage,
            "parent_track": tracks.parent,
            "first_spot": tracks.first,
            "last_spot": tracks.last,
            "first_t": course.t[course.first],
            "last_t": course.t[course.last],
            "spots": course.last - course.first + 1,
            **self._fates.of_tracks(),
            **self._motion.of_tracks(),
            "size": course.mean(course.size),
        }
        columns["fate"] = pd.Categorical.from_codes(columns["fate"], FATES)
        for name, values in (self._light | self._on_axis | self._tagged).items():
            columns[name] = course.total(values) > 0 if values.dtype == bool else course.mean(values)
        columns |= {"three_way": three_way, "third_daughter": np.where(third >= 0, course.ids[third], -1)}
        columns["error_free"] = self._chances[0]
        return self._frame(columns, pd.RangeIndex(len(tracks), name="track"), tracks.tree)

    def _lineages(self) -> pd.DataFrame:
        course, tree = self.course, self.course.tracks.tree
        founders = course.tracks.first[course.tracks.parent < 0]
        columns = {"first_spot": founders, **self._fates.of_lineages()}
        columns["three_way"] = np.bincount(tree, self.three_way[0], len(founders)) > 0
        columns["error_free"] = self._chances[1]
        columns["checked"] = np.bincount(tree, course.total(~course.checked), len(founders)) == 0
        return self._frame(columns, pd.Index(founders, name="lineage"), np.arange(len(founders)))

    def _named(self, columns: Columns) -> Columns:
        return {self.units.name(stem): values for stem, values in columns.items()}

    def _frame(self, columns: Columns, index: pd.Index, tree: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(self._named(columns), index)  # a copy, so that changing it spoils no other table
        return frame if self._counted.all() else frame[self._counted[tree]]

    def _add_extras(self, level: Level) -> None:
        frame = self._frames[level]
        for extra in self._extras:
            if extra.table == level and (extra.name in frame.columns or extra.name == frame.index.name):
                self.failures[extra.name] = f"The table of {level} already has a column of this name."
            elif extra.table == level:
                try:
                    values = pd.Series(extra.compute(self), frame.index)
                    frame[extra.name] = values if values.dtype.kind in "biuf" else values.infer_objects()
                except (Exception, SystemExit):
                    self.failures[extra.name] = traceback.format_exc()


def _error_free(course: Course, checker: Checker) -> tuple[np.ndarray, np.ndarray]:
    """By track and by lineage; unknown where a link was never weighed."""
    tracks = course.tracks
    if not len(tracks):
        return np.zeros(0), np.zeros(0)
    alone = checker.tree_chances(Tracks(tracks.of_spot, tracks.first, tracks.last, np.full(len(tracks), -1)))
    unknown = course.total(np.isnan(course.probability) & (course.parent >= 0)) > 0
    alone[unknown] = np.nan
    together = np.ones(tracks.tree.max() + 1)
    with np.errstate(invalid="ignore"):
        np.multiply.at(together, tracks.tree, alone)
    return alone * np.where(tracks.parent >= 0, course.probability[course.first], 1), together
