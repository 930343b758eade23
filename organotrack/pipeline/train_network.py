"""Teaching the network from annotated stills, or from the checked part of a project."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from organotrack.detect.model_file import read_model
from organotrack.detect.network.detector import network_detector
from organotrack.detect.network.examples import MOST_VOXELS, Annotation, example_of, extent_of
from organotrack.detect.network.lesson import STEPS, Lesson, learn, require_torch
from organotrack.detect.network.unet import Network, Size, network_of, shipped
from organotrack.errors import UserError
from organotrack.movie.calibration import Calibration
from organotrack.pipeline.annotations import project_annotations
from organotrack.progress import Progress, silent
from organotrack.project.document import Project
from organotrack.project.settings import DetectSettings

LOSS = "loss"
"""The name of a progress report whose two numbers are a step and its loss in millionths."""
_SIMILAR = 1.6


def teach(
    annotations: Iterable[tuple[Annotation, Calibration]],
    settings: DetectSettings,
    steps: int = STEPS,
    progress: Progress = silent,
    on_loss: Callable[[int, float], None] = lambda step, loss: None,
) -> Lesson:
    """Starts from the settings' network, and else from the shipped one."""
    require_torch()
    if steps < 1:
        raise UserError("Training takes at least one step.")
    start, examples, sizes = None, [], []
    for annotation, calibration in annotations:
        dimensions = 2 if len(annotation.image) == 1 else 3
        start = start or _start(settings, dimensions)
        if dimensions != start.dimensions:
            raise UserError("Some images are 2D and some 3D; train on each kind by itself.")
        across_px = _extent(annotation, calibration, start, settings.diameter)
        examples.append(example_of(annotation, across_px))
        if annotation.labels.any() or len(annotation.points):
            sizes.append(
                (across_px[2], across_px[2] * calibration.voxel_um[2] if calibration.voxel_um else np.nan)
            )
        if len(examples) > 1 and sum(example.image.size for example in examples) > MOST_VOXELS:
            raise UserError(
                f"The images hold over {MOST_VOXELS:,} voxels to learn from; give fewer, or crops."
            )
    if start is None:
        raise UserError("There is nothing to learn from; give at least one annotated image.")

    def on_step(step: int, loss: float) -> None:
        on_loss(step, loss)
        progress("Learning", step, steps)

    lesson = learn(start, examples, settings.device != "cpu", steps, on_step)
    alike = np.max(sizes, axis=0) < _SIMILAR * np.min(sizes, axis=0)
    size = Size(
        *(float(value) if ok else None for value, ok in zip(np.median(sizes, axis=0), alike, strict=True))
    )
    return replace(lesson, network=replace(lesson.network, size=size))


def teach_from_project(project: Project, steps: int = STEPS, progress: Progress = silent) -> Lesson:
    """For a worker process, whose only way back is `progress`; the losses go that way too, as `LOSS`."""
    return teach(
        project_annotations(project, progress=progress),
        project.settings.detect,
        steps,
        progress,
        lambda step, loss: progress(LOSS, step, round(loss * 1e6)),
    )


def _start(settings: DetectSettings, dimensions: int) -> Network:
    if settings.model and (model := read_model(settings.model)).kind == "network":
        model.require_dimensions(dimensions)
        return network_of(model)
    return shipped(dimensions)


def _extent(
    annotation: Annotation, calibration: Calibration, start: Network, diameter: float | None
) -> np.ndarray:
    """Outlines say how large nuclei are; without any, it is estimated as for tracking."""
    if annotation.labels.any():
        return extent_of([annotation.labels])
    spacing = calibration.spacing if calibration.voxel_um else None
    return network_detector(start, [annotation.image], spacing, diameter).geometry.across_px
