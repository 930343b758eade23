"""A project's images and masks, kept at hand between one edit and the next."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from organotrack.errors import UserError
from organotrack.movie.base import Movie
from organotrack.pipeline.images import open_images
from organotrack.project.document import Project, Source
from organotrack.project.masks import Box

Lender = Callable[[int], np.ndarray | None]


class Pixels:
    """The movie stays open, and the frame that was last used stays in memory."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.lend_image: Lender = lambda t: None
        """A viewer that holds frames anyway can set these two, and save the reading."""
        self.lend_mask: Lender = lambda t: None
        self._source: Source | None = None
        self._movie: Movie | None = None
        self._image: tuple[int, np.ndarray] | None = None
        self._mask: tuple[Path | None, np.ndarray] | None = None
        self._highest: dict[Path | None, int] = {}

    def image(self, t: int) -> np.ndarray | None:
        """The nuclei's channel. None where it cannot be read: tracks can be edited without images."""
        if (lent := self.lend_image(t)) is not None:
            return lent
        source = self.project.source
        if source != self._source or not self._movie:
            self.close()
            with suppress(UserError):
                self._source, self._movie = source, open_images(self.project)
        if self._movie and source and (self._image is None or self._image[0] != t):
            self._image = None
            with suppress(UserError):
                self._image = t, self._movie.frame(t, source.channel)
        return self._image[1] if self._image else None

    def labels(self, t: int, box: Box) -> np.ndarray:
        """A box of the mask as it is now."""
        return self.project.masks.painted(t, self._detected(t), box).astype(np.int32)

    def new_label(self, t: int) -> int:
        """One that neither the frame's mask nor any of its spots has."""
        masks, lineage = self.project.masks, self.project.lineage
        file = masks.files.get(t)
        if file not in self._highest:
            self._highest[file] = int(self._detected(t).max()) if file else 0
        taken = np.r_[lineage.spots.label[lineage.in_frame(t)], [s.label for s in masks.strokes.get(t, ())]]
        highest = max(self._highest[file], int(taken.max(initial=0)))
        if highest < 2**31 - 1:
            return highest + 1
        taken = np.union1d(taken, self._detected(t))
        return int(np.setdiff1d(np.arange(1, len(taken) + 2), taken)[0])

    def close(self) -> None:
        if self._movie:
            self._movie.close()
        self._source = self._movie = self._image = self._mask = None

    def _detected(self, t: int) -> np.ndarray:
        masks, shape = self.project.masks, self.project.shape
        file = masks.files.get(t)
        if file and (lent := self.lend_mask(t)) is not None:
            return lent
        if self._mask is None or self._mask[0] != file:
            assert shape is not None
            self._mask = file, masks.detected(t) if file else np.zeros(shape.zyx, np.uint16)
        return self._mask[1]
