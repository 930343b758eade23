"""The life of a cell, the same in every scene: growth, mitosis, death, and the debris that it leaves."""

import numpy as np

from organotrack.simulate.bodies import Bodies, unit
from organotrack.simulate.options import Options

PROPHASE_MIN = 45.0
"""Chromatin begins to condense this long before division."""
METAPHASE_MIN = 18.0
REGROWTH_MIN = 45.0
"""The time constant of a daughter's swelling."""
DYING_MIN = 70.0
DEBRIS_MIN = 360.0
"""The mean life of a dead cell's fragments."""
DAUGHTER_SHARE = 0.46
"""Of her mother's last volume."""
FRAGMENTS = 3


class Cells:
    """The cells and the debris of the present frame. Every array attribute has a row for each of them.

    A scene moves and turns them; arrays that it adds to `traits` are handed down to daughters.
    """

    def __init__(
        self, options: Options, count: int, cycle_min: float, flat: bool, rng: np.random.Generator
    ) -> None:
        self._options, self._mean_cycle_min, self._flat, self._rng = options, cycle_min, flat, rng
        self._dimensions = 2 if flat else 3
        total = count + round(options.debris * count)
        self.traits: dict[str, np.ndarray] = {}
        self.centre_um = np.zeros((total, 3))
        self.axis = self.random_directions(total)
        self.side = unit(np.cross(self.axis, self.random_directions(total)))
        self.debris = np.arange(total) >= count
        self.previous = np.full(total, -1)
        self.pattern = rng.integers(2**32, size=total, dtype=np.uint32)
        self._log_size, self._log_brightness, self._log_stretch = rng.normal(size=(3, total))
        self._cycle_min = self._draw_cycles(total)
        # A growing population has twice as many newborn cells as cells about to divide.
        self._age_min = -np.log2(1 - rng.random(total) / 2) * self._cycle_min
        if cycle_min == np.inf:
            self._age_min = rng.uniform(0.2, 0.8, total) * self._cycle_min
        self._birth_volume = 0.4 * self._size()
        self._end_min = np.full(total, np.inf)
        """The time until a dying cell falls apart, or a fragment has faded."""
        self._pace = np.ones(total)
        """A cell's cycles, and its descendants', as a share of the usual ones."""

    def __len__(self) -> int:
        return len(self.debris)

    def hasten(self, rows: np.ndarray, cycle_min: float) -> None:
        """Give these cells and their descendants another mean cycle."""
        self._pace[rows] = cycle_min / self._mean_cycle_min
        self._cycle_min[rows] *= self._pace[rows]
        self._age_min[rows] *= self._pace[rows]

    def random_steps(self, count: int) -> np.ndarray:
        """Normal vectors with a mean square length of 1."""
        steps = np.zeros((count, 3))
        steps[:, -self._dimensions :] = self._rng.normal(0, self._dimensions**-0.5, (count, self._dimensions))
        return steps

    def random_directions(self, count: int) -> np.ndarray:
        return unit(self.random_steps(count))

    @property
    def mitosis(self) -> np.ndarray:
        """Rises from 0 to 1 on the way to metaphase."""
        rise = (PROPHASE_MIN - self._cycle_min + self._age_min) / (PROPHASE_MIN - METAPHASE_MIN)
        return np.clip(rise, 0, 1) * ~self.debris

    @property
    def youth(self) -> np.ndarray:
        """Falls from 1 at birth to 0."""
        return np.exp(-np.minimum(self._age_min / REGROWTH_MIN, 20)) * ~self.debris

    @property
    def decay(self) -> np.ndarray:
        """Rises from 0 to 1 while a cell dies."""
        return np.clip(1 - self._end_min / DYING_MIN, 0, 1) * ~self.debris

    def live(self, capacity: float = np.inf, three_way: float = 0) -> None:
        """Go on by one frame. Cells wait before mitosis rather than grow to more than `capacity`.

        The share `three_way` of the divisions gives three daughters.
        """
        options, rng = self._options, self._rng
        volume, mitosis = self._volume(), self.mitosis
        self.previous = np.arange(len(self))
        healthy = ~self.debris & np.isinf(self._end_min)
        if self._mean_cycle_min < np.inf:
            self._age_min += options.interval_min * healthy
            ready = np.flatnonzero(healthy & (mitosis == 0) & (self.mitosis > 0))
            room = capacity - np.count_nonzero(~self.debris) - np.count_nonzero(mitosis)
            waiting = ready[int(np.clip(room, 0, len(ready))) :]
            self._age_min[waiting] = self._cycle_min[waiting] - PROPHASE_MIN - 1e-6
        self._end_min -= options.interval_min
        dividing = healthy & (self._age_min >= self._cycle_min)
        risk = -np.expm1(-options.deaths_per_day * options.interval_min / 1440)
        self._end_min[healthy & ~dividing & (mitosis == 0) & (rng.random(len(self)) < risk)] = DYING_MIN

        gone = self._end_min <= 0
        mothers = np.flatnonzero(dividing)
        dead = np.flatnonzero(gone & ~self.debris).repeat(FRAGMENTS if options.debris else 0)
        others = np.flatnonzero(~gone & ~dividing)
        triple = np.flatnonzero(rng.random(len(mothers)) < three_way) if three_way else mothers[:0]
        self._keep(np.concatenate([others, mothers, mothers, mothers[triple], dead]))
        daughters = len(others) + np.arange(2 * len(mothers))
        origin_um = self.centre_um[daughters[triple]]
        self._give_birth(daughters, volume[mothers])
        if len(triple):
            self._add_thirds(
                len(others) + triple + len(mothers) * np.arange(2)[:, None], origin_um, daughters[-1] + 1
            )
        self._shatter(np.arange(len(self) - len(dead), len(self)))

    def radii_um(self) -> np.ndarray:
        """Along `axis`, along `side`, and across both."""
        options = self._options
        stretch = np.log(options.elongation) * np.clip(1 + 0.35 * self._log_stretch, 0.1, 2)
        # Chromosomes gather in a plate across the spindle, and each daughter begins as one.
        plate = np.maximum(self.mitosis**2, self.youth**2)
        stretch = stretch * (1 - self.decay) * (1 - plate) + np.log(0.45) * plate
        radius = options.diameter_um / 2 * self._volume() ** (1 / self._dimensions)
        width = radius * np.exp(-stretch / self._dimensions)
        flatness = 1 if self._flat else 1 + 0.1 * (1 - plate)
        return np.stack([width * np.exp(stretch), width * flatness, width / flatness], axis=1)

    def bodies(self) -> Bodies:
        condensed = np.maximum.reduce([self.mitosis, self.youth**1.5, self.decay, self.debris])
        brightness = np.exp(0.22 * self._options.variety * self._log_brightness) * (1 + 0.8 * condensed)
        brightness *= np.where(self.debris, 0.7 * np.minimum(self._end_min / 120, 1), 1)
        brightness *= 1 + 0.02 * self._rng.normal(size=len(self))
        return Bodies(
            centre_um=self.centre_um.astype(np.float32),
            axis=self.axis.astype(np.float32),
            side=self.side.astype(np.float32),
            radii_um=self.radii_um().astype(np.float32),
            brightness=brightness.astype(np.float32),
            condensed=condensed.astype(np.float32),
            pattern=self.pattern.copy(),
            debris=self.debris.copy(),
            dying=np.isfinite(self._end_min),
            previous=self.previous.astype(np.int32),
        )

    def _size(self) -> np.ndarray:
        return np.exp(0.14 * self._options.variety * np.clip(self._log_size, -2.5, 2.5))

    def _volume(self) -> np.ndarray:
        """As a multiple of the typical volume (in 2D, area)."""
        grown = self._size() * (0.8 + 0.5 * self._age_min / self._cycle_min)
        volume = grown + (self._birth_volume - grown) * self.youth
        volume *= (1 - 0.38 * self.mitosis) * (1 - 0.6 * self.decay)
        speck = self._options.debris_size * np.exp(0.25 * np.clip(self._log_size, -2, 2))
        return np.where(self.debris, speck**self._dimensions, volume)

    def _draw_cycles(self, count: int) -> np.ndarray:
        """From 2/3 to 4/3 of the mean. Cells that never divide stand still in a cycle of a day."""
        mean_min = self._mean_cycle_min if self._mean_cycle_min < np.inf else 1440
        return mean_min * self._rng.triangular(2 / 3, 1, 4 / 3, count)

    def _keep(self, rows: np.ndarray) -> None:
        for columns in (vars(self), self.traits):
            for name, values in columns.items():
                if isinstance(values, np.ndarray):
                    columns[name] = values.take(rows, axis=0)

    def _give_birth(self, rows: np.ndarray, mother_volume: np.ndarray) -> None:
        """Turn copies of mothers into daughters: all first sisters, then all second ones."""
        rng, count = self._rng, len(rows)
        sign = np.repeat([1, -1], count // 2)
        reach_um = self._options.diameter_um * np.tile(rng.uniform(0.42, 0.62, count // 2), 2)
        self.centre_um[rows] += (sign * reach_um)[:, None] * self.axis[rows]
        inequality = 1 + sign * np.tile(rng.uniform(0, 0.06, count // 2), 2)
        self._birth_volume[rows] = DAUGHTER_SHARE * np.tile(mother_volume, 2) * inequality
        self._age_min[rows] = 0
        self._cycle_min[rows] = self._pace[rows] * (
            0.8 * np.tile(self._draw_cycles(count // 2), 2)  # sisters have similar cycles
            + 0.2 * self._draw_cycles(count)
        )
        self.pattern[rows] = rng.integers(2**32, size=count, dtype=np.uint32)
        for trait, kept in ((self._log_size, 0.8), (self._log_brightness, 0.97), (self._log_stretch, 0.5)):
            trait[rows] = kept * trait[rows] + np.sqrt(1 - kept**2) * rng.normal(size=count)

    def _add_thirds(self, sisters: np.ndarray, origin_um: np.ndarray, first: int) -> None:
        """Turn the copies of mothers from row `first` on into third sisters, and spread each three as a star."""
        rng, count = self._rng, len(origin_um)
        thirds = first + np.arange(count)
        for values in (self._age_min, self._cycle_min, self._birth_volume):
            values[thirds] = values[sisters[0]]
        self.pattern[thirds] = rng.integers(2**32, size=count, dtype=np.uint32)
        axis = self.axis[thirds]
        aside = np.cross(axis, self.side[thirds])
        for n, rows in enumerate((*sisters, thirds)):
            angle = (2 * np.pi * n / 3 + rng.normal(0, 0.2, count))[:, None]
            self.axis[rows] = np.cos(angle) * axis + np.sin(angle) * aside
            reach_um = self._options.diameter_um * rng.uniform(0.42, 0.62, (count, 1))
            self.centre_um[rows] = origin_um + reach_um * self.axis[rows]
            self._birth_volume[rows] *= 2 / 3 * rng.uniform(0.8, 1.2, count)

    def _shatter(self, rows: np.ndarray) -> None:
        """Turn copies of dead cells into fragments."""
        rng, count = self._rng, len(rows)
        self.debris[rows] = True
        self.previous[rows] = -1
        self.centre_um[rows] += 0.3 * self._options.diameter_um * self.random_directions(count)
        self._end_min[rows] = rng.uniform(0.3, 1.7, count) * DEBRIS_MIN
        self._log_size[rows] = rng.normal(size=count)
        self.pattern[rows] = rng.integers(2**32, size=count, dtype=np.uint32)
