"""What movie many files make: a folder's, or those that a user picked."""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from organotrack.errors import UserError
from organotrack.movie.axes import AmbiguousAxes, ambiguous
from organotrack.movie.base import Movie
from organotrack.movie.channels import signal_channel
from organotrack.movie.combined import FolderMovie, JoinedMovie, Part
from organotrack.movie.kinds import TIFF_SUFFIXES, open_stack
from organotrack.movie.names import Layout, Place, arrange, in_natural_order, listed, role_of
from organotrack.movie.readers import FileMovie
from organotrack.movie.stack import Stack

Opened = TypeVar("Opened", Stack, FileMovie)

_MOST_TRIED = 20
_SEAMS_CHECKED = 3
_JOIN_THEM = "open one of them or, if they are one recording, give them all"


class Files:
    def __init__(
        self, paths: list[Path], axes: str | None, position: int | None, picked: bool, lenient: bool
    ) -> None:
        """Files that a user `picked` are one movie, in their order, whatever their names and looks."""
        self._paths, self._axes, self._position = paths, axes, position
        self._picked, self._lenient = picked, lenient
        self._folder = paths[0].parent
        self._notes: list[str] = []
        self._whole: Stack | None = None
        """The one recording that all the files make, left open since a long one is slow to open."""

    def open(self, notes: Sequence[str] = ()) -> Movie:
        self._notes += notes
        if sets := self._sets():
            if self._whole:
                return self._join([Part(sets[0], partial(FileMovie, self._whole, self._axes))])
            return self._join(
                [Part(path, partial(FileMovie, path, self._axes, None, self._position)) for path in sets]
            )
        if self._picked and self._holds_time(self._look(self._paths), []):
            return self._time_lapses()
        layout = arrange(self._paths, self._axes)
        stack = self._look(_first_files(layout))
        if self._holds_time(stack, _counted(layout)):
            return self._time_lapses()
        if layout.positions and self._position:
            layout = arrange(self._paths, self._axes, self._position)
        layout.notes += self._notes
        return self._side_by_side(layout, "T")

    def _look(self, paths: list[Path]) -> Stack:
        return _first_that_opens(paths, open_stack, self._lenient)

    def _sets(self) -> list[Path]:
        """If the files name each other, as OME-TIFFs do, one of each set."""
        found: list[Path] = []
        strays: list[Path] = []
        waiting = list(self._paths)
        while (
            waiting
            and len(strays) < 3
            and len(self._paths) > 1
            and waiting[0].suffix.lower() in TIFF_SUFFIXES
        ):
            try:
                stack = open_stack(waiting[0])
                members = {waiting[0].with_name(name) for name in stack.files}
                if not self._position and members.issuperset(self._paths):
                    self._whole = stack
                else:
                    stack.close()
            except UserError:
                if ".ome." in waiting[0].name.lower() and not self._lenient:
                    raise
                members = set()
            (found if members else strays).append(waiting[0])
            waiting = [path for path in waiting[1:] if path not in members] if members else waiting[1:]
        if found and self._picked:
            return sorted([*found, *strays, *waiting], key=self._paths.index)
        if found and strays + waiting:
            names = [path.name for path in strays + waiting]
            self._notes.append(f"Passed over files that are no part of the recording: {listed(names)}.")
        return found

    def _holds_time(self, stack: Stack, counted: list[str]) -> bool:
        """Whether each file is a time-lapse. Given axes may make its frames planes, or its planes frames."""
        lengths = dict(zip(stack.axes, stack.shape, strict=True))
        says_so = lengths.get("T", 1) > 1
        if not self._axes:
            return says_so
        if "T" not in self._axes or (says_so and (len(self._paths) == 1 or lengths.get("Z", 1) > 1)):
            return "T" in self._axes
        stored = sum(
            length > 1 and axis not in "YXRS" for axis, length in zip(stack.axes, stack.shape, strict=True)
        )
        return stored > len(set(self._axes) - {*"TYXS", *counted})

    def _side_by_side(self, layout: Layout, outside: str = "") -> FolderMovie:
        """`outside` is an axis that does not lie within the files, though their names may not count it."""
        axes = self._axes and "".join(axis for axis in self._axes if axis not in (outside, *_counted(layout)))
        position = None if layout.positions else self._position
        opener = partial(FileMovie, axes=axes, plain="Z", position=position)
        paths = _first_files(layout)
        try:
            first = _first_that_opens(paths, opener, self._lenient)
        except AmbiguousAxes as error:
            cause = f"{paths[0]} does not say which of its images are planes and which are channels"
            raise ambiguous(cause, [outside + choice for choice in error.choices]) from None
        return FolderMovie(layout, first, opener, checked=not self._lenient)

    def _time_lapses(self) -> Movie:
        """Files that each hold frames are parts, unless their names make them channels, planes or positions."""
        numbers = _part_numbers(self._paths)
        try:
            layout = None if numbers else arrange(self._paths, self._axes, self._position, lapses=True)
        except UserError:
            if not self._picked:
                raise
            layout = None
        if layout and (layout.positions or set(_counted(layout)) - {"T"}):
            by_part: dict[int, dict[Place, Path]] = defaultdict(dict)
            for (t, c, z), path in sorted(layout.files.items()):
                by_part[layout.numbers[t]][0, c, z] = path
            numbers = list(by_part)
            layouts = [
                Layout(files, layout.channel_names, [], layout.positions) for files in by_part.values()
            ]
            parts = [Part(min(each.files.values()), partial(self._side_by_side, each)) for each in layouts]
        else:
            paths = self._paths if self._picked or layout is None else list(layout.files.values())
            numbers = numbers or (list(layout.numbers.values()) if layout else [])
            if len(paths) > 1 and not numbers and not self._picked:
                raise UserError(f"Each file in {self._folder} is a time-lapse of its own; {_JOIN_THEM}.")
            parts = [Part(path, partial(FileMovie, path, self._axes, None, self._position)) for path in paths]
        if layout and (not self._picked or layout.positions or len(parts) < len(self._paths)):
            self._notes += [note for note in layout.notes if note.startswith("Passed over")]
        return self._join(parts, numbers)

    def _join(self, parts: list[Part], numbers: Sequence[int] = ()) -> Movie:
        if len(parts) == 1:
            movie = parts[0].open()
            movie.notes += tuple(self._notes)
            return movie
        joined = JoinedMovie(parts, self._notes)
        if self._picked or self._lenient:
            return joined
        steps, lengths = np.diff(numbers), np.diff(joined.starts)
        with closing(joined):  # it opens its parts again when it is read
            if len(steps) and not (joined.is_dated or (steps == 1).all() or (steps == lengths).all()):
                raise UserError(
                    f"The time-lapses in {self._folder} are numbered {listed(list(numbers))}, so a part may be "
                    f"missing; {_JOIN_THEM}."
                )
            if not all(_goes_on(joined, t) for t in joined.starts[1 : _SEAMS_CHECKED + 1]):
                raise UserError(
                    f"The time-lapses in {self._folder} seem to show different cells; {_JOIN_THEM}."
                )
        return joined


def _first_that_opens(paths: list[Path], opener: Callable[[Path], Opened], lenient: bool) -> Opened:
    """Closed again."""
    errors = []
    for path in paths[: _MOST_TRIED if lenient else 1]:
        try:
            with closing(opener(path)) as opened:
                return opened
        except UserError as error:
            errors.append(error)
    raise errors[0]


def _first_files(layout: Layout) -> list[Path]:
    return [layout.files[place] for place in heapq.nsmallest(_MOST_TRIED, layout.files)]


def _counted(layout: Layout) -> list[str]:
    return [axis for axis, count in zip("TCZ", layout.counts, strict=True) if count > 1]


def _part_numbers(paths: list[Path]) -> list[int]:
    """For names such as run, run001, run002, or run, run(1), whose first has no number; else none."""
    first, *others = (path.stem.lower().removesuffix(".ome") for path in in_natural_order(paths))
    found = [re.fullmatch(rf"{re.escape(first)}([ _(-]*[a-z]*[ _-]?)([0-9]+)\)?", name) for name in others]
    numbers = [int(match[2]) for match in found if match and role_of(match[1]) in ("", "T")]
    return [numbers[0] - 1, *numbers] if numbers and len(numbers) == len(others) else []


def _goes_on(movie: Movie, t: int) -> bool:
    """False if frame `t` is far less like the frame before it than that one is like its own forerunner."""
    if t < 2 or movie.missing_frames & {t - 2, t - 1, t}:
        return True
    channel, step = signal_channel(movie), max(movie.shape.y, movie.shape.x) // 256 + 1
    planes = np.array(
        [movie.plane(each, movie.shape.z // 2, channel)[::step, ::step] for each in (t - 2, t - 1, t)]
    )
    values = np.nan_to_num(planes.reshape(3, -1).astype(float), posinf=0, neginf=0)
    if values.shape[1] < 1000 or not values.std(axis=1).all():
        return True
    within, across = np.corrcoef(values).diagonal(1)
    return bool(within < 0.3 or across > within / 3)
