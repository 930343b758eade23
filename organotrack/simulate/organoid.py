"""A 3D organoid: one layer of packed nuclei around a lumen."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from organotrack.simulate.bodies import across, dot, push_apart, unit
from organotrack.simulate.cells import Cells
from organotrack.simulate.microscope import Microscope, stage_offsets_um
from organotrack.simulate.options import Options, require_fit
from organotrack.simulate.simulation import Simulation


@dataclass(frozen=True, kw_only=True)
class Organoid(Options):
    texture: float = 1.8
    z_step_um: float = 2.0
    cycle_h: float = 18.0
    """The mean; cycles last from 2/3 to 4/3 of it."""
    speed_um: float = 1.0
    """A nucleus's typical random step in a frame."""
    rotation_deg: float = 0.5
    """Of the whole organoid, in a frame."""
    spacing: float = 1.15
    """The distance between neighbours, in diameters."""
    upright: float = 0.7
    """How far nuclei point at the lumen (1, as in a crypt) or lie flat in the wall (0, as in a cyst)."""
    blur_z_um: float = 1.3
    dimming_per_um: float = 0.01
    """The share of light lost for each µm of depth."""


DEMO = Organoid(
    cells=30, frames=40, seed=0, cycle_h=22, deaths_per_day=0.2, spacing=1.4, speed_um=0.8, photons=300,
    variety=0.7, dimming_per_um=0.006, drift_um=0.12,
)  # fmt: skip
"""Small, bright and loosely packed."""


def simulate_organoid(options: Organoid) -> Simulation:
    """The image is just large enough to hold the organoid in every frame."""
    spacing_um = np.array([options.z_step_um, options.pixel_um, options.pixel_um])
    _require_room(options, spacing_um)
    rng = np.random.default_rng([options.seed, 0])
    offsets_um = stage_offsets_um(options, False, rng)
    shell = _Shell(options, rng)
    frames = [shell.cells.bodies()]
    for _ in range(1, options.frames):
        shell.step()
        frames.append(shell.cells.bodies())

    centres = [bodies.centre_um + offset for bodies, offset in zip(frames, offsets_um, strict=True)]
    everywhere = np.concatenate(centres)
    margin_um = np.maximum(1.1 * options.diameter_um, spacing_um)
    low_um = everywhere.min(axis=0) - margin_um
    z, y, x = np.ceil((everywhere.max(axis=0) + margin_um - low_um) / spacing_um).astype(int).tolist()
    require_fit(len(everywhere), (z + 1) * y * x)
    frames = [
        replace(bodies, centre_um=(centre - low_um).astype(np.float32))
        for bodies, centre in zip(frames, centres, strict=True)
    ]
    microscope = Microscope(
        options, (z + 1, y, x), options.z_step_um, options.blur_z_um, options.dimming_per_um
    )
    return Simulation(frames, microscope, offsets_um)


def _require_room(options: Organoid, spacing_um: np.ndarray) -> None:
    """Refuse from the expected growth, before any work."""
    hours = np.arange(options.frames) * options.interval_min / 60
    growth = hours * (math.log(2) / options.cycle_h - options.deaths_per_day / 24)
    counts = options.cells * np.exp(np.minimum(growth, 50))
    width_um = 2 * (_shell_radius_um(options, counts.max()) + options.diameter_um)
    require_fit(counts.sum(), np.prod(width_um / spacing_um))


def _shell_radius_um(options: Organoid, count: float) -> float:
    """At which `count` nuclei in a honeycomb are as far apart as asked."""
    return options.spacing * options.diameter_um * math.sqrt(count * math.sqrt(3) / 2 / (4 * math.pi))


class _Shell:
    """Moves the cells on a slightly oval shell around the origin."""

    def __init__(self, options: Organoid, rng: np.random.Generator) -> None:
        self._options, self._rng = options, rng
        self.cells = cells = Cells(options, options.cells, options.cycle_h * 60, False, rng)
        self._radius_um = _shell_radius_um(options, options.cells)
        self._long_axis, spin = cells.random_directions(2)
        self._turn = Rotation.from_rotvec(spin * options.rotation_deg, degrees=True).as_matrix().T

        rank = np.arange(options.cells) + 0.5
        height, angle = 1 - 2 * rank / options.cells, rank * math.pi * (3 - math.sqrt(5))
        ring = np.sqrt(1 - height**2)
        spiral = np.stack([height, ring * np.sin(angle), ring * np.cos(angle)], axis=1)
        cells.centre_um = 0.4 * self._radius_um * cells.random_steps(len(cells))
        cells.centre_um[~cells.debris] = self._radius_um * spiral @ Rotation.random(rng=rng).as_matrix()
        cells.traits["level"] = rng.normal(size=len(cells))
        cells.traits["lean"] = rng.normal(size=len(cells))
        cells.traits["glide"] = cells.random_steps(len(cells))
        for _ in range(15):
            self._move(0.15 * options.diameter_um)

    def step(self) -> None:
        cells = self.cells
        cells.live()
        wanted_um = _shell_radius_um(self._options, int(np.count_nonzero(~cells.debris)))
        self._radius_um += 0.25 * (wanted_um - self._radius_um)
        self._long_axis = self._long_axis @ self._turn
        cells.centre_um, cells.axis, cells.side = (
            v @ self._turn for v in (cells.centre_um, cells.axis, cells.side)
        )
        self._move(self._options.speed_um)

    def _move(self, speed_um: float) -> None:
        options, cells, traits = self._options, self.cells, self.cells.traits
        count, outward = len(cells), unit(cells.centre_um)
        traits["level"] = 0.97 * traits["level"] + 0.24 * self._rng.normal(size=count)
        traits["glide"] = 0.85 * traits["glide"] + 0.53 * cells.random_steps(count)
        self._orient(outward)

        # Nuclei divide at the lumen's edge, and dying ones are pushed into it.
        wall_um = self._radius_um * (0.95 + 0.15 * (outward @ self._long_axis) ** 2)
        inward = np.maximum(cells.mitosis, cells.youth) * 0.65 + cells.decay * 1.5
        depth_um = inward * min(options.diameter_um, 0.45 * self._radius_um)
        wanted_um = wall_um - depth_um + 0.1 * options.diameter_um * traits["level"]
        radius_um = np.linalg.norm(cells.centre_um, axis=1)
        lumen_um = np.maximum(wall_um - 1.1 * options.diameter_um, 0)
        wanted_um = np.where(cells.debris, np.minimum(radius_um, lumen_um), wanted_um)
        pull = np.where(inward > 0.1, 0.7, 0.3) * (wanted_um - radius_um)
        cells.centre_um += pull[:, None] * outward
        cells.centre_um += speed_um * (1.05 * cells.random_steps(count) + 0.4 * traits["glide"])

        gap_um = options.diameter_um * max(0.04, 0.75 * (options.spacing - 1.05))
        cells.centre_um = push_apart(cells.centre_um, cells.axis, cells.radii_um(), gap_um, rounds=4)

    def _orient(self, outward: np.ndarray) -> None:
        """Turn each nucleus towards its own lean; spindles lie in the wall."""
        options, cells = self._options, self.cells
        upright = np.clip(options.upright + 0.25 * cells.traits["lean"], 0, 1)
        upright *= 1 - np.minimum(2 * np.maximum(cells.mitosis, cells.youth), 1)
        angle = (upright * math.pi / 2)[:, None]
        wanted = np.sin(angle) * np.copysign(1, dot(cells.axis, outward)) * outward
        wanted += np.cos(angle) * unit(across(cells.axis, outward))
        rate = np.where(cells.mitosis > 0, 0.8, 0.25)[:, None]
        cells.axis = unit(cells.axis + rate * (wanted - cells.axis) + 0.08 * cells.random_steps(len(cells)))
        cells.side = unit(across(cells.side + 0.08 * cells.random_steps(len(cells)), cells.axis))
