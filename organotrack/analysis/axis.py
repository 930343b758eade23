"""Positions along the axis that the user has drawn."""

import numpy as np

from organotrack.project.document import Project


def axis_in(project: Project, t: int) -> np.ndarray | None:
    """The points, in pixels, of the axis that was drawn nearest to frame `t`, moved on with the drift."""
    axes = project.curation.axes
    if not axes:
        return None
    drawn = min(axes, key=lambda frame: (abs(frame - t), frame))
    points = np.array(axes[drawn])
    if len(project.offsets):
        then, now = project.offsets.take([drawn, t], 0, mode="clip")
        points += now - then
    return points


def along(line: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point, how far along the line its foot is, and how far from it. The line runs on at both ends."""
    line = line[np.r_[True, np.diff(line, axis=0).any(axis=1)]]
    lengths = np.linalg.norm(np.diff(line, axis=0), axis=1)
    position, distance, nearest = np.full((3, len(points)), np.inf)
    for n, (start, length, before) in enumerate(zip(line, lengths, lengths.cumsum() - lengths, strict=False)):
        offset = points - start
        ahead = offset @ (line[n + 1] - start) / length
        aside = np.maximum(np.einsum("ij,ij->i", offset, offset) - ahead**2, 0)
        foot = ahead.clip(0 if n else -np.inf, length if n < len(lengths) - 1 else np.inf)
        # The drawn part decides which piece is nearest: its extension may pass closer to a bent tissue.
        miss = aside + (ahead - ahead.clip(0, length)) ** 2
        nearer = miss < nearest
        nearest[nearer], position[nearer] = miss[nearer], before + foot[nearer]
        distance[nearer] = (aside + (ahead - foot) ** 2)[nearer]
    return position, np.sqrt(distance)
