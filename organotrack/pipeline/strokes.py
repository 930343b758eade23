"""A forest from the strokes that were painted on a movie, judged by its reference crops."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import msgspec
import numpy as np

from organotrack.detect.blobs import estimate_blobs
from organotrack.detect.forest import examples, training
from organotrack.detect.forest.detector import ForestDetector
from organotrack.detect.forest.examples import Crop, Fold, Pixels
from organotrack.detect.forest.features import Feature, bank
from organotrack.detect.forest.instances import Rule
from organotrack.detect.forest.model import Facts, Forest
from organotrack.detect.forest.scene import Scene
from organotrack.detect.forest.training import Sizes
from organotrack.detect.forest.windows import Box, Window, coarser, finer, within
from organotrack.device.base import Device
from organotrack.errors import UserError
from organotrack.movie.calibration import Calibration
from organotrack.progress import Progress, silent
from organotrack.project.masks import Stroke
from organotrack.project.painting import BACKGROUND, EDGE, NUCLEUS, Painting, Reference, painted_voxels

_MOST_OF_A_CLASS = 2500
"""Pixels to learn from, so that a broad stroke does not outvote a fine one, and the fit stays quick."""


class Pupil:
    """It remembers what it has filtered, so one more stroke costs little. One thread may use it at a time."""

    def __init__(
        self,
        read: Callable[[int], np.ndarray],
        is_3d: bool,
        calibration: Calibration,
        diameter: float | None,
        device: Device,
    ) -> None:
        self._read, self._dimensions = lru_cache(2)(read), 2 + is_3d
        self._calibration, self._diameter, self._device = calibration, diameter, device
        self._spacing = calibration.spacing if calibration.voxel_um else None
        self._estimate: np.ndarray | None = None
        self._scene = lru_cache(2)(lambda t, across: Scene(self._read(t), across, device))
        self._filtered = lru_cache(200)(self._filter)
        self._learned: tuple[object, ForestDetector] | None = None

    def forest(self, painting: Painting) -> Forest:
        """With the features and parameters of the last optimisation, or else the usual ones."""
        return self._detector(painting).forest

    def nuclei(self, painting: Painting, t: int, box: Box) -> np.ndarray:
        """The labels that the forest gives a box of a frame."""
        detector = self._detector(painting)
        scene = self._scene(t, tuple(detector.across_px))
        blocks = coarser(box, scene.factors)
        labels = self._device.download(detector.nuclei(scene, blocks)[0])
        return labels[within(box, finer(blocks, scene.factors, scene.pixels.shape))]

    def filled(self, painting: Painting, reference: Reference) -> Reference:
        """With the forest's nuclei, if the strokes make one yet."""
        scene_shape = self._read(reference.t).shape
        try:
            around = np.ceil(self._detector(painting).across_px).astype(int).tolist()
        except UserError:
            return reference
        window = Window.around(reference.box, around, scene_shape)
        return reference.with_labels(self.nuclei(painting, reference.t, window.outer)[window.inner])

    def optimise(self, painting: Painting, count: int, progress: Progress = silent) -> Facts:
        """Strokes inside the references are left out, so that the scores are of unseen pixels."""
        training.require_count(count)
        references = require_references(painting)
        across_px = examples.typical_extent(reference.labels() for reference in references)
        assert across_px is not None
        if self._dimensions == 3:  # a reference may cut most of its nuclei short
            across_px[0] = max(across_px[0], self._usual_size(painting)[0])
        sizes, features = self._sizes(across_px), tuple(bank(self._dimensions).values())
        progress("Filtering", 0, 2)
        pixels = self._pixels(painting, sizes, features, references)
        progress("Filtering", 1, 2)
        share = examples.JUDGED_VOXELS // len(references)
        crops = [crop for each in references for crop in self._crops(each, sizes, features, share)]
        return training.optimise([Fold(pixels, crops)], sizes, count, self._device, progress).facts

    def _detector(self, painting: Painting) -> ForestDetector:
        recipe, known = painting.recipe, bank(self._dimensions)
        if self._learned and self._learned[0] == (painting.strokes, recipe):
            return self._learned[1]
        if not painting.strokes:
            import sklearn.ensemble  # noqa: F401 (now, rather than while the first stroke waits)

            require_strokes(painting)
        if recipe and set(recipe.features) <= set(known):
            names, growth, rule, across_px = recipe.features, recipe.growth, recipe.rule, recipe.across_px
        else:
            names, growth, rule, across_px = (
                training.USUAL_FEATURES,
                training.USUAL_GROWTH,
                Rule(),
                self._usual_size(painting),
            )
        sizes = self._sizes(np.array(across_px))
        pixels = self._pixels(painting, sizes, tuple(known[name] for name in names))
        forest = training.plain_forest(pixels, names, sizes, growth, rule, self._device)
        facts = msgspec.structs.replace(forest.facts, scores=recipe.scores if recipe else ())
        detector = ForestDetector(
            Forest(forest.dimensions, facts, forest.trees), self._spacing, None, self._device
        )
        self._learned = (painting.strokes, recipe), detector
        return detector

    def _usual_size(self, painting: Painting) -> tuple[float, float, float]:
        if self._estimate is None:
            sample = self._read(painting.strokes[0].t)
            self._estimate = estimate_blobs([sample], self._spacing, self._diameter, self._device).across_px
        z, y, x = self._estimate.tolist()
        return z if self._dimensions == 3 else 1.0, y, x

    def _sizes(self, across_px: np.ndarray) -> Sizes:
        if self._diameter is not None:
            across_px = across_px * self._diameter / self._calibration.spacing[2] / across_px[2]
        return Sizes(across_px, self._dimensions, self._calibration.voxel_um)

    def _pixels(
        self,
        painting: Painting,
        sizes: Sizes,
        features: tuple[Feature, ...],
        avoided: Sequence[Reference] = (),
    ) -> Pixels:
        frames: dict[int, list[Stroke]] = {}
        for stroke in painting.strokes:
            frames.setdefault(stroke.t, []).append(stroke)
        parts = [
            self._filtered(
                tuple(strokes),
                tuple(sizes.across_px),
                features,
                tuple(each for each in avoided if each.t == t),
            )
            for t, strokes in sorted(frames.items())
        ]
        classes = np.concatenate([part[0] for part in parts])
        _require_classes(classes, " outside the references" * bool(avoided))
        values, depth = (
            np.hstack([part[1].values for part in parts]),
            np.hstack([part[1].depth for part in parts]),
        )
        kept = _few_of_each(classes)
        return Pixels.pooled([Pixels(values[:, kept], depth[kept])])

    def _filter(
        self,
        strokes: tuple[Stroke, ...],
        across_px: tuple[float, ...],
        features: tuple[Feature, ...],
        avoided: tuple[Reference, ...],
    ) -> tuple[np.ndarray, Pixels]:
        scene = self._scene(strokes[0].t, across_px)
        voxels, classes = painted_voxels(strokes, scene.pixels.shape)
        for reference in avoided:
            voxels, classes = voxels[outside := ~reference.holds(voxels)], classes[outside]
        voxels, classes = voxels[kept := _few_of_each(classes)], classes[kept]
        return classes, examples.painted_pixels(scene, voxels, classes - BACKGROUND, features)

    def _crops(
        self, reference: Reference, sizes: Sizes, features: Sequence[Feature], most: int
    ) -> list[Crop]:
        scene = self._scene(reference.t, tuple(sizes.across_px))
        first = np.negative(reference.low) // scene.factors * -1
        last = np.minimum(reference.high, scene.pixels.shape) // scene.factors
        box = tuple(map(slice, first.tolist(), np.maximum(last, first + 1).clip(0, scene.shape).tolist()))
        labels = reference.labels(finer(box, scene.factors, scene.pixels.shape))
        labels = examples.binned_labels(labels, scene.factors)
        if labels.size <= most:
            return [examples.crop_of(scene, box, labels, features)]
        parts = [part for half in examples.blocks(labels, scene.across, most) for part in half]
        placed = [
            tuple(slice(a + b.start, a + b.stop) for a, b in zip(first, part, strict=True)) for part in parts
        ]
        return [
            examples.crop_of(scene, at, labels[part], features)
            for at, part in zip(placed, parts, strict=True)
        ]


def require_strokes(painting: Painting) -> None:
    _require_classes(np.array([stroke.label for stroke in painting.strokes]))


def require_references(painting: Painting) -> list[Reference]:
    """Those to judge by."""
    require_strokes(painting)
    if not painting.references:
        raise UserError(
            "There is no reference to judge by; add one, by dragging a box around 20 nuclei or more."
        )
    if not (ready := [each for each in painting.references if each.ready]):
        raise UserError("No reference is marked as right; correct the nuclei in one, and then tick it.")
    if not any(each.nuclei for each in ready):
        raise UserError(
            "The references that are marked as right are empty; add the outlines of their nuclei."
        )
    return ready


def _require_classes(classes: np.ndarray, where: str = "") -> None:
    lacking = [
        name
        for label, name in ((NUCLEUS, "a few nuclei"), (BACKGROUND, "the background"))
        if label not in classes
    ]
    if lacking:
        edges = ", and on the edges where nuclei touch" * (EDGE not in classes)
        raise UserError(f"Add strokes on {' and on '.join(lacking)}{where}{edges}.")


def _few_of_each(classes: np.ndarray) -> np.ndarray:
    """Rows, evenly spread."""
    groups = (np.flatnonzero(classes == label) for label in (BACKGROUND, EDGE, NUCLEUS))
    return np.concatenate(
        [rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_OF_A_CLASS)).astype(int)] for rows in groups]
    )
