"""The edits since the last save, a line each, so that a crash loses none."""

import os
import zlib
from pathlib import Path
from typing import Any

import msgspec

from organotrack.files import reported
from organotrack.lineage.edits import Edit, Patch
from organotrack.lineage.graph import Lineage
from organotrack.lineage.table import Columns
from organotrack.project.columns import decode_columns, decode_ids, encode_columns, encode_ids
from organotrack.project.masks import Stroke
from organotrack.project.step import Step, field_from, plain_field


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


def journal_path(project_path: Path) -> Path:
    return project_path.with_name(project_path.name + ".journal")


class Journal:
    """Its first line is the fingerprint of the save that it follows; each other line has its own checksum."""

    def __init__(self, project_path: Path, fingerprint: str) -> None:
        self.path = journal_path(project_path)
        self._head = f"organotrack journal 1 {fingerprint}\n".encode()
        self._good_bytes = 0
        self._waiting: list[bytes] = []

    def read(self) -> list[Step]:
        """The steps up to the first line that a crash left unfinished; none if it follows another save."""
        if not self._follows_this_save():
            return []
        steps, self._good_bytes = [], len(self._head)
        with reported("read", self.path), self.path.open("rb") as file:
            file.seek(len(self._head))
            for line in file:
                if line != _with_checksum(line[9:-1]):
                    break
                steps.append(_step(msgspec.json.decode(line[9:], type=_Line)))
                self._good_bytes += len(line)
        return steps

    def append(self, step: Step) -> None:
        """If the disk refuses, this raises `UserError`, and the step is written along with the next."""
        self._waiting.append(_with_checksum(msgspec.json.encode(_line(step))))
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
            None if columns is None else {name: msgspec.Raw(text) for name, text in encode_columns(columns)}
        )

    patches = [
        _Patch(patch.table, msgspec.Raw(encode_ids(patch.ids)), raw(patch.before), raw(patch.after))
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
