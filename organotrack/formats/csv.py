"""A table with a row for each spot."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from organotrack.errors import UserError
from organotrack.files import atomic_file, require_new_file
from organotrack.formats.common import decisions_left_out
from organotrack.formats.csv_columns import COVARIANCE, DERIVED, TEXT, bare, choose_columns, unit_in
from organotrack.formats.csv_links import read_links
from organotrack.formats.csv_remarks import read_remarks
from organotrack.formats.csv_write import table_text
from organotrack.formats.sheet import Sheet, is_empty
from organotrack.lineage.graph import MAX_COORDINATE, MAX_FRAMES, Lineage, Mark, Origin
from organotrack.movie.base import Movie
from organotrack.movie.calibration import Calibration
from organotrack.movie.names import listed
from organotrack.project.document import Project


def export_csv(project: Project, path: Path, overwrite: bool = False) -> list[str]:
    """Returns notes on what the table could not hold."""
    require_new_file(path, overwrite)
    with atomic_file(path) as file:
        file.writelines(table_text(project))
    notes = ["Masks are left out; CTC and label images hold them."] if len(project.masks) else []
    return notes + decisions_left_out(project.lineage)


def import_csv(path: Path, movie: Movie | None = None, voxel_size: Sequence[float] | None = None) -> Project:
    """Spots, with links if the table has parents or tracks.

    `movie` gives the shape and calibration; `voxel_size` ([z,] y, x in µm) replaces the movie's.
    """
    sheet = Sheet(path, choose_columns, TEXT)
    if not sheet.header:
        start = "".join(letter for letter in sheet.first_line[:60] if letter.isprintable() or letter == "\t")
        raise UserError(
            f"{path} has no header with columns for the frame, y and x (it begins {start!r}); "
            "name them t, y and x, and save it as CSV in UTF-8."
        )
    notes: list[str] = []
    t = _frames(sheet, notes)
    position, calibration = _positions(sheet, t, movie, voxel_size, notes)
    ids, (source, target), main = read_links(sheet, t, notes)

    lineage = Lineage()
    lineage.spots.add(ids, t=t, position=position, **_spot_columns(sheet, notes))
    probability, origin = np.full(len(source), np.nan), np.full(len(source), Origin.IMPORTED.value)
    if "link_probability" in sheet.numbers and _is_fraction(sheet, "link_probability", notes):
        probability[:main] = sheet.numbers["link_probability"][target[:main]]
    origin[:main] = _words(sheet, "link_origin", Origin, Origin.IMPORTED, notes)[target[:main]]
    lineage.add_links(ids[source], ids[target], probability=probability, origin=origin)

    known = set(sheet.places.values())
    unread = [title.strip()[:40] for n, title in enumerate(sheet.header) if n not in known and title.strip()]
    if unread := [title for title in unread if title.lower() not in DERIVED]:
        notes.append(f"Columns that were not read: {listed(unread)}.")
    if movie and len(late := np.flatnonzero(t >= movie.shape.t)):
        problem = f"is in frame {t[late[0]]}, but the movie ends at {movie.shape.t - 1}; count frames from 0"
        raise sheet.refuse(late[0], problem)
    project = Project(lineage, calibration, shape=movie.shape if movie else None, notes=notes)
    read_remarks(sheet, project, ids)
    return project


def _required(sheet: Sheet, column: str) -> np.ndarray:
    values = sheet.numbers[column]
    if len(wrong := np.flatnonzero(~(np.abs(values) < MAX_COORDINATE))):
        value, title = values[wrong[0]], sheet.title(column)
        problem = f"has no {title}" if np.isnan(value) else f"has the impossible {title} {value:g}"
        raise sheet.refuse(wrong[0], f"{problem}; correct or remove the row")
    return values


def _frames(sheet: Sheet, notes: list[str]) -> np.ndarray:
    values = _required(sheet, "t")
    if len(wrong := np.flatnonzero((values % 1 != 0) | (values < 0) | (values >= MAX_FRAMES))):
        raise sheet.refuse(
            wrong[0],
            f"has {values[wrong[0]]:.10g} as its {sheet.title('t')}, "
            f"but frames are whole numbers from 0 to {MAX_FRAMES - 1:,}",
        )
    t = values.astype(np.int32)
    steps = np.diff(np.flatnonzero(np.bincount(t)))
    if len(steps) > 1 and steps.min() > 1:
        notes.append(
            f"No two frames in the column {sheet.title('t')} follow each other; "
            "if it holds times, replace them with frame numbers."
        )
    return t


def _positions(
    sheet: Sheet, t: np.ndarray, movie: Movie | None, voxel_size: Sequence[float] | None, notes: list[str]
) -> tuple[np.ndarray, Calibration]:
    """Positions in pixels, and what the file or else the movie says about a pixel and a frame."""
    known = movie.calibration if movie else Calibration()
    suffix = "" if {"x", "y"} <= sheet.numbers.keys() else "_um"
    position = np.zeros((len(t), 3))
    if "z" + suffix not in sheet.numbers and {"z", "z_um"} & sheet.numbers.keys():
        raise UserError(f"{sheet.path} gives z in another unit than y and x; use pixels or µm for all three.")
    for n, axis in enumerate("zyx"):
        column = axis + suffix
        if axis != "z" or (column in sheet.numbers and not np.isnan(sheet.numbers[column]).all()):
            position[:, n] = _required(sheet, column)

    place = sheet.places["x" + suffix]
    units = {unit_in(row[place]) for row in sheet.subheaders if place < len(row)} - {""}
    if units - {"um"}:
        raise UserError(
            f"The positions in {sheet.path} are in {min(units - {'um'})}; convert them to pixels or µm."
        )
    voxel_um = known.given(voxel_size, None, bool(position[:, 0].any())).voxel_um
    if suffix or units:
        if movie and not voxel_um:
            raise UserError(
                f"The positions in {sheet.path} are in µm, but the movie's voxel size is unknown; "
                "give it (--voxel-size)."
            )
        if not voxel_um:
            notes.append(
                "The positions are in µm and the pixel size is unknown, so a pixel is taken as 1 µm."
            )
        voxel_um = voxel_um or (1.0, 1.0, 1.0)
        position /= voxel_um
    elif {"y_um", "x_um"} <= sheet.numbers.keys():
        z, y, x = (_ratio(sheet, f"{axis}_um", position[:, n]) for n, axis in enumerate("zyx"))
        if y and x and (z or not position[:, 0].any()):
            voxel_um = (z or (voxel_um[0] if voxel_um else y), y, x)
        elif len(t):
            notes.append("The columns in µm give no one voxel size, so they were not read.")
    return position, Calibration(voxel_um, _ratio(sheet, "t_min", t) or known.interval_min, known.z_step_px)


def _ratio(sheet: Sheet, column: str, base: np.ndarray) -> float | None:
    """The factor that makes a column out of `base`, if there is one."""
    if column not in sheet.numbers or not base.any() or not (np.abs(sheet.numbers[column]) < 1e30).all():
        return None
    values, base = sheet.numbers[column], base.astype(float)
    ratio = float(f"{np.sum(values * base) / np.sum(base * base):.6g}")
    return ratio if ratio > 0 and np.allclose(values, base * ratio, rtol=1e-3, atol=0.01) else None


def _spot_columns(sheet: Sheet, notes: list[str]) -> dict[str, Any]:
    def measured(name: str) -> np.ndarray:
        return np.where(np.abs(sheet.numbers[name]) < 1e38, sheet.numbers[name], np.nan)

    columns: dict[str, Any] = {
        name: measured(name) for name in ("volume_px", "intensity") if name in sheet.numbers
    }
    if "volume_px" in columns:
        columns["volume_px"][columns["volume_px"] <= 0] = np.nan
    if set(COVARIANCE) <= sheet.numbers.keys():
        columns["covariance"] = np.column_stack([measured(name) for name in COVARIANCE])
    if "confidence" in sheet.numbers and _is_fraction(sheet, "confidence", notes):
        columns["confidence"] = np.nan_to_num(sheet.numbers["confidence"], nan=1)
    columns["origin"] = _words(sheet, "origin", Origin, Origin.IMPORTED, notes)
    columns["marks"] = _words(sheet, "marks", Mark, 0, notes)
    return columns


def _is_fraction(sheet: Sheet, column: str, notes: list[str]) -> bool:
    if outside := bool(((sheet.numbers[column] < 0) | (sheet.numbers[column] > 1)).any()):
        notes.append(f"The column {sheet.title(column)} is not from 0 to 1, so it was not read.")
    return not outside


def _words(
    sheet: Sheet, column: str, kind: type[Origin | Mark], default: int, notes: list[str]
) -> np.ndarray:
    """The members of `kind` that each cell names; `default` where it is empty or names something else."""
    if column not in sheet.texts:
        return np.full(len(sheet.rows), default, np.uint8)
    members = {bare(name): member.value for name, member in kind.__members__.items()}
    codes, unknown = {}, []
    for cell in dict.fromkeys(sheet.texts[column]):
        words = (
            {bare(cell)}
            if kind is Origin or bare(cell) in members
            else set(map(bare, re.findall(r"\w+", cell)))
        )
        if words and words <= members.keys():
            codes[cell] = sum(members[word] for word in words)
        else:
            codes[cell] = default
            unknown += [] if is_empty(cell) else [repr(cell[:40])]
    if unknown:
        notes.append(f"Words in the column {sheet.title(column)} that mean nothing here: {listed(unknown)}.")
    return np.fromiter(map(codes.__getitem__, sheet.texts[column]), np.uint8, len(sheet.rows))
