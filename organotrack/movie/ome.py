"""Where the planes of a long OME-TIFF lie, by its XML alone.

tifffile visits the header of every plane before it gives one, which takes minutes for a long recording.
"""

import math
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from tifffile import TiffFile

from organotrack.movie.stack import damaged

LONG_PLANES = 2000
_FILES_CHECKED = 500
_DESCRIPTION = 270


class OmePlanes:
    """The grey planes of one image. Its files are open only while they are read."""

    def __init__(self, image: Element, files: dict[str, Path]) -> None:
        """`files` is what `files_of_long` gave."""
        (pixels,) = image.findall("{*}Pixels")
        self.axes = pixels.attrib["DimensionOrder"][::-1]
        self.shape = tuple(int(pixels.attrib[f"Size{axis}"]) for axis in self.axes)
        self._paths = list(dict.fromkeys(files.values()))
        index = {path: n for n, path in enumerate(self._paths)}
        file_of = {name: index[path] for name, path in files.items()}
        slow, middle, fast = (f"First{axis}" for axis in self.axes[:3])
        _, middles, fasts = self.shape[:3]
        count = math.prod(self.shape[:3])
        self._file, self._page = np.full(count, -1, np.int32), np.zeros(count, np.int32)
        for data in pixels.iterfind("{*}TiffData"):
            get = data.get
            start = (int(get(slow, 0)) * middles + int(get(middle, 0))) * fasts + int(get(fast, 0))
            # Without a count it is one page if that is named, and else all of the file's.
            planes = int(get("PlaneCount") or get("NumPlanes") or (1 if get("IFD") else count))
            file, page = file_of[_file_name(data)], int(get("IFD", 0))
            if planes == 1 and 0 <= start < count:
                self._file[start], self._page[start] = file, page
            elif 0 <= start < count:
                stop = min(start + planes, count)
                self._file[start:stop], self._page[start:stop] = file, page + np.arange(stop - start)
        self.is_whole = bool((self._file >= 0).all())
        self._closed_file = lru_cache(128)(_closed_file)

    def require_room(self, plane_bytes: int) -> None:
        """A file of uncompressed planes that was cut short is too small for them."""
        pages = np.bincount(self._file, minlength=len(self._paths))
        for n in range(0, len(pages), len(pages) // _FILES_CHECKED + 1):
            if self._paths[n].stat().st_size < int(pages[n]) * plane_bytes:
                raise damaged(self._paths[n])

    def read(self, number: int, dtype: np.dtype) -> np.ndarray:
        path = self._paths[self._file[number]]
        tiff = self._closed_file(path)
        tiff.filehandle.open()
        try:
            page = tiff.pages[int(self._page[number])]
            if page.shape != self.shape[3:] or not all(page.databytecounts):
                raise damaged(path)
            return page.asarray().astype(dtype, casting="safe", copy=False)
        finally:
            tiff.filehandle.close()


def files_of_long(root: Element, tiff: TiffFile) -> dict[str, Path]:
    """By their names in the XML, the files of a long recording of plain grey planes; none for any other."""
    every, own = root.findall("{*}Image/{*}Pixels"), Path(tiff.filehandle.path)
    if (
        sum(math.prod(int(pixels.get(f"Size{axis}", 1)) for axis in "TCZ") for pixels in every) < LONG_PLANES
        or tiff.is_micromanager  # it has an index of its own
        or any(
            each.get("Namespace", "").endswith("modulo")
            for each in root.iterfind("{*}StructuredAnnotations/*")
        )
        or any(
            (int(each.attrib["SizeY"]), int(each.attrib["SizeX"])) != tiff.pages.first.shape for each in every
        )
    ):
        return {}
    names = {_file_name(data) for pixels in every for data in pixels.iterfind("{*}TiffData")}
    if len(names) == 1:  # it may have been renamed
        return {names.pop(): own}
    files = {name: own.parent / name if name else own for name in sorted(names)}
    return files if all(path.is_file() for path in files.values()) else {}


def forget_description(tiff: TiffFile) -> None:
    """Each file of a set may repeat the XML of the whole, at tens of megabytes."""
    page = tiff.pages.first
    if page.is_ome:
        page.description = ""
        del page.tags[_DESCRIPTION]


def _file_name(data: Element) -> str:
    return data[0].get("FileName", "") if len(data) else ""


def _closed_file(path: Path) -> TiffFile:
    """It remembers where the pages that it has passed begin."""
    with TiffFile(path) as tiff:
        forget_description(tiff)
        return tiff
