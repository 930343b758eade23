"""Imaris files, from version 5.5 on."""

import h5py
import numpy as np

from organotrack.errors import UserError
from organotrack.movie.hdf5 import VolumeStack
from organotrack.movie.metadata import Metadata, pixel_size
from organotrack.movie.stack import choose_position
from organotrack.movie.units import micrometres, moment


class ImarisStack(VolumeStack):
    def _inspect(self, position: int | None) -> None:
        self._open(self.path)
        if "DataSet/ResolutionLevel 0" not in self._file:
            raise UserError(
                f"{self.path} is an HDF5 file, but neither from Imaris nor beside a BigDataViewer XML file."
            )
        # Further images are DataSet1 with DataSetInfo1, and so on.
        endings = ["", *(str(n) for n in range(1, len(self._file)) if f"DataSet{n}" in self._file)]
        chosen, self.positions = choose_position(self.path, [""] * len(endings), position)
        self._level = self._file[f"DataSet{endings[chosen]}/ResolutionLevel 0"]
        self._info = self._file[f"DataSetInfo{endings[chosen]}"]
        first = self._volume(0, 0)
        sizes = [_text(first.parent, f"ImageSize{axis}") or self._fact("Image", axis) for axis in "ZYX"]
        self.shape = (len(self._level), len(self._level["TimePoint 0"]), *map(int, sizes))
        self._count_pages()
        self.dtype = first.dtype.newbyteorder("=")
        self.metadata = self._read_metadata()

    def _volume(self, t: int, channel: int) -> h5py.Dataset:
        return self._level[f"TimePoint {t}/Channel {channel}/Data"]

    def _fact(self, group: str, name: str) -> str:
        return _text(self._info[group], name) if group in self._info else ""

    def _read_metadata(self) -> Metadata:
        # The extent runs from the first voxel's outer edge to the last one's.
        z, y, x = (
            micrometres(
                abs(
                    float(self._fact("Image", f"ExtMax{n}") or 0)
                    - float(self._fact("Image", f"ExtMin{n}") or 0)
                )
                / length,
                self._fact("Image", "Unit") or "um",
            )
            for n, length in zip("210", self.shape[2:], strict=True)
        )
        names = [self._fact(f"Channel {c}", "Name") for c in range(self.shape[1])]
        times = self._info.get("TimeInfo", self._info)
        stamps = [moment(_text(times, f"TimePoint{t + 1}")) for t in range(self.shape[0])]
        return Metadata(
            pixel_size(y, x),
            z,
            channel_names=tuple(name.replace("(name not specified)", "") for name in names),
            stamps_min=stamps,
            start_min=stamps[0],
        )


def _text(node: h5py.Group, name: str) -> str:
    """Imaris writes every attribute as an array of letters."""
    value = np.asarray(node.attrs.get(name, ""))
    return value.tobytes().decode(errors="replace").strip("\0 ") if value.dtype.kind == "S" else str(value)
