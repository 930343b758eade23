"""From the network's maps to nuclei: each voxel follows the arrows to a centre."""

import numpy as np

from organotrack.detect.network.unet import OFFSET_UNIT_PX, Map
from organotrack.device.base import Array, Device

LEAST_CONFIDENCE = 0.45
_RIDGE = {2: 0.6, 3: 0.5}
"""Centres are one if the centre map stays above this between them."""
_DIM = (0.1, 0.3)
"""Of the usual brightness: very dim, and no longer dim."""
_SHARES, _DIM_CONFIDENCES = (0.1, 0.3), (0.8, 0.5)
"""What a very dim object needs where few are dim, and so are likely debris, and where many are."""
_HOPS = 2
"""Each doubles the way that a voxel has gone."""
_LEAST_VOXELS = {2: 10, 3: 30}
_NOISY = 0.1
"""Of a nucleus's brightness. In more noise than this, a nucleus must also stand out by `_SIGNIFICANT` standard
errors, over the 30% of the noise that the background's estimate may leave."""
_SIGNIFICANT = 6


def find_nuclei(maps: Array, device: Device, grey: Array) -> tuple[Array, np.ndarray, np.ndarray]:
    """From (z, map, y, x) and their image: float32 labels from 1, and each one's confidence and z, y, x centre."""
    xp = device.xp
    inside = maps[:, Map.INSIDE] > 0
    shape, flat = inside.shape, len(inside) == 1
    labels = xp.zeros(shape, np.float32)
    voxels = xp.flatnonzero(inside)
    if not len(voxels):
        return labels, np.zeros(0), np.zeros((0, 3))
    area, values = shape[1] * shape[2], maps.reshape(-1)
    near = voxels.astype(np.int32)
    z, row = near // area, near // shape[2]
    place = (z, row - z * shape[1], near - row * shape[2])
    in_maps = voxels if flat else voxels + z * ((len(Map) - 1) * area)
    aim = xp.zeros(len(voxels), np.int32)
    for axis, index in list(enumerate((Map.TO_Z, Map.TO_Y, Map.TO_X)))[flat:]:
        along = values[index * area :].take(in_maps)
        along *= OFFSET_UNIT_PX[axis]
        along += place[axis].astype(np.float32)
        aim *= shape[axis]
        aim += xp.clip(along + 0.5, 0, shape[axis] - 1, out=along).astype(np.int32)

    rank = xp.full(inside.size, -1, np.int32)
    rank[voxels] = own = xp.arange(len(voxels), dtype=np.int32)
    target = rank.take(aim)
    target = xp.where(target < 0, own, target).astype(np.int64)
    for _ in range(_HOPS):
        target = target.take(target)
    votes = xp.bincount(target, minlength=len(voxels))
    ends = xp.flatnonzero(votes > 1)
    sinks = (maps[:, Map.CENTRE] > _RIDGE[3 - flat]).reshape(-1)
    for step in (0, 1, shape[2], shape[2] + 1):  # so that those which touch at a corner join
        sinks[xp.minimum(voxels[ends] + step * (place[2][ends] < shape[2] - 1), inside.size - 1)] = True
    groups, count = device.label(sinks.reshape(shape))
    group = groups.reshape(-1).take(voxels[ends]).astype(np.int64)

    def total(weights: Array) -> np.ndarray:
        return device.download(xp.bincount(group, weights * votes[ends], count + 1))

    volume = total(1.0).clip(1)
    confidence = (total(values[Map.CENTRE * area :].take(in_maps[ends])) / volume).clip(0, 1)
    centre = np.stack([total(along[ends]) / volume for along in place], axis=1)
    light = (
        total(xp.bincount(target, grey.reshape(-1).take(voxels), len(voxels))[ends] / votes[ends]) / volume
    )
    kept = (confidence > LEAST_CONFIDENCE) & (volume >= _LEAST_VOXELS[3 - flat])
    kept &= confidence > _bar(light, kept)
    if (noise := _noise(grey, device)) > _NOISY:
        kept &= light > noise * (0.3 + _SIGNIFICANT / volume**0.5)
    number = xp.zeros(len(voxels), np.float32)
    number[ends] = device.upload((np.cumsum(kept) * kept).astype(np.float32)).take(group)
    labels.reshape(-1)[voxels] = number.take(target)
    return labels, confidence[kept], centre[kept]


def _bar(light: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The least confidence for each brightness."""
    dimness = np.interp(light, _DIM, (1, 0))
    needed = np.interp(dimness[found].sum() / max(found.sum(), 1), _SHARES, _DIM_CONFIDENCES)
    return LEAST_CONFIDENCE + dimness * (needed - LEAST_CONFIDENCE)


def _noise(grey: Array, device: Device) -> float:
    """The standard deviation of a voxel, from the steps along some rows."""
    rows = grey[:, :: max(1, grey.size // 20_000)]
    steps = device.download(device.xp.abs(rows[..., 1:] - rows[..., :-1]))
    return float(np.median(steps)) / 0.954 if steps.size else 0.0
