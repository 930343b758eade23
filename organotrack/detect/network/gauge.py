"""How the networks tell the size of nuclei."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from organotrack.detect.network.grid import binned, brightness, flatten, resample, zoom_for
from organotrack.detect.network.runner import Runner
from organotrack.detect.network.tiles import frame_brightness, segment
from organotrack.detect.network.unet import WIDTH_PX, Map, Size
from organotrack.detect.size import LIKELY_WIDTH_UM, typical_extent_px, vote_width_px
from organotrack.device.base import Device
from organotrack.device.cpu import CPU

_WIDTHS_PX = WIDTH_PX * 2 ** (np.arange(-3, 9) / 2)
_PLANES = 4
_SIDE_PX = 208
_LEAST_SIDE_PX = 24
"""On the working grid. In less, a whole colony or the lamp's spot passes for one nucleus."""
_LEAST_SURENESS, _SURE = 0.25, 0.45
_MEASURED_VOXELS = 500_000


@dataclass
class NetworkGauge:
    device: Device
    flat: Runner
    """The shipped 2D network, which says at which magnification a plane shows nuclei of the working size."""
    run: Runner
    taught: Size
    head_start: float = 1.0
    sees_grains: bool | None = None
    """Whether, in the last vote, it saw only doubtful grains, far smaller than the blobs that stand out."""

    def vote_width_px(self, planes: Sequence[np.ndarray], pixel_um: float | None) -> float | None:
        """The width at which the network is surest, and then at which it sees most."""
        self.sees_grains = False
        if pixel_um and self.taught.um:
            return self.taught.um / pixel_um
        some = planes[:: -(-len(planes) // _PLANES)]
        seen, sure = np.array([sum(self._fit(plane, width) for plane in some) for width in _WIDTHS_PX]).T
        sureness = sure / np.maximum(seen, 1)
        if sureness.max() < _LEAST_SURENESS:
            return self.taught.px
        score = sureness * seen**0.08
        if pixel_um:
            low, high = LIKELY_WIDTH_UM
            score *= np.clip(np.minimum(_WIDTHS_PX * pixel_um / low, high / pixel_um / _WIDTHS_PX), 0.75, 1)
        if self.taught.px:
            score *= 1 + np.exp(-0.5 * (np.log(_WIDTHS_PX / self.taught.px) / 0.25) ** 2)
        width_px = float(np.exp(np.average(np.log(_WIDTHS_PX), weights=_near_the_best(score))))
        if sureness.max() < _SURE:
            self.sees_grains = (vote_width_px(some, pixel_um, self.device) or 0) > 2 * width_px
        return width_px

    def _fit(self, plane: np.ndarray, width_px: float) -> np.ndarray:
        """The sums of the second and the fourth power of the chance that a pixel's nucleus has this width."""
        part = _brightest(plane[None], width_px, _SIDE_PX)
        shape = np.ceil(np.array(part.shape) * (1, *[WIDTH_PX / width_px] * 2))
        grey = resample(part, shape, self.device)
        level = brightness(binned(grey, self.device), self.device)
        if not level or shape[1:].max() < _LEAST_SIDE_PX:
            return np.zeros(2)
        maps = self.device.download(self.flat(flatten(grey, self.device) / level, np.zeros(1)))
        square = (0.5 + 0.5 * np.tanh(maps[0, Map.FITS] / 2)) ** 2
        return np.array([square.sum(), (square * square).sum()])

    def guess_depth_px(self, crop: np.ndarray, width_px: float) -> float:
        """From how soon the image changes along z, against along x."""
        if len(crop) < 4:
            return len(crop)
        part = _brightest(crop, width_px, _SIDE_PX)
        shape = np.ceil(np.array(part.shape) * (1, *[6 / width_px] * 2)).clip(4)
        grey = CPU.smooth(resample(part, shape, CPU), (0, 1, 1))
        lags = np.unique(np.geomspace(1, len(crop) / 2, 12).round().astype(int))
        along_z = np.maximum.accumulate([np.mean((grey[lag:] - grey[:-lag]) ** 2) for lag in lags])
        along_x = np.mean((grey[..., 2:] - grey[..., :-2]) ** 2)
        return float(np.clip(2.5 * np.interp(along_x, np.r_[0, along_z], np.r_[0, lags]), 1.5, len(crop)))

    def measure_extent_px(self, crops: Sequence[np.ndarray], across_px: np.ndarray) -> np.ndarray | None:
        planes = len(crops[0]) * zoom_for(across_px, len(crops[0]) == 1)[0]
        side = np.clip((_MEASURED_VOXELS / len(crops) / planes) ** 0.5, 96, None)
        parts = [_brightest(crop, across_px[2], side) for crop in crops]
        found = [
            segment(part, across_px, frame_brightness(part, across_px, self.device), self.run)
            for part in parts
        ]
        return typical_extent_px(found, self.device)


def _near_the_best(score: np.ndarray) -> np.ndarray:
    """Weights for the best and its two neighbours."""
    return (score / score.max()) ** 4 * (np.abs(np.arange(len(score)) - score.argmax()) <= 1)


def _brightest(image: np.ndarray, width_px: float, side: float) -> np.ndarray:
    """The fullest column that is `side` wide on the working grid."""
    size, side_px = np.array(image.shape[1:]), int(side * width_px / WIDTH_PX)
    if (size <= side_px).all():
        return image
    planes = image[:: max(1, len(image) // 24)]
    bins = resample(planes, np.r_[len(planes), -(-size * 16 // side_px)], CPU)
    light = np.abs(bins - CPU.smooth(bins, (0, 2, 2))).max(axis=0, keepdims=True)
    light = CPU.smooth(np.pad(light**2, ((0, 0), (8, 8), (8, 8))) ** 0.75, (0, 3, 3))[0, 8:-8, 8:-8]
    centre = (np.array(np.unravel_index(light.argmax(), light.shape)) + 0.5) * size / light.shape
    y, x = np.clip(centre - side_px / 2, 0, np.maximum(size - side_px, 0)).astype(int)
    return image[:, y : y + side_px, x : x + side_px]
