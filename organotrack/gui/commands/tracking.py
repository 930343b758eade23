"""Tracking a movie, previewing its nuclei, and linking a project again."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from organotrack.gui.commands.following import Following
from organotrack.gui.commands.table import Command
from organotrack.gui.model.document import Document, detached, make_draft
from organotrack.gui.model.tracking import track_into
from organotrack.gui.workspace import Workspace
from organotrack.lineage.edits import Edit
from organotrack.pipeline.linking import EVERYTHING, RelinkScope, plan_relink
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.worker import in_process
from organotrack.progress import Progress
from organotrack.session.session import Session

if TYPE_CHECKING:
    from organotrack.gui.window import Window


def commands(window: Window) -> Iterator[Command]:
    workspace, panel = window.workspace, window.tracking

    def bare() -> bool:
        return not workspace.job and workspace.document.movie is not None and not workspace.document.tracked

    def editable() -> bool:
        return workspace.editable

    yield Command(
        "track",
        "Track the movie",
        "Track/1",
        partial(_track, window),
        ("Ctrl+T",),
        "play-circle-outline",
        bare,
        button="Track",
    )
    yield Command(
        "preview",
        "Preview the nuclei in this frame",
        "Track/1",
        partial(_preview, window),
        ("Ctrl+P",),
        enabled=bare,
    )
    yield (acquisition := Following(window).command())
    panel.add_button("live", window.commands[acquisition.name], "Follow acquisition…")
    yield Command(
        "relink.nearby", "Re-link around the selected spot", "Track/2",
        lambda: _relink(workspace, RelinkScope(around=workspace.spot)), ("R",),
        enabled=lambda: workspace.editable and workspace.spot is not None, context=True,
    )  # fmt: skip
    yield Command(
        "relink.frames", "Re-link the frames chosen in the Tracking panel", "Track/2",
        lambda: _relink(workspace, RelinkScope(frames=panel.relinked_frames())), enabled=editable,
    )  # fmt: skip
    yield Command(
        "relink.all",
        "Re-link everything",
        "Track/2",
        partial(_relink, workspace, EVERYTHING),
        enabled=editable,
    )
    yield Command(
        "retrack", "Track again with other settings, in a new window", "Track/3", partial(_retrack, window),
        enabled=lambda: workspace.document.tracked and workspace.document.movie,
    )  # fmt: skip


def _track(window: Window) -> None:
    source = window.workspace.session.project.source
    assert source is not None
    panel = window.tracking
    # A copy, as its own window may go on editing it.
    old = deepcopy(detached(panel.earlier)) if panel.earlier and panel.carry.isChecked() else None
    given = {"old": old, "painting": window.workspace.session.project.painting}
    work = partial(make_draft, track_into, source.path, panel.options() | given)
    window.workspace.start("Tracking", work, window.files.show)


def _preview(window: Window) -> None:
    workspace, options = window.workspace, TrackOptions(**window.tracking.options())
    movie, source, t = workspace.document.movie, workspace.session.project.source, workspace.t
    painting = workspace.session.project.painting

    def detect(progress: Progress) -> Document:
        from organotrack.pipeline.track import detect_movie

        assert movie is not None and source is not None
        area = msgspec.structs.replace(options.area, bad_frames=frozenset())
        found = detect_movie(movie, replace(options, frames=(t, t + 1), area=area), progress, source.path)
        return Document(Session(replace(found, area=options.area, painting=painting)), movie)

    workspace.start("The preview", detect, partial(workspace.show, keep_view=True))


def _relink(workspace: Workspace, scope: RelinkScope) -> None:
    def include(session: Session, edit: Edit) -> None:
        before = len(session.checker.queue)
        with session.edit(edit.name, refresh=False) as editor:
            editor.include(edit)
        workspace.said.emit(
            f"Re-linked, keeping your corrections. Warnings: {before:,} before, {len(session.checker.queue):,} now."
        )

    if scope.around is not None:  # over before a worker process would have started
        QApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
        try:
            workspace.edit(lambda session: include(session, plan_relink(session.project, scope)))
        finally:
            QApplication.restoreOverrideCursor()
        return
    copy = detached(workspace.session.project)
    workspace.start(
        "Re-linking",
        lambda progress: in_process(plan_relink, copy, scope, progress=progress),
        partial(workspace.edit, include),
    )


def _retrack(window: Window) -> None:
    """The open project stays as it is, with all its manual work."""
    project = window.workspace.session.project
    assert project.source is not None
    window.another().files.open_movie_of(project)
