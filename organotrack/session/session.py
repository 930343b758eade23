"""An open project. Each edit goes the same way: probabilities, re-check, journal, listeners."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from organotrack.check.limits import Limits
from organotrack.errors import UserError
from organotrack.files import require_new_file
from organotrack.lineage.edits import Edit, Editor
from organotrack.lineage.graph import Lineage
from organotrack.link.refresh import refresh_probabilities
from organotrack.project.document import Project, Source
from organotrack.project.home import is_draft
from organotrack.project.journal import Journal, Step
from organotrack.project.lock import ProjectLock
from organotrack.project.soundness import require_sound
from organotrack.project.store import load_with_fingerprint, require_project_name, save_project


@dataclass(frozen=True)
class Change:
    """What an edit, an undo or a redo did."""

    name: str
    spots: np.ndarray
    """The spots, removed ones too, that changed or whose links or warnings may have."""
    changes_shape: bool
    """Whether tracks and trees may have changed."""


class Session:
    def __init__(self, project: Project) -> None:
        """Edit a project that has no file yet. `Session.open` opens a file."""
        self.project = project
        self.checker = project.check()
        self.path: Path | None = None
        self.read_only = False
        """True if the file is open elsewhere. Saving under another name ends that."""
        self.recovered = 0
        """The number of unsaved edits that opening brought back from the journal."""
        self.journal_error: str | None = None
        """Why the latest edits are not on the disk, while that is so."""
        self.listeners: list[Callable[[Change], None]] = []
        self._done: list[Step] = []
        self._undone: list[Step] = []
        self._saved: tuple[Step | None, Source | None] | None = None
        self._journal: Journal | None = None
        self._lock: ProjectLock | None = None

    @classmethod
    def open(cls, path: Path | str) -> "Session":
        """Open a project along with any edits that a crash kept from being saved; each can be undone."""
        path = Path(path).absolute()
        lock = ProjectLock(path)
        try:
            project, fingerprint = load_with_fingerprint(path)
            journal = Journal(path, fingerprint)
            steps = [] if lock.held_elsewhere else _replay(journal, project)
        except BaseException:
            lock.close()
            raise
        session = cls(project)
        session.path, session.read_only, session._lock = path, lock.held_elsewhere, lock
        session._journal = None if lock.held_elsewhere else journal
        session._saved, session._done, session.recovered = (None, project.source), steps, len(steps)
        return session

    @property
    def lineage(self) -> Lineage:
        return self.project.lineage

    @property
    def modified(self) -> bool:
        if self._saved is None:
            return True
        step, source = self._saved
        return step is not self._latest() or source != self.project.source

    @property
    def undo_name(self) -> str | None:
        return self._done[-1].edit.name if self._done else None

    @property
    def redo_name(self) -> str | None:
        return self._undone[-1].edit.name if self._undone else None

    @contextmanager
    def edit(self, name: str, refresh: bool = True) -> Iterator[Editor]:
        """All that is done through the editor becomes one undo step; after an error, none of it stays."""
        self._require_writable()
        editor = Editor(self.lineage, name)
        try:
            yield editor
            if refresh and editor.edit.patches:
                refresh_probabilities(editor, editor.edit.touched_spots(self.lineage))
        except BaseException:
            editor.edit.inverse().apply(self.lineage)
            raise
        if editor.edit.patches:
            self._record(Step(editor.edit))

    def set_limits(self, limits: Limits) -> None:
        self._require_writable()
        try:
            limits = msgspec.convert(msgspec.to_builtins(limits), Limits)
        except msgspec.ValidationError as error:
            raise UserError(f"Those limits cannot be used: {error}.") from error
        if limits != self.project.limits:
            step = Step(Edit("Change the limits"), (self.project.limits, limits))
            step.apply(self.project)
            self._record(step)

    def undo(self) -> None:
        if self._done:
            self._undone.append(self._done.pop())
            self._run(self._undone[-1].inverse())

    def redo(self) -> None:
        if self._undone:
            self._done.append(self._undone.pop())
            self._run(self._done[-1])

    def save(self, path: Path | str | None = None, overwrite: bool = False) -> None:
        """Save in place, or under a new name. It may run in a thread, as long as nothing is edited meanwhile."""
        target = Path(path).absolute() if path else self.path
        if target is None:
            raise UserError("This project has no file yet; give a path to save it to.")
        if self.path and target.resolve() == self.path.resolve():
            self._require_writable()
            self._write(self.path)
            return
        require_new_file(target, overwrite)
        require_project_name(target)
        lock = ProjectLock.exclusive(target)
        try:
            self._write(target)
        except BaseException:
            lock.close()
            raise
        self._let_go(remove_draft=not self.read_only)
        self.path, self._lock, self.read_only = target, lock, False

    def close(self, discard: bool = False) -> None:
        """Unsaved edits stay in the journal and come back on opening, unless they are discarded."""
        if self._journal and (discard or not self.modified):
            self._journal.discard()
        self._let_go(remove_draft=discard and not self.read_only)
        self._journal = None

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, path: Path) -> None:
        fingerprint = save_project(self.project, path)
        if self._journal:
            self._journal.discard()
        self._journal, self.journal_error = Journal(path, fingerprint), None
        self._journal.discard()
        self._saved = (self._latest(), self.project.source)

    def _let_go(self, remove_draft: bool) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None
        if remove_draft and self.path and is_draft(self.path):
            folder = self.path.parent
            for entry in list(
                folder.iterdir()
            ):  # only the draft's own files: the user may have saved beside it
                if entry.name.startswith(self.path.name) or entry == self.path.with_suffix(".masks"):
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            if not any(folder.iterdir()):
                folder.rmdir()

    def _latest(self) -> Step | None:
        return self._done[-1] if self._done else None

    def _require_writable(self) -> None:
        if self.read_only:
            raise UserError(f"{self.path} is open elsewhere; save it under another name to edit it here.")

    def _run(self, step: Step) -> None:
        step.apply(self.project)
        self._announce(step)

    def _record(self, step: Step) -> None:
        self._done.append(step)
        self._undone.clear()
        self._announce(step)

    def _announce(self, step: Step) -> None:
        if self._journal:
            try:
                self._journal.append(step)
                self.journal_error = None
            except UserError as error:
                self.journal_error = str(error)
        if step.limits:
            self.checker = self.project.check()
            spots = self.lineage.spots.ids()
        else:
            spots = self.checker.update(step.edit.touched_spots(self.lineage))
        for listener in self.listeners:
            listener(Change(step.edit.name, spots, step.edit.changes_shape))


def _replay(journal: Journal, project: Project) -> list[Step]:
    try:
        steps = journal.read()
        for step in steps:
            step.apply(project)
        if steps:
            require_sound(project)
    except (ValueError, LookupError, OverflowError) as error:
        raise UserError(
            f"The unsaved edits in {journal.path} are damaged; move it away to open the last save."
        ) from error
    return steps
