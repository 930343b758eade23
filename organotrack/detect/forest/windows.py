"""Overlapping windows that cover a frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

Box = tuple[slice, ...]
"""Along z, y and x, each with its start and its stop."""


@dataclass(frozen=True)
class Window:
    own: Box
    outer: Box
    """With a margin, as far as the frame goes."""

    @classmethod
    def around(cls, own: Box, margin: Sequence[int], shape: Sequence[int]) -> "Window":
        outer = (
            slice(max(side.start - by, 0), min(side.stop + by, size))
            for side, by, size in zip(own, margin, shape, strict=True)
        )
        return cls(own, tuple(outer))

    @property
    def inner(self) -> Box:
        """Where `own` lies in `outer`."""
        return within(self.own, self.outer)


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, size) for size in shape)


def extent(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def within(box: Box, outer: Box) -> Box:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def finer(box: Box, factors: Sequence[int], shape: Sequence[int]) -> Box:
    """A box of a binned grid, in the voxels of the frame of this `shape`."""
    return tuple(
        slice(side.start * by, min(side.stop * by, size))
        for side, by, size in zip(box, factors, shape, strict=True)
    )


def coarser(box: Box, factors: Sequence[int]) -> Box:
    """The blocks of a binned grid that cover a box."""
    return tuple(slice(side.start // by, -(-side.stop // by)) for side, by in zip(box, factors, strict=True))


def cover(box: Box, voxels: int, margin: Sequence[int], shape: Sequence[int]) -> Iterator[Window]:
    """Windows of the box's whole depth and about so many voxels, but never mostly margin."""
    depth, height, width = extent(box)
    side = max(int((voxels / depth) ** 0.5), 6 * max(margin[1:]), 16)
    fits = depth * height * width <= voxels
    cuts = []
    for along, size in zip(box[1:], (height, width), strict=True):
        count = 1 if fits else -(-size // side)
        cuts.append([along.start + size * n // count for n in range(count + 1)])
    for y, x in product(*map(pairwise, cuts)):
        yield Window.around((box[0], slice(*y), slice(*x)), margin, shape)
