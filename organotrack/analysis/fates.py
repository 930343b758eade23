"""Generations, cycles, fates and clones. What was not seen is censored or unknown, never guessed."""

import numpy as np

from organotrack.analysis.course import Columns, Course, ratio
from organotrack.lineage.graph import Mark

FATES = ("divided", "died", "shed", "left view", "movie ended", "merged", "lost")
DIVIDED, DIED, SHED, LEFT_VIEW, MOVIE_ENDED, MERGED, LOST = range(len(FATES))


class Fates:
    """Its attributes go by track."""

    def __init__(self, course: Course) -> None:
        self._course, parent, last = course, course.tracks.parent, course.last
        marks, t = course.marks[last], course.t[last]
        self.fate = np.select(
            [
                course.daughters > 1,
                course.daughters == 1,
                marks & Mark.DIED.value > 0,
                marks & Mark.SHED.value > 0,
                t >= course.frames.stop - 1,
                (marks & Mark.LEFT_VIEW.value > 0) | course.scope.at_border(t, course.pixels[last]),
            ],
            [DIVIDED, MERGED, DIED, SHED, MOVIE_ENDED, LEFT_VIEW],
            LOST,
        )
        self.divides = self.fate == DIVIDED
        self.born = (parent >= 0) & self.divides[parent]
        self.birth = np.where(self.born, course.time[last[parent]], np.nan)
        """The time of its mother's last frame, so that a cycle runs from like to like."""
        self.generation = course.handed_down(self.born)
        self.from_start = (course.t[course.first[parent < 0]] <= course.frames.start)[course.tracks.tree]
        self.cycle = np.where(self.divides, course.time[last] - self.birth, np.nan)
        self.at_end = t >= course.frames.stop - 1
        self.clone_size = course.handed_up(self.at_end)

    def of_spots(self) -> Columns:
        course, track = self._course, self._course.track
        division = np.where(self.divides, course.time[course.last], np.nan)
        clone_size, tree = np.zeros(len(course), np.int32), course.tracks.tree[track]
        for rows in course.by_frame.values():
            _, which, counts = np.unique(tree[rows], return_inverse=True, return_counts=True)
            clone_size[rows] = counts[which]
        return {
            "generation": self.generation.astype(np.int32)[track],
            "divisions_since_start": self._since_start().astype(np.float32)[track],
            "age": (course.time - self.birth[track]).astype(np.float32),
            "time_to_division": (division[track] - course.time).astype(np.float32),
            "clone_size": clone_size,
        }

    def of_tracks(self) -> Columns:
        course = self._course
        began, ended = course.time[course.first], course.time[course.last]
        return {
            "duration": ended - began,
            "generation": self.generation,
            "divisions_since_start": self._since_start(),
            "fate": self.fate,
            "birth_seen": self.born,
            "cycle": self.cycle,
            "cycle_censored": np.isnan(self.cycle),
            "cycle_at_least": ended - np.where(self.born, self.birth, began),
            "clone_size": self.clone_size,
        }

    def of_lineages(self) -> Columns:
        course, tree = self._course, self._course.tracks.tree
        roots = np.flatnonzero(course.tracks.parent < 0)

        def count(values: np.ndarray) -> np.ndarray:
            return np.bincount(tree, values, len(roots)).astype(np.int64)

        def most(values: np.ndarray) -> np.ndarray:
            found = np.zeros(len(roots), values.dtype)
            np.maximum.at(found, tree, values)
            return found

        first_t, last_t = course.t[course.first[roots]], most(course.t[course.last])
        whole = np.isfinite(self.cycle)
        lost = count(np.isin(self.fate, (LEFT_VIEW, MERGED, LOST)))
        return {
            "first_t": first_t,
            "last_t": last_t,
            "duration": course.clock(last_t) - course.clock(first_t),
            "tracks": np.bincount(tree, minlength=len(roots)),
            "divisions": count(self.divides),
            "generations": most(self.generation),
            "clone_size": self.clone_size[roots],
            "deaths": count(self.fate == DIED),
            "shed": count(self.fate == SHED),
            "cells_lost": lost,
            "complete": self.from_start[roots] & (lost == 0),
            "mean_cycle": ratio(np.bincount(tree[whole], self.cycle[whole], len(roots)), count(whole)),
        }

    def _since_start(self) -> np.ndarray:
        return np.where(self.from_start, self.generation, np.nan)
