"""The track formats by name. This module is light, so that menus and --help can import it."""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from organotrack.errors import UserError
from organotrack.files import reported
from organotrack.progress import Progress, silent

if TYPE_CHECKING:
    from organotrack.movie.base import Movie
    from organotrack.project.document import Project


class Format(NamedTuple):
    name: str
    title: str
    is_folder: bool
    suffix: str


FORMATS = (
    Format("ctc", "Cell Tracking Challenge", True, ""),
    Format("csv", "Table of spots (CSV)", False, ".csv"),
    Format("labels", "Label images", True, ""),
)
_FOLDER_CONTENT = {"ctc": r"mask[0-9]+\.tif|res_track\.txt", "labels": r"labels[0-9]+\.tif"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def export_project(
    project: "Project", format: str, path: Path, progress: Progress = silent, overwrite: bool = False
) -> list[str]:
    """Returns notes on what the format could not hold.

    With `overwrite`, a file is replaced, and a folder if it holds nothing but an export of this format.
    """
    name = format.lower()
    if name not in (known := [entry.name for entry in FORMATS]):
        raise UserError(f"There is no format {format!r}; choose from {', '.join(known)}.")
    if name == "csv":
        from organotrack.formats.csv import export_csv

        return export_csv(project, path, overwrite)

    from organotrack.formats.ctc import export_ctc
    from organotrack.formats.labels import export_labels

    export = export_ctc if name == "ctc" else export_labels
    with reported("write", path):
        old = list(path.iterdir()) if overwrite and path.is_dir() else []
        if not old:
            return export(project, path, progress)
        for entry in old:
            if entry.is_dir() or not re.fullmatch(_FOLDER_CONTENT[name], entry.name):
                raise UserError(
                    f"{path} holds {entry.name}, which is no part of an export; give a new folder."
                )
        with TemporaryDirectory(dir=path, prefix=".", suffix=".partial") as scratch:
            notes = export(project, Path(scratch), progress)
            for entry in old:
                entry.unlink()
            for entry in Path(scratch).iterdir():
                entry.rename(path / entry.name)
    return notes


def import_project(
    path: Path,
    progress: Progress = silent,
    movie: "Movie | None" = None,
    channel: int | None = None,
    voxel_size: Sequence[float] | None = None,
) -> "Project":
    """A CTC folder or a table of spots. `movie` gives the shape and calibration; `source` is left unset."""
    with reported("read", path):
        if not path.exists():
            raise UserError(f"There is no file or folder {path}.")
        is_ctc = path.is_dir() or path.name in ("res_track.txt", "man_track.txt")
    if is_ctc:
        from organotrack.formats.ctc import import_ctc

        return import_ctc(path, progress, movie, channel)
    if path.suffix.lower() in _TABLE_SUFFIXES:
        from organotrack.formats.csv import import_csv

        return import_csv(path, movie, voxel_size)
    raise UserError(f"{path} is not a kind of tracks that can be imported; give a CSV file or a CTC folder.")
