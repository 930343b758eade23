"""The rearrangements that belief propagation cannot see, because they need no new start or end.

They are: two or three spots passing their children round; a track stepping over one of its spots, which
is then a false one; and the reverse of that.
"""

from typing import NamedTuple

import numpy as np

from organotrack.lineage.keys import find_keys, join, pair_key
from organotrack.link.graph import Graph, both

_FAR_TOO_DEAR = 30.0


class _Moves(NamedTuple):
    """A row for each move: the links that it drops, those that it makes, and what that costs."""

    old: np.ndarray
    new: np.ndarray
    cost: np.ndarray


def add_rings(graph: Graph, link: np.ndarray, alone: np.ndarray) -> None:
    """Raise the doubt about likely links to what these moves imply, in place."""
    likely = link > 0.5
    old, new, cost = _substitutions(graph, likely)
    holder = np.full(graph.spots, -1)
    holder[graph.target[likely]] = np.flatnonzero(likely)
    robbed = holder[graph.target[new]]
    steps = np.flatnonzero((robbed >= 0) & (cost < _FAR_TOO_DEAR))
    steps = steps[np.argsort(old[steps], kind="stable")]
    children = np.bincount(graph.source[likely], minlength=graph.spots)

    between = graph.target[old]
    over = np.flatnonzero((robbed >= 0) & (graph.source[robbed] == between) & (children[between] == 1))
    skips = _Moves(
        np.c_[old[over], robbed[over]],
        new[over, None],
        cost[over] - graph.cost[robbed[over]] + graph.alone_cost[between[over]],
    )
    idle = np.flatnonzero((robbed < 0) & (children[graph.target[new]] == 0))
    onward = graph.find(graph.target[new[idle]], between[idle])
    idle, onward = idle[onward >= 0], onward[onward >= 0]
    detours = _Moves(
        old[idle, None],
        np.c_[new[idle], onward],
        cost[idle] + graph.cost[onward] - graph.alone_cost[graph.source[onward]],
    )
    moves = [
        skips,
        detours,
        *(
            _Moves(old[steps][ring], new[steps][ring], cost[steps][ring].sum(axis=1))
            for ring in _rings(old[steps], robbed[steps])
        ),
    ]

    odds = [np.exp(-move.cost.clip(-3, None)) for move in moves]
    rivalry, change, shifted = np.ones(len(link)), np.zeros(len(link)), []
    for move, move_odds in zip(moves, odds, strict=True):
        np.add.at(rivalry, move.old, move_odds[:, None])
    for move, move_odds in zip(moves, odds, strict=True):
        seen = link[move.new].min(axis=1)  # of a near tie, propagation has found a part
        either = np.minimum(link[move.old].min(axis=1) + seen, 1)
        shifted.append(np.maximum(either * move_odds / rivalry[move.old].max(axis=1) - seen, 0))
        np.add.at(change, move.new, shifted[-1][:, None])
        np.subtract.at(change, move.old, shifted[-1][:, None])
    np.add.at(alone, between[over], shifted[0])
    np.subtract.at(alone, graph.source[onward], shifted[1])
    np.clip(link + change, 0, 1, out=link)
    np.clip(alone, 0, 1, out=alone)


def _rings(old: np.ndarray, robbed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rings of two and of three steps. In a step, `old`'s source takes the child of the link `robbed`."""
    keys = pair_key(old, robbed)
    forward = np.flatnonzero(old < robbed)  # each ring is found once, from its lowest link
    back = find_keys(keys, pair_key(robbed[forward], old[forward]))
    first, second = join(robbed[forward], old)
    lowest = old[forward[first]] < robbed[second]
    first, second = forward[first[lowest]], second[lowest]
    third = find_keys(keys, pair_key(robbed[second], old[first]))
    return np.c_[forward, back][back >= 0], np.c_[first, second, third][third >= 0]


def _substitutions(graph: Graph, likely: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each way for a source to exchange one likely link for another link, and what that costs."""
    source, cost = graph.source, graph.cost
    children = np.bincount(source[likely], minlength=graph.spots)
    link_sum = np.bincount(source[likely], np.flatnonzero(likely), graph.spots).astype(np.int64)
    single = np.flatnonzero(~likely & (children[source] == 1))

    a, b = graph.pairs.T
    made = both(likely, graph.pairs)
    paid = np.zeros(graph.spots)
    paid[source[a[made]]] = graph.pair_cost[made]
    half = (likely[a] != likely[b]) & (children[source[a]] == 2)
    stays, comes = np.where(likely[a], a, b)[half], np.where(likely[a], b, a)[half]

    old, new = np.r_[link_sum[source[single]], link_sum[source[stays]] - stays], np.r_[single, comes]
    return (
        old,
        new,
        cost[new] - cost[old] + np.r_[np.zeros(len(single)), graph.pair_cost[half] - paid[source[stays]]],
    )
