"""The axis that a person draws through the tissue."""

import numpy as np
from numpy.typing import ArrayLike

from organotrack.errors import UserError
from organotrack.session.session import Session


def set_axis(session: Session, t: int, points: ArrayLike) -> None:
    """A line through these points (z, y, x in pixels), for frame `t` and the frames nearer to it than to another."""
    line = np.reshape(points, (-1, 3)).astype(float).round(1)
    if len(line) < 2 or not np.ptp(line, axis=0).any():
        raise UserError("An axis needs two or more different points.")
    with session.edit("Draw the axis") as editor:
        editor.curate(axes={**session.project.curation.axes, int(t): tuple(map(tuple, line.tolist()))})


def remove_axes(session: Session) -> None:
    with session.edit("Remove the axis") as editor:
        editor.curate(axes={})
