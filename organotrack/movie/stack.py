"""One image file as an array with named axes, read page by page."""

import logging
import math
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from organotrack.errors import UserError
from organotrack.files import reported
from organotrack.movie.metadata import Metadata

MAX_PLANE_PX = 2**30
MAX_PLANES = 10_000_000
MAX_FRAMES = 1_000_000
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

_complaints: ContextVar[list[logging.LogRecord] | None] = ContextVar("complaints", default=None)


def _collect(record: logging.LogRecord) -> bool:
    found = _complaints.get()
    if found is not None:
        found.append(record)
    return found is None


logging.getLogger("tifffile").addFilter(_collect)
logging.getLogger("imagecodecs").addFilter(_collect)


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged or cut short; copy it again from where it was recorded.")


def too_large(path: Path, shape: tuple[int, ...]) -> UserError:
    size = " × ".join(f"{length:,}" for length in shape)
    return UserError(
        f"{path} claims a size of {size}, more than it holds or than can be opened; "
        "if it is not damaged, save a part of it."
    )


@contextmanager
def decoding(path: Path) -> Iterator[list[logging.LogRecord]]:
    """Give what the decoders log instead of printing it, and turn what they raise into a sentence."""
    found: list[logging.LogRecord] = []
    token = _complaints.set(found)
    try:
        with reported("read", path):
            yield found
    except (UserError, OSError):
        raise
    except MemoryError as error:
        raise UserError(f"A frame of {path} does not fit in memory; save a crop of it.") from error
    except Exception as error:  # damaged bytes make decoders raise errors of every type
        raise damaged(path) from error
    finally:
        _complaints.reset(token)


class Stack(ABC):
    """An array whose leading axes count pages and whose last axes lie within a page."""

    path: Path
    shape: tuple[int, ...]
    axes: str
    """As the file names them: T, Z, C, Y, X, S for colours, R for stage positions, Q for unknown."""
    dtype: np.dtype
    page_size: int
    colours: tuple[str, ...] = ()
    """The names along S, less any transparency."""
    metadata = Metadata()
    notes: tuple[str, ...] = ()
    z_may_be_time = False
    spans_files = False
    absent_pages: np.ndarray = np.zeros(0, np.int64)
    """Pages that a stopped acquisition never wrote. They read as zeros."""

    @abstractmethod
    def pages(self, numbers: np.ndarray) -> np.ndarray:
        """These pages, along a first axis."""

    def close(self) -> None:  # noqa: B027 (a PNG holds nothing open)
        """Let go of the file."""

    @property
    def page_axes(self) -> int:
        """The number of leading axes that count pages."""
        return next(n for n in range(len(self.shape)) if math.prod(self.shape[n:]) == self.page_size)

    def read(self, axes: str, at: Mapping[str, int]) -> np.ndarray:
        """As z, y, x, the pixels where the `axes` other than Z, Y and X have the values `at`, or 0."""
        index = tuple(at.get(axis, slice(None) if axis in "ZYX" else 0) for axis in axes)
        outer = self.page_axes
        numbers = np.zeros((), np.int64)
        for length, part in zip(self.shape[:outer], index, strict=False):
            numbers = np.add.outer(numbers * length, np.arange(length) if isinstance(part, slice) else part)
        block = self.pages(numbers.reshape(-1)).reshape(*numbers.shape, *self.shape[outer:])
        block = block[(..., *index[outer:])]
        kept = [axis for axis, part in zip(axes, index, strict=True) if isinstance(part, slice)]
        block = block.transpose([kept.index(axis) for axis in "ZYX" if axis in kept])
        return np.ascontiguousarray(block if "Z" in kept else block[None], self.dtype)


class PngStack(Stack):
    _MOST_COMPRESSION = 1032 * 8
    """Pixels a byte: the limit of deflate, at one bit a pixel."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with decoding(path), path.open("rb") as file:
            width, height, bits, kind = struct.unpack(">16xIIBB", file.read(26))
            size = file.seek(0, 2)
            if not 0 < width * height <= min(MAX_PLANE_PX, size * self._MOST_COMPRESSION):
                raise too_large(path, (height, width))
            file.seek(max(size - 4096, 0))
            if b"IEND" not in file.read():
                raise damaged(path)
        self.colours = ("red", "green", "blue") if kind & 2 else ()
        self.shape, self.axes = ((height, width, 3), "YXS") if self.colours else ((height, width), "YX")
        self.dtype = np.dtype(np.uint16 if bits == 16 else np.uint8)
        self.page_size = math.prod(self.shape)

    def pages(self, numbers: np.ndarray) -> np.ndarray:
        import imagecodecs

        with decoding(self.path):
            pixels = imagecodecs.png_decode(self.path.read_bytes())
            return pixels.reshape(1, *self.shape[:2], -1)[..., : len(self.colours) or 1]
