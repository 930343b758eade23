"""Forests trained on simulated movies, for tests and benchmarks."""

from organotrack.detect.forest import examples, training
from organotrack.detect.forest.features import bank
from organotrack.detect.forest.instances import Rule
from organotrack.detect.forest.scene import Scene
from organotrack.detect.forest.windows import whole
from organotrack.device.cpu import CPU
from organotrack.device.trees import Growth
from organotrack.simulate.dish import Dish, simulate_dish


def quick_forest(simulation=None, names=training.USUAL_FEATURES, growth=None, device=CPU):
    """From the first frame's masks, with no search: under a second. `.save(path)` writes its model file."""
    simulation = simulation or simulate_dish(Dish(cells=400, frames=1, seed=7))
    image, labels = simulation.movie.frame(0), simulation.labels(0)
    dimensions = 3 if len(image) > 1 else 2
    sizes = training.Sizes(examples.typical_extent([labels]), dimensions, simulation.calibration.voxel_um)
    scene, features = Scene(image, sizes.across_px, device), [bank(dimensions)[name] for name in names]
    crop = examples.crop_of(
        scene, whole(scene.shape), examples.binned_labels(labels, scene.factors), features
    )
    pixels = examples.masked_pixels([crop], scene.across)
    return training.plain_forest(pixels, names, sizes, growth or Growth(trees=10), Rule(), device)
