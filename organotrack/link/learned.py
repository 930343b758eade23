"""The default costs: small networks that weigh each candidate in the light of a trial linking.

A rough linking by distance comes first. Each round then estimates the movie's motion and rates from the
last linking and weighs all candidates again, until little changes.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from organotrack.link.belief import beliefs
from organotrack.link.candidates import Candidates, all_links, daughter_pairs, near_links
from organotrack.link.cloud import Cloud
from organotrack.link.features import Describer
from organotrack.link.graph import Graph
from organotrack.link.motion import Motion, Trial, unknown_motion
from organotrack.link.network import Features, Model

ROUNDS = 4
_ROUGH_ROUNDS = 4
_SETTLED = 0.2
"""The rounds stop when the links that changed are at most this share of those expected to be wrong."""
_HOPELESS = 12.0
_PAIR_BASE = 3.0


@dataclass(frozen=True)
class Round:
    """The candidates of one round and their features."""

    links: Candidates
    pairs: np.ndarray
    base: np.ndarray
    """The rough cost of each link, which the network corrects."""
    features: dict[str, Features]
    spots: int

    @property
    def counts(self) -> dict[str, int]:
        return {"link": len(self.base), "division": len(self.pairs), "alone": self.spots}

    def graph(self, outputs: dict[str, np.ndarray]) -> Graph:
        """The division network gives the cost of both links and the division together."""
        cost = self.base + outputs["link"]
        pair_cost = _PAIR_BASE + outputs["division"] - cost[self.pairs[:, 0]] - cost[self.pairs[:, 1]]
        return Graph(
            self.links.source,
            self.links.target,
            cost,
            self.pairs,
            pair_cost,
            -np.logaddexp(0, outputs["alone"]),
        )


@dataclass(frozen=True)
class LearnedCosts:
    model: Model
    max_gap_frames: int = 2
    divisions: bool = True

    def weigh(self, cloud: Cloud) -> Graph:
        for _, graph in self.rounds(cloud):  # noqa: B007 (the last is wanted)
            pass
        return graph

    def rounds(self, cloud: Cloud) -> Iterator[tuple[Round, Graph]]:
        with ThreadPoolExecutor(1) as pool:
            compared = pool.submit(cloud.compare_outlines)
            trial = _rough_trial(cloud)
        compared.result()
        for number in range(ROUNDS):
            current = self._describe(trial, number == 0)
            graph = _hopeful(
                current.graph(
                    {part: self.model[part](current.features[part], n) for part, n in current.counts.items()}
                )
            )
            yield current, graph
            if number == ROUNDS - 1:
                return
            del current
            before, trial = trial, Trial(cloud, graph, beliefs(graph, 12), trial.motion)
            changed = np.count_nonzero(before.parent != trial.parent)
            if number and changed <= _SETTLED * trial.doubt_in[trial.target].sum():
                return

    def _describe(self, trial: Trial, is_first: bool) -> Round:
        links = all_links(trial, self.max_gap_frames)
        pairs = daughter_pairs(trial, links) if self.divisions else np.zeros((0, 2), int)
        describer = Describer(trial, is_first)
        features = {
            "link": describer.links(links),
            "division": describer.divisions(links, pairs),
            "alone": describer.spots(),
        }
        return Round(links, pairs, _rough_cost(trial.motion, links), features, len(trial.cloud))


def _rough_trial(cloud: Cloud) -> Trial:
    """Link by distance alone, again and again while that shows more of the tissue's flow."""
    motion = unknown_motion(cloud)
    for _ in range(_ROUGH_ROUNDS):
        links = near_links(motion)
        none = np.zeros((0, 2), int)
        graph = Graph(
            links.source, links.target, _rough_cost(motion, links), none, np.zeros(0), np.zeros(len(cloud))
        )
        trial = Trial(cloud, graph, beliefs(graph, 6, rings=False), motion)
        if trial.motion.scatter.mean() > 0.9 * motion.scatter.mean():
            break
        motion = trial.motion
    return trial


def _rough_cost(motion: Motion, links: Candidates) -> np.ndarray:
    """Errors follow Student's t; a start and an end are as likely as a step of about one cell spacing."""
    cloud, freedom = motion.cloud, 6
    surprise = (freedom + cloud.dimensions) / 2 * np.log1p(links.error**2 / freedom)
    room = cloud.dimensions * np.log((cloud.pitch / motion.scatter).clip(1, 40))[links.source]
    gaps = cloud.frame[links.target] - cloud.frame[links.source] - 1
    return (surprise - room - 3 + 3.5 * gaps).astype(float)


def _hopeful(graph: Graph) -> Graph:
    """Without the links and divisions that are far worse than a start and an end."""
    a, b = graph.pairs.T
    pairs = graph.cost[a] + graph.cost[b] + graph.pair_cost < _HOPELESS
    links = graph.cost < _HOPELESS
    links[graph.pairs[pairs]] = True
    return graph.keep(links, pairs)
