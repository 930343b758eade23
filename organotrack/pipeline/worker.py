"""Long work in a process of its own: the solver holds Python's lock, and only a process can be stopped."""

import ctypes
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from types import ModuleType
from typing import Any, TypeVar

from organotrack.errors import UserError
from organotrack.progress import Progress, silent

Result = TypeVar("Result")

OUT_OF_MEMORY = "There is not enough memory; try fewer frames or a crop."
_STARTING = threading.Lock()


class WorkerDied(UserError):
    def __init__(self) -> None:
        super().__init__(
            "The work stopped without a result, most likely for lack of memory; try fewer frames or a crop."
        )


class Worker:
    """A process that does one piece of work after another, and ends with the process that started it."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._scratch = tempfile.TemporaryDirectory(prefix="organotrack-", ignore_cleanup_errors=True)
        self._process = context.Process(target=_serve, args=(theirs, self._scratch.name), daemon=True)
        with _without_main():
            self._process.start()
        theirs.close()

    def run(
        self,
        work: Callable[..., Result],
        *arguments: object,
        progress: Progress | None = None,
        **options: object,
    ) -> Result:
        """`work(*arguments, **options)`; with `progress`, the work is given one too, which leads there."""
        try:
            self._pipe.send((work, arguments, options, progress is not None))
            kind, value = "progress", ("", 0, 0)
            while kind == "progress":
                (progress or silent)(*value)
                if self._pipe.poll(0.05):
                    kind, value = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise WorkerDied from None
        if kind == "result":
            return value  # type: ignore[return-value]
        raise UserError(value) if kind == "refused" else RuntimeError(value)

    def kill(self) -> None:
        """From any thread. Work under way raises `WorkerDied`."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.join()
        self._pipe.close()
        self._scratch.cleanup()


def in_process(
    work: Callable[..., Result], *arguments: object, progress: Progress, **options: object
) -> Result:
    """`work(*arguments, progress=..., **options)`. An exception raised by `progress` ends the process."""
    with closing(Worker()) as worker:
        return worker.run(work, *arguments, progress=progress, **options)


def without_result(work: Callable[..., object], *arguments: object, **options: object) -> None:
    """For work that writes a file, and whose result is too large to send back."""
    work(*arguments, **options)


def return_memory() -> None:
    """The GNU C library keeps what a thread has freed: hundreds of megabytes after a large open or save."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@contextmanager
def _without_main() -> Iterator[None]:
    """A new process would first run the user's script again, unless that guards against it."""
    with _STARTING:
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            yield
        finally:
            sys.modules["__main__"] = main


def _serve(pipe: Any, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # what Ctrl+C means is for the parent to say
    tempfile.tempdir = scratch  # so that a stopped process leaves nothing behind
    watch = threading.Thread(target=_end_with_parent, args=(scratch,), daemon=True)
    watch.start()
    try:
        while True:
            pipe.send(_outcome(pipe))
    except ConnectionError:
        watch.join()


def _outcome(pipe: Any) -> tuple[str, object]:
    try:
        work, arguments, options, reports = pipe.recv()
        if reports:
            options["progress"] = lambda *report: pipe.send(("progress", report))
        return "result", work(*arguments, **options)
    except UserError as error:
        return "refused", str(error)
    except MemoryError:
        return "refused", OUT_OF_MEMORY
    except Exception:
        return "failed", traceback.format_exc()


def _end_with_parent(scratch: str) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)
