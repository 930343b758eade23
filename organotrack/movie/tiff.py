"""TIFF files: plain, ImageJ, OME and Micro-Manager."""

import logging
import math
import threading
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from organotrack.errors import UserError
from organotrack.movie.axes import MAX_CHANNELS
from organotrack.movie.metadata import read_metadata
from organotrack.movie.stack import MAX_PLANE_PX, MAX_PLANES, Stack, damaged, decoding, too_large

_MOST_COMPRESSION = 50_000
"""Above what any codec makes of an empty page."""
_HARMLESS = ("invalid data type", "shaped series", "parsing GDAL")
"""Errors that tifffile logs for whole files: a vendor's odd tag, a description copied from another image."""


class TiffStack(Stack):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        with decoding(path) as complaints:
            self._tiff = tifffile.TiffFile(path)
            try:
                self._inspect(complaints)
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        with self._lock:
            self._tiff.close()

    def pages(self, numbers: np.ndarray) -> np.ndarray:
        with self._lock, decoding(self.path):
            result = np.zeros((len(numbers), *self._series.keyframe.shape), self._series.dtype)
            self._tiff.filehandle.open()
            for number, out in zip(numbers.tolist(), result, strict=True):
                if self._offset is not None:
                    self._tiff.filehandle.seek(self._offset + number * out.nbytes)
                    stored = self._tiff.byteorder + out.dtype.char
                    self._tiff.filehandle.read_array(stored, out.size, out=out.reshape(-1))
                elif (page := self._series[number]) is not None:
                    file = page.parent.filehandle
                    was_closed = file.closed
                    file.open()
                    try:
                        page.asarray(out=out)
                    finally:
                        if was_closed:
                            file.close()
        return result

    def _inspect(self, complaints: list[logging.LogRecord]) -> None:
        ome = self._read_ome()
        tiff, first = self._tiff, self._tiff.pages.first
        most_bytes = tiff.filehandle.size * (1 if first.compression == 1 else _MOST_COMPRESSION)
        if first.size * first.bitspersample / 8 > most_bytes and first.size < 2**27:
            raise damaged(self.path)
        if first.size * first.bitspersample / 8 > most_bytes or math.prod(first.shaped[2:4]) > MAX_PLANE_PX:
            raise too_large(self.path, first.shape)
        len(tiff.pages)  # walks the chain of pages, and logs where it breaks
        series = self._series = tiff.series[0]
        self.page_size = series.keyframe.size
        self.shape, self.axes = series.get_shape(False), series.get_axes(False)
        if series.size // self.page_size > MAX_PLANES:
            raise too_large(self.path, series.shape)
        self._offset = None if series.is_multifile else series.dataoffset
        self._join_series()
        for record in complaints:
            if record.levelno >= logging.ERROR and not any(part in record.getMessage() for part in _HARMLESS):
                raise damaged(self.path)
        self._require_whole()
        if series.dtype.kind not in "buif" or not {"Y", "X"} <= set(self.axes.upper()):
            raise UserError(f"{self.path} holds no grey or colour image; save it as 8, 16 or 32 bits.")
        self.dtype = np.dtype(np.uint8) if series.dtype == bool else series.dtype
        self.spans_files = series.is_multifile
        self.metadata = read_metadata(tiff, ome)
        self._name_axes()

    def _read_ome(self) -> ElementTree.Element | None:
        """Parse the OME-XML, moving to the file that holds it if this one only points there."""
        if not self._tiff.ome_metadata:
            return None
        root = ElementTree.fromstring(self._tiff.ome_metadata)
        if (pointer := root.find("{*}BinaryOnly")) is not None:
            master = self.path.parent / Path(pointer.get("MetadataFile", "")).name
            if master.suffix.lower() not in (".tif", ".tiff") or not master.is_file():
                return None
            self._tiff.close()
            self._tiff = tifffile.TiffFile(master)
            root = ElementTree.fromstring(self._tiff.ome_metadata or "")
        # tifffile makes a list as long as these claim.
        claimed = 0
        for pixels in root.iterfind("{*}Image/{*}Pixels"):
            shape = tuple(int(pixels.get(f"Size{axis}", 1)) for axis in "TCZYX")
            counts = [
                int(data.get("PlaneCount") or data.get("NumPlanes") or 0)
                for data in pixels.iterfind("{*}TiffData")
            ]
            claimed += max([math.prod(shape[:3]), *counts])
            if claimed > MAX_PLANES:
                raise too_large(self.path, shape)
        return root

    def _join_series(self) -> None:
        """Take as one stack the images that a program appended one by one."""
        first, *others = (series for series in self._tiff.series if not series.keyframe.is_reduced)
        if not others:
            return
        if first.kind not in ("shaped", "generic", "uniform"):
            self.notes += (f"The file holds {len(others) + 1} images or positions; the first is used.",)
            return
        if any(series.shape != first.shape or series.dtype != first.dtype for series in others):
            raise UserError(f"The images in {self.path} differ in size or type; save them as one stack.")
        self.shape, self.axes = (len(others) + 1, *self.shape), "Q" + self.axes
        pages = [page for series in (first, *others) for page in series]
        self._series = tifffile.TiffPageSeries(pages, self.shape, first.dtype, self.axes, kind=first.kind)
        self._offset = None

    def _require_whole(self) -> None:
        series, count = self._series, math.prod(self.shape) // self.page_size
        if self._offset is not None:
            if self._offset + series.nbytes > self._tiff.filehandle.size:
                raise damaged(self.path)
            return
        pages = list(series)
        self.absent_pages = np.flatnonzero([page is None for page in pages])
        if len(self.absent_pages) and not self._tiff.is_micromanager:
            raise UserError(
                f"{self.path} lacks {len(self.absent_pages):,} of its {count:,} planes; "
                "copy it again, along with any other files of the same recording."
            )
        if len(pages) < count:
            raise damaged(self.path)
        for page in pages:
            if page is not None:
                end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
                if end > page.parent.filehandle.size:
                    raise damaged(Path(page.parent.filehandle.path))

    def _name_axes(self) -> None:
        series, page = self._series, self._series.keyframe
        axes = "".join(axis if axis in "TZCSRYX" else "Q" for axis in self.axes.upper())
        samples = self.shape[axes.index("S")] if "S" in axes else 1
        described = series.kind not in ("shaped", "generic", "uniform") or '"axes"' in page.description
        if page.planarconfig == 2 and page.software.startswith("tifffile") and not described:
            axes = axes.replace("S", "Q")  # tifffile stores any 3 or 4 planes as colours unless told not to
        elif samples >= 3 and page.photometric in (2, 6):
            self.colours = ("red", "green", "blue")
        self.axes = axes
        if series.kind == "imagej":
            lengths = dict(zip(axes, self.shape, strict=True))
            if lengths.get("C", 1) > MAX_CHANNELS and lengths["T"] == 1 and not self.metadata.channel_names:
                self.axes = axes.replace("C", "Q")  # what tifffile writes for a stack without axes
            has_z_step = self.metadata.z_step_um or self.metadata.z_step_px not in (None, 1.0)
            # ImageJ calls the images of any stack slices.
            self.z_may_be_time = self.metadata.interval_min is not None or not has_z_step
