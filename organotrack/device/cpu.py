"""The primitives on OpenCV, which filters several times as fast as SciPy."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from organotrack.device.base import RING, Array, Device

_ONE = np.ones(1, np.float32)


class CpuDevice(Device):
    def __init__(self, note: str = "") -> None:
        super().__init__("cpu", np, None, note)

    def correlate(self, image: Array, kernels: Sequence[np.ndarray]) -> Array:
        along_z, along_y, along_x = kernels
        border = cv2.BORDER_REFLECT
        image = _by_plane(
            image, lambda a, out: cv2.sepFilter2D(a, -1, along_x, along_y, out, borderType=border)
        )
        if len(image) > 1 and len(along_z) > 1:
            rows = image.reshape(len(image), -1)
            image = cv2.sepFilter2D(rows, -1, _ONE, along_z, borderType=border).reshape(image.shape)
        return image

    def curvature(self, image: Array, weights: Sequence[float] | np.ndarray) -> Array:
        z, y, x = (float(weight) for weight in weights)
        cross = np.array([[0, -y, 0], [-x, 2 * (x + y), -x], [0, -y, 0]], np.float32)
        total = _by_plane(
            image, lambda a, out: cv2.filter2D(a, -1, cross, out, borderType=cv2.BORDER_REFLECT)
        )
        if len(image) > 1 and z:
            step = np.diff(image, axis=0)
            step *= z
            total[1:] += step
            total[:-1] -= step
        return total

    def maximum(self, image: Array, radius_px: Sequence[int]) -> Array:
        return _over_box(cv2.dilate, image, radius_px)

    def minimum(self, image: Array, radius_px: Sequence[int]) -> Array:
        return _over_box(cv2.erode, image, radius_px)

    def despike(self, image: Array) -> Array:
        around = _by_plane(image, lambda a, out: cv2.dilate(a, RING, out, borderType=cv2.BORDER_REFLECT_101))
        return np.minimum(image, around, out=around)

    def enlarge(self, image: Array, factor_y: int, factor_x: int) -> Array:
        return _resize(image, image.shape[1] * factor_y, image.shape[2] * factor_x, cv2.INTER_LINEAR)

    def _block_means(self, image: Array, factor_y: int, factor_x: int) -> Array:
        return _resize(image, image.shape[1] // factor_y, image.shape[2] // factor_x, cv2.INTER_AREA)


def _by_plane(image: np.ndarray, fill: Callable, shape: tuple[int, ...] | None = None) -> np.ndarray:
    result = np.empty(shape or image.shape, image.dtype)
    for plane, out in zip(image, result, strict=True):
        fill(plane, out)
    return result


def _over_box(extreme: Callable, image: np.ndarray, radius_px: Sequence[int]) -> np.ndarray:
    depth, height, width = (2 * radius + 1 for radius in radius_px)
    image = _by_plane(image, lambda a, out: extreme(a, np.ones((height, width), np.uint8), out))
    if len(image) > 1 and depth > 1:
        image = extreme(image.reshape(len(image), -1), np.ones((depth, 1), np.uint8)).reshape(image.shape)
    return image


def _resize(image: np.ndarray, height: int, width: int, method: int) -> np.ndarray:
    shape = (len(image), height, width)
    return _by_plane(image, lambda a, out: cv2.resize(a, (width, height), out, interpolation=method), shape)


CPU = CpuDevice()
