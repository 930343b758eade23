"""The working grid, on which a nucleus has the size and the grey values that the network knows."""

import numpy as np

from organotrack.detect.network.unet import DEPTH_PX, WIDTH_PX
from organotrack.device.base import Array, Device

_AS_IT_IS = np.array([1.4, 1.1, 1.1])
"""An axis that is off by less than this factor is not resampled."""
_RUNG = np.array([1.25, 1.125, 1.125])
_BIN = 4
_BACKGROUND_BINS = 9
"""The radius, in bins, of the box that is too large for a nucleus to fill."""


def zoom_for(across_px: np.ndarray, flat: bool) -> np.ndarray:
    """Along z, y and x, the working grid's voxels for each of the image's, given a nucleus's extent."""
    zoom = np.array([1 if flat else DEPTH_PX / across_px[0], *(WIDTH_PX / across_px[1:])])
    return np.where(np.abs(np.log(zoom)) < np.log(_AS_IT_IS), 1, zoom)


def on_ladder(across_px: np.ndarray) -> np.ndarray:
    """The nearest of some fixed extents, so that estimates from other frames mostly give the very same nuclei."""
    working = np.array([DEPTH_PX, WIDTH_PX, WIDTH_PX])
    return working * _RUNG ** np.round(np.log(across_px / working) / np.log(_RUNG))


def nearest(size: int, wanted: int) -> np.ndarray:
    """For each place on an axis that is resampled to `wanted` places, the nearest old one."""
    return ((np.arange(wanted) + 0.5) * size / wanted).astype(int)


def plane_weights(planes: int, wanted: int) -> np.ndarray:
    """The matrix that resamples along z: linear, with a wider tent where planes are merged."""
    step = planes / wanted
    centres = np.clip((np.arange(wanted) + 0.5) * step - 0.5, 0, planes - 1)
    reach = max(1, 0.75 * step)
    weights = np.maximum(reach - np.abs(centres[:, None] - np.arange(planes)), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def restack(image: Array, planes: int, device: Device) -> Array:
    if planes == len(image):
        return image
    return device.xp.tensordot(device.upload(plane_weights(len(image), planes)), image, 1)


def resample(image: np.ndarray, shape: np.ndarray, device: Device) -> Array:
    """As float32 on the device. A missing value becomes its plane's median."""
    xp, planes = device.xp, []
    for source in image:
        plane = device.upload(source[None]).astype(np.float32)
        if image.dtype.kind == "f" and not (known := xp.isfinite(plane)).all():
            plane[~known] = xp.median(plane[known]) if known.any() else 0
        planes.append(device.resize(plane, int(shape[1]), int(shape[2])))
    return restack(xp.concatenate(planes) if len(planes) > 1 else planes[0], int(shape[0]), device)


def binned(image: Array, device: Device) -> Array:
    return device.resize(image, *(-(-side // _BIN) for side in image.shape[1:]))


def background(bins: Array, device: Device) -> Array:
    """What remains of each binned plane when all that is as small as a nucleus is taken away."""
    box = (0, _BACKGROUND_BINS, _BACKGROUND_BINS)
    return device.maximum(device.minimum(device.smooth(bins, (0, 1, 1)), box), box)


def flatten(image: Array, device: Device) -> Array:
    """Without its background."""
    return image - device.resize(background(binned(image, device), device), *image.shape[1:])


def brightness(bins: Array, device: Device) -> float:
    """How far the nuclei stand above the background; weighted to the bright, so that empty space does not count."""
    light = device.xp.maximum(bins - background(bins, device), 0).astype(np.float64)
    squares = light * light
    total = float(squares.sum())
    return float((squares * light).sum()) / total if total else 0.0
