"""Cost models that need no training: the OrganoidTracker paper's (Kok et al. 2020), and nearest neighbours."""

from dataclasses import dataclass

import numpy as np

from organotrack.link.cloud import Cloud, length
from organotrack.link.graph import Graph, sibling_pairs
from organotrack.link.settings import PaperSettings
from organotrack.measure.mother import relative_intensities

_MOST_CANDIDATES = 8
_SCORE_PER_LOG_ODDS = 25.0
"""The paper's scores are not probabilities; on this scale its doubtful links come out in a useful order."""


@dataclass(frozen=True)
class NearestCosts:
    """Each spot's parent is the nearest spot of the frame before, which keeps its two nearest children."""

    divisions: bool = True

    def weigh(self, cloud: Cloud) -> Graph:
        distance, source = (column[:, 0] for column in cloud.nearest(cloud.frame - 1, cloud.position, 1))
        target = np.flatnonzero(source >= 0)
        cost = -6 - 2 / (1 + distance[target].astype(float) / cloud.pitch[target])
        pairs = sibling_pairs(source[target], np.arange(len(target)), _MOST_CANDIDATES * self.divisions)
        return Graph(source[target], target, cost, pairs, np.zeros(len(pairs)), np.zeros(len(cloud)))


@dataclass(frozen=True)
class PaperCosts:
    settings: PaperSettings
    divisions: bool = True

    def weigh(self, cloud: Cloud) -> Graph:
        settings = self.settings
        distance, nearest = cloud.nearest(cloud.frame - 1, cloud.position, _MOST_CANDIDATES)
        target, rank = np.nonzero((nearest >= 0) & (distance <= settings.candidate_ratio * distance[:, :1]))
        source = nearest[target, rank]
        pairs = sibling_pairs(source, np.arange(len(source)), _MOST_CANDIDATES * self.divisions)
        score = mother_scores(cloud, source[pairs[:, 0]], target[pairs])
        pairs, score = pairs[score >= settings.min_mother_score], score[score >= settings.min_mother_score]

        growth = np.nan_to_num(np.abs(cloud.volume[target] - cloud.volume[source])) ** (1 / cloud.dimensions)
        link = settings.link_weight * (
            length(cloud.position[target] - cloud.position[source]) + growth
        ).astype(float)
        link[np.isin(source, source[pairs[:, 0]])] *= settings.mother_link_factor
        start = settings.start_weight * (cloud.t > cloud.scene.frames.start)
        end = settings.end_weight * (cloud.t < cloud.scene.frames.stop - 1)
        return Graph(
            source,
            target,
            (link - end[source] - start[target]) / _SCORE_PER_LOG_ODDS,
            pairs,
            (settings.end_weight - settings.division_weight * score)
            / _SCORE_PER_LOG_ODDS,  # two links save one end
            np.minimum(settings.drop_weight - start - end, 0) / _SCORE_PER_LOG_ODDS,
        )


def mother_scores(cloud: Cloud, mother: np.ndarray, daughters: np.ndarray) -> np.ndarray:
    """The paper's four terms. One whose measurements are missing counts neither for nor against."""
    own, next_frame, last_frame = (np.full(len(cloud), np.nan) for _ in range(3))
    image = cloud.scene.image
    for number, t in enumerate(cloud.times.tolist()):
        if image is not None and (labels := cloud.scene.labels(t)) is not None:
            rows = slice(*cloud.bounds[number : number + 2])
            around = cloud.times[np.clip([number, number + 1, number - 1], 0, len(cloud.times) - 1)].tolist()
            own[rows], next_frame[rows], last_frame[rows] = relative_intensities(
                labels, cloud.label[rows], map(image, around)
            )

    fades, lights_up = own[mother] / next_frame[mother], own[daughters] / last_frame[daughters]
    score = 1.0 + (fades > 2) - (fades <= 1.4)
    score -= np.nan_to_num(np.abs(own[daughters[:, 0]] - own[daughters[:, 1]])) / 2
    score += (lights_up > 2).sum(axis=1) - (lights_up <= 1).sum(axis=1)
    return score - 10 * (cloud.volume[mother] / cloud.volume[daughters].sum(axis=1) <= 0.95)
