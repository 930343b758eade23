"""Cutting an image into the hills of a height map, with steps that suit a GPU as well as a CPU."""

from dataclasses import dataclass

import numpy as np

from organotrack.device.base import Array, Device


@dataclass
class Basins:
    """Chosen voxels, each with the summit that it reaches by steepest ascent."""

    voxels: Array
    """Flat indices, ascending."""
    basin: Array
    """For each voxel, a number from 0."""
    summits: Array
    """For each basin, the flat index of its highest voxel."""


def climb(height: Array, chosen: Array, spacing: np.ndarray, device: Device) -> Basins:
    """Paths stay on chosen voxels. `spacing` is a voxel's size, for the slopes."""
    xp = device.xp
    pad = [(1, 1) if size > 1 else (0, 0) for size in height.shape]
    padded = xp.pad(xp.where(chosen, height, np.float32(-np.inf)), pad, constant_values=-np.inf)
    strides = np.array([padded.shape[1] * padded.shape[2], padded.shape[2], 1])
    padded = padded.ravel()
    here = xp.flatnonzero(padded > -np.inf)
    own = padded[here]
    steps = [np.array(step) - 1 for step in np.ndindex(3, 3, 3)]
    steps = [s for s in steps if 0 < abs(s).sum() <= 2 and not s[np.array(height.shape) == 1].any()]
    offsets = [0] + [int(step @ strides) for step in steps]
    corner = here + min(offsets)
    steepest = xp.zeros(len(here), dtype=np.float32)
    choice = xp.zeros(len(here), dtype=np.uint8)
    for number, step in enumerate(steps, 1):
        slope = padded[offsets[number] - min(offsets) :].take(corner)
        slope -= own
        slope *= 1 / float(np.linalg.norm(step * spacing))
        xp.maximum(choice, (slope > steepest) * np.uint8(number), out=choice)
        xp.maximum(steepest, slope, out=steepest)

    rank = xp.empty(len(padded), dtype=np.int32)
    rank[here] = xp.arange(len(here), dtype=np.int32)
    target = rank.take(here + xp.asarray(offsets).take(choice)).astype(np.int64)
    while not bool(((further := target.take(target)) == target).all()):
        target = further
    is_summit = choice == 0
    voxels = xp.flatnonzero(chosen)
    return Basins(voxels, (xp.cumsum(is_summit) - 1).take(target), voxels[is_summit])


def contacts(labels: Array, voxels: Array, device: Device) -> tuple[Array, Array, Array]:
    """The faces at which two labels meet: the flat indices of the voxels on either side, and the axis.

    `voxels` holds the flat indices of the labelled voxels.
    """
    xp = device.xp
    flat = labels.ravel()
    own = flat.take(voxels)
    faces, stride = [], 1
    for axis in (2, 1, 0):
        size = labels.shape[axis]
        if size > 1 or axis == 2:
            other = flat.take(xp.minimum(voxels + stride, len(flat) - 1))
            near = voxels[(other != own) & (other > 0)]
            near = near[near // stride % size < size - 1]
            faces.append((near, near + stride, xp.full(len(near), axis, dtype=np.int64)))
        stride *= size
    near, far, axes = (xp.concatenate(column) for column in zip(*faces, strict=True))
    return near, far, axes
