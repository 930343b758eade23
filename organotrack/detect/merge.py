"""Joining the pieces into which texture and elongation break a nucleus."""

from dataclasses import dataclass

import numpy as np

# The log odds that two touching pieces are one nucleus: a logistic fit to the training stills of
# BBBC038, two mouse embryos and simulated movies.
_BIAS = -5.5
_NECK = 2.4
"""For the width of the contact, over that of the smaller piece."""
_BRIDGE = 8.8
"""For the brightness of the contact, over that of the dimmer piece."""
_SADDLE = -3.2
"""For the drop in blobness from the weaker summit to the contact, over the dimmer piece's brightness."""
_UNLIKE = -5.5
"""For the log of the ratio of the two brightnesses."""
_APART = -3.3
"""For the distance between the centres."""


@dataclass
class Pieces:
    """Lengths are in nucleus diameters."""

    volume: np.ndarray
    """Over that of a typical nucleus."""
    centre: np.ndarray
    contrast: np.ndarray
    """The brightness of the core above the floor."""
    peak: np.ndarray
    """The greatest blobness."""


@dataclass
class Faces:
    """Where two pieces touch."""

    ends: np.ndarray
    """Pairs of pieces."""
    normal: np.ndarray
    """z, y, x, from the first piece to the second; its length is the area, over a nucleus's section."""
    sums: np.ndarray
    """Of area, area times brightness above the floor, and area times blobness."""


def merge(pieces: Pieces, faces: Faces, dimensions: int) -> np.ndarray:
    """For each piece, the piece that now stands for its nucleus: the one with the highest peak.

    That piece's row of `pieces` is updated to describe the whole.
    """
    count = len(pieces.peak)
    owner = np.arange(count)
    while len(faces.ends):
        faces = _pooled(faces, count)
        odds = _log_odds(pieces, faces, dimensions)
        pairs = faces.ends[np.argsort(-odds, kind="stable")[: np.count_nonzero(odds > 0)]]
        if not len(pairs):
            break
        rank, best = np.arange(len(pairs)), np.full(count, len(pairs))
        np.minimum.at(best, pairs.ravel(), rank.repeat(2))
        a, b = pairs[(best[pairs] == rank[:, None]).all(axis=1)].T  # each is the other's first choice
        kept, gone = np.where(pieces.peak[a] >= pieces.peak[b], (a, b), (b, a))
        pieces.volume[kept] += pieces.volume[gone]
        share = pieces.volume[gone] / pieces.volume[kept]
        pieces.contrast[kept] += share * (pieces.contrast[gone] - pieces.contrast[kept])
        pieces.centre[kept] += share[:, None] * (pieces.centre[gone] - pieces.centre[kept])
        into = np.arange(count)
        into[gone] = kept
        owner, ends = into[owner], into[faces.ends]
        outer = ends[:, 0] != ends[:, 1]
        faces = Faces(ends[outer], faces.normal[outer], faces.sums[outer])
    return owner


def _pooled(faces: Faces, count: int) -> Faces:
    """One row for each pair of pieces."""
    a, b = faces.ends.T
    keys, row = np.unique(np.minimum(a, b) * count + np.maximum(a, b), return_inverse=True)
    normal, sums = (
        np.stack([np.bincount(row, column) for column in table.T], axis=1)
        for table in (faces.normal * np.sign(b - a)[:, None], faces.sums)
    )
    return Faces(np.stack(np.divmod(keys, count), axis=1), normal, sums)


def _log_odds(pieces: Pieces, faces: Faces, dimensions: int) -> np.ndarray:
    a, b = faces.ends.T
    area, brightness, blobness = faces.sums.T
    dimmer, brighter = np.sort(pieces.contrast[faces.ends], axis=1).T
    width = np.linalg.norm(faces.normal, axis=1) ** (1 / (dimensions - 1))
    neck = width / np.minimum(pieces.volume[a], pieces.volume[b]) ** (1 / dimensions)
    summit = np.maximum(np.minimum(pieces.peak[a], pieces.peak[b]), 0.1 * dimmer)
    return (
        _BIAS
        + _NECK * np.minimum(neck, 1.5)
        + _BRIDGE * np.clip(brightness / area / dimmer, 0, 1.5)
        + _SADDLE * np.clip((summit - blobness / area) / dimmer, -0.2, 1)
        + _UNLIKE * np.log(brighter / dimmer)
        + _APART * np.linalg.norm(pieces.centre[a] - pieces.centre[b], axis=1)
    )
