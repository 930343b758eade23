"""The ellipsoid that stands for a spot without a mask."""

from collections.abc import Iterator

import numpy as np

from organotrack.lineage.table import ranges
from organotrack.project.document import Project

LONE_RADIUS = 5.0
"""In the project's unit of length, for a spot with no size and no neighbour."""
_LARGEST_GUESS_UM = 10.0
_BATCH_PX = 1 << 17


def neighbour_distance(points: np.ndarray) -> float | None:
    """The median distance from a point to the nearest other; None without two distinct points."""
    from scipy.spatial import KDTree

    if len(points) < 2:
        return None
    tree = KDTree(points, leafsize=64, balanced_tree=False, compact_nodes=False)
    distances = tree.query(points[:: len(points) // 500 + 1], k=2)[0][:, 1]
    return float(np.median(distances[distances > 0])) if distances.any() else None


def radii(project: Project, spots: np.ndarray, flat: bool) -> np.ndarray:
    """The radii, in the project's unit of length, of round nuclei for all the spots of a frame."""
    table, spacing = project.lineage.spots, project.calibration.spacing
    volume_px = table.volume_px[spots].astype(np.float64)
    known = np.isfinite(volume_px) & (volume_px > 0)
    if not known.any() and (diameter := project.estimates.get("diameter")):
        return np.full(len(spots), diameter / 2)
    if not known.any():
        distance = neighbour_distance(table.position[spots] * spacing)
        radius = distance / 2 if distance else LONE_RADIUS
        return np.full(len(spots), min(radius, _LARGEST_GUESS_UM) if project.calibration.voxel_um else radius)
    volume_px[~known] = np.median(volume_px[known])
    if flat:
        return np.sqrt(volume_px * spacing[1:].prod() / np.pi)
    return np.cbrt(volume_px * spacing.prod() * 3 / (4 * np.pi))


def outlines(project: Project, spots: np.ndarray, flat: bool) -> np.ndarray:
    """For all of a frame's spots, the matrix S in px² (as `covariance`) of the ellipsoid d' S⁻¹ d <= 1."""
    # A solid ellipse has a variance of r²/4 along an axis, a solid ellipsoid r²/5.
    result = project.lineage.spots.covariance[spots].astype(np.float64) * (4 if flat else 5)
    if flat:
        result[:, :3] = 1, 0, 0
    zz, zy, zx, yy, yx, xx = result.T
    with np.errstate(all="ignore"):
        yy_cut, yx_cut, xx_cut = yy - zy**2 / zz, yx - zy * zx / zz, xx - zx**2 / zz
        solid = np.isfinite(result).all(axis=1) & (zz > 0) & (yy_cut > 0) & (yy_cut * xx_cut > yx_cut**2)
    if not solid.all():
        radius_px = radii(project, spots, flat)[~solid, None] / project.calibration.spacing
        result[~solid] = 0
        result[np.ix_(~solid, [0, 3, 5])] = radius_px**2
    return result


def pixels_inside(
    names: np.ndarray, centre: np.ndarray, outline: np.ndarray, shape: tuple[int, int, int]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """In batches, for each pixel in each ellipsoid, the ellipsoid's name and the pixel's flat index."""
    zz, zy, zx, yy, yx, xx = outline.T
    # Each plane cuts an ellipse out of the ellipsoid, and each row a run of pixels out of that.
    yy_cut, yx_cut = yy - zy**2 / zz, yx - zy * zx / zz
    xx_run = xx - zx**2 / zz - yx_cut**2 / yy_cut

    first, count = _span(centre[:, 0], zz, shape[0])
    n, z = np.repeat(np.arange(len(centre)), count), ranges(first, count)
    dz = (z - centre[n, 0]) / zz[n]
    room, mid_y, mid_x = 1 - dz**2 * zz[n], centre[n, 1] + dz * zy[n], centre[n, 2] + dz * zx[n]

    first, count = _span(mid_y, room * yy_cut[n], shape[1])
    cut, y = np.repeat(np.arange(len(n)), count), ranges(first, count)
    n, dy = n[cut], y - mid_y[cut]
    mid_x = mid_x[cut] + dy * (yx_cut / yy_cut)[n]
    first, count = _span(mid_x, (room[cut] - dy**2 / yy_cut[n]) * xx_run[n], shape[2])
    first += (z[cut] * shape[1] + y) * shape[2]

    edges = np.flatnonzero(np.diff(np.cumsum(count) // _BATCH_PX)) + 1
    for owners, starts, lengths in zip(*(np.split(a, edges) for a in (names[n], first, count)), strict=True):
        yield np.repeat(owners, lengths), ranges(starts, lengths)


def _span(middle: np.ndarray, reach_squared: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and the number of the whole numbers from 0 to `length` within reach of `middle`."""
    reach = np.sqrt(np.maximum(reach_squared, 0))
    first = np.clip(np.ceil(middle - reach), 0, length).astype(np.int64)
    return first, np.maximum(np.clip(np.floor(middle + reach) + 1, 0, length).astype(np.int64) - first, 0)
