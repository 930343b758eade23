"""Accuracy, time and memory of the `blobs` detector."""

import tracemalloc

import numpy as np

from organotrack.detect.blobs import BlobDetector, estimate_blobs
from organotrack.measure.regions import measure_regions
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import Organoid, simulate_organoid
from tests.benchmarks import detection
from tests.benchmarks.figures import Figure, timed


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


def run():
    yield from detection.simulated("blobs")
    yield from large()
    yield from detection.budding("blobs", (0.95, None), (6, None))
    yield from detection.stills("blobs")
