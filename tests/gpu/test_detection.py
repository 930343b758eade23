"""Each test runs on a strict stand-in for CuPy, and on the GPU where there is one."""

from functools import cache

import numpy as np
import pytest

from organotrack.detect.blobs import BlobDetector, estimate_blobs
from organotrack.detect.forest.detector import ForestDetector
from organotrack.detect.forest.examples import features_in
from organotrack.detect.forest.features import bank
from organotrack.detect.forest.model import Forest
from organotrack.detect.forest.scene import Scene
from organotrack.detect.forest.windows import whole
from organotrack.detect.model_file import read_model
from organotrack.detect.network.detector import network_detector
from organotrack.detect.network.unet import shipped
from organotrack.device import rapids
from organotrack.device.cpu import CPU
from organotrack.device.select import choose_device, find_gpu
from organotrack.device.trees import Growth, Walker, fit_with_sklearn
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import Organoid, simulate_organoid
from tests.forests import mask_f1, quick_forest
from tests.strict_cuda import OnCard

WIDE = ("Gaussian 1", "Hessian largest 2", "Sobel 1", "median 1", "Hessian trace 2.8")
SCENES = {
    "dish": lambda: simulate_dish(Dish(cells=60, frames=1, pixel_um=0.35)),
    "organoid": lambda: simulate_organoid(Organoid(cells=20, frames=1, z_step_um=1, pixel_um=0.6)),
    "crowd": lambda: simulate_dish(Dish(cells=400, frames=1)),
}


@cache
def scene_named(name):
    return SCENES[name]()


def assert_same_nuclei(found, expected):
    assert isinstance(found.labels, np.ndarray)
    assert len(expected.spots["label"]) >= 15
    assert np.mean((found.labels > 0) != (expected.labels > 0)) < 1e-3
    assert mask_f1([(found.labels, expected.labels)])[1] >= 0.97
    for name in ("volume_px", "intensity", "confidence"):
        assert np.median(found.spots[name]) == pytest.approx(np.median(expected.spots[name]), rel=0.02)


@pytest.mark.parametrize("name", ["dish", "organoid"])
def test_blobs_are_the_same(gpu, name):
    simulation = scene_named(name)
    image, spacing = simulation.movie.frame(0).astype(np.float32), simulation.calibration.spacing
    image[0, 5, 5] = np.nan
    geometry = estimate_blobs([image], spacing)
    assert estimate_blobs([image], spacing, device=gpu).across_px == pytest.approx(
        geometry.across_px, rel=0.02
    )
    found, expected = (BlobDetector(geometry, device).detect(image) for device in (gpu, CPU))
    assert_same_nuclei(found, expected)
    for column, values in expected.spots.items():
        np.testing.assert_allclose(found.spots[column], values, rtol=0.02, atol=0.1, err_msg=column)


def test_the_network_finds_the_same(gpu):
    pytest.importorskip("onnxruntime")
    image = scene_named("dish").movie.frame(0)
    found, expected = (
        network_detector(shipped(2), [image], None, 26, device, device is gpu).detect(image)
        for device in (gpu, CPU)
    )
    assert_same_nuclei(found, expected)


@pytest.mark.parametrize(("shape", "across"), [((1, 60, 70), (1, 14, 14)), ((9, 30, 40), (4, 24, 24))])
def test_the_whole_bank_is_the_same(gpu, shape, across):
    image = CPU.smooth(np.random.default_rng(0).random(shape, np.float32), (1, 2, 2)) * 1000
    features = list(bank(2 + (shape[0] > 1)).values())
    scenes = [Scene(image, across, device) for device in (gpu, CPU)]
    found, expected = (features_in(scene, whole(scene.shape), features) for scene in scenes)
    for feature, ours, theirs in zip(features, found, expected, strict=True):
        assert np.quantile(abs(ours - theirs), 0.99) <= 2e-3 * np.ptp(theirs), feature.name


@pytest.mark.parametrize(("name", "features"), [("dish", WIDE[:3]), ("organoid", WIDE[:3]), ("dish", WIDE)])
def test_a_forest_trained_on_one_device_runs_on_the_other(gpu, name, features, tmp_path):
    simulation = scene_named(name)
    image = simulation.movie.frame(0)
    for trainer in (gpu, CPU):
        quick_forest(simulation, features, Growth(trees=3, depth=8), trainer).save(
            path := tmp_path / trainer.name
        )
        found, expected = (
            ForestDetector(Forest.of(read_model(path)), device=device).detect(image) for device in (gpu, CPU)
        )
        assert_same_nuclei(found, expected)
        assert mask_f1([(found.labels, simulation.labels(0))])[0] > 0.8


def test_a_frame_too_large_for_the_card_is_tiled(gpu, monkeypatch):
    image, forest = scene_named("crowd").movie.frame(0), quick_forest()
    expected = ForestDetector(forest).detect(image)
    detector, uploads, upload = ForestDetector(forest, device=gpu), [], gpu.upload
    monkeypatch.setattr(gpu, "room_voxels", lambda: image.size // 2)
    monkeypatch.setattr(gpu, "upload", lambda array: uploads.append(array.size) or upload(array))
    assert_same_nuclei(detector.detect(image), expected)
    assert max(uploads) <= image.size // 2


def test_a_frame_goes_up_once_and_only_results_come_back(mock_cuda):
    mock_cuda()
    image = scene_named("crowd").movie.frame(0)
    detector = ForestDetector(quick_forest(), device=choose_device("cuda"))
    OnCard.uploaded.clear()
    OnCard.downloaded.clear()
    labels = detector.detect(image).labels
    assert image.nbytes <= sum(OnCard.uploaded) < 1.1 * image.nbytes
    assert labels.nbytes <= sum(OnCard.downloaded) < labels.nbytes + 200_000


def test_the_installed_libraries_all_work(card):
    assert {find_gpu().cucim_fault, card.cuml_fault} <= {None, "it is not installed"}


def test_nvforest_gives_the_very_votes_of_the_trees():
    """On the CPU, so it needs cuML but no GPU."""
    pytest.importorskip("nvforest")
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 64, (6, 3000), np.uint8)
    trees = fit_with_sklearn(levels.T, (levels[0] // 22 + rng.integers(0, 2, 3000)) % 3, Growth(trees=20))
    np.testing.assert_array_equal(rapids.Voter(trees, 6, np)(levels), Walker(trees, np)(levels))
