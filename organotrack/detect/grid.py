"""The coarse grid on which nuclei are sought, and the ways there and back."""

from collections.abc import Sequence

import numpy as np

from organotrack.device.base import Array, Device, interpolation

_SLAB_VOXELS = 1 << 20


def sample(array: Array, count: int = 100_000) -> Array:
    """About `count` values from all over an array."""
    step = max(1, array.size // count)
    while np.gcd(step, array.shape[-1]) > 1:
        step += 1
    return array.flat[::step] if isinstance(array, np.ndarray) else array.ravel()[::step]


def coarsen(image: np.ndarray, factors: Sequence[int], device: Device) -> Array:
    """Block means above the image's dark level, as float32, without hot pixels or missing values."""
    xp = device.xp
    darkest, dark = _dark_levels(image)
    depth, step = factors[0], factors[0] * max(1, _SLAB_VOXELS // (factors[0] * image[0].size))
    slabs = []
    for first in range(0, len(image), step):
        slab = device.upload(image[first : first + step])
        slab = slab.astype(np.result_type(slab.dtype, np.float32))
        slab -= dark
        slab = slab.astype(np.float32, copy=False)
        if image.dtype.kind == "f":
            slab = _fill_missing(slab, device)
        xp.maximum(slab, darkest - dark, out=slab)
        slab = device.shrink(device.despike(slab), factors[1], factors[2])
        if depth > 1:
            slab = xp.stack([slab[z : z + depth].mean(axis=0) for z in range(0, len(slab), depth)])
        slabs.append(slab)
    return slabs[0] if len(slabs) == 1 else xp.concatenate(slabs)


def paint(masks: np.ndarray, labels: Array, margin: Array, factors: Sequence[int], device: Device) -> None:
    """Give each voxel its block's label, where there is one and the interpolated `margin` is positive."""
    depth, height, width = masks.shape
    below, above, share = interpolation(len(labels), factors[0])
    occupied = device.download(labels.any(axis=(1, 2)))
    for z in range(depth):
        if occupied[z // factors[0]]:
            plane = margin[int(below[z])]
            if share[z]:
                plane = plane + float(share[z]) * (margin[int(above[z])] - plane)
            inside = device.enlarge(plane[None], factors[1], factors[2])[0, :height, :width] > 0
            blocks = labels[z // factors[0]].repeat(factors[2], axis=1).repeat(factors[1], axis=0)
            blocks = blocks[:height, :width]
            np.copyto(masks[z], device.download(blocks), where=device.download(inside & (blocks > 0)))


def _dark_levels(image: np.ndarray) -> tuple[float, float]:
    """The least credible grey value, and that of the background.

    Where few pixels are zero, those are dead pixels or the padding of a registered frame.
    """
    values = sample(image).astype(np.float64)
    values = values[np.isfinite(values)]
    if np.count_nonzero(values) > 0.65 * len(values):
        values = values[values != 0]
    darkest, dark = np.quantile(values, (0.005, 0.2)) if len(values) else (0, 0)
    return float(darkest), float(dark)


def _fill_missing(slab: Array, device: Device) -> Array:
    """A missing pixel takes the mean of those around it; a larger hole takes the dark level."""
    xp = device.xp
    known = xp.isfinite(slab)
    if known.all():
        return slab
    slab[~known] = 0
    weight = device.smooth(known.astype(np.float32), (0, 0.8, 0.8))
    return xp.where(known, slab, device.smooth(slab, (0, 0.8, 0.8)) / xp.maximum(weight, 0.2))
