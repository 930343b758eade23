"""What lies beside the nuclei at given points and is none of them: specks of debris, and larger bodies."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from organotrack.measure.gaussian_solver import ball

_NEAREST = 0.7
"""In usual radii; a peak nearer to a point belongs to its nucleus."""
_VALLEY = 0.85
"""A peak is another body where the light between it and a nucleus falls to this share of the dimmer one."""
_FAR, _FAR_VALLEY = 1.5, 0.97
"""Beyond so many usual radii, a slight dip is enough."""
_SPECK_CONTRAST = 0.33
"""Of a speck over its surroundings in every direction, in heights of the nucleus beside it."""
_SPECK_RADIUS = 0.5


class Clutter:
    def __init__(self, image: np.ndarray, points: np.ndarray, radius: np.ndarray, reach: float) -> None:
        """The image has 2 or 3 axes. `points` and `radius` are in voxels, and `reach` is in radii."""
        known = np.isfinite(image)
        self._image = np.where(known, image, image[known].min() if known.any() else 0)
        self._points, self._radius, self._reach = points, radius, reach
        self._tree = KDTree(points / radius)
        self._smooth = smooth = ndimage.gaussian_filter(self._image, radius / 6, truncate=2)
        self._light = smooth - ndimage.minimum_filter(smooth, 2 * np.rint(2 * radius).astype(int) + 1)
        grain = np.abs(self._image - smooth).ravel()
        self._noise = 1.5 * float(np.median(grain[:: len(grain) // 20_000 + 1]))

    def bodies(self) -> np.ndarray:
        """The peaks of whatever a valley parts from the nearest nucleus, such as a nucleus without a point."""
        peaks, away, along = self._peaks(
            self._smooth, self._light > 0, np.maximum(np.rint(self._radius / 2), 1)
        )
        # A dark nucleolus at the point itself is no valley: the light must have been higher before it.
        before, peak = np.maximum.accumulate(along), along[-1]
        rim = np.minimum(before, peak)
        parted = (along < np.where(away > _FAR, _FAR_VALLEY * rim, _VALLEY * rim - self._noise)).any(axis=0)
        return peaks[parted & (peak > 0.25 * before[len(along) // 2])]

    def specks(self) -> tuple[np.ndarray, ...]:
        """The index of the voxels of what is bright and far smaller than a nucleus, even if it touches one."""
        image, radius = self._image, self._radius
        sharp = np.full_like(image, np.inf)
        # The diagonals tell a speck from a slanting ridge, such as the rim around a dark nucleolus.
        directions = np.r_[np.eye(image.ndim), np.array([[0, 0.7, 0.7], [0, 0.7, -0.7]])[:, -image.ndim :]]
        steps = (np.sign(directions) * np.maximum(np.rint(np.abs(directions) * radius / 2), 1)).astype(int)
        padded = np.pad(image, margin := steps.max(), mode="edge")
        for step in steps:
            ahead, behind = (
                padded[*map(slice, low, low + image.shape)] for low in (margin + step, margin - step)
            )
            np.minimum(sharp, image - (ahead + behind) / 2, out=sharp)
        peaks = self._peaks(sharp, sharp > 8 * self._noise, np.ones(image.ndim))[0]
        homes = self._points[self._tree.query(peaks / radius)[1]]
        within = np.moveaxis(homes[:, None] + ball(radius, 0.85), -1, 0)
        light = np.sort(ndimage.map_coordinates(self._light, within, order=0, mode="nearest"), axis=1)
        peaks = peaks[sharp[*peaks.T] > _SPECK_CONTRAST * light[:, 3 * light.shape[1] // 4]]
        hidden = peaks[:, None] + ball(radius, _SPECK_RADIUS)
        return tuple(hidden.reshape(-1, image.ndim).clip(0, np.subtract(image.shape, 1)).T)

    def _peaks(self, values: np.ndarray, where: np.ndarray, apart: np.ndarray) -> tuple[np.ndarray, ...]:
        """Those within reach of a point, how far from it they are, and the light on the way from it to them."""
        peaks = np.argwhere(where & (values == ndimage.maximum_filter(values, 2 * apart.astype(int) + 1)))
        away, nearest = self._tree.query(peaks / self._radius, distance_upper_bound=self._reach)
        close = np.isfinite(away) & (away > _NEAREST)
        peaks, homes = peaks[close], self._points[nearest[close]]
        line = homes + np.linspace(0, 1, 12)[:, None, None] * (peaks - homes)
        return (
            peaks,
            away[close],
            ndimage.map_coordinates(self._light, np.moveaxis(line, -1, 0), order=1, mode="nearest"),
        )
