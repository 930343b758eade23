"""Another program's tracks into a new project, over the movie that is open, if one is."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from PySide6.QtWidgets import QInputDialog

from organotrack import api
from organotrack.gui import dialogs
from organotrack.gui.model import document as documents
from organotrack.gui.model.words import without_options
from organotrack.lineage.graph import MAX_FRAMES

if TYPE_CHECKING:
    from organotrack.gui.window import Window

last_import: WeakKeyDictionary[Window, tuple[Path, dict[str, object]]] = WeakKeyDictionary()
"""What each window last tried to import, and with which options."""


def import_tracks(window: Window, path: Path) -> None:
    workspace = window.workspace
    document, project = workspace.document, workspace.session.project
    source = project.source if document.movie else None
    if source and document.tracked:
        question = f"Were the tracks in {path.name} made on the movie that is open, {source.path.name}?"
        answers = ["Show them over it", "Import them without it"]
        if not (answer := dialogs.ask(window, question, answers)):
            return
        source = source if answer == answers[0] else None
    options: dict[str, object] = {}
    if source:
        options = {
            "movie": [source.path, *source.more],
            "axes": source.axes,
            "position": source.position,
            "channel": source.channel,
            "voxel_size": project.calibration.voxel_um,
            "interval": project.calibration.interval_min,
        }
        if not document.tracked:
            typed = window.tracking.options()
            options |= {
                name: typed[name]
                for name in ("voxel_size", "interval", "channel")
                if typed.get(name) is not None
            }
    _start(window, path, options)


def import_again(window: Window) -> None:
    path, options = last_import[window]
    question = "Which of the file's frames is the movie's first?"
    number, agreed = QInputDialog.getInt(window, "Import again", question, 0, -MAX_FRAMES, MAX_FRAMES)
    if agreed:
        _start(window, path, options | {"first_frame": number})


def _start(window: Window, path: Path, options: dict[str, object]) -> None:
    def show(imported: documents.Document) -> None:
        window.files.show(imported)
        notes = " ".join(imported.session.project.notes)
        answers: dict[str, Callable[[], object]] = {"OK": partial(window.notices.set, "import", None)}
        if "--first-frame" in notes:
            answers["First frame…"] = window.commands["import.again"].trigger
        window.notices.set("import", without_options(notes) or None, answers)

    last_import[window] = path, options
    work = partial(documents.make_draft, api.import_tracks, path, options)
    window.files.leave(lambda: window.workspace.start("Importing", work, show))
