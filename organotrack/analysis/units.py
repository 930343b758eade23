"""The names of the columns, which carry their units, and their titles."""

import re
from dataclasses import dataclass

from organotrack.movie.calibration import Calibration

_WITH_UNITS = {
    "size": ("Size", "size"),
    "speed": ("Speed", "speed"),
    "squared_displacement": ("Squared displacement", "square"),
    "age": ("Time since birth", "time"),
    "time_to_division": ("Time to division", "time"),
    "nearest": ("Distance to the nearest nucleus", "length"),
    "density": ("Local density", "density"),
    "axis_position": ("Position along the axis", "length"),
    "axis_distance": ("Distance from the axis", "length"),
    "duration": ("Duration", "time"),
    "cycle": ("Cycle length", "time"),
    "cycle_at_least": ("Cycle length, at least", "time"),
    "mean_cycle": ("Mean cycle length", "time"),
    "median_cycle": ("Median cycle length", "time"),
    "division_rate": ("Divisions per cell", "rate"),
    "death_rate": ("Marked deaths per cell", "rate"),
    "path": ("Path length", "length"),
    "displacement": ("Displacement", "length"),
    "distance": ("Distance", "length"),
    "lag": ("Lag", "time"),
    "msd": ("Mean squared displacement", "square"),
}
_TITLES = {
    "id": "Spot",
    "t": "Frame",
    "t_min": "Time (min)",
    "first_t": "First frame",
    "last_t": "Last frame",
    "parent_id": "Parent spot",
    "directionality": "Directionality ratio",
    "joined_directionality": "Directionality, with ancestors",
    "walker_share": "Share of walkers",
    "error_free": "Chance of no error",
    "three_way": "Three-way division",
    "msd_exponent": "MSD exponent",
    "raw_intensity": "Raw grey value",
    **{axis: f"{axis} (px)" for axis in "zyx"},
    **{f"{axis}_um": f"{axis} (µm)" for axis in "zyx"},
}
_IN_HOURS_FROM = 180
MSD_LAGS = (1, 2, 4, 8)
"""In frames; each track has a column for each."""
_MSD = {f"msd_{lag}": f"MSD at lag {lag}" for lag in MSD_LAGS}


@dataclass(frozen=True)
class Units:
    calibration: Calibration
    flat: bool
    """Whether all spots lie in one plane."""
    channels: tuple[str, ...] = ()

    def name(self, stem: str) -> str:
        """Such as "speed_um_per_min" for "speed"; a stem without a unit stays as it is."""
        if stem not in _WITH_UNITS and stem not in _MSD:
            return stem
        unit = self.unit(stem).replace("1/", "per_").replace("/", "_per_")
        return f"{self._stem(stem)}_{unit.translate(str.maketrans('µ²³', 'u23'))}"

    def title(self, name: str) -> str:
        """Such as "Speed (µm/min)". A script's column keeps its name."""
        titles = {
            stem: self._stem(stem).title() if stem == "size" else each[0]
            for stem, each in _WITH_UNITS.items()
        }
        for stem, title in (titles | _MSD).items():
            if name == self.name(stem):
                return f"{title} ({self.unit(stem)})"
        if found := re.fullmatch(r"([a-z]+)_ch(\d+)(?:_ch(\d+))?", name):
            numbers = [int(number) for number in found.groups()[1:] if number]
            channels = [self.channels[c] if c < len(self.channels) else f"channel {c}" for c in numbers]
            return f"{found[1].title()}, {' / '.join(channels)}"
        if name.startswith("tag_"):
            return f"Tag {name[4:]}"
        return _TITLES.get(name) or name[:1].upper() + name[1:].replace("_", " ")

    def time_scale(self, longest: float) -> tuple[float, str]:
        """Times over this number are in this unit, which suits a span of the `longest` time."""
        if self.calibration.interval_min is None:
            return 1, "frames"
        return (60, "h") if longest >= _IN_HOURS_FROM else (1, "min")

    def _stem(self, stem: str) -> str:
        return stem if stem != "size" else "area" if self.flat else "volume"

    def unit(self, stem: str) -> str:
        length, timed = self.calibration.length_unit, self.calibration.interval_min is not None
        size = length + ("²" if self.flat else "³")
        return {
            "length": length,
            "square": length + "²",
            "size": size,
            "density": f"1/{size}",
            "time": "min" if timed else "frames",
            "rate": "1/day" if timed else "1/frame",
            "speed": f"{length}/{'min' if timed else 'frame'}",
        }[_WITH_UNITS["msd" if stem.startswith("msd") else stem][1]]
