"""Outlines, box selection, regions, bad frames, drift and filters, with real clicks and keys."""

import numpy as np
import pytest

from organotrack import api
from organotrack.gui.window import Window
from organotrack.lineage.graph import Origin
from organotrack.session.cleanup import shift_of
from tests.gui.user import SHIFT, child, plain_spots
from tests.lineages import link_pairs
from tests.test_outlines import closest_pair, forget, outline


def central(user, t):
    position = user.lineage.spots.position
    return min(
        plain_spots(user.lineage, t), key=lambda spot: np.abs(position[spot] - user.workspace.centre).sum()
    )


def draw_left_half(user, button):
    """Returns the x at which it ends."""
    view, (_, height, width) = user.window.viewer.main, user.workspace.document.box[1]
    user.push(button)
    for y, x in ((0, 0), (height, 0), (height, width / 2), (0, width / 2)):
        user.click(view, view.lens.to_screen(np.array([0, y, x])))
    return width / 2


def test_a_click_near_a_missed_nucleus_snaps_to_it(user, truth):
    user.open(truth)
    spots, view, spot = user.lineage.spots, user.window.viewer.main, central(user, 3)
    centre, point = spots.position[spot].copy(), user.find(spot) + 0.35 * view.scene.radius_px
    true = forget(user.workspace.session, spot)
    user.push("Add")
    user.click(view, point)
    new = outline(user.workspace.session, user.workspace.spot)
    assert spots.position[user.workspace.spot] == pytest.approx(centre, abs=1.5)
    assert (new & true).sum() > 0.6 * (new | true).sum()
    user.press("Ctrl+Z")
    user.click(view, point, SHIFT)
    assert view.scene.screen(user.workspace.spot) == pytest.approx(point, abs=1)


def test_two_nuclei_are_fused_and_split_again(user, truth):
    user.open(truth)
    lineage, (first, second) = user.lineage, closest_pair(user.workspace.session, 3)
    volume, count = (
        sum(outline(user.workspace.session, spot).sum() for spot in (first, second)),
        len(lineage.spots),
    )
    user.click_nucleus(first)
    user.click_nucleus(second, SHIFT)
    user.press("U")
    assert (lineage.spots.volume_px[first], user.warned[0]) == (volume, first)
    user.press("Shift+S")
    assert lineage.spots.volume_px[user.workspace.spots].sum() == volume and len(lineage.spots) == count
    assert api.score(user.workspace.session.project, truth).tra == 1


def test_an_outline_is_painted_and_erased(user, truth):
    user.open(truth)
    session, view, spot = user.workspace.session, user.window.viewer.main, central(user, 3)
    before = outline(session, spot)
    user.push("Paint")
    user.click_nucleus(spot)
    start = view.scene.screen(spot)
    end = start + np.array([1.8 * view.scene.radius_px, 0])
    tip = tuple(view.lens.to_position(*end).round().astype(int))
    shown = user.colours_near(view, end, 25)
    user.press("]")
    user.drag(view, start, end)
    grown = outline(session, spot)
    assert grown[tip] and set(np.nonzero(grown & ~before)[0]) == {tip[0]}
    assert user.lineage.spots.volume_px[spot] == grown.sum() and user.colours_near(view, end, 25) != shown
    user.drag(view, end, end - 8, SHIFT)
    assert not outline(session, spot)[tip]
    user.press("Ctrl+Z", "Ctrl+Z")
    assert np.array_equal(outline(session, spot), before)


def test_a_box_selects_in_the_image_and_through_time(user, truth):
    user.open(truth)
    lineage, view, canvas = user.lineage, user.window.viewer.main, user.window.trees.canvas
    user.press("P")
    user.push("Box")
    user.drag(view, (1, 1), (view.width() / 2, view.height() - 1))
    ids = lineage.in_frame(0)
    left = ids[view.scene.screen(ids)[:, 0] <= round(view.width() / 2)].tolist()
    assert sorted(user.workspace.spots) == left and 0 < len(left) < len(ids)
    x = [float(canvas.view.x(t)) for t in (5.6, 7.2)]
    user.drag(canvas, (x[0], canvas.view.top + 1), (x[1], canvas.height() - 1), SHIFT)
    user.press("Del")
    assert lineage.frames() == range(6) and len(lineage.in_frame(0)) == len(ids) - len(left)


def test_a_subtree_is_deleted(user, truth):
    user.open(truth)
    mother = int(np.flatnonzero(user.workspace.session.checker.rules.children == 2)[0])
    daughters = user.lineage.children(mother)
    user.click_nucleus(mother)
    user.press("Ctrl+Del")
    assert not user.lineage.spots.alive[[mother, *daughters]].any()


def test_a_region_limits_the_queue_and_its_spots_can_go(user, truth):
    user.open(truth)
    lineage, panel, session = user.lineage, user.window.regions, user.workspace.session
    spot = min(plain_spots(lineage, 3), key=lambda spot: lineage.spots.position[spot, 2])
    user.click_nucleus(child(lineage, spot))
    user.press("X", "Esc")
    user.open_tab("Regions")
    edge = draw_left_half(user, "Draw to exclude")
    assert spot in user.warned
    user.press("Return")
    assert spot not in user.warned and user.workspace.tool == "select"
    user.type(panel.frames[0], "5")
    assert session.project.area.regions[0].frames == (5, 7) and spot in user.warned
    if user.workspace.document.is_3d:
        user.type(panel.planes[1], "3")
        assert session.project.area.regions[0].planes == (0, 3)
        user.press("Ctrl+Z")
    user.push("Delete the spots ruled out")
    assert spot in lineage.spots and lineage.spots.position[lineage.in_frame(5), 2].min() > edge - 1
    user.push("Remove")
    assert not session.project.area.regions


def test_regions_and_bad_frames_limit_tracking_and_tracking_again(user, dish):
    user.open(dish.with_name("movie"))
    user.push("Regions and bad frames…")
    edge, view = draw_left_half(user, "Draw to include"), user.window.viewer.main
    user.click(view, view.lens.to_screen(np.zeros(3)))  # on the first corner
    user.press("Right", "Right")
    user.push("Exclude this frame as bad")
    user.push("Preview this frame")
    user.wait()
    for again in (False, True):
        if again:
            user.command("retrack")
            user.turn_to(Window.all[-1])
            user.wait()
        user.push("Track")
        user.wait()
        spots = user.lineage.spots
        assert len(spots) > 8 and spots.position[spots.ids(), 2].max() < edge + 1
        assert set(spots.origin[user.lineage.in_frame(2)]) == {Origin.INTERPOLATED}


def test_a_bad_frame_is_bridged(user, truth):
    user.open(truth)
    lineage, before = user.lineage, link_pairs(user.lineage)
    user.open_tab("Regions")
    user.press("Right", "Right")
    user.push("Exclude this frame as bad")
    user.wait()
    left = lineage.in_frame(2)
    assert set(lineage.spots.origin[left[lineage.spots.marks[left] == 0]]) == {Origin.INTERPOLATED}
    assert user.window.commands["bad_frame"].text() == "Include this frame again"
    user.press("Ctrl+Z")
    assert link_pairs(lineage) == before


def test_drift_is_typed_or_taken_from_a_cell(user, truth):
    user.open(truth)
    project, spot = user.workspace.session.project, central(user, 3)
    user.open_tab("Regions")
    user.click_nucleus(spot)
    user.type(user.window.regions.shift[2], "-4")
    assert shift_of(project, 3)[2] == pytest.approx(-4, abs=0.011)
    user.click_nucleus(later := child(user.lineage, spot), SHIFT)
    user.push("Take it from two selected spots")
    assert shift_of(project, 4) == pytest.approx(
        np.diff(user.lineage.spots.position[[spot, later]], axis=0)[0], abs=0.02
    )


def test_the_histogram_chooses_spots_to_delete_or_dismiss(user, truth):
    project = api.load(truth)
    specks = project.lineage.add_spots([0, 2, 4], [(0, 3, 3), (0, 3, 60), (0, 60, 3)], volume_px=1).tolist()
    api.save(project, truth, overwrite=True)
    user.open(truth)
    panel, count = user.window.filter, len(user.lineage.spots)
    user.open_tab("Filter")
    user.choose(panel.measure, "Track length")
    user.type(panel.high, "1")
    assert set(specks) <= set(panel.spots.tolist()) and user.workspace.filtered[specks].all()
    user.push("Show me one of them")
    assert user.workspace.spot in panel.spots
    user.push("Dismiss their warnings")
    assert not set(specks) & set(user.warned) and len(user.lineage.spots) == count

    user.choose(panel.measure, "Size")
    few, start = len(panel.spots), (panel.plot.x_of(panel.plot.band[1]), 40)
    user.drag(panel.plot, start, (panel.plot.width() * 0.7, 40))
    chosen = panel.spots
    assert few < len(chosen) < count
    user.push("Delete them")
    assert len(user.lineage.spots) == count - len(chosen) and not len(panel.spots)
    user.open_tab("Lineages")
    assert user.workspace.filtered is None
