import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from organotrack.errors import UserError
from organotrack.lineage.graph import Lineage
from organotrack.measure import regions
from organotrack.measure.regions import measure_regions


@given(
    arrays(
        np.int64,
        array_shapes(min_dims=3, max_dims=3, max_side=6),
        elements=st.sampled_from([-1, 0, 1, 7, 2**40]),
    )
)
def test_agrees_with_a_loop_over_regions(labels):
    image = np.random.default_rng(0).normal(100, 10, labels.shape)
    spots = measure_regions(labels, image)
    assert spots["label"].tolist() == np.unique(labels[labels > 0]).tolist()
    for row, label in enumerate(spots["label"]):
        voxels = np.argwhere(labels == label)
        covariance = np.cov(voxels, rowvar=False, bias=True) if len(voxels) > 1 else np.zeros((3, 3))
        assert spots["volume_px"][row] == len(voxels)
        assert spots["position"][row] == pytest.approx(voxels.mean(axis=0))
        assert spots["intensity"][row] == pytest.approx(image[labels == label].mean())
        assert spots["covariance"][row] == pytest.approx(
            (covariance + np.eye(3) / 12)[np.triu_indices(3)], abs=1e-5
        )


def test_slabs_layout_and_byte_order_do_not_matter(monkeypatch):
    rng = np.random.default_rng(1)
    labels, image = rng.integers(0, 5, (2, 4, 9, 11)).astype(np.uint16)
    expected = measure_regions(labels, image)
    monkeypatch.setattr(regions, "_SLAB_VOXELS", 25)
    found = measure_regions(np.asfortranarray(labels).astype(">u2"), image.astype(">u2"))
    for name, column in expected.items():
        np.testing.assert_array_equal(found[name], column)


def test_missing_pixels_are_ignored():
    spots = measure_regions(np.array([[[1, 1, 1, 2]]]), np.array([[[4, np.nan, 6, np.nan]]]))
    np.testing.assert_array_equal(spots["intensity"], [5, np.nan])
    assert spots["volume_px"].tolist() == [3, 1]


def test_shape_stays_exact_far_from_the_origin():
    labels = np.zeros((1, 3, 60_000), np.uint8)
    labels[0, 1, -3:] = 255
    spots = measure_regions(labels, None)
    assert spots["covariance"][0] == pytest.approx([1 / 12, 0, 0, 1 / 12, 0, 9 / 12])
    assert np.isnan(spots["intensity"]).all()


@pytest.mark.parametrize("value", [0, 3])
def test_columns_fit_the_lineage(value):
    spots = measure_regions(np.full((2, 3, 4), value), np.ones((2, 3, 4)))
    assert len(Lineage().add_spots(0, **spots)) == bool(value)


def test_masks_of_another_size_are_refused():
    with pytest.raises(UserError, match="must be alike"):
        measure_regions(np.ones((1, 4, 6), int), np.ones((1, 6, 4)))
