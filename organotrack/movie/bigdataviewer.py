"""BigDataViewer's pairs of an XML and an HDF5 file."""

import re
from collections import defaultdict
from itertools import chain
from pathlib import PureWindowsPath
from xml.etree.ElementTree import Element

import h5py
import numpy as np

from organotrack.errors import UserError
from organotrack.movie.hdf5 import VolumeStack
from organotrack.movie.markup import parse_xml
from organotrack.movie.metadata import Metadata, pixel_size
from organotrack.movie.stack import MAX_FRAMES, Index, choose_position, too_large
from organotrack.movie.units import micrometres, positive


class BigDataViewerStack(VolumeStack):
    """Setups that differ only in their channel are channels; tiles, angles and illuminations are positions."""

    def _inspect(self, position: int | None) -> None:
        root = parse_xml(self.path.read_bytes(), self.path)
        (sequence,) = root.findall("SequenceDescription")
        self._open_pixels(root)
        views: dict[str, list[Element]] = defaultdict(list)
        for setup in sorted(sequence.iterfind("ViewSetups/ViewSetup"), key=_id):
            others = [
                f"{each.tag} {each.text}" for each in setup.iterfind("attributes/*") if each.tag != "channel"
            ]
            views[", ".join(others)].append(setup)
        chosen, self.positions = choose_position(self.path, list(views), position)
        setups = list(views.values())[chosen]
        self._setups, self._times = list(map(_id, setups)), self._time_points(sequence)
        self.shape = (len(self._times), len(setups))
        self._count_pages()
        self.first_number = self._times[0]
        missing = {
            (int(view.attrib["timepoint"]), int(view.attrib["setup"]))
            for view in sequence.iterfind("MissingViews/*")
        }
        absent = np.array([[(t, setup) in missing for setup in self._setups] for t in self._times])
        self.absent = absent if absent.any() else None
        (t, channel), *_, last = np.argwhere(~absent).tolist() * 2
        first = self._cells(t, channel)
        self.shape += first.shape
        self._volume(*last)
        # Unsigned pixels are stored as signed ones, as in Java, unless the setup names its type.
        named = np.asarray(self._file[f"s{self._setups[channel]:02}"].attrs.get("dataType", "")).astype(str)
        self.dtype = first.dtype.newbyteorder("=")
        if self.dtype == np.int16 and not (named == "int16").any():
            self.dtype = np.dtype(np.uint16)
        self.metadata = _read_metadata(sequence, setups)
        placed = {
            tuple(affine.text for affine in registration.iter("affine"))
            for registration in root.iterfind(f"ViewRegistrations/*[@setup='{self._setups[0]}']")
        }
        if len(placed) > 1:
            self.notes = ("The frames are read as they were recorded, without their registration.",)

    def _open_pixels(self, root: Element) -> None:
        name = root.findtext("SequenceDescription/ImageLoader/hdf5", "").strip()
        if not name:
            raise UserError(f"{self.path} keeps its images in no HDF5 file; resave it as XML/HDF5.")
        folder = self.path.parent
        places = folder / root.findtext("BasePath", ".").strip() / name, folder / PureWindowsPath(name).name
        found = next((place for place in places if place.is_file()), None)
        if found is None:
            raise UserError(f"The images of {self.path} are missing; put {places[1].name} beside it.")
        self._open(found)

    def _time_points(self, sequence: Element) -> list[int]:
        """From a first and a last, a list, or a pattern such as "0-100:10, 105"."""
        (points,) = sequence.findall("Timepoints")
        pattern = {
            "range": f"{points.findtext('first', '').strip()}-{points.findtext('last', '').strip()}",
            "pattern": points.findtext("integerpattern", ""),
            "list": ",".join(each.text or "" for each in points.iter("id")),
        }[points.attrib["type"]]
        spans = [
            range(int(first), int(last or first) + 1, int(step or 1))
            for first, last, step in re.findall(r"(\d+)(?:\s*-\s*(\d+)(?:\s*:\s*(\d+))?)?", pattern)
        ]
        if (count := sum(map(len, spans))) > MAX_FRAMES:
            raise too_large(self.path, (count,))
        return sorted(set(chain(*spans)))

    def _cells(self, t: int, channel: int) -> h5py.Dataset:
        cells = self._file.get(f"t{self._times[t]:05}/s{self._setups[channel]:02}/0/cells")
        if cells is None:
            raise UserError(
                f"{self.path} lacks time point {self._times[t]}; copy it again, along with all its HDF5 files."
            )
        return cells

    def _volume(self, t: int, channel: int) -> h5py.Dataset:
        cells = self._cells(t, channel)
        if cells.shape != self.shape[2:]:
            raise UserError(f"The stacks in {self.path} differ in size; crop them to one.")
        return cells

    def _page(self, number: int, index: Index) -> np.ndarray:
        return super()._page(number, index).astype(self.dtype, copy=False)


def _id(element: Element) -> int:
    return int(element.findtext("id", ""))


def _read_metadata(sequence: Element, setups: list[Element]) -> Metadata:
    x, y, z = map(positive, setups[0].findtext("voxelSize/size", "1 1 1").split())
    unit = setups[0].findtext("voxelSize/unit", "")
    named = {
        channel.findtext("id"): channel.findtext("name", "")
        for channel in sequence.iterfind("ViewSetups/Attributes[@name='channel']/*")
    }
    names = [named.get(setup.findtext("attributes/channel"), "") for setup in setups]
    return Metadata(
        pixel_size(micrometres(y, unit), micrometres(x, unit)),
        micrometres(z, unit),
        z / x if z and x else None,
        channel_names=tuple(
            name if name and not name.isdigit() else setup.findtext("name", name)
            for name, setup in zip(names, setups, strict=True)
        ),
    )
