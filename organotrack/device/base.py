"""The handful of image primitives that array code is written against."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy or a CuPy array, whichever the device holds."""


class Device:
    """Built on a pair of modules with the interfaces of `numpy` and `scipy.ndimage`.

    Images are float32 (z, y, x), mirrored at their borders. No method changes its input, though it may
    return it. A device keeps no state, so threads can share it.
    """

    def __init__(self, name: str, xp: Any, ndimage: Any, note: str = "") -> None:
        self.name = name
        self.xp = xp
        self.ndimage = ndimage
        self.note = note
        """Why this is not the device that the user might expect; empty if there is nothing to say."""

    def upload(self, array: np.ndarray) -> Array:
        return self.xp.asarray(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))

    def download(self, array: Array) -> np.ndarray:
        return array if isinstance(array, np.ndarray) else array.get()

    def correlate(self, image: Array, kernels: Sequence[np.ndarray]) -> Array:
        """Filter with one kernel of odd length per axis."""
        for axis, kernel in enumerate(kernels):
            weights = self.xp.asarray(kernel, dtype=np.float32)
            image = self.ndimage.correlate1d(image, weights, axis=axis, mode="reflect")
        return image

    def smooth(self, image: Array, sigma_px: Sequence[float] | np.ndarray) -> Array:
        return self.correlate(image, [_gaussian(sigma) for sigma in sigma_px])

    def curvature(self, image: Array, weights: Sequence[float] | np.ndarray) -> Array:
        """Minus the weighted sum of the second differences along the axes: positive on a bright blob."""
        total = self.xp.zeros_like(image)
        for axis, weight in enumerate(weights):
            if image.shape[axis] > 1:
                kernel = self.xp.asarray([-weight, 2 * weight, -weight], dtype=np.float32)
                total += self.ndimage.correlate1d(image, kernel, axis=axis, mode="reflect")
        return total

    def maximum(self, image: Array, radius_px: Sequence[int]) -> Array:
        """The greatest value in a box around each voxel."""
        return self.ndimage.maximum_filter(image, size=[2 * r + 1 for r in radius_px], mode="nearest")

    def minimum(self, image: Array, radius_px: Sequence[int]) -> Array:
        """The least value in a box around each voxel."""
        return self.ndimage.minimum_filter(image, size=[2 * r + 1 for r in radius_px], mode="nearest")

    def despike(self, image: Array) -> Array:
        """Lower each pixel to the brightest of the eight around it in its plane."""
        ring = self.xp.asarray(RING[None].astype(bool))
        return self.xp.minimum(image, self.ndimage.maximum_filter(image, footprint=ring, mode="mirror"))

    def shrink(self, image: Array, factor_y: int, factor_x: int) -> Array:
        """The means of blocks in each plane. Blocks that overhang the border repeat its pixels."""
        if factor_y == factor_x == 1:
            return image
        _, height, width = image.shape
        if height % factor_y or width % factor_x:
            image = self.xp.pad(image, ((0, 0), (0, -height % factor_y), (0, -width % factor_x)), mode="edge")
        return self._block_means(image, factor_y, factor_x)

    def enlarge(self, image: Array, factor_y: int, factor_x: int) -> Array:
        """Interpolate each plane linearly, onto the grid that `shrink` came from."""
        for axis, factor in ((1, factor_y), (2, factor_x)):
            below, above, share = interpolation(image.shape[axis], factor)
            weight = self.xp.asarray(share[:, None] if axis == 1 else share)
            low, high = (image.take(self.xp.asarray(index), axis=axis) for index in (below, above))
            image = low + (high - low) * weight
        return image

    def _block_means(self, image: Array, factor_y: int, factor_x: int) -> Array:
        depth, height, width = image.shape
        blocks = image.reshape(depth, height // factor_y, factor_y, width // factor_x, factor_x)
        return blocks.mean(axis=(2, 4))


RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def interpolation(size: int, factor: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each place on an axis `factor` times as fine: the places below and above, and the upper's share."""
    place = np.clip((np.arange(size * factor) + 0.5) / factor - 0.5, 0, size - 1)
    below = place.astype(np.int64)
    return below, np.minimum(below + 1, size - 1), (place - below).astype(np.float32)


def _gaussian(sigma_px: float) -> np.ndarray:
    if sigma_px < 0.2:
        return np.ones(1, np.float32)
    radius = int(np.ceil(3 * sigma_px))
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma_px) ** 2)
    return (kernel / kernel.sum()).astype(np.float32)
