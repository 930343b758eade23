"""Whether a device gives the CPU's results."""

from collections.abc import Callable, Iterator

import numpy as np

from organotrack.device.base import Array, Device
from organotrack.device.cpu import CPU


def fault_of(trial: Callable[[], str | None]) -> str | None:
    """In words, why a trial failed that returns the step which differed, or raises."""
    try:
        step = trial()
    except Exception as error:  # the errors for drivers, libraries and compilers share no other base
        lines = [line.strip() for line in str(error).splitlines() if any(map(str.isalpha, line))]
        return (lines or [type(error).__name__])[0].rstrip(".")
    return step and f"its result for '{step}' differs from the CPU's"


def disagreement(device: Device) -> str | None:
    """The first step whose result differs from the CPU's, on a small stack or a small plane."""
    for depth in (4, 1):
        for (step, result), (_, expected) in zip(
            _exercise(device, depth), _exercise(CPU, depth), strict=True
        ):
            found = device.download(result)
            if found.shape != expected.shape or not np.allclose(found, expected, rtol=1e-4, atol=1e-4):
                return step
    return None


def _exercise(device: Device, depth: int) -> Iterator[tuple[str, Array]]:
    xp = device.xp
    tile = device.upload(np.random.default_rng(0).random((depth, 37, 70), np.float32))
    yield "smooth", device.smooth(tile, (0.7, 1.5, 1.5))
    yield "curvature", device.curvature(tile, (0.5, 1.0, 2.0))
    yield "stencil", device.stencil(tile, np.arange(15, dtype=np.float32).reshape(3, 5))
    yield "median", device.median((tile * 256).astype(np.uint8), 1)
    yield "maximum", device.maximum(tile, (1, 2, 3))
    yield "minimum", device.minimum(tile, (0, 3, 1))
    yield "despike", device.despike(tile)
    yield "shrink", device.shrink(tile, 2, 3)
    yield "enlarge", device.enlarge(tile, 3, 2)
    labels = device.label(tile > 0.8)[0]
    yield "label", labels
    yield "spread", device.spread(labels.astype(np.uint16), tile > 0.3, [(depth > 1, False), (False, True)])
    values = tile.ravel()
    chosen = xp.flatnonzero(values > 0.5)
    yield "select", chosen
    yield "count", xp.bincount(chosen % 7, weights=values[chosen], minlength=8)
    yield "sum", xp.add.reduceat(values.astype(np.float64), chosen)
    yield "sort", xp.unique(chosen % 11)
