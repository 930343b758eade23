"""What a movie or a project holds, as plain data."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from organotrack.lineage.tracks import find_tracks
from organotrack.movie.base import Shape
from organotrack.movie.calibration import Calibration
from organotrack.movie.open import open_movie
from organotrack.project.document import Project


def movie_info(
    path: Path, axes: str | None, position: int | None = None, more: Sequence[Path] = ()
) -> dict[str, Any]:
    with closing(open_movie(path, axes, position, more)) as movie:
        return _extent(movie.shape, movie.calibration) | {
            "dtype": str(movie.dtype),
            "channel_names": list(movie.channel_names),
            "positions": list(movie.positions),
            "missing_frames": sorted(movie.missing_frames),
            "notes": list(movie.notes),
        }


def project_info(project: Project) -> dict[str, Any]:
    lineage, checker = project.lineage, project.check()
    tracks = find_tracks(lineage)
    return _extent(project.shape, project.calibration) | {
        "movie": str(project.source.path) if project.source else None,
        "frames": [project.frames.start, project.frames.stop],
        "spots": len(lineage.spots),
        "links": len(lineage.used_links()),
        "tracks": len(tracks),
        "lineages": int(np.count_nonzero(tracks.parent < 0)),
        "divisions": int(np.count_nonzero(checker.rules.children > 1)),
        "warnings": len(checker.queue),
        "expected_errors": round(checker.expected_errors(), 1),
        "length_unit": project.calibration.length_unit,
        "estimates": project.estimates,
        "limits": msgspec.to_builtins(project.limits),
        "notes": project.notes,
    }


def _extent(shape: Shape | None, calibration: Calibration) -> dict[str, Any]:
    return {
        "shape": msgspec.to_builtins(shape),
        "voxel_size_um": dict(zip("zyx", calibration.voxel_um, strict=True))
        if calibration.voxel_um
        else None,
        "interval_min": calibration.interval_min,
        "times_min": list(calibration.times_min),
    }
