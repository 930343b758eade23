"""Choosing between the CPU and a CUDA GPU."""

import importlib.util
from collections.abc import Iterator
from typing import Literal

import numpy as np

from organotrack.device.base import Array, Device
from organotrack.device.cpu import CPU, CpuDevice
from organotrack.errors import UserError


def choose_device(name: Literal["auto", "cpu", "cuda"]) -> Device:
    """ "auto" takes the GPU only if it works and gives the CPU's results on a small tile."""
    if name not in ("auto", "cpu", "cuda"):
        raise UserError(f"There is no device named {name!r}; choose auto, cpu or cuda.")
    if name == "cpu":
        return CPU
    if importlib.util.find_spec("cupy") is None:
        if name == "auto":
            return CPU
        raise UserError("The GPU needs CuPy, which is not installed; install cupy-cuda13x or choose the CPU.")
    try:
        gpu = _open_gpu()
        step = disagreement(gpu)
        if step is None:
            return gpu
        reason = f"its result for '{step}' differs from the CPU's"
    except Exception as error:  # CuPy's errors for drivers, libraries and compilers share no other base
        lines = [line.strip() for line in str(error).splitlines() if any(map(str.isalpha, line))]
        reason = f"CuPy reports: {(lines or [type(error).__name__])[0].rstrip('.')}"
    if name == "cuda":
        raise UserError(f"The GPU cannot be used ({reason}); repair the CUDA installation or choose the CPU.")
    return CpuDevice(f"Using the CPU, because the GPU cannot be used ({reason}).")


def disagreement(device: Device) -> str | None:
    """The first step whose result on a small tile differs from the CPU's."""
    for (step, result), (_, expected) in zip(_exercise(device), _exercise(CPU), strict=True):
        found = device.download(result)
        if found.shape != expected.shape or not np.allclose(found, expected, rtol=1e-4, atol=1e-4):
            return step
    return None


def _open_gpu() -> Device:
    import cupy
    from cupyx.scipy import ndimage

    return Device("cuda", cupy, ndimage)


def _exercise(device: Device) -> Iterator[tuple[str, Array]]:
    xp = device.xp
    tile = device.upload(np.random.default_rng(0).random((5, 23, 31), np.float32))
    yield "smooth", device.smooth(tile, (0.7, 1.5, 2.0))
    yield "curvature", device.curvature(tile, (0.5, 1.0, 2.0))
    yield "maximum", device.maximum(tile, (1, 2, 3))
    yield "minimum", device.minimum(tile, (0, 3, 1))
    yield "despike", device.despike(tile)
    yield "shrink", device.shrink(tile, 2, 3)
    yield "enlarge", device.enlarge(tile, 3, 2)
    values = tile.ravel()
    chosen = xp.flatnonzero(values > 0.5)
    yield "select", chosen
    yield "count", xp.bincount(chosen % 7, weights=values[chosen], minlength=8)
    yield "sort", xp.unique(chosen % 11)
