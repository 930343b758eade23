"""How large the nuclei at given points usually are, from how the light falls off around them."""

import numpy as np
from scipy.spatial import KDTree

_MOST_POINTS = 200
_RAYS = 32
_GROWTH = 1.08
_LONGEST_PX = 200


def usual_radius_px(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Along z, y and x. It needs no voxel size, since tracks often come without one."""
    sample = points[:: len(points) // _MOST_POINTS + 1]
    angles = np.arange(_RAYS) * 2 * np.pi / _RAYS
    rays = np.c_[np.zeros(_RAYS), np.sin(angles), np.cos(angles)]
    radii = _GROWTH ** np.arange(np.log(min(_LONGEST_PX, max(*image.shape[1:], 4))) / np.log(_GROWTH))
    # A nucleus ends before the next point in its own plane, whereas a colony's edge lies far beyond.
    apart = [1e3, 1, 1]
    room = KDTree(np.rint(points) * apart).query(np.rint(sample) * apart, k=[2])[0]
    across = _steepest_fall(_light(image, sample[:, None, None] + radii[:, None, None] * rays), radii, room)
    if image.shape[0] == 1:
        return np.array([1, across, across])
    depths = np.unique(np.rint(np.r_[0, radii[radii <= 3 * across]]))
    columns = (
        0.4 * across * rays[::2]
        + np.outer(np.arange(_RAYS // 2) % 2 * 2 - 1, [1, 0, 0]) * depths[:, None, None]
    )
    light = _light(image, sample[:, None, None] + columns)
    fallen = (light - light.min(axis=1, keepdims=True)) < 0.5 * (
        light[:, :1] - light.min(axis=1, keepdims=True)
    )
    deep = depths[fallen.argmax(axis=1)][fallen.any(axis=1)] - 0.5
    return np.array([np.median(deep) if len(deep) else across, across, across])


def _light(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """By point and distance, the mean of the middle half of the directions."""
    index = np.rint(places).astype(int).clip(0, np.subtract(image.shape, 1))
    values = np.sort(np.nan_to_num(image[*np.moveaxis(index, -1, 0)].astype(float), posinf=0, neginf=0))
    quarter = values.shape[-1] // 4
    return values[..., quarter:-quarter].mean(axis=-1)


def _steepest_fall(light: np.ndarray, radii: np.ndarray, room: np.ndarray) -> float:
    """The median of the distances at which the light falls most, from some way inside to some way outside."""
    padded = np.pad(light, ((0, 0), (5, 5)), mode="edge")
    means = np.lib.stride_tricks.sliding_window_view(padded, 5, axis=1).mean(axis=2)
    fall = np.where(radii <= np.maximum(room, 2), means[:, :-6] - means[:, 6:], -np.inf)
    return float(np.median(radii[fall.argmax(axis=1)]))
