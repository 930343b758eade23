"""Many movies at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from organotrack.api.projects import PathLike, as_settings
from organotrack.progress import Progress, silent

if TYPE_CHECKING:
    from organotrack.pipeline.batch import Summary
    from organotrack.pipeline.options import Span
    from organotrack.project.settings import Settings


def batch(
    movies: Sequence[PathLike],
    output: PathLike,
    *,
    conditions: Sequence[str] = (),
    scheduler: str | None = None,
    processes: int | None = None,
    voxel_size: Sequence[float] | None = None,
    interval: float | None = None,
    diameter: float | None = None,
    channel: int | None = None,
    axes: str | None = None,
    position: int | None = None,
    detector: str | None = None,
    device: str | None = None,
    settings: Settings | PathLike | None = None,
    frames: Span = (None, None),
    crop: Sequence[Span] = (),
    overwrite: bool = False,
    report: Callable[[Summary], object] = lambda row: None,
    progress: Progress = silent,
) -> list[Summary]:
    """Track each movie, and each of its positions, into OUTPUT/NAME.json, and write OUTPUT/summary.csv.

    A condition is a label for all, or "PATTERN=LABEL" for the names that fit. With a Dask `scheduler`'s
    address the work goes there. A movie that fails has the reason in its row, and stops no other.
    """
    from organotrack.pipeline.batch import track_batch
    from organotrack.pipeline.options import TrackOptions

    chosen = as_settings(settings, diameter=diameter, detector=detector, device=device)
    options = TrackOptions(voxel_size, interval, channel, axes, None, frames, crop, chosen, position=position)
    paths = [Path(each) for each in ([movies] if isinstance(movies, str | Path) else movies)]
    labels = [conditions] if isinstance(conditions, str) else conditions
    return track_batch(
        paths, Path(output), options, labels, scheduler, processes, overwrite, report, progress
    )
