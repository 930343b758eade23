from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

from organotrack.errors import UserError
from organotrack.lineage.graph import Mark
from organotrack.lineage.tracks import find_tracks
from organotrack.movie.open import open_movie
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.microscope import CAMERA_OFFSET
from organotrack.simulate.options import LIMITS
from organotrack.simulate.organoid import DEMO, Organoid, simulate_organoid
from organotrack.simulate.output import truth_project, write_movie
from tests.truth import centre_f1

SMALL = [Organoid(cells=12, frames=4), Dish(cells=40, frames=4)]
both = pytest.mark.parametrize("options", SMALL, ids=["organoid", "dish"])


def simulate(options):
    return simulate_organoid(options) if isinstance(options, Organoid) else simulate_dish(options)


def link_ends(truth):
    used = truth.used_links()
    return truth.links.source[used], truth.links.target[used]


def families(truth):
    """Mothers, and their daughters in pairs."""
    mothers = np.flatnonzero(np.bincount(link_ends(truth)[0]) == 2)
    return mothers, np.array([truth.children(mother) for mother in mothers]).reshape(-1, 2)


def at_rest_um(simulation, ids):
    spots = simulation.truth.spots
    return (spots.position[ids] - simulation.offsets[spots.t[ids]]) * simulation.calibration.spacing


def nearest_um(simulation, t):
    centres = at_rest_um(simulation, simulation.truth.in_frame(t))
    return KDTree(centres).query(centres, 2)[0][:, 1]


def assert_consistent(simulation):
    truth, shape = simulation.truth, simulation.movie.shape
    spots = truth.spots.get(truth.spots.ids())
    t, marks = spots["t"], spots["marks"]
    source, target = link_ends(truth)
    parents, children = (np.bincount(ends, minlength=len(t)) for ends in (target, source))
    assert (t[target] == t[source] + 1).all()
    assert parents.max() <= 1 and children.max() <= 2
    assert np.array_equal(marks & Mark.ENTERED_VIEW > 0, (parents == 0) & (t > 0))
    assert np.array_equal(marks & (Mark.DIED | Mark.LEFT_VIEW) > 0, (children == 0) & (t < shape.t - 1))
    assert ((spots["position"] >= 0) & (spots["position"] <= np.subtract(shape.zyx, 1))).all()
    assert all(np.isfinite(spots[name]).all() for name in ("volume_px", "covariance", "intensity"))
    assert simulation.offsets.shape == (shape.t, 3) and not simulation.offsets[0].any()
    for frame in {0, shape.t - 1}:
        image, labels = simulation.movie.frame(frame), simulation.labels(frame)
        assert image.shape == labels.shape == shape.zyx and image.dtype == np.uint16
        assert np.array_equal(np.unique(labels[labels > 0]), np.sort(spots["label"][t == frame]))


@pytest.fixture(scope="module")
def organoid():
    return simulate_organoid(Organoid(cells=40, frames=170))


@pytest.fixture(scope="module")
def dish():
    return simulate_dish(Dish(cells=400, frames=60, deaths_per_day=0.3))


shared_knobs = {
    "cells": st.integers(1, 12),
    "frames": st.integers(1, 12),
    "seed": st.integers(0, 1000),
    "pixel_um": st.sampled_from([0.8, 2.5]),
    "interval_min": st.sampled_from([0.1, 12, 60]),
    "deaths_per_day": st.sampled_from([0, 2, 100]),
    "debris": st.sampled_from([0, 1]),
    "speed_um": st.sampled_from([0, 1, 20]),
    "drift_um": st.sampled_from([0, 3]),
    "blur_um": st.sampled_from([0, 0.5]),
}


@given(st.builds(Organoid, **shared_knobs, cycle_h=st.floats(6, 30), z_step_um=st.sampled_from([2, 10])))
def test_any_organoid_has_a_consistent_truth(options):
    simulation = simulate_organoid(options)
    assert_consistent(simulation)
    assert len(simulation.truth.in_frame(0)) == options.cells
    assert not (simulation.truth.spots.marks & (Mark.LEFT_VIEW | Mark.ENTERED_VIEW)).any()


@given(
    st.builds(
        Dish,
        **shared_knobs,
        density=st.floats(0.05, 0.7),
        crossing=st.floats(0, 1),
        divisions_per_day=st.sampled_from([0, 12]),
        open_edges=st.booleans(),
    )
)
def test_any_dish_has_a_consistent_truth(options):
    simulation = simulate_dish(options)
    assert_consistent(simulation)
    assert len(simulation.truth.in_frame(0)) == options.cells
    assert options.open_edges or not (simulation.truth.spots.marks & Mark.LEFT_VIEW).any()


@both
def test_frames_depend_on_the_seed_but_not_on_the_order_of_access(options):
    first, second, other = simulate(options), simulate(options), simulate(replace(options, seed=1))
    forward = [first.movie.frame(t) for t in range(4)]
    with ThreadPoolExecutor(2) as pool:
        backward = list(pool.map(second.movie.frame, [3, 2, 1, 0]))
    assert np.array_equal(forward, backward[::-1])
    assert np.array_equal(first.truth.spots.position, second.truth.spots.position)
    assert not np.array_equal(forward[0], other.movie.frame(0))


@both
def test_imaging_settings_leave_the_motion_alone(options):
    clean, noisy = simulate(replace(options, noise=0)), simulate(replace(options, photons=5, texture=0))
    assert np.array_equal(clean.truth.spots.position, noisy.truth.spots.position)


@pytest.mark.parametrize(
    "options",
    [Organoid(cells=30, frames=5), Dish(cells=100, frames=5, crossing=0, open_edges=False)],
    ids=["organoid", "dish"],
)
def test_spots_agree_with_their_masks_and_pixels(options):
    simulation = simulate(options)
    spots, labels, image = simulation.truth.spots, simulation.labels(4), simulation.movie.frame(4)
    errors = []
    for spot in simulation.truth.in_frame(4):
        inside = labels == spots.label[spot]
        voxels = np.argwhere(inside)
        covariance = np.cov(voxels.T)[np.triu_indices(3)]
        errors.append(
            [
                np.linalg.norm(voxels.mean(axis=0) - spots.position[spot]),
                abs(len(voxels) / spots.volume_px[spot] - 1),
                np.linalg.norm(covariance - spots.covariance[spot]) / np.linalg.norm(covariance),
                abs(image[inside].mean() / spots.intensity[spot] - 1),
            ]
        )
    assert (np.quantile(errors, 0.9, axis=0) < [0.5, 0.06, 0.1, 0.2]).all()


@pytest.mark.parametrize("scene", ["organoid", "dish"])
def test_daughters_are_together_a_little_smaller_than_their_mother_and_regrow(scene, request):
    simulation = request.getfixturevalue(scene)
    truth, volume = simulation.truth, simulation.truth.spots.volume_px
    mothers, daughters = families(truth)
    assert len(mothers) > 30
    ratio = volume[mothers] / volume[daughters].sum(axis=1)
    assert ((ratio > 1) & (ratio < 1.2)).all()
    assert np.median(truth.spots.intensity[daughters]) > 1.2 * np.median(
        truth.spots.intensity[: len(truth.spots)]
    )
    tracks = find_tracks(truth)
    last = tracks.last[tracks.of_spot[daughters.ravel()]]
    assert np.median(volume[last] / volume[daughters.ravel()]) > 1.5


def test_cycles_last_12_to_24_hours_and_start_out_of_step(organoid):
    tracks, t = find_tracks(organoid.truth), organoid.truth.spots.t
    divides = np.isin(np.arange(len(tracks)), tracks.parent)
    hours = (t[tracks.last] - t[tracks.first] + 1) * 12 / 60
    whole = hours[divides & (tracks.parent >= 0)]
    assert len(whole) > 20 and whole.min() >= 12 and whole.max() <= 24.2
    assert np.ptp(hours[divides & (tracks.parent < 0)]) > 12


def test_nuclei_divide_and_die_towards_the_lumen(organoid):
    truth = organoid.truth

    def depth_um(spot):
        others = at_rest_um(organoid, truth.in_frame(truth.spots.t[spot]))
        middle = others.mean(axis=0)
        return np.linalg.norm(others - middle, axis=1).mean() - np.linalg.norm(
            at_rest_um(organoid, spot) - middle
        )

    dead = np.flatnonzero(truth.spots.marks & Mark.DIED)
    assert np.median([depth_um(spot) for spot in families(truth)[0]]) > 3
    assert np.median([depth_um(spot) for spot in dead]) > 6
    assert np.median(truth.spots.volume_px[dead]) < 0.6 * np.median(truth.spots.volume_px[truth.spots.ids()])


def test_packed_nuclei_jitter_about_a_micrometre(organoid):
    source, target = link_ends(organoid.truth)
    steps = np.linalg.norm(at_rest_um(organoid, target) - at_rest_um(organoid, source), axis=1)
    assert 0.8 < np.median(steps) < 1.3
    assert nearest_um(organoid, 100).min() > 4.5 and np.median(nearest_um(organoid, 100)) < 9


def test_deep_nuclei_are_dimmer():
    simulation = simulate_organoid(Organoid(cells=60, frames=1, variety=0))
    ids = simulation.truth.in_frame(0)
    grey = ndimage.mean(simulation.movie.frame(0), simulation.labels(0), simulation.truth.spots.label[ids])
    assert np.corrcoef(simulation.truth.spots.position[ids, 0], grey)[0, 1] < -0.4


@pytest.mark.parametrize("options", [Organoid(cells=20, frames=10), Dish(cells=60, frames=10)])
def test_offsets_are_the_stage_movement(options):
    simulation = simulate(replace(options, jumps=2, jump_um=10, speed_um=0.2))
    source, target = link_ends(simulation.truth)
    spots, spacing = simulation.truth.spots, simulation.calibration.spacing
    stage = np.diff(simulation.offsets, axis=0) * spacing
    assert np.count_nonzero(np.linalg.norm(stage, axis=1) > 9) == 2
    for t, step in enumerate(stage):
        moves = (spots.position[target] - spots.position[source])[spots.t[source] == t] * spacing
        assert np.median(moves, axis=0) == pytest.approx(step, abs=0.4)


def test_debris_shines_but_is_not_in_the_truth():
    def stray_pixels(debris):
        simulation = simulate_dish(
            Dish(cells=30, frames=1, density=0.05, debris=debris, noise=0, background=0, open_edges=False)
        )
        assert len(simulation.truth.spots) == 30
        far = ndimage.distance_transform_edt(simulation.labels(0)[0] == 0) > 4
        return np.count_nonzero(simulation.movie.frame(0)[0][far] > CAMERA_OFFSET + 100)

    assert stray_pixels(0) == 0
    assert stray_pixels(1) > 100


def test_noise_grows_with_the_signal_and_the_signal_bleaches():
    options = Dish(cells=100, frames=30, bleaching_per_h=0.3, divisions_per_day=0, background=0)
    clean = simulate_dish(replace(options, noise=0)).movie
    signal = clean.frame(0).astype(float) - CAMERA_OFFSET
    noise = simulate_dish(options).movie.frame(0) - (signal + CAMERA_OFFSET)
    assert noise[signal > 300].std() > 3 * noise[signal < 10].std() > 0
    assert 0.4 < (clean.frame(29).mean() - CAMERA_OFFSET) / signal.mean() < 0.6


def test_cells_in_a_dish_enter_leave_die_and_cross(dish):
    assert_consistent(dish)
    for mark in (Mark.ENTERED_VIEW, Mark.LEFT_VIEW, Mark.DIED):
        assert np.count_nonzero(dish.truth.spots.marks & mark) > 10
    assert min(nearest_um(dish, t).min() for t in range(60)) < 2


def test_a_dish_without_events_keeps_its_cells_apart():
    simulation = simulate_dish(
        Dish(cells=100, frames=40, divisions_per_day=0, deaths_per_day=0, crossing=0, open_edges=False)
    )
    assert len(find_tracks(simulation.truth)) == 100 and len(simulation.truth.spots) == 4000
    assert min(nearest_um(simulation, t).min() for t in range(40)) > 5


def test_a_full_dish_stops_growing():
    simulation = simulate_dish(Dish(cells=50, frames=200, divisions_per_day=12, open_edges=False))
    assert 75 < len(simulation.truth.in_frame(199)) < 150


def test_20000_cells_fill_4096_by_3000_pixels():
    simulation = simulate_dish(Dish(cells=20_000, frames=1))
    assert simulation.movie.shape.zyx == (1, 3000, 4096) and len(simulation.truth.spots) == 20_000


def test_the_demo_has_events_and_a_laplacian_finds_its_nuclei():
    simulation = simulate_organoid(DEMO)
    truth, spacing = simulation.truth, simulation.calibration.spacing
    assert len(families(truth)[0]) >= 5 and (truth.spots.marks & Mark.DIED).any()
    scores = []
    for t in range(0, DEMO.frames, 8):
        smooth = ndimage.gaussian_filter(simulation.movie.frame(t).astype(np.float32), 2 / spacing)
        response = -sum(
            ndimage.correlate1d(smooth, [1, -2, 1], axis) / spacing[axis] ** 2 for axis in range(3)
        )
        peaks = (response == ndimage.maximum_filter(response, (3, 15, 15))) & (
            response > 0.2 * response.max()
        )
        found, true = np.argwhere(peaks) * spacing, truth.spots.position[truth.in_frame(t)] * spacing
        scores.append(centre_f1(np.zeros(len(found)), found, np.zeros(len(true)), true, within=3))
    assert np.mean(scores) > 0.97


@pytest.mark.parametrize("scene", [Organoid, Dish])
def test_every_setting_is_checked(scene):
    for field in fields(scene):
        if field.type is not bool:
            low, high = LIMITS[field.name]
            for value in (low - 1, high + 1, float("nan"), "3", None):
                with pytest.raises(UserError, match=f"^{field.name} must be"):
                    scene(**{field.name: value})


@pytest.mark.parametrize(
    ("scene", "settings", "message"),
    [
        (Organoid, {"cells": 2.5}, "whole number"),
        (Organoid, {"frames": 3, "jumps": 3}, "fewer than frames"),
        (Dish, {"pixel_um": 5}, "pixels wide"),
        (Organoid, {"frames": 10_000}, "spots"),
        (Organoid, {"cells": 100_000, "frames": 1}, "voxels"),
        (Dish, {"cells": 20_000, "frames": 5000}, "spots"),
        (Dish, {"cells": 20_000, "density": 0.001}, "voxels"),
    ],
)
def test_impossible_movies_are_refused(scene, settings, message):
    with pytest.raises(UserError, match=message):
        simulate(scene(**settings))


@both
def test_a_written_movie_opens_with_its_pixels_and_calibration(options, tmp_path):
    simulation, reports = simulate(options), []
    write_movie(simulation, tmp_path, lambda *report: reports.append(report))
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"t00{t}.tif" for t in range(4)]
    assert reports[-1][1:] == (4, 4)
    with tifffile.TiffFile(tmp_path / "t000.tif") as file:
        assert file.imagej_metadata["finterval"] == 60 * options.interval_min
    movie = open_movie(tmp_path)
    assert movie.shape == simulation.movie.shape
    assert movie.calibration.voxel_um == pytest.approx(simulation.calibration.voxel_um)
    assert movie.calibration.interval_min == pytest.approx(options.interval_min)
    assert np.array_equal(movie.frame(3), simulation.movie.frame(3))
    movie.close()


def test_writing_replaces_nothing(tmp_path):
    (tmp_path / "t002.tif").write_text("mine")
    with pytest.raises(UserError, match="already exists"):
        write_movie(simulate(SMALL[1]), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@both
def test_the_truth_project_has_every_mask(options):
    simulation = simulate(options)
    project = truth_project(simulation)
    assert project.shape == simulation.movie.shape and project.frames == range(4)
    assert np.array_equal(project.offsets, simulation.offsets)
    assert all(np.array_equal(project.masks.read(t), simulation.labels(t)) for t in range(4))
