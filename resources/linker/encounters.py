"""Scripted training movies: cells that meet and part, and divisions beside dying cells."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from cases import Random, between, dressed, sometimes, through_detector
from scipy.special import expit

from organotrack.lineage.tracks import find_tracks
from organotrack.link.cloud import Scene
from organotrack.movie.base import ArrayMovie
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.train_linker import Case
from organotrack.project.settings import DetectSettings, Settings
from organotrack.simulate.damage import Sightings


def scripted(rng: Random, most_groups: int, is_3d: bool, most_room: float) -> Sightings:
    """Groups, far apart, in which cells meet and are seen as one, or divide, perhaps beside a dying one.

    Lengths are in nucleus diameters, times 12 at the end.
    """
    frames, axes = int(rng.integers(14, 32)), np.array([is_3d, 1, 1])
    speed, noise, room = (
        between(rng, 0.08, 0.6),
        sometimes(rng, 0.85, 0.004, 0.08),
        between(rng, 4, most_room),
    )
    fates = rng.dirichlet([1, 0.7, 0.7, 1.5])
    t, position, parent = [], [], []

    def heading() -> np.ndarray:
        way = rng.normal(size=3) * axes
        return way / np.linalg.norm(way)

    def run(path: np.ndarray, first: int, stop: int, mother: int = -1) -> int:
        parent.extend([mother, *range(len(t), len(t) + stop - first - 1)])
        t.extend(range(first, stop))
        position.extend(path[first:stop])
        return len(t) - 1

    clock, groups = np.arange(frames)[:, None], int(between(rng, 1, most_groups))
    for group in range(groups):
        home = room * np.array([0, *divmod(group, int(groups**0.5))]) + heading() * speed * rng.random() * (
            clock - frames / 2
        ) * (rng.random() < 0.5)
        begin = int(rng.integers(3, frames // 2))
        end, fate, way = min(begin + int(rng.integers(10)), frames - 4), rng.choice(4, p=fates), heading()
        if fate == 0:
            count, close, style = rng.choice([2, 2, 2, 3, 3, 4]), rng.uniform(0.3, 0.6), rng.random()
            for cell in range(count):
                come = way * (-1) ** cell if count == 2 and style < 0.7 else heading()
                leave = -come if style < 0.55 else come if style < 0.8 else heading()
                path = come * (clock < begin) * (close + speed * (begin - 1 - clock)) + leave * (
                    clock > end
                ) * (close + speed * (clock - end - 1))
                run(home + path + 0.05 * heading(), 0, frames)
        elif fate < 3:
            mother = run(home, 0, end + 1)
            apart = way * (
                rng.uniform(0.3, 0.8) + speed * rng.random() * (clock - end - 1).clip(0, rng.choice([3, 30]))
            )
            run(home + apart, end + 1, frames, mother)
            run(home - apart, end + 1, frames, mother)
            if fate == 2:
                run(
                    home[begin]
                    + heading() * (rng.uniform(0.8, 1.6) + speed * rng.random() ** 2 * np.abs(clock - begin)),
                    0,
                    begin,
                )
        else:
            run(home, 0, frames)
    return Sightings(
        {"t": np.array(t), "position": 12 * (position + rng.normal(0, noise, (len(t), 3)) * axes)},
        np.array(parent),
        np.ones(3),
    )


def as_spots(rng: Random) -> Case:
    seen = scripted(rng, 50, rng.random() < 0.25, 14)
    seen = dressed(rng, seen, 12).merged(6.5, rng.uniform(0, 1) ** 0.5)
    if rng.random() < 0.3:
        seen = seen.with_misses(rng, 0.02)
    seen = seen.without_looks() if rng.random() < 0.4 else seen.mismeasured(rng, between(rng, 0.005, 0.15))
    return Case.of(seen, Scene(np.ones(3), range(0)))


def as_discs(rng: Random, detector: str) -> Case:
    """Drawn as plain discs, which look no different when they divide, and seen by the detector."""
    seen = scripted(rng, 9, False, 6)
    looks = dressed(rng, seen, 12, life=rng.random() < 0.3).columns
    t, position = seen.columns["t"], seen.columns["position"]
    position = position - position.min(axis=0) + np.array([0, 24, 24])
    tree = find_tracks(lineage := seen.lineage(linked=True))
    own = rng.lognormal(0, rng.uniform(0, 0.2), (2, len(tree)))[:, tree.tree[tree.of_spot]]
    radius, level = np.sqrt(looks["volume_px"] * own[0] / np.pi).clip(3, 10), looks["intensity"] * own[1]
    shape = (t.max() + 1, 1, *(position.max(axis=0)[1:].astype(int) + 24))
    light, labels = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    edge, blend = rng.uniform(0.5, 1.5), np.add if rng.random() < 0.6 else np.maximum
    for spot in range(len(seen)):
        box = tuple(slice(int(at) - 20, int(at) + 21) for at in position[spot, 1:])
        y, x = np.ogrid[box]
        beyond = np.hypot(y - position[spot, 1], x - position[spot, 2]) - radius[spot]
        blend(light[t[spot], 0][box], level[spot] * expit(-beyond / edge), out=light[t[spot], 0][box])
        labels[t[spot], 0][box][beyond < 0] = lineage.spots.label[spot] = np.count_nonzero(
            t[: spot + 1] == t[spot]
        )
    movie = ArrayMovie(
        rng.poisson(100 + light[:, None] * between(rng, 300, 3000) / np.median(level)).astype(np.uint16)
    )
    options = TrackOptions(
        settings=Settings(DetectSettings(detector, diameter=2.1 * float(np.median(radius))))
    )
    found, scene, masks = through_detector(
        SimpleNamespace(movie=movie, truth=lineage, labels=labels.__getitem__), options
    )
    return Case.of(found, replace(scene, labels=masks.__getitem__))
