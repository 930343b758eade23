"""`blobs`: a nucleus detector that needs no model, built on the Laplacian of Gaussian."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from organotrack.detect.base import Detections, measured
from organotrack.detect.geometry import Geometry, checked, estimate_geometry
from organotrack.detect.segment import segment
from organotrack.detect.size import typical_extent_px, vote_width_px
from organotrack.device.base import Device
from organotrack.device.cpu import CPU


@dataclass
class BlobGauge:
    device: Device
    head_start: float = 1.25
    """Fragments would confirm too small a size, so the width is approached from above."""

    def vote_width_px(self, planes: Sequence[np.ndarray], pixel_um: float | None) -> float | None:
        return vote_width_px(planes, pixel_um, self.device)

    def guess_depth_px(self, crop: np.ndarray, width_px: float) -> float:
        return 3  # slices of one nucleus merge, but stacked nuclei never part

    def measure_extent_px(self, crops: Sequence[np.ndarray], across_px: np.ndarray) -> np.ndarray | None:
        return typical_extent_px([segment(crop, across_px, self.device) for crop in crops], self.device)


def estimate_blobs(
    samples: Sequence[np.ndarray],
    spacing: np.ndarray | None,
    diameter: float | None = None,
    device: Device = CPU,
) -> Geometry:
    return estimate_geometry(samples, spacing, diameter, BlobGauge(device))


class BlobDetector:
    """Grey levels are judged afresh in each frame."""

    def __init__(self, geometry: Geometry, device: Device = CPU) -> None:
        self.geometry = geometry
        self.device = device
        self.diameter, self.z_step_px = geometry.diameter, geometry.z_step_px
        self.notes = [device.note] if device.note else []

    def detect(self, image: np.ndarray) -> Detections:
        with self.device.turn:
            labels, confidence = segment(checked(image), self.geometry.across_px, self.device)
            return measured(labels, confidence, image, self.device)
