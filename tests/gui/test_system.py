import os
import subprocess
import sys

import pytest

from organotrack.gui import system

pytestmark = pytest.mark.skipif(
    not sys.platform.startswith("linux"), reason="other systems bring all that Qt needs"
)


@pytest.fixture
def desktop(monkeypatch):
    for name in ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    return monkeypatch


def test_no_display_is_a_problem_unless_drawing_offscreen(desktop):
    assert "no display" in system.window_problem()
    desktop.setenv("QT_QPA_PLATFORM", "offscreen")
    assert system.window_problem() is None


@pytest.mark.parametrize(
    ("manager", "command"),
    [
        ("apt-get", "sudo apt-get install libegl1 libxcb-cursor0"),
        ("pacman", "sudo pacman -S --needed libglvnd xcb-util-cursor"),
        ("dnf", "sudo dnf install 'libEGL.so.1()(64bit)' 'libxcb-cursor.so.0()(64bit)'"),
        ("zypper", "sudo zypper install 'libEGL.so.1()(64bit)' 'libxcb-cursor.so.0()(64bit)'"),
        (None, "libEGL.so.1, libxcb-cursor.so.0."),
    ],
)
def test_missing_libraries_come_with_the_command_that_installs_them(desktop, manager, command):
    desktop.setenv("DISPLAY", "unused")
    desktop.setattr(system, "_loads", lambda name: name not in ("libEGL.so.1", "libxcb-cursor.so.0"))
    desktop.setattr(system.shutil, "which", lambda name: name == manager)
    assert system.window_problem().endswith(command)


def test_asking_imports_no_qt():
    code = "import sys, organotrack.gui.system as s; s.window_problem(); sys.exit('PySide6' in sys.modules)"
    assert not subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    ).returncode
