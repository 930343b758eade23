"""The settings that both scenes have, and the limits of every setting."""

from dataclasses import dataclass, fields

import numpy as np

from organotrack.errors import UserError

MAX_SPOTS = 20_000_000
MAX_VOXELS = 400_000_000
"""In one frame."""

LIMITS: dict[str, tuple[float, float]] = {
    "cells": (1, 200_000),
    "frames": (1, 10_000),
    "seed": (0, 2**64 - 1),
    "interval_min": (0.1, 240),
    "pixel_um": (0.05, 5),
    "z_step_um": (0.05, 10),
    "diameter_um": (2, 40),
    "elongation": (1, 3),
    "variety": (0, 3),
    "texture": (0, 3),
    "cycle_h": (2, 100_000),
    "divisions_per_day": (0, 12),
    "deaths_per_day": (0, 100),
    "debris": (0, 5),
    "debris_size": (0.05, 1),
    "photons": (1, 100_000),
    "background": (0, 10),
    "noise": (0, 100),
    "blur_um": (0, 5),
    "blur_z_um": (0, 10),
    "bleaching_per_h": (0, 1),
    "dimming_per_um": (0, 0.1),
    "drift_um": (0, 20),
    "jumps": (0, 10_000),
    "jump_um": (0, 100),
    "speed_um": (0, 20),
    "rotation_deg": (0, 45),
    "spacing": (0.9, 5),
    "upright": (0, 1),
    "density": (0.001, 0.7),
    "persistence": (0, 1),
    "walkers": (0, 1),
    "walker_persistence": (0, 1),
    "fast": (0, 1),
    "fast_cycle_h": (2, 100_000),
    "three_way": (0, 1),
    "crossing": (0, 1),
    "unevenness": (0, 1),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    cells: int = 100
    """In the first frame."""
    frames: int = 50
    seed: int = 0
    interval_min: float = 12.0
    pixel_um: float = 0.32
    diameter_um: float = 8.0
    """Of a round nucleus with the typical volume."""
    elongation: float = 1.45
    """A typical nucleus's length over its width."""
    variety: float = 1.0
    """How much nuclei differ in size and brightness; 0 makes them alike."""
    texture: float = 1.0
    """The contrast of chromatin and nucleoli; 0 is smooth."""
    deaths_per_day: float = 0.1
    """For each cell."""
    debris: float = 0.1
    """Specks for each cell at the start. With 0, dead cells leave none either."""
    debris_size: float = 0.26
    """A typical speck's diameter, as a share of a nucleus's."""
    photons: float = 120.0
    """From a voxel of a typical nucleus, before dimming and bleaching; fewer is noisier."""
    background: float = 0.05
    """As a share of `photons`."""
    noise: float = 1.0
    """Multiplies shot and read noise; 0 is none."""
    blur_um: float = 0.3
    """The standard deviation of the blur within a plane."""
    bleaching_per_h: float = 0.005
    drift_um: float = 0.2
    """The stage's typical step in a frame."""
    jumps: int = 0
    """The number of sudden stage movements."""
    jump_um: float = 8.0

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.type is bool:
                continue
            value, (low, high) = getattr(self, field.name), LIMITS[field.name]
            kind, noun = (np.integer, "a whole number") if field.type is int else (np.number, "a number")
            if not np.issubdtype(type(value), kind) or not low <= value <= high:
                raise UserError(f"{field.name} must be {noun} from {low:,} to {high:,}, not {value}.")
        if self.jumps >= self.frames:
            raise UserError(f"jumps must be fewer than frames ({self.frames}), not {self.jumps}.")
        if not 3 <= self.diameter_um / self.pixel_um <= 150:
            raise UserError("A nucleus must be 3 to 150 pixels wide; change diameter_um or pixel_um.")


def require_fit(spots: float, voxels: float) -> None:
    """Refuse a movie that would not fit in memory."""
    if spots > MAX_SPOTS:
        raise UserError(f"The movie would have over {MAX_SPOTS:,} spots; ask for fewer cells or frames.")
    if voxels > MAX_VOXELS:
        raise UserError(
            f"A frame would have over {MAX_VOXELS:,} voxels; ask for fewer cells or frames, or larger pixels."
        )
