"""Detection on the GPU, transfers included. It needs no Qt, no OR-Tools and no data."""

from organotrack.detect.blobs import BlobDetector, estimate_blobs
from organotrack.detect.forest.detector import ForestDetector
from organotrack.detect.forest.features import bank
from organotrack.detect.network.detector import network_detector
from organotrack.detect.network.unet import shipped
from organotrack.device.cpu import CPU
from organotrack.device.select import find_gpu
from organotrack.simulate.dish import Dish, simulate_dish
from tests.benchmarks.figures import Figure, Skipped, timed
from tests.forests import mask_f1, quick_forest

CELLS = 20_000


def fastest(work, times=5):
    seconds = []
    for _ in range(times):
        with timed() as timing:
            work()
        seconds.append(timing.seconds)
    return min(seconds)


def run():
    if (gpu := find_gpu().gpu) is None:
        raise Skipped(f"the GPU cannot be used ({find_gpu().fault})")
    dish = simulate_dish(Dish(cells=CELLS, frames=1, seed=100))
    image, spacing = dish.movie.frame(0), dish.calibration.spacing
    geometry, forest = estimate_blobs([image], spacing), quick_forest(device=gpu)
    detectors = {
        "forest": (lambda device: ForestDetector(forest, device=device), 25),
        "network": (
            lambda device: network_detector(shipped(2), [image], spacing, None, device, device is gpu),
            100,
        ),
        "blobs": (lambda device: BlobDetector(geometry, device), None),
    }
    for name, (make, target) in detectors.items():
        detector = make(gpu)
        same = mask_f1([(detector.detect(image).labels, make(CPU).detect(image).labels)])[1]
        seconds = fastest(lambda detector=detector: detector.detect(image), 10)
        note = " ".join([gpu.card, *detector.notes])
        yield Figure(f"4096 x 3000, 20,000 nuclei, {name}", 1000 * seconds, "ms", at_most=target, note=note)
        yield Figure(f"{name}: F1 at IoU 0.7 against the CPU's nuclei", same, at_least=0.995)
    wide = ForestDetector(quick_forest(names=tuple(bank(2)), device=gpu), device=gpu)
    note = f"without cuML ({gpu.cuml_fault})" if gpu.cuml_fault else "with cuML"
    seconds = fastest(lambda: wide.detect(image), 2)
    yield Figure("4096 x 3000, 20,000 nuclei, a forest on all 57 features", 1000 * seconds, "ms", note=note)
