"""The spots near one, with the drift taken out."""

import numpy as np

from organotrack.pipeline.manual import usual_radius
from organotrack.project.document import Project
from organotrack.session.session import Session

LONGEST_GAP = 5
"""In missing frames, for a gap that is closed without saying where to."""


def expected_position(project: Project, spot: int, t: int) -> np.ndarray:
    """Where a spot would be in frame `t` if only the stage moved."""
    spots = project.lineage.spots
    if not len(project.offsets):
        return spots.position[spot].astype(float)
    then, now = project.offsets.take([t, spots.t[spot]], 0, mode="clip")
    return (spots.position[spot] + then - now).astype(float)


def separation(project: Project, point: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """In the project's unit of length."""
    step = project.lineage.spots.position.take(spots, 0) - point.astype(np.float32)
    return np.sqrt(np.square(step) @ np.square(project.calibration.spacing).astype(np.float32))


def reach_of(project: Project, t: int) -> float:
    """How far a nucleus can plausibly get in one frame."""
    return 2 * usual_radius(project, t) + 3 * project.estimates.get("step", 0)


def nearest(project: Project, spot: int, t: int, among: np.ndarray, reach: float) -> list[tuple[float, int]]:
    """Those of `among`, spots of frame `t`, that lie within reach of the spot: distance and id, nearest first."""
    away = separation(project, expected_position(project, spot, t), among)
    close = (away <= reach) & (among != spot)
    return sorted(zip(away[close].tolist(), among[close].tolist(), strict=True))


def loose_ends(session: Session, spot: int, forward: bool, most_frames: int = LONGEST_GAP + 1) -> list[int]:
    """The tracks that start soon after the spot, or end shortly before it, nearby; the likeliest first."""
    project, rules, t = session.project, session.checker.rules, int(session.lineage.spots.t[spot])
    tally, reach, found = rules.parents if forward else rules.children, reach_of(project, t), []
    for frames in range(1, most_frames + 1):
        other = t + frames if forward else t - frames
        spots = session.lineage.in_frame(other)
        spots = spots[spots < len(tally)]
        for away, end in nearest(project, spot, other, spots[tally[spots] == 0], 1.5 * reach * frames**0.25):
            found.append((away / reach + 0.15 * frames, end))
    return [end for _, end in sorted(found)]
