"""Accuracy, time and memory of the `blobs` detector."""

import csv
import tracemalloc

import imagecodecs
import numpy as np
import tifffile

from organotrack.detect.blobs import BlobDetector, estimate_blobs
from organotrack.measure.regions import measure_regions
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import DEMO, Organoid, simulate_organoid
from tests.benchmarks.figures import Figure, data_folder, timed
from tests.truth import BUDDING_VOXEL_UM, centre_f1, mask_ious, read_mamut


def find_centres(frames, spacing):
    """Frames and positions in µm, with nothing given but the voxel size."""
    detector = BlobDetector(estimate_blobs(frames[:: max(1, len(frames) // 5)], spacing))
    positions = [detector.detect(frame).spots["position"] * spacing for frame in frames]
    return np.repeat(np.arange(len(frames)), [len(at) for at in positions]), np.concatenate(positions)


def simulated():
    for name, simulation, target in (
        ("demo organoid", simulate_organoid(DEMO), 0.995),
        ("packed organoid", simulate_organoid(Organoid(frames=6, seed=100)), None),
        ("dish", simulate_dish(Dish(frames=10, seed=100)), None),
    ):
        movie, spots, spacing = simulation.movie, simulation.truth.spots, simulation.calibration.spacing
        found = find_centres([movie.frame(t) for t in range(movie.shape.t)], spacing)
        f1 = centre_f1(*found, spots.t[spots.ids()], spots.position[spots.ids()] * spacing)
        yield Figure(f"simulated {name}: F1 within 5 µm", f1, at_least=target)


def large():
    simulation = simulate_dish(Dish(cells=20_000, frames=1, seed=100))
    frame = simulation.movie.frame(0)
    with timed() as estimating:
        detector = BlobDetector(estimate_blobs([frame], simulation.calibration.spacing))
    with timed() as detecting:
        labels = detector.detect(frame).labels
    with timed() as measuring:
        measure_regions(labels, frame)
    yield Figure("4096 x 3000, 20,000 nuclei: estimating the size", estimating.seconds, "s")
    yield Figure("4096 x 3000, 20,000 nuclei: masks and measurements", detecting.seconds, "s", at_most=1.5)
    yield Figure("4096 x 3000, 20,000 nuclei: measurements alone", measuring.seconds, "s")

    simulation = simulate_organoid(Organoid(frames=1, pixel_um=0.8, seed=100))
    stack = np.tile(simulation.movie.frame(0), (2, 11, 11))
    tracemalloc.start()
    BlobDetector(estimate_blobs([stack], simulation.calibration.spacing)).detect(stack)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    name = f"{stack.nbytes / 1e6:.0f} MB stack of small nuclei: peak memory, masks included"
    yield Figure(name, peak / stack.nbytes, "stacks", at_most=5)


def budding():
    folder = data_folder() / "organoid-budding"
    truth = read_mamut(folder / "mamut_deconv.xml")
    for version, f1_target, time_target in (("Denoised", 0.95, 6), ("Deconv", None, None)):
        frames = [tifffile.imread(path) for path in sorted((folder / f"Channel1-{version}").glob("*.tif"))]
        with timed() as timing:
            t, position = find_centres(frames, BUDDING_VOXEL_UM)
        f1, note = centre_f1(t, position, truth.t, truth.position_um), f"{len(t)} found, {len(truth.t)} true"
        yield Figure(f"organoid-budding, {version}: F1 within 5 µm", f1, at_least=f1_target, note=note)
        yield Figure(f"organoid-budding, {version}: size and 5 frames", timing.seconds, "s", time_target)


def stills():
    folder = data_folder() / "nuclei-2d"
    rows = csv.DictReader((folder / "index.csv").read_text("utf-8").splitlines())
    ious, masks = [], 0
    for name in (row["id"] for row in rows if row["split"] == "test"):
        image = imagecodecs.imread(folder / "images" / f"{name}.png")[None]
        labels = BlobDetector(estimate_blobs([image], None)).detect(image).labels
        pairs, found, true = mask_ious(labels[0], tifffile.imread(folder / "labels" / f"{name}.tif"))
        ious.extend(pairs)
        masks += found + true
    for least in (0.5, 0.7):
        f1 = 2 * np.count_nonzero(np.array(ious) > least) / masks
        yield Figure(f"nuclei-2d test split, no diameter given: F1 at IoU {least}", f1)


def run():
    for part in (simulated, large, budding, stills):
        yield from part()
