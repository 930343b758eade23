"""The handful of image primitives that array code is written against."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import numpy as np

from organotrack.device.trees import Growth, Trees, Walker, fit_with_sklearn

Item = TypeVar("Item")
Result = TypeVar("Result")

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
        self.turn: AbstractContextManager[Any] = nullcontext()
        """Held while a frame is worked on, so that threads do not each claim the whole of `room_voxels`."""

    def room_voxels(self) -> int:
        """The largest image to hold at once; a larger one is worked on in tiles."""
        return 1 << 27

    def piece_voxels(self) -> int:
        """The size of image on which a chain of filters runs fastest."""
        return self.room_voxels()

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The results in order, worked out side by side where that is faster."""
        return [work(item) for item in items]

    def upload(self, array: Array) -> Array:
        """A contiguous array on the device; one that is there already is not sent again."""
        if not isinstance(array, np.ndarray):
            return self.xp.ascontiguousarray(array)
        return self.xp.asarray(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))

    def download(self, array: Array) -> np.ndarray:
        return array if isinstance(array, np.ndarray) else array.get()

    def correlate(self, image: Array, kernels: Sequence[np.ndarray]) -> Array:
        """Filter with one kernel of odd length per axis."""
        for axis, kernel in enumerate(kernels):
            if kernel.tolist() != [1]:
                weights = self.xp.asarray(kernel, dtype=np.float32)
                image = self.ndimage.correlate1d(image, weights, axis=axis, mode="reflect")
        return image

    def stencil(self, image: Array, kernel: np.ndarray) -> Array:
        """Filter each plane with a y, x kernel whose sides are odd."""
        return self.ndimage.correlate(image, self.xp.asarray(kernel[None], dtype=np.float32), mode="reflect")

    def median(self, image: Array, radius_px: int) -> Array:
        """Of a square in each plane of a uint8 image, whose border is repeated."""
        side = 2 * radius_px + 1
        return self.ndimage.median_filter(image, size=(1, side, side), mode="nearest")

    def label(self, mask: Array) -> tuple[Array, int]:
        """The parts whose voxels share faces, numbered from 1 as they are met in reading order; their count."""
        labels, count = self.ndimage.label(mask[0] if len(mask) == 1 else mask)
        return labels.reshape(mask.shape), int(count)

    def spread(self, labels: Array, allowed: Array, steps: Sequence[tuple[bool, bool]]) -> Array:
        """Grow labels (uint16 or float32) into free voxels that are `allowed`; the higher wins a tie.

        A step says whether it also goes along z, and along a plane's diagonals.
        """
        for along_z, diagonal in steps:
            around = np.zeros((3, 3, 3), bool)
            around[1] = True if diagonal else CROSS
            around[:, 1, 1] = True
            footprint = self.xp.asarray(around if along_z else around[1:2])
            nearby = self.ndimage.maximum_filter(labels, footprint=footprint, mode="nearest")
            labels = self.xp.where(allowed & (labels == 0), nearby, labels)
        return labels

    def fit_trees(self, levels: np.ndarray, classes: np.ndarray, growth: Growth) -> Trees:
        """A random forest for rows of uint8 features and their classes, which run from 0 without a gap."""
        return fit_with_sklearn(levels, classes, growth)

    def voter(self, trees: Trees, features: int) -> Callable[[Array], Array]:
        """From (features, pixels) of uint8 to the (pixels, classes) sums of the trees' votes."""
        return Walker(trees, self.xp)

    def smooth(self, image: Array, sigma_px: Sequence[float] | np.ndarray) -> Array:
        return self.correlate(image, [gaussian_kernel(sigma) for sigma in sigma_px])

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
        return self.resize(image, image.shape[1] * factor_y, image.shape[2] * factor_x)

    def resize(self, image: Array, height: int, width: int) -> Array:
        """Each plane at any size: the means of areas if it shrinks along both axes, or else interpolated."""
        xp, shrinks = self.xp, height <= image.shape[1] and width <= image.shape[2]
        for axis, size in ((1, height), (2, width)):
            if size != image.shape[axis]:
                places, shares = (xp.asarray(a) for a in _taps(image.shape[axis], size, shrinks))
                shares = shares[:, :, None] if axis == 1 else shares
                image = sum(image.take(places[n], axis=axis) * shares[n] for n in range(len(places)))
        return image

    def _block_means(self, image: Array, factor_y: int, factor_x: int) -> Array:
        depth, height, width = image.shape
        blocks = image.reshape(depth, height // factor_y, factor_y, width // factor_x, factor_x)
        return blocks.mean(axis=(2, 4))


RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.uint8)


def interpolation(size: int, factor: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each place on an axis `factor` times as fine: the places below and above, and the upper's share."""
    place = np.clip((np.arange(round(size * factor)) + 0.5) / factor - 0.5, 0, size - 1)
    below = place.astype(np.int64)
    return below, np.minimum(below + 1, size - 1), (place - below).astype(np.float32)


def _taps(old: int, new: int, by_area: bool) -> tuple[np.ndarray, np.ndarray]:
    """The old places that make up each new one, and their shares; both are (taps, new)."""
    if not by_area:
        below, above, share = interpolation(old, new / old)
        return np.stack([below, above]), np.stack([1 - share, share])
    edges = np.arange(new + 1) * old / new
    places = edges[:-1].astype(np.int64) + np.arange(-(-old // new) + 1)[:, None]
    covered = np.minimum(places + 1, edges[1:]) - np.maximum(places, edges[:-1])
    return np.minimum(places, old - 1), (covered.clip(0) * new / old).astype(np.float32)


@lru_cache(256)
def gaussian_kernel(sigma_px: float) -> np.ndarray:
    if sigma_px < 0.2:
        return np.ones(1, np.float32)
    radius = int(np.ceil(3 * sigma_px))
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma_px) ** 2)
    return (kernel / kernel.sum()).astype(np.float32)
