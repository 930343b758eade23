"""The edits since the last save, a line each, so that a crash loses none."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from organotrack.errors import UserError
from organotrack.files import reported
from organotrack.lineage.area import Frame
from organotrack.lineage.edits import Edit, Patch
from organotrack.lineage.graph import Lineage
from organotrack.lineage.table import Columns
from organotrack.project.advance import Advance
from organotrack.project.columns import decode_columns, decode_ids, encode_columns, encode_ids
from organotrack.project.document import Project
from organotrack.project.masks import FILE_PATTERN, Stroke, masks_folder
from organotrack.project.soundness import require_sound
from organotrack.project.step import Step, field_from, plain_field

_LONGEST_LIST = 1000


class _Patch(msgspec.Struct):
    table: str
    ids: msgspec.Raw
    before: dict[str, msgspec.Raw] | None
    after: dict[str, msgspec.Raw] | None


class _Line(msgspec.Struct, omit_defaults=True):
    name: str
    patches: list[_Patch]
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    erased: list[Stroke] = []
    painted: list[Stroke] = []
    masks: dict[Frame, Annotated[str, msgspec.Meta(pattern=FILE_PATTERN)]] | None = None
    """Only an advance has them."""


def journal_path(project_path: Path) -> Path:
    return project_path.with_name(project_path.name + ".journal")


class Journal:
    """Its first line is the fingerprint of the save that it follows; each other line has its own checksum."""

    def __init__(self, project_path: Path, fingerprint: str) -> None:
        self.path = journal_path(project_path)
        self._masks = masks_folder(project_path)
        self._head = f"organotrack journal 1 {fingerprint}\n".encode()
        self._good_bytes = 0
        self._waiting: list[bytes] = []

    def replay(self, project: Project) -> list[Step]:
        """Do to the project as saved what the journal holds. Returns the steps that can be undone."""
        steps: list[Step] = []
        try:
            for entry in self._entries():
                if isinstance(entry, Advance):
                    entry.step.apply(project)
                    entry.complete(project)
                    steps = entry.spare(steps, project)
                else:
                    entry.apply(project)
                    steps.append(entry)
            if self._good_bytes:
                require_sound(project)
        except (ValueError, LookupError, OverflowError) as error:
            raise UserError(
                f"The unsaved edits in {self.path} are damaged; move it away to open the last save."
            ) from error
        return steps

    def append(self, entry: Step | Advance) -> None:
        """If the disk refuses, this raises `UserError`, and the entry is written along with the next."""
        line = _line(entry.step if isinstance(entry, Advance) else entry)
        if isinstance(entry, Advance):
            line.masks = {t: file.name for t, file in entry.masks.items()}
        self._waiting.append(_with_checksum(msgspec.json.encode(line)))
        with reported("write", self.path):
            if not self._good_bytes:
                self._set_aside_another()
            with self.path.open("ab") as file:
                file.truncate(self._good_bytes)
                data = b"".join([b"" if self._good_bytes else self._head, *self._waiting])
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        self._good_bytes += len(data)
        self._waiting.clear()

    def discard(self) -> None:
        if self._follows_this_save():
            with reported("remove", self.path):
                self.path.unlink()
        self._good_bytes = 0
        self._waiting.clear()

    def _entries(self) -> Iterator[Step | Advance]:
        """Up to the first line that a crash left unfinished; none if the journal follows another save."""
        if not self._follows_this_save():
            return
        self._good_bytes = len(self._head)
        with reported("read", self.path), self.path.open("rb") as file:
            file.seek(len(self._head))
            for text in file:
                if text != _with_checksum(text[9:-1]):
                    break
                line = msgspec.json.decode(text[9:], type=_Line)
                if line.masks is None:
                    yield _step(line)
                else:
                    yield Advance(_step(line), {t: self._masks / name for t, name in line.masks.items()})
                self._good_bytes += len(text)

    def _follows_this_save(self) -> bool:
        if not self.path.is_file():
            return False
        with reported("read", self.path), self.path.open("rb") as file:
            return file.read(len(self._head)) == self._head

    def _set_aside_another(self) -> None:
        """A journal of another save, such as the one now in NAME.bak, goes where it belongs to that."""
        if self.path.is_file() and not self._follows_this_save():
            self.path.replace(self.path.with_suffix(".bak.journal"))


def _with_checksum(text: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _line(step: Step) -> _Line:
    def raw(columns: Columns | None) -> dict[str, msgspec.Raw] | None:
        return (
            None
            if columns is None
            else {name: msgspec.Raw(text) for name, text in encode_columns(columns, _LONGEST_LIST)}
        )

    patches = [
        _Patch(
            patch.table,
            msgspec.Raw(encode_ids(patch.ids, _LONGEST_LIST)),
            raw(patch.before),
            raw(patch.after),
        )
        for patch in step.edit.patches
    ]
    return _Line(
        step.edit.name, patches, plain_field(step.before), plain_field(step.after), step.erased, step.painted
    )


def _step(line: _Line) -> Step:
    tables, patches = Lineage().tables, []
    for patch in line.patches:
        table, ids = tables[patch.table], decode_ids(patch.ids)
        before, after = (
            None if raw is None else dict(decode_columns(table, raw, len(ids)))
            for raw in (patch.before, patch.after)
        )
        patches.append(Patch(patch.table, ids, before, after))
    old, new = (
        {name: field_from(name, plain) for name, plain in side.items()} for side in (line.before, line.after)
    )
    return Step(Edit(line.name, patches), old, new, line.erased, line.painted)
