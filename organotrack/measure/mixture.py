"""Dividing a blob among the nuclei in it, with a mixture of Gaussians."""

import numpy as np

_ROUNDS = 6


def share_out(
    points: np.ndarray, weights: np.ndarray, seeds: np.ndarray, covariances: np.ndarray
) -> np.ndarray:
    """For each point, the index of its nucleus; each nucleus gets at least one, if there are enough.

    The centres are fitted, starting from `seeds`. The shapes stay as given: nuclei that lie on top of each
    other leave too little to tell them from.
    """
    precision, centres = np.linalg.inv(covariances), seeds.astype(float)
    height = 0.5 * np.linalg.slogdet(precision)[1]
    for _ in range(_ROUNDS):
        offset = points - centres[:, None]
        fit = height[:, None] - 0.5 * ((offset @ precision) * offset).sum(axis=2)
        share = np.exp(fit - fit.max(axis=0))
        share *= weights / share.sum(axis=0)
        # A seed counts as a tenth of the blob, so that two centres cannot fall into one.
        anchor = 0.1 * weights.sum() / len(seeds)
        centres = (share @ points + anchor * seeds) / (share.sum(axis=1)[:, None] + anchor)
    owner = fit.argmax(axis=0)
    for nucleus in np.flatnonzero(np.bincount(owner, minlength=len(seeds)) == 0):
        spare = np.flatnonzero(np.bincount(owner)[owner] > 1)
        owner[spare[np.argsort(-fit[nucleus, spare])[: len(points) // (2 * len(seeds)) + 1]]] = nucleus
    return owner
