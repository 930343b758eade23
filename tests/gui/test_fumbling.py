"""Clicks and keys at random: the window may refuse, but nothing may break."""

import numpy as np
from PySide6.QtWidgets import QDialog

from organotrack import api
from tests.gui.user import CTRL, PLAIN, SHIFT
from tests.lineages import link_pairs

OPENING_SOMETHING = ("File", "Track", "Help")


def fumble(user, seed, steps):
    rng, window = np.random.default_rng(seed), user.window
    commands = window.commands.commands
    names = [
        name
        for name in commands
        if not commands[name].menu.startswith(OPENING_SOMETHING) and name not in ("light", "play")
    ]
    edits = [name for name in names if commands[name].menu.startswith(("Edit", "Review"))]
    for _ in range(steps):
        surface = rng.choice(
            [each for each in (*window.viewer.views, window.trees.canvas) if each.isVisible()]
        )
        start, end = rng.random((2, 2)) * surface.size().toTuple()
        held, spots = [PLAIN, PLAIN, SHIFT, CTRL][rng.integers(4)], user.lineage.spots.ids()
        match int(rng.integers(8)):
            case 0:
                user.hover(surface, start)
                user.click(surface, start, held)
            case 1:
                user.drag(surface, start, end)
            case 2:
                user.scroll(surface, start, int(rng.integers(-3, 4)), held)
            case 3 if len(spots):
                user.click(window.viewer.main, user.find(int(rng.choice(spots))), held)
            case kind:
                user.command(
                    str(
                        rng.choice(
                            [
                                name
                                for name in (edits if kind % 2 else names)
                                if window.commands[name].isEnabled()
                            ]
                        )
                    )
                )
        for error in user.errors():
            assert "Traceback" not in error, error
        for dialog in window.findChildren(QDialog):
            if dialog.isVisible():
                dialog.reject()
                user.turn_to(window)
        user.wait()


def test_fumbling_breaks_nothing_and_can_all_be_undone(user, truth):
    user.open(truth)
    fumble(user, seed=0, steps=60)
    assert user.workspace.session.undo_name
    user.turn_to(user.window)
    for _ in range(60):
        user.press("Ctrl+Z")
    assert not user.workspace.session.undo_name
    assert link_pairs(user.lineage) == link_pairs(api.load(truth).lineage)
