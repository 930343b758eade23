"""What a file says about its pixel size, its frames' times and its channels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from organotrack.movie.calibration import Calibration
from organotrack.movie.units import positive

_EVEN = 0.05
"""Frames are even if every step is within this share of the usual one."""
_AS_SET = 0.01
"""The interval that the microscope was set to holds if the stamps are within this share of it."""


@dataclass(frozen=True)
class Metadata:
    pixel_um: tuple[float, float] | None = None
    """y, x."""
    z_step_um: float | None = None
    z_step_px: float | None = None
    interval_min: float | None = None
    channel_names: tuple[str, ...] = ()
    stamps_min: Sequence[float] = ()
    """By frame, when it was taken, from any origin; NaN where that is unknown."""
    start_min: float = math.nan
    """When the first frame was taken, since 1970."""

    def calibration(self, frames: int, planes: int) -> tuple[Calibration, list[str]]:
        """The calibration of a movie with so many frames and planes, and notes on it."""
        interval, times = _timing(self.stamps_min[:frames], self.interval_min)
        voxel, notes = None, []
        if self.pixel_um and (planes == 1 or self.z_step_um):
            voxel = (self.z_step_um if planes > 1 and self.z_step_um else self.pixel_um[0], *self.pixel_um)
        elif self.pixel_um:
            y, x = self.pixel_um
            notes.append(
                f"The file gives a pixel of {x:.4g} µm but no distance between planes, so lengths are in "
                f"pixels; give the voxel size (--voxel-size Z,{y:.4g},{x:.4g})."
            )
        z_step_px = self.z_step_px if planes > 1 and self.z_step_px and not voxel else 1.0
        calibration = Calibration(voxel, interval, z_step_px, times)
        if times:
            steps = calibration.steps(range(len(times) - 1), range(1, len(times)))
            notes.append(
                f"The frames lie from {calibration.duration(steps.min())} to "
                f"{calibration.duration(steps.max())} apart; their own time stamps are used."
            )
        return calibration, notes


def pixel_size(y: float | None, x: float | None) -> tuple[float, float] | None:
    return (y or x, x) if x else None


def _timing(stamps: Sequence[float], stated: float | None) -> tuple[float | None, tuple[float, ...]]:
    """The usual interval and, if they are uneven, the frames' times."""
    at = np.asarray(stamps, float)
    known = np.flatnonzero(np.isfinite(at))
    steps = np.diff(at[known]) / np.diff(known)
    if not len(steps) or not (steps > 1e-6).all():  # stamps that stand still or run back say nothing
        return stated, ()
    usual = positive(np.quantile(steps, 0.5, method="lower"))  # of a step and a pause, the step
    if usual is None:
        return stated, ()
    is_even = np.abs(steps / usual - 1).max() <= _EVEN
    usual = (positive(np.average(steps, weights=np.diff(known))) or usual) if is_even else usual
    interval = stated if stated and abs(stated / usual - 1) <= _AS_SET else float(f"{usual:.6g}")
    if is_even:
        return interval, ()
    frames = np.arange(known[-1] + 1)
    times = np.interp(frames, known, at[known]) + np.minimum(frames - known[0], 0) * interval
    return interval, tuple((times - times[0]).round(7).tolist())
