"""The accuracy of a detector, by its name, with nothing given but the voxel size."""

import csv

import imagecodecs
import numpy as np
import tifffile

from organotrack.movie.calibration import Calibration
from organotrack.pipeline.detection import fit_detector
from organotrack.project.settings import DetectSettings
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import DEMO, Organoid, simulate_organoid
from tests.benchmarks.figures import Figure, data_folder, timed
from tests.truth import BUDDING_VOXEL_UM, centre_f1, mask_ious, read_mamut


def fitted(name, frames, voxel_um=None, diameter=None):
    calibration = Calibration(None if voxel_um is None else tuple(map(float, voxel_um)))
    return fit_detector(
        frames.__getitem__, range(len(frames)), calibration, DetectSettings(str(name), diameter)
    )


def centres(name, frames, voxel_um=None):
    """For each frame, in voxels."""
    detector = fitted(name, frames, voxel_um)
    return [detector.detect(frame).spots["position"] for frame in frames]


def _in_um(name, frames, voxel_um):
    found = centres(name, frames, voxel_um)
    return np.repeat(np.arange(len(frames)), [len(at) for at in found]), np.concatenate(found) * voxel_um


def simulated(detector):
    for name, simulation, target in (
        ("demo organoid", simulate_organoid(DEMO), 0.995),
        ("packed organoid", simulate_organoid(Organoid(frames=6, seed=100)), None),
        ("dish", simulate_dish(Dish(frames=10, seed=100)), None),
    ):
        movie, spots, spacing = simulation.movie, simulation.truth.spots, simulation.calibration.spacing
        found = _in_um(detector, [movie.frame(t) for t in range(movie.shape.t)], spacing)
        f1 = centre_f1(*found, spots.t[spots.ids()], spots.position[spots.ids()] * spacing)
        yield Figure(f"simulated {name}: F1 within 5 µm", f1, at_least=target)


def budding(detector, targets, seconds=(None, None)):
    folder = data_folder() / "organoid-budding"
    truth = read_mamut(folder / "mamut_deconv.xml")
    for version, target, time_target in zip(("Denoised", "Deconv"), targets, seconds, strict=True):
        frames = [tifffile.imread(path) for path in sorted((folder / f"Channel1-{version}").glob("*.tif"))]
        with timed() as timing:
            t, position = _in_um(detector, frames, BUDDING_VOXEL_UM)
        f1, note = centre_f1(t, position, truth.t, truth.position_um), f"{len(t)} found, {len(truth.t)} true"
        yield Figure(f"organoid-budding, {version}: F1 within 5 µm", f1, at_least=target, note=note)
        yield Figure(f"organoid-budding, {version}: size and 5 frames", timing.seconds, "s", time_target)


def stills(detector, targets=(None, None)):
    folder = data_folder() / "nuclei-2d"
    rows = csv.DictReader((folder / "index.csv").read_text("utf-8").splitlines())
    ious, masks = [], 0
    for name in (row["id"] for row in rows if row["split"] == "test"):
        image = imagecodecs.imread(folder / "images" / f"{name}.png")[None]
        labels = fitted(detector, [image]).detect(image).labels
        pairs, found, true = mask_ious(labels[0], tifffile.imread(folder / "labels" / f"{name}.tif"))
        ious.extend(pairs)
        masks += found + true
    for least, target in zip((0.5, 0.7), targets, strict=True):
        f1 = 2 * np.count_nonzero(np.array(ious) > least) / masks
        yield Figure(f"nuclei-2d test split, no diameter given: F1 at IoU {least}", f1, at_least=target)
