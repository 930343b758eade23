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
    own_contrast = pieces.contrast.copy()
    owner = merge(pieces, faces)
    found = (owner == np.arange(len(owner))) & (pieces.peak > least) & (pieces.volume > 0)
    if not found.any():
        return None
    table = np.zeros(np.count_nonzero(found), CANDIDATE)
    table["peak"], table["solidity"] = pieces.peak[found], pieces.solidity(found)
    table["size"] = pieces.volume[found] ** (1 / pieces.centre.shape[1])
    table["noise"], table["spread"], table["grain"] = response.noise, response.spread, response.grain
    summits = np.stack(np.unravel_index(device.download(basins.summits)[found], blobness.shape), axis=1)

    label = (np.cumsum(found) * found)[owner]
    outline = (floor + _OUTLINE_LEVEL * np.minimum(own_contrast, pieces.contrast[owner])) * (label > 0)
    labels, level = (
        _spread_out(values, basins, blobness.shape, reach_px, device) for values in (label, outline)
    )
    margin = device.xp.where(labels > 0, response.brightness - level, np.float32(-least))
    return Candidates(table, summits, labels.astype(np.int32), margin)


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

    labels = xp.zeros(shape, dtype=np.int32)
    labels.ravel()[voxels] = piece + 1
    voxel = 1 / across_px[0 if shape[0] > 1 else 1 :]
    ball, section = (np.pi / 6, np.pi / 4) if shape[0] > 1 else (np.pi / 4, 1)
    size, centre, covariance = _moments(device.download(labels), count, voxel, device)
    pieces = Pieces(size / ball, centre, covariance, device.download(contrast), device.download(peak))

    area = voxel.prod() * across_px / section
    near, far, axis = contacts(labels, voxels, device)
    ends = device.download(xp.stack([labels.ravel()[near], labels.ravel()[far]], axis=1)).astype(np.int64) - 1
    axis, floor = device.download(axis), device.download(floor)
    bright = device.download(brightness[near] + brightness[far]) / 2 - floor[ends].mean(axis=1)
    sums = np.stack([area[axis], area[axis] * bright], axis=1)
    return pieces, Faces(ends, np.diag(area)[axis], sums), floor


def _moments(labels: np.ndarray, count: int, voxel: np.ndarray, device: Device) -> tuple[np.ndarray, ...]:
    """Volume, centre and covariance of labels 1 to `count`, along the last axes, whose steps are `voxel`."""
    regions, axes = measure_regions(labels, None, device), len(voxel)
    row = regions["label"] - 1
    volume, centre, covariance = np.zeros(count), np.zeros((count, axes)), np.zeros((count, axes, axes))
    volume[row] = regions["volume_px"] * voxel.prod()
    centre[row] = regions["position"][:, -axes:] * voxel
    columns = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])[-axes:, -axes:]
    covariance[row] = regions["covariance"][:, columns] * np.outer(voxel, voxel)
    return volume, centre, covariance


def _spread_out(
    values: np.ndarray, basins: Basins, shape: tuple[int, ...], reach_px: list[int], device: Device
) -> Array:
    """An image of each basin's value, which also flows into the zeros beside it."""
    image = device.xp.zeros(shape, dtype=np.float32)
    image.ravel()[basins.voxels] = device.upload(values.astype(np.float32)).take(basins.basin)
    return device.xp.where(image > 0, image, device.maximum(image, reach_px)) if any(reach_px) else image
