"""What a person has painted to teach a forest: strokes of three classes, and reference crops."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from organotrack.detect.forest.model import Facts
from organotrack.lineage.area import Frame
from organotrack.lineage.table import ranges
from organotrack.project.masks import Box, Count, Stroke

ERASED, BACKGROUND, EDGE, NUCLEUS = range(4)
"""The label of a stroke."""
MAX_STROKES = 10_000
MAX_REFERENCES = 50
MAX_REFERENCE_VOXELS = 20_000_000


class Reference(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A box of one frame with all its nuclei."""

    t: Frame
    low: tuple[Count, Count, Count]
    high: tuple[Count, Count, Count]
    """One past the last z, y and x."""
    nuclei: tuple[Stroke, ...] = ()
    ready: bool = False
    """Whether it has been corrected, so that forests may be judged by it."""

    def __post_init__(self) -> None:
        if min(self.shape) < 1 or np.prod(self.shape, dtype=float) > MAX_REFERENCE_VOXELS:
            raise ValueError(f"a reference must hold 1 to {MAX_REFERENCE_VOXELS:,} voxels")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(high - low for low, high in zip(self.low, self.high, strict=True))

    @property
    def box(self) -> Box:
        return tuple(map(slice, self.low, self.high))

    def holds(self, voxels: np.ndarray) -> np.ndarray:
        return np.asarray(((voxels >= self.low) & (voxels < self.high)).all(axis=-1))

    def labels(self, box: Box | None = None) -> np.ndarray:
        return drawn(self.nuclei, box or self.box, np.int32)

    def with_labels(self, labels: np.ndarray) -> "Reference":
        """They cover its box, and are numbered afresh."""
        from scipy import ndimage

        numbered = np.searchsorted(np.union1d(labels, np.zeros(1, labels.dtype)), labels)
        nuclei = []
        for label, part in enumerate(ndimage.find_objects(numbered), 1):
            box = tuple(
                slice(low + side.start, low + side.stop) for low, side in zip(self.low, part, strict=True)
            )
            nuclei.append(Stroke.of(self.t, label, numbered[part] == label, box))
        return msgspec.structs.replace(self, nuclei=tuple(nuclei))


class Painting(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    strokes: Annotated[tuple[Stroke, ...], Meta(max_length=MAX_STROKES)] = ()
    """A later one covers an earlier."""
    references: Annotated[tuple[Reference, ...], Meta(max_length=MAX_REFERENCES)] = ()
    recipe: Facts | None = None
    """The features and parameters that the last optimisation chose."""

    def __post_init__(self) -> None:
        if any(stroke.label > NUCLEUS for stroke in self.strokes):
            raise ValueError("a stroke has an unknown class")

    def __bool__(self) -> bool:
        return bool(self.strokes or self.references)

    def with_recipe(self, recipe: Facts | None) -> "Painting":
        return msgspec.structs.replace(self, recipe=recipe)

    def classes(self, t: int, box: Box) -> np.ndarray:
        """The strokes' labels in a box of a frame."""
        return drawn([stroke for stroke in self.strokes if stroke.t == t], box, np.uint8)


def painted_voxels(strokes: Sequence[Stroke], shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Rows of z, y, x in a frame of this shape, and the class that each was given last."""
    runs = np.array([(*run, each.label) for each in reversed(strokes) for run in each.runs], np.int64)
    z, y, x, length, label = runs.reshape(-1, 5).T
    length = np.minimum(length, shape[2] - x).clip(0) * ((z < shape[0]) & (y < shape[1]))
    places, last = np.unique(ranges((z * shape[1] + y) * shape[2] + x, length), return_index=True)
    classes = label.repeat(length)[last]
    return np.column_stack(np.unravel_index(places[classes != ERASED], shape)), classes[classes != ERASED]


def drawn(strokes: Sequence[Stroke], box: Box, dtype: type) -> np.ndarray:
    labels: np.ndarray = np.zeros([side.stop - side.start for side in box], dtype)
    for stroke in strokes:
        stroke.draw(labels, box)
    return labels
