"""`blobs`: a nucleus detector that needs no model, built on the Laplacian of Gaussian."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from organotrack.detect.base import Detections
from organotrack.detect.segment import segment
from organotrack.detect.size import busiest_part, measure_extent_px, vote_width_px
from organotrack.device.base import Device
from organotrack.device.cpu import CPU
from organotrack.errors import UserError
from organotrack.measure.regions import measure_regions

WIDTH_LIMITS_PX = (2, 1000)

_BLANK_WIDTH_PX = 20.0
"""Stands in where the samples show nothing at all."""
_STRETCH_LIMITS = (0.4, 2.5)
_MEASURED_SAMPLES = 3
_ROUNDS = 5


class BlobParameters(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All are geometry: grey levels are judged afresh in each frame."""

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


def estimate_blobs(
    samples: Sequence[np.ndarray],
    spacing: np.ndarray | None,
    diameter: float | None = None,
    device: Device = CPU,
) -> BlobParameters:
    """Parameters for a movie, from a few (z, y, x) frames spread over it.

    `spacing` is the voxel's z, y, x in µm. Without it lengths are in pixels, and the distance between
    planes is that which makes the nuclei round. A `diameter` that is given is kept.
    """
    if not len(samples):
        raise UserError("There are no frames to find the size of the nuclei in; choose at least one.")
    z, y, x = (1.0, 1.0, 1.0) if spacing is None else map(float, spacing)
    parameters = BlobParameters(
        _BLANK_WIDTH_PX * x if diameter is None else float(diameter), z / x if x else 0, (y, x)
    )
    is_flat = len(samples[0]) == 1
    if is_flat and diameter is not None:
        return parameters
    crops, planes = zip(*(busiest_part(_checked(sample), device) for sample in samples), strict=True)
    if diameter is None:
        pixel_um = None if x == 1 else x  # exactly 1 is what people and programs enter for "unknown"
        width_px = vote_width_px([plane for stack in planes for plane in stack], pixel_um, device)
        if width_px is None:
            return parameters
        parameters = msgspec.structs.replace(parameters, diameter=width_px * (x * y) ** 0.5)

    across = _settle(crops, parameters.across_px, diameter is None, spacing is not None, device)
    if diameter is None:
        diameter = _rounded(np.clip(across[2], WIDTH_LIMITS_PX[0] + 0.1, None) * x)
    if is_flat:
        return BlobParameters(diameter, z / x, (y, x))
    if spacing is None:
        return BlobParameters(float(diameter), _rounded(diameter / across[0]))
    return BlobParameters(float(diameter), z / x, (y, x), _rounded(across[0] * z / diameter))


def _settle(
    crops: Sequence[np.ndarray], guess_px: np.ndarray, free_width: bool, calibrated: bool, device: Device
) -> np.ndarray:
    """Detect and measure in turn, until the nuclei found have the z, y, x extent that was expected."""
    depth = len(crops[0])
    # Fragments would confirm too small a size, so the width is approached from above.
    start, low, high = (guess_px * (share if free_width else 1) for share in (1.25, 0.67, 2))
    if calibrated:
        low[0], high[0] = np.multiply(_STRETCH_LIMITS, guess_px[0])
        if depth < 1.5 * guess_px[0]:  # so thin a stack cannot show that nuclei are flat
            low[0] = guess_px[0]
    else:  # slices of one nucleus merge, but stacked nuclei never part
        start[0], low[0], high[0] = 3, 1, depth
    across, crops = start, crops[:: math.ceil(len(crops) / _MEASURED_SAMPLES)]
    for _ in range(_ROUNDS):
        measured = measure_extent_px(crops, across, device)
        if measured is None:
            return across if across is not start else np.clip(guess_px, low, high)
        before, across = across, np.clip(measured, low, high)
        if np.abs(np.log(across / before))[int(depth == 1) :].max() < 0.1:
            break
    return across


class BlobDetector:
    """It holds no state between frames, so threads can share it."""

    def __init__(self, parameters: BlobParameters, device: Device = CPU) -> None:
        self.parameters = parameters
        self.device = device
        self.diameter, self.z_step_px = parameters.diameter, parameters.z_step_px
        self.notes = [device.note] if device.note else []

    def detect(self, image: np.ndarray) -> Detections:
        labels, confidence = segment(_checked(image), self.parameters.across_px, self.device)
        spots = measure_regions(labels, image, self.device)
        return Detections(labels, spots | {"confidence": confidence[spots["label"] - 1].astype(np.float32)})


def _checked(image: np.ndarray) -> np.ndarray:
    if image.ndim != 3 or not image.size or image.dtype.kind not in "buif":
        raise UserError(
            f"Nuclei are found in grey (z, y, x) images, not in {image.dtype} of shape {image.shape}."
        )
    return image


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
