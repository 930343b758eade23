"""The start of a live project, and the nuclei of each frame that comes."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from organotrack.detect.base import Detector
from organotrack.detect.model_file import read_model
from organotrack.device.select import choose_device
from organotrack.errors import UserError
from organotrack.lineage.graph import Lineage
from organotrack.lineage.table import Columns
from organotrack.link.drift import offsets_from_spots
from organotrack.movie.calibration import Calibration
from organotrack.pipeline.detection import fit_detector
from organotrack.pipeline.images import open_images
from organotrack.pipeline.linking import project_scene
from organotrack.pipeline.live import watch
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.track import new_project, note_detector, placed, view_box
from organotrack.progress import Progress
from organotrack.project.document import Project
from organotrack.project.live import Frontier, Live
from organotrack.project.masks import MaskStore


def begin(folder: Path, options: TrackOptions, idle_min: float | None, progress: Progress) -> Project:
    """Wait for two frames, as one does not show what a frame's files are, and make a project without spots."""
    if not folder.is_dir() or options.more:
        raise UserError(
            f"{folder} is not a folder; an acquisition is followed in the one folder that its frames go to."
        )
    if options.labels:
        raise UserError(
            "Masks made elsewhere cannot be followed; leave out --labels, or track once they are all there."
        )
    start, until = options.frames[0] or 0, options.frames[1]
    if until is not None and until <= start:
        raise UserError(f"The range {start}:{until} holds no frames.")
    choose_device(options.settings.detect.device)  # refuse now, not when the user has gone home
    if model := options.settings.detect.model:
        read_model(model)
    with closing(watch.Folder(options.source(folder, options.channel or 0))) as files:
        while True:
            files.refresh()
            idle = time.monotonic() - files.changed > idle_seconds(idle_min, options.interval)
            frames = range(start, min(files.movie.shape.t, until or 2**31) if files.movie else 0)
            if files.movie and frames and (files.movie.shape.t > start + 1 or idle):
                project = _try_to_begin(files, folder, options, frames, idle or frames.stop == until)
                if project:
                    return project
            if idle:
                raise UserError(files.problem or f"No frame that can be read has come to {folder} in time.")
            progress(f"Waiting for the first frames. {files.problem or ''}".strip(" ."), 0, 1)
            time.sleep(files.pause_s)


def idle_seconds(idle_min: float | None, interval_min: float | None) -> float:
    return 60 * (max(30, 3 * (interval_min or 0)) if idle_min is None else idle_min)


def header_of(project: Project) -> Project:
    """All but the spots, links and masks, as a snapshot for another thread or process."""
    return replace(project, lineage=Lineage(), masks=MaskStore())


def find_nuclei(header: Project, arrival: watch.Arrival) -> tuple[Columns, bytes]:
    return placed(header, arrival.t, _detector(header).detect(arrival.pixels[view_box(header)]))


def offsets_with(project: Project, before: int, t: int) -> np.ndarray:
    """The project's drift, with that of a new frame measured from an earlier one."""
    spots, pair = project.lineage.spots, Lineage()
    ids = spots.having("t", np.unique([before, t]))
    ids = ids[spots.label[ids] > 0]
    pair.add_spots(spots.t[ids], spots.position[ids])
    scene = replace(project_scene(project), frames=range(t + 1))
    offsets = scene.drift_px(np.arange(max(t + 1, len(project.offsets))))
    offsets[t] = offsets[before] + offsets_from_spots(pair, scene)[t]
    return offsets


def _try_to_begin(
    files: watch.Folder, folder: Path, options: TrackOptions, frames: range, last_chance: bool
) -> Project | None:
    movie = files.movie
    assert movie is not None
    try:
        project = new_project(movie, options, folder)
    except UserError as error:
        if "damaged" in str(error) and not last_chance:  # choosing the channel reads frames
            return None
        raise
    assert project.source is not None
    files.use_channel(channel := project.source.channel)
    ready = [t for t in frames if t not in options.area.bad_frames and files.stamp(t)[0]]
    if not ready or files.stamp(ready[0])[1] < watch.QUIET_S:
        return None
    ready = [t for t in ready if files.stamp(t)[1] >= watch.QUIET_S]
    images: dict[int, np.ndarray] = {}
    while ready and not (samples := {ready[0], ready[len(ready) // 2], ready[-1]}) <= images.keys():
        t = min(samples - images.keys())
        with suppress(UserError):
            images[t] = files.read(t, channel).pixels[view_box(project)]
        if t not in images or not np.ptp(images[t]):  # the shutter was shut
            ready.remove(t)
    if not ready:
        return None
    start = frames.start
    project.live = Live(
        tuple(sorted(samples)), start, start, start, Frontier(start, start), options.frames[1]
    )
    project.frames, project.shape = range(start, start), msgspec.structs.replace(movie.shape, t=start + 1)
    project.calibration = msgspec.structs.replace(project.calibration, times_min=())
    project.notes = [note for note in project.notes if note not in movie.notes]  # they speak of a part
    note_detector(project, _fit(project, images.__getitem__))
    return project


def _fit(header: Project, read: Callable[[int], np.ndarray]) -> Detector:
    assert header.live is not None
    calibration = Calibration(header.calibration.voxel_um)
    return fit_detector(read, header.live.samples, calibration, header.settings.detect)


_fitted: dict[object, Detector] = {}


def _detector(header: Project) -> Detector:
    """A worker fits it once."""
    source, live, box = header.source, header.live, view_box(header)
    assert source is not None and live is not None
    if (key := (source, live.samples)) not in _fitted:
        with closing(open_images(header)) as movie:
            _fitted[key] = _fit(header, lambda t: movie.frame(t, source.channel)[box])
    return _fitted[key]
