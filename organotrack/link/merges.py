"""Where a lost track may have gone on inside another's blob, and the evidence for it."""

from dataclasses import dataclass

import numpy as np

from organotrack.lineage.graph import ENDINGS, STARTINGS, Lineage, Origin, State
from organotrack.lineage.keys import join
from organotrack.lineage.tracks import chain_ends
from organotrack.link.cloud import Cloud, Scene, dot, lasting, length
from organotrack.link.network import Features
from organotrack.link.settings import CorrectionSettings

_HOSTS = 3


@dataclass(frozen=True)
class Merges:
    """Candidates, as spots of the cloud. Rows 2k and 2k + 1 differ only in which branch is the guest's."""

    lost: np.ndarray
    host: np.ndarray
    """The first spot in which both are seen as one."""
    parting: np.ndarray
    """The last."""
    guest: np.ndarray
    stays: np.ndarray
    event: np.ndarray
    """The new track's first spot, or `parting` plus the size of the cloud for a division."""


class MergeFinder:
    def __init__(
        self,
        lineage: Lineage,
        context: np.ndarray,
        sources: np.ndarray,
        scene: Scene,
        settings: CorrectionSettings,
    ) -> None:
        """Only what follows `sources` may change."""
        self.lineage, self.settings = lineage, settings
        self.cloud = cloud = Cloud(lineage, context, scene)
        links, spots, n = lineage.links, lineage.spots, len(cloud)
        place = np.full(spots.next_id, -1)
        place[cloud.ids] = np.arange(n)
        self.is_open = np.zeros(n, bool)
        self.is_open[place[sources]] = True
        self.real = spots.origin[cloud.ids] != Origin.INTERPOLATED

        used = lineage.used_links()
        source, target = place[links.source[used]], place[links.target[used]]
        self.is_open[source[(links.origin[used] == Origin.MANUAL) & (source >= 0)]] = False
        self.children = np.bincount(source[source >= 0], minlength=n)
        orphan = np.bincount(target[target >= 0], minlength=n) == 0
        inside = (source >= 0) & (target >= 0)
        order = np.argsort(source[inside], kind="stable")
        self.source, self.target = source[inside][order], target[inside][order]
        self.parent, self.child, self.chance = np.arange(n), np.arange(n), np.ones(n, np.float32)
        self.parent[self.target], self.child[self.source] = self.source, self.target
        self.chance[self.target] = links.probability[used[inside][order]]
        marks = spots.marks[cloud.ids]
        self.ends = np.flatnonzero(
            (self.children == 0)
            & self.is_open
            & (marks & ENDINGS.value == 0)
            & (cloud.frame < len(cloud.times) - 1)
        )
        self.starts = np.flatnonzero(orphan & (marks & STARTINGS.value == 0) & (cloud.frame > 0))
        self.size = cloud.diameter if np.isfinite(cloud.diameter) else self._usual_distance()

    def candidates(self) -> Merges:
        cloud, n = self.cloud, len(self.cloud)
        lost, host = self._near(self.ends, 1)
        start, beside = self._near(self.starts, -1)
        order = np.argsort(beside, kind="stable")
        start, beside = start[order], beside[order]
        found, here = [np.zeros((6, 0), int)], host
        for _ in range(self.settings.max_frames):
            row, link = join(here, self.source)
            free = self.is_open[here[row]] & self.real[here[row]]
            first = np.flatnonzero(free & (self.children[here[row]] == 2) & (np.diff(row, append=-1) == 0))
            r = row[first]
            found.append(
                np.array(
                    [
                        lost[r],
                        host[r],
                        here[r],
                        self.target[link[first]],
                        self.target[link[first + 1]],
                        here[r] + n,
                    ]
                )
            )
            single = row[
                free & (self.children[here[row]] == 1) & (self.child[here[row]] == self.target[link])
            ]
            pick, new = join(here[single], beside)
            r = single[pick]
            found.append(np.array([lost[r], host[r], here[r], start[new], self.child[here[r]], start[new]]))
            lost, host, here = lost[row], host[row], self.target[link]
        table = np.concatenate(found, axis=1)
        table = table[
            :, (cloud.t[table[3]] == cloud.t[table[4]]) & ~self._refused(table[0], table[3], table[4])
        ]
        both_ways = np.stack([table, table[[0, 1, 2, 4, 3, 5]]], axis=2)
        return Merges(*both_ways.reshape(6, -1))

    def features(self, merges: Merges) -> Features:
        cloud, size = self.cloud, self.size
        lost, host, parting, guest, stays = (
            merges.lost,
            merges.host,
            merges.parting,
            merges.guest,
            merges.stays,
        )
        before, x = self.parent[host], cloud.position / np.float32(size)
        frames = (cloud.t[parting] - cloud.t[lost]).astype(np.float32)
        meeting, leaving = x[lost] - x[before], x[guest] - x[stays]
        closing = self._velocity(x, lost, self.parent) - self._velocity(x, before, self.parent)
        opening = self._velocity(x, stays, self.child) - self._velocity(x, guest, self.child)
        toward, away = (v / (length(v)[:, None] + 1e-6) for v in (meeting, leaving))
        met_at = length(meeting) + 1e-3
        begins, finishes = chain_ends(self.parent), chain_ends(self.child)
        features: dict[str, np.ndarray | float] = {
            "3d": cloud.dimensions - 2.0,
            "end_rate": float(np.log((len(self.ends) + 0.5) / len(cloud)) / 2 + 2.5),
            "division_rate": float(np.log(((self.children > 1).sum() + 0.5) / len(cloud)) / 2 + 2.5),
            "frames": np.log(frames),
            "is_division": merges.event >= len(cloud),
            "met_at": met_at,
            "lost_to_host": length(x[lost] - x[host]),
            "pulled_share": 3 * (dot(x[host] - x[before], toward) / met_at).clip(-1, 2),
            "swerved_share": 3
            * (length(x[host] - x[before] - self._velocity(x, before, self.parent)) / met_at).clip(0, 2),
            "lost_share": 3 * (length(x[lost] - x[host]) / met_at).clip(0, 2),
            "closing_share": 3 * (dot(closing, toward) / met_at).clip(-1, 1),
            "lost_heading": 3
            * (dot(self._velocity(x, lost, self.parent), x[host] - x[lost]) / met_at**2).clip(-1, 1),
            "parted_share": np.log(length(leaving) / met_at + 0.01),
            "opening_share": 3 * (dot(opening, away) / (length(leaving) + 1e-3)).clip(-1, 1),
            "companions": np.log(np.bincount(self._near(self.ends, 1)[1], minlength=len(cloud))[host]),
            "host_pulled": 3 * dot(x[host] - x[before], toward),
            "host_step": 3 * length(x[host] - x[before]),
            "host_is_new": before == host,
            "host_is_real": self.real[host],
            "parted_at": length(leaving),
            "parting_middle": 3 * length((x[guest] + x[stays]) / 2 - x[parting]),
            "parting_lopsided": 3 * dot((x[guest] + x[stays]) / 2 - x[parting], away),
            "angle": dot(toward, away),
            "closing": 4 * dot(closing, toward),
            "course": 4 * dot(closing, away),
            "course_kept": 10 * dot(closing, opening),
            "foreseen": np.arcsinh(dot(meeting + closing * (frames + 1)[:, None], away)),
            "hindsight": np.arcsinh(dot(leaving - opening * (frames + 1)[:, None], toward)),
            "opening": 4 * dot(opening, away),
            "lost_age": 1 / np.sqrt(1 + cloud.t[lost] - cloud.t[begins[lost]]),
            "guest_life": 1 / np.sqrt(1 + cloud.t[finishes[guest]] - cloud.t[guest]),
            "stays_life": 1 / np.sqrt(1 + cloud.t[finishes[stays]] - cloud.t[stays]),
            "branch_doubt": np.log(1.001 - np.minimum(self.chance[guest], self.chance[stays])) / 3,
            "guest_is_new": self.parent[guest] == guest,
            "border": 1 / (1 + cloud.border[lost] / size),
        }
        if np.isfinite(cloud.diameter):
            v = cloud.volume
            light = np.where(cloud.intensity > 0, cloud.intensity, np.nan)
            features |= {
                "has_size": 1.0,
                "lost_size": np.log(v[lost] / np.nanmedian(v)),
                "lost_shrank": 2 * np.log(v[lost] / v[self.parent[self.parent[lost]]]),
                "host_grew": 3 * np.log(v[host] / v[before]),
                "host_holds_both": 3 * np.log(v[host] / (v[before] + v[lost])),
                "still_holds_both": 3 * np.log(v[parting] / (v[before] + v[lost])),
                "parting_size": 2 * np.log(v[parting] / np.nanmedian(v)),
                "branches_hold_both": 3 * np.log((v[guest] + v[stays]) / (v[before] + v[lost])),
                "branches_hold_parting": 3 * np.log((v[guest] + v[stays]) / v[parting]),
                "guest_size_change": 3 * np.abs(np.log(v[guest] / v[lost])),
                "host_size_change": 3 * np.abs(np.log(v[stays] / v[before])),
                "sizes_agree": np.arcsinh(20 * np.log(v[lost] / v[before]) * np.log(v[guest] / v[stays])),
                "guest_light_change": 4 * np.abs(np.log(light[guest] / light[lost])),
                "host_light_change": 4 * np.abs(np.log(light[stays] / light[before])),
                "lights_agree": np.arcsinh(
                    40 * np.log(light[lost] / light[before]) * np.log(light[guest] / light[stays])
                ),
            }
            for name, values in (("size", np.log(v)), ("light", np.log(light))):
                past, future = lasting(values, self.parent), lasting(values, self.child)
                kept, crossed = (
                    np.abs(future[a] - past[lost]) + np.abs(future[b] - past[before])
                    for a, b in ((guest, stays), (stays, guest))
                )
                features |= {f"{name}_kept": np.log(kept + 0.03), f"{name}_crossed": np.log(crossed + 0.03)}
                features |= {
                    f"{name}_blob": 3 * (values[parting] - past[before]),
                    f"{name}_lost": 3 * (values[lost] - past[lost]),
                }
        return features

    def _near(self, spots: np.ndarray, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """Each of these spots paired with those close to it in the next or the last frame."""
        distance, found = self.cloud.nearest(
            self.cloud.frame[spots] + frames, self.cloud.position[spots], _HOSTS
        )
        row, rank = np.nonzero(distance <= (self.settings.max_distance or 1.5 * self.size))
        return spots[row], found[row, rank]

    def _refused(self, lost: np.ndarray, *branches: np.ndarray) -> np.ndarray:
        """Whether a person has cut a link that the correction would make, or one from the lost spot."""
        links, ids = self.lineage.links, self.cloud.ids
        cut = links.ids()[links.state[links.ids()] == State.CUT]
        refused = np.isin(ids[lost], links.source[cut])
        for branch in branches:
            refused |= np.isin(ids[branch], links.target[cut]) | ~self.real[branch]
        return refused

    def _usual_distance(self) -> float:
        """Without sizes, the distance between close neighbours stands in for a diameter."""
        sample = np.arange(0, len(self.cloud), len(self.cloud) // 2000 + 1)
        distance = self.cloud.nearest(self.cloud.frame[sample], self.cloud.position[sample], 2)[0][:, 1]
        distance = distance[np.isfinite(distance) & (distance > 0)]
        return float(np.quantile(distance, 0.2)) if len(distance) else 1.0

    @staticmethod
    def _velocity(x: np.ndarray, spots: np.ndarray, onward: np.ndarray) -> np.ndarray:
        """The mean step over up to three links, towards these spots."""
        return (x[spots] - x[onward[onward[onward[spots]]]]) / 3
