"""The bank of filters. Their scales follow the nucleus's size along each axis."""

from collections.abc import Iterable
from functools import cache, cached_property, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from organotrack.detect.forest.scene import GREY_RANGE
from organotrack.device.base import Array, Device

UNITS_ACROSS = 14
"""Scales are in fourteenths of a typical nucleus's width."""

_SCALES = (1, 1.4, 2, 2.8, 4, 5.6)
_LINE_REACH, _ANGLES = 4, 6
_ONE, _BLUR = np.ones(1, np.float32), np.array([1, 2, 1], np.float32) / 4
_SLOPE, _BEND = np.array([-0.5, 0, 0.5], np.float32), np.array([1, -2, 1], np.float32)


class Feature(NamedTuple):
    kind: str
    scale: float
    """The largest that it uses."""
    part: str | float = ""

    @property
    def name(self) -> str:
        if self.kind == "difference":
            return f"difference of Gaussians {self.part:g}-{self.scale:g}"
        return " ".join(word for word in (self.kind, str(self.part), f"{self.scale:g}") if word)

    @property
    def cost(self) -> float:
        """Roughly its time on the CPU, against that of the narrowest Gaussian."""
        if self.kind == "membrane":
            return 12 if self.part == "median" else 7
        if self.kind == "median":
            return self.scale if self.scale <= 2 else 20
        return self.scale + {"Gaussian": 0, "difference": 1.5, "Sobel": 2, "Hessian": 3}[self.kind]


HEIGHT = Feature("height", 4)
"""Not in the bank: it tells on which side of an outline a painted pixel lies."""


@cache
def bank(dimensions: int) -> dict[str, Feature]:
    """By name: 57 features in 2D. Lines in a plane say little about a stack, which has the other 51."""
    features = [Feature("Gaussian", scale) for scale in (0, *_SCALES)]
    features += [Feature("Sobel", scale) for scale in _SCALES[:5]]
    features += [Feature("difference", wide, narrow) for narrow, wide in combinations(_SCALES, 2)]
    for part in ("largest", "smallest", "trace", "determinant"):
        features += [Feature("Hessian", scale, part) for scale in _SCALES[:5]]
    features += [Feature("median", radius) for radius in (1, 2, 3, 4)]
    if dimensions == 2:
        parts = ("mean", "deviation", "median", "maximum", "minimum", "range")
        features += [Feature("membrane", _LINE_REACH, part) for part in parts]
    return {feature.name: feature for feature in features}


def margin(features: Iterable[Feature], across: np.ndarray) -> list[int]:
    """How far the features look along z, y and x."""
    widest = max(feature.scale for feature in features)
    return [int(np.ceil(3 * widest * size / UNITS_ACROSS)) + 2 for size in across]


class Filters:
    """The features of one grey image, which share what they can."""

    def __init__(self, grey: Array, across: np.ndarray, device: Device) -> None:
        self._grey, self._device, self._xp = grey, device, device.xp
        self._unit = np.asarray(across, float) / UNITS_ACROSS
        self._axes = range(int(len(grey) == 1), 3)
        self._smoothed: dict[float, Array] = {0: grey}
        self._bends: tuple[float, list[Array]] | None = None

    def __call__(self, feature: Feature) -> Array:
        """It may be shared, so leave it unchanged."""
        kind, scale, part = feature
        if kind == "Gaussian":
            return self._gaussian(scale)
        if kind == "difference":
            return self._gaussian(float(part)) - self._gaussian(scale)
        if kind == "Sobel":
            slopes = (self._derivative(scale, axis) for axis in self._axes)
            return self._xp.sqrt(reduce(self._xp.add, (slope * slope for slope in slopes)))
        if kind == "Hessian":
            return self._hessian(scale, str(part))
        if kind == "median":
            low, high = GREY_RANGE
            levels = ((self._grey - np.float32(low)) * np.float32(254 / (high - low)) + 0.5).astype(np.uint8)
            return self._device.median(levels, max(1, round(scale * self._unit[2]))).astype(np.float32)
        return self._height(scale) if kind == "height" else self._membrane(str(part))

    def _height(self, scale: float) -> Array:
        """From 0 in the gaps nearby to 1 in the nucleus beside the pixel."""
        light = self._xp.exp(self._gaussian(1))
        near, far = ((0, *np.ceil(by * scale * self._unit[1:]).astype(int).tolist()) for by in (1, 2))
        low = self._device.minimum(light, far)
        return (light - low) / (self._device.maximum(light, near) - low + np.float32(1e-6))

    def _gaussian(self, scale: float) -> Array:
        if scale not in self._smoothed:
            sigma = scale * self._unit * (len(self._grey) > 1, 1, 1)
            self._smoothed[scale] = self._device.smooth(self._grey, sigma)
        return self._smoothed[scale]

    def _derivative(self, scale: float, *axes: int) -> Array:
        """Along one axis or two, by the unit of scale: alike for coarse and fine voxels."""
        kernels: list[np.ndarray] = [_ONE, _BLUR, _BLUR] if len(axes) == 1 else [_ONE] * 3
        for axis in axes:
            order = axes.count(axis)
            kernels[axis] = (_SLOPE, _BEND)[order - 1] * np.float32(self._unit[axis] ** order)
        return self._device.correlate(self._gaussian(scale), kernels)

    def _hessian(self, scale: float, part: str) -> Array:
        if part == "trace":
            return self._device.curvature(self._gaussian(scale), -(self._unit**2))
        if self._bends is None or self._bends[0] != scale:
            pairs = [*((axis, axis) for axis in self._axes), *combinations(self._axes, 2)]
            self._bends = scale, [self._derivative(scale, *pair) for pair in pairs]
        xp, bends = self._xp, self._bends[1]
        if len(bends) == 3:
            yy, xx, yx = bends
            if part == "determinant":
                determinant = yy * xx - yx * yx
                return xp.copysign(xp.sqrt(xp.abs(determinant)), determinant)
            gap = xp.sqrt(xp.square(yy - xx) + xp.square(yx + yx))
            return yy + xx + gap if part == "largest" else yy + xx - gap
        if part == "determinant":
            return xp.cbrt(_determinant(*bends))
        # The roots of the characteristic cubic, by Viète's cosines.
        mean = (bends[0] + bends[1] + bends[2]) / 3
        centred = [*(bend - mean for bend in bends[:3]), *bends[3:]]
        squares = [xp.square(bend) for bend in centred]
        spread = xp.sqrt((sum(squares[:3]) + 2 * sum(squares[3:])) / 6) + np.float32(1e-9)
        angle = xp.arccos(xp.clip(_determinant(*centred) / (2 * spread * spread * spread), -1, 1)) / 3
        return mean + 2 * spread * xp.cos(angle if part == "largest" else angle + np.float32(2 * np.pi / 3))

    @cached_property
    def _lines(self) -> list[Array]:
        """The mean along a short line through each pixel, in each direction."""
        lines, reach = [], np.ceil(_LINE_REACH * self._unit[1:]).astype(int)
        along = np.linspace(-_LINE_REACH, _LINE_REACH, 2 * reach.max() + 1)
        for angle in np.arange(_ANGLES) * np.pi / _ANGLES:
            kernel = np.zeros(2 * reach + 1, np.float32)
            places = np.rint(np.outer(along, self._unit[1:] * (np.sin(angle), np.cos(angle)))).astype(int)
            np.add.at(kernel, tuple((places + reach).T), 1 / len(along))
            lines.append(self._device.stencil(self._grey, kernel))
        return lines

    def _membrane(self, part: str) -> Array:
        xp, lines = self._xp, self._lines
        if part == "median":
            ranked = list(lines)
            for turn in range(_ANGLES):  # an odd-even sort of whole images
                for n in range(turn % 2, _ANGLES - 1, 2):
                    ranked[n : n + 2] = xp.minimum(*ranked[n : n + 2]), xp.maximum(*ranked[n : n + 2])
            return (ranked[_ANGLES // 2 - 1] + ranked[_ANGLES // 2]) / 2
        if part in ("mean", "deviation"):
            mean = reduce(xp.add, lines) / _ANGLES
            return mean if part == "mean" else xp.sqrt(reduce(xp.add, (xp.square(a - mean) for a in lines)))
        if part == "range":
            return reduce(xp.maximum, lines) - reduce(xp.minimum, lines)
        return reduce(getattr(xp, part), lines)


def _determinant(zz: Array, yy: Array, xx: Array, zy: Array, zx: Array, yx: Array) -> Array:
    return zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
