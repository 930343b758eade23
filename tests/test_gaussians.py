"""FACT's costs."""

import numpy as np
import pytest

import organotrack
from organotrack.lineage.graph import Lineage
from organotrack.link.cloud import Cloud, Scene
from organotrack.link.gaussians import GaussianCosts, falls_apart
from organotrack.measure.regions import measure_regions
from organotrack.project.document import Project
from tests.lineages import CATALOGUE, link_pairs, named
from tests.scenes import dish, organoid, unlinked, wrong_parents
from tests.test_link import linking

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

Y, X = np.indices((60, 90))


def bump(y, x, width):
    return np.exp(-((Y - y) ** 2 + (X - x) ** 2) / (2 * width**2))[None]


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_tiny_case_links_into_a_possible_lineage(name):
    project = organotrack.link(Project(named(name)), settings=linking(costs="fact"))
    assert not {row.kind for row in organotrack.check(project)} & {"merge", "third_daughter", "gap"}


@pytest.mark.parametrize("scene", [dish, organoid])
def test_they_beat_the_nearest_neighbour(scene):
    seen, made = scene(cells=60, frames=12, speed_um=2.5)
    fact, nearest = (
        wrong_parents(organotrack.link(unlinked(seen, made), settings=linking(costs=costs)), seen)
        for costs in ("fact", "nearest")
    )
    assert fact < nearest and fact < 0.05 * len(seen)


@pytest.mark.parametrize("trait", ["intensity", "volume_px"])
def test_looks_tell_apart_two_nuclei_that_position_cannot(trait):
    still = [(0, y, x) for y in range(0, 200, 40) for x in range(100, 300, 40)]
    position = [(0, 0, 0), (0, 6, 6), *still, (0, 0, 6), (0, 6, 0), *still]
    half, usual = len(still) + 2, np.geomspace(100, 400, len(still))
    for looks, pairs in (((100, 400), {(0, half), (1, half + 1)}), ((400, 100), {(0, half + 1), (1, half)})):
        lineage = Lineage()
        lineage.add_spots(np.repeat([0, 1], half), position, **{trait: np.r_[100, 400, usual, looks, usual]})
        lineage.spots.position[:, 1:] += np.random.default_rng(0).normal(0, 1, (len(lineage.spots.t), 2))
        organotrack.link(Project(lineage), settings=linking(costs="fact"))
        assert pairs <= set(link_pairs(lineage))


def test_the_otsu_test_wants_two_regions_of_some_size():
    everywhere, two = np.ones((1, 60, 90), bool), bump(30, 30, 4) + bump(30, 46, 4)
    assert falls_apart(two, everywhere, 10)
    assert not falls_apart(two, everywhere, 500)
    assert not falls_apart(bump(30, 38, 7), everywhere, 10)
    assert not falls_apart(np.ones_like(two), everywhere, 10)


@pytest.mark.parametrize("divides", [True, False])
def test_a_nucleus_that_was_only_cut_in_two_does_not_divide(divides):
    mother = bump(30, 45, 6)
    images = [mother, bump(30, 38, 4) + bump(30, 52, 4) if divides else mother]
    masks = [(mother > 0.5).astype(np.uint8), ((images[1] > 0.5) * (1 + (X > 45))).astype(np.uint8)]
    lineage = Lineage()
    for t in range(2):
        lineage.add_spots(t, **measure_regions(masks[t], images[t]))
    scene = Scene(np.ones(3), range(2), labels=masks.__getitem__, image=images.__getitem__)
    assert len(GaussianCosts().weigh(Cloud(lineage, lineage.spots.ids(), scene)).pairs) == divides
