"""Our exports, as other people's programs read them."""

from xml.etree import ElementTree

import geff
import numpy as np
import pytest
from geff.convert import from_trackmate_xml_to_geff
from geff.validate.data import ValidationConfig
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkMassProperties
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

import organotrack
from organotrack.formats.reading import add_tags
from organotrack.lineage.tracks import find_tracks
from organotrack.movie.base import Shape
from organotrack.movie.calibration import Calibration
from organotrack.project.document import Project
from tests.lineages import build, link_pairs
from tests.test_ctc import is_valid
from tests.test_exchange import exported

VOXEL_UM = (2.0, 0.5, 0.25)


@pytest.fixture
def project():
    """A division, a gap and a lone spot, between empty frames."""
    lineage = build([
        (1, 2, 20, 20), (2, 3, 21, 20, 0), (3, 2, 20, 10, 1), (3, 4, 20, 30, 1), (4, 2, 20, 9, 2),
        (1, 5, 40, 40), (4, 5, 41, 42, 5), (2, 1, 8, 50),
    ])  # fmt: skip
    lineage.spots.volume_px[:8], lineage.spots.intensity[:4] = np.arange(100, 180, 10), 900
    lineage.links.probability[:3] = 0.75
    lineage.notes.add(np.arange(1), spot=[1], text=['<b>"细胞" & co'])
    project = Project(lineage, Calibration(VOXEL_UM, 12), shape=Shape(6, 1, 8, 50, 60), frames=range(6))
    add_tags(project, {'<"Paneth">': np.array([2])})
    return project


def assert_graph(graph, project, names, scale):
    spots = project.lineage.spots
    assert (set(graph.nodes), set(graph.edges)) == (set(range(8)), link_pairs(project.lineage))
    values = [[graph.nodes[spot][name] for name in names] for spot in range(8)]
    np.testing.assert_allclose(values, np.c_[spots.t[:8], spots.position[:8] * scale])


def test_ctcmetrics_and_traccuracy_read_ctc(project, tmp_path):
    from traccuracy.loaders import load_ctc_data

    folder = exported(project, "ctc", tmp_path)
    assert is_valid(folder)
    graph = load_ctc_data(str(folder), run_checks=True).graph
    assert (len(graph.nodes), len(graph.edges)) == (8, 5)
    places = sorted([node[name] for name in "tzyx"] for node in graph.nodes.values())
    spots = project.lineage.spots
    np.testing.assert_allclose(places, sorted(np.c_[spots.t[:8], spots.position[:8]].tolist()), atol=0.1)


@pytest.mark.parametrize("merged", [False, True])
def test_geffs_validator_passes_and_its_reader_agrees(project, tmp_path, merged):
    if merged:
        project.lineage.add_links([7], [3])
    path = exported(project, "geff", tmp_path)
    everything = ValidationConfig(graph=True, sphere=True, lineage=True, tracklet=True)
    graph, metadata = geff.read(path, data_validation=everything)
    assert_graph(graph, project, "tzyx", 1)
    assert [(axis.name, axis.scale) for axis in metadata.axes] == list(
        zip("tzyx", (12, *VOXEL_UM), strict=True)
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_geffs_converter_reads_trackmate_xml(project, tmp_path):
    path = exported(project, "trackmate", tmp_path)
    from_trackmate_xml_to_geff(path, tmp_path / "theirs.geff", discard_filtered_spots=False)
    graph, _ = geff.read(tmp_path / "theirs.geff")
    assert_graph(graph, project, ("FRAME", "POSITION_Z", "POSITION_Y", "POSITION_X"), VOXEL_UM)
    assert (graph.nodes[1]["name"], graph.nodes[1]["POSITION_T"]) == ('<b>"细胞" & co', 24)
    back = organotrack.import_tracks(tmp_path / "theirs.geff", voxel_size=VOXEL_UM)
    np.testing.assert_allclose(back.lineage.spots.position[:8], project.lineage.spots.position[:8])


@pytest.mark.parametrize("empty", [False, True])
def test_trackmate_xml_has_all_that_fiji_and_mastodon_ask_for(project, tmp_path, empty):
    root = ElementTree.parse(
        exported(Project(build([])) if empty else project, "trackmate", tmp_path)
    ).getroot()
    parts = ["AllSpots", "AllTracks", "FilteredTracks", "FeatureDeclarations/TrackFeatures"]
    filters = ["InitialSpotFilter", "SpotFilterCollection", "TrackFilterCollection"]
    assert all(
        root.find(path) is not None
        for path in [*(f"Model/{n}" for n in parts), *(f"Settings/{n}" for n in filters)]
    )
    image = root.find("Settings/ImageData")
    assert all(int(image.get(name)) > 0 for name in ("width", "height", "nslices", "nframes"))
    for kind in ("Spot", "Edge", "Track"):
        declared = {each.get("feature"): each.attrib for each in root.findall(f".//{kind}Features/Feature")}
        assert {each["dimension"] for each in declared.values()} <= {
            "NONE",
            "POSITION",
            "TIME",
            "LENGTH",
            "QUALITY",
            "INTENSITY",
        }
        for element in root.iter(kind):
            for name in element.attrib.keys() - {"ID", "name"}:
                (int if declared[name]["isint"] == "true" else float)(element.get(name))
    assert [each.get("TRACK_ID") for each in root.iter("TrackID")] == [
        each.get("TRACK_ID") for each in root.iter("Track")
    ]


def read_series(path):
    for entry in ElementTree.parse(path).iter("DataSet"):
        reader = vtkXMLPolyDataReader()
        reader.SetFileName(str(path.parent / entry.get("file")))
        reader.Update()
        assert reader.GetErrorCode() == 0
        yield float(entry.get("timestep")), reader.GetOutput()


def test_vtk_reads_the_spheres_and_their_attributes(project, tmp_path, capfd):
    folder, spots = exported(project, "vtk", tmp_path), project.lineage.spots
    track = find_tracks(project.lineage).of_spot
    for kind in ("centres", "spheres"):
        for t, (minutes, mesh) in enumerate(read_series(folder / f"{kind}.pvd")):
            here = project.lineage.in_frame(t)
            assert minutes == 12 * t and bool(mesh.GetNumberOfCells()) == bool(len(here))
            if not len(here):
                continue
            ids, tracks, tagged = (
                vtk_to_numpy(mesh.GetPointData().GetArray(name)) for name in ("id", "track", 'tag <"Paneth">')
            )
            assert set(ids) == set(here) and (tracks == track[ids]).all() and (tagged == (ids == 2)).all()
            points = vtk_to_numpy(mesh.GetPoints().GetData())
            centres = [points[ids == spot].mean(axis=0)[::-1] for spot in here]
            np.testing.assert_allclose(centres, spots.position[here] * VOXEL_UM, atol=0.01)
            if kind == "spheres":
                (mass := vtkMassProperties()).SetInputData(mesh)
                assert mass.GetVolume() == pytest.approx(
                    spots.volume_px[here].sum() * np.prod(VOXEL_UM), rel=0.06
                )
    assert t == 5 and not capfd.readouterr().err


def test_vtk_reads_arrays_of_several_blocks(tmp_path):
    lineage = build([(0, 0, n // 50 * 10, n % 50 * 10) for n in range(2048)])
    ((_, mesh),) = read_series(exported(Project(lineage), "vtk", tmp_path) / "spheres.pvd")
    assert vtk_to_numpy(mesh.GetPointData().GetArray("id")).tolist() == np.arange(2048).repeat(128).tolist()
    assert mesh.GetBounds() == pytest.approx((-5, 495, -5, 405, -5, 5), abs=0.2)
