"""Another program's tracks into a new project, over the movie that is open, if one is."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from organotrack import api
from organotrack.gui import dialogs
from organotrack.gui.model import document as documents
from organotrack.gui.model.words import without_options

if TYPE_CHECKING:
    from organotrack.gui.window import Window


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

    def show(imported: documents.Document) -> None:
        window.files.show(imported)
        window.tell("import", without_options(" ".join(imported.session.project.notes)) or None)

    work = partial(documents.make_draft, api.import_tracks, path, options)
    window.files.leave(lambda: workspace.start("Importing", work, show))
