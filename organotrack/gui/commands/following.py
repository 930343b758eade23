"""Following a running acquisition in the window, while its earlier frames are curated."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication

from organotrack.errors import UserError
from organotrack.gui import dialogs
from organotrack.gui.commands.table import Command
from organotrack.gui.model.document import Document, open_project
from organotrack.gui.model.tracking import begin_into
from organotrack.gui.model.words import without_options
from organotrack.pipeline.images import open_images
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.worker import in_process
from organotrack.progress import Progress
from organotrack.session.session import Change

if TYPE_CHECKING:
    from organotrack.gui.window import Window
    from organotrack.pipeline.live.follower import Follower, Report

_TICK_MS = 50
_TOPIC = "acquisition"


class Following(QObject):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window, self._workspace = window, window.workspace
        self._follower: Follower | None = None
        self._timer = QTimer(self, interval=_TICK_MS)
        self._timer.timeout.connect(self._tick)
        self._workspace.opened.connect(self._on_opened)
        self._workspace.edited.connect(self._on_edited)

    def command(self) -> Command:
        return Command(
            _TOPIC,
            "Follow acquisition…",
            "Track/1",
            lambda: self._stop() if self._follower else self._start(),
            enabled=lambda: not self._workspace.job and not (self._follower and self._follower.stopping),
            retitle=lambda: "Stop following the acquisition" if self._follower else "Follow acquisition…",
        )

    def _start(self) -> None:
        """Go on with a project that was followed before; else begin with the open folder, or ask for one."""
        window, document, project = self._window, self._workspace.document, self._workspace.session.project
        if project.live and not document.session.read_only:
            self._follow(project.live.until if project.live.stop < (project.live.until or 0) else None)
        elif project.source and not document.tracked and project.source.path.is_dir():
            options = TrackOptions(**window.tracking.options())
            first, stop = options.frames
            frames = first, None if stop == document.frames.stop else stop
            self._begin(project.source.path, replace(options, frames=frames))
        elif folder := dialogs.pick_folder(window, "The folder that the microscope writes to"):
            window.files.leave(partial(self._begin, folder, TrackOptions()))

    def _begin(self, folder: Path, options: TrackOptions) -> None:
        picked = dialogs.pick_new(
            self._window, "Save the project as it grows", folder.with_name(folder.name + ".json"), ".json"
        )
        if picked is None:
            return
        painting = self._workspace.session.project.painting
        given = {"options": options, "painting": None if self._workspace.document.tracked else painting}

        def begin(progress: Progress) -> Document:
            in_process(begin_into, folder, *picked, progress=progress, **given)
            return open_project(picked[0])

        def follow(document: Document) -> None:
            self._window.files.show(document)
            self._follow(options.frames[1])

        self._workspace.start("Waiting for the first frames", begin, follow)

    def _follow(self, until: int | None) -> None:
        from organotrack.pipeline.live.follower import Follower

        self._session = self._workspace.session
        self._follower = Follower(self._session, until, None, self._on_report)
        self._workspace.following, self._was_empty = True, not len(self._session.lineage.spots)
        self._say("Waiting for the next frame.")
        self._timer.start()

    def _stop(self) -> None:
        if self._follower:
            self._follower.stop()
            self._window.notices.set(_TOPIC, "Completing the project…")
            self._window.commands.refresh()

    def _tick(self) -> None:
        """Not under a job, which relies on the project, nor under a drag, which holds its spots."""
        follower, workspace = self._follower, self._workspace
        if not follower or workspace.job or QApplication.mouseButtons() != Qt.MouseButton.NoButton:
            return
        try:
            follower.tick()
        except Exception as error:
            self._end("Following has stopped; the frames so far are kept.")
            workspace.failed.emit(error)
            return
        if follower.ended:
            why = without_options(str(follower.error)) if follower.error else ""
            self._end(f"Following has ended. {why}".strip())
            workspace.attempt(self._window.files.save)

    def _end(self, text: str | None) -> None:
        assert self._follower is not None
        self._timer.stop()
        self._follower.close()
        self._follower, self._workspace.following = None, False
        self._window.tell(_TOPIC, text)
        self._workspace.status_changed.emit()

    def _say(self, text: str) -> None:
        source = self._session.project.source
        assert source is not None and self._follower is not None
        if not self._follower.stopping:
            self._window.notices.set(_TOPIC, f"Following {source.path.name}. {text}", {"Stop": self._stop})

    def _on_report(self, report: Report) -> None:
        workspace, text = self._workspace, without_options(report.text)
        if report.t is None:
            self._window.tell("trouble", text)
            self._reopen(changed=True)
            return
        self._say(text)
        if self._was_empty and len(workspace.lineage.spots):
            self._was_empty = False
            workspace.focus_on_nuclei()
            workspace.go(report.t)
        if not workspace.spots and not workspace.link:
            before = (
                t for t in range(report.t - 1, -1, -1) if t not in self._session.project.area.bad_frames
            )
            if workspace.t >= next(before, 0):
                workspace.go(report.t)

    def _on_edited(self, change: Change) -> None:
        if self._follower and "live" not in change.fields:
            self._follower.notice_edit(change.spots)
        elif self._follower and "shape" in change.fields:
            self._reopen(changed=False)

    def _reopen(self, changed: bool) -> None:
        with suppress(UserError):  # the share has dropped out; the next frame tries again
            self._workspace.use_movie(open_images(self._session.project), changed)

    def _on_opened(self) -> None:
        if self._follower and self._workspace.session is not self._session:
            self._end(None)
