"""What every reader gives."""

from abc import ABC, abstractmethod

import msgspec
import numpy as np

from organotrack.movie.calibration import Calibration
from organotrack.movie.metadata import Metadata

MAX_FRAME_PX = 2**33


class Shape(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    t: int
    c: int
    z: int
    y: int
    x: int

    @property
    def zyx(self) -> tuple[int, int, int]:
        return self.z, self.y, self.x

    @property
    def lengths(self) -> tuple[int, ...]:
        """Without the frames, channels or planes of which there is but one."""
        return (*(length for length in (self.t, self.c, self.z) if length > 1), self.y, self.x)


class Movie(ABC):
    """A time-lapse that is read when asked. 2D is 3D with one plane. Safe to read from several threads."""

    shape: Shape
    dtype: np.dtype
    calibration: Calibration = Calibration()
    channel_names: tuple[str, ...] = ()
    positions: tuple[str, ...] = ()
    """The names of the stage positions or scenes in the files, if there are several; this movie is one."""
    missing_frames: frozenset[int] = frozenset()
    """Holes in the files' numbering. They read as zeros."""
    notes: tuple[str, ...] = ()
    """Sentences on what the reader assumed or passed over."""
    reader_notes: tuple[str, ...] = ()
    """Those that are not about the calibration."""
    axes = "TCZYX"
    """The order in which they are stored, as `open_movie` takes it."""
    first_number = 0
    """What the files call frame 0."""
    metadata = Metadata()
    """What the files say, of which `calibration` is made."""

    @abstractmethod
    def frame(self, t: int, channel: int = 0) -> np.ndarray:
        """The pixels of one frame, as z, y, x. Damaged data raises `UserError`."""

    def plane(self, t: int, z: int, channel: int = 0) -> np.ndarray:
        """One plane, as y, x. Readers override this where they can read less than a frame."""
        return self.frame(t, channel)[z]

    def close(self) -> None:  # noqa: B027 (most readers hold nothing open)
        """Let go of open files."""


class ArrayMovie(Movie):
    """A movie in memory, as t, c, z, y, x."""

    def __init__(self, pixels: np.ndarray, calibration: Calibration | None = None) -> None:
        self._pixels = pixels
        self.shape = Shape(*pixels.shape)
        self.dtype = pixels.dtype
        self.calibration = calibration or Calibration()

    def frame(self, t: int, channel: int = 0) -> np.ndarray:
        return self._pixels[t, channel]
