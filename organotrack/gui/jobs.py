"""Work that runs beside the window."""

import threading
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QObject, Signal

from organotrack.pipeline.worker import return_memory
from organotrack.progress import Progress


class Cancelled(Exception):
    """Raised inside a job, from its progress report."""


class Job(QObject):
    """Runs `work(progress)` in a thread, then calls `then(result, error)` in the window's own."""

    progressed = Signal(str, int, int)
    _ended = Signal()

    def __init__(
        self,
        parent: QObject,
        work: Callable[[Progress], Any],
        then: Callable[[Any, Exception | None], None],
    ) -> None:
        super().__init__(parent)
        self._work, self._then = work, then
        self._outcome: tuple[Any, Exception | None] | None = None
        self._cancelled = threading.Event()
        self._thread = threading.Thread(target=self._run, name="job")
        self._ended.connect(self.finish)

    def start(self) -> None:
        self._thread.start()

    def cancel(self) -> None:
        self._cancelled.set()

    def finish(self) -> None:
        """Wait for the work to end, and deliver its outcome."""
        self._thread.join()
        if self._outcome:
            outcome, self._outcome = self._outcome, None
            self.deleteLater()
            self._then(*outcome)

    def _report(self, step: str, done: int, total: int) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        self.progressed.emit(step, done, total)

    def _run(self) -> None:
        try:
            self._outcome = self._work(self._report), None
        except Exception as error:
            self._outcome = None, error
        return_memory()
        self._ended.emit()
