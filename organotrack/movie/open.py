"""Open a file or a folder as a movie."""

from collections.abc import Sequence
from pathlib import Path

from organotrack.errors import UserError
from organotrack.files import reported
from organotrack.movie.axes import AmbiguousAxes, ambiguous, parse_axes
from organotrack.movie.base import Movie
from organotrack.movie.names import arrange, listed
from organotrack.movie.readers import FileMovie, FolderMovie, open_stack

__all__ = ["IMAGE_SUFFIXES", "AmbiguousAxes", "image_files", "open_movie", "open_still"]

IMAGE_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".png")


def open_movie(
    path: Path, axes: str | None = None, position: int | None = None, more: Sequence[Path] = ()
) -> Movie:
    """A TIFF stack, or a folder of TIFFs or PNGs. `axes`, such as "TZYX", overrides what the files say."""
    given = parse_axes(axes) if axes else None
    return _open_folder(path, given) if _is_folder(path) else FileMovie(path, given)


def list_positions(path: Path, axes: str | None = None) -> tuple[str, ...]:
    """The names of a movie's stage positions or scenes; none if it has only one."""
    movie = open_movie(path, axes)
    movie.close()
    return movie.positions


def open_still(path: Path, axes: str | None = None) -> Movie:
    """One image file, in which a plain stack is z."""
    if _is_folder(path):
        raise UserError(f"{path} is a folder; give an image file.")
    return FileMovie(path, parse_axes(axes) if axes else None, "Z")


def image_files(folder: Path) -> list[Path]:
    """The TIFFs and PNGs that lie in a folder, in natural order, without hidden files."""
    from natsort import natsorted

    with reported("read", folder):
        paths = [
            path
            for path in folder.iterdir()
            if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".") and not path.is_dir()
        ]
    return natsorted(sorted(paths), key=lambda path: path.name.lower())


def _is_folder(path: Path) -> bool:
    with reported("read", path):
        if not path.exists():
            raise UserError(f"There is no file or folder {path}.")
        return path.is_dir()


def _open_folder(folder: Path, axes: str | None) -> Movie:
    paths = [path for path in image_files(folder) if "_thumb_" not in path.name]  # MetaMorph's thumbnails
    if not paths:
        raise UserError(f"The folder {folder} holds no TIFF or PNG images; give the folder that does.")
    pngs = [path for path in paths if path.suffix.lower() == ".png"]
    tiffs = [path for path in paths if path.suffix.lower() != ".png"]
    paths, previews = (tiffs, pngs) if len(tiffs) >= len(pngs) else (pngs, tiffs)
    layout = arrange(paths, axes)
    if previews:
        layout.notes.append(f"Passed over files of another type: {listed([path.name for path in previews])}.")

    first_path = layout.files[min(layout.files)]
    stack = open_stack(first_path)
    stack.close()
    if stack.spans_files:
        return FileMovie(first_path, axes)
    in_names = [axis for axis, count in zip("TCZ", layout.counts, strict=True) if count > 1]
    has_time = "T" in stack.axes and stack.shape[stack.axes.index("T")] > 1
    if len(layout.files) == 1 and (has_time or axes):
        try:
            return FileMovie(first_path, axes)
        except UserError:
            if has_time:
                raise
    file_axes = axes and "".join(axis for axis in axes if axis not in ("T", *in_names))
    try:
        first = FileMovie(first_path, file_axes, "Z")
    except AmbiguousAxes as error:
        cause = f"{first_path} does not say which of its images are planes and which are channels"
        raise ambiguous(cause, ["T" + choice for choice in error.choices]) from None
    first.close()
    if first.shape.t > 1:
        raise UserError(
            f"Each file in {folder} is a time-lapse of its own; open one of them, "
            "or give --axes TZYX if their images are planes."
        )
    return FolderMovie(layout, first, file_axes)
