"""Looking many things up at once."""

import numpy as np

from organotrack.lineage.table import ranges


def pair_key(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """One number for each pair of spot ids, ordered as the pairs are."""
    return source.astype(np.int64) << 32 | target


def find_keys(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted number is among the distinct keys, or -1."""
    if not len(keys) or not wanted.size:
        return np.full(wanted.shape, -1)
    order = np.argsort(keys, kind="stable")
    found = order[np.minimum(keys[order].searchsorted(wanted), len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)


def join(values: np.ndarray, ascending: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of every two equal entries."""
    starts = ascending.searchsorted(values)
    counts = ascending.searchsorted(values, "right") - starts
    return np.repeat(np.arange(len(values)), counts), ranges(starts, counts)


def spliced(array: np.ndarray, gone: np.ndarray, places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The array without the rows `gone`, and with `values` before the rows `places`, which ascend.

    For a few changes this is one plain copy, and far quicker than `np.delete` and `np.insert`.
    """
    changes = sorted(
        [(row, 0, n) for n, row in enumerate(places.tolist())] + [(row, 1, 0) for row in gone.tolist()]
    )
    pieces, start = [], 0
    for row, removes, n in changes:
        pieces += [array[start:row], values[n : n + 1 - removes]]
        start = row + removes
    return np.concatenate([*pieces, array[start:]])
