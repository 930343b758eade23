"""A project as one JSON file, with its masks in a folder beside it."""

import os
import re
import shutil
import zlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from organotrack.check.limits import Limits
from organotrack.errors import UserError
from organotrack.files import atomic_file, reported
from organotrack.lineage.area import Area, Frame
from organotrack.lineage.graph import Lineage
from organotrack.lineage.table import MAX_ID, Table
from organotrack.movie.base import Shape
from organotrack.movie.calibration import Calibration
from organotrack.project.columns import decode_columns, decode_ids, encode_columns, encode_ids
from organotrack.project.curation import Curation
from organotrack.project.document import Project, Source
from organotrack.project.journal import Journal
from organotrack.project.live import Live
from organotrack.project.masks import FILE_PATTERN, MaskStore, Stroke, masks_folder
from organotrack.project.painting import Painting
from organotrack.project.settings import Settings
from organotrack.project.soundness import require_sound

FORMAT = "organotrack"
VERSION = 1

Point = tuple[float, float, float]


class _Stamp(msgspec.Struct):
    format: str = ""
    version: int = 0


class _Place(msgspec.Struct):
    path: str
    """From the project's folder."""
    last_seen: str
    """Where it lay at the last save, for a project that has moved without it."""

    @classmethod
    def of(cls, movie: Path, folder: Path) -> "_Place":
        movie, folder = movie.resolve(), folder.resolve()
        relative = Path(os.path.relpath(movie, folder)) if movie.anchor == folder.anchor else movie
        return cls(relative.as_posix(), movie.as_posix())

    def find(self, folder: Path) -> Path:
        places = [(folder / self.path).resolve(), Path(self.last_seen)]
        return next(filter(os.path.exists, places), places[0])


class _Source(_Place):
    axes: str | None
    channel: Annotated[int, Meta(ge=0)]
    position: Annotated[int, Meta(ge=0)] | None = None
    more: list[_Place] = []


class _Masks(msgspec.Struct):
    folder: Annotated[str, Meta(pattern=r"^[^/\\\x00]+\.masks\Z")]
    files: dict[Frame, Annotated[str, Meta(pattern=FILE_PATTERN)]]
    strokes: list[Stroke] = []


class _Header(_Stamp, kw_only=True):
    source: _Source | None
    shape: Shape | None
    calibration: Calibration
    frames: tuple[Frame, Frame]
    settings: Settings
    limits: Limits
    estimates: dict[str, float]
    notes: list[str]
    view: tuple[Point, Point] | None
    offsets: list[Point]
    masks: _Masks
    area: Area = Area()
    curation: Curation = msgspec.field(default_factory=Curation)
    painting: Painting = msgspec.field(default_factory=Painting)
    condition: str = ""
    extras: msgspec.Raw = msgspec.Raw(b"{}")
    live: Live | None = None


class _File(_Header, kw_only=True):
    tables: dict[str, dict[str, msgspec.Raw]]


def require_project_name(path: Path) -> None:
    """The ending tells a project from a movie or a table, and keeps a save from replacing one."""
    if path.suffix.lower() != ".json":
        raise UserError(f"A project's name ends in .json; use {path.stem}.json.")


def save_project(project: Project, path: Path) -> str:
    """Write the project, keeping the file that it replaces as NAME.bak. Returns the new file's fingerprint."""
    folder = masks_folder(path)
    project.masks.move_to(folder)
    checksum = 0
    with atomic_file(path) as file, ThreadPoolExecutor(1) as encoder:
        pieces = _pieces(project, _header(project, path, folder))
        ahead = deque(encoder.submit(next, pieces, None) for _ in range(3))  # while another is written
        while (piece := ahead.popleft().result()) is not None:
            ahead.append(encoder.submit(next, pieces, None))
            checksum = zlib.crc32(piece, checksum)
            file.write(piece)
        size = file.tell()
        if path.exists():
            _back_up(path)
    return _fingerprint(size, checksum)


def _back_up(path: Path) -> None:
    """A second name for the file that is about to be replaced; a copy, where a file can have only one."""
    backup = path.with_name(path.name + ".bak")
    try:
        backup.unlink(missing_ok=True)
        backup.hardlink_to(path.resolve())
    except OSError:
        with atomic_file(backup) as file, path.open("rb") as previous:
            shutil.copyfileobj(previous, file, 2**22)


def remove_partial_saves(path: Path) -> None:
    """Clear away what a save that was killed left behind. Only for whoever holds the project's lock."""
    with suppress(OSError):
        target = path.resolve()
        own = re.compile(rf"\.{re.escape(target.name)}(\.bak)?\.[0-9a-f]{{8}}\.partial")
        beside = [entry for entry in target.parent.iterdir() if own.fullmatch(entry.name)]
        for entry in [*beside, *masks_folder(path).glob(".*.partial")]:
            entry.unlink()


def load_project(path: Path) -> Project:
    """As last saved; but a running acquisition's frames, and the edits among them, come from the journal."""
    project, fingerprint = load_with_fingerprint(path)
    if saved := project.live:
        steps = Journal(path, fingerprint).replay(project)
        for step in reversed(steps) if project.live is saved else ():
            step.inverse().apply(project)
    return project


def load_with_fingerprint(path: Path) -> tuple[Project, str]:
    with reported("read", path):
        data = path.read_bytes()
    try:
        project = _project(_parse(data, path), path.absolute().parent)
        require_sound(project)
    except (ValueError, KeyError, OverflowError, RecursionError) as error:
        reason = f"'{error.args[0]}' is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        backup = path.with_name(path.name + ".bak")
        way_out = f"; the save before it is {backup.name}" if backup.exists() else ""
        raise UserError(f"{path} is damaged or not an OrganoTrack project ({reason}){way_out}.") from error
    return project, _fingerprint(len(data), zlib.crc32(data))


def _fingerprint(size: int, checksum: int) -> str:
    return f"{size}-{checksum:08x}"


def _parse(data: bytes, path: Path) -> _File:
    try:
        file = msgspec.json.decode(data, type=_File)
    except msgspec.ValidationError:
        _require_known(msgspec.json.decode(data, type=_Stamp), path)
        raise
    except UserError as error:
        raise ValueError("its calibration is impossible") from error
    _require_known(file, path)
    return file


def _require_known(stamp: _Stamp, path: Path) -> None:
    if stamp.format != FORMAT or stamp.version < 1:
        raise UserError(f"{path} is not an OrganoTrack project.")
    if stamp.version > VERSION:
        raise UserError(
            f"{path} was saved by a newer OrganoTrack (format {stamp.version}); update to open it."
        )


def _header(project: Project, path: Path, masks: Path) -> _Header:
    source = None
    if given := project.source:
        first, *more = (_Place.of(each, path.absolute().parent) for each in (given.path, *given.more))
        source = _Source(first.path, first.last_seen, given.axes, given.channel, given.position, more)
    return _Header(
        format=FORMAT,
        version=VERSION,
        source=source,
        shape=project.shape,
        calibration=project.calibration,
        frames=(project.frames.start, project.frames.stop),
        settings=project.settings,
        limits=project.limits,
        estimates=project.estimates,
        notes=project.notes,
        view=None if project.view is None else project.view.tolist(),
        offsets=project.offsets.tolist(),
        masks=_Masks(
            masks.name,
            {t: file.name for t, file in sorted(project.masks.files.items())},
            [stroke for strokes in project.masks.strokes.values() for stroke in strokes],
        ),
        area=project.area,
        curation=project.curation,
        painting=project.painting,
        condition=project.condition,
        extras=msgspec.Raw(project.extras),
        live=project.live,
    )


def _pieces(project: Project, header: _Header) -> Iterator[bytes]:
    """The file, a line for each setting and each column."""
    yield b"{\n"
    for name, value in msgspec.structs.asdict(header).items():
        yield b'"%s": %s,\n' % (name.encode(), msgspec.json.encode(value))
    yield b'"tables": {'
    for index, table in enumerate(project.lineage.tables.values()):
        ids = table.ids()
        yield b'%s\n"%s": {\n  "next_id": %d,\n  "id": ' % (
            b"," * (index > 0),
            table.NAME.encode(),
            table.next_id,
        )
        yield encode_ids(ids)
        for name in table.COLUMNS if len(ids) else ():
            for part, text in encode_columns(table.get(ids, [name])):
                yield b',\n  "%s": ' % part.encode()
                yield text
        yield b"\n}"
    yield b"\n}}\n"


def _project(file: _File, folder: Path) -> Project:
    lineage = Lineage()
    for name, table in lineage.tables.items():
        if name in file.tables or not table.OPTIONAL:
            _fill(table, file.tables[name])
    masks = MaskStore({t: folder / file.masks.folder / name for t, name in file.masks.files.items()})
    masks.saved = set(file.masks.files.values())
    for stroke in file.masks.strokes:
        masks.paint(stroke)
    source = None
    if stored := file.source:
        more = tuple(each.find(folder) for each in stored.more)
        source = Source(stored.find(folder), stored.axes, stored.channel, stored.position, more)
    return Project(
        lineage=lineage,
        calibration=file.calibration,
        source=source,
        shape=file.shape,
        masks=masks,
        frames=range(*file.frames),
        offsets=np.array(file.offsets, np.float32).reshape(-1, 3),
        view=None if file.view is None else np.array(file.view),
        settings=file.settings,
        limits=file.limits,
        estimates=file.estimates,
        notes=file.notes,
        area=file.area,
        curation=file.curation,
        painting=file.painting,
        condition=file.condition,
        extras=bytes(file.extras),
        live=file.live,
    )


def _fill(table: Table, raw: dict[str, msgspec.Raw]) -> None:
    ids = decode_ids(raw["id"])
    table.reserve(msgspec.json.decode(raw["next_id"], type=Annotated[int, Meta(ge=0, le=MAX_ID)]))
    table.add(ids)
    if len(table.ids()) != len(ids):
        raise ValueError(f"two {table.NAME} have the same id")
    missing = {name for name, column in table.COLUMNS.items() if len(ids) and not column.optional}
    for name, values in decode_columns(table, raw, len(ids)):
        getattr(table, name)[ids] = values
        missing.discard(name)
    if missing:
        raise KeyError(min(missing))
