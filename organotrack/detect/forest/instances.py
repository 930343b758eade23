"""From the forest's votes to nuclei: connected cores, grown back over the edge class."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from organotrack.detect.forest.features import UNITS_ACROSS
from organotrack.detect.forest.windows import Window, cover, whole
from organotrack.device.base import Array, Device

Share = Annotated[float, Meta(ge=0, le=1)]

_SURE_CORE = 0.07
"""A core of this share of a typical nucleus has a confidence of 1 - 1/e."""
_PEAK_BLUR, _PEAK_REACH = 2, 4
"""In the features' unit of scale."""


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    core: Share = 0.35
    """A pixel is in a core if more than this share of the votes is for the nucleus class."""
    crowded: Annotated[float, Meta(ge=0, le=100)] = 0.6
    """A core above this share of a typical nucleus may be several."""
    peak: Share = 0.82
    """Such a core keeps the pixels that have this share of the highest votes nearby."""
    solid: Annotated[float, Meta(ge=0, le=0.99)] = 0.5
    """Cores grow over pixels with more than this share for nucleus and edge together."""
    least: Share = 0.05
    """The smallest core, each pixel weighed by its votes, as a share of a typical nucleus."""
    reach: Share = 0.4
    """How far a core may grow, in nucleus widths."""
    blur: Annotated[float, Meta(ge=0, le=2)] = 1
    """Of the votes for the nucleus class, in the features' unit of scale."""


def steps(rule: Rule, across: np.ndarray, flat: bool) -> list[tuple[bool, bool]]:
    """As `Device.spread` takes them. Every other one is diagonal, so that growth is nearly round."""
    count, rise = round(rule.reach * across[1:].max()), 0 if flat else across[0] / across[1:].max()
    return [(int((n + 1) * rise + 0.7) > int(n * rise + 0.7), n % 2 == 1) for n in range(count)]


def find_nuclei(
    core: Array, solid: Array, rule: Rule, across: np.ndarray, device: Device
) -> tuple[Array, Array]:
    """Labels from 1 without a gap, and the confidence of each. The votes run from 0 to 255."""
    xp, shape, flat = device.xp, core.shape, len(core) == 1
    growth = steps(rule, across, flat)
    is_core = xp.empty(shape, bool)

    def find_cores(window: Window) -> None:
        is_core[window.own] = _cores(core[window.outer], rule, across, device)[window.inner]

    around = (0, *np.ceil(1.5 * across[1:]).astype(int).tolist())
    device.each(find_cores, cover(whole(shape), device.piece_voxels(), around, shape))
    parts, count = device.label(is_core)
    if not count:
        return xp.zeros(shape, np.uint16), xp.zeros(0)
    places = xp.flatnonzero(is_core)
    part = parts.ravel().take(places)
    del parts
    weight = xp.bincount(part, core.ravel().take(places).astype(np.float64), count + 1)
    weight /= 255 * typical_voxels(across, flat)
    kept = weight > rule.least
    few = int(kept.sum()) < 2**16
    seeds = xp.zeros(core.size, np.uint16 if few else np.float32)
    seeds[places] = (xp.cumsum(kept) * kept).astype(seeds.dtype).take(part)
    seeds, labels = seeds.reshape(shape), xp.empty(shape, np.uint16 if few else np.int32)

    def grow(window: Window) -> None:
        allowed = solid[window.outer] > int(255 * rule.solid)
        labels[window.own] = device.spread(seeds[window.outer], allowed, growth)[window.inner]

    device.each(grow, cover(whole(shape), device.piece_voxels(), (0, len(growth), len(growth)), shape))
    return labels, 1 - xp.exp(-weight[kept] / _SURE_CORE)


def typical_voxels(across: np.ndarray, flat: bool) -> float:
    return float(np.pi / 4 * across[1:].prod() if flat else np.pi / 6 * across.prod())


def unbinned(labels: Array, solid: Array, rule: Rule, factors: Sequence[int], device: Device) -> Array:
    """The labels on a grid so many times as fine. Within a plane, outlines follow the interpolated votes."""
    if max(factors) == 1:
        return labels
    xp, level = device.xp, int(255 * rule.solid)
    carried = labels if labels.dtype == np.uint16 else labels.astype(np.float32)
    wider = device.spread(carried, solid <= level, [(False, True)]).astype(labels.dtype, copy=False)
    for axis in (2, 1):
        wider = xp.repeat(wider, factors[axis], axis=axis)
    votes = xp.where(labels > 0, xp.maximum(solid, level + 1), xp.minimum(solid, level)).astype(np.float32)
    wider *= device.enlarge(votes, *factors[1:]) > level + 0.5
    return xp.repeat(wider, factors[0], axis=0) if factors[0] > 1 else wider


def _cores(votes: Array, rule: Rule, across: np.ndarray, device: Device) -> Array:
    """A core that is too large for one nucleus keeps only the peaks of its votes, and so parts at its necks."""
    xp, flat = device.xp, len(votes) == 1
    votes, unit = votes.astype(np.float32), across / UNITS_ACROSS * (not flat, 1, 1)
    is_core = device.smooth(votes, rule.blur * unit) > 255 * rule.core
    parts, count = device.label(is_core)
    if not count:
        return is_core
    places = xp.flatnonzero(is_core)
    part = parts.ravel().take(places).astype(np.intp)
    places = places[(xp.bincount(part) > rule.crowded * typical_voxels(across, flat)).take(part)]
    if len(places):
        broad = device.smooth(votes, _PEAK_BLUR * unit)
        highest = device.maximum(broad, np.rint(_PEAK_REACH * unit).astype(int).tolist())
        is_core.ravel()[places] = broad.ravel().take(places) > rule.peak * highest.ravel().take(places)
    return is_core
