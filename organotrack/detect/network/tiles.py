"""Masks for a frame of any size, tile by tile."""

import math
import os
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product

import numpy as np

from organotrack.detect.network.grid import brightness, flatten, nearest, plane_weights, resample, zoom_for
from organotrack.detect.network.instances import find_nuclei
from organotrack.detect.network.runner import Runner
from organotrack.detect.network.unet import STRIDE, Map
from organotrack.device.base import Array, Device

TILE_VOXELS = {2: 1_300_000, 3: 4_000_000}
"""Of the working grid."""
_SMALL_VOXELS = 400_000
"""A frame up to this size is looked at twice, which costs little and evens out close calls."""
_IMAGE_VOXELS = 100_000_000
"""The most of the image's own voxels in a tile."""
_OVERLAP = np.array([7, 32, 32])
"""On the working grid: room for a large nucleus, and for what the network looks at around it."""
_SHARED = np.array([1.5, 3, 3])
"""Two tiles may place one centre slightly differently, so both take those this near their border."""


@dataclass(frozen=True)
class _Tile:
    start: np.ndarray
    stop: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """It owns the nuclei whose centres lie from `low` to `high`."""

    @property
    def window(self) -> tuple[slice, ...]:
        return tuple(map(slice, self.start, self.stop))


def frame_brightness(image: np.ndarray, across_px: np.ndarray, device: Device) -> float:
    step = max(1, int(across_px[0] / 2))
    planes = image[min(step, len(image)) // 2 :: step]
    shape = np.array(planes.shape) * (1, *zoom_for(across_px, True)[1:] / 4)
    return brightness(resample(planes, np.ceil(shape).clip(1, planes.shape), device), device)


def segment(
    image: np.ndarray, across_px: np.ndarray, level: float, run: Runner
) -> tuple[np.ndarray, np.ndarray]:
    """Labels from 1 and the confidence of each; a label may be unused. `level` is a nucleus's brightness."""
    zoom = zoom_for(across_px, len(image) == 1)
    masks, confidences, count = np.zeros(image.shape, np.uint16), [np.zeros(0)], 0
    tiles = _tiles(np.array(image.shape), zoom, run.device.room_voxels()) if level > 0 else []
    at_once = min(os.cpu_count() or 1, 8) * (1 if len(image) > 1 else 6)
    for first in range(0, len(tiles), at_once):
        some = tiles[first : first + at_once]
        results = run.device.each(partial(_segment_tile, image, zoom, level, run), some)
        for tile, (labels, confidence, centre) in zip(some, results, strict=True):
            shared = _SHARED / zoom
            own = ((centre >= tile.low - shared) & (centre < tile.high + shared)).all(axis=1)
            own &= masks[tuple(centre.round().astype(int).T)] == 0
            if count + own.sum() > np.iinfo(masks.dtype).max:
                masks = masks.astype(np.uint32)
            number = np.r_[0, (count + np.cumsum(own)) * own].astype(masks.dtype)
            for plane, found in zip(masks[tile.window], labels, strict=True):
                np.maximum(plane, number.take(found), out=plane)
            confidences.append(confidence[own])
            count += own.sum()
    return masks, np.concatenate(confidences)


def _segment_tile(
    image: np.ndarray, zoom: np.ndarray, level: float, run: Runner, tile: _Tile
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size, device = tile.stop - tile.start, run.device
    shape = np.maximum(np.round(size * zoom), np.minimum(size, (2, 1, 1))).astype(int)
    z = tile.start[0] + (np.arange(shape[0]) + 0.5) * size[0] / shape[0]
    grey = flatten(resample(image[tile.window], shape, device), device)
    grey /= level
    is_small = image.size * zoom.prod() <= _SMALL_VOXELS
    maps = (run.both_ways if is_small else run)(grey, 2 * z / len(image) - 1)
    labels, confidence, centre = find_nuclei(maps, device, grey)
    centre = np.clip((centre + 0.5) * size / shape - 0.5, 0, size - 1) + tile.start
    return _at_full_size(labels, maps[:, Map.INSIDE], size, device), confidence, centre


def _at_full_size(labels: Array, inside: Array, size: np.ndarray, device: Device) -> np.ndarray:
    """The outlines come from the interpolated log-odds, so they are smooth at any magnification."""
    xp = device.xp
    dtype = np.uint16 if float(labels.max()) < 2**16 else np.uint32
    if labels.shape == tuple(size):
        return device.download(labels.astype(dtype))
    labels = xp.where(labels > 0, labels, device.maximum(labels, (1, 1, 1))).astype(dtype)
    z, y, x = map(nearest, labels.shape, size)
    y, x = device.upload(y), device.upload(x)
    masks = np.zeros(size, dtype)
    for plane, source, weights in zip(masks, z.tolist(), plane_weights(len(labels), size[0]), strict=True):
        odds = sum(float(weights[k]) * inside[k : k + 1] for k in np.flatnonzero(weights).tolist())
        within = device.resize(odds, *plane.shape)[0] > 0
        plane[:] = device.download(labels[source].take(x, axis=1).take(y, axis=0) * within)
    return masks


def _tiles(size: np.ndarray, zoom: np.ndarray, room: int) -> list[_Tile]:
    """The fewest cuts that bring each tile within bounds."""
    limit = min(min(TILE_VOXELS[2 + (size[0] > 1)], room) / zoom.prod(), _IMAGE_VOXELS)
    overlap, parts = np.ceil(_OVERLAP / zoom).astype(int), np.ones(3, int)
    while np.minimum(size / parts + 2 * overlap, size).prod() > limit and (size / parts > 2 * overlap).any():
        parts[np.argmax(size / parts / overlap)] += 1
    steps = [STRIDE if axis and scale == 1 else 1 for axis, scale in enumerate(zoom)]
    cuts = [
        [step * math.floor(side * k / count / step) for k in range(count)] + [side]
        for side, count, step in zip(size, parts, steps, strict=True)
    ]
    spans = (np.transpose(span) for span in product(*map(pairwise, cuts)))
    return [
        _Tile(np.maximum(low - overlap, 0), np.minimum(high + overlap, size), low, high)
        for low, high in spans
    ]
