"""From a movie to a project."""

from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
import numpy as np

from organotrack.detect.base import Detections
from organotrack.errors import UserError
from organotrack.lineage.graph import Lineage
from organotrack.movie.base import Movie
from organotrack.movie.channels import signal_channel
from organotrack.movie.open import open_movie
from organotrack.pipeline.detection import each_frame, fit_detector, from_labels, open_labels
from organotrack.pipeline.linking import link_project, require_linkable
from organotrack.pipeline.options import TrackOptions, crop_box, within
from organotrack.progress import Progress, silent
from organotrack.project.document import Project, Source

_DECIMALS = {"position": 2, "covariance": 3, "confidence": 3}


def track_path(path: Path, options: TrackOptions, progress: Progress = silent) -> Project:
    with closing(open_movie(path, options.axes)) as movie:
        return track_movie(movie, options, progress, path)


def track_movie(
    movie: Movie, options: TrackOptions, progress: Progress = silent, path: Path | None = None
) -> Project:
    project = detect_movie(movie, options, progress, path)
    channel = project.source.channel if project.source else choose_channel(movie, options.channel)
    link_project(project, progress, lambda t: movie.frame(t, channel), drop_noise=options.labels is None)
    return project


def choose_channel(movie: Movie, channel: int | None) -> int:
    if channel is not None and not 0 <= channel < movie.shape.c:
        have = "one channel, 0" if movie.shape.c == 1 else f"the channels 0 to {movie.shape.c - 1}"
        raise UserError(f"There is no channel {channel}; the images have {have}.")
    return signal_channel(movie) if channel is None else channel


def detect_movie(
    movie: Movie, options: TrackOptions, progress: Progress = silent, path: Path | None = None
) -> Project:
    """Spots and masks, without links. Frames and positions count from the whole movie's origin."""
    shape, channel = movie.shape, choose_channel(movie, options.channel)
    box = crop_box(options.crop, shape)
    project = Project(
        Lineage(),
        movie.calibration.given(options.voxel_size, options.interval, shape.z > 1),
        Source(path.absolute(), options.axes, channel) if path else None,
        shape,
        frames=within(options.frames, shape.t, "frames"),
        view=np.array([(part.start, part.stop - 1) for part in box]).T,
        settings=options.settings,
        notes=list(movie.notes),
    )
    require_linkable(project)
    if shape.c > 1:
        name = f" ({movie.channel_names[channel]})" if movie.channel_names else ""
        project.notes.append(f"The nuclei were taken from channel {channel}{name}.")
    frames = [t for t in project.frames if t not in movie.missing_frames]
    if not frames:
        raise UserError("The files of all the chosen frames are missing; choose other frames.")

    def read(t: int) -> np.ndarray:
        return movie.frame(t, channel)[box]

    with ExitStack() as stack:
        if options.labels:
            labels = stack.enter_context(closing(open_labels(options.labels, shape)))
        else:
            progress("Estimating the nuclei's size", 0, 1)
            detector = fit_detector(read, frames, project.calibration, options.settings.detect)
            project.estimates["diameter"] = round(detector.parameters.diameter, 2)
            project.notes += filter(None, [detector.device.note])
            if project.calibration.voxel_um is None and shape.z > 1:
                z_step_px = round(detector.parameters.z_step_px, 2)
                project.calibration = msgspec.structs.replace(project.calibration, z_step_px=z_step_px)
                project.notes.append(
                    f"No voxel size is known; the planes seem to lie {z_step_px:g} px apart."
                )
            progress("Estimating the nuclei's size", 1, 1)

        def detect(t: int) -> dict[str, np.ndarray]:
            found = from_labels(labels.frame(t)[box], read(t)) if options.labels else detector.detect(read(t))
            return _keep(project, t, found, box)

        progress("Finding nuclei", 0, len(frames))
        for done, (t, spots) in enumerate(zip(frames, each_frame(detect, frames, shape), strict=True), 1):
            project.lineage.add_spots(t, **spots)
            progress("Finding nuclei", done, len(frames))
    return project


def _keep(project: Project, t: int, found: Detections, box: tuple[slice, ...]) -> dict[str, np.ndarray]:
    """Store a frame's mask, and return its spots, in the coordinates of the whole movie."""
    assert project.shape is not None
    labels = found.labels
    if labels.shape != project.shape.zyx:
        labels = np.zeros(project.shape.zyx, labels.dtype)
        labels[box] = found.labels
    project.masks.write(t, labels)
    spots = found.spots | {"position": found.spots["position"] + [part.start for part in box]}
    return {
        name: values.astype(float).round(_DECIMALS[name]) if name in _DECIMALS else values
        for name, values in spots.items()
    }
