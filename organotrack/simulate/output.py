"""A simulation as files and as a project."""

from pathlib import Path

import tifffile

from organotrack.errors import UserError
from organotrack.files import atomic_file
from organotrack.progress import Progress, silent
from organotrack.project.document import Project
from organotrack.simulate.simulation import Simulation


def write_movie(simulation: Simulation, folder: Path, progress: Progress = silent) -> None:
    """Write t000.tif, t001.tif and so on, each a calibrated ImageJ TIFF, into an existing folder."""
    movie, calibration = simulation.movie, simulation.calibration
    digits = max(3, len(str(movie.shape.t - 1)))
    paths = [folder / f"t{t:0{digits}}.tif" for t in range(movie.shape.t)]
    if taken := next((path for path in paths if path.exists()), None):
        raise UserError(f"{taken} already exists; give a new or empty folder.")
    z_um, y_um, x_um = calibration.spacing.tolist()
    # ImageJ counts `finterval` in seconds unless told otherwise.
    metadata = {"axes": "ZYX", "unit": "um", "finterval": 60 * (calibration.interval_min or 0)}
    if movie.shape.z > 1:
        metadata["spacing"] = z_um
    for t, path in enumerate(paths):
        progress("Rendering", t, len(paths))
        pixels = movie.frame(t)
        with atomic_file(path) as file:
            tifffile.imwrite(file, pixels, imagej=True, resolution=(1 / x_um, 1 / y_um), metadata=metadata)
    progress("Rendering", len(paths), len(paths))


def truth_project(simulation: Simulation, progress: Progress = silent) -> Project:
    """The true lineage with its masks and drift. It holds `simulation.truth` itself, and has no source."""
    shape = simulation.movie.shape
    project = Project(
        simulation.truth,
        simulation.calibration,
        shape=shape,
        frames=range(shape.t),
        offsets=simulation.offsets,
    )
    for t in project.frames:
        progress("Painting masks", t, shape.t)
        project.masks.write(t, simulation.labels(t))
    progress("Painting masks", shape.t, shape.t)
    return project
