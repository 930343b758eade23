"""Masks for the nuclei of one frame, given their size."""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from organotrack.detect.candidates import find_candidates
from organotrack.detect.grid import coarsen, paint
from organotrack.detect.noise import PixelNoise
from organotrack.detect.response import border_gain, respond
from organotrack.detect.verdict import CANDIDATE, confidences
from organotrack.device.base import Device

TILE_VOXELS = 1 << 22
"""Of the coarse grid. A larger frame is worked on in tiles, which bounds the memory."""

_COARSE_PX, _COARSEST_PX = 8, 6
"""Binning leaves a nucleus at least this wide; the second in a frame that would need tiles."""
_OVERLAP = 3
"""Between tiles, in diameters: as far as the background's filter reaches."""


def segment(image: np.ndarray, across_px: np.ndarray, device: Device) -> tuple[np.ndarray, np.ndarray]:
    """Labels from 1 and the confidence of each; a label may be unused. `across_px` is a nucleus's z, y, x."""
    for least_px in (_COARSE_PX, _COARSEST_PX):
        factors = np.clip(across_px // least_px, 1, image.shape).astype(int)
        if image.size <= TILE_VOXELS * factors.prod():
            break
    across = np.minimum(across_px / factors, 2 * _COARSE_PX)  # a nucleus may be deeper than the image
    masks = np.zeros(image.shape, np.int32)
    tables, count = [np.zeros(0, CANDIDATE)], 0
    for window, low, high in _tiles(image.shape, factors, across):
        tile = image[window]
        noise, binning = PixelNoise(tile), float(factors.prod()) ** -0.5
        response = respond(coarsen(tile, factors.tolist(), device), across, noise.typical * binning, device)
        found = find_candidates(response, across, [int(factor > 1) for factor in factors], device)
        gain = response.gain * binning
        del response
        if found is not None:
            local = np.maximum(found.table["noise"], gain * noise.at(found.summits[:, 1:] * factors[1:]))
            found.table["noise"] = local * border_gain(found.summits, found.labels.shape, across)
            own = np.logical_and(*((found.summits[:, 1:] >= low) & (found.summits[:, 1:] < high)).T)
            labels = device.upload(_numbered(own, count)).take(found.labels)
            paint(masks[window], labels, found.margin, factors.tolist(), device)
            tables.append(found.table[own])
            count += len(tables[-1])
    confidence = confidences(np.concatenate(tables), 3 if len(image) > 1 else 2)
    if not confidence.all():
        number = _numbered(confidence > 0, 0)
        for plane in masks:
            labelled = plane > 0
            plane[labelled] = number.take(plane[labelled])
    return masks, confidence[confidence > 0]


def _numbered(kept: np.ndarray, after: int) -> np.ndarray:
    """By old label, the new one."""
    return np.concatenate([[0], (after + np.cumsum(kept)) * kept]).astype(np.int32)


def _tiles(
    shape: tuple[int, ...], factors: np.ndarray, across: np.ndarray
) -> Iterator[tuple[tuple[slice, ...], np.ndarray, np.ndarray]]:
    """Each tile's window in the image, and the coarse y, x range in it whose nuclei are its own."""
    depth, *sides = -(-np.array(shape) // factors)
    overlap = int(np.ceil(_OVERLAP * across[1:].max()))
    side = max((TILE_VOXELS / depth) ** 0.5 - 2 * overlap, 3 * overlap)
    whole = depth * np.prod(sides) <= TILE_VOXELS
    cuts = [np.linspace(0, size, 2 if whole else int(np.ceil(size / side)) + 1).astype(int) for size in sides]
    for spans in product(*map(pairwise, cuts)):
        low, high = np.transpose(spans)
        start = np.maximum(low - overlap, 0)
        window = map(slice, start * factors[1:], (high + overlap) * factors[1:])
        yield (slice(None), *window), low - start, high - start
