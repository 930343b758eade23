"""Least squares for a sum of flat-topped Gaussians on a smooth background, in 2 or 3 dimensions.

A body is a·2^(-q³) with q = (x - centre)' form (x - centre), so q = 1 is its outline at half height.
All bodies are fitted to the one residual that they leave together. Each round gives every body a
Gauss-Newton step of its own, so the cost is linear in their number however large a cluster is.
"""

from dataclasses import dataclass

import numpy as np

WINDOW = 2.3
"""How far from its starting point a body sees and is seen, in usual radii."""
RADIUS_RANGE = (0.15, 2.2)
"""Of a body along any of its axes, in usual radii."""

_ROUNDS = 16
_RELAXATION = 0.8
_OUTLIER = 0.4
"""A voxel that is off by this share of the body's height counts half."""
_PRIOR = 0.005
"""The pull toward the given centre and the usual shape, which decides what the voxels leave open."""
_BACKGROUND_PRIOR = 0.3
_BATCH_VOXELS = 1 << 16


@dataclass
class Bodies:
    """Lengths are in usual radii, from the voxel at which each body started."""

    centre: np.ndarray
    form: np.ndarray
    height: np.ndarray
    background: np.ndarray


class Solver:
    def __init__(self, image: np.ndarray, points: np.ndarray, radius: np.ndarray) -> None:
        """`points` and `radius` are in voxels. Voxels that are not finite count as unseen."""
        offsets = ball(radius, WINDOW)
        reach = offsets.max(axis=0)
        self.offsets = (offsets / radius).astype(np.float32)
        self.start = np.rint(points).astype(int).clip(0, np.subtract(image.shape, 1))
        self.given = (points - self.start) / radius
        self._pairs = np.triu_indices(len(reach))
        products = self.offsets[:, self._pairs[0]] * self.offsets[:, self._pairs[1]]
        self._terms = np.c_[np.ones(len(offsets), np.float32), self.offsets, products]
        self._squares = (self._terms[:, :, None] * self._terms[:, None]).reshape(len(offsets), -1)

        padded = np.pad(image, np.c_[reach, reach], constant_values=np.nan)
        strides = np.cumprod([1, *padded.shape[:0:-1]])[::-1]
        index = ((self.start + reach) @ strides)[:, None] + offsets @ strides
        self.in_view = np.pad(np.ones(image.shape, bool), np.c_[reach, reach]).ravel()[index]
        used = np.zeros(padded.size, bool)
        used[index] = True
        self._index = (np.cumsum(used) - 1)[index]
        self._pixels = padded.ravel()[used]
        self.seen = np.isfinite(self._pixels)[self._index]
        self._pixels[~np.isfinite(self._pixels)] = 0
        away = np.square(self.offsets).sum(axis=1)
        near = np.broadcast_to(np.exp(-away), index.shape)
        self._blend = (near / self._sum(near)[self._index]).astype(np.float32)
        """Each body's share in the background of the voxels that it sees."""

        values = self._pixels[self._index]
        self._floor = row_quantile(values, self.seen, 0.15)
        core = away <= 0.5
        top = row_quantile(values[:, core], self.seen[:, core], 0.6)
        self.least_height = 1e-5 * float(np.abs(top).max()) + 1e-20
        height = np.maximum(top - self._floor, self.least_height)
        form = np.tile(1.2 * np.eye(len(reach)), (len(points), 1, 1))
        self.bodies = Bodies(self.given.copy(), form, height, self._floor.copy())
        self.q, self.shapes = np.zeros((2, *index.shape), np.float32)
        """By body and voxel of its window."""
        self.restless = np.zeros(len(points))
        """By how much the last round changed the logarithm of each volume."""
        size = max(1, _BATCH_VOXELS // len(offsets))
        self._batches = [slice(first, first + size) for first in range(0, len(points), size)]

    def solve(self) -> tuple[np.ndarray, np.ndarray]:
        """Fit `bodies`; returns, in each one's window, the light of them all and the residual."""
        for _ in range(_ROUNDS):
            light, residual = self._draw()
            for batch in self._batches:
                self._step(batch, light, residual)
        light, residual = self._draw()
        return light[self._index], residual[self._index]

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._index.ravel(), values.ravel()).astype(np.float32)

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        """By voxel, the light of all bodies, and what they and the background leave unexplained."""
        bodies, (rows, columns) = self.bodies, self._pairs
        pull = (bodies.form @ bodies.centre[..., None])[..., 0]
        quadratic = bodies.form[:, rows, columns] * np.where(rows == columns, 1, 2)
        weights = np.c_[(pull * bodies.centre).sum(axis=1), -2 * pull, quadratic].astype(np.float32)
        for batch in self._batches:
            q = self.q[batch] = (weights[batch] @ self._terms.T).clip(1e-3, 3)
            self.shapes[batch] = np.exp2(-q * q * q)
        light = self._sum(self.shapes * bodies.height[:, None])
        return light, self._pixels - light - self._sum(self._blend * bodies.background[:, None])

    def _step(self, batch: slice, light: np.ndarray, residual: np.ndarray) -> None:
        bodies, (rows, columns), index = self.bodies, self._pairs, self._index[batch]
        centre, form, shape = bodies.centre[batch], bodies.form[batch], self.shapes[batch]
        height, count, d = bodies.height[batch], len(centre), centre.shape[1]
        unit = (1 / height[:, None]).astype(np.float32)
        misfit = (residual[index] * unit).clip(-1e4, 1e4)
        others = (light[index] * unit - shape).clip(0, 1e4)
        weight = self.seen[batch] / (1 + np.square(misfit / _OUTLIER) + np.square(others))
        slope = np.float32(-3 * np.log(2)) * np.square(self.q[batch]) * shape

        # q is linear in the fixed terms 1, x and x·x, so all sums over voxels are two matrix products.
        by_terms = np.zeros((count, d + len(rows), self._terms.shape[1]))
        by_terms[:, :d, 0], by_terms[:, :d, 1 : d + 1] = 2 * (form @ centre[..., None])[..., 0], -2 * form
        for n, (a, b) in enumerate(zip(rows, columns, strict=True), d):
            both = 1 if a == b else 2
            by_terms[:, n, 0], by_terms[:, n, 1 + n] = both * centre[:, a] * centre[:, b], both
            by_terms[:, n, 1 + a] -= both * centre[:, b]
            by_terms[:, n, 1 + b] -= both * centre[:, a]
        size, steep = by_terms.shape[1], weight * slope
        plain = np.stack([shape, self._blend[batch], misfit], axis=1)
        normal = np.zeros((count, size + 2, size + 3))
        squares = ((steep * slope) @ self._squares).reshape(count, size + 1, size + 1)
        normal[:, :size, :size] = by_terms @ squares @ by_terms.mT
        normal[:, :size, size:] = by_terms @ ((plain * steep[:, None]) @ self._terms).mT
        normal[:, size:, :size] = normal[:, :size, size:-1].mT
        normal[:, size:, size:] = (plain[:, :2] * weight[:, None]) @ plain.mT
        normal /= np.count_nonzero(np.square(self.offsets).sum(axis=1) <= 1)
        # The backgrounds of neighbours are much alike in effect, so each takes only its share of a step.
        normal[:, -1, -2] = (weight * self._blend[batch]).sum(axis=1) / len(self.offsets) * WINDOW**d

        thin = np.square(np.trace(form, axis1=1, axis2=2) / d).clip(1)[:, None]
        stiffness = np.c_[
            np.full((count, d), 10 * _PRIOR),
            np.broadcast_to(_PRIOR / thin, (count, len(rows))),
            np.full((count, 2), [1e-4, _BACKGROUND_PRIOR]),
        ]
        off = np.c_[
            self.given[batch] - centre,
            (np.eye(d) - form)[:, rows, columns],
            np.zeros(count),
            (self._floor[batch] - bodies.background[batch]) / height,
        ]
        matrix = normal[..., :-1] * (1 + 0.02 * np.eye(size + 2)) + stiffness[..., None] * np.eye(size + 2)
        step = _RELAXATION * np.linalg.solve(matrix, (normal[..., -1] + stiffness * off)[..., None])[..., 0]

        change = np.zeros_like(form)
        change[:, rows, columns] = change[:, columns, rows] = step[:, d:size]
        strain = np.linalg.norm(np.linalg.solve(form, change), axis=(1, 2))
        scale = 1 / np.max([np.ones(count), strain / 0.6, np.linalg.norm(step[:, :d], axis=1) / 0.2], axis=0)
        values, vectors = np.linalg.eigh(form + change * scale[:, None, None])
        values = values.clip(RADIUS_RANGE[1] ** -2, RADIUS_RANGE[0] ** -2)
        self.restless[batch] = np.abs(np.log(values.prod(axis=1) / np.linalg.det(form))) / 2
        form[:] = vectors * values[:, None] @ vectors.mT
        centre[:] = (centre + step[:, :d] * scale[:, None]).clip(-1.5, 1.5)
        bodies.background[batch] += height * (step[:, -1] * scale).clip(-0.3, 0.3)
        height[:] = np.maximum(height * (1 + (step[:, -2] * scale).clip(-0.4, 0.6)), self.least_height)


def ball(radius: np.ndarray, radii: float) -> np.ndarray:
    """The offsets of the voxels within so many radii."""
    reach = np.floor(radii * radius).astype(int)
    offsets = np.indices(tuple(2 * reach + 1)).reshape(len(reach), -1).T - reach
    return offsets[np.linalg.norm(offsets / radius, axis=1) <= radii]


def row_quantile(values: np.ndarray, seen: np.ndarray, share: float) -> np.ndarray:
    """Of what is seen in each row; 0 where that is nothing."""
    count, ordered = seen.sum(axis=1), np.sort(np.where(seen, values, np.inf), axis=1)
    return np.where(count > 0, ordered[np.arange(len(values)), (share * count).astype(int)], 0).astype(float)
