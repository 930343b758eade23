"""Movies that broke other trackers, from the file to the exported tracks, with default settings."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from ctc_metrics.scripts.validate import validate_sequence

import organotrack
from organotrack.errors import UserError
from tests.movie_files import imagej, save
from tests.test_commands import discs


def places(frames, cells=2):
    return np.array([[(16, 20 + 2 * t), (44, 70 - t)][:cells] for t in frames]).reshape(len(frames), cells, 2)


def tracked(path, **options):
    organotrack.track(path, path.parent / "p.json", overwrite=True, **options)
    return organotrack.load(path.parent / "p.json")


def assert_follows(project, frames, cells=2):
    """Each cell is one lineage, with a spot on it in each of these frames."""
    for t, expected in zip(frames, places(frames, cells), strict=True):
        found = project.lineage.spots.position[project.lineage.in_frame(t), 1:]
        np.testing.assert_allclose(found[found[:, 0].argsort()], expected, atol=1)
    assert len(project.lineage.spots) - len(project.lineage.used_links()) == cells


def masks(project, folder):
    organotrack.export(project, folder, format="ctc")
    assert not len(project.lineage.spots) or validate_sequence(str(folder), threads=1)["Valid"]
    return [tifffile.imread(path) for path in sorted(folder.glob("mask*.tif"))]


@pytest.mark.parametrize("first", [0, 1, 6, 301])
def test_a_hole_in_the_numbering_shifts_no_frame(tmp_path, first):
    (tmp_path / "m").mkdir()
    frames = [0, 1, 2, 3, 6]
    for t, image in zip(frames, discs(places(frames)), strict=True):
        save(tmp_path / f"m/t{first + t}.tif", image)
    project = tracked(tmp_path / "m")
    assert_follows(project, frames)
    assert any("missing: 4, 5" in note for note in project.notes)
    assert len(masks(project, tmp_path / "ctc")) == 7


@pytest.mark.parametrize(("frames", "cells"), [(4, 1), (1, 2), (1, 1), (3, 0)])
def test_one_cell_one_frame_or_no_cell(tmp_path, frames, cells):
    project = tracked(imagej(tmp_path / "m.tif", discs(places(range(frames), cells)), "TYX"))
    assert_follows(project, range(frames), cells)
    assert [len(np.unique(mask)) - 1 for mask in masks(project, tmp_path / "ctc")] == [cells] * frames


@pytest.mark.parametrize("write", [save, lambda path, pixels: imagej(path, pixels, "ZYX")])
def test_time_that_is_stored_as_z_is_asked_about(tmp_path, write):
    path = write(tmp_path / "m.tif", discs(places(range(5))))
    with pytest.raises(UserError, match=r"frames or planes; give --axes TYX or --axes ZYX"):
        tracked(path)
    assert_follows(tracked(path, axes="TYX"), range(5))


@pytest.mark.parametrize(("colour", "name"), [(0, "red"), (2, "blue")])
def test_the_colour_with_the_signal_is_used_and_named(tmp_path, colour, name):
    (tmp_path / "m").mkdir()
    pixels = np.random.default_rng(0).integers(0, 20, (3, 64, 96, 3), np.uint8)
    pixels[..., colour] = discs(places(range(3))) // 5
    for t, image in enumerate(pixels):
        save(tmp_path / f"m/t{t}.tif", image, photometric="rgb")
    project = tracked(tmp_path / "m")
    assert_follows(project, range(3))
    assert project.source.channel == colour and any(name in note for note in project.notes)


@pytest.mark.parametrize(("frames", "planes"), [(3, 3), (4, 4), (3, 4), (2, 7)])
def test_z_and_t_never_swap_in_or_out(tmp_path, frames, planes):
    depth = np.exp(-((np.arange(planes) - 1) ** 2) / 1.5)[:, None, None]
    signal = np.maximum(discs(places(range(frames)))[:, None] - 100.0, 0) * depth
    pixels = np.random.default_rng(0).poisson(100 + signal).astype(np.uint16)
    project = tracked(imagej(tmp_path / "m.tif", pixels, "TZYX", (2, 2), unit="um", spacing=2.5))
    assert_follows(project, range(frames))
    exported = np.array(masks(project, tmp_path / "ctc"))
    assert exported.shape == pixels.shape
    assert all(exported[t, 1, y, x] for t, cells in enumerate(places(range(frames))) for y, x in cells)


@pytest.mark.parametrize(
    ("unit", "per_unit", "pixel_um"),
    [
        ("nm", 1 / 650, 0.65),
        ("mm", 1250, 0.8),
        ("cm", 20_000, 0.5),
        ("inch", 50_800, 0.5),
        ("inch", 72, None),
    ],
)
def test_exported_spots_lie_on_their_nuclei_in_any_unit(tmp_path, unit, per_unit, pixel_um):
    path = imagej(tmp_path / "m.tif", discs(places(range(2))), "TYX", (per_unit, per_unit), unit=unit)
    project = tracked(path)
    assert project.calibration.voxel_um == (pixel_um and pytest.approx((pixel_um,) * 3))
    organotrack.export(project, tmp_path / "m.xml", format="trackmate")
    spots = ElementTree.parse(tmp_path / "m.xml").iterfind(".//Spot[@FRAME='1']")
    found = sorted([float(spot.get(f"POSITION_{axis}")) / (pixel_um or 1) for axis in "YX"] for spot in spots)
    np.testing.assert_allclose(found, places([1])[0], atol=1)


def speckled(pixels, value, share):
    return np.where(np.random.default_rng(1).random(pixels.shape) < share, value, pixels).astype(pixels.dtype)


@pytest.mark.parametrize(
    "stored",
    [
        lambda pixels: np.rint(pixels * (4095 / pixels.max())).astype(np.uint16),
        lambda pixels: pixels + np.uint16(33_000),
        lambda pixels: speckled(pixels.astype(np.float32), np.nan, 0.01),
        lambda pixels: speckled(pixels, 65_535, 0.001),
    ],
    ids=["12 bits", "offset", "NaN", "hot pixels"],
)
def test_the_way_pixels_are_stored_changes_no_track(tmp_path, stored):
    assert_follows(tracked(imagej(tmp_path / "m.tif", stored(discs(places(range(3)))), "TYX")), range(3))


def test_a_cluttered_folder_of_two_channels_moves_with_its_project(tmp_path):
    folder = tmp_path / "细胞 og blåbær" / "第 1 天"
    folder.mkdir(parents=True)
    for t, image in enumerate(discs(places(range(3)))):
        save(folder / f"t{t:03}_ch1.tif", discs([[]])[0] * 20)
        save(folder / f"t{t:03}_ch2.tif", image)
        (folder / f"._t{t:03}_ch1.tif").write_bytes(b"\0\5\x16\7")
    (folder / "Thumbs.db").write_bytes(b"\xd0\xcf")
    assert_follows(tracked(folder), range(3))
    shutil.move(folder.parent, tmp_path / "flyttet æøå")
    project = organotrack.load(tmp_path / "flyttet æøå/p.json")
    assert (project.source.path, project.source.channel) == (tmp_path / "flyttet æøå" / folder.name, 1)
    shutil.rmtree(project.source.path)
    assert_follows(organotrack.load(tmp_path / "flyttet æøå/p.json"), range(3))
