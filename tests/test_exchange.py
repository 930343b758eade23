"""What all the track formats share: round trips, chosen lineages, losses, and lying over a movie."""

import shutil

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import organotrack
from organotrack.errors import UserError
from organotrack.formats.common import notes_by_spot
from organotrack.formats.reading import add_tags
from organotrack.formats.registry import FORMATS, export_project, find_format, import_project, is_tracks
from organotrack.lineage.graph import Lineage, Origin, State
from organotrack.movie.base import Shape
from organotrack.movie.calibration import Calibration
from organotrack.project.document import Project
from organotrack.session import actions
from organotrack.session.session import Session
from tests.lineages import CATALOGUE, build, lineages, link_pairs, named
from tests.test_commands import discs, run  # noqa: F401

GRAPHS = ("csv", "geff", "trackmate", "aut")
TWO_WAY = (*GRAPHS, "ctc")
CALIBRATIONS = [
    Calibration(),
    Calibration((2.0, 0.3225, 0.26), 12.5),
    Calibration((2.0, 0.5, 0.5), 10, times_min=(0, 10, 20, 75, 85, 95)),
]
TEXTS = ["=cmd|' /C calc'!A0", '<a href="x">&amp; ]]>', "细胞 æø", "two\nlines\tand a tab", "007", "'+1"]


def exported(project, name, folder):
    path = folder / f"细胞 æø-{name}{find_format(name).suffix}"
    export_project(project, name, path)
    return path


def same_spots(lineage, back):
    """By each id in `lineage`, that in `back`, for spots that all have places of their own."""
    ids, others = lineage.spots.ids(), back.spots.ids()
    ours, theirs = (
        np.c_[each.spots.t[n], each.spots.position[n]] for each, n in ((lineage, ids), (back, others))
    )
    return {
        spot: others[np.abs(theirs - place).sum(axis=1).argmin()]
        for spot, place in zip(ids, ours, strict=True)
    }


def link_facts(lineage, link):
    return lineage.links.probability[link], lineage.links.origin[link]


@pytest.mark.parametrize("name", ["geff", "trackmate", "aut"])
@settings(max_examples=15)
@given(lineages(), st.sampled_from(CALIBRATIONS))
def test_random_lineages_round_trip(tmp_path_factory, name, lineage, calibration):
    lineage.spots.fit[lineage.spots.ids()] = lineage.spots.ids() % 3
    back = import_project(exported(Project(lineage, calibration), name, tmp_path_factory.mktemp(name)))
    ids, t, twin = lineage.spots.ids(), lineage.spots.t, same_spots(lineage, back.lineage)
    ours, theirs = lineage.spots.get(ids), back.lineage.spots.get(np.array(list(twin.values()), int))
    np.testing.assert_allclose(theirs.pop("position"), ours.pop("position"), atol=1e-4)
    np.testing.assert_equal(theirs, ours)
    assert name == "aut" or list(twin.values()) == list(twin)

    added = 0
    for source, target in link_pairs(lineage):
        ends = [twin[source]]
        for _ in range(t[target] - t[source] - 1 if name == "aut" else 0):
            ends, added = [n for n in back.lineage.children(ends) if n not in twin.values()], added + 1
        found = [link for end in ends if (link := back.lineage.find_link(end, twin[target])) is not None]
        facts = link_facts(lineage, lineage.find_link(source, target))
        if ends == [twin[source]]:
            assert link_facts(back.lineage, found[0]) == facts
        assert len(found) == 1
    assert len(back.lineage.spots) - len(ids) == len(back.lineage.links) - len(lineage.links) == added
    assert back.calibration.voxel_um == calibration.voxel_um or not len(ids)
    if {0, 1, 2, 3, 4} <= set(t[ids]) or not calibration.times_min:
        np.testing.assert_allclose(back.calibration.minutes(t[ids]), calibration.minutes(t[ids]))
    assert back.notes == []


@pytest.mark.parametrize("name", ["geff", "trackmate", "aut"])
@pytest.mark.parametrize("case", ["three daughters", "same place", "merge"])
def test_the_catalogue_round_trips(tmp_path, name, case):
    back = import_project(exported(Project(named(case)), name, tmp_path)).lineage
    assert (len(back.spots), link_pairs(back)) == (len(CATALOGUE[case]), link_pairs(named(case)))


@pytest.mark.parametrize("name", GRAPHS)
def test_notes_and_tags_stay_text(tmp_path, name):
    project = Project(named("division"))
    project.lineage.notes.add(np.arange(6), spot=np.arange(6), text=TEXTS)
    add_tags(project, {TEXTS[0]: np.array([1, 2]), "<Paneth> 细胞": np.array([2])})
    back = import_project(exported(project, name, tmp_path))
    assert notes_by_spot(back.lineage) == dict(enumerate(TEXTS))
    assert back.curation.tags == project.curation.tags
    assert back.lineage.spots.tags[:6].tolist() == [0, 1, 3, 0, 0, 0]


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    """A movie with as many frames as planes, voxels that are no cubes, and one nucleus on its way."""
    path = tmp_path_factory.mktemp("cube") / "cube.tif"
    places = np.array([(1 + t % 2, 10 + 2 * t, 30 - t) for t in range(4)])
    z, y, x = np.indices((4, 28, 40))
    pixels = [(z == a) * (np.hypot(y - b, x - c) < 4) * 200 for a, b, c in places]
    metadata = {"axes": "TZYX", "spacing": 3000, "unit": "nm", "finterval": 90}
    tifffile.imwrite(path, np.uint8(pixels), imagej=True, resolution=(1 / 400, 1 / 400), metadata=metadata)
    rows = "".join(f"{t},{z},{y},{x},7,36\n" for t, (z, y, x) in enumerate(places))
    path.with_suffix(".csv").write_text("t,z,y,x,track_id,volume_px\n" + rows)
    return path, places


@pytest.mark.parametrize("name", TWO_WAY)
def test_spots_stay_on_their_nuclei_and_z_is_never_t(cube, tmp_path, name):
    movie, places = cube
    project = organotrack.import_tracks(movie.with_suffix(".csv"), movie=movie)
    assert project.calibration == Calibration((3, 0.4, 0.4), 1.5)
    path = exported(project, name, tmp_path)
    assert is_tracks(path) and not is_tracks(movie)
    for back in (organotrack.import_tracks(path, movie=movie), organotrack.import_tracks(path)):
        np.testing.assert_allclose(back.lineage.spots.position[:4], places, atol=0.01)
        assert (back.lineage.spots.t[:4].tolist(), len(link_pairs(back.lineage))) == ([0, 1, 2, 3], 3)
        assert back.calibration == project.calibration or (name, back.source) == ("ctc", None)


def test_label_images_lie_on_the_nuclei(cube, tmp_path):
    movie, _ = cube
    folder = exported(organotrack.import_tracks(movie.with_suffix(".csv"), movie=movie), "labels", tmp_path)
    labels = np.array([tifffile.imread(path) for path in sorted(folder.iterdir())])
    assert labels[tifffile.imread(movie) > 0].all() and labels.sum() == 4 * 49


@pytest.mark.parametrize("name", TWO_WAY)
def test_empty_frames_shift_nothing(tmp_path, name):
    project = Project(build([(1, 0, 5, 5), (3, 0, 7, 7, 0)]), shape=Shape(5, 1, 1, 16, 16))
    back = import_project(exported(project, name, tmp_path)).lineage
    assert back.spots.t[back.spots.ids()].tolist() == ([1, 2, 3] if name == "aut" else [1, 3])
    assert len(link_pairs(back)) == len(back.spots) - 1


@pytest.mark.parametrize("places", [[[(16, 20)]], [[(16, 20 + t)] for t in range(3)], [[], []]])
def test_one_frame_one_cell_and_no_cell_export_in_every_format(tmp_path, places):
    tifffile.imwrite(tmp_path / "m.tif", discs(places), imagej=True, metadata={"axes": "TYX"})
    project = organotrack.track(tmp_path / "m.tif", detector="blobs")
    for kind in FORMATS:
        path = exported(project, kind.name, tmp_path)
        if kind.name in TWO_WAY:
            back = organotrack.import_tracks(path, tmp_path / f"{kind.name}.json").lineage
            assert back.spots.t[back.spots.ids()].tolist() == [t for t, at in enumerate(places) if at]
        else:
            assert len([*path.glob("*.tif"), *path.glob("spheres/*.vtp")]) == len(places)


def three_lineages():
    """A division, a merge, and a lone cell."""
    return Project(
        build([
            (0, 0, 10, 10), (0, 0, 40, 10), (0, 0, 40, 30), (0, 0, 70, 10),
            (1, 0, 10, 5, 0), (1, 0, 10, 15, 0), (1, 0, 40, 20, 1, 2), (1, 0, 70, 11, 3),
        ])
    )  # fmt: skip


@pytest.mark.parametrize(
    ("choice", "kept"),
    [
        ("0", [0, 4, 5]),
        ("5,7", [0, 3, 4, 5, 7]),
        ("2", [1, 2, 6]),
        ("3, 0", [0, 3, 4, 5, 7]),
    ],
)
def test_chosen_lineages_come_whole_with_their_ids(run, tmp_path, choice, kept):  # noqa: F811
    organotrack.save(whole := three_lineages(), "p.json")
    run("export", "p.json", "--format", "geff", "-o", "part.geff", "--lineages", choice)
    part = import_project(tmp_path / "part.geff").lineage
    assert part.spots.ids().tolist() == kept
    assert link_pairs(part) == {pair for pair in link_pairs(whole.lineage) if pair[0] in kept}


def test_a_merge_blocks_ctc_and_heads_the_warnings_but_other_lineages_export(run, tmp_path):  # noqa: F811
    run("import", exported(three_lineages(), "trackmate", tmp_path), "-o", "p.json")
    assert "spot 6 in frame 1" in run("export", "p.json", "--format", "ctc", "-o", "ctc", fails=True)
    worst = organotrack.check("p.json")[0]
    assert (worst.spot_id, worst.kind, (tmp_path / "ctc").exists()) == (6, "merge", False)
    run("export", "p.json", "--format", "ctc", "-o", "ctc", "--lineages", "0")
    assert (tmp_path / "ctc/res_track.txt").read_text() == "1 0 0 0\n2 1 1 1\n3 1 1 1\n"
    for value, message in [
        ("99", "no lineage or spot 99"),
        ("-1", "spot -1"),
        ("9" * 30, "spot 999"),
        ("a", "whole numbers"),
        ("", "No lineage"),
    ]:
        assert message in run(
            "export", "p.json", "--format", "csv", "-o", "a.csv", "--lineages", value, fails=True
        )


def test_losses_are_listed_before_anything_is_written(run, tmp_path):  # noqa: F811
    project = Project(named("gap after a division"), Calibration((1, 1, 1)))
    project.lineage.notes.add(np.arange(1), spot=[0], text=["odd"])
    project.lineage.links.state[2] = State.CUT
    expected = {
        "csv": ["1 link ruled out"],
        "geff": ["1 link ruled out"],
        "trackmate": ["Notes become the names"],
        "aut": ["cannot skip frames"],
        "vtk": ["notes on 1 spot"],
        "ctc": ["notes on 1 spot", "the voxel size", "ellipsoids"],
        "labels": ["come from 1 division"],
    }
    for name, phrases in expected.items():
        heard = []
        notes = organotrack.export(
            project,
            tmp_path / name,
            name,
            announce=lambda notes, to=heard: to.extend([notes, {*tmp_path.iterdir()}]),
        )
        assert all(phrase in " ".join(notes) for phrase in phrases)
        assert heard == [notes, {*tmp_path.iterdir()} - {tmp_path / name}]
    organotrack.save(project, "p.json")
    assert "cannot skip frames" in run("export", "p.json", "--format", "aut", "--dry-run")
    assert "-o" in run("export", "p.json", "--format", "aut", fails=True)


@pytest.mark.parametrize("kind", FORMATS, ids=lambda kind: kind.name)
def test_a_cancelled_export_leaves_nothing(tmp_path, kind):
    def cancel(step, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export_project(Project(named("division")), kind.name, tmp_path / "out", cancel)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", GRAPHS)
def test_imported_tracks_are_weighed_checked_and_can_be_mended(tmp_path, name):
    t, cell = np.divmod(np.arange(60), 6)
    position = np.c_[0 * t, 30 * cell, t] + np.random.default_rng(0).normal(0, 0.5, (60, 3)) * (0, 1, 1)
    parent = np.arange(60) - 6
    parent[[30, 31]] = 25, 24
    path = exported(
        Project(Lineage.from_parents(t, position, parent, origin=Origin.IMPORTED)), name, tmp_path
    )
    session = Session(organotrack.import_tracks(path))
    chances = {
        pair: session.lineage.links.probability[session.lineage.find_link(*pair)]
        for pair in link_pairs(session.lineage)
    }
    assert {pair for pair, chance in chances.items() if not chance > 0.5} == {(25, 30), (24, 31)}
    assert {warning.spot_id for warning in organotrack.check(session.project)[:2]} == {24, 25}
    actions.link(session, 24, 30)
    actions.link(session, 25, 31)
    assert organotrack.check(session.project) == []


@pytest.mark.parametrize("name", GRAPHS)
def test_tracks_that_count_frames_as_the_files_do_lie_over_a_folder(tmp_path, name):
    (movie := tmp_path / "movie").mkdir()
    for t, frame in enumerate(discs([[(16, 20)]] * 3)):
        tifffile.imwrite(movie / f"t{301 + t}.tif", frame)
    path = exported(
        Project(build([(301, 0, 16, 20), (302, 0, 16, 20, 0), (303, 0, 16, 20, 1)])), name, tmp_path
    )
    if name == "aut":  # as OrganoidTracker itself writes it
        path.write_text(path.read_text().replace("organotrack_first", "other"))
    project = organotrack.import_tracks(path, movie=movie)
    assert project.lineage.spots.t[:3].tolist() == [0, 1, 2] and "frame 301" in project.notes[0]
    with pytest.raises(UserError, match=r"reach frame 3|ends at 2"):
        organotrack.import_tracks(path, movie=movie, first_frame=300)


def test_a_geff_inside_an_ome_zarr_leaves_it_a_movie(tmp_path):
    (image := tmp_path / "image.zarr").mkdir()
    (image / ".zgroup").write_text('{"zarr_format": 2}')
    tracks = shutil.move(exported(Project(named("division")), "geff", tmp_path), image / "tracks")
    assert is_tracks(image)
    (image / ".zattrs").write_text('{"multiscales": []}')
    assert not is_tracks(image) and is_tracks(tracks) and len(import_project(image).lineage.spots) == 6


@pytest.mark.parametrize(
    ("name", "spots", "links", "frames", "voxel_um", "interval"),
    [
        ("formats/aut/E482-AZ-pos3.aut", 5632, 5540, range(61), (3, 0.38, 0.38), 2.5),
        ("formats/aut/WKS216_xy010_FRAP.aut", 586, 579, range(91), (2, 0.31, 0.31), 12),
        ("formats/trackmate/Celegans-5pc-17timepoints.xml", 87, 83, range(17), (1, 0.1984666, 0.1984666), 2),
        ("formats/trackmate/Ecoli_growth_on_agar_pad.xml", 526, 523, range(23), (0.06587,) * 3, 5),
        ("formats/trackmate/trackmate_tracks_with_gap_closing.xml", 134, 128, range(50), None, None),
        ("formats/trackmate/trackmate_tracks_with_splitting.xml", 134, 130, range(50), None, None),
        ("formats/geff/Ecoli_growth_on_agar_pad.geff", 526, 523, range(23), (1, 1, 1), 5),
        ("organoid-budding/mamut_deconv.xml", 107, 88, range(300, 305), (2, 0.2600001, 0.2600001), None),
    ],
)
def test_the_real_samples(data, name, spots, links, frames, voxel_um, interval):
    project = import_project(data / name)
    assert (len(project.lineage.spots), len(project.lineage.links), project.frames) == (spots, links, frames)
    assert project.calibration == Calibration(voxel_um, interval)
