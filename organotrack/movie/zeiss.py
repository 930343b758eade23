"""Zeiss's CZI files."""

import math
from collections import defaultdict
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import czifile
import imagecodecs
import numpy as np

from organotrack.errors import UserError
from organotrack.movie.markup import parse_xml
from organotrack.movie.metadata import Metadata, pixel_size
from organotrack.movie.stack import RGB, Index, PagedStack, choose_position, damaged
from organotrack.movie.units import micrometres, minutes, moment

_POSITIONS = {"S": "scene", "B": "block", "V": "view", "I": "illumination", "R": "rotation", "H": "phase"}
_ZSTD0, _ZSTD1 = 5, 6
_IMAGE = "Metadata/Information/Image"


class _Tile(NamedTuple):
    order: int
    y: int
    x: int
    height: int
    width: int
    entry: Any


class CziStack(PagedStack):
    """A plane is one block of pixels, or a mosaic of them."""

    page_axes = 3

    def _inspect(self, position: int | None) -> None:
        file = self._held.enter_context(czifile.CziFile(str(self.path), multifile=False))
        header, size = file.header, self.path.stat().st_size
        places = header.directory_position, header.metadata_position, header.attachment_directory_position
        if not header.directory_position or max(places) >= size:
            raise damaged(self.path)
        entries = [entry for entry in file.subblock_directory if entry.file_part == header.file_part]
        if len(entries) < len(file.subblock_directory):
            self.notes = ("The recording goes on in other files, which are left out unless opened with it.",)
        last = max(entries, key=lambda entry: entry.file_position).data_segment()
        if last.data_offset + last.data_size > size:
            raise damaged(self.path)
        xml = parse_xml(file.metadata(), self.path) if header.metadata_position else Element("none")
        scenes = self._by_position(entries)
        keys = sorted(scenes)
        chosen, self.positions = choose_position(self.path, _names(keys, xml), position)
        first_t, first_c = self._lay_out(scenes[keys[chosen]])
        stamps: list[float] = []
        if header.attachment_directory_position:
            lists = [each for each in file.attachment_directory if each.name == "TimeStamps"]
            stamps = (np.asarray(lists[0].data_segment().data()) / 60).tolist() if lists else []
        self.metadata = _read_metadata(xml, stamps, first_t, range(first_c, first_c + self.shape[1]))

    def _by_position(self, entries: list[Any]) -> dict[tuple[int, ...], dict[tuple[int, ...], list[_Tile]]]:
        """The tiles at full resolution, by position and then by frame, channel and plane."""
        scenes: dict[tuple[int, ...], dict[tuple[int, ...], list[_Tile]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for entry in entries:
            axes = {axis.dimension: axis for axis in entry.dimension_entries}
            y, x = axes.pop("Y"), axes.pop("X")
            if (y.stored_size, x.stored_size) == (y.size, x.size) and all(a.size == 1 for a in axes.values()):
                start = defaultdict(int, {name: axis.start for name, axis in axes.items()})
                tile = _Tile(start["M"], y.start, x.start, y.size, x.size, entry)
                scenes[tuple(start[name] for name in _POSITIONS)][start["T"], start["C"], start["Z"]].append(
                    tile
                )
        if not scenes:
            raise UserError(f"{self.path} holds no plain XY planes; export it from ZEN as OME-TIFF.")
        return scenes

    def _lay_out(self, planes: dict[tuple[int, ...], list[_Tile]]) -> tuple[int, int]:
        """Gives the file's numbers for the first frame and channel."""
        tiles = [tile for each in planes.values() for tile in each]
        places = np.array(list(planes))
        low = places.min(axis=0)
        # Where the stage follows the specimen, a lone tile moves from frame to frame, and is the whole plane.
        is_mosaic = len(tiles) > len(planes)
        self._corner = (min(tile.y for tile in tiles), min(tile.x for tile in tiles)) if is_mosaic else None
        y, x = self._corner or (0, 0)
        height = max(tile.y * is_mosaic + tile.height for tile in tiles) - y
        width = max(tile.x * is_mosaic + tile.width for tile in tiles) - x
        types = {np.dtype(name) for name in {tile.entry.dtype for tile in tiles}}
        self.dtype = np.result_type(*(each.base for each in types))
        samples = max(each.shape for each in types)
        self.colours = RGB if samples else ()
        self.shape = (*(places.max(axis=0) - low + 1).tolist(), height, width, *samples)
        self.axes = "TCZYXS"[: len(self.shape)]
        absent = np.ones(self._count_pages(), bool)
        numbers = np.ravel_multi_index(tuple((places - low).T), self.shape[:3])
        absent[numbers] = False
        self.absent = absent.reshape(self.shape[:3]) if absent.any() else None
        self._tiles = dict(zip(numbers.tolist(), planes.values(), strict=True))
        return int(low[0]), int(low[1])

    def _page(self, number: int, index: Index) -> np.ndarray:
        page = np.zeros(self.shape[3:], self.dtype)
        for tile in sorted(self._tiles[number], key=lambda tile: tile.order):
            y, x = (tile.y - self._corner[0], tile.x - self._corner[1]) if self._corner else (0, 0)
            pixels = _decode(tile.entry).reshape(tile.height, tile.width, -1)
            page[y : y + tile.height, x : x + tile.width] = pixels if self.colours else pixels[..., 0]
        return page[index]


def _decode(entry: Any) -> np.ndarray:
    if entry.compression not in (_ZSTD0, _ZSTD1):
        return entry.data_segment().data()
    data, dtype = entry.data_segment().data(raw=True), np.dtype(entry.dtype)
    # A header's first byte is its length. Its one field says that all low bytes precede all high bytes.
    header = data[: data[0]] if entry.compression == _ZSTD1 else b""
    size = math.prod(entry.stored_shape) * dtype.base.itemsize
    plain = np.frombuffer(imagecodecs.zstd_decode(data[len(header) :], out=size), np.uint8)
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
