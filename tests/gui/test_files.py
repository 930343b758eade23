"""Opening, tracking, saving and exporting, and that no work is lost on the way."""

import errno
import multiprocessing
import os
import sys
import threading

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from organotrack import api
from organotrack.gui.app import show_exception
from organotrack.gui.window import Window
from organotrack.lineage.graph import Mark
from organotrack.project.home import drafts, home_folder
from organotrack.session import actions
from organotrack.session.session import Session
from tests.gui.user import LEFT, PLAIN, plain_spots
from tests.lineages import link_pairs


def delete_a_spot(user):
    spot = plain_spots(user.lineage, 2)[0]
    user.click_nucleus(spot)
    user.press("Del")
    assert spot not in user.lineage.spots
    return spot


def test_a_movie_is_tracked_into_a_draft_that_waits_until_it_is_saved(user, organoid, tmp_path):
    user.open(organoid.with_name("movie"))
    panel = user.window.tracking
    assert (panel.z_step.value(), panel.interval.value()) == (2, 12)
    user.push("Preview this frame")
    user.wait()
    assert len(user.lineage.spots) and "Nuclei are about" in panel.found.text()
    user.type(panel.interval, "7,5")
    user.type(panel.first, "1")
    user.type(panel.last, "4")
    user.push("Only part of the image")
    user.type(panel.crop[2][0], "6")
    user.push("Track")
    user.wait()
    project = user.workspace.session.project
    assert (project.frames, project.calibration.interval_min, project.view[0, 2]) == (range(1, 5), 7.5, 6)
    assert len(link_pairs(user.lineage)) > 20
    spot = delete_a_spot(user)

    user.answers("Keep for later")
    user.window.close()
    user.start()
    earlier = user.window.welcome.earlier
    assert "Not saved yet" in earlier.topLevelItem(0).text(1)
    user.click(earlier.viewport(), earlier.visualItemRect(earlier.topLevelItem(0)).center().toTuple())
    user.wait()
    assert spot not in user.lineage.spots
    user.picks(tmp_path / "named")
    user.press("Ctrl+S")
    user.wait()
    assert spot not in api.load(tmp_path / "named.json").lineage.spots and not drafts()


def test_tracking_can_be_cancelled_and_leaves_nothing(user, dish):
    user.open(dish.with_name("movie"))
    user.push("Track")
    user.push("Cancel")
    user.wait()
    assert not user.workspace.document.tracked and user.window.commands["track"].isEnabled()
    assert not multiprocessing.active_children()
    assert not list(home_folder().glob("drafts/*"))


def test_masks_made_elsewhere_are_tracked_and_wrong_ones_refused(user, dish, tmp_path):
    api.export(dish, tmp_path / "masks", "labels")
    tifffile.imwrite(tmp_path / "small.tif", np.ones((9, 9), np.uint8))
    user.open(dish.with_name("movie"))
    user.window.tracking.labels.setText(str(tmp_path / "small.tif"))
    user.push("Track")
    user.wait()
    (error,) = user.errors()
    assert "but the movie needs" in error and "Traceback" not in error and not drafts()
    user.window.tracking.labels.setText(str(tmp_path / "masks"))
    user.push("Track")
    user.wait()
    assert len(user.lineage.spots) >= len(api.load(dish).lineage.spots) - 2


@pytest.mark.parametrize("name", ["<b>bold.json", "cut.tif"])
def test_a_bad_file_gets_a_sentence_and_the_open_project_stays(user, dish, tmp_path, name):
    if sys.platform == "win32":
        name = name.removeprefix("<b>")
    (tmp_path / name).write_bytes(b"II*\0 not much")
    user.open(dish)
    user.picks(tmp_path / name)
    user.command("open")
    user.wait()
    (error,) = user.errors()
    assert name in error and "\n" not in error
    assert user.workspace.session.path == dish


def test_a_dropped_project_opens(user, dish):
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(dish))])
    user.window.dropEvent(QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, dropped, LEFT, PLAIN))
    user.wait()
    assert user.workspace.session.path == dish


@pytest.mark.parametrize(("answer", "kept"), [("Save", True), ("Discard the changes", False)])
def test_closing_asks_about_unsaved_changes(user, dish, answer, kept):
    user.open(dish)
    spot = delete_a_spot(user)
    asked = user.answers("Cancel")
    assert not user.window.close() and "truth.json" in asked[0]
    user.answers(answer)
    assert user.window.close()
    with Session.open(dish) as session:
        assert (spot not in session.lineage.spots) == kept and not session.recovered and not session.read_only


def test_a_failed_save_keeps_the_window_open(user, dish, monkeypatch):
    user.open(dish)
    spot = delete_a_spot(user)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        user.answers("Save")
        assert not user.window.close()
    assert "no space left" in user.errors()[0]
    assert spot not in user.lineage.spots and user.workspace.session.modified


def full_disk(_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_journal_that_cannot_be_written_is_announced(user, dish, monkeypatch):
    user.open(dish)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        delete_a_spot(user)
    assert "no space left" in user.window.notices.texts["journal"]
    user.press("Ctrl+S")
    user.wait()
    assert not user.window.notices.texts


def test_edits_come_back_after_a_crash_and_can_be_let_go(user, dish):
    with Session.open(dish) as session:
        actions.delete_spots(session, 5)
        actions.delete_spots(session, 6)
    user.open(dish)
    assert "2 unsaved edits" in user.window.notices.texts["recovered"] and 5 not in user.lineage.spots
    user.push("Go back to the last save")
    assert 5 in user.lineage.spots and not user.workspace.session.modified


def test_a_project_in_a_second_window_is_read_only_until_saved_as_a_copy(user, dish):
    user.open(dish)
    user.start()
    user.open(dish)
    user.click_nucleus(5)
    user.press("Del")
    assert 5 in user.lineage.spots and "read-only" in user.window.notices.texts
    user.picks(dish.with_name("copy.json"))
    user.push("Save as…")
    user.wait()
    user.press("Del")
    assert 5 not in user.lineage.spots and not user.window.notices.texts


def test_moved_images_are_located_again(user, dish, organoid, tmp_path):
    api.save(api.load(dish), dish, overwrite=True)  # it forgets the movie that this one was copied from
    moved = dish.with_name("movie").rename(tmp_path / "moved")
    user.open(dish)
    spot = delete_a_spot(user)
    user.picks(organoid.with_name("movie"))
    user.push("Locate a folder…")
    assert "do not have the shape" in user.errors()[0]
    user.picks(moved)
    user.push("Locate a folder…")
    assert user.workspace.document.movie and not user.window.notices.texts
    user.press("Ctrl+S")
    user.wait()
    assert api.load(dish).source.path == moved and spot not in api.load(dish).lineage.spots


def test_the_window_is_alive_but_takes_no_edit_while_it_saves(user, dish, monkeypatch):
    user.open(dish)
    delete_a_spot(user)
    go_on, save = threading.Event(), Session.save
    monkeypatch.setattr(Session, "save", lambda *arguments: go_on.wait(30) and save(*arguments))
    user.press("Ctrl+S")
    spot = plain_spots(user.lineage, 5)[0]
    user.click_nucleus(spot)
    user.press("Del")
    assert user.workspace.spots == [spot] and user.workspace.job
    go_on.set()
    user.wait()
    assert user.window.status.state.text().endswith("Saved")


def test_an_unexpected_fault_shows_a_dialog_and_leaves_the_project_whole(user, dish, monkeypatch):
    user.open(dish)
    before = link_pairs(user.lineage)
    monkeypatch.setattr("organotrack.session.session.refresh_probabilities", lambda *_: 1 / 0)
    user.click_nucleus(5)
    user.press("Del")
    assert "ZeroDivisionError" in user.errors()[0] and link_pairs(user.lineage) == before
    show_exception(KeyError, KeyError("uncaught"), None)
    user.wait()
    assert "uncaught" in user.errors()[0]


def test_tracking_again_carries_unsaved_corrections_into_a_new_project(user, dish):
    user.open(dish)
    spot, first = plain_spots(user.lineage, 3)[0], user.workspace
    user.click_nucleus(spot)
    user.press("X")
    user.click_nucleus(user.lineage.links.source[user.lineage.links.having("target", spot)[0]])
    user.press("K")
    died = user.lineage.spots.position[user.workspace.spot]
    user.command("retrack")
    user.turn_to(Window.all[-1])
    user.wait()
    user.push("Track")
    user.wait()
    (marked,) = np.flatnonzero(user.lineage.spots.marks == Mark.DIED)
    assert user.lineage.spots.position[marked] == pytest.approx(died, abs=4)
    assert user.workspace is not first and first.session.path == dish and first.session.modified
