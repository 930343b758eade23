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

    def box(self, shape: tuple[int, ...]) -> tuple[slice, ...]:
        """The plane that this view shows, within an array of this shape."""
        at = int(np.clip(round(self.centre[self.depth_axis]), 0, shape[self.depth_axis] - 1))
        return tuple(
            slice(at, at + 1) if axis == self.depth_axis else slice(0, shape[axis]) for axis in range(3)
        )

    def cut(self, stack: np.ndarray) -> np.ndarray:
        """The plane of a z, y, x array that this view shows, as rows and columns."""
        return stack[self.box(stack.shape)].transpose(self.depth_axis, self.axes[1], self.axes[0])[0]
