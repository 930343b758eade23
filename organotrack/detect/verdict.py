"""Telling nuclei from noise, debris and speckle, by comparing the objects of one frame."""

import numpy as np

from organotrack.detect.response import SIGNIFICANT

CANDIDATE = np.dtype(
    [(name, np.float64) for name in ("peak", "size", "solidity", "noise", "spread", "grain")]
)
"""An object's greatest blobness, its diameter over the typical one, how well it fills the ellipsoid with
its covariance (1 at best), and the figures of the `Response` that it was found in."""

FAINTEST = 0.04
"""The share of the typical peak that an object needs if it has just the size and shape of a nucleus."""

_FAINT = 0.12
"""The share that any other object of full size needs."""
_FULL_VOLUME = 0.8
"""Below this share of the typical volume the peak needed grows: condensed chromatin passes, specks don't."""
_LARGE_VOLUME = 2.0
"""Above this it grows too, up to `_NEVER_HAZE`: a large nucleus passes, glare and out-of-focus light don't."""
_NEVER_HAZE = 0.4
_SMALLEST = 0.3
_STANDS_OUT = 5.0
"""In spreads."""


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    return float(values[order][np.searchsorted(running, running[-1] / 2)])


def third_highest(values: np.ndarray) -> float:
    """A maximum that a speck or two of dirt cannot raise."""
    return float(np.sort(values)[-3:][0])


def typical_peak(peaks: np.ndarray) -> float:
    """Each counts by its strength, so that a host of faint ones does not outvote the nuclei."""
    return weighted_median(peaks, np.minimum(peaks, 4 * third_highest(peaks)))


def confidences(table: np.ndarray, dimensions: int) -> np.ndarray:
    """From 0 to 1 for each candidate; 0 for those that are no nuclei."""
    if not len(table):
        return np.zeros(0)
    peak, size = table["peak"], table["size"]
    shapely = (size > 0.75) & (size < 1.5) & (table["solidity"] > 0.95)
    haze = np.minimum(_FAINT * (size**dimensions / _LARGE_VOLUME).clip(1) ** 1.5, _NEVER_HAZE)
    needed = np.where(shapely & (haze <= _FAINT), FAINTEST, haze) * typical_peak(peak)
    needed /= np.minimum(size**dimensions / _FULL_VOLUME, 1) ** 1.5
    needed = np.maximum(needed, SIGNIFICANT * table["noise"])
    if _is_speckled(table):
        needed = np.maximum(needed, SIGNIFICANT * table["spread"])
    return np.clip(1 - (needed / peak) ** 2, 0, 1) * np.clip((size - _SMALLEST) / 0.4, 0, 1)


def _is_speckled(table: np.ndarray) -> bool:
    """Whether a few objects stand out from a grainy crowd of smaller or ragged ones.

    In a crowded field of nuclei few stand out either, but those are no larger than the rest.
    """
    strong = table["peak"] > _STANDS_OUT * table["spread"]
    crowd = table[~strong]
    if not strong.any() or len(crowd) < max(10, 3 * strong.sum()) or np.median(crowd["grain"]) < 0.45:
        return False
    largest = weighted_median(table["size"][strong], table["peak"][strong] * table["size"][strong] ** 2)
    size, ragged = np.median(crowd["size"]), np.median(crowd["solidity"]) < 0.88
    return bool(size < 0.78 and (ragged or size < 0.85 * largest))
