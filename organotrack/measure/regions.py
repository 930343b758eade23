"""Position, volume, intensity and shape of labelled regions."""

import numpy as np

from organotrack.device.base import Array, Device
from organotrack.device.cpu import CPU
from organotrack.errors import UserError

AXIS_PAIRS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))
"""The axes of each column of `covariance`."""

_SLAB_VOXELS = 1 << 22


def measure_regions(
    labels: np.ndarray, image: np.ndarray | None, device: Device = CPU
) -> dict[str, np.ndarray]:
    """One row per positive label, ascending, in the columns of `Spots`. Both arrays are (z, y, x).

    The covariance counts each voxel as a unit cube, so it is never singular. The intensity is the mean
    of the finite pixels, and NaN where there are none or `image` is None.
    """
    if image is not None and image.shape != labels.shape:
        raise UserError(f"The masks measure {labels.shape} but the image {image.shape}; they must be alike.")
    _, height, width = labels.shape
    start, length, value, brightness, counted = _runs(labels, image, device)
    label, row = np.unique(value, return_inverse=True)

    def total(weights: np.ndarray) -> np.ndarray:
        return np.bincount(row, weights, len(label))

    volume = total(length)
    line, x = np.divmod(start, width)
    middle = (*np.divmod(line, height), x + (length - 1) / 2)
    position = [total(length * along) / volume for along in middle]
    offset = [along - mean[row] for along, mean in zip(middle, position, strict=True)]
    covariance = np.stack([total(length * offset[a] * offset[b]) / volume for a, b in AXIS_PAIRS], axis=1)
    covariance[:, [0, 3]] += 1 / 12
    covariance[:, 5] += total(length.astype(np.float64) ** 3 / 12) / volume
    pixels = total(counted)
    intensity = np.divide(total(brightness), pixels, out=np.full(len(label), np.nan), where=pixels > 0)
    return {
        "label": label if label.dtype == np.uint64 else label.astype(np.int64),
        "position": np.stack(position, axis=1).astype(np.float32),
        "volume_px": volume.astype(np.float32),
        "intensity": intensity.astype(np.float32),
        "covariance": covariance.astype(np.float32),
    }


def _runs(labels: np.ndarray, image: np.ndarray | None, device: Device) -> list[np.ndarray]:
    """Stretches of one label along x: flat start, length, label, and the sum and count of finite pixels."""
    width = labels.shape[2]
    lines = labels.reshape(-1, width)
    pixels = None if image is None else image.reshape(-1, width)
    none = np.zeros(0, np.int64)
    parts = [[none, none, np.zeros(0, labels.dtype), none, none]]
    step = max(1, _SLAB_VOXELS // width)
    for first in range(0, len(lines), step):
        slab = device.upload(lines[first : first + step]).ravel()
        inside = slab > 0
        if not inside.any():
            continue
        begins = device.xp.empty(len(slab) + 1, dtype=bool)
        begins[1:-1] = slab[1:] != slab[:-1]
        begins[::width] = True
        edges = device.xp.flatnonzero(begins)
        labelled = device.xp.flatnonzero(inside[edges[:-1]])
        start = edges[labelled]
        length = edges[labelled + 1] - start
        if pixels is None:
            sums = (length * 0, length * 0)
        else:
            sums = _finite_sums(device.upload(pixels[first : first + step]).ravel()[inside], length, device)
        parts.append([device.download(a) for a in (start + first * width, length, slab[start], *sums)])
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _finite_sums(values: Array, length: Array, device: Device) -> tuple[Array, Array]:
    xp = device.xp
    first, counted = xp.cumsum(length) - length, length
    if values.dtype.kind == "f" and not (finite := xp.isfinite(values)).all():
        values, counted = xp.where(finite, values, 0), xp.add.reduceat(finite.astype(np.int64), first)
    return xp.add.reduceat(values.astype(np.float64), first), counted
