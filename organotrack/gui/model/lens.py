"""Between voxels and the screen."""

from dataclasses import dataclass

import numpy as np

XY, XZ, ZY = (2, 1), (2, 0), (0, 1)


@dataclass(frozen=True)
class Lens:
    axes: tuple[int, int]
    """Of z, y and x: the one that runs to the right, and the one that runs down."""
    centre: np.ndarray
    """The position, as z, y, x, in the middle of the view and in the plane that it cuts."""
    scale: np.ndarray
    """Screen pixels for a voxel along z, y and x."""
    size: tuple[int, int]

    @property
    def depth_axis(self) -> int:
        return 3 - sum(self.axes)

    def to_screen(self, positions: np.ndarray) -> np.ndarray:
        screen = np.empty((*positions.shape[:-1], 2))
        for n, axis in enumerate(self.axes):
            screen[..., n] = (positions[..., axis] - self.centre[axis]) * self.scale[axis] + self.size[n] / 2
        return screen

    def to_position(self, x: float, y: float) -> np.ndarray:
        position = self.centre.astype(float)
        for axis, along, size in zip(self.axes, (x, y), self.size, strict=True):
            position[axis] += (along - size / 2) / self.scale[axis]
        return position

    def denser(self, ratio: float) -> "Lens":
        """The same view in the pixels of a high-resolution screen."""
        size = (round(self.size[0] * ratio), round(self.size[1] * ratio))
        return Lens(self.axes, self.centre, self.scale * ratio, size)

    def cut(self, stack: np.ndarray) -> np.ndarray | None:
        """The plane of a z, y, x array that this view shows; None if it lies outside."""
        axis = self.depth_axis
        at = round(self.centre[axis]) if stack.shape[axis] > 1 else 0
        if not 0 <= at < stack.shape[axis]:
            return None
        return stack.transpose(axis, self.axes[1], self.axes[0])[at]
