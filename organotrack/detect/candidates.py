"""From the Laplacian of Gaussian to outlined objects, which may or may not be nuclei."""

from dataclasses import dataclass

import numpy as np

from organotrack.detect.basins import Basins, climb, contacts
from organotrack.detect.merge import Faces, Pieces, merge
from organotrack.detect.response import SIGNIFICANT, Response
from organotrack.detect.verdict import CANDIDATE, FAINTEST, typical_peak
from organotrack.device.base import Array, Device
from organotrack.measure.regions import measure_regions

_OUTLINE_LEVEL = 0.43
"""An outline lies this far up from the floor to the object's own brightness."""


@dataclass
class Candidates:
    table: np.ndarray
    """Of dtype `CANDIDATE`; row 0 is label 1."""
    summits: np.ndarray
    """For each row, z, y, x of its highest blobness."""
    labels: Array
    """Wider than the objects."""
    margin: Array
    """Positive inside the objects; it can be interpolated."""


def find_candidates(
    response: Response, across_px: np.ndarray, reach_px: list[int], device: Device
) -> Candidates | None:
    """None if there are none. Labels are widened by `reach_px`, for a finer grid to cut back."""
    blobness = response.blobness
    least = SIGNIFICANT * response.noise
    peaks = blobness[(blobness > least) & (blobness == device.maximum(blobness, (1, 1, 1)))]
    if not len(peaks):
        return None
    least = max(least, 0.8 * FAINTEST * typical_peak(device.download(peaks)))
    basins = climb(blobness, response.brightness > 0.7 * least, 1 / across_px, device)
    if not len(basins.summits):
        return None

    pieces, faces, floor = _cut_pieces(response, basins, least, across_px, device)
    dimensions = 3 if len(blobness) > 1 else 2
    own_contrast = pieces.contrast.copy()
    owner = merge(pieces, faces, dimensions)
    found = (owner == np.arange(len(owner))) & (pieces.peak > least) & (pieces.volume > 0)
    if not found.any():
        return None
    table = np.zeros(np.count_nonzero(found), CANDIDATE)
    table["peak"], table["size"] = pieces.peak[found], pieces.volume[found] ** (1 / dimensions)
    table["noise"], table["spread"], table["grain"] = response.noise, response.spread, response.grain
    summits = np.stack(np.unravel_index(device.download(basins.summits)[found], blobness.shape), axis=1)

    label = (np.cumsum(found) * found)[owner]
    outline = (floor + _OUTLINE_LEVEL * np.minimum(own_contrast, pieces.contrast[owner])) * (label > 0)
    labels, level = (
        _spread_out(values, basins, blobness.shape, reach_px, device) for values in (label, outline)
    )
    margin = device.xp.where(labels > 0, response.brightness - level, np.float32(-least))
    labels = labels.astype(np.int32)
    shapes = measure_regions(device.download(labels * (margin > 0)), None, device)
    table["solidity"][shapes["label"] - 1] = _solidity(shapes, dimensions)
    return Candidates(table, summits, labels, margin)


def _solidity(shapes: dict[str, np.ndarray], dimensions: int) -> np.ndarray:
    covariance = shapes["covariance"][:, [[0, 1, 2], [1, 3, 4], [2, 4, 5]]].astype(np.float64)
    determinant = np.linalg.det(covariance[:, -dimensions:, -dimensions:])
    ball = 4 * np.pi if dimensions == 2 else 4 / 3 * np.pi * 5**1.5
    return shapes["volume_px"] / (ball * np.sqrt(determinant))


def _cut_pieces(
    response: Response, basins: Basins, least: float, across_px: np.ndarray, device: Device
) -> tuple[Pieces, Faces, np.ndarray]:
    """A piece is the bright part of a basin. Also returns each basin's floor."""
    xp, shape, count = device.xp, response.blobness.shape, len(basins.summits)
    brightness, blobness = response.brightness.ravel(), response.blobness.ravel()
    peak, floor = blobness[basins.summits], response.floor.ravel()[basins.summits]
    values = brightness.take(basins.voxels)
    core = xp.flatnonzero(blobness.take(basins.voxels) >= (peak - 0.5 * abs(peak)).take(basins.basin))
    of_core = basins.basin.take(core)
    contrast = xp.bincount(of_core, values.take(core), count) / xp.bincount(of_core, None, count) - floor
    outline = xp.where(contrast > least, floor + _OUTLINE_LEVEL * contrast, np.inf).astype(np.float32)
    inside = xp.flatnonzero(values > outline.take(basins.basin))
    voxels, piece = basins.voxels.take(inside), basins.basin.take(inside)

    voxel = 1 / across_px
    # In a flat image a voxel is as deep as a nucleus, and a nucleus's section is a line.
    volume, section = (
        (voxel.prod() / (np.pi / 6), np.pi / 4) if shape[0] > 1 else (voxel[1:].prod() / (np.pi / 4), 1)
    )
    area = (voxel.prod() if shape[0] > 1 else voxel[1:].prod()) / voxel / section
    line = voxels // shape[2]
    plane = line // shape[1]
    places = (plane, line - plane * shape[1], voxels - line * shape[2])
    size = device.download(xp.bincount(piece, None, count))
    centre = np.stack(
        [device.download(xp.bincount(piece, at.astype(np.float64), count)) for at in places], axis=1
    )
    centre = centre * voxel / np.maximum(size, 1)[:, None]
    pieces = Pieces(size * volume, centre, device.download(contrast), device.download(peak))

    labels = xp.zeros(shape, dtype=np.int32)
    labels.ravel()[voxels] = piece + 1
    near, far, axis = contacts(labels, voxels, device)
    ends = device.download(xp.stack([labels.ravel()[near], labels.ravel()[far]], axis=1)).astype(np.int64) - 1
    axis, floor = device.download(axis), device.download(floor)
    bright, blob = (device.download(image[near] + image[far]) / 2 for image in (brightness, blobness))
    sums = np.stack([np.ones(len(ends)), bright - floor[ends].mean(axis=1), blob], axis=1) * area[axis, None]
    return pieces, Faces(ends, np.diag(area)[axis], sums), floor


def _spread_out(
    values: np.ndarray, basins: Basins, shape: tuple[int, ...], reach_px: list[int], device: Device
) -> Array:
    """An image of each basin's value, which also flows into the zeros beside it."""
    image = device.xp.zeros(shape, dtype=np.float32)
    image.ravel()[basins.voxels] = device.upload(values.astype(np.float32)).take(basins.basin)
    return device.xp.where(image > 0, image, device.maximum(image, reach_px)) if any(reach_px) else image
