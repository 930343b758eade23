"""Following an acquisition without a window."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from organotrack.errors import UserError
from organotrack.files import require_new_file
from organotrack.pipeline.carry import has_manual_work
from organotrack.pipeline.live.follower import Follower, Report
from organotrack.pipeline.live.intake import begin
from organotrack.pipeline.live.watch import Rearranged
from organotrack.pipeline.options import TrackOptions, crop_box
from organotrack.pipeline.track import view_box
from organotrack.project.advance import Advance
from organotrack.project.document import Project
from organotrack.project.journal import Journal
from organotrack.project.store import load_with_fingerprint, remove_partial_saves, save_project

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
    should_stop: Callable[[], bool],
) -> Project:
    """Track into the project at `path`, or go on with it. The caller holds its lock."""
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
                if should_stop():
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
    source, shape, live = project.source, project.shape, project.live
    if not (live and source and shape) or source.path.resolve() != folder.resolve():
        require_new_file(path)
    assert live and source and shape
    calibration = project.calibration.given(options.voxel_size, options.interval, shape.z > 1)
    alike = {
        "settings": options.settings == project.settings,
        "calibration": calibration == project.calibration,
        "channel": options.channel in (None, source.channel),
        "axes": options.axes in (None, source.axes),
        "position": (options.position or 0) == (source.position or 0),
        "first frame": (options.frames[0] or 0) == live.start,
        "crop": crop_box(options.crop, shape) == view_box(project),
    }
    if other := [name for name, same in alike.items() if not same]:
        raise UserError(
            f"This command differs in its {' and '.join(other)} from the one that began {path}; "
            "repeat that one to go on, or start again (--overwrite)."
        )
    remove_partial_saves(path)
    journal = Journal(path, fingerprint)
    journal.replay(project)
    return _Ledger(project, path, journal)
