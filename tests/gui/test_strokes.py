"""Teaching a forest by painting."""

import numpy as np
import pytest
from scipy import ndimage

from organotrack import api
from organotrack.gui.strokes.panel import ForestPanel
from organotrack.gui.strokes.preview import Preview
from organotrack.gui.strokes.tools import REFERENCE_COLOUR
from tests.forests import mask_f1
from tests.gui.user import SHIFT


class Painter:
    def __init__(self, user, truth, path):
        self.user, self.view, self.truth = user, user.window.viewer.main, api.load(truth)
        self.panel, self.preview = user.window.findChild(ForestPanel), user.workspace.findChild(Preview)
        user.open(path)
        user.command("forest")
        self.settle()

    @property
    def painting(self):
        return self.user.workspace.session.project.painting

    def settle(self):
        self.user.wait(lambda: not self.preview.busy)

    def drag(self, start, end, *held):
        """Between voxels, as z, y, x."""
        self.user.drag(self.view, *self.view.lens.to_screen(np.array([start, end], float)), *held)

    def centres(self, t=0):
        return self.truth.lineage.spots.position[self.truth.lineage.in_frame(t)]

    def paint_nuclei(self):
        self.user.push("Nucleus")
        for centre in self.centres()[:4]:
            self.user.workspace.go(z=round(centre[0]))
            self.drag(centre - (0, 1, 1), centre + np.array((0, 1, 1)))
        self.settle()

    def paint_edges(self):
        self.user.push("Edge")
        z = round(self.user.workspace.focus[0])
        self.dab(z, ndimage.distance_transform_edt(self.truth.masks.read(0)[z] > 0) == 1, 12)

    def dab(self, z, where, count):
        places = np.argwhere(where)
        for y, x in places[:: len(places) // count]:
            self.user.click(self.view, self.view.lens.to_screen(np.array([z, y, x], float)))
        self.settle()

    def paint_background(self):
        self.user.push("Background")
        z = round(self.user.workspace.focus[0])
        away = ndimage.distance_transform_edt(self.truth.masks.read(0)[z] == 0)
        for distance in (4, 10):
            self.dab(z, away.round() == distance, 6)


@pytest.fixture
def painter(user, dish):
    return Painter(user, dish, dish.parent / "movie")


def test_painting_training_and_tracking(user, truth, tmp_path):
    painter = Painter(user, truth, truth.parent / "movie")
    painter.paint_nuclei()
    assert "Add strokes on the background" in painter.panel.found.text()
    user.push("Save and track…")
    assert "Add strokes on the background" in user.errors()[0]
    painter.paint_background()
    painter.paint_edges()
    assert mask_f1([(painter.preview.labels, painter.truth.masks.read(0))])[0] > 0.8
    strokes = painter.painting.strokes

    user.picks(tmp_path / "mine.model")
    user.push("Save and track…")
    user.wait(lambda: user.workspace.document.tracked)
    assert user.workspace.session.project.settings.detect.model == tmp_path / "mine.model"
    assert len(user.lineage.spots) == pytest.approx(len(painter.truth.lineage.spots), rel=0.15)
    user.picks(tmp_path / "mine.json")
    user.command("save")
    user.wait()
    assert api.load(tmp_path / "mine.json").painting.strokes == strokes


def test_the_preview_follows_the_eraser_undo_and_the_frame(user, painter):
    painter.paint_background()
    user.press("Alt+1")
    user.click(painter.view, at := painter.view.lens.to_screen(painter.centres()[0]))
    painter.settle()
    assert painter.preview.count and painter.preview.labels is not None
    user.press("Alt+4", "]", "]")
    user.click(painter.view, at)
    painter.settle()
    assert painter.preview.labels is None and "on a few nuclei" in painter.panel.found.text()
    user.press("Ctrl+Z", "Right")
    painter.settle()
    assert painter.preview.shown.t == 1 and painter.preview.count


def test_a_corrected_crop_becomes_the_reference_to_optimise_by(user, painter):
    painter.paint_nuclei()
    painter.paint_background()
    painter.paint_edges()
    user.push("Optimise")
    assert "no reference" in user.errors()[0]
    user.press("Right")
    user.push("New reference")
    painter.drag(*user.workspace.document.box)
    user.wait()
    centre, true = painter.centres(1)[0], painter.truth.masks.read(1)
    assert mask_f1([(painter.painting.references[0].labels(), true)])[0] > 0.8
    assert REFERENCE_COLOUR in user.colours_near(painter.view, painter.view.lens.to_screen(centre), 70)

    def outlines():
        return len(painter.painting.references[0].nuclei)

    before = outlines()
    user.press("[", "[")
    painter.drag(centre - (0, 10, 0), centre + np.array((0, 10, 0)), SHIFT)
    assert outlines() == before + 1
    user.press("Ctrl+Z")
    user.click(painter.view, painter.view.lens.to_screen(centre), SHIFT)
    assert outlines() == before - 1
    painter.drag(centre - (0, 3, 0), centre + np.array((0, 3, 0)))
    assert outlines() == before
    user.press("Ctrl+Z", "Ctrl+Z")

    box = painter.panel.references.visualItemRect(painter.panel.references.item(0))
    user.click(painter.panel.references.viewport(), (10, box.center().y()))
    assert painter.painting.references[0].ready
    user.type(painter.panel.count, "1")
    user.push("Optimise")
    user.wait(lambda: painter.painting.recipe)
    assert painter.panel.plot.isVisible() and painter.panel.plot.scores.shape == (1, 2)
    assert painter.panel.plot.scores[0, 0] > 0.8
    assert painter.painting.recipe.features[0] in painter.panel.chosen.text()
    assert not painter.panel.plot.grab().isNull()


def test_a_tracked_project_keeps_its_tracks_and_offers_the_forest_in_a_new_window(user, dish, tmp_path):
    painter = Painter(user, dish, dish)
    painter.paint_nuclei()
    painter.paint_background()
    user.picks(tmp_path / "mine.model")
    user.push("Save and track…")
    user.wait(lambda: len(user.window.all) == 2)
    assert len(user.lineage.spots) == len(painter.truth.lineage.spots)
    user.turn_to(user.window.all[-1])
    user.wait(lambda: user.workspace.document.movie)
    assert user.window.tracking.options()["settings"].detect.model == tmp_path / "mine.model"
