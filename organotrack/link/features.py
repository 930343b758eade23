"""What the learned costs see of a link, a division and a lone spot.

No feature has a unit: lengths are in cell spacings, scatters or nucleus diameters, and sizes and
intensities are ratios. The names are part of the model file.
"""

from functools import cached_property

import numpy as np

from organotrack.link.candidates import Candidates
from organotrack.link.cloud import dot, length
from organotrack.link.graph import least
from organotrack.link.looks import Looks, usual
from organotrack.link.motion import Trial
from organotrack.link.network import Features


class Describer:
    def __init__(self, trial: Trial, is_first: bool) -> None:
        """`is_first`: the trial was the rough one, which knows no gaps or divisions."""
        self.trial, self.cloud, self.motion = trial, trial.cloud, trial.motion
        self.common: Features = {
            **self.motion.traits,
            "first": float(is_first),
            "3d": self.cloud.dimensions - 2.0,
        }
        self.looks = Looks(trial) if np.isfinite(self.cloud.diameter) else None

    def links(self, links: Candidates) -> Features:
        cloud, trial, source, target = self.cloud, self.trial, links.source, links.target
        gap = cloud.frame[target] - cloud.frame[source] - 1
        pitch, scatter = cloud.pitch[source], self.motion.scatter[source]
        distance = length(links.step) + 1e-6 * pitch
        last, following = trial.last_step.take(source, 0), trial.next_step.take(target, 0)
        rival_in, rival_out = (
            _best_rival(links.error + 2 * gap, end, len(cloud)) for end in (target, source)
        )
        features = self.common | {
            "error": links.error / 4,
            "error_log": np.log1p(links.error),
            "error_square": np.minimum(links.error, 7) ** 2 / 16,
            "step_scatters": np.log1p(distance / scatter),
            "step_pitches": distance / pitch * 2,
            "step_pitches_log": np.log(distance / pitch + 0.01) / 2,
            "gap": gap > 0,
            "long_gap": np.maximum(gap - 1, 0),
            "empty_frames": np.log(cloud.t[target] - cloud.t[source] - gap),
            "rival_parent": np.log((rival_in + 1) / (links.error + 1)).clip(-3, 3),
            "rival_child": np.log((rival_out + 1) / (links.error + 1)).clip(-3, 3),
            "after_last": np.log1p(length(links.step - last) / scatter),
            "before_next": np.log1p(length(links.step - following) / scatter),
            "along_last": np.arcsinh(dot(links.step, last) / (distance * scatter)),
            "along_next": np.arcsinh(dot(links.step, following) / (distance * scatter)),
            "last_to_next": np.log1p(length(last - following) / scatter),
        }
        features |= _of(self._as_source, source, "source") | _of(self._as_target, target, "target")
        if self.looks:
            features |= self.looks.of_links(source, target, distance)
        return features

    def divisions(self, links: Candidates, pairs: np.ndarray) -> Features:
        cloud, trial = self.cloud, self.trial
        mother, (a, b) = links.source[pairs[:, 0]], links.target[pairs].T
        to_a, to_b = links.step[pairs[:, 0]], links.step[pairs[:, 1]]
        pitch, scatter = cloud.pitch[mother], self.motion.scatter[mother]
        apart, far_a, far_b = (length(step) + 1e-6 * pitch for step in (to_a - to_b, to_a, to_b))
        axis, middle = (to_a - to_b) / apart[:, None], (to_a + to_b) / 2
        gap_a, gap_b = (cloud.frame[daughter] - cloud.frame[mother] - 1 for daughter in (a, b))
        parting = dot(trial.next_step[a] - trial.next_step[b], axis)
        features = self.common | {
            "middle_scatters": np.log1p(length(middle) / scatter),
            "middle_error": np.log1p(
                length((middle - self.motion.ahead[mother]) * self.motion.stretch) / scatter
            ),
            "middle_pitches": length(middle) / pitch * 3,
            "lopsided": np.abs(dot(middle, axis)) / apart * 2,
            "apart_scatters": np.log1p(apart / scatter),
            "apart_pitches": apart / pitch * 2,
            "apart_usual": np.log(apart / pitch / self._usual_parting).clip(-2, 2)
            * (self._usual_parting > 0),
            "angle": dot(to_a, to_b) / (far_a * far_b),
            "upright": np.abs(axis[:, 0]) * (cloud.dimensions == 3),
            "parting_scatters": np.arcsinh(parting / scatter),
            "parting_pitches": parting / pitch * 4,
            "frame_growth": self._growth[cloud.frame[mother]],
        }
        each = {
            "gap": (gap_a, gap_b),
            "error": np.log1p(links.error[pairs].T),
            "step_pitches": (far_a / pitch * 2, far_b / pitch * 2),
            "sister_nearest": [
                np.log((apart / (cloud.neighbours[0][d, 0] + 0.01 * pitch)).clip(0.15, 7)) for d in (a, b)
            ],
            "rival_parent": np.log1p(_best_rival(links.error, links.target, len(cloud))[pairs].T).clip(0, 4),
        }
        each |= {name: (values[a], values[b]) for name, values in self._as_target.items()}
        features |= _of(self._as_source, mother, "mother")
        if self.looks:
            features |= self.looks.of_divisions(mother, a, b, axis, apart)
            each |= self.looks.of_daughters(mother, a, b)
        for name, (one, other) in each.items():
            features |= {f"least_{name}": np.minimum(one, other), f"most_{name}": np.maximum(one, other)}
        return features

    def spots(self) -> Features:
        names = ("crowding", "nearest", "border", "size", "brightness", "confidence")
        features = {name: self._as_source[name] for name in names if name in self._as_source}
        return (
            self.common
            | features
            | {"opening": self._as_source["opening"], "closing": self._as_target["closing"]}
        )

    @cached_property
    def _either(self) -> dict[str, np.ndarray]:
        cloud = self.cloud
        reach = 2 * self.motion.scatter + np.float32(np.nan_to_num(cloud.diameter) / 4)
        return {
            "nearest": np.minimum(cloud.neighbours[0][:, 0] / cloud.pitch, 2),
            "border": 1 / (1 + (cloud.border / reach) ** 2),
        } | (self.looks.of_spots() if self.looks else {})

    @cached_property
    def _as_source(self) -> dict[str, np.ndarray]:
        cloud, trial, history = self.cloud, self.trial, self.trial.history
        return (
            self._either
            | {
                "crowding": np.log(self.motion.scatter / cloud.pitch) + 2.5,
                "restless": trial.restless,
                "opening": 1 / (1 + cloud.frame.astype(np.float32)) ** 2,
                "linked": trial.has_parent,
                "doubt": trial.doubt_in,
                "error": np.log1p(trial.error_in),
                "daughter": trial.is_daughter,
                "born": history["born"],
                "started": history["started"],
                "neighbours_divide": cloud.nearness @ trial.is_mother,
            }
            | ({"grew": self.looks.grew, "brightened": self.looks.brightened} if self.looks else {})
        )

    @cached_property
    def _as_target(self) -> dict[str, np.ndarray]:
        cloud, trial, history = self.cloud, self.trial, self.trial.history
        return self._either | {
            "closing": 1 / (len(cloud.times) - cloud.frame.astype(np.float32)) ** 2,
            "linked": trial.has_child,
            "doubt": trial.doubt_out,
            "error": np.log1p(trial.error_out),
            "mother": trial.is_mother,
            "divides": history["divides"],
            "ends": history["ends"],
            "foretold": np.log1p(cloud.predecessors[0][:, 0] / self.motion.scatter).clip(0, 5),
        }

    @cached_property
    def _growth(self) -> np.ndarray:
        """By frame, how much the count of spots rises around it."""
        counts = np.pad(np.diff(self.cloud.bounds), (1, 2), "edge").astype(np.float32)
        return np.arcsinh(
            20 * (counts[2:-1] + counts[3:] - counts[1:-2] - counts[:-3]) / (counts[1:-2] + counts[:-3] + 10)
        )

    @cached_property
    def _usual_parting(self) -> float:
        """The distance between sisters in the trial's divisions, in cell spacings; NaN with too few."""
        mother, a, b = self.trial.divisions
        return (
            usual(length(self.cloud.position[a] - self.cloud.position[b]) / self.cloud.pitch[mother]) + 1e-6
        )


def _of(columns: dict[str, np.ndarray], spots: np.ndarray, role: str) -> Features:
    return {f"{role}_{name}": values[spots] for name, values in columns.items()}


def _best_rival(error: np.ndarray, end: np.ndarray, spots: int) -> np.ndarray:
    """For each link, the least error among the other links at that end."""
    error = error.astype(np.float32)
    best = least(error, end, spots)[end]
    second = least(error[error > best], end[error > best], spots, 1e3)[end]
    return np.where(error > best, best, second)
