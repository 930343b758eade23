"""Following an acquisition without a window."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from organotrack.errors import UserError
from organotrack.files import require_new_file
from organotrack.pipeline.carry import has_manual_work, require_no_manual_work
from organotrack.pipeline.live.follower import Follower, Report
from organotrack.pipeline.live.intake import begin
from organotrack.pipeline.live.watch import Rearranged
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.track import other_choices
from organotrack.project.advance import Advance
from organotrack.project.document import Project
from organotrack.project.journal import Journal
from organotrack.project.lock import ProjectLock
from organotrack.project.store import (
    load_with_fingerprint,
    remove_partial_saves,
    require_project_name,
    save_project,
)

_EARLY_FRAMES = 10


@dataclass
class _Ledger:
    """A session without its checker and its history, which would grow with the movie."""

    project: Project
    path: Path | None
    journal: Journal

    def advance(self, advance: Advance) -> None:
        self.journal.append(advance)


def follow_folder(
    folder: Path,
    path: Path,
    options: TrackOptions,
    idle_min: float | None,
    overwrite: bool,
    report: Callable[[Report], object],
) -> Project:
    """Track into the project at `path`, or go on with it."""
    if idle_min is not None and not idle_min > 0:
        raise UserError("The idle time must be above 0 minutes.")
    require_new_file(path, overwrite=True)
    require_project_name(path)
    with closing(ProjectLock.exclusive(path)), _interruption() as should_stop:
        if overwrite and path.exists():
            require_no_manual_work(path)
        return _follow(folder, path.absolute(), options, idle_min, overwrite, report, should_stop)


@contextmanager
def _interruption() -> Iterator[Callable[[], bool]]:
    """Gives whether Ctrl+C was pressed, or the system asked for the end. A second time, it acts as usual."""
    in_main = threading.current_thread() is threading.main_thread()
    usual = {kind: signal.getsignal(kind) for kind in (signal.SIGINT, signal.SIGTERM) if in_main}
    asked: list[object] = []

    def restore(*cause: object) -> None:
        asked.extend(cause)
        for kind, handler in usual.items():
            signal.signal(kind, signal.SIG_DFL if handler is None else handler)

    for kind in usual:
        signal.signal(kind, restore)
    try:
        yield lambda: bool(asked)
    finally:
        restore()


def _follow(
    folder: Path,
    path: Path,
    options: TrackOptions,
    idle_min: float | None,
    overwrite: bool,
    report: Callable[[Report], object],
    should_stop: Callable[[], bool],
) -> Project:
    said: set[str] = set()

    def waiting(text: str, *_: int) -> None:
        if should_stop():
            raise UserError("Stopped before any frame had come.")
        if text not in said:
            said.add(text)
            report(Report(f"{text}."))

    ledger = None if overwrite or not path.exists() else _resume(folder, path, options)
    while True:
        if ledger is None:
            project = begin(folder, options, idle_min, waiting)
            ledger = _Ledger(project, path, Journal(path, save_project(project, path)))
            ledger.journal.discard()
        with closing(Follower(ledger, options.frames[1], idle_min, report)) as follower:
            while not follower.ended:
                follower.wait()
                if should_stop() and not follower.stopping:
                    report(Report("Completing the project."))
                    follower.stop()
                follower.tick()
        save_project(ledger.project, path)
        ledger.journal.discard()
        if follower.error and may_start_over(ledger.project, follower.error):
            report(Report("Earlier files have come, so the frames are tracked from the start again."))
            ledger = None
        elif follower.error:
            raise follower.error
        else:
            return ledger.project


def may_start_over(project: Project, error: UserError) -> bool:
    """The first few files can show wrongly where the numbering starts, or what it counts."""
    early = len(project.frames) <= _EARLY_FRAMES
    return isinstance(error, Rearranged) and early and not has_manual_work(project.lineage)


def _resume(folder: Path, path: Path, options: TrackOptions) -> _Ledger:
    project, fingerprint = load_with_fingerprint(path)
    other = other_choices(project, folder, options)
    if not project.live or "images" in other:
        require_new_file(path)
    assert project.live is not None
    if other := other + ["first frame"] * ((options.frames[0] or 0) != project.live.start):
        raise UserError(
            f"This command differs in its {' and '.join(other)} from the one that began {path}; "
            "repeat that one to go on, or start again (--overwrite)."
        )
    remove_partial_saves(path)
    journal = Journal(path, fingerprint)
    journal.replay(project)
    return _Ledger(project, path, journal)
