"""Which frames of a growing folder are whole.

The folder is polled, since network shares send no events. A frame counts once its files have stayed the same
for a moment and can be decoded.
"""

import os
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from organotrack.errors import UserError
from organotrack.movie.combined import FolderMovie
from organotrack.movie.open import open_movie
from organotrack.project.document import Project, Source

POLL_S = 0.1
_LONGEST_POLL_S = 2.0
QUIET_S = 0.2
PATIENCE_S = 10.0
"""How long later frames wait for one that is missing or cannot be read."""
_AHEAD = 4
"""So many frames' files are looked at ahead of their turn."""
_RELISTED_S = 1.0
_LAST_FRAME_PATIENCE = 6
"""Times the usual, as the run ends with it."""

Stamp = tuple[tuple[int, int], ...]


class Rearranged(UserError):
    """The files that are there now make other frames than those that were tracked."""


@dataclass(frozen=True)
class Arrival:
    t: int
    name: str
    """Of one of its files."""
    pixels: np.ndarray
    checksum: int


@dataclass(frozen=True)
class Loss:
    t: int
    reason: str


class Folder:
    """The movie as far as it has been written."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.movie: FolderMovie | None = None
        self.problem: str | None = None
        """Why the folder makes no movie just now."""
        self.changed = time.monotonic()
        """When a file last came or grew."""
        self.pause_s = POLL_S
        """Until the next look; longer for a share that is slow to list."""
        self._names: set[str] | None = None
        self._holder = source.path
        """The folder that the files lie in, which may be a stage position's own."""
        self._listed = 0.0
        self._stamps: dict[int, tuple[Stamp | None, float]] = {}
        self._files: dict[int, list[Path]] = {}

    def refresh(self) -> None:
        source, now = self._source, time.monotonic()
        try:
            names = set(os.listdir(self._holder))  # noqa: PTH208 (names alone are quicker)
            self.pause_s = min(max(POLL_S, 4 * (time.monotonic() - now)), _LONGEST_POLL_S)
        except OSError as error:
            self.close()
            self.problem = f"Cannot read {source.path}: {(error.strerror or str(error)).lower()}."
            return
        if names != self._names:
            self.changed = now
        elif self.movie or now - self._listed < min(_RELISTED_S, PATIENCE_S):
            return
        self.close()
        self._names, self._listed = names, now
        try:
            movie = open_movie(source.path, source.axes, source.position, lenient=True)
        except UserError as error:
            self.problem = str(error)
            return
        if not isinstance(movie, FolderMovie):
            movie.close()
            self.problem = f"{source.path} does not hold a file for each frame, so it cannot be followed."
            return
        self.movie, self.problem, self._holder = movie, None, next(iter(movie.files.values())).parent
        self.use_channel(source.channel)

    def use_channel(self, channel: int | None) -> None:
        """Only this channel's files are waited for: another may be recorded less often."""
        assert self.movie is not None
        files = self.movie.files
        in_each = self.movie.shape.c // (max(c for _, c, _ in files) + 1)
        self._planes, self._files = max(z for _, _, z in files) + 1, {}
        for (t, c, _), path in sorted(files.items()):
            if c == (channel or 0) // in_each:
                self._files.setdefault(t, []).append(path)

    def files(self, t: int) -> list[Path]:
        return self._files.get(t, []) if self.movie else []

    def is_past(self, t: int) -> bool:
        """Whether a later frame's files have begun to come."""
        return self.movie is not None and self.movie.shape.t > t + 1

    def stamp(self, t: int) -> tuple[Stamp | None, float]:
        """The sizes and times of a frame's files, None unless all are there, and for how long they have been so."""
        now, stamp = time.monotonic(), None
        if self.files(t) and len(self.files(t)) == self._planes:
            try:
                stamp = tuple((stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, self.files(t)))
            except OSError:
                stamp = None
        if t not in self._stamps or self._stamps[t][0] != stamp:
            self.changed = now if stamp else self.changed
            self._stamps[t] = stamp, now
        return stamp, now - self._stamps[t][1]

    def read(self, t: int, channel: int) -> Arrival:
        assert self.movie is not None
        try:
            pixels = self.movie.frame(t, channel)
        finally:
            self.movie.close()  # an open file would be read as it was, and on Windows could not be replaced
        return Arrival(t, self.files(t)[0].name, pixels, zlib.crc32(np.ascontiguousarray(pixels).data))

    def close(self) -> None:
        if self.movie:
            self.movie.close()
        self.movie = None


class Watcher:
    """Hands out a project's frames in order, and those again that come late or change."""

    def __init__(self, source: Source) -> None:
        self.folder, self._channel = Folder(source), source.channel
        self._tried: dict[int, tuple[Stamp, str]] = {}
        """The files as they were when last read, and why that failed."""
        self._blocked: tuple[int, float] | None = None
        self._unfitting: float | None = None

    def look(self, project: Project, until: int | None, hurry: bool = False) -> Arrival | Loss | None:
        """With `hurry`, nothing more is expected of the microscope."""
        live, folder = project.live, self.folder
        assert live is not None
        folder.refresh()
        if not folder.movie or not self._fits(project, hurry):
            return None
        for t in sorted({*live.lost, *live.recent}):
            if (arrival := self._take(t)) and (t in live.lost or arrival.checksum != live.recent[t][1]):
                return arrival
        t = live.stop
        if until is not None and t >= until:
            return None
        if t in project.area.bad_frames and t < folder.movie.shape.t:
            return Loss(t, "")
        for later in range(t + 1, t + _AHEAD):
            folder.stamp(later)
        return self._take(t) or self._give_up(t, until, hurry)

    def is_waiting(self, project: Project) -> bool:
        """Whether the folder has files of frames that are neither taken nor given up."""
        assert project.live is not None
        return self.folder.is_past(project.live.stop - 1)

    def forget(self, t: int) -> None:
        """Hand this frame out again."""
        del self._tried[t]

    def _take(self, t: int) -> Arrival | None:
        stamp, quiet_s = self.folder.stamp(t)
        if stamp is None or quiet_s < QUIET_S or (t in self._tried and self._tried[t][0] == stamp):
            return None
        try:
            arrival = self.folder.read(t, self._channel)
        except UserError as error:
            # A file that another program holds, or a share that drops out, fails without any change in the file.
            self._tried[t] = () if isinstance(error.__cause__, OSError) else stamp, str(error)
            return None
        if self.folder.stamp(t)[0] != stamp:
            return None
        self._tried[t] = stamp, ""
        return arrival

    def _give_up(self, t: int, until: int | None, hurry: bool) -> Loss | None:
        assert self.folder.movie is not None
        frames, now, (stamp, quiet_s) = self.folder.movie.shape.t, time.monotonic(), self.folder.stamp(t)
        passed = frames > t + 1
        if not passed and not (frames > t and (hurry or t + 1 == until)):
            return None
        if self._blocked is None or self._blocked[0] != t:
            self._blocked = t, now
        patience = QUIET_S * 2 if hurry else PATIENCE_S * (1 if passed else _LAST_FRAME_PATIENCE)
        if min(quiet_s, now - self._blocked[1]) < patience:
            return None
        if stamp is None:
            self._blocked = t + 1, self._blocked[1]  # a run of missing frames is waited for once
            return Loss(t, "A file of it is missing.")
        return Loss(t, self._tried[t][1]) if t in self._tried else None

    def _fits(self, project: Project, hurry: bool) -> bool:
        """A frame whose files are still coming can make the folder look different for a moment."""
        movie, live, shape = self.folder.movie, project.live, project.shape
        assert movie is not None and live is not None and shape is not None
        fits = (movie.shape.c, movie.shape.zyx) == (shape.c, shape.zyx) and all(
            [file.name for file in self.folder.files(t)[:1]] == [name] for t, (name, _) in live.recent.items()
        )
        self._unfitting = None if fits else self._unfitting or time.monotonic()
        if self._unfitting and (hurry or time.monotonic() - self._unfitting > PATIENCE_S):
            assert project.source is not None
            raise Rearranged(
                f"The files in {project.source.path} no longer make the frames that were tracked, as earlier ones "
                "have come or gone; track it anew (--overwrite)."
            )
        return fits
