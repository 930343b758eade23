"""The probability of each link and division, when an answer's weight is exp(-cost).

Belief propagation sums over every way of rearranging links that ends in a start or an end. It is blind to
closed rings, such as two cells swapping their children, so those of two and three are added afterwards.
"""

from dataclasses import dataclass

import numpy as np

from organotrack.lineage.keys import find_keys, join, pair_key
from organotrack.link.graph import Graph, both

ROUNDS = 24
_FIRST_ROUNDS = 4
_SETTLED = 1e-7
_COST_RANGE = 28.0  # beyond this, sums of weights lose the digits that the messages need


@dataclass(frozen=True)
class Beliefs:
    link: np.ndarray
    pair: np.ndarray
    alone: np.ndarray


def beliefs(graph: Graph, rounds: int = ROUNDS, rings: bool = True) -> Beliefs:
    link, pair = _propagate(graph, _FIRST_ROUNDS)
    # Most links are beyond doubt by now; the other rounds are spent on the rest.
    is_open = (link > _SETTLED) & (link < 1 - _SETTLED)
    unsettled = np.bincount(graph.source[is_open], minlength=graph.spots)[graph.source] > 0
    rest, free = graph.given((link > 0.5) & ~unsettled, ~unsettled)
    open_pairs = both(free, graph.pairs)
    link[free], pair[open_pairs] = _propagate(rest.compact(), rounds)
    if rings:
        _add_rings(graph, link, pair)
    no_parent = 1 - np.bincount(graph.target, link, graph.spots).clip(0, 1)
    children = np.bincount(graph.source, link, graph.spots) - np.bincount(
        graph.source[graph.pairs[:, 0]], pair, graph.spots
    )
    return Beliefs(link, pair, _alone(no_parent, 1 - children.clip(0, 1), np.exp(-graph.alone_cost)))


def beliefs_given(graph: Graph, forced: np.ndarray, banned: np.ndarray) -> Beliefs:
    """When some links must be used and others must not."""
    rest, free = graph.given(forced, banned)
    found = beliefs(rest)
    link = forced.astype(float)
    link[free] = found.link
    pair = np.minimum(link[graph.pairs[:, 0]], link[graph.pairs[:, 1]])
    pair[both(free, graph.pairs) & ~np.isin(graph.source[graph.pairs[:, 0]], graph.source[forced])] = (
        found.pair
    )
    return Beliefs(link, pair, found.alone)


def _propagate(graph: Graph, rounds: int) -> tuple[np.ndarray, np.ndarray]:
    source, target, n, m = graph.source, graph.target, graph.spots, len(graph.cost)
    a, b = np.ascontiguousarray(graph.pairs.T)
    mother = source[a]
    weight = np.exp(-graph.cost.clip(-_COST_RANGE, 2 * _COST_RANGE), dtype=float)
    pair_total = graph.cost[a] + graph.cost[b] + graph.pair_cost
    pair_weight = np.exp(-pair_total.clip(-1.5 * _COST_RANGE, 2 * _COST_RANGE), dtype=float)
    false = np.expm1(-graph.alone_cost.clip(-_COST_RANGE, 0), dtype=float)

    wanted = np.ones(m)  # from a link's target: how much it would rather have this parent than not
    arriving = 1 + np.bincount(target, weight, n)
    for turn in range(rounds):
        gain = (
            weight + np.bincount(a, pair_weight * wanted[b], m) + np.bincount(b, pair_weight * wanted[a], m)
        )
        dividing = pair_weight * wanted[a] * wanted[b]
        leaving = 1 + np.bincount(source, weight * wanted, n) + np.bincount(mother, dividing, n)
        offered = gain / (np.maximum(leaving[source] - gain * wanted, 1) + (false / arriving)[source])
        if turn == rounds - 1:
            break
        arriving = 1 + np.bincount(target, offered, n)
        fresh = 1 / (np.maximum(arriving[target] - offered, 1) + (false / leaving)[target])
        wanted = np.sqrt(wanted * fresh) if turn % 4 == 2 else fresh  # damping now and then stops oscillation
    total = leaving + false / arriving
    link = gain * wanted / total[source]
    # Where the messages have not settled, a spot's parents must still not add up to more than one.
    excess = np.maximum(np.bincount(target, link, n), 1)[target]
    return link / excess, dividing / total[mother] / np.maximum(excess[a], excess[b])


def _alone(no_parent: np.ndarray, no_child: np.ndarray, odds_ratio: np.ndarray) -> np.ndarray:
    """The chance of both, from the chance of each and their odds ratio (Plackett's formula)."""
    s = 1 + (no_parent + no_child) * (odds_ratio - 1)
    product = odds_ratio * no_parent * no_child
    return 2 * product / (s + np.sqrt(np.maximum(s * s - 4 * (odds_ratio - 1) * product, 0)))


def _add_rings(graph: Graph, link: np.ndarray, pair: np.ndarray) -> None:
    """Raise the doubt about likely links to what the rings through them imply, in place."""
    likely = link > 0.5
    old, new, extra = _substitutions(graph, likely)
    holder = np.full(graph.spots, -1)
    holder[graph.target[likely]] = np.flatnonzero(likely)
    robbed = holder[graph.target[new]]
    # A step of a ring: `old`'s source takes the child of `robbed`, whose source must then take another's.
    steps = np.flatnonzero((robbed >= 0) & (extra < 30))
    steps = steps[np.argsort(old[steps], kind="stable")]
    old, new, extra, robbed = old[steps], new[steps], extra[steps], robbed[steps]
    keys = pair_key(old, robbed)

    back = find_keys(keys, pair_key(robbed, old))
    swaps = np.flatnonzero(back > np.arange(len(back)))
    first, second = join(robbed, old)
    lowest = (old[first] < old[second]) & (old[first] < robbed[second])
    first, second = first[lowest], second[lowest]
    third = find_keys(keys, pair_key(robbed[second], old[first]))
    all_rings = [np.c_[swaps, back[swaps]], np.c_[first, second, third][third >= 0]]

    odds = [np.exp(-extra[ring].sum(axis=1).clip(-3, None)) for ring in all_rings]
    rivalry = 1 + sum(
        np.bincount(old[r].ravel(), np.repeat(o, r.shape[1]), len(link))
        for r, o in zip(all_rings, odds, strict=True)
    )
    lost, won = np.zeros(len(link)), np.zeros(len(link))
    for ring, ring_odds in zip(all_rings, odds, strict=True):
        chance = (
            ring_odds
            / np.asarray(rivalry)[old[ring]].max(axis=1)
            * (link[old[ring]] + link[new[ring]]).min(axis=1).clip(0, 1)
        )
        lost += np.bincount(old[ring].ravel(), np.repeat(chance, ring.shape[1]), len(link))
        won += np.bincount(new[ring].ravel(), np.repeat(chance, ring.shape[1]), len(link))
    # Propagation has seen part of a near tie, and has put it on the same links.
    added = np.maximum(won - link, 0)
    seen = np.bincount(graph.target, won - added, graph.spots)[graph.target]
    link += added - np.maximum(lost - seen, 0)
    np.clip(link, 0, 1, out=link)
    np.minimum(pair, np.minimum(link[graph.pairs[:, 0]], link[graph.pairs[:, 1]]), out=pair)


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
