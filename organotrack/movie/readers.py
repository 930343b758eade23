"""Movies made of one image file, or of a folder of them."""

import math
import threading
from collections import OrderedDict
from pathlib import Path

import numpy as np

from organotrack.errors import UserError
from organotrack.files import reported
from organotrack.movie.axes import name_axes
from organotrack.movie.base import MAX_FRAME_PX, Movie, Shape
from organotrack.movie.names import Layout, listed
from organotrack.movie.stack import (
    MAX_FRAMES,
    PNG_SIGNATURE,
    PngStack,
    Stack,
    damaged,
    too_large,
)

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def open_stack(path: Path) -> Stack:
    with reported("read", path), path.open("rb") as file:
        start = file.read(8)
    if start.startswith(_TIFF_SIGNATURES):
        from organotrack.movie.tiff import TiffStack

        return TiffStack(path)
    if start == PNG_SIGNATURE:
        return PngStack(path)
    if not start:
        raise damaged(path)
    raise UserError(f"{path} is not a TIFF or PNG image; save it as a TIFF, for example with Fiji.")


class FileMovie(Movie):
    def __init__(self, path: Path, axes: str | None = None, plain: str | None = None) -> None:
        """`plain` is the axis that a plain stack stands for; with None such a stack is ambiguous."""
        stack = self.stack = open_stack(path)
        try:
            self._axes = name_axes(stack, axes, plain)
            lengths = dict(zip(self._axes, stack.shape, strict=True))
            colours = stack.colours if "S" in lengths else ()
            self._samples = len(colours) or lengths.get("S", 1)
            channels = lengths.get("C", 1) * self._samples
            self.shape = Shape(lengths.get("T", 1), channels, lengths.get("Z", 1), lengths["Y"], lengths["X"])
            if math.prod(self.shape.zyx) > MAX_FRAME_PX or self.shape.t > MAX_FRAMES:
                raise too_large(path, (self.shape.t, *self.shape.zyx))
        except BaseException:
            stack.close()
            raise
        self.dtype = stack.dtype
        self.calibration, notes = stack.metadata.calibration(self.shape.z)
        names = colours or stack.metadata.channel_names
        self.channel_names = names if len(names) == channels and any(names) else ()
        if lengths.get("R", 1) > 1:
            notes.append(f"The file holds {lengths['R']} stage positions; the first is used.")
        if len(stack.absent_pages):
            notes.append(f"The recording lacks {len(stack.absent_pages):,} planes; they read as black.")
            self.missing_frames = self._absent_frames()
        self.notes = (*stack.notes, *notes)

    def frame(self, t: int, channel: int = 0) -> np.ndarray:
        return self.stack.read(self._axes, self._place(t, channel))

    def plane(self, t: int, z: int, channel: int = 0) -> np.ndarray:
        return self.stack.read(self._axes, {**self._place(t, channel), "Z": range(self.shape.z)[z]})[0]

    def close(self) -> None:
        self.stack.close()

    def _place(self, t: int, channel: int) -> dict[str, int]:
        c, sample = divmod(range(self.shape.c)[channel], self._samples)
        return {"T": range(self.shape.t)[t], "C": c, "S": sample}

    def _absent_frames(self) -> frozenset[int]:
        axes = self._axes[: self.stack.page_axes]
        absent = np.zeros(self.stack.shape[: len(axes)], bool)
        absent.flat[self.stack.absent_pages] = True
        absent = absent[tuple(slice(1 if axis == "R" else None) for axis in axes)]
        frames = absent.all(axis=tuple(n for n, axis in enumerate(axes) if axis != "T"))
        return frozenset(np.flatnonzero(frames).tolist())


class FolderMovie(Movie):
    _MOST_OPEN = 8
    _FILES_CHECKED = 500
    _PLANES_CHECKED = 15_000
    """So many files and planes are checked on opening, spread over the movie; the rest when they are read."""

    def __init__(self, layout: Layout, first: FileMovie, file_axes: str | None) -> None:
        """`first` is one of the files, opened with `file_axes`; all the others must be like it."""
        self._files, self._first, self._file_axes = layout.files, first, file_axes
        self._open: OrderedDict[Path, FileMovie] = OrderedDict()
        self._lock = threading.Lock()
        frames, channels, self._z_files = layout.counts
        each = first.shape
        self.shape = Shape(frames, channels * each.c, self._z_files * each.z, each.y, each.x)
        if math.prod(self.shape.zyx) > MAX_FRAME_PX:
            raise too_large(first.stack.path.parent, self.shape.zyx)
        self.calibration, notes = first.stack.metadata.calibration(self.shape.z)
        names = layout.channel_names if channels > 1 else first.channel_names
        self.channel_names = names if len(names) == self.shape.c else ()
        self.missing_frames = frozenset(range(frames)) - {t for t, _, _ in self._files}
        self.notes = (*layout.notes, *first.stack.notes, *notes, *self._notes_on_holes(channels))

        paths = list(self._files.values())
        count = min(len(paths), self._FILES_CHECKED, self._PLANES_CHECKED // (each.c * each.z) + 2)
        dtypes = {first.dtype}
        for n in np.linspace(0, len(paths) - 1, count).round().astype(int):
            movie = self._open_file(paths[n])
            movie.close()
            dtypes.add(movie.dtype)
        self.dtype = np.result_type(*dtypes)  # some programs save each label image in the smallest type

    def frame(self, t: int, channel: int = 0) -> np.ndarray:
        parts = [self._read(t, channel, z, None) for z in range(self._z_files)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def plane(self, t: int, z: int, channel: int = 0) -> np.ndarray:
        return self._read(t, channel, *divmod(range(self.shape.z)[z], self._first.shape.z))

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1].close()

    def _read(self, t: int, channel: int, z_file: int, z: int | None) -> np.ndarray:
        each = self._first.shape
        c_file, c = divmod(range(self.shape.c)[channel], each.c)
        path = self._files.get((range(self.shape.t)[t], c_file, z_file))
        if path is None:
            return np.zeros(each.zyx if z is None else each.zyx[1:], self.dtype)
        with self._lock:  # a file in use is not in the cache, so that no other thread closes it
            movie = self._open.pop(path, None)
        movie = movie or self._open_file(path)
        try:
            pixels = movie.frame(0, c) if z is None else movie.plane(0, z, c)
        finally:
            self._keep(path, movie)
        return pixels.astype(np.result_type(self.dtype, pixels.dtype), copy=False)

    def _keep(self, path: Path, movie: FileMovie) -> None:
        with self._lock:
            if self._open.setdefault(path, movie) is not movie:
                movie.close()
            if len(self._open) > self._MOST_OPEN:
                self._open.popitem(last=False)[1].close()

    def _open_file(self, path: Path) -> FileMovie:
        movie = FileMovie(path, self._file_axes, "Z")
        if movie.shape != self._first.shape:
            movie.close()
            raise UserError(
                f"{path} is {_size(movie.shape)} but {self._first.stack.path.name} is "
                f"{_size(self._first.shape)}; all frames must have one size, so crop them or move it away."
            )
        return movie

    def _notes_on_holes(self, channels: int) -> list[str]:
        notes = []
        if self.missing_frames:
            frames = listed(sorted(self.missing_frames))
            notes.append(f"The files' numbering has holes; these frames, from 0, are missing: {frames}.")
        counts = np.bincount([t for t, _, _ in self._files])
        if partial := np.flatnonzero((counts > 0) & (counts < channels * self._z_files)).tolist():
            notes.append(
                f"These frames lack a plane's or channel's file, which reads as black: {listed(partial)}."
            )
        return notes


def _size(shape: Shape) -> str:
    lengths = [length for length in (shape.t, shape.c, shape.z) if length > 1]
    return " × ".join(map(str, [*lengths, shape.y, shape.x]))
