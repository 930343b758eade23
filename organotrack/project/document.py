"""A lineage and all that it was made from."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from organotrack.lineage.graph import Lineage
from organotrack.movie.base import Shape
from organotrack.movie.calibration import Calibration
from organotrack.project.masks import MaskStore


@dataclass(frozen=True)
class Source:
    """Where the images are, and how to read them."""

    path: Path
    axes: str | None = None
    channel: int = 0


@dataclass(eq=False)
class Project:
    lineage: Lineage
    calibration: Calibration = field(default_factory=Calibration)
    source: Source | None = None
    shape: Shape | None = None
    """Of the whole movie, whatever part was tracked; None for tracks without images or masks."""
    masks: MaskStore = field(default_factory=MaskStore)
    frames: range = range(0)
    """The frames that were tracked; by default, those that the lineage spans."""
    offsets: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.float32))
    """By frame from 0, the drift in pixels (z, y, x); a position minus its frame's offset is at rest."""
    notes: list[str] = field(default_factory=list)
    """Sentences on what was estimated, assumed or left out when the project was made."""

    def __post_init__(self) -> None:
        self.frames = self.frames or self.lineage.frames()
