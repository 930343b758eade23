"""Joining the pieces into which texture and elongation break a nucleus."""

from dataclasses import dataclass

import numpy as np

_WEIGHTS = np.array(
    [
        (-8.2, -3.3),  # for any pair
        (3.0, 2.2),  # the width of the contact, over that of the smaller piece
        (9.7, 4.3),  # the brightness of the contact, over that of the dimmer piece
        (-6.7, -5.1),  # the log of the ratio of the two brightnesses
        (-3.6, -5.0),  # the distance between the centres
        (11.6, 32.9),  # how much more solid the union is than its parts
        (-15.1, -21.7),  # the union's solidity, less 1
    ]
)
"""In 2D and in 3D, what each cue adds to the log odds that two touching pieces are one nucleus.

A logistic fit to the training stills of BBBC038, two mouse embryos and simulated images.
"""


@dataclass
class Shapes:
    """In two or three dimensions. Lengths are in nucleus diameters."""

    volume: np.ndarray
    """Over that of a typical nucleus."""
    centre: np.ndarray
    covariance: np.ndarray

    def joined(self, a: np.ndarray, b: np.ndarray) -> "Shapes":
        """The unions of pairs of rows."""
        volume = self.volume[a] + self.volume[b]
        share, step = (self.volume[b] / volume)[:, None], self.centre[b] - self.centre[a]
        change = self.covariance[b] - self.covariance[a] + step[:, :, None] * ((1 - share) * step)[:, None]
        return Shapes(volume, self.centre[a] + share * step, self.covariance[a] + share[:, :, None] * change)

    def solidity(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The volume over that of the ellipsoid with the same covariance: 1 for an ellipsoid, else less."""
        dimensions = self.centre.shape[1]
        return self.volume[rows] / np.sqrt(np.linalg.det(4 * (dimensions + 2) * self.covariance[rows]))


@dataclass
class Pieces(Shapes):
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
    """Of area, and of area times brightness above the floor."""


def merge(pieces: Pieces, faces: Faces) -> np.ndarray:
    """For each piece, the piece that now stands for its nucleus: the one with the highest peak.

    That piece's row of `pieces` is updated to describe the whole.
    """
    count = len(pieces.peak)
    owner = np.arange(count)
    while len(faces.ends):
        faces = _pooled(faces, count)
        odds = _cues(pieces, faces) @ _WEIGHTS[:, pieces.centre.shape[1] - 2]
        pairs = faces.ends[np.argsort(-odds, kind="stable")[: np.count_nonzero(odds > 0)]]
        if not len(pairs):
            break
        rank, best = np.arange(len(pairs)), np.full(count, len(pairs))
        np.minimum.at(best, pairs.ravel(), rank.repeat(2))
        a, b = pairs[(best[pairs] == rank[:, None]).all(axis=1)].T  # each is the other's first choice
        kept, gone = np.where(pieces.peak[a] >= pieces.peak[b], (a, b), (b, a))
        whole = pieces.joined(kept, gone)
        share = pieces.volume[gone] / whole.volume
        pieces.contrast[kept] += share * (pieces.contrast[gone] - pieces.contrast[kept])
        pieces.volume[kept], pieces.centre[kept] = whole.volume, whole.centre
        pieces.covariance[kept] = whole.covariance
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


def _cues(pieces: Pieces, faces: Faces) -> np.ndarray:
    """For each pair, the cues that `_WEIGHTS` lists."""
    a, b = faces.ends.T
    dimensions = pieces.centre.shape[1]
    area, brightness = faces.sums.T
    dimmer, brighter = np.sort(pieces.contrast[faces.ends], axis=1).T
    width = np.linalg.norm(faces.normal, axis=1) ** (1 / (dimensions - 1))
    smaller = np.minimum(pieces.volume[a], pieces.volume[b]) ** (1 / dimensions)
    whole = pieces.joined(a, b)
    solidity = whole.solidity()
    before = (pieces.solidity(a) * pieces.volume[a] + pieces.solidity(b) * pieces.volume[b]) / whole.volume
    cues = (
        np.ones(len(a)),
        np.minimum(width / smaller, 1.5),
        np.clip(brightness / area / dimmer, 0, 1.5),
        np.log(brighter / dimmer),
        np.linalg.norm(pieces.centre[a] - pieces.centre[b], axis=1),
        np.clip(solidity - before, -0.2, 0.2),
        np.clip(solidity - 1, -0.3, 0),
    )
    return np.stack(cues, axis=1)
