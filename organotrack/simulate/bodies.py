"""Nuclei and debris as ellipsoids. Vectors are z, y, x; in 2D they lie in the plane z = 0."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Bodies:
    """All that shines in one frame, a row each."""

    centre_um: np.ndarray
    axis: np.ndarray
    """The unit vector along a nucleus's length or, in mitosis, along the spindle."""
    side: np.ndarray
    """A unit vector at a right angle to `axis`; in 2D, along z."""
    radii_um: np.ndarray
    """Along `axis`, along `side`, and across both."""
    brightness: np.ndarray
    condensed: np.ndarray
    """The state of the chromatin, from 0 in interphase to 1 in metaphase."""
    pattern: np.ndarray
    """A random number that fixes a body's texture and outline for life."""
    debris: np.ndarray
    dying: np.ndarray
    previous: np.ndarray
    """The row of the body, or of its mother, in the frame before; -1 for none."""
    planted: dict[str, np.ndarray] = field(default_factory=dict)
    """By the name of a rare behaviour, which bodies have it."""

    def directions(self) -> np.ndarray:
        """For each body, the unit vectors of its three radii as rows."""
        return np.stack([self.axis, self.side, np.cross(self.axis, self.side)], axis=1)


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row, as a column."""
    return np.einsum("ij,ij->i", a, b)[:, None]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(dot(vectors, vectors) + 1e-20)


def across(vectors: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """The part of each vector that is at a right angle to its unit `normal`."""
    return vectors - dot(vectors, normal) * normal


def push_apart(
    centre_um: np.ndarray, axis: np.ndarray, radii_um: np.ndarray, gap_um: float, rounds: int
) -> np.ndarray:
    """The centres after bodies that are nearer than `gap_um` have given way, the smaller one more."""
    from scipy.spatial import cKDTree

    if len(centre_um) < 2:
        return centre_um
    reach_um = 2.1 * np.quantile(radii_um.max(axis=1), 0.9) + gap_um
    tree = cKDTree(centre_um, balanced_tree=False, compact_nodes=False)
    pairs = tree.query_pairs(reach_um, output_type="ndarray").T.copy()
    centre = centre_um.T.astype(np.float32, order="C")
    axes = axis.T.astype(np.float32).take(pairs, axis=1)
    width2 = (radii_um[:, 1] * radii_um[:, 2]).astype(np.float32)[pairs]
    excess2 = (radii_um[:, 0] ** 2).astype(np.float32)[pairs] - width2
    share = width2[::-1] / width2.sum(axis=0) * np.array([[0.8], [-0.8]], np.float32)
    for _ in range(rounds):
        apart = centre.take(pairs[0], axis=1) - centre.take(pairs[1], axis=1)
        distance = np.sqrt((apart**2).sum(axis=0)) + 1e-6
        apart /= distance
        along = (axes * apart[:, None]).sum(axis=0)
        overlap = np.maximum(np.sqrt(width2 + excess2 * along**2).sum(axis=0) + gap_um - distance, 0)
        for coordinate, direction in zip(centre, apart, strict=True):
            coordinate += np.bincount(pairs.ravel(), (share * (overlap * direction)).ravel(), len(coordinate))
    return centre.T.astype(np.float64, order="C")
