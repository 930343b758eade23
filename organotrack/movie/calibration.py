"""What a pixel and a frame measure."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from organotrack.errors import UserError


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where a size is unknown, lengths are in "px" and times in "frames"."""

    voxel_um: tuple[float, float, float] | None = None
    """z, y, x. In 2D, z equals y and has no effect."""
    interval_min: float | None = None
    z_step_px: float = 1.0
    """The distance between planes in pixel widths; used only without `voxel_um`."""

    def __post_init__(self) -> None:
        if not all(0 < size < math.inf for size in (*(self.voxel_um or ()), self.z_step_px)):
            raise UserError("The voxel size must be positive along every axis.")
        if self.interval_min is not None and not 0 < self.interval_min < math.inf:
            raise UserError("The interval between frames must be a positive number of minutes.")

    @property
    def spacing(self) -> np.ndarray:
        """The size of a voxel along z, y and x, in `length_unit`."""
        return np.array(self.voxel_um or (self.z_step_px, 1.0, 1.0))

    @property
    def length_unit(self) -> str:
        return "µm" if self.voxel_um else "px"

    def given(self, voxel_size: Sequence[float] | None, interval: float | None, is_3d: bool) -> "Calibration":
        """With what a user gave, [z,] y, x in µm and minutes, in place of its own values."""
        voxel = self.voxel_um
        if voxel_size is not None:
            sizes = [float(size) for size in voxel_size]
            if len(sizes) not in (1, 2, 3) or (is_3d and len(sizes) != 3):
                example = "Z,Y,X, such as 2,0.32,0.32" if is_3d else "Y,X, such as 0.65,0.65"
                raise UserError(f"This is {'3D' if is_3d else '2D'} data, so the voxel size is {example}.")
            y, x = (sizes * 2)[-2:]
            voxel = (sizes[0] if is_3d else y, y, x)
        return Calibration(voxel, self.interval_min if interval is None else interval, self.z_step_px)

    def duration(self, frames: float) -> str:
        """A number of frames as a person would say it."""
        if self.interval_min is None:
            return f"{frames:.4g} frame{'' if frames == 1 else 's'}"
        minutes = frames * self.interval_min
        if minutes < 1:
            return f"{minutes * 60:.3g} s"
        return f"{minutes:.3g} min" if minutes < 120 else f"{minutes / 60:.3g} h"
