"""How much the outlines of two frames cover each other."""

import numpy as np


def overlaps(
    first: np.ndarray, second: np.ndarray, shift_px: np.ndarray, stride: tuple[int, ...] = (1, 1, 1)
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each two labels that overlap once `first` is shifted, and their intersection over union.

    Only every `stride`-th voxel is looked at.
    """
    shift = np.rint(shift_px).astype(int).tolist()
    sizes = [max(size - abs(by), 0) for size, by in zip(first.shape, shift, strict=True)]

    def window(sign: int) -> tuple[slice, ...]:
        starts = [max(sign * by, 0) for by in shift]
        return tuple(
            slice(start, start + size, step) for start, size, step in zip(starts, sizes, stride, strict=True)
        )

    a, b = first[window(-1)].ravel(), second[window(1)].ravel()
    either = np.flatnonzero(a | b)
    keys, shared = np.unique(a[either].astype(np.int64) << 32 | b[either], return_counts=True)
    labels = keys >> 32, keys & 0xFFFFFFFF
    rows = [np.unique(label, return_inverse=True)[1] for label in labels]
    union = sum(np.bincount(row, shared)[row] for row in rows) - shared
    real = (labels[0] > 0) & (labels[1] > 0)
    return labels[0][real], labels[1][real], (shared / union)[real]
