"""What a plot shows, apart from how it is drawn: the window and the exported figures both draw this."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from organotrack.analysis.palette import BLUE


@dataclass
class Series:
    kind: Literal["line", "faint", "points", "crosses", "ticks", "bars", "band"]
    """A "line" or a "faint" line breaks at NaN."""
    x: np.ndarray
    y: np.ndarray
    colour: str = BLUE
    name: str = ""
    spots: np.ndarray | None = None
    """For each point, the spot that a click on it goes to, or -1."""
    low: np.ndarray | None = None
    """The other side of a band."""
    width: float = 0.8
    """Of a bar."""


@dataclass
class Chart:
    title: str
    x: str
    y: str
    series: list[Series] = field(default_factory=list)
    caption: str = ""
    """How it was made or, without any series, why there is nothing to show."""
    x_range: tuple[float | None, float | None] = (None, None)
    y_range: tuple[float | None, float | None] = (0, None)
    is_map: bool = False
    """Both axes have one scale, and y runs down as in the image."""
    counts: str = ""
    """The axes, of "x" and "y", that have only whole numbers."""
    rule: float | None = None
    """A threshold along x."""
    groups: tuple[str, ...] = ()
    """Names for x = 0, 1 and so on."""


def stairs(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a line that holds each value until the next x."""
    return np.repeat(x, 2)[1:], np.repeat(y, 2)[:-1]
