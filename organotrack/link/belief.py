"""The probability of each link and division, when an answer's weight is exp(-cost).

Belief propagation sums over every way of rearranging links that ends in a start or an end. It is blind to
closed rings, such as two cells swapping their children, so the short ones are added afterwards.
"""

from dataclasses import dataclass

import numpy as np

from organotrack.link.graph import Graph, both
from organotrack.link.rings import add_rings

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
    no_parent = 1 - np.bincount(graph.target, link, graph.spots).clip(0, 1)
    children = np.bincount(graph.source, link, graph.spots) - np.bincount(
        graph.source[graph.pairs[:, 0]], pair, graph.spots
    )
    alone = _alone(no_parent, 1 - children.clip(0, 1), np.exp(-graph.alone_cost))
    if rings:
        add_rings(graph, link, alone)
        pair = np.minimum(pair, np.minimum(link[graph.pairs[:, 0]], link[graph.pairs[:, 1]]))
    return Beliefs(link, pair, alone)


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
