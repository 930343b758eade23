"""Forests trained on simulated movies, for tests and benchmarks."""

import numpy as np
from scipy import ndimage

from organotrack.detect.forest import examples, training
from organotrack.detect.forest.features import bank
from organotrack.detect.forest.scene import Scene
from organotrack.detect.forest.windows import whole
from organotrack.device.cpu import CPU
from organotrack.device.trees import Growth
from organotrack.project.masks import Stroke
from organotrack.project.painting import BACKGROUND, EDGE, NUCLEUS, Reference
from organotrack.simulate.dish import Dish, simulate_dish
from tests.truth import mask_ious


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
    return training.plain_forest(
        pixels, sizes.recipe(features=names, growth=growth or Growth(trees=10)), dimensions, device
    )


def strokes_on(labels, t=0, nuclei=8, seed=0):
    """What a person might paint on one plane, with a brush 3 pixels wide.

    A dab in each of a few nuclei and a line along half its outline; lines where some touch; and lines through the gaps.
    """
    rng, z = np.random.default_rng(seed), int(np.count_nonzero(labels, axis=(1, 2)).argmax())
    plane, square = labels[z], np.ones((3, 3), bool)
    y, x = np.indices(plane.shape)
    highest, lowest = ndimage.grey_dilation(plane, 3), ndimage.grey_erosion(np.where(plane, plane, 2**30), 3)
    touching = (plane > 0) & (highest > lowest)
    chosen = rng.permutation(np.unique(plane)[1:])[:nuclei].tolist()
    chosen += rng.permutation(np.unique(plane[touching]))[: nuclei // 2].tolist()
    painted = []
    for label in chosen:
        inside = plane == label
        depth, middle = ndimage.distance_transform_edt(inside), ndimage.center_of_mass(inside)
        outline = (depth == 1) & (x > middle[1]) | touching & inside
        painted += [(NUCLEUS, depth > 0.55 * depth.max()), (EDGE, ndimage.binary_dilation(outline))]
    free = ~ndimage.binary_dilation(plane > 0, square, 2)
    for row in rng.integers(0, len(plane), 3):
        painted.append((BACKGROUND, free & (abs(y - row) <= 1) & (x < 250)))
    box = (slice(z, z + 1), *whole(plane.shape))
    return tuple(Stroke.of(t, label, inside[None], box) for label, inside in painted)


def reference_of(labels, t, low, high):
    reference = Reference(t, low, high, ready=True)
    return reference.with_labels(labels[reference.box])


def mask_f1(pairs):
    """Of found and true labels, pooled: at an IoU of 0.5 and of 0.7."""
    ious, found, true = zip(*(mask_ious(*pair) for pair in pairs), strict=True)
    return [
        2 * np.count_nonzero(np.concatenate(ious) > least) / (sum(found) + sum(true)) for least in (0.5, 0.7)
    ]
