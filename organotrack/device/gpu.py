"""The primitives on a CUDA GPU: CuPy, with cuCIM and cuML where they are installed and work."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec

import cupy
import cupyx
import numpy as np
from cupyx.scipy import ndimage

from organotrack.device import rapids
from organotrack.device.base import Array, Device, gaussian_kernel
from organotrack.device.comparing import fault_of
from organotrack.device.trees import Growth, Trees

_BYTES_A_VOXEL = 256
"""At the peak of a forest with the whole bank of features."""
_PINNED_BYTES = range(1 << 20, 1 << 27)
"""Results of such sizes come back into page-locked memory, which the card writes to directly."""
_FEWEST_ROWS = 256
"""Below this, cuML has too few for its bins."""


class GpuDevice(Device):
    def __init__(self) -> None:
        super().__init__("cuda", cupy, ndimage)
        self.turn = threading.RLock()
        free_bytes, self.total_bytes = cupy.cuda.runtime.memGetInfo()
        # A power of two, so that the tiles do not shift with every megabyte that other programs take.
        self._room = 1 << int(np.clip(np.log2(free_bytes / _BYTES_A_VOXEL + 1), 16, 28))

    @property
    def card(self) -> str:
        name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"].decode()
        return f"{name}, {self.total_bytes / 2**30:.0f} GiB"

    @cached_property
    def cuml_fault(self) -> str | None:
        """Asked when a forest first needs cuML, which takes seconds to import."""
        if find_spec("cuml") is None:
            return "it is not installed"
        if fault := fault_of(lambda: rapids.disagreement(self)):
            self.note = f"{self.note} Forests do without cuML, which cannot be used ({fault}).".strip()
        return fault

    def room_voxels(self) -> int:
        return self._room

    def download(self, array: Array) -> np.ndarray:
        if isinstance(array, np.ndarray) or array.nbytes not in _PINNED_BYTES:
            return super().download(array)
        return cupy.ascontiguousarray(array).get(out=cupyx.empty_pinned(array.shape, array.dtype))

    def fit_trees(self, levels: np.ndarray, classes: np.ndarray, growth: Growth) -> Trees:
        if len(classes) < _FEWEST_ROWS or not classes.any() or self.cuml_fault:
            return super().fit_trees(levels, classes, growth)
        return rapids.fit(levels, classes, growth)

    def voter(self, trees: Trees, features: int) -> Callable[[Array], Array]:
        return super().voter(trees, features) if self.cuml_fault else rapids.Voter(trees, features, cupy)


class CucimDevice(GpuDevice):
    """cuCIM's filters are faster than CuPy's on single planes."""

    def __init__(self) -> None:
        from cucim.skimage import filters, measure

        super().__init__()
        self._filters, self._measure = filters, measure

    def smooth(self, image: Array, sigma_px: Sequence[float] | np.ndarray) -> Array:
        sigma, radius = float(sigma_px[2]), len(gaussian_kernel(sigma_px[2])) // 2
        if len(image) > 1 or sigma_px[1] != sigma or not 0 < radius < min(image.shape[1:]):
            return super().smooth(image, sigma_px)
        plane = cupy.ascontiguousarray(image[0])
        return self._filters.gaussian(
            plane, sigma, mode="reflect", preserve_range=True, truncate=radius / sigma
        )[None]

    def median(self, image: Array, radius_px: int) -> Array:
        footprint = (2 * radius_px + 1,) * 2
        return cupy.stack([self._filters.median(plane, footprint, mode="nearest") for plane in image])

    def label(self, mask: Array) -> tuple[Array, int]:
        flat = cupy.ascontiguousarray(mask[0] if len(mask) == 1 else mask)
        labels, count = self._measure.label(flat, return_num=True, connectivity=1)
        return labels.reshape(mask.shape), int(count)
