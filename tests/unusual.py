"""A movie that the shipped network does badly on, and a curator who corrects some of its frames."""

import msgspec
import numpy as np
import tifffile
from scipy import ndimage

from organotrack.measure.regions import measure_regions
from organotrack.session import actions
from organotrack.simulate.dish import Dish, simulate_dish
from tests.stress import Case


def envelopes(cells, frames, seed):
    """A marker of the nuclear envelope, among dead cells that glow as a whole and are as large as nuclei."""
    rng = np.random.default_rng(seed)
    dish = simulate_dish(Dish(cells=cells, frames=frames, density=0.22, crossing=0, debris=0, seed=seed))
    labels, images = [dish.labels(t) for t in range(frames)], []
    for each in labels:
        rim = (each > 0) & (
            ndimage.minimum_filter(each, (1, 3, 3)) != ndimage.maximum_filter(each, (1, 3, 3))
        )
        light = rim * rng.lognormal(0, 0.25, each.max() + 1)[each] + 0.1 * (each > 0)
        free = np.argwhere(ndimage.distance_transform_edt(each == 0) > 8)
        dead = np.zeros(each.shape, bool)
        dead[tuple(rng.choice(free, cells // 2).T)] = True
        light += 0.8 * (ndimage.distance_transform_edt(~dead) < 6)
        images.append(rng.poisson(10 + 80 * ndimage.gaussian_filter(light, (0, 0.8, 0.8))).astype(np.uint16))
    return Case(images, labels, None, [np.zeros(0, int)] * frames, 14)


def write(case, path):
    tifffile.imwrite(path, np.concatenate(case.frames), imagej=True, metadata={"axes": "TYX"})
    return path


def correct(session, t, labels):
    """Delete each spot that is no nucleus's first, and click on each nucleus that has none."""
    ids = session.lineage.in_frame(t)
    hit, first = np.unique(labels[tuple(session.lineage.spots.position[ids].round().astype(int).T)], True)
    if len(false := np.setdiff1d(ids, ids[first[hit > 0]])):
        actions.delete_spots(session, false)
    true = measure_regions(labels, None)
    for position in true["position"][~np.isin(true["label"], hit)]:
        actions.add_spot(session, t, position)


def mark_right(session, frames):
    with session.edit("Mark") as editor:
        curation = msgspec.structs.replace(session.project.curation, right_frames=frozenset(frames))
        editor.change("curation", curation)
