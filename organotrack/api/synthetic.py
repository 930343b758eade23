"""Simulated movies."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from organotrack.api.projects import PathLike
from organotrack.files import atomic_folder
from organotrack.progress import Progress, silent

if TYPE_CHECKING:
    pass


def simulate(
    output: PathLike,
    *,
    scene: str = "organoid",
    cells: int | None = None,
    frames: int | None = None,
    seed: int | None = None,
    progress: Progress = silent,
) -> None:
    """Write a synthetic "organoid" or "dish" to OUTPUT/movie, with truth.json and truth.csv beside it."""
    from organotrack.pipeline.synthetic import write_simulation

    with atomic_folder(Path(output)) as folder:
        write_simulation(folder, scene, {"cells": cells, "frames": frames, "seed": seed}, progress)


def demo(output: PathLike, *, progress: Progress = silent) -> Path:
    """Simulate a small organoid, track it and export it, all into a new folder. Returns the project's path."""
    from organotrack.pipeline.synthetic import write_demo

    with atomic_folder(Path(output)) as folder:
        name = write_demo(folder, progress)
    return Path(output, name)
