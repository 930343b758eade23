"""Which spot of a result stands for which true spot."""

from dataclasses import dataclass

import numpy as np

from organotrack.errors import UserError
from organotrack.formats.ellipsoids import LONE_RADIUS, neighbour_distance, radii
from organotrack.formats.paint import Painter, runs
from organotrack.formats.pairing import closest_pairs
from organotrack.movie.calibration import Calibration
from organotrack.progress import Progress
from organotrack.project.document import Project

RADIUS_UM = 5.0
_MOST_NEIGHBOURS = 16


@dataclass(frozen=True)
class Matching:
    found_as: np.ndarray
    """By true spot id, the result's spot, or -1. By overlap, one spot can stand for several."""
    near: np.ndarray
    """Rows of a true spot and a result's spot within the radius of it; none by overlap."""
    radius: float | None = None
    unit: str | None = None


def match_by_overlap(result: Project, truth: Project, frames: range, progress: Progress) -> Matching:
    """The Cell Tracking Challenge's rule: a spot stands for each true one of which it covers over half."""
    true_painter = Painter(truth)
    painter = Painter(result, true_painter.shape)
    if painter.shape.zyx != true_painter.shape.zyx:
        raise UserError(
            f"The result's frames measure {painter.shape.zyx} (z, y, x) but the truth's "
            f"{true_painter.shape.zyx}; score against the truth of the same movie."
        )
    found_as = np.full(truth.lineage.spots.next_id, -1)
    true_values = np.arange(1, len(found_as) + 1, dtype=np.int32)
    values = np.arange(1, result.lineage.spots.next_id + 1, dtype=np.int32)
    for done, t in enumerate(frames):
        true_labels = true_painter.labels(t, true_values)
        inside = true_labels > 0
        if inside.any():
            keys, lengths = runs(
                true_labels[inside].astype(np.int64) << 32 | painter.labels(t, values)[inside]
            )
            pairs, pair = np.unique(keys, return_inverse=True)
            shared = np.bincount(pair, lengths)
            true, spot = (pairs >> 32) - 1, (pairs & 0xFFFFFFFF) - 1
            owner = np.unique(true, return_inverse=True)[1]
            covered = 2 * shared > np.bincount(owner, shared)[owner]
            found_as[true[covered]] = spot[covered]
        progress("Matching", done + 1, len(frames))
    return Matching(found_as, np.zeros((0, 2), np.int64))


def match_by_centres(
    result: Project, truth: Project, frames: range, radius: float | None, progress: Progress
) -> Matching:
    """Pair spots one to one within `radius`, at the least sum of distances."""
    from scipy.spatial import KDTree

    scale, true_scale = _calibrations(result, truth)
    radius = radius or (RADIUS_UM if true_scale.voxel_um else _radius_from(truth, true_scale))
    found_as = np.full(truth.lineage.spots.next_id, -1)
    near = [np.zeros((0, 2), np.int64)]
    for done, t in enumerate(frames):
        true, spots = truth.lineage.in_frame(t), result.lineage.in_frame(t)
        if len(true) and len(spots):
            tree = KDTree(result.lineage.spots.position[spots] * scale.spacing)
            distance, neighbour = tree.query(
                truth.lineage.spots.position[true] * true_scale.spacing,
                _MOST_NEIGHBOURS,
                distance_upper_bound=radius * (1 + 1e-6),
            )
            within = np.isfinite(distance)
            row, column = np.nonzero(within)[0], neighbour[within]
            near.append(np.column_stack([true[row], spots[column]]))
            for rows, columns in closest_pairs(row, column, distance[within] / radius):
                found_as[true[rows]] = spots[columns]
        progress("Matching", done + 1, len(frames))
    return Matching(found_as, np.concatenate(near), radius, true_scale.length_unit)


def _calibrations(result: Project, truth: Project) -> tuple[Calibration, Calibration]:
    """Both are taken to share one grid of pixels, unless each has a voxel size and a grid of its own."""
    ours, theirs = result.calibration, truth.calibration
    same_grid = result.shape and truth.shape and result.shape.zyx == truth.shape.zyx
    if ours.voxel_um and theirs.voxel_um and not same_grid:
        return ours, theirs
    better = theirs if theirs.voxel_um or (not ours.voxel_um and theirs.z_step_px != 1) else ours
    return better, better


def _radius_from(truth: Project, scale: Calibration) -> float:
    """The true nuclei's radius or, without sizes, half the distance between neighbours."""
    spots, ids = truth.lineage.spots, truth.lineage.spots.ids()
    if len(sized := ids[spots.volume_px[ids] > 0]):
        flat = bool(np.ptp(spots.position[ids, 0]) == 0)
        return float(np.median(radii(Project(truth.lineage, scale), sized, flat)))
    frames = np.unique(spots.t[ids])
    sample = [truth.lineage.in_frame(t) for t in frames[:: len(frames) // 20 + 1]]
    distances = [d for frame in sample if (d := neighbour_distance(spots.position[frame] * scale.spacing))]
    return float(np.median(distances)) / 2 if distances else LONE_RADIUS
