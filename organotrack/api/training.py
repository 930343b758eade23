"""Models fitted to the user's own data."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from organotrack.api.projects import PathLike, as_tracks
from organotrack.files import require_new_file
from organotrack.progress import Progress, silent

if TYPE_CHECKING:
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
