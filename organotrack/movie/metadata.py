"""What a TIFF says about its pixel size, frame interval and channels."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np

from organotrack.movie.calibration import Calibration

if TYPE_CHECKING:
    from tifffile import TiffFile

_MICROMETRES = {
    **dict.fromkeys(["nm", "nanometer", "nanometre"], 1e-3),
    # The micro sign, the Greek letter, and the escape that ImageJ writes.
    **dict.fromkeys(["µm", "μm", "\\u00b5m", "um", "micron", "micrometer", "micrometre"], 1.0),
    **dict.fromkeys(["mm", "millimeter", "millimetre"], 1e3),
    **dict.fromkeys(["cm", "centimeter", "centimetre"], 1e4),
    **dict.fromkeys(["in", "inch", "inches"], 25_400.0),
    **dict.fromkeys(["m", "meter", "metre"], 1e6),
}
_MINUTES = {
    **dict.fromkeys(["ms", "msec", "millisecond"], 1 / 60_000),
    **dict.fromkeys(["s", "sec", "second"], 1 / 60),
    **dict.fromkeys(["m", "min", "minute"], 1.0),
    **dict.fromkeys(["h", "hr", "hour"], 60.0),
    **dict.fromkeys(["d", "day"], 1440.0),
}
_TAG_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_SCREEN_DPI = (72, 96, 120, 144, 150, 200, 300, 600)
_COARSEST_TAG_UM = 20.0
"""Bare resolution tags that give a larger pixel describe a screen or a print: no nucleus would show."""


@dataclass(frozen=True)
class Metadata:
    pixel_um: tuple[float, float] | None = None
    """y, x."""
    z_step_um: float | None = None
    z_step_px: float | None = None
    interval_min: float | None = None
    channel_names: tuple[str, ...] = ()

    def calibration(self, planes: int) -> tuple[Calibration, list[str]]:
        """The calibration of a movie with this many planes, and a note if it is incomplete."""
        if self.pixel_um and (planes == 1 or self.z_step_um):
            z_um = self.z_step_um if planes > 1 and self.z_step_um else self.pixel_um[0]
            return Calibration((z_um, *self.pixel_um), self.interval_min), []
        notes = []
        if self.pixel_um:
            y, x = self.pixel_um
            notes.append(
                f"The file gives a pixel of {x:.4g} µm but no distance between planes, so lengths are in "
                f"pixels; give the voxel size (--voxel-size Z,{y:.4g},{x:.4g})."
            )
        z_step_px = self.z_step_px if planes > 1 and self.z_step_px else 1.0
        return Calibration(None, self.interval_min, z_step_px), notes


def read_metadata(tiff: "TiffFile", ome: ElementTree.Element | None) -> Metadata:
    pixels = None if ome is None else ome.find("{*}Image/{*}Pixels")
    if pixels is not None:
        return _from_ome(pixels)
    return _from_imagej(tiff) if tiff.is_imagej else Metadata(_from_tags(tiff))


def _from_ome(pixels: ElementTree.Element) -> Metadata:
    z, y, x = (
        _scaled(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"), _MICROMETRES)
        for axis in "ZYX"
    )
    interval = _scaled(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"), _MINUTES)
    names = tuple(channel.get("Name") or channel.get("Fluor", "") for channel in pixels.findall("{*}Channel"))
    return Metadata(_pixel(y or x, x), z, None, interval or _stamp_interval(pixels), names)


def _stamp_interval(pixels: ElementTree.Element) -> float | None:
    stamps: dict[int, float] = {}
    for plane in pixels.findall("{*}Plane"):
        if minutes := _scaled(plane.get("DeltaT"), plane.get("DeltaTUnit", "s"), _MINUTES):
            stamps.setdefault(int(plane.get("TheT", 0)), minutes)
        elif plane.get("DeltaT") is not None:
            stamps.setdefault(int(plane.get("TheT", 0)), 0.0)
    if len(stamps) < 2:
        return None
    t, minutes_at = np.array(sorted(stamps.items())).T
    return _positive(np.median(np.diff(minutes_at) / np.diff(t)))


def _from_imagej(tiff: "TiffFile") -> Metadata:
    facts = tiff.imagej_metadata or {}
    interval = _scaled(facts.get("finterval"), facts.get("tunit", "s"), _MINUTES)
    labels = facts.get("Labels")
    channels = facts.get("channels", 1)
    names = tuple(labels[:channels]) if channels > 1 and isinstance(labels, list) else ()
    if any(re.match(r"c:\d+/\d+", name) for name in names):  # plane counters from Bio-Formats
        names = ()
    height, width = _tag_sizes(tiff)
    unit = facts.get("unit", "")
    y, x = _scaled(height, facts.get("yunit", unit), _MICROMETRES), _scaled(width, unit, _MICROMETRES)
    pixel = _pixel(y, x) if unit else _from_tags(tiff)
    if pixel and _unit(unit, _MICROMETRES) >= _MICROMETRES["cm"] and max(pixel) > _COARSEST_TAG_UM:
        pixel = None
    spacing = _positive(facts.get("spacing"))
    z_um = _scaled(spacing, facts.get("zunit", unit), _MICROMETRES) if pixel else None
    in_pixels = str(unit).lower() in ("", "pixel", "pixels", "px")
    return Metadata(
        pixel, z_um, spacing / width if spacing and width and in_pixels else None, interval, names
    )


def _from_tags(tiff: "TiffFile") -> tuple[float, float] | None:
    unit = _TAG_UNITS.get(int(tiff.pages.first.resolutionunit), "")
    y, x = (_scaled(size, unit, _MICROMETRES) for size in _tag_sizes(tiff))
    pixel = _pixel(y, x)
    return pixel if pixel and max(pixel) <= _COARSEST_TAG_UM else None


def _tag_sizes(tiff: "TiffFile") -> list[float | None]:
    tags = [tiff.pages.first.tags.valueof(name, (0, 0)) for name in ("YResolution", "XResolution")]
    return [tag[1] / tag[0] if isinstance(tag, tuple) and tag[0] else None for tag in tags]


def _pixel(y: float | None, x: float | None) -> tuple[float, float] | None:
    if not y or not x or any(math.isclose(25_400 / x, dpi, rel_tol=1e-3) for dpi in _SCREEN_DPI):
        return None
    return y, x


def _unit(name: Any, units: dict[str, float]) -> float:
    word = str(name).strip().lower()
    return units.get(word) or units.get(word.removesuffix("s"), 0.0)


def _scaled(value: Any, unit: Any, units: dict[str, float]) -> float | None:
    return _positive((_positive(value) or 0) * _unit(unit, units))


def _positive(value: Any) -> float | None:
    try:
        number = float(f"{float(value):.9g}")  # drops the noise of a change of units
    except (TypeError, ValueError):
        return None
    return number if 0 < number < math.inf else None
