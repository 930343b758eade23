"""The random forest that finds nuclei."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from organotrack.api.projects import PathLike, as_project, as_settings
from organotrack.errors import UserError
from organotrack.files import require_new_file
from organotrack.progress import Progress, silent

if TYPE_CHECKING:
    from organotrack.project.document import Project


def train_forest(
    output: PathLike,
    *,
    images: PathLike | None = None,
    labels: PathLike | None = None,
    project: Project | PathLike | None = None,
    features: int = 3,
    voxel_size: Sequence[float] | None = None,
    channel: int | None = None,
    axes: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Train a forest on images with masks, or on a project, and write its model file.

    `features` is how many to select; 0 takes the whole bank. Returns the chosen "features", the "scores" (F1 at an
    IoU of 0.5 and of 0.7, with each feature added), the "diameter_px" of the nuclei, and "notes".
    """
    from organotrack.detect.forest.training import require_count
    from organotrack.device.select import choose_device
    from organotrack.pipeline.labelled import labelled_folders
    from organotrack.pipeline.train_forest import from_labelled, from_project

    if (images is None) != (labels is None) or (images is None) == (project is None):
        raise UserError("Give both --images and --labels, or else --project.")
    if project is not None and (voxel_size, channel, axes) != (None, None, None):
        raise UserError("A project has its own voxel size, channel and axes; leave those options out.")
    require_count(features)
    require_new_file(Path(output), overwrite)
    notes: list[str] = []
    chosen = choose_device(as_settings(None, device=device).detect.device)
    if images is not None and labels is not None:
        labelled = labelled_folders(Path(images), Path(labels), channel, axes, voxel_size, notes)
        forest = from_labelled(labelled, features, chosen, notes, progress)
    else:
        assert project is not None
        forest = from_project(as_project(project), features, chosen, notes, progress)
    forest.save(Path(output))
    return {
        "features": list(forest.facts.features),
        "scores": list(forest.facts.scores),
        "diameter_px": forest.facts.across_px[2],
        "notes": notes + [chosen.note] * bool(chosen.note),
    }
