"""A true lineage as a detector might have seen it, for training and testing linkers without images."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from organotrack.lineage.graph import Lineage
from organotrack.lineage.table import Columns
from organotrack.lineage.tracks import chain_ends, find_tracks

LOOKS = ("volume_px", "intensity", "covariance", "confidence", "label")


@dataclass(frozen=True)
class Sightings:
    """Spots, numbered from 0, and for each its nearest true ancestor among them (or -1), however far back."""

    columns: Columns
    parent: np.ndarray
    spacing: np.ndarray

    @classmethod
    def of(cls, truth: Lineage, spacing: np.ndarray) -> "Sightings":
        ids, used = truth.spots.ids(), truth.used_links()
        parent = np.full(len(ids), -1)
        parent[ids.searchsorted(truth.links.target[used])] = ids.searchsorted(truth.links.source[used])
        return cls(truth.spots.get(ids, ["t", "position", *LOOKS]), parent, spacing)

    def __len__(self) -> int:
        return len(self.parent)

    def lineage(self, linked: bool = False) -> Lineage:
        return Lineage.from_parents(parent=self.parent if linked else np.full(len(self), -1), **self.columns)

    def keep(self, kept: np.ndarray) -> "Sightings":
        stand_in = chain_ends(np.where(kept | (self.parent < 0), np.arange(len(self)), self.parent))
        ancestor = np.where(self.parent >= 0, stand_in[self.parent], -1)[kept]
        parent = np.where((ancestor >= 0) & kept[ancestor], np.cumsum(kept)[ancestor] - 1, -1)
        return Sightings({name: values[kept] for name, values in self.columns.items()}, parent, self.spacing)

    def changed(self, **columns: np.ndarray) -> "Sightings":
        return replace(self, columns=self.columns | columns)

    def without_looks(self) -> "Sightings":
        return replace(self, columns={name: self.columns[name] for name in ("t", "position")})

    def every(self, frames: int, first: int = 0) -> "Sightings":
        t = self.columns["t"] - self.columns["t"].min() - first
        return self.changed(t=t // frames).keep((t >= 0) & (t % frames == 0))

    def mitotic(self) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the mothers and of their daughters."""
        mother = np.bincount(self.parent[self.parent >= 0], minlength=len(self)) > 1
        return mother, mother[self.parent] & (self.parent >= 0)

    def pitch(self) -> float:
        """The median distance to the nearest neighbour in the fullest frame."""
        t = self.columns["t"]
        points = self.columns["position"][t == np.bincount(t).argmax()] * self.spacing
        return float(np.median(cKDTree(points).query(points, [2])[0])) if len(points) > 1 else 1.0

    def jittered(
        self, rng: np.random.Generator, pitches: float | np.ndarray, freedom: float = 1000
    ) -> "Sightings":
        """Noise of so many cell spacings along each axis, by Student's t."""
        noise = rng.standard_normal((len(self), 3)) / np.sqrt(
            rng.chisquare(freedom, (len(self), 1)) / freedom
        )
        return self.changed(
            position=self.columns["position"] + noise * pitches * self.pitch() * self._axes() / self.spacing
        )

    def mismeasured(self, rng: np.random.Generator, noise: float) -> "Sightings":
        def factor(scale: float, width: int = 1) -> np.ndarray:
            return np.exp(scale * noise * rng.standard_t(4, (len(self), width))).squeeze()

        stretch = factor(0.5, 3)
        columns = self.columns
        return self.changed(
            volume_px=columns["volume_px"] * factor(1),
            intensity=columns["intensity"] * factor(0.5),
            covariance=columns["covariance"]
            * stretch[:, [0, 0, 0, 1, 1, 2]]
            * stretch[:, [0, 1, 2, 1, 2, 2]],
        )

    def with_misses(
        self, rng: np.random.Generator, share: float, again: float = 0, in_mitosis: float = 0
    ) -> "Sightings":
        """A missed nucleus is missed in the next frame too with the chance `again`.

        A mother or a newborn daughter is missed with the further chance `in_mitosis`.
        """
        mother, daughter = self.mitotic()
        missed = latest = rng.random(len(self)) < share * (1 - again) + in_mitosis * (mother | daughter)
        while latest.any():
            latest = latest[self.parent] & (self.parent >= 0) & (rng.random(len(self)) < again)
            missed = missed | latest
        return self.keep(~missed)

    def with_false(self, rng: np.random.Generator, share: float, pitches: float = 0.6) -> "Sightings":
        """False spots, smaller than most, scattered so many cell spacings from real ones."""
        near = rng.integers(len(self), size=rng.binomial(len(self), share))
        false = {name: values[near] for name, values in self.columns.items()}
        false["position"] = (
            false["position"]
            + rng.normal(0, pitches * self.pitch(), (len(near), 3)) * self._axes() / self.spacing
        )
        if "label" in false:
            false["volume_px"] = false["volume_px"] * rng.uniform(0.05, 0.9, len(near))
            false["intensity"] = false["intensity"] * rng.uniform(0.5, 1.2, len(near))
            false["label"] = np.zeros(len(near), int)
        return self._joined(false)

    def with_fragments(self, rng: np.random.Generator, share: float, apart: float) -> "Sightings":
        """Some nuclei are seen as two pieces, so many cell spacings apart; the smaller is a false spot."""
        split = np.flatnonzero(rng.random(len(self)) < share)
        way = rng.normal(size=(len(split), 3)) * self._axes()
        way *= apart * self.pitch() / np.linalg.norm(way, axis=1, keepdims=True) / self.spacing
        part = rng.uniform(0.15, 0.5, len(split))
        whole, piece = (
            {name: values[rows].astype(values.dtype) for name, values in self.columns.items()}
            for rows in (slice(None), split)
        )
        whole["position"][split] -= way * part[:, None]
        piece["position"] += way * (1 - part[:, None])
        if "volume_px" in whole:
            whole["volume_px"][split] *= 1 - part
            piece["volume_px"] *= part
        return self.changed(**whole)._joined(piece)

    def merged(self, distance: float, kept_volume: float = 0.7) -> "Sightings":
        """Nuclei closer than `distance` become one blob, which counts as the oldest track among them."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        n, columns = len(self), self.columns
        points = np.c_[columns["t"] * 3 * distance, columns["position"] * self.spacing]
        close = cKDTree(points).query_pairs(distance, output_type="ndarray")
        blob = connected_components(coo_array((np.ones(len(close)), close.T), (n, n)), directed=False)[1]
        order = np.lexsort((find_tracks(self.lineage(linked=True)).of_spot, blob))
        kept = np.zeros(n, bool)
        kept[order[np.diff(blob[order], prepend=-1) > 0]] = True
        volume = columns["volume_px"]
        total = np.bincount(blob, volume)[blob]

        def mean(values: np.ndarray) -> np.ndarray:
            return np.stack([np.bincount(blob, volume * column)[blob] / total for column in values.T], axis=1)

        centre = mean(columns["position"])
        apart = columns["position"] - centre
        return self.changed(
            position=centre,
            volume_px=volume + kept_volume * (total - volume),
            intensity=mean(columns["intensity"][:, None])[:, 0]
            * (total / (volume + kept_volume * (total - volume))),
            covariance=mean(
                columns["covariance"] + apart[:, [0, 0, 0, 1, 1, 2]] * apart[:, [0, 1, 2, 1, 2, 2]]
            ),
        ).keep(kept)

    def _joined(self, false: Columns) -> "Sightings":
        columns = {name: np.concatenate([values, false[name]]) for name, values in self.columns.items()}
        return Sightings(columns, np.r_[self.parent, np.full(len(false["t"]), -1)], self.spacing)

    def _axes(self) -> np.ndarray:
        return np.array([np.ptp(self.columns["position"][:, 0]) > 0, 1, 1])
