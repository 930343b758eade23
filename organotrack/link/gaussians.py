"""FACT's association (Chou et al. 2023): each nucleus is a Gaussian that is carried into the next frame.

A frame is a mixture with a component for each nucleus of the frame before, and a flat one for newcomers.
How much position, size, intensity and shape change is unknown, so each spread has a conjugate prior and is
estimated in turns with the assignments. A Gaussian may split only if its pixels pass the Otsu test.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from organotrack.link.belief import beliefs
from organotrack.link.cloud import Cloud, dot, length
from organotrack.link.graph import Graph, sibling_pairs

_ROUNDS = 3
_FREEDOM = 4
"""Of Student's t, which is a Gaussian whose spread differs from cell to cell."""
_PRIOR_LINKS = 5
_LOOSE = 0.02
"""The chance that a track ends in a frame, and that one starts."""
_TRANSFORMS = 0.05
"""The chance that a nucleus changes all its looks at once, as it does in mitosis."""
_DIVIDES = 0.005
_LEAST_REGION = 0.08
"""Of a typical nucleus's voxels; a smaller region is no daughter."""
_HOPELESS = 12.0


@dataclass(frozen=True)
class GaussianCosts:
    divisions: bool = True

    def weigh(self, cloud: Cloud) -> Graph:
        distance, nearest = cloud.predecessors
        target, rank = np.nonzero((nearest >= 0) & (distance <= 2 * distance[:, :1] + cloud.pitch[:, None]))
        source, n = nearest[target, rank], len(cloud)
        elapsed = (cloud.t[target] - cloud.t[source]).astype(np.float32)[:, None]
        step = cloud.position[target] - cloud.position[source]
        # A long nucleus is looked for further along its length.
        stretch = 1 + np.nan_to_num(cloud.along(source, step / (length(step)[:, None] + 1e-9)))
        changes = _changes(cloud, source, target)
        chance, newcomer = (rank == 0).astype(float), _LOOSE**2 / cloud.pitch[target] ** cloud.dimensions
        for _ in range(_ROUNDS):
            pace = step / elapsed
            past = np.stack([np.bincount(target, chance * axis, n) for axis in pace.T], axis=1)[source]
            kept = np.clip(chance @ dot(pace, past) / (chance @ dot(past, past) + 1e-12), 0, 1)
            off = step - kept * past * elapsed
            squares = dot(off, off) / (stretch * elapsed[:, 0])
            spread = _spread(squares, chance, cloud.dimensions, 0.1 * float(np.median(cloud.pitch)))
            fit = _log_density(squares, spread, cloud.dimensions) - np.log(newcomer)
            spreads = [_spread(squares, chance, count, 0.1) for squares, _, count in changes]
            fit += _likeness(changes, spreads)
            graph = Graph(source, target, -fit, np.zeros((0, 2), int), np.zeros(0), np.zeros(n))
            chance = beliefs(graph, 6, rings=False).link
        if self.divisions:
            graph = _with_divisions(cloud, graph, chance, step, spread, spreads)
        hopeful = graph.cost < _HOPELESS
        hopeful[graph.pairs] = True
        return graph.keep(hopeful)


def _changes(cloud: Cloud, source: np.ndarray, target: np.ndarray) -> list[tuple[np.ndarray, float, int]]:
    """For size, intensity and shape: each link's squared change, the spread between strangers, the terms."""
    light = np.where(cloud.intensity > 0, cloud.intensity, np.nan)
    found = []
    for values, count in (
        (np.log(cloud.volume)[:, None], 1),
        (np.log(light)[:, None], 1),
        (cloud.shape, 2 if cloud.dimensions == 2 else 5),
    ):
        if len(known := values[np.isfinite(values).all(axis=1)]) > 1:
            change = values[target] - values[source]
            found.append(
                (dot(change, change), max(float(np.sqrt(2 * known.var(0).sum() / count)), 0.02), count)
            )
    return found


def _likeness(changes: list[tuple[np.ndarray, float, int]], spreads: list[float]) -> np.ndarray:
    """The log odds, by their looks, that two spots are one nucleus and not strangers."""
    odds = sum(
        np.nan_to_num(_log_density(squares, spread, count) - _log_density(squares, at_random, count))
        for (squares, at_random, count), spread in zip(changes, spreads, strict=True)
    )
    return np.logaddexp(odds, np.log(_TRANSFORMS))


def _spread(squares: np.ndarray, chance: np.ndarray, count: int, prior: float) -> float:
    """The scale of the changes along the likely links, drawn towards the prior's."""
    known = np.isfinite(squares) & (chance > 0.01)
    squares, chance, variance = squares[known], chance[known], prior**2
    for _ in range(6):
        weight = chance * (_FREEDOM + count) / (_FREEDOM + squares / variance)
        variance = (weight @ squares / count + _PRIOR_LINKS * prior**2) / (chance.sum() + _PRIOR_LINKS)
    return float(np.sqrt(variance))


def _log_density(squares: np.ndarray, spread: np.ndarray | float, count: int) -> np.ndarray:
    """Of Student's t in `count` dimensions."""
    half = (_FREEDOM + count) / 2
    height = gammaln(half) - gammaln(_FREEDOM / 2) - count / 2 * np.log(_FREEDOM * np.pi * spread**2)
    return height - half * np.log1p(squares.astype(float) / (_FREEDOM * spread**2))


def _with_divisions(
    cloud: Cloud, graph: Graph, chance: np.ndarray, step: np.ndarray, spread: float, looks: list[float]
) -> Graph:
    """A Gaussian may split into two that share its volume and its centre, if one of them has no other source."""
    source, target, count = graph.source, graph.target, cloud.dimensions
    size = cloud.diameter if np.isfinite(cloud.diameter) else 0.6 * float(np.median(cloud.pitch))
    orphan = np.bincount(target, chance, len(cloud))[target] < 0.5
    free = orphan | (chance > 0.05)
    pairs = sibling_pairs(source, np.flatnonzero(free & (length(step) < 1.5 * size + 3 * spread)))
    pairs = pairs[(chance[pairs] < 0.9).any(axis=1) & orphan[pairs].any(axis=1)]
    (a, b), mother = pairs.T, source[pairs[:, 0]]
    middle, apart = (step[a] + step[b]) / 2, step[a] - step[b]
    shared = np.log((cloud.volume[target[a]] + cloud.volume[target[b]]) / cloud.volume[mother]) ** 2
    fit = (
        np.log(2 * _DIVIDES / _LOOSE**3)
        + 2 * count * np.log(cloud.pitch[mother])
        + _log_density(dot(middle, middle), np.hypot(spread, 0.1 * size), count)
        + _log_density(dot(apart, apart), 0.7 * size, count)
        + np.nan_to_num(2 * (_log_density(shared, 0.25, 1) - _log_density(shared, 0.8, 1)))
        + _likeness(_changes(cloud, target[a], target[b]), [2 * each for each in looks])  # of the sisters
    )
    kept = np.flatnonzero(fit > 0)
    kept = kept[_pass_otsu_test(cloud, target[pairs[kept]])]
    return replace(graph, pairs=pairs[kept], pair_cost=(-fit - graph.cost[a] - graph.cost[b])[kept])


def _pass_otsu_test(cloud: Cloud, daughters: np.ndarray) -> np.ndarray:
    """For each two spots, whether their pixels together make two bright regions. True without images."""
    passed, scene = np.ones(len(daughters), bool), cloud.scene
    testable = (cloud.label[daughters] > 0).all(axis=1) & np.isfinite(cloud.diameter)
    if scene.image is None or not testable.any():
        return passed
    axes = slice(3 - cloud.dimensions, 3)
    least = _LEAST_REGION * np.nanmedian(cloud.volume) / scene.spacing[axes].prod()
    reach = cloud.diameter / scene.spacing
    for t in np.unique(cloud.t[daughters[testable, 0]]).tolist():
        if (labels := scene.labels(t)) is None:
            continue
        image = scene.image(t)
        for row in np.flatnonzero(testable & (cloud.t[daughters[:, 0]] == t)).tolist():
            centres = cloud._spots.position[cloud.ids[daughters[row]]]
            low, high = np.maximum(centres.min(axis=0) - reach, 0), centres.max(axis=0) + reach + 1
            box = tuple(map(slice, low.astype(int), high.astype(int)))
            one, other = cloud.label[daughters[row]]
            passed[row] = falls_apart(image[box], (labels[box] == one) | (labels[box] == other), least)
    return passed


def falls_apart(pixels: np.ndarray, inside: np.ndarray, least_voxels: float) -> bool:
    """Whether Otsu's threshold on the pixels `inside` leaves two unconnected regions of this size."""
    import cv2
    from scipy import ndimage

    values = np.nan_to_num(pixels[inside].astype(np.float32))
    if not len(values) or not np.ptp(values):
        return False
    grey = ((values - values.min()) * (255 / np.ptp(values))).astype(np.uint8)
    bright = np.zeros(inside.shape, bool)
    bright[inside] = cv2.threshold(grey[None], 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1][0]
    return bool((np.bincount(ndimage.label(bright)[0].ravel())[1:] >= least_voxels).sum() >= 2)
