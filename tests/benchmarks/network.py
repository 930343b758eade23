"""Accuracy, time and memory of the network, on real data and on the stress set; and what it learns."""

import resource
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

import organotrack
from organotrack.pipeline.worker import Worker
from organotrack.session.session import Session
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import Organoid, simulate_organoid
from tests import stress, unusual
from tests.benchmarks import detection
from tests.benchmarks.figures import Figure, timed


def _filled(stack, shape):
    return np.pad(stack, [(0, max(0, n - m)) for n, m in zip(shape, stack.shape, strict=True)], "wrap")[
        tuple(map(slice, shape))
    ]


def speed():
    dish = simulate_dish(Dish(cells=20_000, frames=1, seed=100))
    organoid = simulate_organoid(Organoid(cells=300, frames=1, seed=100))
    for name, frame, simulation, target in (
        ("4096 x 3000, 20,000 nuclei", dish.movie.frame(0), dish, 2),
        ("512 x 512 x 32 organoid", _filled(organoid.movie.frame(0), (32, 512, 512)), organoid, 1),
    ):
        with timed() as estimating:
            detector = detection.fitted("network", [frame], simulation.calibration.spacing)
        times = []
        for _ in range(3):
            with timed() as timing:
                count = len(detector.detect(frame).spots["label"])
            times.append(timing.seconds)
        yield Figure(f"{name}: estimating the size, once a movie", estimating.seconds, "s")
        yield Figure(
            f"{name}: pixels to measured spots", np.median(times), "s", target, note=f"{count:,} found"
        )


def huge_stack():
    organoid = simulate_organoid(Organoid(frames=1, seed=100))
    stack = _filled(organoid.movie.frame(0), (200, 2048, 2048))
    with timed() as timing:
        found = detection.fitted("network", [stack], organoid.calibration.spacing).detect(stack)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, timing.seconds, len(found.spots["label"])


def memory():
    with closing(Worker()) as worker:
        peak, seconds, count = worker.run(huge_stack)
    note = f"{count:,} nuclei in {seconds:.0f} s"
    yield Figure("2048 x 2048 x 200: peak memory, the stack included", peak, "GB", 6, note=note)


def stress_set():
    for name, make in stress.CASES.items():
        case = make(0)
        ours, blobs = (
            stress.score(case, detection.centres(each, case.frames, case.voxel_um))
            for each in ("network", "blobs")
        )
        note = f"{ours.missed} missed, {ours.false} false; blobs {blobs.f1:.3f}"
        yield Figure(f"stress set, {name}: F1", ours.f1, note=note)


def learning():
    """Four frames of one movie are corrected; the errors are counted in another."""
    taught, other = unusual.envelopes(60, 4, 100), unusual.envelopes(200, 4, 101)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        organotrack.track(unusual.write(taught, folder / "taught.tif"), folder / "p.json")
        with closing(Session.open(folder / "p.json")) as session:
            for t, labels in enumerate(taught.labels):
                unusual.correct(session, t, labels)
            unusual.mark_right(session, range(4))
            with timed() as timing:
                organotrack.train_network(folder / "own.model", project=session.project)
        before, after = (
            stress.score(other, detection.centres(each, other.frames))
            for each in ("network", folder / "own.model")
        )
    counts = [each.missed + each.false for each in (before, after)]
    note = f"{counts[0]} before, {counts[1]} after, for {after.found + after.missed} nuclei"
    yield Figure("learning from corrections: time", timing.seconds, "s", 300)
    yield Figure(
        "learning from corrections: errors, after over before", counts[1] / counts[0], "", 0.5, note=note
    )


def run():
    for part in (speed, memory, stress_set, learning):
        yield from part()
    yield from detection.simulated("network")
    yield from detection.budding("network", (0.98, 0.98))
    yield from detection.stills("network", (0.92, 0.82))
