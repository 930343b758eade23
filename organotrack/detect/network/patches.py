"""Random patches of examples, augmented as in the OrganoidTracker paper, and what the network should make of them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from organotrack.detect.network.grid import binned, brightness, flatten, nearest, restack, zoom_for
from organotrack.detect.network.unet import OFFSET_UNIT_PX, WIDTH_PX, Map
from organotrack.device.cpu import CPU

Spoil = Callable[[np.ndarray, np.random.Generator], np.ndarray]

_KNOWN_SIZES = 2.0
"""Nuclei are to be found while the typical one is within this factor of the working size."""


class Trust(IntEnum):
    NOTHING = 0
    CENTRES = 1
    """Where the nuclei are is known, but not their outlines."""
    ALL = 2


@dataclass(frozen=True, eq=False)
class Example:
    """An annotated (z, y, x) image, or a part of one."""

    image: np.ndarray
    labels: np.ndarray
    across_px: np.ndarray
    """A typical nucleus's extent along z, y and x."""
    trust: np.ndarray | None = None
    """By voxel; by default `ALL`."""
    depth: tuple[float, float] = (-1, 1)
    """The place of its first and last plane in the whole stack."""
    focus: np.ndarray | None = None
    """The z, y, x of places that deserve more than their share of patches."""

    @cached_property
    def anchors(self) -> np.ndarray:
        """Some voxels in nuclei."""
        return np.argwhere(self.labels[:, ::4, ::4]) * (1, 4, 4)


class Patch(NamedTuple):
    image: np.ndarray
    depth: np.ndarray
    targets: np.ndarray
    """(z, map, y, x), as are the weights."""
    weights: np.ndarray


def cut_patch(
    example: Example,
    shape: tuple[int, int, int],
    rng: np.random.Generator,
    scale: float | None = None,
    spoil: Spoil | None = None,
) -> Patch:
    """Flipped, turned, scaled to 80-120% or `scale`, and with another contrast and brightness.

    It has fewer planes than `shape` if the example has. `spoil` acts on the grey values before they are normalised.
    """
    flat = len(example.image) == 1
    scale = scale or rng.uniform(0.8, 1.2)
    zoom = zoom_for(example.across_px / (scale * np.array([rng.uniform(0.8, 1.25), 1, 1])), flat)
    places = example.focus if example.focus is not None and rng.random() < 0.5 else example.anchors
    size = np.array(example.image.shape)
    centre = rng.uniform(0, size)
    if len(places) and rng.random() < 0.85:
        centre = places[rng.integers(len(places))] + rng.uniform(-0.4, 0.4, 3) * shape / zoom
    count = int(np.clip(round(shape[0] / zoom[0]), 1, size[0]))
    first = int(np.clip(centre[0] - count / 2, 0, size[0] - count))
    z = np.arange(first, first + count)[:: rng.choice((1, -1))]
    image, labels, trust = _warp(example, z, centre[1:], zoom[1:], shape[1], rng)
    if spoil:
        image = spoil(image, rng)
    planes = shape[0] if count < size[0] else int(np.clip(round(count * zoom[0]), 1, shape[0]))
    kept = nearest(count, planes)
    image, labels, trust = restack(image, planes, CPU), labels[kept], trust[kept]
    image = flatten(image, CPU) / (brightness(binned(image, CPU), CPU) or 1)
    contrast = rng.uniform(0.5, 1.5) * np.exp(rng.laplace(0, 0.45))
    image = image * contrast + 0.1 * rng.uniform(-1, 1) ** 7
    width_px = float(np.sqrt((example.across_px * zoom)[1:].prod()))
    depth = np.interp(z[kept], (0, max(size[0] - 1, 1)), example.depth)
    return Patch(image.astype(np.float32), depth.astype(np.float32), *_targets(labels, trust, width_px, flat))


def _warp(
    example: Example, z: np.ndarray, centre: np.ndarray, zoom: np.ndarray, side: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """The image, labels and trust of the planes `z`. Half of all patches turn by right angles, which blurs nothing."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * (
        1,
        rng.choice((1, -1)),
    )
    back = turn / zoom[:, None]
    size, reach = np.array(example.image.shape[1:]), np.abs(back).sum(axis=1) * side / 2
    room = np.minimum(side / 2 / zoom, size / 2)
    centre = np.clip(centre, room, size - room).round()
    low, high = np.maximum(centre - reach - 2, 0).astype(int), (centre + reach + 2).astype(int)
    window = (z, slice(low[0], high[0]), slice(low[1], high[1]))
    matrix = np.c_[back[::-1, ::-1], (centre - low - 0.5 - back @ np.full(2, (side - 1) / 2))[::-1]]
    image = example.image[window].astype(np.float32)
    if zoom.min() < 0.8:
        image = CPU.smooth(image, (0, *(0.33 * np.sqrt(np.maximum(zoom**-2 - 1, 0)))))
    trust = np.full(image.shape, Trust.ALL, np.uint8) if example.trust is None else example.trust[window]
    return [
        np.stack([
            cv2.warpAffine(plane, matrix, (side, side), flags=method | cv2.WARP_INVERSE_MAP, borderMode=border)
            for plane in stack
        ])
        for stack, method, border in (
            (image, cv2.INTER_LINEAR, cv2.BORDER_REFLECT),
            (example.labels[window].astype(np.float32), cv2.INTER_NEAREST, cv2.BORDER_CONSTANT),
            (trust, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT),
        )
    ]  # fmt: skip


def _targets(
    labels: np.ndarray, trust: np.ndarray, width_px: float, flat: bool
) -> tuple[np.ndarray, np.ndarray]:
    targets, weights = np.zeros((2, len(Map), labels.size), np.float32)
    voxels = np.flatnonzero(labels)
    known, outlined = trust.ravel() >= Trust.CENTRES, trust.ravel() == Trust.ALL
    misfit = np.log(width_px / WIDTH_PX)
    if abs(misfit) < np.log(_KNOWN_SIZES):
        _, row, volume = np.unique(labels.ravel()[voxels], return_inverse=True, return_counts=True)
        place = np.array(np.unravel_index(voxels, labels.shape), np.float32)
        arm = place - np.array([np.bincount(row, along) / volume for along in place], np.float32)[:, row]
        spread = np.array([[np.bincount(row, a * b) / volume for a in arm] for b in arm]).T + np.diag(
            [0.3, 0.6, 0.6]
        )
        distance = np.einsum("nij,in,jn->n", np.linalg.inv(spread).astype(np.float32)[row], arm, arm)
        targets[Map.INSIDE, voxels] = 1
        targets[Map.CENTRE, voxels] = np.exp(-0.7 * distance)
        targets[[[Map.TO_Z], [Map.TO_Y], [Map.TO_X]], voxels] = -arm / np.array(OFFSET_UNIT_PX)[:, None]
        # A small nucleus matters as much as a large one, though it has fewer voxels.
        say = np.ones(labels.size, np.float32)
        say[voxels] = np.clip((150 if flat else 460) / volume, 0.2, 9)[row] ** 0.5
        weights[Map.INSIDE] = outlined * np.sqrt(say)
        # The paper's weighted loss: the few voxels in nuclei count as much as the many outside.
        share = np.clip(len(voxels) / labels.size, 0.15, 0.5)
        weights[Map.CENTRE] = known * say * np.where(targets[Map.INSIDE], 1 - share, share) / share
        weights[Map.TO_Y :] = outlined * say * targets[Map.INSIDE]
    if flat:
        targets[Map.FITS, voxels] = np.exp(-0.5 * (misfit / 0.3) ** 2)
        weights[Map.FITS] = outlined
    shape = (len(Map), *labels.shape)
    return targets.reshape(shape).swapaxes(0, 1), weights.reshape(shape).swapaxes(0, 1)
