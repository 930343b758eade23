"""From bodies to the light that they give, and to the true mask."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from organotrack.simulate.bodies import Bodies

Zyx = tuple[int, int, int]

_BATCH_VOXELS = 200_000
"""Small enough to stay in the processor's cache."""
_TEXTURE_SIZE = 80
_TEXTURE_RADIUS = 9
"""A nucleus's radius, in voxels of the texture."""
_BEND = 0.16


class _Voxels(NamedTuple):
    """Voxels in or just outside bodies; one that lies in two bodies comes twice."""

    body: np.ndarray
    flat_index: np.ndarray
    """Into the flattened frame."""
    local: np.ndarray
    """Three rows of coordinates in which the body is the unit ball."""
    radius: np.ndarray
    """0 at the body's centre, 1 on its outline."""
    slope: np.ndarray
    """The change of `radius` over the voxel."""


def paint_light(bodies: Bodies, spacing_um: np.ndarray, shape: Zyx, texture: float) -> np.ndarray:
    """The fluorescence before the optics, 1 in a typical nucleus. In 2D, overlapping nuclei add up."""
    light = np.zeros(shape, np.float32)
    parts = []
    for voxels in _voxels(bodies, spacing_um, shape):
        cover = np.clip(0.5 + (1 - voxels.radius) / voxels.slope, 0, 1)
        glow = cover * bodies.brightness[voxels.body] * _chromatin(bodies, voxels, texture)
        if shape[0] == 1:
            np.add.at(light.reshape(-1), voxels.flat_index, glow)
        else:
            parts.append((voxels.flat_index, voxels.radius, glow))
    if parts:
        # Nuclei that press on each other flatten, with a dark seam between them.
        index, radius, glow = map(np.concatenate, zip(*parts, strict=True))
        inner = _is_innermost(index, radius, light.size)
        rival = np.full(light.size, 9, np.float32)
        np.minimum.at(rival, index[~inner], radius[~inner])
        index, radius, glow = index[inner], radius[inner], glow[inner]
        seam = np.clip(1 - (rival[index] - radius) / 0.2, 0, 1) * (rival[index] < 1.1)
        light.reshape(-1)[index] = glow * (1 - 0.7 * seam)
    return light


def paint_labels(bodies: Bodies, labels: np.ndarray, spacing_um: np.ndarray, shape: Zyx) -> np.ndarray:
    """Each body's label, unless 0, on at least one voxel. Shared voxels go to the body they lie deeper in."""
    mask = np.zeros(shape, np.uint16 if labels.max(initial=0) < 2**16 else np.uint32)
    parts = []
    for voxels in _voxels(bodies, spacing_um, shape):
        inside = (voxels.radius <= 1) & (labels[voxels.body] > 0)
        parts.append((voxels.flat_index[inside], voxels.radius[inside], labels[voxels.body[inside]]))
    if parts:
        index, radius, label = map(np.concatenate, zip(*parts, strict=True))
        inner = _is_innermost(index, radius, mask.size)
        mask.reshape(-1)[index[inner]] = label[inner]
    spots = np.flatnonzero(labels)
    mask.reshape(-1)[_own_voxels(bodies.centre_um[spots] / spacing_um, shape)] = labels[spots]
    return mask


def _is_innermost(index: np.ndarray, radius: np.ndarray, size: int) -> np.ndarray:
    least = np.full(size, np.inf, np.float32)
    np.minimum.at(least, index, radius)
    return radius == least[index]


def _own_voxels(centre_px: np.ndarray, shape: Zyx) -> np.ndarray:
    """A different voxel for each centre: the nearest or, where that is taken, the next towards the middle."""
    index = np.ravel_multi_index(tuple(np.rint(centre_px).astype(np.int64).T), shape, mode="clip")
    step = np.where(centre_px[:, 2] < shape[2] / 2, 1, -1)
    while True:
        taken = np.ones(len(index), bool)
        taken[np.unique(index, return_index=True)[1]] = False
        if not taken.any():
            return index
        index[taken] = (index[taken] + step[taken]) % np.prod(shape)


def _voxels(bodies: Bodies, spacing_um: np.ndarray, shape: Zyx) -> Iterator[_Voxels]:
    """Batch by batch, each of bodies with boxes of a similar size."""
    directions, radii_um = bodies.directions(), bodies.radii_um[:, :, None]
    to_local = (directions / radii_um * spacing_um).astype(np.float32)
    centre = bodies.centre_um / spacing_um
    extent = 1.2 * np.linalg.norm(directions * radii_um, axis=1) / spacing_um + 0.5
    low = np.maximum(np.ceil(centre - extent), 0).astype(np.int64)
    size = np.minimum(np.floor(centre + extent) + 1, shape).astype(np.int64) - low
    start = (low - centre).astype(np.float32)
    seen = np.flatnonzero((size > 0).all(axis=1))
    if not len(seen):
        return
    seen = seen[np.lexsort(size[seen].T)]
    for rows in np.array_split(seen, min(len(seen), 1 + size[seen].prod(axis=1).sum() // _BATCH_VOXELS)):
        box = size[rows].max(axis=0)
        z, y, x = np.ogrid[: box[0], : box[1], : box[2]]
        local = np.zeros((3, len(rows), 1, 1, 1), np.float32)
        for axis, steps in enumerate((z, y, x)):
            offset = _column(start[rows, axis]) + steps.astype(np.float32)
            offset[steps >= _column(size[rows, axis])] = 1000  # beyond this body's own box
            local = local + _column(to_local[rows, :, axis].T) * offset
        # Shears bend the ellipsoid into a bean or an egg, and keep its volume and centre.
        bend = _column(_BEND * (2 * _draws(bodies.pattern[rows], 3) - 1))
        local[2] += bend[0] * (local[0] ** 2 - 0.22)
        local[0] += bend[1] * (local[2] ** 2 - 0.22)
        radius2 = np.einsum("i...,i...->...", local, local)
        gradient = to_local[rows, :, 1 if shape[0] == 1 else 0 :]
        reach = 1.15 + 0.5 * np.linalg.norm(gradient, axis=1).max(axis=1)
        near = np.flatnonzero(radius2 < _column(reach**2))
        member, place = np.divmod(near, box.prod())
        local = local.reshape(3, -1).take(near, axis=1)
        radius = np.sqrt(radius2.reshape(-1)[near]) + 1e-6
        steepness = np.linalg.norm(gradient, axis=2).T.take(member, axis=1)
        slope = np.sqrt(((steepness * local) ** 2).sum(axis=0)) / radius + 1e-6
        index = np.ravel_multi_index(tuple(low[rows].T), shape)[member]
        index += ((z * shape[1] + y) * shape[2] + x).reshape(-1)[place]
        voxels = _Voxels(rows[member], index, local, radius, slope)
        ragged, clumps = _clumps(bodies, voxels)
        radius[ragged] *= 1 - 0.1 * clumps
        yield voxels


def _column(values: np.ndarray) -> np.ndarray:
    return values[..., None, None, None]


def _draws(pattern: np.ndarray, first: int) -> np.ndarray:
    """Three rows of numbers from 0 to 1, each from five bits of the patterns."""
    shifts = 5 * np.arange(first, first + 3, dtype=np.uint32)[:, None]
    return (pattern >> shifts & 31).astype(np.float32) / 31


def _sample(table: np.ndarray, pattern: np.ndarray, local: np.ndarray) -> np.ndarray:
    """Each pattern reads its own part of the table, which turns and stretches with the body."""
    margin = 1.5 * _TEXTURE_RADIUS
    where = margin + _draws(pattern, 0) * (_TEXTURE_SIZE - 2 * margin) + _TEXTURE_RADIUS * local
    return ndimage.map_coordinates(table, where, order=1, mode="nearest")


def _clumps(bodies: Bodies, voxels: _Voxels) -> tuple[np.ndarray, np.ndarray]:
    """The voxels of condensed chromatin, and their texture from -1 to 1."""
    rows = np.flatnonzero(bodies.condensed[voxels.body] > 0.05)
    body = voxels.body[rows]
    clumps = _sample(_textures()[1], bodies.pattern[body], voxels.local[:, rows])
    return rows, clumps * bodies.condensed[body]


def _chromatin(bodies: Bodies, voxels: _Voxels, texture: float) -> np.ndarray:
    """A factor near 1 for each voxel."""
    contrast = _sample(_textures()[0], bodies.pattern[voxels.body], voxels.local)
    contrast += 0.15 * (np.minimum(voxels.radius, 1) ** 2 - 0.55)  # chromatin is denser at the rim
    rows, clumps = _clumps(bodies, voxels)
    contrast[rows] = contrast[rows] * (1 - bodies.condensed[voxels.body[rows]]) + 0.35 * clumps
    return np.maximum(1 + np.float32(texture) * contrast, 0.05)


@cache
def _textures() -> tuple[np.ndarray, np.ndarray]:
    """Patchy chromatin with dark nucleoli, and clumps of chromosomes; both have a mean of 0."""
    rng = np.random.default_rng(0)

    def smooth(sigma: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.standard_normal((_TEXTURE_SIZE,) * 3, np.float32), sigma)
        return (field - field.mean()) / field.std()

    nucleoli = np.clip((smooth(2.2) - 1.15) / 0.45, 0, 1)
    chromatin = np.exp(0.15 * smooth(1.0) + 0.1 * smooth(2.5)) * (1 - 0.65 * nucleoli)
    return chromatin / chromatin.mean() - 1, np.tanh(1.2 * smooth(1.3))
