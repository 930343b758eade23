"""Models fitted to the user's own data."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from organotrack.api.projects import PathLike, as_project, as_settings, as_tracks
from organotrack.errors import UserError
from organotrack.files import require_new_file
from organotrack.progress import Progress, silent

if TYPE_CHECKING:
    from organotrack.detect.network.lesson import Lesson
    from organotrack.project.document import Project


def train_linker(
    projects: Sequence[Project | PathLike],
    output: PathLike,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> dict[str, int]:
    """Refit the link costs to curated projects. Returns the wrong links on them "before" and "after"."""
    from organotrack.pipeline.train_linker import refit

    require_new_file(Path(output), overwrite)
    return refit([as_tracks(project, progress) for project in projects], Path(output), progress)


def train_network(
    output: PathLike,
    *,
    images: PathLike | None = None,
    labels: PathLike | None = None,
    project: Project | PathLike | None = None,
    partial: bool = False,
    complete: bool = False,
    start: PathLike | None = None,
    steps: int | None = None,
    voxel_size: Sequence[float] | None = None,
    diameter: float | None = None,
    channel: int | None = None,
    axes: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
    notes: list[str] | None = None,
    progress: Progress = silent,
) -> Lesson:
    """Fine-tune the network on `images` and their `labels` (masks, or CSV files of centres), or on a `project`.

    Files are taken to mark every nucleus unless `partial`; of a project, only the checked part counts unless
    `complete`. The result has `before` and `after`, the errors on a part that was kept back.
    """
    from organotrack.detect.network.lesson import STEPS, require_torch
    from organotrack.pipeline.annotations import file_annotations, project_annotations
    from organotrack.pipeline.train_network import teach

    require_torch()
    require_new_file(Path(output), overwrite)
    settings = None
    if images and labels and project is None and not complete:
        taught = file_annotations(Path(images), Path(labels), not partial, channel, axes, voxel_size, notes)
    elif project is not None and not (images or labels or partial):
        loaded = as_project(project)
        taught, settings = project_annotations(loaded, complete, progress), loaded.settings
    else:
        raise UserError(
            "Give either --images and --labels (perhaps --partial), or --project (perhaps --complete)."
        )
    chosen = as_settings(settings, diameter=diameter, device=device, detector=start and str(start))
    lesson = teach(taught, chosen.detect, STEPS if steps is None else steps, progress)
    lesson.network.save(Path(output))
    return lesson
