"""A frame as the forest sees it: binned to a handy nucleus size, with its lighting evened out."""

from collections.abc import Sequence

import numpy as np

from organotrack.detect.forest.windows import Box, Window, coarser, cover, finer, whole, within
from organotrack.detect.grid import sample
from organotrack.device.base import Array, Device

_LEAST_ACROSS_PX = 11
"""Binning leaves a nucleus at least this wide."""
_SAMPLES = 20_000
_LEAST_CONTRAST = 3
"""In units of the noise, so that a frame without nuclei stays dark."""
_PEDESTAL, _DARKEST, _BRIGHTEST = 0.4, -0.25, 6.0
"""In units of a typical nucleus's brightness above the background."""
DARK_GREY = float(np.log(_PEDESTAL + 0.1))
"""Nothing this faint is a nucleus, unless a person says so."""
GREY_RANGE = float(np.log(_PEDESTAL + _DARKEST)), float(np.log(_PEDESTAL + _BRIGHTEST))


def binning(across_px: Sequence[float] | np.ndarray) -> tuple[int, ...]:
    return tuple(max(1, int(size // _LEAST_ACROSS_PX)) for size in across_px)


class Scene:
    """`across_px` is a typical nucleus's extent along z, y and x. Boxes are on the binned grid."""

    def __init__(self, image: np.ndarray, across_px: Sequence[float] | np.ndarray, device: Device) -> None:
        self.device, self.factors = device, binning(across_px)
        self.across = np.divide(across_px, self.factors)
        self.shape = tuple(-(-size // by) for size, by in zip(image.shape, self.factors, strict=True))
        self.fits = image.size <= device.room_voxels()
        self.pixels = device.upload(image) if self.fits else image
        """On the device, if there is room for all of it."""
        self._floor, self._ceiling, noise = _grey_limits(image)
        self._block = (1, *(max(1, round(size / 4)) for size in self.across[1:]))
        coarse = self._coarse()
        reach = [
            0,
            *(round(1.5 * size / by) for size, by in zip(self.across[1:], self._block[1:], strict=True)),
        ]
        background = device.smooth(device.minimum(coarse, reach), np.divide(reach, 2))
        dark, bright = _two_levels(device.download(sample(coarse - background, _SAMPLES)))
        self._background = background + np.float32(dark)
        self._contrast = max(bright - dark, _LEAST_CONTRAST * noise / np.prod(self.factors) ** 0.5) or 1.0

    def grey(self, box: Box) -> Array:
        """The logarithm of the brightness, so that a dim nucleus's edge is as steep as a bright one's."""
        xp = self.device.xp
        blocks = Window.around(coarser(box, self._block), (0, 1, 1), self._background.shape).outer
        background = self.device.enlarge(self._background[blocks], *self._block[1:])
        grey = self._binned(box)
        grey -= background[within(box, finer(blocks, self._block, self.shape))]
        grey *= np.float32(1 / self._contrast)
        xp.clip(grey, _DARKEST, _BRIGHTEST, out=grey)
        grey += np.float32(_PEDESTAL)
        return xp.log(grey, out=grey)

    def piece_voxels(self) -> int:
        return min(self.device.piece_voxels(), self.device.room_voxels() // int(np.prod(self.factors)))

    def _binned(self, box: Box) -> Array:
        xp, depth = self.device.xp, self.factors[0]
        pixels = self.pixels[finer(box, self.factors, self.pixels.shape)]
        values = (pixels if self.fits else self.device.upload(pixels)).astype(np.float32, order="C")
        if pixels.dtype.kind == "f":
            xp.fmax(values, np.float32(self._floor), out=values)  # unlike clip, this replaces NaN
        xp.clip(values, self._floor, self._ceiling, out=values)
        values = self.device.shrink(values, *self.factors[1:])
        if depth > 1:
            values = xp.stack([values[z : z + depth].mean(axis=0) for z in range(0, len(values), depth)])
        return values

    def _coarse(self) -> Array:
        shape = [side.stop for side in coarser(whole(self.shape), self._block)]
        coarse = self.device.xp.empty(shape, np.float32)

        def fill(window: Window) -> None:
            values = self._binned(finer(window.own, self._block, self.shape))
            coarse[window.own] = self.device.shrink(values, *self._block[1:])

        voxels = -(-self.piece_voxels() // int(np.prod(self._block)))
        self.device.each(fill, cover(whole(shape), voxels, (0, 0, 0), shape))
        return coarse


def _grey_limits(image: np.ndarray) -> tuple[float, float, float]:
    """The least and the greatest credible grey value, and the noise.

    Where few pixels are zero, those are dead pixels or the padding of a registered frame.
    """
    left, right = (
        sample(part if part.size else image, _SAMPLES).astype(np.float64)
        for part in (image[..., :-1], image[..., 1:])
    )
    known = np.isfinite(left) & np.isfinite(right)
    if np.count_nonzero(left[known]) > 0.65 * np.count_nonzero(known):
        known &= (left != 0) & (right != 0)
    if not known.any():
        return 0.0, 0.0, 0.0
    left, right = left[known], right[known]
    noise = max(1.05 * float(np.median(np.abs(left - right))), 0.3 * (image.dtype.kind in "iu"))
    floor = float(np.quantile(left, 0.005))
    return floor, float(min(floor + 1e6 * (float(np.ptp(left)) or 1), 1e30)), noise


def _two_levels(values: np.ndarray) -> tuple[float, float]:
    """The grey values of the background and of nuclei, whatever share of the frame each takes."""
    values = np.sort(values).astype(np.float64)
    if len(values) < 2:
        return 0.0, 0.0
    # Otsu's split, of the roots: a few very bright nuclei then do not make a class of their own.
    roots = np.sqrt(np.maximum(values - values[len(values) // 10], 0))
    below = np.arange(1, len(values))
    spread = np.cumsum(roots - roots.mean())[:-1] ** 2 / (below * (len(values) - below))
    split = int(spread.argmax()) + 1
    return float(values[split // 3]), float(values[(split + len(values)) // 2])
