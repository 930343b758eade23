"""What OME-XML, ImageJ's description and the resolution tags say about a TIFF."""

import math
import re
from xml.etree.ElementTree import Element

import numpy as np
from tifffile import TiffFile

from organotrack.movie.metadata import Metadata, pixel_size
from organotrack.movie.units import micrometres, minutes, moment, positive

_TAG_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_SCREEN_DPI = (72, 96, 120, 144, 150, 200, 300, 600)
_COARSEST_TAG_UM = 20.0
"""Bare resolution tags that give a larger pixel describe a screen or a print: no nucleus would show."""


def read_metadata(tiff: TiffFile, image: Element | None) -> Metadata:
    """`image` is the OME-XML's element for the chosen position."""
    if image is not None and (pixels := image.find("{*}Pixels")) is not None:
        return _from_ome(pixels, moment(image.findtext("{*}AcquisitionDate")))
    return _from_imagej(tiff) if tiff.is_imagej else Metadata(_from_tags(tiff))


def position_names(tiff: TiffFile, images: list[Element], count: int) -> list[str]:
    summary = (tiff.micromanager_metadata or {}).get("Summary", {})
    listed = summary.get("StagePositions") or summary.get("InitialPositionList") or []
    choices = (
        [str(place.get("label") or place.get("Label", "")) for place in listed],
        [label.get("Name", "") for image in images for label in image.iterfind("{*}StageLabel")],
        [image.get("Name", "") for image in images],
    )
    return next((names for names in choices if len(set(names)) == len(names) == count), [""] * count)


def _from_ome(pixels: Element, acquired_min: float) -> Metadata:
    z, y, x = (
        micrometres(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
    )
    interval = minutes(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    names = tuple(channel.get("Name") or channel.get("Fluor", "") for channel in pixels.findall("{*}Channel"))
    stamps = _stamps(pixels)
    return Metadata(_pixel(y, x), z, None, interval, names, stamps, acquired_min + np.nan_to_num(stamps[0]))


def _stamps(pixels: Element) -> list[float]:
    """Of each frame's first plane."""
    stamps = [math.nan] * int(pixels.get("SizeT", 1))
    for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
        t = int(plane.get("TheT", 0))
        if 0 <= t < len(stamps) and math.isnan(stamps[t]):
            sixty = minutes(60, plane.get("DeltaTUnit", "s")) or math.nan  # a round number, unlike one second
            stamps[t] = float(plane.attrib["DeltaT"]) * sixty / 60
    return stamps


def _from_imagej(tiff: TiffFile) -> Metadata:
    facts = tiff.imagej_metadata or {}
    interval = minutes(facts.get("finterval"), facts.get("tunit", "s"))
    labels = facts.get("Labels")
    channels = facts.get("channels", 1)
    names = tuple(labels[:channels]) if channels > 1 and isinstance(labels, list) else ()
    if any(re.match(r"c:\d+/\d+", name) for name in names):  # plane counters from Bio-Formats
        names = ()
    height, width = _tag_sizes(tiff)
    unit = facts.get("unit", "")
    y, x = micrometres(height, facts.get("yunit", unit)), micrometres(width, unit)
    pixel = _pixel(y, x) if unit else _from_tags(tiff)
    if pixel and (micrometres(1, unit) or 0) >= 1e4 and max(pixel) > _COARSEST_TAG_UM:
        pixel = None
    spacing = positive(facts.get("spacing"))
    z_um = micrometres(spacing, facts.get("zunit", unit)) if pixel else None
    in_pixels = str(unit).lower() in ("", "pixel", "pixels", "px")
    return Metadata(
        pixel, z_um, spacing / width if spacing and width and in_pixels else None, interval, names
    )


def _from_tags(tiff: TiffFile) -> tuple[float, float] | None:
    unit = _TAG_UNITS.get(int(tiff.pages.first.resolutionunit), "")
    pixel = _pixel(*(micrometres(size, unit) for size in _tag_sizes(tiff)))
    return pixel if pixel and max(pixel) <= _COARSEST_TAG_UM else None


def _tag_sizes(tiff: TiffFile) -> list[float | None]:
    tags = [tiff.pages.first.tags.valueof(name, (0, 0)) for name in ("YResolution", "XResolution")]
    return [tag[1] / tag[0] if isinstance(tag, tuple) and tag[0] else None for tag in tags]


def _pixel(y: float | None, x: float | None) -> tuple[float, float] | None:
    is_screen = x and any(math.isclose(25_400 / x, dpi, rel_tol=1e-3) for dpi in _SCREEN_DPI)
    return None if is_screen else pixel_size(y, x)
