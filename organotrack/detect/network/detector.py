"""The network as a detector."""

from collections.abc import Sequence

import numpy as np

from organotrack.detect.base import Detections, measured
from organotrack.detect.blobs import BlobDetector, estimate_blobs
from organotrack.detect.geometry import Geometry, checked, estimate_geometry
from organotrack.detect.network.gauge import NetworkGauge
from organotrack.detect.network.grid import on_ladder
from organotrack.detect.network.runner import Runner
from organotrack.detect.network.tiles import frame_brightness, segment
from organotrack.detect.network.unet import Network, shipped
from organotrack.detect.size import busiest_part
from organotrack.device.base import Device
from organotrack.device.cpu import CPU

_BLEACHING = 8
"""A frame is brightened by at most this much more than the movie, so that a blank one stays dark."""


class NetworkDetector:
    def __init__(self, run: Runner, geometry: Geometry, level: float = 0) -> None:
        """`level` is how far the movie's nuclei stand above the background."""
        self.geometry, self._least_level, self._run = geometry, level / _BLEACHING, run
        self.diameter, self.z_step_px = geometry.diameter, geometry.z_step_px
        self._across_px = on_ladder(geometry.across_px)
        self.notes = [note for note in (run.device.note, run.note) if note]

    def detect(self, image: np.ndarray) -> Detections:
        across_px, device = self._across_px, self._run.device
        with device.turn:
            level = max(frame_brightness(checked(image), across_px, device), self._least_level)
            labels, confidence = segment(image, across_px, level, self._run)
            return measured(labels, confidence, image, device)


def network_detector(
    network: Network,
    samples: Sequence[np.ndarray],
    spacing: np.ndarray | None = None,
    diameter: float | None = None,
    device: Device = CPU,
    gpu: bool = False,
    or_blobs: bool = False,
) -> NetworkDetector | BlobDetector:
    """Suited to a movie, from a few of its frames. `gpu` lets the network use PyTorch's, even without CuPy.

    With `or_blobs`, that detector stands in where the background is grainy, as in yolk, which misleads the network.
    """
    run = Runner(network, device, gpu)
    gauge = NetworkGauge(device, Runner(shipped(2), device), run, network.size)
    geometry = estimate_geometry(samples, spacing, diameter, gauge)
    if or_blobs and gauge.sees_grains is None:  # a given diameter needed no vote
        gauge.vote_width_px(list(busiest_part(samples[0], device)[1]), None)
    if or_blobs and gauge.sees_grains:
        blobs = BlobDetector(estimate_blobs(samples, spacing, diameter, device), device)
        blobs.notes.append("The background is grainy, so the nuclei were found as blobs, not by the network.")
        return blobs
    level = np.median([frame_brightness(sample, geometry.across_px, device) for sample in samples])
    return NetworkDetector(run, geometry, float(level))
