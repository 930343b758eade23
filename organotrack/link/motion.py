"""How the cells of a movie move, divide and get lost, as estimated from a trial linking of that movie."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from organotrack.lineage.tracks import chain_ends
from organotrack.link.belief import Beliefs
from organotrack.link.cloud import Cloud, length
from organotrack.link.graph import Graph, sibling_pairs

_SAMPLE = 20_000
_LEAST_SCATTER = 0.004
"""In cell spacings."""


@dataclass
class Motion:
    """Arrays are by spot; steps are per frame. Without a trial, nothing is known but the scatter."""

    cloud: Cloud
    scatter: np.ndarray
    """The usual error of a predicted step along one axis."""
    flow: np.ndarray
    """The step that the neighbours' steps predict."""
    ahead: np.ndarray
    """What a spot's own past adds to the step that leaves it."""
    behind: np.ndarray
    """What its future adds to the step that arrives."""
    stretch: np.ndarray
    """By axis, the factor that makes errors alike along all."""
    persistent: bool = False
    traits: dict[str, float] = field(default_factory=dict)
    """Of the whole movie: rates, and how predictable steps are."""

    def step(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The displacement that the tissue's flow leaves unexplained."""
        cloud = self.cloud
        elapsed = (cloud.t[target] - cloud.t[source]).astype(np.float32)[:, None]
        # The flow is known at both ends of a gap; in between it is taken to change evenly.
        later = 0.5 * (elapsed - 1)
        flow = self.flow.take(source, 0) * (elapsed - later)
        if len(gaps := np.flatnonzero(later)):
            flow[gaps] += self.flow[self.forerunner[target[gaps]]] * later[gaps]
        return cloud.position.take(target, 0) - cloud.position.take(source, 0) - flow

    def error(self, source: np.ndarray, target: np.ndarray, step: np.ndarray) -> np.ndarray:
        """By how many times the scatter a step differs from the predicted one."""
        elapsed = (self.cloud.t[target] - self.cloud.t[source]).astype(np.float32)
        own = self.ahead.take(source, 0) + self.behind.take(target, 0)
        if self.persistent:
            own *= elapsed[:, None]
        return length((step - own) * self.stretch) / (self.scatter[source] * np.sqrt(elapsed))

    @cached_property
    def forerunner(self) -> np.ndarray:
        """The nearest spot of the frame before; in the first frame, the spot itself."""
        nearest = self.cloud.predecessors[1][:, 0]
        return np.where(nearest >= 0, nearest, np.arange(len(nearest)))


def unknown_motion(cloud: Cloud) -> Motion:
    still = np.zeros_like(cloud.position)
    distance = cloud.predecessors[0][:, 0]
    scatter = np.median(distance[np.isfinite(distance)]) / _median_norm(cloud.dimensions)
    floor = _LEAST_SCATTER * float(np.median(cloud.pitch))
    return Motion(
        cloud,
        np.full(len(cloud), max(scatter, floor), np.float32),
        still,
        still,
        still,
        np.ones(cloud.dimensions, np.float32),
    )


class Trial:
    """What a trial linking says about each spot."""

    def __init__(self, cloud: Cloud, graph: Graph, found: Beliefs, previous: Motion) -> None:
        self.cloud, n = cloud, len(cloud)
        kept = np.flatnonzero(found.link > 0.02)
        source, target, chance = graph.source[kept], graph.target[kept], found.link[kept].astype(np.float32)
        self.is_mother = _total(graph.source[graph.pairs[:, 0]], found.pair, n).clip(0, 1)
        self.is_daughter = _total(target, chance * self.is_mother[source], n)
        self.has_parent = _total(target, chance, n).clip(0, 1)
        children = _total(source, chance, n)
        self.has_child = (children - self.is_mother).clip(0, 1)
        self.alone = found.alone.astype(np.float32)
        sure = chance > 0.5
        self.source, self.target = source[sure], target[sure]
        """The likely links."""
        self.doubt_in = 1 - _total(self.target, chance[sure], n)
        self.doubt_out = 1 - _total(self.source, chance[sure], n) / np.maximum(
            np.bincount(self.source, minlength=n), 1
        )

        elapsed = (cloud.t[target] - cloud.t[source]).astype(np.float32)[:, None]
        steps = (cloud.position.take(target, 0) - cloud.position.take(source, 0)) / elapsed
        every = np.arange(len(kept))
        # Averages over a spot's possible links. A daughter's leap says nothing of her further path.
        leaving = csr_array((chance / np.maximum(children, 1)[source], (source, every)), (n, len(kept)))
        arriving = csr_array((chance * (1 - self.is_mother[source]), (target, every)), (n, len(kept)))
        plain = np.flatnonzero(sure & (elapsed[:, 0] == 1) & (self.is_mother[source] < 0.5))
        sample = plain[:: max(len(plain) // _SAMPLE, 1)]

        tissue = self._neighbours_mean(leaving @ steps, self.has_child)
        share = float(_regress(steps[sample], [tissue[source[sample]]])[0].clip(0, 1.15))
        flow = tissue * np.float32(share)
        own = steps - flow.take(source, 0)
        self.last_step, self.next_step = arriving @ own, leaving @ own
        earlier = arriving @ (self.last_step + 0.6 * (arriving @ self.last_step.take(source, 0))).take(
            source, 0
        )
        later = leaving @ (self.next_step + 0.6 * (leaving @ self.next_step.take(target, 0))).take(target, 0)
        s, t = source[sample], target[sample]
        near, far = _regress(
            own[sample], [self.last_step[s] + self.next_step[t], earlier[s] + later[t]]
        ).clip(-0.9, 0.6)
        ahead, behind = near * self.last_step + far * earlier, near * self.next_step + far * later

        left = own[plain] - ahead.take(source[plain], 0) - behind.take(target[plain], 0)
        stretch = _stretch(left[:: max(len(plain) // _SAMPLE, 1)])
        sizes = length(left * stretch)
        scatter, spread = self._scatter(sizes, source[plain], previous)
        self.motion = Motion(cloud, scatter, flow, ahead, behind, stretch, bool(near + far > 0))

        relative = (sizes / (scatter[source[plain]] * _median_norm(cloud.dimensions))).clip(0, 6)
        weight = _total(source[plain], None, n)
        self.restless = np.log(
            0.3 + self._neighbours_mean(_total(source[plain], relative, n)[:, None], weight, 0.7)[:, 0]
        )
        """How much the neighbours stray from their predictions, against the frame's usual."""
        self.error_in, self.error_out = (_total(end[plain], relative, n) for end in (target, source))
        unexplained = float(np.median(length(own[sample] * stretch))) if len(sample) else 0
        self.motion.traits = self._rates(graph, found) | {
            "flow_share": share,
            "persistence": float(near),
            "long_persistence": float(far),
            "tails": spread,
            "foresight": float(
                np.log(
                    max(
                        unexplained
                        / np.median(scatter[:: n // _SAMPLE + 1])
                        / _median_norm(cloud.dimensions),
                        0.5,
                    )
                )
            ),
            "anisotropy": float(np.log(stretch.max() / stretch.min())),
            "evidence": float(np.log10(min(len(plain), 3000) + 1) - 3),
        }

    @cached_property
    def history(self) -> dict[str, np.ndarray]:
        """How long each spot's track runs before and after it, and whether a division bounds it."""
        t, n = self.cloud.t, len(self.cloud)
        children = np.bincount(self.source, minlength=n)
        single = children[self.source] == 1
        before, after, born = np.arange(n), np.arange(n), np.zeros(n, bool)
        before[self.target[single]], after[self.source[single]] = self.source[single], self.target[single]
        born[self.target[~single]] = True
        first, last = chain_ends(before), chain_ends(after)
        # Nearness, from 1 down to 0: of a birth, an unexplained start, a division and an unexplained end.
        since, until = (1 / np.sqrt(1 + frames.astype(np.float32)) for frames in (t - t[first], t[last] - t))
        return {
            "born": since * born[first],
            "started": since * (~born[first] & (t[first] > t[0])),
            "divides": until * (children[last] > 1),
            "ends": until * ((children[last] == 0) & (t[last] < t[-1])),
        }

    @cached_property
    def divisions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The likely mothers, and their first and second daughters."""
        a, b = sibling_pairs(self.source, np.arange(len(self.source))).T
        return self.source[a], self.target[a], self.target[b]

    @cached_property
    def parent(self) -> np.ndarray:
        """The likely parent; the spot itself without one."""
        parent = np.arange(len(self.cloud))
        parent[self.target] = self.source
        return parent

    @cached_property
    def child(self) -> np.ndarray:
        """A likely child; the spot itself without one."""
        child = np.arange(len(self.cloud))
        child[self.source] = self.target
        return child

    def _neighbours_mean(self, totals: np.ndarray, weights: np.ndarray, default: float = 0) -> np.ndarray:
        nearness = self.cloud.nearness
        return (nearness @ totals + np.float32(0.2 * default)) / (nearness @ weights + np.float32(0.2))[
            :, None
        ]

    def _scatter(self, sizes: np.ndarray, source: np.ndarray, previous: Motion) -> tuple[np.ndarray, float]:
        """By spot, its frame's scatter, drawn towards the movie's; and how heavy the errors' tail is."""
        cloud = self.cloud
        if len(sizes) < 3:
            return previous.scatter, 0.0
        usual = max(float(np.median(sizes)), 0.5 * float(sizes.mean()), 1e-9)
        relative, frames = (sizes / usual).clip(0, 4), len(cloud.times)
        mean = max(float(relative.mean()), 1e-6)
        by_frame = (
            (_total(cloud.frame[source], relative, frames) + 20 * mean)
            / (_total(cloud.frame[source], None, frames) + 20)
            / mean
        )
        scatter = by_frame * usual / _median_norm(cloud.dimensions)
        floor = _LEAST_SCATTER * float(np.median(cloud.pitch))
        tail = np.quantile(sizes / usual / by_frame[cloud.frame[source]], 0.97)
        return np.maximum(scatter, floor).astype(np.float32)[cloud.frame], float(np.log(max(tail, 1) / 2))

    def _rates(self, graph: Graph, found: Beliefs) -> dict[str, float]:
        """Logs of the share of spots that divide, are bridged, start, end and are alone, away from the edges."""
        cloud = self.cloud
        inside = cloud.border > 3 * self.motion.scatter + 0.3 * cloud.pitch
        after, before = inside & (cloud.frame > 0), inside & (cloud.frame < len(cloud.times) - 1)
        bridged = cloud.frame[graph.target] > cloud.frame[graph.source] + 1

        def rate(count: float, among: float) -> float:
            return float(np.log((max(count, 0) + 0.5) / (among + 50) + 1e-5) / 2 + 2.5)

        return {
            "division_rate": rate(self.is_mother.sum(), cloud.bounds[-2]),
            "gap_rate": rate(found.link[bridged].sum(), len(cloud)),
            "start_rate": rate((1 - self.has_parent - self.alone)[after].sum(), after.sum()),
            "end_rate": rate((1 - self.has_child - self.alone)[before].sum(), before.sum()),
            "alone_rate": rate(self.alone.sum(), len(cloud)),
        }


def _total(index: np.ndarray, weights: np.ndarray | None, size: int) -> np.ndarray:
    return np.bincount(index, weights, size).astype(np.float32)


def _median_norm(dimensions: int) -> float:
    """Of a standard normal vector."""
    return 1.177 if dimensions == 2 else 1.538


def _regress(wanted: np.ndarray, predictors: list[np.ndarray]) -> np.ndarray:
    """One factor for each predictor, little swayed by outliers, and near 0 where the data are few."""
    factors = np.zeros(len(predictors))
    columns, wanted = np.stack(predictors, axis=-1).astype(float), wanted.astype(float)
    for _ in range(3 if len(wanted) > 4 else 0):
        sizes = length(wanted - columns @ factors) + 0.3 * np.sqrt((columns**2).sum(axis=(1, 2)))
        weight = 1 / (sizes**2 + (2 * np.median(sizes)) ** 2 + 1e-18)
        weighted = (columns * weight[:, None, None]).reshape(-1, len(factors))
        normal = weighted.T @ columns.reshape(weighted.shape)
        factors = np.linalg.solve(normal + np.eye(len(factors)), weighted.T @ wanted.ravel())
    return factors.astype(np.float32)


def _stretch(errors: np.ndarray) -> np.ndarray:
    """Planes lie further apart than pixels, so positions are often less sure along z."""
    if errors.shape[1] == 2 or len(errors) < 20:
        return np.ones(errors.shape[1], np.float32)
    usual = np.minimum(np.abs(errors), np.quantile(np.abs(errors), 0.95, axis=0)).mean(axis=0) + 1e-12
    ratio = np.clip(usual[1:].mean() / usual[0], 0.25, 2)
    return (np.array([ratio, 1, 1]) / ratio ** (1 / 3)).astype(np.float32)
