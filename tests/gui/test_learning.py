import pytest

import organotrack
from organotrack.detect.network import lesson
from organotrack.gui.learning.dialog import LearningDialog
from organotrack.gui.window import Window
from tests import unusual


@pytest.fixture
def corrected(user, tmp_path):
    case = unusual.envelopes(30, 3, 1)
    organotrack.track(unusual.write(case, tmp_path / "m.tif"), tmp_path / "p.json")
    user.open(tmp_path / "p.json")
    for t, labels in enumerate(case.labels):
        unusual.correct(user.workspace.session, t, labels)
        user.workspace.go(t)
        assert not user.window.commands["right_frame"].isChecked()
        user.command("right_frame")


def begin(user):
    user.command("learn")
    dialog = user.window.findChild(LearningDialog)
    assert "3 frames" in dialog.state.text()
    user.push("Learn")
    return dialog


def test_learning_from_corrections_leads_to_tracking_again(user, corrected, tmp_path, monkeypatch):
    monkeypatch.setattr(lesson, "STEPS", 60)
    dialog = begin(user)
    user.wait()
    assert len(dialog.curve.losses) == 60
    assert dialog.lesson.helped
    user.picks(tmp_path / "own.model")
    user.push("Save the new one and track again…")
    user.turn_to(Window.all[-1])
    user.wait()
    assert user.window.tracking.options()["settings"].detect.model == tmp_path / "own.model"
    assert user.window.tracking.earlier.curation.right_frames == {0, 1, 2}


def test_learning_can_be_cancelled(user, corrected):
    begin(user).leave.click()
    assert user.workspace.editable
    assert not [each for each in user.window.findChildren(LearningDialog) if each.isVisible()]
