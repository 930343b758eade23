"""Giving nuclei that were detected as one their own outlines again."""

from collections.abc import Callable, Container

import numpy as np

from organotrack.errors import UserError
from organotrack.lineage.graph import Origin, State
from organotrack.lineage.keys import find_keys
from organotrack.measure.mixture import share_out
from organotrack.measure.regions import measure_regions
from organotrack.progress import Progress
from organotrack.project.document import Project

_MATRIX = [[0, 1, 2], [1, 3, 4], [2, 4, 5]]


def split_merged_blobs(
    project: Project,
    image: Callable[[int], np.ndarray],
    progress: Progress,
    only: Container[int] | None = None,
) -> int:
    """An interpolated spot that lies in another's outline takes its share of it, and is a measured spot then.

    With `only`, in those frames. Returns the number of such spots.
    """
    from organotrack.pipeline.detection import each_frame

    lineage, spots, links = project.lineage, project.lineage.spots, project.lineage.links
    fillers = spots.ids()[spots.origin[spots.ids()] == Origin.INTERPOLATED]
    frames = [
        t for t in np.unique(spots.t[fillers]).tolist() if t in project.masks and (only is None or t in only)
    ]
    found = [fillers[:0]]
    in_frame = {t: lineage.in_frame(t) for t in frames}

    def split(t: int) -> np.ndarray:
        try:
            return _split_frame(project, t, in_frame[t], image)
        except UserError:  # without its image, a frame keeps its interpolated spots
            return fillers[:0]

    for done, guests in enumerate(each_frame(split, frames, project.shape) if project.shape else (), 1):
        found.append(guests)
        progress("Separating merged nuclei", done, len(frames))
    separated = np.concatenate(found)
    spots.origin[separated] = Origin.AUTOMATIC
    # These links keep their bridge's probability; no cost was ever worked out for them one by one.
    leaving, arriving = lineage.links_from(separated), lineage.links_to(separated)
    links.origin[leaving[links.origin[leaving] == Origin.INTERPOLATED]] = Origin.AUTOMATIC
    links.cost[arriving[links.state[arriving] == State.USED]] = np.nan
    return len(separated)


def _split_frame(project: Project, t: int, ids: np.ndarray, image: Callable[[int], np.ndarray]) -> np.ndarray:
    spots, labels = project.lineage.spots, project.masks.read(t)
    guests = ids[(spots.origin[ids] == Origin.INTERPOLATED) & np.isfinite(spots.covariance[ids, 0])]
    voxels = np.rint(spots.position[guests]).astype(int).clip(0, np.subtract(labels.shape, 1))
    owners = ids[(spots.label[ids] > 0) & (spots.origin[ids] == Origin.AUTOMATIC)]
    host = find_keys(spots.label[owners], labels[tuple(voxels.T)].astype(np.int32))
    guests, hosts = guests[host >= 0], owners[host[host >= 0]]
    if not len(guests):
        return guests
    pixels, next_label = image(t), int(labels.max()) + 1
    labels = labels.astype(np.promote_types(labels.dtype, np.min_scalar_type(next_label + len(guests))))
    groups = []
    for host in np.unique(hosts).tolist():
        group = np.r_[host, guests[hosts == host]]
        reach = 4 * np.sqrt(spots.covariance[host, [0, 3, 5]]) + 2
        corner = np.maximum(spots.position[host] - reach, 0).astype(int)
        box = tuple(map(slice, corner, (spots.position[host] + reach).astype(int) + 1))
        inside = labels[box] == spots.label[host]
        if inside.sum() < 4 * len(group):
            continue
        points, light = np.argwhere(inside) + corner, np.nan_to_num(pixels[box][inside].astype(float))
        seeds = spots.position[group].astype(float)
        seeds[0] = len(group) * seeds[0] - seeds[1:].sum(axis=0)  # the blob's centre is the mean of them all
        shapes = spots.covariance[group][:, _MATRIX].astype(float)
        shapes[0] = shapes[1:].mean(axis=0)
        owner = share_out(
            points, light - light.min() + 0.2 * np.ptp(light) + 1e-9, seeds, shapes + 0.1 * np.eye(3)
        )

        spots.label[group[1:]] = next_label + np.arange(len(group) - 1)
        next_label += len(group) - 1
        labels[box][inside] = spots.label[group][owner]
        spots.confidence[group] = spots.confidence[host]
        groups.append(group)
    if groups:
        changed, measured = np.concatenate(groups), measure_regions(labels, pixels)
        row = find_keys(measured["label"], spots.label[changed].astype(np.int64))
        spots.position[changed] = measured["position"][row].astype(float).round(2)
        for name in ("volume_px", "intensity", "covariance"):
            getattr(spots, name)[changed] = measured[name][row]
        project.masks.write(t, labels)
    return guests[spots.label[guests] > 0]
