"""The choice that every cost model poses and the one solver answers."""

from dataclasses import dataclass, replace

import numpy as np

from organotrack.lineage.keys import find_keys, pair_key
from organotrack.lineage.table import ranges


@dataclass(frozen=True)
class Graph:
    """Candidate links between spots numbered from 0.

    A spot takes at most one parent, and has no child, one, or two whose links are a listed pair. The cost
    of an answer is that of its links, its pairs and its spots without any link. Starts and ends cost
    nothing of their own: a link's cost is net of the end and the start that it saves.
    """

    source: np.ndarray
    target: np.ndarray
    cost: np.ndarray
    pairs: np.ndarray
    """For each candidate division, the indices of its two links."""
    pair_cost: np.ndarray
    alone_cost: np.ndarray
    """By spot; at most 0, since a spot can always be a track of its own. Below 0, it may be a false one."""

    @property
    def spots(self) -> int:
        return len(self.alone_cost)

    def total(self, used: np.ndarray) -> float:
        linked = np.zeros(self.spots, bool)
        linked[self.source[used]] = linked[self.target[used]] = True
        return float(
            self.cost[used].sum()
            + self.pair_cost[both(used, self.pairs)].sum()
            + self.alone_cost[~linked].sum()
        )

    def keep(self, links: np.ndarray, pairs: np.ndarray | bool = True) -> "Graph":
        """Only the links, and the pairs of them, for which these masks are true."""
        kept = both(links, self.pairs) & pairs
        number = np.cumsum(links) - 1
        return Graph(
            self.source[links],
            self.target[links],
            self.cost[links],
            number[self.pairs[kept]],
            self.pair_cost[kept],
            self.alone_cost,
        )

    def compact(self) -> "Graph":
        """The same links, with the spots that none of them touches left out."""
        touched = np.zeros(self.spots, bool)
        touched[self.source] = touched[self.target] = True
        number = np.cumsum(touched) - 1
        return replace(
            self, source=number[self.source], target=number[self.target], alone_cost=self.alone_cost[touched]
        )

    def given(self, forced: np.ndarray, banned: np.ndarray) -> tuple["Graph", np.ndarray]:
        """What is left to choose once some links must be used and others must not, and a mask of its links."""
        has_parent = np.bincount(self.target[forced], minlength=self.spots) > 0
        children = np.bincount(self.source[forced], minlength=self.spots)
        # Beside one forced link there is room for a second daughter only, at the division's cost.
        cost, second = self.cost.copy(), np.zeros(len(self.cost), bool)
        for one, other in (self.pairs.T, self.pairs.T[::-1]):
            half = forced[one]
            cost[other[half]] += self.pair_cost[half]
            second[other[half]] = True
        room = children[self.source]
        free = ~forced & ~banned & ~has_parent[self.target] & ((room == 0) | ((room == 1) & second))
        rest = replace(self, cost=cost, alone_cost=np.where(has_parent | (children > 0), 0, self.alone_cost))
        return rest.keep(free, room[self.pairs[:, 0]] == 0), free

    def find(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The index of each of these links, or -1."""
        return find_keys(pair_key(self.source, self.target), pair_key(source, target))

    def including(self, source: np.ndarray, target: np.ndarray, cost: float) -> tuple["Graph", np.ndarray]:
        """With these links too, at `cost` where they are new, and a mask of them."""
        found = self.find(source, target)
        new = found < 0
        graph = replace(
            self,
            source=np.r_[self.source, source[new]],
            target=np.r_[self.target, target[new]],
            cost=np.r_[self.cost, np.full(new.sum(), cost)],
        )
        mask = np.arange(len(graph.cost)) >= len(self.cost)
        mask[found[~new]] = True
        return graph, mask

    def allowing(self, pairs: np.ndarray, cost: float) -> "Graph":
        """With these pairs of links too, at `cost` where they are new."""
        new = pairs[~np.isin(pair_key(*np.sort(pairs).T), pair_key(*np.sort(self.pairs).T))]
        return replace(
            self, pairs=np.r_[self.pairs, new], pair_cost=np.r_[self.pair_cost, np.full(len(new), cost)]
        )


def both(links: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each pair, whether the mask is true for its two links."""
    return links[pairs[:, 0]] & links[pairs[:, 1]]


def sibling_pairs(source: np.ndarray, links: np.ndarray, most: int = 16) -> np.ndarray:
    """Every two of these links that share a source, each link with at most `most` of those after it."""
    links = links[np.argsort(source[links], kind="stable")]
    owner, place = source[links], np.arange(len(links))
    later = np.minimum(owner.searchsorted(owner, "right") - place - 1, most)
    return np.c_[np.repeat(links, later), links[ranges(place + 1, later)]]


def least(values: np.ndarray, group: np.ndarray, groups: int, empty: float = np.inf) -> np.ndarray:
    """The smallest value in each group."""
    result = np.full(groups, empty, values.dtype)
    np.minimum.at(result, group, values)
    return result
