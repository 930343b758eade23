"""Loading and saving, and what the other verbs make of their arguments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from organotrack.errors import UserError
from organotrack.files import require_new_file
from organotrack.progress import Progress

if TYPE_CHECKING:
    from organotrack.project.document import Project
    from organotrack.project.settings import Settings


PathLike = str | Path


def info(
    path: PathLike | Sequence[PathLike], *, axes: str | None = None, position: int | None = None
) -> dict[str, Any]:
    """What a movie or a project holds."""
    from organotrack.pipeline.info import movie_info, project_info

    first, more = as_paths(path)
    return project_info(load(first)) if is_project(first) else movie_info(first, axes, position, more)


def load(path: PathLike) -> Project:
    """A project as it was last saved."""
    from organotrack.project.store import load_project

    return load_project(Path(path))


def save(project: Project, path: PathLike, *, overwrite: bool = False) -> None:
    with saving(path, overwrite) as results:
        results.append(project)


def is_project(path: PathLike) -> bool:
    return Path(path).name.lower().endswith((".json", ".json.bak")) and not Path(path).is_dir()


def as_paths(given: PathLike | Sequence[PathLike]) -> tuple[Path, tuple[Path, ...]]:
    """A movie's first file, and the later ones."""
    paths = [Path(given)] if isinstance(given, str | Path) else [Path(each) for each in given]
    if not paths:
        raise UserError("Give a movie.")
    return paths[0], tuple(paths[1:])


def as_project(given: Project | PathLike) -> Project:
    if not isinstance(given, str | Path):
        return given
    if Path(given).exists() and not is_project(given):
        raise UserError(f"{given} is not a project (.json); track or import it first.")
    return load(given)


def as_tracks(
    given: Project | PathLike, progress: Progress, voxel_size: Sequence[float] | None = None
) -> Project:
    from organotrack.formats.registry import import_project

    if isinstance(given, str | Path) and not is_project(given):
        return import_project(Path(given), progress, voxel_size=voxel_size)
    return as_project(given)


def as_settings(given: Settings | PathLike | None, **detect: object) -> Settings:
    from organotrack.project.settings import Settings, changed, read_settings

    settings = read_settings(Path(given).absolute()) if isinstance(given, str | Path) else given or Settings()
    return changed(settings, "detect", **detect)


@contextmanager
def saving(output: PathLike | None, overwrite: bool) -> Iterator[list[Project]]:
    """Claim the file before the work starts, and save into it the project that is put in the list."""
    from organotrack.project.lock import ProjectLock
    from organotrack.project.store import require_project_name, save_project

    if output:
        require_new_file(Path(output), overwrite)
        require_project_name(Path(output))
    results: list[Project] = []
    with closing(ProjectLock.exclusive(Path(output))) if output else nullcontext():
        yield results
        if output:
            save_project(results[0], Path(output))
