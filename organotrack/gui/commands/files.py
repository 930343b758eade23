"""Opening, saving, importing and exporting, without ever losing an edit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from organotrack import api
from organotrack.errors import UserError
from organotrack.formats.registry import FORMATS, Format
from organotrack.gui import dialogs, preferences
from organotrack.gui.commands.table import Command
from organotrack.gui.model import document as documents
from organotrack.gui.model.document import Document
from organotrack.gui.model.worker import in_process
from organotrack.movie.axes import AmbiguousAxes
from organotrack.movie.open import IMAGE_SUFFIXES
from organotrack.project.document import Project
from organotrack.project.home import home_folder, is_draft
from organotrack.session.session import Session

if TYPE_CHECKING:
    from organotrack.gui.window import Window

_IMAGES = " ".join(f"*{suffix}" for suffix in IMAGE_SUFFIXES)
_TABLES = (".csv", ".tsv", ".txt")


class Files:
    def __init__(self, window: Window) -> None:
        self._window, self._workspace = window, window.workspace

    def commands(self) -> Iterator[Command]:
        window, workspace = self._window, self._workspace

        def idle() -> bool:
            return not workspace.job

        def tracked() -> bool:
            return idle() and workspace.document.tracked

        def picking(
            use: Callable[[Path], object], title: str, kinds: str | None = None
        ) -> Callable[[], object]:
            """`kinds` of file, or else a folder."""
            return lambda: (
                (
                    path := dialogs.pick_file(window, title, kinds)
                    if kinds
                    else dialogs.pick_folder(window, title)
                )
                and use(path)
            )

        open_file = picking(
            self.open, "Open a movie or a project", f"Movies and projects ({_IMAGES} *.json);;All files (*)"
        )
        yield Command(
            "open",
            "Open a movie or a project…",
            "File/1",
            open_file,
            ("Ctrl+O",),
            "folder-open-outline",
            idle,
        )
        yield Command(
            "open_folder",
            "Open a folder of images…",
            "File/1",
            picking(self.open, "Open a folder of images"),
            ("Ctrl+Shift+O",),
            enabled=idle,
        )
        yield Command("demo", "Try the demo", "File/1", lambda: self.leave(self._demo), enabled=idle)
        yield Command("save", "Save", "File/2", self.save, ("Ctrl+S",), "content-save-outline", tracked)
        yield Command(
            "save_as",
            "Save as…",
            "File/2",
            partial(self.save, rename=True),
            ("Ctrl+Shift+S",),
            enabled=tracked,
        )
        tables = f"Tables ({' '.join('*' + suffix for suffix in _TABLES)})"
        yield Command(
            "import.csv",
            "Table of spots (CSV)…",
            "File/3/Import tracks",
            picking(self.import_tracks, "Import a table of spots", tables),
            enabled=idle,
        )
        yield Command(
            "import.ctc",
            "Cell Tracking Challenge…",
            "File/3/Import tracks",
            picking(self.import_tracks, "Import a folder of masks and tracks"),
            enabled=idle,
        )
        for each in FORMATS:
            yield Command(
                f"export.{each.name}",
                f"{each.title}…",
                "File/3/Export",
                partial(self._export, each),
                enabled=tracked,
            )
        for name, title, kinds in (("file", "A file…", f"Movies ({_IMAGES})"), ("folder", "A folder…", None)):
            yield Command(
                f"locate.{name}", title, "File/3/Locate the images",
                picking(self.locate, "Where are the images now?", kinds),
                enabled=lambda: tracked() and workspace.session.project.source,
            )  # fmt: skip
        yield Command(
            "close",
            "Close the project",
            "File/4",
            self.close,
            ("Ctrl+W",),
            enabled=lambda: idle() and window.is_open,
        )
        yield Command("quit", "Close the window", "File/4", window.close, ("Ctrl+Q",))

    def open(self, path: Path) -> None:
        """A project, a movie, or a table of tracks."""
        current = self._workspace.session.path
        if current and current.resolve() == path.resolve():
            self._workspace.said.emit(f"{path.name} is open already.")
        elif path.suffix.lower() in _TABLES:
            self.import_tracks(path)
        elif api.is_project(path):
            self.leave(
                lambda: self._workspace.start(
                    "Opening", lambda _: documents.open_project(path), self.show, False
                )
            )
        else:
            self.leave(partial(self.open_movie, path))

    def open_dropped(self, paths: list[Path]) -> None:
        if len(paths) != 1:
            raise UserError("Drop one movie or project; for a movie in many files, drop their folder.")
        self.open(paths[0])

    def reopen_movie(self, axes: str) -> None:
        source = self._workspace.session.project.source
        assert source is not None
        self.open_movie(source.path, axes)

    def open_movie(self, path: Path, axes: str | None = None, like: Project | None = None) -> None:
        """Show a bare movie. If its axes are unclear, it is shown one way and the tracking panel asks."""
        panel = self._window.tracking
        choices = [panel.axes.itemData(n) for n in range(panel.axes.count())] if axes and not like else []

        def read(_: object) -> Document:
            try:
                return documents.open_bare_movie(path, axes)
            except AmbiguousAxes as error:
                choices[:] = error.choices
                return documents.open_bare_movie(path, choices[0])

        def show(document: Document) -> None:
            project = document.session.project
            project.area = like.area if like else project.area
            self.show(document)
            panel.fill(like)
            panel.offer_axes(choices, project.source.axes if project.source else None)
            if choices and not axes:
                self._window.notices.set(
                    "axes",
                    "The file does not say what its images are; check “Images are” before you track.",
                )

        self._workspace.start("Opening", read, show, can_stop=False)

    def show(self, document: Document) -> None:
        """In place of the open document, which `leave` has dealt with."""
        before, project = self._workspace.session, document.session.project
        self._workspace.show(document)
        before.close()
        path = document.session.path or (project.source and project.source.path)
        if path and not is_draft(path):
            preferences.remember(path)

    def close(self) -> None:
        self.leave(lambda: self.show(documents.no_document()))

    def leave(self, then: Callable[[], object]) -> None:
        """Go on once unsaved work has been saved, or knowingly let go."""
        workspace, session = self._workspace, self._workspace.session
        workspace.require_idle()
        workspace.settling.emit()
        draft = session.path is not None and is_draft(session.path)
        if session.path is None or session.read_only or not (draft or session.modified):
            then()
            return
        if draft:
            question = (
                f"Save the tracks of “{session.path.stem}”? Kept for later, they wait on the welcome screen."
            )
            answers = ["Save…", *["Keep for later"] * (not session.journal_error), "Discard the tracks"]
        else:
            question, answers = f"Save the changes to {session.path.name}?", ["Save", "Discard the changes"]
        answer = dialogs.ask(self._window, question, answers)
        if answer == answers[0]:
            self.save(then=then)
        elif answer:
            workspace.show(documents.no_document())
            session.close(discard=answer == answers[-1])
            self._window.welcome.refresh()
            then()

    def save(self, rename: bool = False, then: Callable[[], object] | None = None) -> None:
        session, target, overwrite = self._workspace.session, None, False
        assert session.path is not None
        if rename or session.read_only or is_draft(session.path):
            picked = dialogs.pick_new(self._window, "Save the project", self._beside(".json"), ".json")
            if picked is None:
                return
            target, overwrite = picked

        def saved(_: None) -> None:
            assert session.path is not None
            preferences.remember(session.path)
            self._workspace.said.emit(f"Saved as {session.path}")
            if then:
                then()

        self._workspace.start("Saving", lambda _: session.save(target, overwrite), saved, can_stop=False)

    def revert(self) -> None:
        """Undo all that was recovered; it can be redone."""
        while self._workspace.session.undo_name:
            self._workspace.edit(Session.undo)

    def import_tracks(self, path: Path) -> None:
        """Into a new project, over the movie that is open, if one is."""
        document, project = self._workspace.document, self._workspace.session.project
        options: dict[str, object] = {}
        over_movie = document.movie is not None
        if over_movie and document.tracked and project.source:
            question = (
                f"Were the tracks in {path.name} made on the movie that is open, {project.source.path.name}?"
            )
            answers = ["Show them over it", "Import them without images"]
            if not (answer := dialogs.ask(self._window, question, answers)):
                return
            over_movie = answer == answers[0]
        if over_movie and project.source:
            options = {
                "movie": project.source.path,
                "axes": project.source.axes,
                "channel": project.source.channel,
            }
            chosen = {
                "voxel_size": project.calibration.voxel_um,
                "interval": project.calibration.interval_min,
            }
            if not document.tracked:
                chosen = self._window.tracking.options()
            options |= {
                name: chosen[name] for name in ("voxel_size", "interval", "channel") if name in chosen
            }
        work = partial(documents.make_draft, api.import_tracks, path, options)
        self.leave(lambda: self._workspace.start("Importing", work, self.show))

    def locate(self, path: Path) -> None:
        from organotrack.pipeline.images import open_images

        workspace, session = self._workspace, self._workspace.session
        assert session.project.source is not None
        source = replace(session.project.source, path=path.absolute())
        movie = open_images(replace(session.project, source=source))
        session.project.source = source
        workspace.show(Document(session, movie))

    def _export(self, kind: Format) -> None:
        suggestion = self._beside(kind.suffix or f"-{kind.name}")
        if not (picked := dialogs.pick_new(self._window, f"Export: {kind.title}", suggestion, kind.suffix)):
            return
        (path, overwrite), project = picked, self._workspace.session.project

        def done(notes: list[str]) -> None:
            self._workspace.said.emit(f"Exported to {path}")
            self._window.tell("export", " ".join([f"Exported to {path}.", *notes]) if notes else None)

        self._workspace.start(
            "Exporting",
            lambda progress: api.export(project, path, kind.name, overwrite=overwrite, progress=progress),
            done,
        )

    def _demo(self) -> None:
        folder = next(path for n in count(1) if not (path := home_folder() / "demos" / str(n)).exists())
        self._workspace.start(
            "Making the demo",
            lambda progress: documents.open_project(in_process(api.demo, folder, progress=progress)),
            self.show,
        )

    def _beside(self, ending: str) -> Path:
        """A name to suggest: beside the project or, for a draft, beside its movie."""
        path, source = self._workspace.session.path, self._workspace.session.project.source
        if path is None:
            raise UserError("Track the movie first.")
        folder = (
            (source.path.parent if source else Path(preferences.folder())) if is_draft(path) else path.parent
        )
        return folder / (path.stem + ending)
