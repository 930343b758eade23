"""A 2D dish: cells that crawl, touch and cross, in a view that they enter and leave."""

import math
from dataclasses import dataclass, replace

import numpy as np

from organotrack.simulate.bodies import Bodies, dot, push_apart, unit
from organotrack.simulate.cells import Cells
from organotrack.simulate.microscope import Microscope, stage_offsets_um
from organotrack.simulate.options import Options, require_fit
from organotrack.simulate.simulation import Simulation

CONFLUENCE = 0.6
"""The density at which cells stop dividing."""
CROSSING_FRAMES = 12
"""The mean length of a cell's spell of crawling over others."""


@dataclass(frozen=True, kw_only=True)
class Dish(Options):
    cells: int = 500
    interval_min: float = 5.0
    pixel_um: float = 0.65
    diameter_um: float = 9.1
    blur_um: float = 0.5
    debris: float = 0.03
    background: float = 0.15
    bleaching_per_h: float = 0.02
    drift_um: float = 0.1
    density: float = 0.25
    """The share of the view that nuclei cover at the start."""
    speed_um: float = 1.2
    """A cell's typical step in a frame."""
    persistence: float = 0.7
    """The share of its velocity that a cell keeps from one frame to the next."""
    walkers: float = 0.02
    """The share of cells that hold their course, at 2.5 times the speed."""
    walker_persistence: float = 0.99
    fast: float = 0.0
    """The share of the first cells that found fast lineages."""
    fast_cycle_h: float = 4.0
    three_way: float = 0.0
    """The share of divisions that give three daughters."""
    crossing: float = 0.03
    """The share of cells that, at any time, crawl over others."""
    divisions_per_day: float = 1.2
    """One over the mean cycle; 0 for no divisions."""
    unevenness: float = 0.4
    """Of the lamp and the background."""
    open_edges: bool = True
    """Whether cells enter and leave the view."""


def simulate_dish(options: Dish) -> Simulation:
    """With the default size and density, 20,000 cells fill 4096 x 3000 pixels."""
    diameter_px = options.diameter_um / options.pixel_um
    scale = math.sqrt(options.cells / 20_000 * 0.25 / options.density) * diameter_px / 14
    height, width = (round(max(side * scale, 3 * diameter_px)) for side in (3000, 4096))
    rng = np.random.default_rng([options.seed, 0])
    offsets_um = stage_offsets_um(options, True, rng)
    lawn = _Lawn(options, np.array([height - 1, width - 1]) * options.pixel_um, offsets_um, rng)
    frames = [lawn.bodies(0)]
    for t in range(1, options.frames):
        lawn.step(t)
        frames.append(lawn.bodies(t))
    microscope = Microscope(options, (1, height, width), options.pixel_um, unevenness=options.unevenness)
    return Simulation(frames, microscope, offsets_um)


class _Lawn:
    """Moves the cells between walls: well outside the view or, without open edges, just inside it."""

    def __init__(
        self, options: Dish, view_um: np.ndarray, offsets_um: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._options, self._view_um, self._offsets_um, self._rng = options, view_um, offsets_um, rng
        low_um, high_um = self._walls_um(0)
        area_um2 = np.prod(high_um - low_um)
        count = round(options.cells * area_um2 / view_um.prod()) if options.open_edges else options.cells
        self._capacity = CONFLUENCE * area_um2 / (math.pi / 4 * options.diameter_um**2)
        days = np.arange(options.frames) * options.interval_min / 1440
        growth = np.minimum(days * (math.log(2) * options.divisions_per_day - options.deaths_per_day), 50)
        fast_growth = np.minimum(days * math.log(2) * 24 / options.fast_cycle_h, 50)
        counts = count * (np.exp(growth) + options.fast * np.exp(fast_growth))
        counts = np.minimum(counts, max(count, self._capacity))
        require_fit(counts.sum() * (1 + options.debris), view_um.prod() / options.pixel_um**2)

        cycle_min = 1440 / options.divisions_per_day if options.divisions_per_day else math.inf
        self._cells = cells = Cells(options, count, cycle_min, True, rng)
        total = len(cells)
        cells.side[:] = (1, 0, 0)
        cells.traits["velocity"] = cells.random_steps(total)
        cells.traits["vigour"] = rng.lognormal(-0.05, 0.3, total)
        cells.traits["walker"] = rng.random(total) < options.walkers
        cells.traits["crossing"] = np.zeros(total, bool)
        cells.traits["fast"] = np.zeros(total, bool)
        if options.fast and options.divisions_per_day:
            cells.traits["fast"] = rng.random(total) < options.fast
            cells.hasten(np.flatnonzero(cells.traits["fast"]), 60 * options.fast_cycle_h)
        cells.centre_um[:, 1:] = rng.uniform(low_um, high_um, (total, 2))
        for _ in range(5):
            self._settle(0, rounds=3)
            if options.open_edges:
                self._fill_view()
        cells.traits["crossing"] = rng.random(total) < options.crossing

    def bodies(self, t: int) -> Bodies:
        centre_um = self._cells.centre_um + self._offsets_um[t]
        planted = {name: self._cells.traits[name] for name in ("walker", "fast")}
        return replace(self._cells.bodies(), centre_um=centre_um.astype(np.float32), planted=planted)

    def step(self, t: int) -> None:
        options, cells, traits, rng = self._options, self._cells, self._cells.traits, self._rng
        cells.live(self._capacity, options.three_way)
        count, walker = len(cells), traits["walker"]
        redrawn = np.flatnonzero(rng.random(count) < 1 / CROSSING_FRAMES)
        traits["crossing"][redrawn] = rng.random(len(redrawn)) < options.crossing

        kept = np.where(walker, options.walker_persistence, options.persistence)[:, None]
        velocity = kept * traits["velocity"] + np.sqrt(1 - kept**2) * cells.random_steps(count)
        velocity[walker] = unit(velocity[walker])
        traits["velocity"] = velocity
        youth = cells.youth
        calm = np.maximum.reduce([cells.mitosis, youth, np.minimum(3 * cells.decay, 1), cells.debris])
        speed_um = np.where(walker, 2.5, traits["vigour"] * (1 + 0.5 * traits["crossing"])) * options.speed_um
        step_um = (speed_um * (1 - 0.85 * calm))[:, None] * velocity
        cells.centre_um += step_um + 0.25 * options.speed_um * cells.random_steps(count)

        # A nucleus slowly lines up with its path.
        heading = np.sign(dot(velocity, cells.axis)) * velocity * (1 - calm)[:, None]
        cells.axis = unit(cells.axis + 0.08 * heading + 0.06 * cells.random_steps(count))
        self._settle(t, rounds=2)

    def _walls_um(self, t: int) -> tuple[np.ndarray, np.ndarray]:
        diameter_um, corner_um = self._options.diameter_um, -self._offsets_um[:, 1:]
        if self._options.open_edges:
            return corner_um.min(axis=0) - 3 * diameter_um, corner_um.max(
                axis=0
            ) + self._view_um + 3 * diameter_um
        return corner_um[t] + 0.8 * diameter_um, corner_um[t] + self._view_um - 0.8 * diameter_um

    def _settle(self, t: int, rounds: int) -> None:
        """Push touching cells apart, and turn back those that have met a wall."""
        cells = self._cells
        rows = np.flatnonzero(~cells.traits["crossing"] & ~cells.debris)
        cells.centre_um[rows] = push_apart(
            cells.centre_um[rows],
            cells.axis[rows],
            cells.radii_um()[rows],
            0.03 * self._options.diameter_um,
            rounds,
        )
        low_um, high_um = self._walls_um(t)
        yx = cells.centre_um[:, 1:]
        beyond = yx - np.clip(yx, low_um, high_um)
        velocity = cells.traits["velocity"][:, 1:]
        velocity[beyond * velocity > 0] *= -1
        yx[:] = np.clip(yx - 2 * beyond, low_um, high_um)

    def _fill_view(self) -> None:
        """Shrink or spread the cells a little about the view's middle, so that it holds as many as asked."""
        cells, middle_um = self._cells, self._view_um / 2
        yx = cells.centre_um[:, 1:] - middle_um
        reach = np.sort(np.abs(yx[~cells.debris] / middle_um).max(axis=1))
        cells.centre_um[:, 1:] = middle_um + yx / reach[self._options.cells - 1 :][:2].mean()
