"""How large a movie's nuclei are, by whichever detector is to find them."""

import math
from collections.abc import Sequence
from typing import Protocol

import msgspec
import numpy as np

from organotrack.detect.size import busiest_part
from organotrack.device.base import Device
from organotrack.errors import UserError

WIDTH_LIMITS_PX = (2, 1000)

_BLANK_WIDTH_PX = 20.0
"""Stands in where the samples show nothing at all."""
_STRETCH_LIMITS = (0.4, 2.5)
_MEASURED_SAMPLES = 3
_ROUNDS = 5


class Geometry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The size of a typical nucleus, and of a voxel."""

    diameter: float
    """Of a typical nucleus within a plane, in the unit of `pixel_size`."""
    z_step_px: float = 1.0
    """The distance between planes in pixel widths."""
    pixel_size: tuple[float, float] = (1.0, 1.0)
    """y, x, in µm; 1 without a calibration."""
    stretch: float = 1.0
    """A nucleus's apparent depth over its diameter: more than 1 with blur along z, less for flat nuclei."""

    def __post_init__(self) -> None:
        if not all(0 < size < math.inf for size in (self.z_step_px, *self.pixel_size, self.stretch)):
            raise UserError("The voxel size must be positive along every axis.")
        low, high = WIDTH_LIMITS_PX
        if not low <= (width_px := self.diameter / self.pixel_size[1]) <= high:
            raise UserError(
                f"A diameter of {self.diameter:g} makes a nucleus {width_px:.4g} pixels wide, but it must be "
                f"{low} to {high}; check the diameter and the voxel size."
            )

    @property
    def across_px(self) -> np.ndarray:
        """A typical nucleus's extent along z, y and x."""
        y, x = self.pixel_size
        return self.diameter / np.array([self.z_step_px * x / self.stretch, y, x])


class Gauge(Protocol):
    """A detector's ways of telling size. All lengths are in voxels."""

    device: Device
    head_start: float
    """Measuring starts at this multiple of the width that was voted for."""

    def vote_width_px(self, planes: Sequence[np.ndarray], pixel_um: float | None) -> float | None:
        """A first guess from (y, x) planes; None if they show nothing."""

    def guess_depth_px(self, crop: np.ndarray, width_px: float) -> float:
        """A first guess where the distance between planes is unknown."""

    def measure_extent_px(self, crops: Sequence[np.ndarray], across_px: np.ndarray) -> np.ndarray | None:
        """Depth, width and width of the typical nucleus found when `across_px` is expected; None if none is."""


def estimate_geometry(
    samples: Sequence[np.ndarray],
    spacing: np.ndarray | None,
    diameter: float | None,
    gauge: Gauge,
) -> Geometry:
    """For a movie, from a few (z, y, x) frames spread over it.

    `spacing` is the voxel's z, y, x in µm. Without it lengths are in pixels, and the distance between
    planes is that which makes the nuclei round. A `diameter` that is given is kept.
    """
    if not len(samples):
        raise UserError("There are no frames to find the size of the nuclei in; choose at least one.")
    z, y, x = (1.0, 1.0, 1.0) if spacing is None else map(float, spacing)
    geometry = Geometry(
        _BLANK_WIDTH_PX * x if diameter is None else float(diameter), z / x if x else 0, (y, x)
    )
    is_flat = len(samples[0]) == 1
    if is_flat and diameter is not None:
        return geometry
    crops, planes = zip(*(busiest_part(checked(sample), gauge.device) for sample in samples), strict=True)
    if diameter is None:
        pixel_um = None if x == 1 else x  # exactly 1 is what people and programs enter for "unknown"
        width_px = gauge.vote_width_px([plane for stack in planes for plane in stack], pixel_um)
        if width_px is None:
            return geometry
        geometry = msgspec.structs.replace(geometry, diameter=width_px * (x * y) ** 0.5)

    across = _settle(crops, geometry.across_px, diameter is None, spacing is not None, gauge)
    if diameter is None:
        diameter = _rounded(np.clip(across[2], WIDTH_LIMITS_PX[0] + 0.1, None) * x)
    if is_flat:
        return Geometry(diameter, z / x, (y, x))
    if spacing is None:
        return Geometry(float(diameter), _rounded(diameter / across[0]))
    return Geometry(float(diameter), z / x, (y, x), _rounded(across[0] * z / diameter))


def _settle(
    crops: Sequence[np.ndarray], guess_px: np.ndarray, free_width: bool, calibrated: bool, gauge: Gauge
) -> np.ndarray:
    """Detect and measure in turn, until the nuclei found have the z, y, x extent that was expected."""
    depth = len(crops[0])
    start, low, high = (guess_px * (share if free_width else 1) for share in (gauge.head_start, 0.67, 2))
    if calibrated:
        low[0], high[0] = np.multiply(_STRETCH_LIMITS, guess_px[0])
        if depth < 1.5 * guess_px[0]:  # so thin a stack cannot show that nuclei are flat
            low[0] = guess_px[0]
    else:
        start[0], low[0], high[0] = gauge.guess_depth_px(crops[0], guess_px[2]), 1, depth
    across, crops = start, crops[:: math.ceil(len(crops) / _MEASURED_SAMPLES)]
    for _ in range(_ROUNDS):
        measured = gauge.measure_extent_px(crops, across)
        if measured is None:
            return across if across is not start else np.clip(guess_px, low, high)
        measured[1:] *= across[1:] / across[1:].prod() ** 0.5
        before, across = across, np.clip(measured, low, high)
        if np.abs(np.log(across / before))[int(depth == 1) :].max() < 0.1:
            break
    return across


def checked(image: np.ndarray) -> np.ndarray:
    if image.ndim != 3 or not image.size or image.dtype.kind not in "buif":
        raise UserError(
            f"Nuclei are found in grey (z, y, x) images, not in {image.dtype} of shape {image.shape}."
        )
    return image


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
