"""What must hold of a project read from a file, for the rest of the program to rely on it."""

from math import prod

import numpy as np

from organotrack.check.kinds import Kind
from organotrack.lineage.graph import MAX_COORDINATE, MAX_FRAMES, Origin, State
from organotrack.lineage.keys import pair_key
from organotrack.movie.base import MAX_FRAME_PX
from organotrack.project.document import Project


def require_sound(project: Project) -> None:
    """Raise ValueError, with the reason, unless every reference and number makes sense."""
    lineage, shape = project.lineage, project.shape
    spots = lineage.spots.get(lineage.spots.ids(), ["t", "position", "origin", "label"])
    links = lineage.links.get(lineage.links.ids())
    divisions = lineage.divisions.get(lineage.divisions.ids())
    dismissals = lineage.dismissals.get(lineage.dismissals.ids())

    _require(
        shape is None
        or (min(shape.c, *shape.zyx) > 0 and 0 < shape.t <= MAX_FRAMES and prod(shape.zyx) <= MAX_FRAME_PX),
        "the shape is impossible",
    )
    _require(_within(spots["t"], 0, (shape.t if shape else MAX_FRAMES) - 1), "a spot lies outside the frames")
    for points in (
        spots["position"],
        lineage.deletions.position[lineage.deletions.ids()],
        project.offsets,
        project.offsets if project.view is None else project.view,
    ):
        _require(_within(points, -MAX_COORDINATE, MAX_COORDINATE), "a position is not a usable number")
    for ids in (
        links["source"],
        links["target"],
        divisions["mother"],
        divisions["daughters"],
        dismissals["spot"],
        lineage.notes.spot[lineage.notes.ids()],
    ):
        known = _within(ids, 0, lineage.spots.next_id - 1) and lineage.spots.alive[ids].all()
        _require(known, "it refers to a spot that it does not have")
    forward = lineage.spots.t[links["source"]] < lineage.spots.t[links["target"]]
    _require(forward.all(), "a link does not point forward in time")
    _require(np.diff(np.sort(pair_key(links["source"], links["target"]))).all(), "a link is listed twice")
    tags, audit = project.curation.tags, project.curation.audit
    _require(len({tag.bit for tag in tags}) == len(tags), "two tags have the same bit")
    _require(not audit or len(audit.right) <= len(audit.links), "the audit has more verdicts than links")
    _require(
        bool(shape) or project.masks.strokes.keys() <= project.masks.files.keys(), "the shape is missing"
    )
    for values, last in (
        (spots["origin"], max(Origin)),
        (spots["label"], 2**31),
        (links["origin"], max(Origin)),
        (links["state"], max(State)),
        (dismissals["kind"], max(Kind)),
        (np.nan_to_num(links["probability"]), 1),
    ):
        _require(_within(values, 0, last), "a value is out of range")


def _within(values: np.ndarray, low: float, high: float) -> bool:
    return not values.size or bool(low <= values.min() and values.max() <= high)


def _require(holds: bool | np.bool_, reason: str) -> None:
    if not holds:
        raise ValueError(reason)
