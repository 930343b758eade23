"""What every detector takes and gives."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from organotrack.device.base import Device
from organotrack.measure.regions import measure_regions


@dataclass(frozen=True)
class Detections:
    """The nuclei of one frame."""

    labels: np.ndarray
    """(z, y, x), the size of the image; 0 is background."""
    spots: dict[str, np.ndarray]
    """The columns of `measure_regions` and `confidence`, from 0 to 1; one row per label, ascending."""


class Detector(Protocol):
    @property
    def diameter(self) -> float:
        """Of a typical nucleus within a plane, in µm, or px without calibration."""

    @property
    def z_step_px(self) -> float:
        """The distance between planes in pixel widths; estimated where there is no calibration."""

    @property
    def notes(self) -> list[str]:
        """Sentences for the user on what was chosen, and why."""

    def detect(self, image: np.ndarray) -> Detections:
        """Find the nuclei in a (z, y, x) image. Safe to call from several threads at once."""


def measured(labels: np.ndarray, confidence: np.ndarray, image: np.ndarray, device: Device) -> Detections:
    """`confidence` has a value for each label from 1, used or not."""
    spots = measure_regions(labels, image, device)
    return Detections(labels, spots | {"confidence": confidence[spots["label"] - 1].astype(np.float32)})
