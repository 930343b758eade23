"""The Gaussian fit, and the spots that are measured by it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import organotrack
from organotrack.lineage.graph import Fit
from organotrack.measure.gaussians import fit_gaussians
from organotrack.session import actions, outlines
from organotrack.session.session import Session
from tests.fitting import SCOPES, clicked, fit, pairs
from tests.scenes import filmed


@pytest.fixture(params=SCOPES)
def scope(request):
    return SCOPES[request.param]


def test_touching_nuclei_each_get_their_own_size_and_shape(scope):
    image, labels = pairs(scope, 0)
    true, points = clicked(labels)
    fits = fit(image, points)
    assert fits.volume_px == pytest.approx(true["volume_px"], rel=0.25)
    assert np.median(fits.volume_px / true["volume_px"]) == pytest.approx(1, abs=0.1)
    assert np.abs(fits.position - true["position"]).max() < 1.5
    assert np.corrcoef(fits.covariance[:, 4], true["covariance"][:, 4])[0, 1] > 0.9


def test_debris_and_unlisted_neighbours_add_nothing(scope):
    image, labels = pairs(scope, 0)
    points = clicked(labels)[1]
    clean = fit(image, points).volume_px
    assert np.median(fit(pairs(scope, 0, debris=2)[0], points).volume_px / clean) == pytest.approx(
        1, abs=0.05
    )
    assert np.median(fit(image, points[::2]).volume_px / clean[::2]) == pytest.approx(1, abs=0.05)


def test_no_volume_comes_of_a_point_on_nothing_outside_or_sharing_a_nucleus(scope):
    image, labels = pairs(scope, 1)
    points = clicked(labels)[1]
    z = points[0, 0]
    fits = fit(image, np.r_[points, [points[0], [z, 67, 67], [z, -30, 5]]])
    assert np.flatnonzero(~fits.good).tolist() == [0, 18, 19, 20]
    assert np.isnan(fits.covariance[~fits.good]).all()


def test_the_unit_and_the_offset_of_the_grey_values_do_not_matter():
    image, labels = pairs(SCOPES["2D"], 2)
    points = clicked(labels)[1]
    for changed in (image * 1e-6, image + 30_000):
        assert fit(changed, points).volume_px == pytest.approx(fit(image, points).volume_px, rel=0.01)


@pytest.mark.filterwarnings("error")
@given(st.tuples(*[st.integers(1, 12)] * 3), st.sampled_from([0, 1, 1e30, np.nan, np.inf]), st.integers(0, 4))
def test_a_featureless_image_gives_no_volume(shape, value, count):
    image, points = np.full(shape, value, np.float32), np.random.default_rng(0).random((count, 3)) * shape
    assert not fit_gaussians(image, points, np.full(3, 4.0)).good.any()
    assert not count or not fit(image, points).good.any()


@pytest.fixture(params=[False, True], ids=["2D", "3D"])
def imported(request, tmp_path_factory, tmp_path):
    """A tracked movie, and its points with a last one on nothing, imported over that movie."""
    tracked = filmed(tmp_path_factory, request.param)
    spots = tracked.lineage.spots
    rows = [
        (t, *position)
        for t, position in zip(*spots.get(spots.ids(), ["t", "position"]).values(), strict=True)
    ]
    lines = [f"{n},{t},{z},{y},{x}," for n, (t, z, y, x) in enumerate([*rows, (0, 0, 1, 1)])]
    (tmp_path / "points.csv").write_text("\n".join(["id,t,z,y,x,parent_id", *lines]))
    organotrack.import_tracks(tmp_path / "points.csv", tmp_path / "p.json", movie=tracked.source.path)
    return spots.get(spots.ids()), organotrack.load(tmp_path / "p.json")


def test_points_imported_over_a_movie_are_measured_and_stay_where_they_are(imported):
    true, project = imported
    found = project.lineage.spots.get(project.lineage.spots.ids())
    assert found["position"][:-1] == pytest.approx(true["position"])
    assert np.nanmedian(found["volume_px"][:-1] / true["volume_px"]) == pytest.approx(1, abs=0.25)
    assert (found["fit"] == Fit.GOOD).mean() > 0.9 and found["fit"][-1] == Fit.FAILED
    assert np.array_equal(np.isnan(found["volume_px"]), found["fit"] == Fit.FAILED)
    assert any("Gaussian fit" in note for note in project.notes)


def test_a_spot_added_among_imported_ones_is_measured_as_they_are(imported):
    with Session(imported[1]) as session:
        spots = session.lineage.spots
        spot = session.lineage.in_frame(2)[np.nanargmax(spots.volume_px[session.lineage.in_frame(2)])]
        centre, volume = spots.position[spot].copy(), spots.volume_px[spot]
        actions.delete_spots(session, spot)
        new = actions.add_spot(session, 2, centre + np.array([0, 2, -2]), snap=True)
        assert (spots.fit[new], spots.label[new]) == (Fit.GOOD, 0)
        assert spots.volume_px[new] == pytest.approx(volume, rel=0.15)
        assert np.linalg.norm(spots.position[new] - centre) < 1.5
        outlines.fuse(session, new, actions.add_spot(session, 2, centre))
        assert spots.volume_px[new] == pytest.approx(volume, rel=0.15)
