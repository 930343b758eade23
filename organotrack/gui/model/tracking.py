"""The window's tracking, as its worker process does it."""

from pathlib import Path
from typing import Any

from organotrack import api
from organotrack.pipeline.options import TrackOptions
from organotrack.progress import Progress
from organotrack.project.document import Project
from organotrack.project.painting import Painting


def track_into(
    movie: Path, output: Path, old: Project | None, painting: Painting, progress: Progress, **options: Any
) -> None:
    """Track a movie and save the project, with the manual work of an `old` one of that movie."""
    from organotrack.pipeline.track import track_again, track_path

    chosen = TrackOptions(**options)
    project = track_again(old, chosen, progress) if old else track_path(movie, chosen, progress)
    project.painting = project.painting if painting == Painting() else painting
    api.save(project, output)
