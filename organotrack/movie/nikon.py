"""Nikon's ND2 files."""

import math

import nd2
import numpy as np

from organotrack.movie.metadata import Metadata, pixel_size
from organotrack.movie.stack import RGB, Index, PagedStack, choose_position, too_large
from organotrack.movie.units import minutes, positive

_JULIAN_DAY_OF_1970 = 2_440_587.5
_MOST_COMPRESSION = 1032


class Nd2Stack(PagedStack):
    def _inspect(self, position: int | None) -> None:
        # It is open only while it is read: the library maps it into memory, where what was read would stay.
        with nd2.ND2File(self.path) as self._file:
            sizes, stored = dict(self._file.sizes), self._file.attributes.sequenceCount
            self.axes = "".join("R" if axis == "P" else axis if axis in "TZCYXS" else "Q" for axis in sizes)
            self.shape, self.dtype = tuple(sizes.values()), self._file.dtype
            self.page_axes = sum(axis not in "CYXS" for axis in sizes)
            if math.prod(self.shape[self.page_axes :]) > self.path.stat().st_size * _MOST_COMPRESSION:
                raise too_large(self.path, self.shape)
            pages = np.arange(self._count_pages()).reshape(self.shape[: self.page_axes])
            self.absent = pages >= stored if stored < pages.size else None
            self.colours = RGB[::-1] if "S" in sizes else ()
            loops = {loop.type: loop.parameters for loop in self._file.experiment}
            points = getattr(loops.get("XYPosLoop"), "points", [])
            names = [point.name or "" for point in points]
            names = names if len(names) == sizes.get("P", 1) else [""] * sizes.get("P", 1)
            self.along_r, self.positions = choose_position(self.path, names, position)
            firsts = self._first_pages()
            period = minutes(getattr(loops.get("TimeLoop"), "periodMs", None), "ms")
            self.metadata = self._read_metadata(firsts[firsts < stored].tolist(), period)

    def _read_metadata(self, first_pages: list[int], period: float | None) -> Metadata:
        channels = self._file.metadata.channels
        if not channels:
            return Metadata(interval_min=period)
        volume = channels[0].volume
        x, y, z = (
            positive(size) if known else None
            for size, known in zip(volume.axesCalibration, volume.axesCalibrated, strict=True)
        )
        try:
            times = [self._file.frame_metadata(page).channels[0].time for page in first_pages]  # type: ignore[union-attr]
        except IndexError:  # a file without stamps
            times = []
        days = times[0].absoluteJulianDayNumber - _JULIAN_DAY_OF_1970 if times else 0
        return Metadata(
            pixel_size(y, x),
            z,
            interval_min=period,
            channel_names=tuple(each.channel.name for each in channels),
            stamps_min=[time.relativeTimeMs / 60_000 for time in times],
            start_min=days * 1440 if days > 0 else math.nan,
        )

    def _block(self, index: Index) -> np.ndarray:
        with self._file:
            return super()._block(index)

    def _page(self, number: int, index: Index) -> np.ndarray:
        return self._file.read_frame(number).reshape(self.shape[self.page_axes :])[index].copy()
