"""Leica's LIF files."""

import math
import struct

import liffile
import numpy as np

from organotrack.errors import UserError
from organotrack.movie.markup import require_no_entities
from organotrack.movie.metadata import Metadata, pixel_size
from organotrack.movie.stack import MAX_PLANES, RGB, Index, PagedStack, choose_position, damaged, too_large
from organotrack.movie.units import micrometres, minutes

_DESCRIPTION = "./Data/Image/ImageDescription"


class LifStack(PagedStack):
    """A LIF is a whole session. Its positions are its time-lapses, and each tile of those that have several."""

    def _inspect(self, position: int | None) -> None:
        self._require_plain_xml()
        file = self._held.enter_context(liffile.LifFile(self.path))
        every = [image for image in file.images if isinstance(image, liffile.LifImage)]
        if any(math.prod(image.shape[:-2]) > MAX_PLANES for image in every):
            raise too_large(self.path, max((image.shape for image in every), key=math.prod))
        flat = [image for image in every if [axis for axis in image.dims if axis != "S"][-2:] == ["Y", "X"]]
        if not flat:
            scans = {"".join(image.dims[::-1][:2]) for image in every}
            held = f"only {' and '.join(sorted(scans))} scans" if scans else "no images"
            raise UserError(
                f"{self.path} is no time-lapse of XY planes: it holds {held}, "
                "and nuclei can be tracked only in XYT or XYZT recordings."
            )
        images = [image for image in flat if "T" in image.sizes] or flat
        if len(images) < len(every):
            self.notes = (f"Passed over {len(every) - len(images)} images that are no XY time-lapse.",)
        places = [(image, tile) for image in images for tile in range(image.sizes.get("M", 1))]
        names = [image.path + f", tile {tile + 1}" * ("M" in image.sizes) for image, tile in places]
        chosen, self.positions = choose_position(self.path, names, position)
        self._image, self.along_r = image, _ = places[chosen]
        self.shape, self.dtype = image.shape, image.dtype
        self.axes = "".join(
            "R" if axis == "M" else axis if axis in list("TZCYXS") else "Q" for axis in image.dims
        )
        self.page_axes = self.axes.index("Y")
        self.colours = RGB if image.sizes.get("S") == 3 else ()
        block = image.memory_block
        if block.size < image.nbytes or block.offset + block.size > self.path.stat().st_size:
            raise damaged(self.path)
        self.metadata = self._read_metadata()

    def _require_plain_xml(self) -> None:
        with self.path.open("rb") as file:
            (letters,) = struct.unpack("<9xI", file.read(13))
            if 2 * letters > self.path.stat().st_size:
                raise damaged(self.path)
            require_no_entities(file.read(2 * letters).decode("utf-16-le"), self.path)

    def _read_metadata(self) -> Metadata:
        image = self._image
        steps = {}
        for axis in image.xml_element.iterfind(f"{_DESCRIPTION}/Dimensions/DimensionDescription"):
            if gaps := int(axis.attrib["NumberOfElements"]) - 1:  # a length runs from centre to centre
                steps[axis.get("DimID")] = abs(float(axis.attrib["Length"])) / gaps, axis.get("Unit")
        x, y, z = (micrometres(*steps.get(number, (0, ""))) for number in "123")
        channels = image.xml_element.findall(f"{_DESCRIPTION}/Channels/ChannelDescription")
        names = tuple(
            channel.findtext("ChannelProperty[Key='DyeName']/Value") or channel.get("LUTName", "")
            for channel in sorted(channels, key=lambda channel: int(channel.attrib["BytesInc"]))
        )
        stamps = [math.nan]
        if image.timestamps is not None and len(image.timestamps) == self._count_pages():
            stamps = (image.timestamps[self._first_pages()].astype(np.int64) / 60_000).tolist()
        return Metadata(
            pixel_size(y, x), z, None, minutes(*steps.get("4", (0, ""))), names, stamps, stamps[0]
        )

    def _page(self, number: int, index: Index) -> np.ndarray:
        place = np.unravel_index(number, self.shape[: self.page_axes])
        at = {axis: int(value) for axis, value in zip(self._image.dims, place, strict=False)}
        return self._image.frame(out=None, **at)[index]
