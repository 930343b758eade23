"""Speed, directionality and mean squared displacement, with the drift taken out."""

from functools import cached_property

import numpy as np

from organotrack.analysis.course import Columns, Course, ratio, squared
from organotrack.analysis.units import MSD_LAGS

_SEEN_SHARE = 0.75
"""Interpolated spots lie on straight lines, so a track needs this share of real steps to have a direction."""
_MOST_LAGS = 16


def usual_min_steps(frames: range) -> int:
    """Over fewer steps, cells that wander often look straight by chance."""
    return int(np.clip(3 * (len(frames) - 1) // 4, 10, 30))


class Motion:
    """Steps are taken within a track: the leap from a mother to her daughter is not migration."""

    def __init__(self, course: Course, min_steps: int) -> None:
        self._course, self._min_steps = course, min_steps
        self._step, self._took = np.zeros(len(course), np.float32), np.zeros(len(course))
        self._step[1:], self._took[1:] = np.sqrt(squared(np.diff(course.place, axis=0))), np.diff(course.time)
        self._step[course.first] = 0
        self._seen = course.measured & np.roll(course.measured, 1)
        self._seen[course.first] = False

    def of_spots(self) -> Columns:
        course = self._course
        moved = squared(course.place - course.place[course.first].take(course.track, 0))
        return {
            "speed": ratio(self._step, self._took * self._seen).astype(np.float32),
            "squared_displacement": np.where(course.measured, moved, np.nan),
        }

    def of_tracks(self) -> Columns:
        course, seen = self._course, self._seen
        path, move = course.total(self._step), course.place[course.last] - course.place[course.first]
        frames = course.t[course.last] - course.t[course.first]
        sums = np.column_stack([frames, course.last - course.first, course.total(seen), path, move])
        directionality = self._directionality(sums)
        msd = {f"msd_{lag}": course.mean(self._squares(lag)) for lag in MSD_LAGS}
        growth = ratio(msd[f"msd_{MSD_LAGS[-1]}"], msd["msd_1"])
        directed = np.isfinite(directionality)
        return {
            "speed": ratio(course.total(self._step * seen), course.total(self._took * seen)),
            "path": path,
            "displacement": np.sqrt(squared(move)),
            "directionality": directionality,
            "joined_directionality": self._directionality(self._joined(sums)),
            **msd,
            "msd_exponent": np.log(np.where(directed & (growth > 0), growth, np.nan)) / np.log(MSD_LAGS[-1]),
        }

    def by_lag(self, counted: np.ndarray) -> Columns:
        """The mean squared displacement of the `counted` rows, at lags of up to half the longest track."""
        course = self._course
        longest = max(int((course.last - course.first).max(initial=0)) // 2, 1)
        lags = np.arange(1, longest + 1)
        if longest > _MOST_LAGS:
            lags = np.unique(np.geomspace(1, longest, _MOST_LAGS).round().astype(int))
        sums, pairs = np.zeros(len(lags)), np.zeros(len(lags), int)
        for n, lag in enumerate(lags.tolist()):
            squares = self._squares(lag)
            known = ~np.isnan(squares) & counted
            sums[n], pairs[n] = np.where(known, squares, 0).sum(dtype=float), np.count_nonzero(known)
        spans = lags * (course.calibration.interval_min or 1)
        return {"lag": spans[pairs > 0], "msd": ratio(sums, pairs)[pairs > 0], "pairs": pairs[pairs > 0]}

    def _directionality(self, sums: np.ndarray) -> np.ndarray:
        """From rows of frames, steps, steps that were seen, path length, and then the whole move."""
        frames, steps, seen, path = sums[:, :4].T
        well_seen = seen >= np.maximum(_SEEN_SHARE * steps, min(self._min_steps, 5))
        moves = path >= self._course.calibration.spacing[2]  # less than a pixel in all is rounding
        directed = (frames >= self._min_steps) & well_seen & moves
        return np.minimum(ratio(np.sqrt(squared(sums[:, 4:])), path * directed), 1)

    def _joined(self, sums: np.ndarray) -> np.ndarray:
        """A walker that divides may leave only short tracks, so each is lengthened by its short ancestors."""
        course, parent, short = self._course, self._course.tracks.parent, sums[:, 0] < self._min_steps
        mother = np.where((parent >= 0) & short[parent] & (course.daughters[parent] > 1), parent, -1)
        joined, tracks = sums * short[:, None], np.flatnonzero(short)
        ancestors = mother[tracks]
        while (going := (ancestors >= 0) & (joined[tracks, 0] < self._min_steps)).any():
            tracks, ancestors = tracks[going], ancestors[going]
            joined[tracks] += sums[ancestors]
            joined[tracks, 0] += 1
            ancestors = mother[ancestors]
        return joined

    @cached_property
    def _ticks(self) -> np.ndarray:
        """By row, a number that rises by one for each usual interval, and leaps from track to track."""
        course = self._course
        steps = np.rint(course.calibration.steps(0, np.arange(course.t.max(initial=0) + 1))).astype(np.int64)
        ticks = steps[course.t] + (course.track.astype(np.int64) << 32)
        return np.where(course.measured, ticks, -(np.arange(1, len(course) + 1) << 32))

    def _squares(self, lag: int) -> np.ndarray:
        """By row, the squared distance from where its cell was `lag` frames before, if it was seen in both."""
        course, ticks = self._course, self._ticks
        squares = np.full(len(course), np.nan, np.float32)
        if lag < len(course):
            moved = course.place[lag:] - course.place[:-lag]
            moved *= moved
            np.copyto(squares[lag:], sum(moved.T), where=ticks[lag:] - ticks[:-lag] == lag)
        return squares
