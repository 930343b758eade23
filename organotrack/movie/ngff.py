"""OME-Zarr images, plates and converted collections."""

import json
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from organotrack.errors import UserError
from organotrack.movie.metadata import Metadata, pixel_size
from organotrack.movie.stack import Index, Stack, choose_position
from organotrack.movie.units import micrometres, minutes

_PLAIN_CODECS = {
    *("blosc", "zstd", "zlib", "gzip", "bz2", "lzma", "lz4", "shuffle", "delta", "bitround", "packbits"),
    *("fixedscaleoffset", "quantize", "crc32", "crc32c", "adler32", "fletcher32", "vlen-utf8", "vlen-bytes"),
    *("bytes", "transpose", "sharding_indexed"),
}


def require_plain_codecs(array: zarr.Array, path: Path) -> None:
    """An array may name any installed codec, and one of them, "pickle", would run the file's code."""
    described = json.loads(json.dumps(array.metadata.to_dict(), default=str))
    waiting = [described.get(part) for part in ("filters", "compressor", "codecs")]
    while waiting:
        entry = waiting.pop()
        if isinstance(entry, list):
            waiting += entry
        elif isinstance(entry, dict):
            name = str(entry.get("id") or entry.get("name")).removeprefix("numcodecs.")
            if name not in _PLAIN_CODECS:
                raise UserError(
                    f"{path} is packed with {name!r}, which is not read; save it with Blosc or Zstd."
                )
            waiting += [entry.get("configuration", {}).get(part) for part in ("codecs", "index_codecs")]


class ZarrStack(Stack):
    def _inspect(self, position: int | None) -> None:
        root: Any = zarr.open(store=zarr.storage.LocalStore(self.path, read_only=True), mode="r")
        places = _images(root) if isinstance(root, zarr.Group) else [""]
        if not places:
            raise UserError(f"{self.path} is a Zarr folder without an OME-Zarr image.")
        chosen, self.positions = choose_position(self.path, places, position)
        node: Any = root[places[chosen]] if places[chosen] else root
        if isinstance(node, zarr.Group):
            pyramid = _facts(node)["multiscales"][0]
            self._array: Any = node[pyramid["datasets"][0]["path"]]
            self._describe(pyramid, _facts(node).get("omero", {}))
        else:
            self._array, self.axes = node, "Q" * (node.ndim - 2) + "YX"
        require_plain_codecs(self._array, self.path)
        self.shape, self.dtype = self._array.shape, self._array.dtype.newbyteorder("=")
        if self.dtype == bool:
            self.dtype = np.dtype(np.uint8)

    def _describe(self, pyramid: dict[str, Any], omero: dict[str, Any]) -> None:
        # Before version 0.3 the axes are always these five, and before 0.4 they are bare names.
        axes: list[Any] = [
            {"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")
        ]
        by_type = {"time": "T", "channel": "C"}
        letters = [by_type.get(axis.get("type"), axis["name"].upper()) for axis in axes]
        self.axes = "".join(letter if letter in list("TCZYX") else "Q" for letter in letters)
        scale = np.ones(len(axes))
        for level in (pyramid["datasets"][0], pyramid):
            for step in level.get("coordinateTransformations", []):
                scale *= step.get("scale", 1)
        steps = {
            letter: (size, axis.get("unit"))
            for letter, size, axis in zip(self.axes, scale, axes, strict=True)
        }
        z, y, x = (micrometres(*steps.get(letter, (0, ""))) for letter in "ZYX")
        unitless = all(letter in steps and not steps[letter][1] for letter in "ZX") and scale.min() > 0
        self.metadata = Metadata(
            pixel_size(y, x),
            z,
            float(steps["Z"][0] / steps["X"][0]) if unitless else None,
            minutes(*steps.get("T", (0, ""))),
            tuple(str(channel.get("label") or "") for channel in omero.get("channels", [])),
        )

    def _block(self, index: Index) -> np.ndarray:
        return self._array[index]


def _facts(group: Any) -> dict[str, Any]:
    """From version 0.5 on they lie under "ome"."""
    return group.attrs.get("ome") or dict(group.attrs)


def _images(group: zarr.Group) -> list[str]:
    facts = _facts(group)
    if "multiscales" in facts:
        return [""]
    if "plate" in facts:
        wells = [well["path"] for well in facts["plate"]["wells"]]
        return [
            f"{well}/{image['path']}" for well in wells for image in _facts(group[well])["well"]["images"]
        ]
    if "well" in facts:
        return [image["path"] for image in facts["well"]["images"]]
    if "bioformats2raw.layout" in facts:
        return list(takewhile(group.__contains__, map(str, count())))
    return []
