"""Neighbours and local density."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.spatial import cKDTree

from organotrack.analysis.course import Columns, Course, ratio
from organotrack.errors import UserError

REACH_DIAMETERS = 2
"""By default, nuclei are neighbours when their centres are this near."""
_NEAREST = 5
_MOST_PAIRS = 50_000_000


def neighbour_pairs(tree: cKDTree, reach: float) -> np.ndarray:
    """Rows of two indexes into the tree's points."""
    if tree.n**2 > 2 * _MOST_PAIRS:
        sample = tree.data[:: tree.n // 50]
        if tree.query_ball_point(sample, reach, return_length=True).mean() * tree.n > 2 * _MOST_PAIRS:
            raise UserError(
                f"Within {reach:g}, each nucleus has thousands of neighbours; give a shorter reach."
            )
    return tree.query_pairs(reach, output_type="ndarray")


def crowding(course: Course, reach: float) -> Columns:
    """The density is (k - 1) over the ball that reaches the k-th nearest, which is unbiased for scattered cells."""
    neighbours, place = np.zeros(len(course), np.int32), course.place
    nearest, far = np.full((2, len(course)), np.inf, np.float32)

    def measure(rows: np.ndarray) -> None:
        tree = cKDTree(place.take(rows, 0), balanced_tree=False, compact_nodes=False)
        neighbours[rows] = np.bincount(neighbour_pairs(tree, reach).ravel(), minlength=len(rows))
        order = tree.indices  # near points in turn keep the tree in the processor's cache
        nearest[rows[order]], far[rows[order]] = tree.query(tree.data[order], [2, _NEAREST + 1])[0].T

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        list(pool.map(measure, course.by_frame.values()))
    far[np.isinf(far)], nearest[np.isinf(nearest)] = np.nan, np.nan
    ball = np.pi * far**2 if course.flat else 4 / 3 * np.pi * far**3
    density = ratio(np.full(len(course), _NEAREST - 1), ball).astype(np.float32)
    return {"neighbours": neighbours, "nearest": nearest, "density": density}
