"""Sizes and shapes for the spots that have no mask, from Gaussian fits."""

from contextlib import closing

import numpy as np

from organotrack.errors import UserError
from organotrack.lineage.edits import Editor
from organotrack.lineage.graph import Fit, Lineage, Origin
from organotrack.lineage.table import Columns
from organotrack.measure.gaussian_solver import WINDOW
from organotrack.measure.gaussians import Fits, fit_gaussians
from organotrack.measure.radius import usual_radius_px
from organotrack.pipeline.images import open_images
from organotrack.progress import Progress, silent
from organotrack.project.document import Project

_OVERLAP = 1.5
"""A fitted spot this near a new one, in usual radii, may have been credited with its light."""


def without_masks(project: Project) -> np.ndarray:
    """Interpolated spots are not among them: nothing was seen there."""
    table, masks = project.lineage.spots, project.masks
    ids = _seen(project.lineage, table.ids())
    return ids[(table.label[ids] == 0) | ~np.isin(table.t[ids], [*masks.files, *masks.strokes])]


def fit_spots(project: Project, spots: np.ndarray, progress: Progress = silent) -> Columns:
    """New columns for these spots, which are ascending. The project is only read."""
    lineage, table = project.lineage, project.lineage.spots
    columns = table.conform(len(spots), {"volume_px": np.nan, "covariance": np.nan, "fit": Fit.FAILED})
    columns["intensity"] = np.full(len(spots), np.nan, np.float32)
    frames = np.unique(table.t[spots]).tolist()
    with closing(open_images(project)) as movie:
        for done, t in enumerate(frames):
            progress("Fitting Gaussians", done, len(frames))
            try:
                image = movie.frame(t, project.source.channel if project.source else 0)
            except UserError:  # a damaged frame's fits fail, and the tracks are worth having without them
                continue
            present = _seen(lineage, lineage.in_frame(t))
            points = table.position[present]
            fits = fit_gaussians(image, points, usual_radius_px(image, points))
            rows = spots.searchsorted(present).clip(0, len(spots) - 1)
            wanted = spots[rows] == present
            for name, values in _columns(fits).items():
                columns[name][rows[wanted]] = values[wanted]
    return columns


def fit_imported(project: Project, progress: Progress = silent) -> None:
    """Measure the spots for which the file gave neither a mask nor a size, if there are images."""
    table, spots = project.lineage.spots, without_masks(project)
    spots = spots[np.isnan(table.volume_px[spots])]
    if project.source and len(spots):
        columns, given = fit_spots(project, spots, progress), table.intensity[spots]
        columns["intensity"] = np.where(np.isnan(given), columns["intensity"], given)
        Editor(project.lineage, "Fit").set(table, spots, **columns)
        project.notes.append(outcome(columns))


def outcome(columns: Columns) -> str:
    count, failed = len(columns["fit"]), np.count_nonzero(columns["fit"] == Fit.FAILED)
    rest = f"; the fit failed for {failed:,}, which are left without one" if failed else ""
    return f"{count - failed:,} of {count:,} spots got a size from a Gaussian fit{rest}."


def fit_one(editor: Editor, image: np.ndarray, spot: int) -> np.ndarray | None:
    """Fit a spot along with those that touch it; returns its nucleus's centre, or None if the fit failed."""
    table = editor.lineage.spots
    present = np.union1d(_seen(editor.lineage, editor.lineage.in_frame(int(table.t[spot]))), [spot])
    variance = table.covariance[present][:, [0, 3, 5]]
    if len(variance := variance[(variance > 0).all(axis=1)]):
        radius = np.sqrt(np.median(variance, axis=0) * (4 if len(image) == 1 else 5))
    else:
        radius = usual_radius_px(image, table.position[present])
    away = np.linalg.norm((table.position[present] - table.position[spot]) / radius, axis=1)
    near = present[away <= WINDOW]
    fits = fit_gaussians(image, table.position[near], radius)
    taken = (near == spot) | (fits.good & (away[away <= WINDOW] < _OVERLAP) & (table.fit[near] != Fit.NONE))
    editor.set(table, near[taken], **{name: values[taken] for name, values in _columns(fits).items()})
    return fits.position[near == spot][0] if table.fit[spot] == Fit.GOOD else None


def _seen(lineage: Lineage, spots: np.ndarray) -> np.ndarray:
    return spots[lineage.spots.origin[spots] != Origin.INTERPOLATED]


def _columns(fits: Fits) -> Columns:
    return {
        "volume_px": fits.volume_px.round(1),
        "covariance": fits.covariance.round(3),
        "intensity": fits.intensity,
        "fit": np.where(fits.good, Fit.GOOD, Fit.FAILED),
    }
