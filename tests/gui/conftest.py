import shutil
from functools import cache

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from organotrack.gui.window import Window
from organotrack.project.document import Source
from organotrack.project.store import save_project
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import Organoid, simulate_organoid
from organotrack.simulate.output import truth_project, write_movie
from tests.gui.user import User

CALM = {"cells": 10, "frames": 8, "deaths_per_day": 0, "debris": 0, "photons": 400, "seed": 1}
SCENES = {
    "2d": lambda: simulate_dish(Dish(**CALM, density=0.08, crossing=0, divisions_per_day=10)),
    "3d": lambda: simulate_organoid(Organoid(**CALM, spacing=1.6, cycle_h=5, pixel_um=0.5)),
}


@pytest.fixture(scope="session")
def scene_folder(tmp_path_factory):
    """A folder with a simulated movie and its truth.json, by the scene's name."""

    @cache
    def folder(name):
        path, simulation = tmp_path_factory.mktemp(name), SCENES[name]()
        (path / "movie").mkdir()
        write_movie(simulation, path / "movie")
        truth = truth_project(simulation)
        truth.source = Source(path / "movie")
        save_project(truth, path / "truth.json")
        return path

    return folder


@pytest.fixture
def dish(scene_folder, tmp_path):
    return shutil.copytree(scene_folder("2d"), tmp_path / "dish") / "truth.json"


@pytest.fixture
def organoid(scene_folder, tmp_path):
    return shutil.copytree(scene_folder("3d"), tmp_path / "organoid") / "truth.json"


@pytest.fixture(params=["dish", "organoid"])
def truth(request):
    """The path of a true lineage over its movie, in 2D and in 3D."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def user(qtbot, monkeypatch):
    """Someone at a new window. The test fails on an error dialog that it did not read, or a leaked widget."""
    before = set(QApplication.allWidgets())
    person = User(qtbot, monkeypatch)
    yield person
    unread = person.errors()
    monkeypatch.setattr("organotrack.gui.dialogs.ask", lambda parent, question, answers: answers[-1])
    for window in list(Window.all):
        window.close()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not unread
    assert not [
        each for each in QApplication.allWidgets() if each not in before and not each.inherits("QTipLabel")
    ]
