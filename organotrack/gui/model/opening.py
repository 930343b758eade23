"""A movie while it is being opened: how it is read, and what else could be chosen."""

from dataclasses import dataclass, replace

import numpy as np

from organotrack.gui.model.frames import contrast
from organotrack.movie.axes import AmbiguousAxes, other_axes
from organotrack.movie.base import Movie
from organotrack.movie.channels import signal_channel
from organotrack.movie.open import open_movie
from organotrack.movie.stack import Damaged
from organotrack.project.document import Source

_PREVIEW_PX = 1024
_GAMMA = 0.6
"""Lets dim nuclei show beside a dazzling one."""


@dataclass(frozen=True)
class Reading:
    source: Source
    """With the channel that seems to show the nuclei."""
    movie: Movie
    choices: list[str]
    """Of axes, the files' own or the likeliest first."""
    guessed: bool
    """The files do not say which of the choices is right."""


def read_movie(source: Source) -> Reading:
    """Files whose axes are unclear are read the likeliest way."""
    choices: list[str] = []
    try:
        movie = _open(source)
    except AmbiguousAxes as error:
        choices, source = error.choices, replace(source, axes=error.choices[0])
        movie = _open(source)
    try:
        source = replace(source, channel=signal_channel(movie))
    except BaseException:
        movie.close()
        raise
    return Reading(source, movie, choices or other_axes(movie), bool(choices))


def _open(source: Source) -> Movie:
    """A folder that a microscope is writing to has an unfinished file, and must open to be followed."""
    try:
        return source.open()
    except Damaged as error:
        if not source.path.is_dir():
            raise
        movie = open_movie(source.path, source.axes, source.position, source.more, lenient=True)
        movie.notes = (f"If it is not still being written, {error}", *movie.notes)
        return movie


def preview(movie: Movie, t: int, z: int, channel: int) -> np.ndarray:
    """One plane as bytes, thinned out to about a screen's size."""
    step = -(-max(movie.shape.y, movie.shape.x) // _PREVIEW_PX)
    plane = movie.plane(t, z, channel)[::step, ::step].astype(np.float32)
    plane = np.nan_to_num(plane, nan=0, posinf=0, neginf=0)
    low, high = contrast(plane[None])
    return np.ascontiguousarray(255 * ((plane - low) / (high - low)).clip(0, 1) ** _GAMMA, np.uint8)
