"""Tiny named lineages, one for each situation, and a strategy for random ones."""

import numpy as np
from hypothesis import strategies as st

from organotrack.lineage.graph import Lineage, Origin

# Rows of t, z, y, x and the rows of the spot's parents.
CATALOGUE = {
    "no cell": [],
    "one spot": [(0, 0, 10, 10)],
    "one frame": [(0, 0, 10, 10), (0, 0, 10, 30), (0, 0, 30, 20)],
    "one cell": [(0, 0, 10, 10), (1, 0, 11, 12, 0), (2, 0, 12, 14, 1)],
    "late start": [(2, 0, 10, 10), (3, 0, 11, 12, 0)],
    "two cells": [(0, 0, 10, 10), (0, 0, 30, 30), (1, 0, 11, 11, 0), (1, 0, 31, 29, 1)],
    "division": [
        (0, 0, 20, 20), (1, 0, 20, 20, 0),
        (2, 0, 20, 14, 1), (2, 0, 20, 26, 1), (3, 0, 20, 12, 2), (3, 0, 20, 28, 3),
    ],
    "division in depth": [(0, 6, 20, 20), (1, 2, 20, 20, 0), (1, 10, 20, 20, 0)],
    "two generations": [
        (0, 0, 20, 20), (1, 0, 20, 12, 0), (1, 0, 20, 28, 0),
        (2, 0, 12, 12, 1), (2, 0, 28, 12, 1), (2, 0, 20, 28, 2),
    ],
    "three daughters": [(0, 0, 20, 20), (1, 0, 20, 10, 0), (1, 0, 20, 30, 0), (1, 0, 30, 20, 0)],
    "gap": [(0, 0, 10, 10), (2, 0, 12, 12, 0), (3, 0, 13, 13, 1)],
    "gap after a division": [(0, 0, 20, 20), (1, 0, 20, 12, 0), (2, 0, 20, 28, 0), (2, 0, 20, 11, 1)],
    "same place": [(0, 0, 10, 10), (0, 0, 10, 10), (1, 0, 10, 10, 0), (1, 0, 10, 10, 1)],
    "merge": [(0, 0, 10, 10), (0, 0, 10, 30), (1, 0, 10, 20, 0, 1), (2, 0, 10, 20, 2)],
}  # fmt: skip


def build(rows):
    """A lineage from rows like the catalogue's; a spot's id is its row."""
    lineage = Lineage()
    lineage.add_spots([row[0] for row in rows], [row[1:4] for row in rows])
    pairs = [(parent, child) for child, row in enumerate(rows) for parent in row[4:]]
    lineage.add_links([parent for parent, _ in pairs], [child for _, child in pairs])
    return lineage


def named(name):
    return build(CATALOGUE[name])


def link_pairs(lineage):
    """The used links as a set of (source, target)."""
    used = lineage.used_links()
    return set(zip(lineage.links.source[used].tolist(), lineage.links.target[used].tolist(), strict=True))


@st.composite
def lineages(draw, merges=True, most_spots=24, zyx=(5, 24, 24)):
    """Up to 6 frames inside `zyx`, with gaps, any number of daughters, holes in the ids and all columns."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    t = np.array(draw(st.lists(st.integers(0, 5), max_size=most_spots)), int)
    count = len(t)
    ids = rng.permutation(2 * count)[:count]
    root = rng.normal(size=(count, 3, 3))
    covariance = (root @ root.transpose(0, 2, 1))[:, *np.triu_indices(3)]
    known = rng.random((3, count)) < 0.6
    lineage = Lineage()
    lineage.spots.add(
        ids,
        t=t,
        position=rng.random((count, 3)) * np.subtract(zyx, 1),
        volume_px=np.where(known[0], rng.uniform(1, 80, count), np.nan),
        intensity=np.where(known[1], rng.uniform(0, 6e4, count), np.nan),
        covariance=np.where(known[2, :, None], covariance, np.nan),
        confidence=rng.random(count),
        origin=rng.integers(0, len(Origin), count),
        marks=rng.integers(0, 64, count) * (rng.random(count) < 0.3),
    )
    for child in range(count):
        near = np.flatnonzero((t < t[child]) & (t >= t[child] - rng.choice([1, 1, 1, 3])))
        parents = rng.permutation(near)[: draw(st.sampled_from([1, 1, 1, 0, 2 if merges else 1]))]
        lineage.add_links(
            ids[parents], ids[child], probability=rng.random(), origin=rng.integers(0, len(Origin))
        )
    return lineage
