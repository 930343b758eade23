import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import msgspec
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from scipy import ndimage

from organotrack.detect import segment
from organotrack.detect.blobs import BlobDetector, estimate_blobs
from organotrack.detect.geometry import Geometry
from organotrack.errors import UserError
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import DEMO, simulate_organoid
from tests.truth import centre_f1, mask_ious, match_centres


def draw(shape, centres, diameter, z_step=1.0, brightness=1.0, stretch=(1, 1, 1)):
    """Ellipsoids with a sharp edge; centres are in pixel widths."""
    light = np.zeros(shape)
    z, y, x = np.ogrid[: shape[0], : shape[1], : shape[2]]
    for centre, level, size in zip(
        centres, *np.broadcast_arrays(brightness, diameter, centres[:, 0])[:2], strict=True
    ):
        offsets = zip((z * z_step, y, x), centre, stretch, strict=True)
        light[sum(((at - c) / s) ** 2 for at, c, s in offsets) <= size**2 / 4] = level
    return light


def expose(light, photons=200, seed=0):
    blurred = ndimage.gaussian_filter(light, (0, 0.7, 0.7))
    return (100 + np.random.default_rng(seed).poisson(photons * (blurred + 0.05))).astype(np.uint16)


def lattice(step, count, depths=(0,)):
    places = (np.arange(count) + 0.75) * step
    return np.array(list(product(depths, places, places)))


def detect(image, spacing=None):
    return BlobDetector(estimate_blobs([image], spacing)).detect(image)


def assert_finds(detections, centres, within, z_step=1.0):
    found = detections.spots["position"] * (z_step, 1, 1)
    matched, _ = match_centres(np.zeros(len(found)), found, np.zeros(len(centres)), centres, within)
    assert (len(found), len(matched)) == (len(centres), len(centres))


@pytest.mark.parametrize("diameter", [6, 11, 25, 60, 150])
def test_size_and_masks_are_found_at_any_scale(diameter):
    centres = lattice(1.7 * diameter, 3)
    light = draw((1, 6 * diameter, 6 * diameter), centres, diameter)
    parameters = estimate_blobs([expose(light)], None)
    assert parameters.diameter == pytest.approx(diameter, rel=0.12)
    ious, found, true = mask_ious(
        BlobDetector(parameters).detect(expose(light)).labels, ndimage.label(light)[0]
    )
    assert len(ious) == found == true
    assert ious.min() > 0.75


@pytest.mark.parametrize("z_step", [1, 3, 6, 12])
@pytest.mark.parametrize("calibrated", [True, False])
def test_stacked_nuclei_at_any_z_step(z_step, calibrated):
    centres = lattice(34, 2, depths=(22, 55))
    image = expose(draw((84 // z_step, 85, 85), centres, 26, z_step))
    parameters = estimate_blobs([image], np.array([z_step, 1, 1]) * 0.3 if calibrated else None)
    assert parameters.z_step_px == pytest.approx(z_step, rel=0.2)
    assert parameters.diameter == pytest.approx(26 * (0.3 if calibrated else 1), rel=0.12)
    assert_finds(BlobDetector(parameters).detect(image), centres, 4, z_step)


@pytest.mark.parametrize("stretch", [0.5, 2])
def test_nuclei_that_are_flat_or_drawn_out_along_z(stretch):
    centres = lattice(30, 2, depths=(30 * stretch, 56 * stretch))
    image = expose(draw((int(42 * stretch), 75, 75), centres, 20, 2, stretch=(stretch, 1, 1)))
    assert_finds(detect(image, np.array([1, 0.5, 0.5])), centres, 3, 2)


def test_oblong_pixels():
    centres = lattice(60, 3)
    image = expose(draw((1, 220, 220), centres, 30, stretch=(1, 0.5, 1)))
    spacing = np.array([1, 0.6, 0.3])
    assert estimate_blobs([image], spacing).diameter == pytest.approx(9, rel=0.1)
    assert_finds(detect(image, spacing), centres, 1)


def test_a_colony_of_touching_nuclei_is_parted():
    centres = lattice(19.5, 6) + np.array([0, 90, 90])
    assert_finds(detect(expose(draw((1, 300, 300), centres, 20))), centres, 3)


def test_long_and_large_nuclei_stay_whole():
    centres = lattice(90, 3)
    light = draw((1, 320, 320), centres, np.where(np.arange(9) == 4, 48, 24), stretch=(1, 0.7, 1.4))
    assert_finds(detect(expose(light)), centres, 1)


@pytest.mark.parametrize("photons", [2, 200])
def test_bright_foci_and_shot_noise_are_not_nuclei(photons):
    centres = lattice(100, 3)
    light = draw((1, 350, 350), centres, 70)
    foci = np.random.default_rng(2).random(light.shape) < 0.004
    light *= 1 + 50 * ndimage.gaussian_filter(foci.astype(float), (0, 2.2, 2.2))
    assert_finds(detect(expose(light, photons)), centres, 5)


def test_long_hollow_patchy_nuclei_stay_whole_in_3d():
    centres = lattice(64, 3, depths=(30,))
    shape, sizes = (12, 230, 230), np.linspace(24, 38, 9)
    outer, inner = (draw(shape, centres, sizes * share, 5, stretch=(1, 0.8, 1.5)) for share in (1, 0.7))
    patches = ndimage.gaussian_filter(np.random.default_rng(6).normal(size=shape), (0.5, 3, 3))
    light = (outer - 0.6 * inner) * np.exp(0.3 * patches / patches.std())
    assert_finds(detect(expose(light), np.array([1.5, 0.3, 0.3])), centres, 6, 5)


def test_dim_beside_bright():
    centres = lattice(27, 4)
    assert_finds(
        detect(expose(draw((1, 125, 125), centres, 20, brightness=np.resize([1, 0.12, 0.5], 16)), 1000)),
        centres,
        2,
    )


def test_one_dazzling_object_hides_nothing():
    centres = lattice(40, 4)
    light = draw((1, 180, 180), centres, 18, brightness=np.where(np.arange(16) == 5, 40, 1))
    assert_finds(detect(expose(light)), centres, 2)


def test_a_mostly_empty_unevenly_lit_field():
    centres = np.array([[0, 1300, 90], [0, 1340, 140]])
    lamp = 2 * np.hanning(1500)[:, None] * np.hanning(1200)
    assert_finds(detect(expose(draw((1, 1500, 1200), centres, 14) + lamp, 60)), centres, 1)


def test_nuclei_cut_by_the_border():
    centres = lattice(50, 3) - [0, 37, 37]
    assert_finds(detect(expose(draw((1, 101, 101), centres, 24))), centres, 8)


def noises(shape):
    rng = np.random.default_rng(3)
    hot = np.full(shape, 100, np.uint16)
    hot[rng.random(shape) < 1e-4] = 65535
    return {
        "zeros": np.zeros(shape, np.uint8),
        "constant": np.full(shape, 0.1),
        "missing": np.full(shape, np.nan),
        "hot": hot,
        "gaussian": rng.normal(33_000, 5, shape),
        "few photons": rng.poisson(0.05, shape),
        "denoised": ndimage.gaussian_filter(rng.normal(size=shape), (0, 0.8, 0.8)),
        "uneven": rng.poisson(np.linspace(50, 150, shape[2]), shape),
    }


@pytest.mark.parametrize("shape", [(1, 300, 300), (12, 120, 120)])
@pytest.mark.parametrize("kind", noises((1, 1, 1)))
def test_blank_and_noise_give_no_nuclei(shape, kind):
    image = noises(shape)[kind]
    detections = BlobDetector(Geometry(16, 4)).detect(image)
    assert not detections.labels.any()
    assert detections.spots["position"].shape == (0, 3)
    if kind != "denoised":  # with no size to go by, its grains are as good as tiny nuclei
        assert not detect(image).labels.any()


def with_pixels(image, value, share):
    return np.where(np.random.default_rng(4).random(image.shape) < share, value, image)


VARIANTS = {
    "12-bit": lambda image: np.rint(image * (4095 / image.max())).astype(np.uint16),
    "8-bit": lambda image: np.rint(image * (255 / image.max())).astype(np.uint8),
    "offset": lambda image: image + np.uint16(33_000),
    "big-endian": lambda image: image.astype(">u2"),
    "negative": lambda image: image.astype(np.int16) - 5000,
    "tiny floats": lambda image: image * 1e-9,
    "NaN": lambda image: with_pixels(with_pixels(image.astype(np.float32), np.nan, 0.01), np.inf, 0.001),
    "hot pixels": lambda image: with_pixels(image, 65535, 0.0005),
    "dead pixels": lambda image: with_pixels(image + np.uint16(33_000), 0, 0.001),
    "bleached": lambda image: np.random.default_rng(5).poisson(image / 8),
}


@pytest.fixture(scope="module", params=["2D", "3D"])
def clean(request):
    if request.param == "2D":
        image = expose(draw((1, 200, 200), lattice(30, 6), 18, brightness=np.linspace(0.4, 1, 36)), 500)
    else:
        image = simulate_organoid(DEMO).movie.frame(0)
    return image, detect(image)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_way_it_is_stored_does_not_matter(clean, variant):
    image, expected = clean
    assert len(expected.spots["label"]) >= 30
    assert_finds(detect(VARIANTS[variant](image)), expected.spots["position"], 1.5)


def test_bleaching_loses_none(clean):
    image, expected = clean
    detector = BlobDetector(estimate_blobs([image], None))
    assert_finds(detector.detect(VARIANTS["bleached"](image)), expected.spots["position"], 1.5)


@pytest.mark.parametrize("fill", [0, np.nan])
def test_the_padding_of_a_registered_frame_is_background(clean, fill):
    image, expected = clean
    padded = np.pad(image + 33_000.0, ((0, 0), (0, 25), (0, 16)), constant_values=fill)
    assert_finds(detect(padded), expected.spots["position"], 1.5)


def test_debris_is_dropped_or_doubted():
    centres = lattice(50, 4)
    is_debris = np.arange(16) % 4 == 0
    sizes = np.full(16, 24)
    sizes[is_debris] = [5, 9, 12, 13]
    detections = detect(expose(draw((1, 230, 230), centres, sizes)))
    confidence = detections.spots["confidence"]
    small = detections.spots["volume_px"] < 300
    assert np.count_nonzero(~small) == 12
    assert 0 < np.count_nonzero(small) < 4
    assert confidence[small].max() < 0.7 < 0.95 < confidence[~small].min() <= confidence.max() <= 1


def test_tiles_give_the_same_masks_in_little_memory(monkeypatch):
    image = simulate_dish(Dish(cells=3000, frames=1, pixel_um=0.9)).movie.frame(0)
    detector = BlobDetector(Geometry(10))
    whole = detector.detect(image)
    monkeypatch.setattr(segment, "TILE_VOXELS", 50_000)
    tracemalloc.start()
    labels, _ = segment.segment(image, detector.geometry.across_px, detector.device)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    ious, found, true = mask_ious(labels, whole.labels)
    assert np.count_nonzero(ious > 0.95) > 0.99 * max(found, true)
    assert peak < 6 * image.nbytes


def test_threads_share_a_detector(clean):
    image, _ = clean
    detector = BlobDetector(estimate_blobs([image], None))
    frames = [image, image[:, ::-1], image[:, :, ::-1], image.swapaxes(1, 2)]
    with ThreadPoolExecutor(2) as pool:
        for frame, detections in zip(frames, pool.map(detector.detect, frames), strict=True):
            np.testing.assert_array_equal(detections.labels, detector.detect(frame).labels)


@given(
    array_shapes(min_dims=3, max_dims=3, max_side=20), st.sampled_from([None, 2, 9, 300]), st.integers(0, 9)
)
def test_any_small_image_gives_consistent_results(shape, diameter, seed):
    image = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape) ** 20, seed % 3)
    before = image.copy()
    detections = BlobDetector(estimate_blobs([image], None, diameter)).detect(image)
    np.testing.assert_array_equal(image, before)
    assert detections.labels.shape == shape
    assert detections.spots["label"].tolist() == np.unique(detections.labels[detections.labels > 0]).tolist()
    assert all(np.isfinite(column).all() for column in detections.spots.values())


def test_a_given_diameter_is_kept_and_parameters_survive_json(clean):
    parameters = estimate_blobs([clean[0]], np.array([2, 0.32, 0.32]), 7.25)
    assert parameters.diameter == 7.25
    assert msgspec.json.decode(msgspec.json.encode(parameters), type=Geometry) == parameters


@pytest.mark.parametrize("diameter", [0, -3, 0.5, 1e6, np.nan])
def test_an_impossible_diameter_is_refused(diameter):
    with pytest.raises(UserError, match="check the diameter"):
        estimate_blobs([np.zeros((1, 9, 9))], None, diameter)


def test_the_demo_organoid():
    simulation = simulate_organoid(DEMO)
    spacing, spots = simulation.calibration.spacing, simulation.truth.spots
    detector = BlobDetector(estimate_blobs([simulation.movie.frame(t) for t in (0, 20)], spacing))
    for t in range(1, DEMO.frames, 6):
        found = detector.detect(simulation.movie.frame(t)).spots["position"] * spacing
        true = spots.position[simulation.truth.in_frame(t)] * spacing
        assert centre_f1(np.zeros(len(found)), found, np.zeros(len(true)), true, 3) > 0.98


def test_chromatin_on_a_speckled_background(data):
    frames = [
        tifffile.imread(path)[None, :, :, 1] for path in sorted((data / "drosophila-embryo").glob("*.tif"))
    ]
    detector = BlobDetector(estimate_blobs(frames[::10], None))
    assert [len(detector.detect(frame).spots["label"]) for frame in frames] == [4] * 21


def test_glare_is_dropped_but_a_large_nucleus_is_kept():
    centres = np.array([(0, 20, 20 + 30 * column) for column in range(7)] + [(0, 90, 50)])
    light = draw((1, 140, 220), centres, np.array([16] * 7 + [28]))
    y, x = np.ogrid[:140, :220]
    light += 0.45 * np.exp(-((y - 90) ** 2 + (x - 160) ** 2) / (2 * 13**2))
    labels = BlobDetector(Geometry(16)).detect(expose(light, 2000)).labels[0]
    assert (labels[90, 50] > 0, labels[90, 160] > 0, labels.max()) == (True, False, 8)
