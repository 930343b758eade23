"""The primitives on OpenCV, which filters several times as fast as SciPy."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from organotrack.device.base import CROSS, RING, Array, Device, Item, Result

_ONE = np.ones(1, np.float32)
_SQUARE = np.ones((3, 3), np.uint8)


class CpuDevice(Device):
    def __init__(self, note: str = "", threads: int = 8) -> None:
        super().__init__("cpu", np, None, note)
        self._threads = min(os.cpu_count() or 1, threads)

    def piece_voxels(self) -> int:
        return 1 << 18  # stays in the processor's cache

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        workers = min(self._threads, len(items))
        if workers < 2:
            return super().each(work, items)
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(work, items))

    def stencil(self, image: Array, kernel: np.ndarray) -> Array:
        return _by_plane(
            image, lambda a, out: cv2.filter2D(a, -1, kernel, out, borderType=cv2.BORDER_REFLECT)
        )

    def median(self, image: Array, radius_px: int) -> Array:
        return _by_plane(image, lambda a, out: cv2.medianBlur(a, 2 * radius_px + 1, out))

    def label(self, mask: Array) -> tuple[Array, int]:
        if len(mask) > 1:
            from scipy import ndimage

            return ndimage.label(mask)
        count, labels = cv2.connectedComponents(mask[0].view(np.uint8), connectivity=4)
        return labels[None], count - 1

    def spread(self, labels: Array, allowed: Array, steps: Sequence[tuple[bool, bool]]) -> Array:
        labels = labels.copy()
        for along_z, diagonal in steps:
            kernel = _SQUARE if diagonal else CROSS
            nearby = _by_plane(labels, lambda a, out, kernel=kernel: cv2.dilate(a, kernel, out))
            if along_z:
                np.maximum(nearby[1:], labels[:-1], out=nearby[1:])
                np.maximum(nearby[:-1], labels[1:], out=nearby[:-1])
            nearby *= allowed & (labels == 0)
            labels += nearby
        return labels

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
        total = self.stencil(image, cross)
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

    def resize(self, image: Array, height: int, width: int) -> Array:
        if image.shape[1:] == (height, width):
            return image
        shrinks = height <= image.shape[1] and width <= image.shape[2]
        method, shape = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR, (len(image), height, width)
        return _by_plane(
            image, lambda a, out: cv2.resize(a, (width, height), out, interpolation=method), shape
        )

    def _block_means(self, image: Array, factor_y: int, factor_x: int) -> Array:
        return self.resize(image, image.shape[1] // factor_y, image.shape[2] // factor_x)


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


CPU = CpuDevice()
ONE_THREAD = CpuDevice(threads=1)
"""For work that already runs side by side."""
