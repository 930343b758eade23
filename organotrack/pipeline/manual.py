"""Measurements for a spot that a person adds or moves."""

from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import numpy as np

from organotrack.errors import UserError
from organotrack.measure.regions import measure_regions
from organotrack.pipeline.images import open_images
from organotrack.project.document import Project


def measure_by_hand(
    project: Project, t: int, position: Sequence[float], moved: int | None = None
) -> dict[str, Any]:
    """The spot's columns. It takes the outline under it if no other spot has that; else it has none."""
    point = np.asarray(position, float)
    frames = range(project.shape.t) if project.shape else project.frames
    if t not in frames:
        raise UserError(f"There is no frame {t}; the frames are {frames.start} to {frames.stop - 1}.")
    if point.shape != (3,) or not (np.abs(point) < 1e9).all():
        raise UserError("A position is three numbers: z, y and x in pixels.")
    voxel = np.rint(point).astype(int)
    if project.shape and ((voxel < 0) | (voxel >= project.shape.zyx)).any():
        raise UserError("That position lies outside the image.")

    columns: dict[str, Any] = {"volume_px": np.nan, "covariance": np.nan, "intensity": np.nan, "label": 0}
    image = None
    if project.source:
        with (
            suppress(UserError),
            closing(open_images(project)) as movie,
        ):  # tracks can be edited without images
            image = movie.frame(t, project.source.channel)
    if t in project.masks:
        labels, others = project.masks.read(t), project.lineage.in_frame(t)
        label = labels[tuple(voxel)]
        if label and label not in project.lineage.spots.label[others[others != moved]]:
            outline = measure_regions((labels == label).view(np.uint8), image)
            columns = {name: values[0] for name, values in outline.items()} | {"label": label}
    if image is not None and not columns["label"]:
        reach = np.rint(project.estimates.get("diameter", 0) / 4 / project.calibration.spacing).astype(int)
        core = image[tuple(slice(max(v - r, 0), v + r + 1) for v, r in zip(voxel, reach, strict=True))]
        if np.isfinite(core).any():
            columns["intensity"] = np.nanmean(core, dtype=float)
    return columns | {"position": point.round(2), "confidence": 1}
