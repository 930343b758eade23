"""Zeiss's CZI files."""

import math
import struct
from typing import Any
from xml.etree.ElementTree import Element

import czifile
import imagecodecs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from tifffile import FileHandle

from organotrack.errors import UserError
from organotrack.movie.markup import parse_xml
from organotrack.movie.metadata import Metadata, pixel_size
from organotrack.movie.stack import RGB, Index, PagedStack, choose_position, damaged, too_large
from organotrack.movie.units import micrometres, minutes, moment

_POSITIONS = {"S": "scene", "B": "block", "V": "view", "I": "illumination", "R": "rotation", "H": "phase"}
_LZW, _ZSTD0, _ZSTD1 = 2, 5, 6
_MOST_COMPRESSION = 50_000
_SPARSEST_MOSAIC = 1000
"""The most pixels of a plane for each pixel that was recorded."""
_IMAGE = "Metadata/Information/Image"
_ENTRY = np.dtype(
    [
        ("schema", "S2"),
        ("type", "<i4"),
        ("offset", "<i8"),
        ("part", "<i4"),
        ("packing", "<i4"),
        ("rest", "V10"),
    ]
)
_SPAN = np.dtype([("axis", "S4"), ("start", "<i4"), ("size", "<i4"), ("at", "<f4"), ("stored", "<i4")])
_STARTS = "TCZMYX" + "".join(_POSITIONS)
_TILE = np.dtype(
    [
        ("offset", "i8"),
        ("plain", "?"),
        *((name, "i4") for name in ("type", "part", "packing", "height", "width", *_STARTS)),
    ]
)
"""A block of pixels, and where it starts along each axis. A plain one is a plane at full resolution."""


class CziStack(PagedStack):
    """A plane is one block of pixels, or a mosaic of them."""

    page_axes = 3

    def _inspect(self, position: int | None) -> None:
        self._file = self._held.enter_context(FileHandle(self.path))
        file = self._held.enter_context(czifile.CziFile(str(self.path), multifile=False))
        header, size = file.header, self._file.size
        places = header.directory_position, header.metadata_position, header.attachment_directory_position
        if not header.directory_position or max(places) >= size:
            raise damaged(self.path)
        tiles = self._read_directory(header.directory_position)
        if (tiles["part"] != header.file_part).any():
            self.notes = ("The recording goes on in other files, which are left out unless opened with it.",)
        tiles = tiles[tiles["plain"] & (tiles["part"] == header.file_part)]
        if not len(tiles):
            raise UserError(f"{self.path} holds no plain XY planes; export it from ZEN as OME-TIFF.")
        last = self._segment(tiles["offset"].max())
        if last.data_offset + last.data_size > size:
            raise damaged(self.path)
        xml = parse_xml(file.metadata(), self.path) if header.metadata_position else Element("none")
        scenes = tiles[list(_POSITIONS)].tolist()
        keys = sorted(set(scenes))
        chosen, self.positions = choose_position(self.path, _names(keys, xml), position)
        first_t, first_c = self._lay_out(tiles[[scene == keys[chosen] for scene in scenes]])
        stamps: list[float] = []
        if header.attachment_directory_position:
            lists = [each for each in file.attachment_directory if each.name == "TimeStamps"]
            stamps = (np.asarray(lists[0].data_segment().data()) / 60).tolist() if lists else []
        self.metadata = _read_metadata(xml, stamps, first_t, range(first_c, first_c + self.shape[1]))

    def _read_directory(self, position: int) -> np.ndarray:
        """As one table: czifile makes objects of each entry, which takes seconds for a long recording."""
        self._file.seek(position)
        name, length, count = struct.unpack("<16sq8xi124x", self._file.read(160))
        if name != b"ZISRAWDIRECTORY\0" or not 0 <= count * _ENTRY.itemsize <= length <= self._file.size:
            raise damaged(self.path)
        data, ends = self._file.read(length), [0]
        for _ in range(count):  # an entry's last field counts the spans that follow it
            ends.append(ends[-1] + _ENTRY.itemsize + _SPAN.itemsize * data[ends[-1] + _ENTRY.itemsize - 4])

        def records(dtype: np.dtype, starts: np.ndarray) -> np.ndarray:
            windows = sliding_window_view(np.frombuffer(data, np.uint8), dtype.itemsize)
            return windows[starts].view(dtype)[:, 0]

        starts, tiles = np.array(ends[:-1]), np.zeros(count, _TILE)
        entries, counts = records(_ENTRY, starts), (np.diff(ends) - _ENTRY.itemsize) // _SPAN.itemsize
        if (entries["schema"] != b"DV").any():
            raise damaged(self.path)
        for field in ("offset", "type", "part", "packing"):
            tiles[field] = entries[field]
        tiles["plain"] = True
        for n in range(counts.max()):
            rows = np.flatnonzero(counts > n)
            spans = records(_SPAN, starts[rows] + _ENTRY.itemsize + n * _SPAN.itemsize)
            for axis in np.unique(spans["axis"]).astype(str):
                along = spans["axis"] == axis.encode()
                at, span = rows[along], spans[along]
                if axis in _STARTS:
                    tiles[axis][at] = span["start"]
                if side := {"Y": "height", "X": "width"}.get(axis):
                    tiles[side][at] = span["size"]
                    tiles["plain"][at] &= (span["stored"] == span["size"]) | (span["stored"] == 0)
                else:
                    tiles["plain"][at] &= span["size"] == 1
        return tiles

    def _lay_out(self, tiles: np.ndarray) -> tuple[int, int]:
        """Gives the file's numbers for the first frame and channel."""
        places = np.array([tiles[axis] for axis in "TCZ"], np.int64)
        low = places.min(axis=1)
        self.shape = tuple((places.max(axis=1) - low + 1).tolist())
        absent = np.ones(self._count_pages(), bool)
        numbers = np.ravel_multi_index(tuple(places - low[:, None]), self.shape)
        absent[numbers] = False
        self.absent = absent.reshape(self.shape) if absent.any() else None
        # Where the stage follows the specimen, a lone tile moves from frame to frame, and is the whole plane.
        is_mosaic = len(tiles) > np.count_nonzero(~absent)
        for axis, side in (("Y", "height"), ("X", "width")):
            tiles[axis] = tiles[axis] - tiles[axis].min() if is_mosaic else 0
            self.shape += (int((tiles[axis].astype(np.int64) + tiles[side]).max()),)
        areas = tiles["height"].astype(float) * tiles["width"]
        least_bytes = (areas / np.where(tiles["packing"], _MOST_COMPRESSION, 1)).sum()
        if least_bytes > self._file.size or math.prod(self.shape[3:]) > areas.sum() * _SPARSEST_MOSAIC:
            raise too_large(self.path, self.shape)
        types = {np.dtype(czifile.czifile.PIXEL_TYPE[code]) for code in np.unique(tiles["type"]).tolist()}
        self.dtype = np.result_type(*(each.base for each in types))
        self.shape += max(each.shape for each in types)
        self.axes = "TCZYXS"[: len(self.shape)]
        self.colours = RGB if "S" in self.axes else ()
        order = np.lexsort((tiles["M"], numbers))
        self._numbers, self._tiles = numbers[order], tiles[order]
        return int(low[0]), int(low[1])

    def _segment(self, offset: int) -> Any:
        return czifile.czifile.Segment(self._file, int(offset)).data()

    def _page(self, number: int, index: Index) -> np.ndarray:
        page = np.zeros(self.shape[3:], self.dtype)
        tiles = self._tiles[slice(*self._numbers.searchsorted([number, number + 1]))]
        for offset, y, x, height, width in tiles[["offset", "Y", "X", "height", "width"]].tolist():
            pixels = _decode(self._segment(offset)).reshape(height, width, -1)
            page[y : y + height, x : x + width] = pixels if self.colours else pixels[..., 0]
        return page[index]


def _decode(segment: Any) -> np.ndarray:
    entry = segment.directory_entry
    if entry.compression not in (_LZW, _ZSTD0, _ZSTD1):
        return segment.data(resize=False)
    data, dtype = segment.data(raw=True), np.dtype(entry.dtype)
    # A header's first byte is its length. Its one field says that all low bytes precede all high bytes.
    header = data[: data[0]] if entry.compression == _ZSTD1 else b""
    size = math.prod(entry.stored_shape) * dtype.base.itemsize
    decode = imagecodecs.lzw_decode if entry.compression == _LZW else imagecodecs.zstd_decode
    plain = np.frombuffer(decode(data[len(header) :], out=size), np.uint8)
    if len(header) == 3 and header[2] & 1 and dtype.base.itemsize == 2:
        plain = plain.reshape(2, -1).T.ravel()
    pixels = plain.view(dtype.base).reshape(entry.stored_shape)
    return pixels[..., [2, 1, 0, 3][: dtype.shape[0]]] if dtype.shape else pixels


def _names(keys: list[tuple[int, ...]], xml: Element) -> list[str]:
    named = {
        ("scene", scene.get("Index")): scene.get("Name")
        for scene in xml.iterfind(f"{_IMAGE}/Dimensions/S/Scenes/Scene")
    }
    varies = [len(set(column)) > 1 for column in zip(*keys, strict=True)]
    return [
        ", ".join(
            named.get((word, str(value))) or f"{word} {value}"
            for word, value, wanted in zip(_POSITIONS.values(), key, varies, strict=True)
            if wanted
        )
        for key in keys
    ]


def _read_metadata(xml: Element, stamps: list[float], first_t: int, channels: range) -> Metadata:
    z, y, x = (
        micrometres(xml.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value"), "m")
        for axis in "ZYX"
    )
    names = [each.get("Name", "") for each in xml.iterfind(f"{_IMAGE}/Dimensions/Channels/Channel")]
    time = f"{_IMAGE}/Dimensions/T"
    stamps = stamps or [float(s) / 60 for s in xml.findtext(f"{time}/Positions/List/Offsets", "").split()]
    began = moment(xml.findtext(f"{time}/StartTime") or xml.findtext(f"{_IMAGE}/AcquisitionDateAndTime"))
    return Metadata(
        pixel_size(y, x),
        z,
        interval_min=minutes(xml.findtext(f"{time}/Positions/Interval/Increment"), "s"),
        channel_names=tuple(names[channels.start : channels.stop]),
        stamps_min=stamps[first_t:],
        start_min=began + (stamps[first_t] - stamps[0] if 0 <= first_t < len(stamps) else 0),
    )
