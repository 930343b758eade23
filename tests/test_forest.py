from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier

from organotrack.detect.forest.detector import ForestDetector, forest_detector
from organotrack.detect.forest.features import Filters, bank
from organotrack.detect.forest.model import LEVELS, Ballot, Forest
from organotrack.detect.forest.scoring import Truth, total
from organotrack.detect.model_file import read_model, write_model
from organotrack.device.cpu import CPU, CpuDevice
from organotrack.device.trees import VOTE, Growth, Walker, fit_with_sklearn
from organotrack.errors import UserError
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import Organoid, simulate_organoid
from tests.forests import mask_f1, quick_forest

forest = cache(quick_forest)


@cache
def unseen(pixel_um=0.65):
    dish = simulate_dish(Dish(cells=150, frames=1, seed=3, pixel_um=pixel_um))
    return dish.movie.frame(0), dish.labels(0)


@settings(max_examples=12)
@given(st.integers(1, 3), st.integers(1, 12), st.integers(0, 999))
def test_the_table_and_the_walk_are_scikit_learns_forest(features, depth, seed):
    rng = np.random.default_rng(seed)
    levels = rng.integers(0, LEVELS, (features, 3000), np.uint8)
    classes = (levels.sum(axis=0) // 20 + (rng.random(3000) < 0.2)) % 3
    growth = Growth(trees=5, depth=depth, least_leaf=2)
    peer = RandomForestClassifier(**growth.arguments()).fit(levels.T[:500], classes[:500])
    trees = fit_with_sklearn(levels.T[:500], classes[:500], growth)
    trees.check(features, 3)
    votes = trees.table(features, LEVELS)[tuple(levels)]
    np.testing.assert_array_equal(votes, Walker(trees, np)(levels))
    np.testing.assert_allclose(votes / (5 * VOTE), peer.predict_proba(levels.T), atol=1 / VOTE)


def test_the_table_gives_the_same_pixels_as_the_trees():
    image, _ = unseen()
    tabled, walked = ForestDetector(forest()), ForestDetector(forest())
    walked.ballot = Ballot(forest().trees, 3, CPU, most_in_table=0)
    labels = tabled.detect(image).labels
    assert labels.max() > 140
    np.testing.assert_array_equal(labels, walked.detect(image).labels)


def test_it_finds_unseen_nuclei_at_their_true_size():
    image, true = unseen()
    found = ForestDetector(forest()).detect(image)
    assert min(mask_f1([(found.labels, true)])) > 0.92
    assert np.count_nonzero(found.labels) == pytest.approx(np.count_nonzero(true), rel=0.05)
    assert found.spots["label"].tolist() == np.unique(found.labels)[1:].tolist()


def test_it_finds_nuclei_in_a_stack_with_coarse_planes():
    taught, other = (
        simulate_organoid(Organoid(cells=30, frames=1, pixel_um=0.5, seed=seed)) for seed in (1, 2)
    )
    labels = ForestDetector(quick_forest(taught)).detect(other.movie.frame(0)).labels
    assert mask_f1([(labels, other.labels(0))])[0] > 0.85


@pytest.mark.parametrize("told", [{"spacing": np.full(3, 0.26)}, {"diameter": 33}])
def test_it_follows_another_magnification(told):
    image, true = unseen(0.26)
    assert mask_f1([(ForestDetector(forest(), **told).detect(image).labels, true)])[1] > 0.88


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image * 0.001 + 5,
        lambda image: image.astype(">u2"),
        lambda image: np.asfortranarray(image.astype(np.int32) - 30_000),
        lambda image: np.where(np.arange(image.size).reshape(image.shape) % 9001, image, np.nan),
    ],
)
def test_the_type_and_scale_of_the_pixels_hardly_matter(change):
    image, detector = unseen()[0], ForestDetector(forest())
    assert mask_f1([(detector.detect(change(image)).labels, detector.detect(image).labels)])[1] > 0.98


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 3, 200), (1, 200, 200)])
def test_a_frame_without_nuclei_stays_empty(shape):
    for image in (np.zeros(shape, np.uint8), np.random.default_rng(0).poisson(100, shape).astype(np.uint16)):
        found = ForestDetector(forest()).detect(image)
        assert found.labels.shape == shape and not len(found.spots["label"])


def test_working_in_pieces_changes_nothing():
    class Piecemeal(CpuDevice):
        def piece_voxels(self):
            return 10_000

    image = unseen()[0]
    found, expected = (ForestDetector(forest(), device=device).detect(image) for device in (Piecemeal(), CPU))
    assert len(found.spots["label"]) == len(expected.spots["label"])
    assert np.mean(found.labels != expected.labels) < 1e-3


@pytest.mark.parametrize("depth", [1, 12])
def test_the_hessian_is_that_of_a_known_surface_whatever_the_voxel(depth):
    across = np.array([7.0, 14, 28])
    place = np.stack(np.indices((depth, 30, 60)), -1) / (across / 14)
    bends = np.array([[3.0, 1, -2], [1, -4, 0.5], [-2, 0.5, 1]])
    grey = np.einsum("...i,ij,...j", *(place := place - place[depth // 2, 15, 30], bends, place)) / 2
    filters, axes = Filters(grey.astype(np.float32), across, CPU), int(depth == 1)
    values = np.linalg.eigvalsh(bends[axes:, axes:]) * (2 if depth == 1 else 1)
    for part, expected in (("largest", values[-1]), ("smallest", values[0])):
        assert filters(bank(3)[f"Hessian {part} 1"])[depth // 2, 15, 30] == pytest.approx(expected, abs=0.01)


def test_the_bank_has_every_kind_of_filter():
    assert (len(bank(2)), len(bank(3))) == (57, 51)
    kinds = {feature.kind for feature in bank(2).values()}
    assert kinds == {"Gaussian", "Sobel", "difference", "Hessian", "membrane", "median"}


@settings(max_examples=20)
@given(st.integers(0, 999))
def test_the_score_is_the_plain_instance_f1_away_from_the_border(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, 60, 60)), (1, 2, 2))
    found, true = (np.pad(ndimage.label(plane > np.median(plane) + 0.03)[0], 1)[None] for plane in field)
    assert total([Truth(true, 50).compare(found)]).f1 == pytest.approx(mask_f1([(found, true)]))


def test_a_model_file_gives_the_same_forest_and_knows_its_dimensions(tmp_path):
    forest().save(path := tmp_path / "f.model")
    image = unseen()[0]
    again = forest_detector(read_model(path), [image], None, None, CPU)
    np.testing.assert_array_equal(again.detect(image).labels, ForestDetector(forest()).detect(image).labels)
    with pytest.raises(UserError, match="for 2D images, but these are 3D"):
        forest_detector(read_model(path), [image.repeat(2, 0)], None, None, CPU)


@pytest.mark.parametrize(
    "damage",
    [
        lambda facts, trees: (facts | {"features": ["Gabor 1"] * 3}, trees),
        lambda facts, trees: (facts | {"ranges": []}, trees),
        lambda facts, trees: (facts, replace(trees, children=np.zeros_like(trees.children))),
        lambda facts, trees: (facts, replace(trees, feature=trees.feature + 7)),
        lambda facts, trees: (facts, replace(trees, votes=trees.votes[:-1])),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, damage):
    facts, trees = damage(msgspec.to_builtins(forest().facts), forest().trees)
    write_model(path := tmp_path / "f.model", "forest", 2, facts, vars(trees))
    with pytest.raises(UserError, match="damaged"):
        Forest.of(read_model(path))
