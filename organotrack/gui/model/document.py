"""A movie or a project, opened with all that the window needs. The slow part, so it runs in a thread."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from organotrack.errors import UserError
from organotrack.formats.ellipsoids import radii
from organotrack.gui.model.forest import Forest
from organotrack.lineage.graph import Lineage
from organotrack.movie.base import Movie
from organotrack.movie.calibration import Calibration
from organotrack.pipeline.worker import in_process, without_result
from organotrack.progress import Progress
from organotrack.project.document import Project, Source
from organotrack.project.home import new_draft
from organotrack.project.masks import MaskStore
from organotrack.session.session import Session


@dataclass(eq=False)
class Document:
    session: Session
    movie: Movie | None = None
    image_problem: str | None = None
    """Why a project's images could not be opened."""
    forest: Forest = field(init=False)
    box: np.ndarray = field(init=False)
    """The lowest and the highest voxel, as z, y, x."""
    radius: float = field(init=False)
    """Of a typical nucleus, in the project's unit of length."""

    def __post_init__(self) -> None:
        project, lineage = self.session.project, self.session.lineage
        self.forest = Forest(self.session.checker.rules)
        if project.shape:
            self.box = np.array([(0, 0, 0), np.subtract(project.shape.zyx, 1)])
        else:
            position = lineage.spots.position[lineage.spots.ids()] if len(lineage.spots) else np.zeros((1, 3))
            self.box = np.rint([position.min(axis=0), position.max(axis=0)]).astype(int)
        self.radius = project.estimates.get("diameter", 0) / 2 or 8 * float(project.calibration.spacing[2])
        if len(lineage.spots):
            last = lineage.in_frame(int(lineage.spots.t[self.forest.branches.last[0]]))
            self.radius = float(np.median(radii(project, last, not self.is_3d)))
        lineage.rows_touching(0)  # sorts the links now, so that the first click need not

    @property
    def tracked(self) -> bool:
        """False for a bare movie, and for a preview of its nuclei."""
        return self.session.path is not None

    @property
    def is_3d(self) -> bool:
        return bool(self.box[1, 0] > self.box[0, 0])

    @property
    def frames(self) -> range:
        project = self.session.project
        return range(project.shape.t) if project.shape else project.frames or range(1)

    def radii(self, spots: np.ndarray) -> np.ndarray:
        """Of round nuclei as large as these, in the project's unit of length."""
        project = self.session.project
        if np.isnan(project.lineage.spots.volume_px[spots]).all():
            return np.full(len(spots), self.radius)
        return radii(project, spots, not self.is_3d)


def no_document() -> Document:
    return Document(Session(Project(Lineage())))


def open_project(path: Path) -> Document:
    from organotrack.pipeline.images import open_images

    session = Session.open(path)
    try:
        try:
            movie, problem = open_images(session.project) if session.project.source else None, None
        except UserError as error:
            movie, problem = None, str(error)
        return Document(session, movie, problem)
    except BaseException:
        session.close()
        raise


def bare_movie(source: Source, movie: Movie, calibration: Calibration) -> Document:
    notes = [note for note in movie.notes if calibration == movie.calibration or note in movie.reader_notes]
    return Document(Session(Project(Lineage(), calibration, source, movie.shape, notes=notes)), movie)


def detached(project: Project) -> Project:
    """The project without its temporary folder, so that it can be copied or sent to a worker."""
    masks = MaskStore(dict(project.masks.files))
    masks.strokes = dict(project.masks.strokes)
    return replace(project, masks=masks)


def make_draft(
    make: Callable[..., object], origin: Path, options: dict[str, Any], progress: Progress
) -> Document:
    """Track or import, in a worker process, into a new draft."""
    draft = new_draft(origin.resolve().stem or "movie")
    try:
        in_process(without_result, make, origin, draft, progress=progress, **options)
    except BaseException:
        shutil.rmtree(draft.parent, ignore_errors=True)
        raise
    return open_project(draft)
