"""The stress set's microscope. Lengths are in pixel widths, in z too."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage


@dataclass(frozen=True)
class Body:
    centre: np.ndarray
    radii: np.ndarray
    axes: np.ndarray
    """One row for each radius."""
    seed: int
    brightness: float = 1.0
    mottle: float = 0.16
    """The chromatin's contrast, as the deviation of its logarithm."""
    grain: float = 0.1
    """The size of its patches, in radii."""
    ragged: float = 0.05
    edge: float = 0.03
    nucleoli: int = 0
    nucleolus_radius: float = 0.2
    nucleolus_depth: float = 0.4
    is_nucleus: bool = True


@dataclass(frozen=True)
class Scope:
    shape: tuple[int, int, int]
    z_step: float = 1.0
    blur: float = 1.1
    """The deviation of the point spread function's core."""
    blur_z: float = 0.0
    haze: float = 0.12
    """The share of the light that is in its wide skirt."""
    photons: float = 150.0
    """In a voxel of a typical nucleus."""
    background: float = 15.0
    read_noise: float = 2.0

    @property
    def is_3d(self):
        return self.shape[0] > 1

    @property
    def voxel(self):
        return np.array([self.z_step, 1.0, 1.0])

    @property
    def extent(self):
        return (np.array(self.shape) - 1) * self.voxel


def photograph(bodies, scope, light, rng):
    """The image, the labels, and those labels of which under a third is in view."""
    dye = np.zeros(scope.shape, np.float32)
    labels, depth = np.zeros(scope.shape, np.uint16), np.ones(scope.shape, np.float32)
    whole = np.zeros(len(bodies) + 1)
    for label, body in enumerate(bodies, 1):
        reach = np.linalg.norm(body.radii[:, None] * body.axes, axis=0) * (
            1 + 3 * body.ragged + 4 * body.edge
        )
        low = np.floor((body.centre - reach) / scope.voxel).astype(int) * [scope.is_3d, 1, 1]
        high = np.ceil((body.centre + reach) / scope.voxel).astype(int) * [scope.is_3d, 1, 1] + 1
        start, stop = low.clip(0), np.minimum(high, scope.shape)
        if (start >= stop).any():
            continue
        distance, stain = _draw(body, low, high, scope)
        whole[label] = np.count_nonzero(distance < 1)
        box, part = tuple(map(slice, start, stop)), tuple(map(slice, start - low, stop - low))
        distance, stain = distance[part], stain[part]
        if body.is_nucleus:  # where two meet, they flatten each other
            own = distance < depth[box]
            dye[box] = np.where(own, stain, np.where(labels[box] > 0, dye[box], np.maximum(dye[box], stain)))
            labels[box][own], depth[box][own] = label, distance[own]
        else:
            dye[box] += stain
    seen = np.bincount(labels.ravel(), minlength=len(whole))
    return _expose(dye * light, scope, rng), labels, np.flatnonzero((seen > 0) & (seen < whole / 3))


def _draw(body, low, high, scope):
    """Within a box: the distance from the centre, 1 at the outline, and the dye."""
    rng, shape = np.random.default_rng(body.seed), tuple(high - low)
    z, y, x = (
        (index * step - centre).astype(np.float32)
        for index, step, centre in zip(
            np.ogrid[tuple(map(slice, low, high))], scope.voxel, body.centre, strict=True
        )
    )
    own = [a * z + b * y + c * x for a, b, c in (body.axes / body.radii[:, None]).astype(np.float32)]
    size = float(body.radii.prod() ** (1 / 3))
    distance = np.sqrt(sum(each**2 for each in own))
    distance *= 1 + body.ragged * _noise(shape, 0.35 * size / scope.voxel, rng).clip(-2.5, 2.5)
    stain = 0.5 - 0.5 * np.tanh((distance - 1) / max(2 * body.edge, 0.5 / size))
    chromatin = 0.8 * _noise(shape, body.grain * size / scope.voxel, rng)
    chromatin += 0.6 * _noise(shape, 0.35 * body.grain * size / scope.voxel, rng)
    stain *= np.exp(body.mottle * chromatin - body.mottle**2 / 2)
    stain *= 1 + rng.uniform(-0.3, 0.25) * (distance.clip(0, 1) ** 2 - 0.5)  # a bright rim, or a dome
    for at in rng.uniform(-0.38, 0.38, (body.nucleoli, 3)) * [scope.is_3d, 1, 1]:
        radius = body.nucleolus_radius * rng.uniform(0.7, 1.2)
        away = sum((each - float(centre)) ** 2 for each, centre in zip(own, at, strict=True)) / radius**2
        stain *= 1 - body.nucleolus_depth / (1 + away**4)
    return distance, stain * float(body.brightness)


def _noise(shape, grain, rng):
    """Smooth, of deviation 1; `grain` is in voxels for each axis."""
    field = _blur(rng.standard_normal(shape, np.float32), np.asarray(grain))
    field -= field.mean()
    return field / (field.std() + 1e-9)


def _blur(volume, sigma):
    """Gaussian; a wide one is worked out on smaller planes."""
    size, shrink = volume.shape[:0:-1], max(1.0, sigma[1] / 2.5)
    small = tuple(max(1, round(side / shrink)) for side in size)
    planes = [cv2.resize(plane, small, interpolation=cv2.INTER_AREA) for plane in volume]
    planes = np.stack([cv2.GaussianBlur(plane, (0, 0), sigma[1] / shrink) for plane in planes])
    if len(volume) > 1:
        planes = ndimage.gaussian_filter1d(planes, sigma[0], axis=0, truncate=3)
    return np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_CUBIC) for plane in planes])


def _expose(dye, scope, rng):
    """Blur, haze, uneven light that fades with depth, a background, shot noise, read noise and an offset."""
    sigma = np.array([scope.blur_z, scope.blur, scope.blur]) / scope.voxel
    seen = (1 - scope.haze) * _blur(dye, sigma) + scope.haze * _blur(dye, sigma * [4, 8, 8])
    z, y, x = (np.linspace(0, 1, side, dtype=np.float32) for side in scope.shape)
    lamp = 1 - 0.5 * ((y[:, None] - 0.45) ** 2 + (x - 0.6) ** 2)
    photons = (seen.clip(0) * scope.photons * np.exp(-0.5 * z)[:, None, None] + scope.background) * lamp
    counts = rng.poisson(photons) + scope.read_noise * rng.standard_normal(dye.shape, np.float32)
    return np.rint(100 + 2.2 * counts).clip(0, 65535).astype(np.uint16)
