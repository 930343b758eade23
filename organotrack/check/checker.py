"""The warning queue: rules and doubts in one order, kept current edit by edit."""

from dataclasses import dataclass

import numpy as np

from organotrack.check.chances import BORDER_CHANCE, RULE_CHANCE, SAME_INCIDENT
from organotrack.check.doubts import Doubts
from organotrack.check.kinds import IMPOSSIBLE, Kind
from organotrack.check.rules import Rules, Scope
from organotrack.lineage.graph import Lineage, State
from organotrack.lineage.table import SpotArrays
from organotrack.lineage.tracks import Tracks


@dataclass(frozen=True)
class Queue:
    """A snapshot of the warnings, worst first, one for a spot."""

    spot: np.ndarray
    kind: np.ndarray
    probability: np.ndarray
    """The chance that the lineage is wrong there."""

    def __len__(self) -> int:
        return len(self.spot)


class Checker(SpotArrays):
    def __init__(self, lineage: Lineage, scope: Scope) -> None:
        self.lineage, self.scope = lineage, scope
        self.rules, self.doubts = Rules(lineage, scope), Doubts(lineage)
        self.flags = np.zeros(0, np.uint16)
        """By spot id, the bits of the kinds that it is queued for."""
        self.chance = np.zeros(0, np.float32)
        """By spot id, the chance of an error that is charged to it, queued or not."""
        self._queue: Queue | None = None

        spots, links = lineage.spots.ids(), lineage.links.ids()
        self._fit()
        self._weigh(spots, links, links)
        self._test(spots, links)
        self._rank(spots, links)

    def update(self, touched: np.ndarray) -> np.ndarray:
        """Re-check what a change at these distinct spots can affect; returns the spots re-checked."""
        links = self.lineage.links
        self._fit()
        arriving = links.having("target", touched)
        self._weigh(touched, arriving, links.having("source", touched))

        tested = np.unique(
            np.concatenate([touched, links.source[arriving], self.rules.next_divisions(touched)])
        )
        leaving = links.having("source", tested)
        self._test(tested, leaving)

        rivals = links.source[links.having("target", np.unique(links.target[leaving]))]
        ranked = np.union1d(tested, rivals)
        self._rank(ranked, links.having("source", ranked))
        return ranked

    @property
    def queue(self) -> Queue:
        if self._queue is None:
            spots = np.flatnonzero(self.flags != 0)
            flags, chance = self.flags[spots], self.chance[spots]
            first = np.bitwise_count((flags & -flags) - 1)
            # One sort of integers: impossible structures, then by falling chance, then by id.
            badness = np.where(flags & IMPOSSIBLE, np.float32(2), chance).view(np.int32).astype(np.int64)
            order = np.sort(-badness << 32 | np.arange(len(spots))) & 0xFFFFFFFF
            self._queue = Queue(spots[order], first[order], chance[order])
        return self._queue

    def expected_errors(self) -> float:
        """How many places are likely still wrong, those too unlikely to be queued included."""
        return float(self.chance.sum())

    def tree_chances(self, tracks: Tracks) -> np.ndarray:
        """For each lineage tree, the chance that it is free of errors."""
        spots = self.lineage.spots.ids()
        risk = np.maximum(self.chance[spots], self.doubts.exposed[spots])
        risk = np.maximum(risk, self.doubts.doubt[spots] * (self.rules.parents[spots] == 0))
        return np.exp(np.bincount(tracks.tree[tracks.of_spot[spots]], np.log1p(-np.minimum(risk, 1 - 1e-7))))

    def _fit(self) -> None:
        for state in (self, self.rules, self.doubts):
            state.grow(self.lineage.spots.next_id)
        self._queue = None

    def _used(self, links: np.ndarray) -> np.ndarray:
        return links[self.lineage.links.state[links] == State.USED.value]

    def _weigh(self, spots: np.ndarray, arriving: np.ndarray, leaving: np.ndarray) -> None:
        self.rules.count(spots, self._used(arriving), self._used(leaving))
        self.doubts.weigh(spots, arriving, leaving)

    def _test(self, spots: np.ndarray, leaving: np.ndarray) -> None:
        self.rules.test(spots, self._used(leaving))
        self.doubts.gather(spots, leaving)

    def _rank(self, spots: np.ndarray, leaving: np.ndarray) -> None:
        self.chance[spots] = 0
        suspect, child = self.doubts.charged(leaving)
        np.maximum.at(self.chance, suspect, np.minimum(self.doubts.doubt[child], 1))
        self.flags[spots] = self.rules.broken[spots]
        doubted = spots[self.chance[spots] >= self.scope.limits.min_doubt]
        divides = self.rules.children[doubted] > 1
        self.flags[doubted[divides]] |= Kind.DOUBTFUL_DIVISION.bit
        self.flags[doubted[~divides]] |= Kind.DOUBTFUL_LINK.bit

        starts = self._listed_with_parent(child)
        np.maximum.at(self.chance, suspect[starts], self._rule_chance(child[starts], Kind.APPEARS))
        breaking = spots[self.rules.broken[spots] > 0]
        self.flags[breaking[self._listed_with_parent(breaking)]] ^= Kind.APPEARS.bit
        for kind in RULE_CHANCE:
            if len(hit := breaking[self.flags[breaking] & kind.bit > 0]):
                self.chance[hit] = np.maximum(self.chance[hit], self._rule_chance(hit, kind))
        if self.scope.area.regions:
            table, weighed = self.lineage.spots, spots[(self.chance[spots] > 0) | (self.flags[spots] > 0)]
            outside = weighed[~self.scope.area.holds(table.t[weighed], table.position[weighed])]
            self.flags[outside], self.chance[outside] = 0, 0

    def _listed_with_parent(self, spots: np.ndarray) -> np.ndarray:
        likely = self.doubts.doubt[spots] >= max(SAME_INCIDENT, self.scope.limits.min_doubt)
        return likely & (self.rules.broken[spots] & Kind.APPEARS.bit > 0)

    def _rule_chance(self, spots: np.ndarray, kind: Kind) -> np.ndarray:
        table = self.lineage.spots
        weighed, otherwise = RULE_CHANCE[kind]
        chance = np.where(np.isnan(table.alone_cost[spots]), otherwise, weighed).astype(np.float32)
        if kind in (Kind.APPEARS, Kind.VANISHES):
            chance[self.scope.at_border(table.t[spots], table.position[spots])] = BORDER_CHANCE
        return chance
