"""Reference annotations, and scores against them."""

from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

BUDDING_VOXEL_UM = np.array([2.0, 0.26, 0.26])


@dataclass
class Truth:
    id: np.ndarray
    t: np.ndarray
    """The first annotated frame is 0."""
    position_um: np.ndarray
    """z, y, x."""
    links: np.ndarray
    """Pairs of rows, the earlier spot first."""


def read_mamut(path):
    root = ElementTree.parse(path).getroot()
    spots = root.findall("Model/AllSpots/SpotsInFrame/Spot")
    ids = [int(spot.get("ID")) for spot in spots]
    t = np.array([int(spot.get("FRAME")) for spot in spots])
    position = np.array([[float(spot.get(f"POSITION_{axis}")) for axis in "ZYX"] for spot in spots])
    row = {spot: index for index, spot in enumerate(ids)}
    ends = [
        [row[int(edge.get(f"SPOT_{end}_ID"))] for end in ("SOURCE", "TARGET")] for edge in root.iter("Edge")
    ]
    links = np.array([sorted(pair, key=t.__getitem__) for pair in ends]).reshape(-1, 2)
    return Truth(np.array(ids), t - t.min(), position, links)


def match_centres(found_t, found, true_t, true, within=5.0):
    """Rows of `found` and of `true`, paired one to one in the same frame: most pairs first, then nearest."""
    if not len(found) or not len(true):
        return np.zeros(0, int), np.zeros(0, int)
    trees = [KDTree(np.c_[np.asarray(t) * 2.0 * within, at]) for t, at in ((found_t, found), (true_t, true))]
    near = trees[0].sparse_distance_matrix(trees[1], within, output_type="ndarray")
    costs = sparse.coo_array((1 + near["v"] / within, (near["i"], near["j"])), (len(found), len(true)))
    unmatched = 1000.0 * sparse.eye_array(len(found))
    rows, columns = min_weight_full_bipartite_matching(sparse.hstack([costs, unmatched], format="csr"))
    return rows[columns < len(true)], columns[columns < len(true)]


def centre_f1(found_t, found, true_t, true, within=5.0):
    matched, _ = match_centres(found_t, found, true_t, true, within)
    return 2 * len(matched) / (len(found) + len(true))


def mask_ious(found, true):
    """The IoU of each pair of masks above 0.5, which makes it one to one; then the two counts of masks."""
    sizes = [np.bincount(labels.ravel()) for labels in (found, true)]
    both = (found > 0) & (true > 0)
    pairs, shared = np.unique(found[both].astype(np.int64) * len(sizes[1]) + true[both], return_counts=True)
    ious = shared / (sizes[0][pairs // len(sizes[1])] + sizes[1][pairs % len(sizes[1])] - shared)
    return ious[ious > 0.5], *(np.count_nonzero(size[1:]) for size in sizes)
