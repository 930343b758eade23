"""Movies made of many files: side by side, or one after another."""

import math
import threading
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from organotrack.errors import UserError
from organotrack.movie.base import Movie, Shape
from organotrack.movie.kinds import IMAGE_SUFFIXES
from organotrack.movie.names import Layout, listed
from organotrack.movie.readers import FileMovie, require_within_limits


class _Pool:
    """Keeps the last few movies open."""

    _MOST_OPEN = 8

    def __init__(self) -> None:
        self._open: OrderedDict[Path, Movie] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def use(self, path: Path, opener: Callable[[], Movie]) -> Iterator[Movie]:
        with self._lock:  # a movie in use is not in the pool, so that no other thread closes it
            movie = self._open.pop(path, None)
        movie = movie or opener()
        try:
            yield movie
        finally:
            with self._lock:
                if self._open.setdefault(path, movie) is not movie:
                    movie.close()
                if len(self._open) > self._MOST_OPEN:
                    self._open.popitem(last=False)[1].close()

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1].close()


class FolderMovie(Movie):
    """Files of one shape, laid out along frames, channels and planes."""

    _FILES_CHECKED = 100
    _VENDOR_FILES_CHECKED = 10
    _PLANES_CHECKED = 1000
    """So many files and planes are checked on opening, spread over the movie; the rest when they are read."""

    def __init__(
        self, layout: Layout, first: FileMovie, open_file: Callable[[Path], FileMovie], checked: bool = True
    ) -> None:
        """`first` is what `open_file` made of one of the files; all the others must be like it."""
        self.files, self._first, self._opener, self._pool = layout.files, first, open_file, _Pool()
        frames, channels, self._z_files = layout.counts
        each = first.shape
        self.shape = Shape(frames * each.t, channels * each.c, self._z_files * each.z, each.y, each.x)
        require_within_limits(self.shape, first.stack.path.parent)
        self.metadata = first.metadata if frames == 1 else replace(first.metadata, stamps_min=())
        self.calibration, notes = self.metadata.calibration(self.shape.t, self.shape.z)
        names = layout.channel_names if channels > 1 else first.channel_names
        self.channel_names = names if len(names) == self.shape.c else ()
        self.missing_frames = first.missing_frames | set(range(frames)) - {t for t, _, _ in self.files}
        self.reader_notes = (*layout.notes, *first.reader_notes, *self._notes_on_holes(channels))
        self.notes = (*self.reader_notes, *notes)
        self.positions, self.first_number = layout.positions or first.positions, layout.numbers.get(0, 0)
        counted = "".join(axis for axis, count in zip("TCZ", layout.counts, strict=True) if count > 1)
        self.axes = counted + "".join(axis for axis in first.axes if axis not in counted)

        paths = list(self.files.values())
        most = (
            self._FILES_CHECKED if paths[0].suffix.lower() in IMAGE_SUFFIXES else self._VENDOR_FILES_CHECKED
        )
        count = min(len(paths), most, self._PLANES_CHECKED // (each.t * each.c * each.z) + 2) * checked
        dtypes = {first.dtype}
        for n in np.linspace(0, len(paths) - 1, count).round().astype(int):
            with closing(self._open_file(paths[n])) as movie:
                dtypes.add(movie.dtype)
        self.dtype = np.result_type(*dtypes)  # some programs save each label image in the smallest type

    def frame(self, t: int, channel: int = 0) -> np.ndarray:
        parts = [self._read(t, channel, z, None) for z in range(self._z_files)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def plane(self, t: int, z: int, channel: int = 0) -> np.ndarray:
        return self._read(t, channel, *divmod(range(self.shape.z)[z], self._first.shape.z))

    def close(self) -> None:
        self._pool.close()

    def _read(self, t: int, channel: int, z_file: int, z: int | None) -> np.ndarray:
        each = self._first.shape
        t_file, t = divmod(range(self.shape.t)[t], each.t)
        c_file, c = divmod(range(self.shape.c)[channel], each.c)
        path = self.files.get((t_file, c_file, z_file))
        if path is None:
            return np.zeros(each.zyx if z is None else each.zyx[1:], self.dtype)
        with self._pool.use(path, partial(self._open_file, path)) as movie:
            return _widened(movie.frame(t, c) if z is None else movie.plane(t, z, c), self.dtype)

    def _open_file(self, path: Path) -> FileMovie:
        movie = self._opener(path)
        if movie.shape != self._first.shape:
            movie.close()
            raise UserError(
                f"{path} is {_size(movie.shape)} but {self._first.stack.path.name} is "
                f"{_size(self._first.shape)}; all frames must have one size, so crop them or move it away."
            )
        return movie

    def _notes_on_holes(self, channels: int) -> list[str]:
        notes = []
        if holes := sorted(self.missing_frames - self._first.missing_frames):
            notes.append(
                f"The files' numbering has holes; these frames, from 0, are missing: {listed(holes)}."
            )
        counts = np.bincount([t for t, _, _ in self.files])
        if partly := np.flatnonzero((counts > 0) & (counts < channels * self._z_files)).tolist():
            notes.append(
                f"These frames lack a plane's or channel's file, which reads as black: {listed(partly)}."
            )
        return notes


class Part(NamedTuple):
    path: Path
    open: Callable[[], Movie]


class JoinedMovie(Movie):
    """The parts of an acquisition that was restarted, or saved in pieces, one after another."""

    def __init__(self, parts: Sequence[Part], notes: Sequence[str] = ()) -> None:
        self._pool, known = _Pool(), []
        for part in parts:
            with closing(part.open()) as movie:
                known.append((part, movie))
            _require_alike(*known[0], part, movie)
        by_clock = sorted(known, key=lambda each: each[1].metadata.start_min)
        self.is_dated = all(_end(a) < b.metadata.start_min for (_, a), (_, b) in pairwise(by_clock))
        """Whether the files say when they were taken, and so give the parts' order and the pauses."""
        self._parts, movies = zip(*(by_clock if self.is_dated else known), strict=True)
        first = movies[0]
        *self.starts, frames = accumulate((movie.shape.t for movie in movies), initial=0)
        self.shape = Shape(frames, first.shape.c, *first.shape.zyx)
        require_within_limits(self.shape, parts[0].path.parent)
        self.dtype = np.result_type(*(movie.dtype for movie in movies))
        self.channel_names, self.positions, self.axes = first.channel_names, first.positions, first.axes
        self.missing_frames = frozenset(
            start + t for start, movie in zip(self.starts, movies, strict=True) for t in movie.missing_frames
        )
        self.metadata = replace(first.metadata, stamps_min=self._stamps(movies))
        self.calibration, on_calibration = self.metadata.calibration(frames, first.shape.z)
        order = [f"{part.path.name} from frame {t}" for part, t in zip(self._parts, self.starts, strict=True)]
        self.reader_notes = (
            *notes,
            f"The movie is joined from {len(parts)} parts: {listed(order)}.",
            *dict.fromkeys(
                f"{part.path.name}: {note}" for part, movie in known for note in movie.reader_notes
            ),
        )
        if self.calibration.interval_min and not self.is_dated:
            self.reader_notes += (
                "The files do not say how long the pauses were; each counts as one interval.",
            )
        self.notes = (*self.reader_notes, *on_calibration)

    def frame(self, t: int, channel: int = 0) -> np.ndarray:
        with self._at(t) as (movie, own):
            return _widened(movie.frame(own, channel), self.dtype)

    def plane(self, t: int, z: int, channel: int = 0) -> np.ndarray:
        with self._at(t) as (movie, own):
            return _widened(movie.plane(own, z, channel), self.dtype)

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _at(self, t: int) -> Iterator[tuple[Movie, int]]:
        t = range(self.shape.t)[t]
        n = bisect_right(self.starts, t) - 1
        with self._pool.use(*self._parts[n]) as movie:
            yield movie, t - self.starts[n]

    def _stamps(self, movies: Sequence[Movie]) -> list[float]:
        stamps: list[float] = []
        usual = next(filter(None, (movie.calibration.interval_min for movie in movies)), math.nan)
        for movie in movies:
            own = movie.calibration.minutes(range(movie.shape.t))
            own = own if movie.calibration.interval_min else np.r_[0, usual * np.arange(1, movie.shape.t)]
            begins = stamps[-1] + usual if stamps else 0.0
            if self.is_dated:
                begins = movie.metadata.start_min - movies[0].metadata.start_min
            stamps += (begins + own).tolist()
        return stamps


def _end(movie: Movie) -> float:
    """Of a time-lapse with no interval it is unknown, and NaN."""
    return movie.metadata.start_min + (
        float(movie.calibration.minutes(movie.shape.t - 1)) if movie.shape.t > 1 else 0
    )


def _require_alike(one: Part, first: Movie, other: Part, movie: Movie) -> None:
    sizes = [_size(Shape(1, each.shape.c, *each.shape.zyx)) for each in (first, movie)]
    voxels, names = (first.calibration.voxel_um, movie.calibration.voxel_um), first.channel_names
    if (first.shape.c, first.shape.zyx) != (movie.shape.c, movie.shape.zyx):
        cause = f"frames are {sizes[0]} and {sizes[1]}"
    elif voxels[0] and voxels[1] and not np.allclose(voxels[0], voxels[1], rtol=0.01, atol=0):
        cause = "voxel sizes differ"
    elif names != movie.channel_names and sorted(names) == sorted(movie.channel_names):
        cause = "channels are in another order"
    else:
        return
    raise UserError(f"{one.path} and {other.path.name} cannot be one movie: their {cause}; open each alone.")


def _widened(pixels: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return pixels.astype(np.result_type(dtype, pixels.dtype), copy=False)


def _size(shape: Shape) -> str:
    return " × ".join(map(str, shape.lengths))
