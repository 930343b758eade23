"""Long work in a process of its own: the solver holds Python's lock, and only a process can be stopped."""

import multiprocessing
import tempfile
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from organotrack.errors import UserError
from organotrack.progress import Progress

Result = TypeVar("Result")

OUT_OF_MEMORY = "There is not enough memory; try fewer frames or a crop."


def in_process(
    work: Callable[..., Result], *arguments: object, progress: Progress, **options: object
) -> Result:
    """`work(*arguments, progress=..., **options)`. An exception raised by `progress` ends the process."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with tempfile.TemporaryDirectory(prefix="organotrack-", ignore_cleanup_errors=True) as scratch, ours:
        process = context.Process(target=_serve, args=(theirs, scratch), daemon=True)
        process.start()
        theirs.close()
        try:
            ours.send((work, arguments, options))
            kind, value = "progress", ("", 0, 0)
            while kind == "progress":
                progress(*value)
                if ours.poll(0.05):
                    kind, value = ours.recv()
        except (EOFError, ConnectionError):
            raise UserError(
                "The work stopped without a result, most likely for lack of memory; try fewer frames or a crop."
            ) from None
        finally:
            process.kill()
            process.join()
    if kind == "result":
        return value  # type: ignore[return-value]
    raise UserError(value) if kind == "refused" else RuntimeError(value)


def _serve(pipe: Any, scratch: str) -> None:
    tempfile.tempdir = scratch  # so that a stopped process leaves nothing behind
    try:
        work, arguments, options = pipe.recv()
        result = work(*arguments, progress=lambda *report: pipe.send(("progress", report)), **options)
        pipe.send(("result", result))
    except UserError as error:
        pipe.send(("refused", str(error)))
    except MemoryError:
        pipe.send(("refused", OUT_OF_MEMORY))
    except Exception:
        pipe.send(("failed", traceback.format_exc()))


def without_result(work: Callable[..., object], *arguments: object, **options: object) -> None:
    """For work that writes a file, and whose result is too large to send back."""
    work(*arguments, **options)
