"""Divisions into three. The linker gives a mother two daughters at most, so the third has to be looked for."""

import numpy as np
from scipy.spatial import cKDTree

from organotrack.analysis.course import Course, squared

_LOOKED_AT = 6
_LASTS_FRAMES = 3
"""A daughter that is gone sooner is more likely a fragment."""
_SECOND_SPLIT_FRAMES = 2
_UNLIKE = 2.2
"""How many times larger, or further from the mother, a third daughter may be than her sisters."""
_OFF_CENTRE = 0.35
"""In the daughters' mean distance from their mother, where the third has a parent of her own."""
_ORPHAN_OFF_CENTRE = 0.5
_LACKING = 0.85
"""Two daughters that hold less of their mother's size than this, against the movie's usual, may lack a sister."""
_SURE = 0.9


def find_three_way(course: Course) -> tuple[np.ndarray, np.ndarray]:
    """By track: whether it may end in a three-way division, and the row of an unlinked third daughter, or -1."""
    found, third = course.daughters > 2, np.full(len(course.tracks), -1)
    parent, t = course.tracks.parent, course.t
    frames = t[course.last] - t[course.first] + 1
    lasts = (frames >= _LASTS_FRAMES) | (t[course.last] >= course.frames.stop - 1)
    daughters = np.flatnonzero((parent >= 0) & (course.daughters[parent] == 2))
    daughters = daughters[np.argsort(parent[daughters], kind="stable")]
    daughters = daughters[np.bincount(parent[daughters], minlength=len(parent))[parent[daughters]] == 2]
    pairs = daughters.reshape(-1, 2)
    mothers, sound = parent[pairs[:, 0]], lasts[pairs].all(axis=1)

    splitting, kept = mothers[sound], pairs[sound]
    sisters = course.first[kept]
    share = course.size[sisters].sum(axis=1) / course.size[course.last[splitting]]
    known = share[np.isfinite(share)]
    lacking = share < _LACKING * np.median(known) if len(known) else np.zeros(len(share), bool)
    order = np.argsort(t[sisters[:, 0]], kind="stable")
    times, starts = np.unique(t[sisters[order, 0]], return_index=True)
    loose = _loose(course)
    orphan, go_on = course.parent < 0, (frames[kept] > 1).all(axis=1)
    # The linker may take the third's first spot for debris. That counts if the two others lack its size,
    # and so does a track that starts a frame late.
    tries = ((0, loose, np.ones_like(lacking)), (0, orphan, lacking), (1, loose & orphan, go_on))
    for frame, here in zip(times.tolist(), np.split(order, starts[1:]), strict=False):
        for late, may_be_third, may_have_one in tries:
            rows = course.by_frame.get(frame + late, here[:0])
            rows, some = rows[may_be_third[rows]], here[may_have_one[here] & (third[splitting[here]] < 0)]
            if len(rows) and len(some):
                each = splitting[some]
                third[each] = _thirds(course, course.last[each], sisters[some] + late, lacking[some], rows)
    found |= third >= 0

    # Two of the three may be seen as one at first, which makes two divisions in quick succession.
    splits = np.zeros(len(parent), bool)
    splits[splitting] = (frames[splitting] <= _SECOND_SPLIT_FRAMES) & ~found[splitting]
    found[mothers[(splits[pairs] & lasts[pairs[:, ::-1]]).any(axis=1)]] = True
    return found, third


def _loose(course: Course) -> np.ndarray:
    """By row, whether a spot that goes on for a while may well come from another than its parent."""
    loose = (course.parent < 0) | ~course.measured[course.parent] | (course.probability < _SURE)
    loose[course.first] = True
    ends = course.t[course.last][course.track]
    return (
        loose & course.measured & ((ends - course.t >= _LASTS_FRAMES - 1) | (ends >= course.frames.stop - 1))
    )


def _thirds(
    course: Course, mothers: np.ndarray, sisters: np.ndarray, lacking: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Of `rows`, the one that puts each mother best in the middle of her daughters; or -1."""
    place = course.place
    near = rows[cKDTree(place[rows]).query(place[mothers], range(1, min(_LOOKED_AT, len(rows)) + 1))[1]]
    arms, arm = place[sisters] - place[mothers, None], place[near] - place[mothers, None]
    reach = squared(arms).mean(axis=1, keepdims=True)
    off_two = squared(arms.mean(axis=1))[:, None]
    off_three = squared((arms.sum(axis=1, keepdims=True) + arm) / 3)
    usual, size = course.size[sisters].mean(axis=1, keepdims=True), course.size[near]
    fits = squared(arm) < _UNLIKE**2 * reach
    fits &= ~((size > _UNLIKE * usual) | (usual > _UNLIKE * size))
    fits &= (near[:, :, None] != sisters[:, None]).all(axis=2)
    own = course.parent[near]
    orphan, better = (own < 0) | ~course.measured[own], off_three < off_two
    doubted = lacking[:, None] | (course.probability[near] < _SURE) & np.isnan(usual)
    central = off_three < _OFF_CENTRE**2 * reach
    fits &= np.where(orphan, better | (off_three < _ORPHAN_OFF_CENTRE**2 * reach), better & central & doubted)
    best = np.where(fits, off_three, np.inf).argmin(axis=1)
    return np.where(fits.any(axis=1), near[np.arange(len(near)), best], -1)
