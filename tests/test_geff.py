import json
import shutil

import numpy as np
import pytest
from geff.core_io import write_arrays
from geff_spec import Axis, GeffMetadata

from organotrack.errors import UserError
from organotrack.formats.registry import export_project, import_project
from organotrack.movie.base import ArrayMovie
from organotrack.movie.calibration import Calibration
from organotrack.project.document import Project
from tests.lineages import link_pairs, named

T, Y, X = np.array([0, 1, 3]), np.array([10.0, 11, 12]), np.array([20.0, 22, 24])
IN_UM = {"unit": "pixel", "scale": 0.5, "scaled_unit": "micrometer"}


def foreign(folder, axes, ids=(5, 6, 7), zarr_format=2, **more):
    """`axes` has each one's values and its description, by name."""
    metadata = GeffMetadata(
        directed=True,
        axes=[Axis(name=name, **described) for name, (_, described) in axes.items()],
        node_props_metadata={},
        edge_props_metadata={},
    )
    columns = {name: values for name, (values, _) in axes.items()} | more
    nodes = {name: {"values": np.array(values), "missing": None} for name, values in columns.items()}
    ids = np.array(ids, np.uint64)
    write_arrays(folder / "a.geff", ids, nodes, ids[[[0, 1], [2, 1]]], {}, metadata, zarr_format=zarr_format)
    return folder / "a.geff"


def space(values, **described):
    return values, {"type": "space", **described}


def time(values, **described):
    return values, {"type": "time", **described}


def assert_spots(project, ids=(5, 6, 7)):
    spots = project.lineage.spots.get(np.array(ids))
    np.testing.assert_allclose(np.c_[spots["t"], spots["position"]], np.c_[T, 0 * T, Y, X])
    assert link_pairs(project.lineage) == {ids[:2], ids[1:]}


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_axes_are_found_by_name_in_any_order(tmp_path, zarr_format):
    axes = {
        "x": space(X, **IN_UM),
        "t": time(T, unit="frame", scale=30, scaled_unit="second"),
        "y": space(Y, **IN_UM),
    }
    project = import_project(foreign(tmp_path, axes, zarr_format=zarr_format, score=[1, 2, 3]))
    assert_spots(project)
    assert project.calibration == Calibration((0.5, 0.5, 0.5), 0.5)
    assert project.notes == ["Properties that were not read: score."]


def test_physical_values_become_the_movies_pixels_and_frames(tmp_path):
    axes = {"POSITION_X": space(X * 500, unit="nanometer"), "POSITION_Y": space(Y * 500, unit="nanometer")}
    path = foreign(tmp_path, axes | {"POSITION_T": time(T * 90.0, unit="second")})
    pixels = np.zeros((4, 1, 1, 30, 30))
    project = import_project(path, movie=ArrayMovie(pixels, Calibration((0.5, 0.5, 0.5))))
    assert_spots(project)
    assert project.calibration == Calibration((0.5, 0.5, 0.5), 1.5)
    assert_spots(import_project(path, voxel_size=[0.5]))
    with pytest.raises(UserError, match="voxel size is unknown"):
        import_project(path, movie=ArrayMovie(pixels))


def test_unnamed_axes_and_huge_ids_come_with_notes(tmp_path):
    axes = {"frame": time(T), "row": space(Y), "column": space(X)}
    project = import_project(foreign(tmp_path, axes, ids=(2**63 + 5, 2**40, 7)))
    assert_spots(project, (0, 1, 2))
    assert "taken as y, x" in project.notes[0] and "numbered from 0" in project.notes[1]


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"y": space(Y), "x": space(X)}, "no axis for t"),
        ({"t": time(T), "y": space(Y, unit="micrometer"), "x": space(X)}, "mix pixels and lengths"),
        ({"t": time(T * 10**9), "y": space(Y), "x": space(X)}, "frames are whole numbers"),
    ],
)
def test_bad_axes_are_refused(tmp_path, axes, message):
    with pytest.raises(UserError, match=message):
        import_project(foreign(tmp_path, axes))


@pytest.fixture
def ours(tmp_path):
    export_project(Project(named("division")), "geff", tmp_path / "a.geff")
    return tmp_path / "a.geff"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shape": [10**12]}, "claims 1,000,000,000,000 spots"),
        ({"shape": [90_000_000]}, "lacks their data"),
        ({"chunks": [10**12]}, "in one chunk"),
        ({"filters": [{"id": "pickle"}]}, "pickle"),
    ],
)
def test_a_small_store_that_claims_much_or_names_a_codec_that_runs_code(ours, change, message):
    for path in ours.glob("nodes/**/.zarray"):
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=message):
        import_project(ours)


@pytest.mark.parametrize(
    "part", ["edges", "nodes/props/x", "nodes/props/x/values/0", "nodes/ids/0", ".zattrs"]
)
def test_a_damaged_store(ours, part):
    shutil.rmtree(ours / part) if (ours / part).is_dir() else (ours / part).write_bytes(b"?" * 20)
    with pytest.raises(UserError, match="damaged or not a GEFF"):
        import_project(ours)


def test_the_real_geff_agrees_with_the_xml_that_it_was_made_from(data):
    xml = import_project(data / "formats/trackmate/Ecoli_growth_on_agar_pad.xml")
    geff = import_project(data / "formats/geff/Ecoli_growth_on_agar_pad.geff", voxel_size=[0.06587])
    ids = xml.lineage.spots.ids()
    assert (link_pairs(geff.lineage), geff.calibration) == (link_pairs(xml.lineage), xml.calibration)
    for column in ("t", "position", "volume_px"):
        np.testing.assert_allclose(*(each.lineage.spots.get(ids)[column] for each in (geff, xml)), rtol=1e-5)
