"""The noise that differs from pixel to pixel."""

import numpy as np

_BLOCKS = 8
_SAMPLES = 400
_CALM_SHARE = 0.789
"""The root mean square of the middle nine tenths of a standard normal distribution."""


class PixelNoise:
    """Standard deviations, in blocks of the y, x plane: shot noise follows an uneven background."""

    def __init__(self, image: np.ndarray) -> None:
        depth, height, width = image.shape
        self._block_px = np.array([height, width]) / _BLOCKS
        self._by_block = np.zeros((_BLOCKS, _BLOCKS))
        if min(height, width) >= 3:
            within = np.random.default_rng(0).random((3, _BLOCKS, _BLOCKS, _SAMPLES))
            within[1:] = (within[1:] + np.indices((_BLOCKS, _BLOCKS, 1))[:2]) / _BLOCKS
            z, y, x = (within.T * (depth, height - 2, width - 2)).T.astype(np.int64)
            # A second difference along both axes is blind to all but the sharpest structure.
            weights = np.outer([1, -2, 1], [1, -2, 1]) / 6
            rough = np.zeros(z.shape)
            with np.errstate(invalid="ignore"):
                for a, b in np.ndindex(3, 3):
                    rough += weights[a, b] * image[z, y + a, x + b].astype(np.float64)
            known = np.isfinite(rough)
            running = np.sort(np.where(known, rough, np.inf) ** 2).cumsum(axis=2)
            calm = (0.9 * known.sum(axis=2)).astype(np.int64)
            total = np.take_along_axis(running, calm[..., None] - 1, axis=2)[..., 0]
            self._by_block = np.sqrt(np.where(calm > 0, total, 0) / np.maximum(calm, 1)) / _CALM_SHARE
        if (
            image.dtype.kind in "iu" and image.max() > 1
        ):  # sparse photons clump more than their variance tells
            self._by_block = np.hypot(self._by_block, 0.5)
        self.typical = float(np.median(self._by_block))

    def at(self, places_px: np.ndarray) -> np.ndarray:
        """For rows of y, x; never less than `typical`."""
        y, x = np.minimum(places_px // self._block_px, _BLOCKS - 1).astype(np.int64).T
        return np.maximum(self._by_block[y, x], self.typical)
