"""Tracks and trees, derived from the links."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from organotrack.lineage.graph import Lineage


def chain_ends(step: np.ndarray) -> np.ndarray:
    """Follow `step` (an index for each index, pointing to itself at the end) to its end, from everywhere."""
    end = step
    while not np.array_equal(further := end[end], end):
        end = further
    return end


@dataclass(frozen=True)
class Tracks:
    """A snapshot of the unbranched runs of spots, numbered from 0 in order of their first frame.

    A track ends at a division, and one begins at each daughter and at each merge.
    """

    of_spot: np.ndarray
    """By spot id; -1 for an id not in use."""
    first: np.ndarray
    """By track, the id of its first spot."""
    last: np.ndarray
    parent: np.ndarray
    """By track, the track that it comes from (of several, one), or -1."""

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def tree(self) -> np.ndarray:
        """By track, the number of its lineage tree, from 0 in order of the roots."""
        root = chain_ends(np.where(self.parent >= 0, self.parent, np.arange(len(self))))
        return (np.cumsum(self.parent < 0) - 1)[root]


def find_tracks(lineage: Lineage, break_at_gaps: bool = False) -> Tracks:
    """With `break_at_gaps`, a link that skips frames also begins a track, whose parent is the earlier piece."""
    spots, used = lineage.spots, lineage.used_links()
    source, target = lineage.links.source[used], lineage.links.target[used]
    size = spots.next_id
    plain = (np.bincount(source, minlength=size)[source] == 1) & (
        np.bincount(target, minlength=size)[target] == 1
    )
    if break_at_gaps:
        plain &= spots.t[target] == spots.t[source] + 1
    before = np.arange(size, dtype=np.int32)
    before[target[plain]] = source[plain]
    head = chain_ends(before)

    ids = spots.ids()
    first = ids[head[ids] == ids]
    first = first[np.argsort(spots.t[first], kind="stable")]
    number = np.full(size, -1, np.int32)
    number[first] = np.arange(len(first))
    of_spot = number[head]

    is_last = spots.alive[:size].copy()
    is_last[source[plain]] = False
    last = np.empty_like(first)
    last[of_spot[is_last]] = np.flatnonzero(is_last)
    parent = np.full(len(first), -1, np.int32)
    parent[of_spot[target[~plain]]] = of_spot[source[~plain]]
    return Tracks(of_spot, first, last, parent)
