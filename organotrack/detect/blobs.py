"""`blobs`: a nucleus detector that needs no model."""

from collections.abc import Sequence

import msgspec
import numpy as np

from organotrack.detect.base import Detections
from organotrack.detect.basins import climb
from organotrack.detect.grid import coarsen, refine, sample
from organotrack.device.base import Device
from organotrack.device.cpu import CPU
from organotrack.measure.regions import measure_regions


class BlobParameters(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    diameter: float
    """Of a typical nucleus, in the unit of `spacing`."""
    z_step_px: float = 1.0
    """The distance between planes in pixel widths."""
    pixel_size: tuple[float, float] = (1.0, 1.0)
    """y, x, in µm; 1 without a calibration."""

    @property
    def spacing(self) -> np.ndarray:
        return np.array([self.z_step_px * self.pixel_size[1], *self.pixel_size])


def estimate_blobs(
    samples: Sequence[np.ndarray],
    spacing: np.ndarray | None,
    diameter: float | None = None,
    device: Device = CPU,
) -> BlobParameters:
    """Settings for a movie, from a few of its (z, y, x) frames."""
    z, y, x = (1.0, 1.0, 1.0) if spacing is None else map(float, spacing)
    if diameter is None:
        frame = samples[0]
        plane = coarsen(frame[[frame.reshape(len(frame), -1).std(axis=1).argmax()]], (1, 1, 1), device)
        sigmas = 2 * 1.25 ** np.arange(12)
        scores = [
            float((device.curvature(device.smooth(plane, (0, s, s)), (0, s, s)) * s**0.5).max())
            for s in sigmas
        ]
        diameter = 3.2 * float(sigmas[np.argmax(scores)]) * x
    return BlobParameters(diameter, z / x, (y, x))


class BlobDetector:
    def __init__(self, parameters: BlobParameters, device: Device = CPU) -> None:
        self.parameters, self.device = parameters, device

    def detect(self, image: np.ndarray) -> Detections:
        device, xp = self.device, self.device.xp
        across = self.parameters.diameter / self.parameters.spacing
        factors = [int(f) for f in np.clip(across // 7, 1, image.shape)]
        across = across / factors
        coarse = coarsen(image, factors, device)
        sigma = 0.25 * across
        response = device.curvature(device.smooth(coarse, sigma), sigma**2)
        noise = 1.48 * float(xp.median(abs(sample(response))))
        least = max(min(5 * noise, 0.5 * float(response.max())), 0.1 * float(response.max()))
        basins = climb(response, response > 0.2 * least, 1 / across, device)
        kept = response.ravel()[basins.summits] > least
        labels = xp.zeros(coarse.shape, dtype=np.int32)
        labels.ravel()[basins.voxels] = (xp.cumsum(kept) * kept)[basins.basin]
        masks = refine(labels, response, factors, image.shape, device)
        spots = measure_regions(masks, image, device)
        peak = device.download(response.ravel()[basins.summits][kept])[spots["label"] - 1]
        return Detections(masks, spots | {"confidence": (1 - least / peak).astype(np.float32)})
