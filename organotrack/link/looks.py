"""The features that come from how nuclei look: size, intensity, shape and outline."""

import numpy as np

from organotrack.link.cloud import lasting, length
from organotrack.link.motion import Trial
from organotrack.link.network import Features


class Looks:
    """Needs the spots' sizes; what else they lack comes out as NaN."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.cloud = trial, (cloud := trial.cloud)
        self.size = _relative(np.log(cloud.volume), cloud.frame)
        ground = np.nanmin(np.r_[cloud.intensity, np.inf])
        spread = np.nanmedian(np.r_[cloud.intensity - ground, 0]) if np.isfinite(ground) else np.nan
        # The camera's offset is unknown; the dimmest spot, less a little, stands in for it.
        lift = cloud.intensity - ground + min(max(ground, 0), 0.5 * spread) + 1e-3 * spread + 1e-12
        self.brightness = _relative(np.log(lift), cloud.frame)
        self.grew, self.brightened = (2 * (v - v[trial.parent]) for v in (self.size, self.brightness))
        self.past, self.future = (
            [lasting(v, onward) for v in (self.size, self.brightness)]
            for onward in (trial.parent, trial.child)
        )
        changes = [self.grew, self.brightened, 2 * length(cloud.shape - cloud.shape[trial.parent])]
        self.steadiness = [_typical(change[trial.target] / 2) for change in changes]
        """The usual change of size, brightness and shape along a link."""
        self.traits = {
            "has_size": 1.0,
            "has_brightness": float(np.isfinite(self.brightness).any()),
            "has_shape": float(np.isfinite(cloud.shape[:, 0]).any()),
            "packing": float(np.log(cloud.diameter / np.median(cloud.pitch))),
            "size_noise": float(np.log(self.steadiness[0]) + 2.5),
            "brightness_noise": float(np.log(self.steadiness[1]) + 2.5),
            "size_variety": float(np.log(_typical(self.size)) + 2),
        }

    def of_spots(self) -> dict[str, np.ndarray]:
        confidence = self.cloud.confidence
        return {
            "size": self.size.clip(-3, 3),
            "brightness": self.brightness.clip(-3, 3),
            "size_over_past": 2 * (self.size - self.past[0]).clip(-2, 2),
            "size_over_future": 2 * (self.size - self.future[0]).clip(-2, 2),
            "light_over_past": 2 * (self.brightness - self.past[1]).clip(-2, 2),
            "light_over_future": 2 * (self.brightness - self.future[1]).clip(-2, 2),
            "elongation": 3 * length(self.cloud.shape),
            "confidence": 2 * np.minimum(confidence - np.median(confidence), 0),
        }

    def of_links(self, source: np.ndarray, target: np.ndarray, distance: np.ndarray) -> Features:
        cloud = self.cloud
        growth, brightening = (
            self.size[target] - self.size[source],
            self.brightness[target] - self.brightness[source],
        )
        reshaping = length(cloud.shape.take(target, 0) - cloud.shape.take(source, 0))
        # Without outlines, two balls stand in; nothing then tells the networks whether there were images.
        radii = (
            cloud.diameter
            / 2
            * np.exp(np.nan_to_num([self.size[source], self.size[target]]) / cloud.dimensions)
        )
        apart = length(cloud.position.take(target, 0) - cloud.position.take(source, 0)) / radii.sum(axis=0)
        balls = np.minimum((1 - apart).clip(0) ** 2.2, np.exp(-np.abs(growth)))
        overlap = cloud.overlap(source, target)
        return self.traits | {
            "growth": 2 * growth.clip(-2, 2),
            "growth_odd": np.log1p(np.abs(growth) / self.steadiness[0]),
            "brightening": 2 * brightening.clip(-2, 2),
            "brightening_odd": np.log1p(np.abs(brightening) / self.steadiness[1]),
            "lasting_growth": np.log1p(
                np.abs(self.future[0][target] - self.past[0][source]) / self.steadiness[0]
            ),
            "lasting_brightening": np.log1p(
                np.abs(self.future[1][target] - self.past[1][source]) / self.steadiness[1]
            ),
            "reshaping_odd": np.log1p(reshaping / self.steadiness[2]),
            "step_diameters": np.log1p(3 * distance / cloud.diameter),
            "overlap": 2 * np.where(np.isnan(overlap), balls, overlap),
        }

    def of_divisions(
        self, mother: np.ndarray, a: np.ndarray, b: np.ndarray, axis: np.ndarray, apart: np.ndarray
    ) -> Features:
        size, signs, seen = self.size, self._signs(mother, a, b), self._signs(*self.trial.divisions)
        # Markers and detectors differ in how a division looks, so each sign is also set against the movie's own.
        odd = {f"{name}_odd": np.log1p(2 * np.abs(signs[name] - usual(seen[name]))) for name in signs}
        return (
            self.traits
            | signs
            | odd
            | {
                "knows_divisions": float(np.isfinite(usual(seen["together"]))),
                "unequal": np.log1p(5 * np.abs(size[a] - size[b])),
                "unequal_brightness": np.log1p(5 * np.abs(self.brightness[a] - self.brightness[b])),
                "mother_along": 3 * self.cloud.along(mother, axis),
                "apart_diameters": np.log1p(2 * apart / self.cloud.diameter),
            }
        )

    def _signs(self, mother: np.ndarray, a: np.ndarray, b: np.ndarray) -> dict[str, np.ndarray]:
        size, light = np.nan_to_num(self.size), self.brightness
        return {
            "together": 2 * (np.logaddexp(size[a], size[b]) - size[mother]).clip(-2, 2),
            "together_light": (light[a] + light[b] - 2 * light[mother]).clip(-4, 4),
            "condensed": 2 * light[mother].clip(-2, 2),
            "lasting_together": 2
            * (
                np.logaddexp(*np.nan_to_num([self.future[0][a], self.future[0][b]])) - self.past[0][mother]
            ).clip(-2, 2),
            "born_size": (size[a] + size[b]).clip(-4, 4),
        }

    def of_daughters(self, mother: np.ndarray, *daughters: np.ndarray) -> dict[str, list[np.ndarray]]:
        return {
            "growth": [2 * (self.size[d] - self.size[mother]).clip(-2, 2) for d in daughters],
            "brightening": [
                2 * (self.brightness[d] - self.brightness[mother]).clip(-2, 2) for d in daughters
            ],
        }


def _relative(values: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Less the mean of their frame, drawn towards the movie's, so that bleaching and focus cancel."""
    known = np.isfinite(values)
    if not known.any():
        return np.full(len(values), np.nan, np.float32)
    values = values - np.median(values[known])
    counts = np.bincount(frame[known], minlength=frame[-1] + 1)
    return (
        values - (np.bincount(frame[known], values[known].clip(-1, 1), len(counts)) / (counts + 5))[frame]
    ).astype(np.float32)


def usual(values: np.ndarray) -> float:
    """The median; NaN with too few to tell."""
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) >= 8 else np.nan


def _typical(changes: np.ndarray) -> float:
    sizes = np.abs(changes[np.isfinite(changes)])
    return max(float(np.median(sizes)), 0.01) if len(sizes) else 0.1
