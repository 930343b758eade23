"""The user's tags and notes as cells of a table, and back."""

import re

import msgspec
import numpy as np

from organotrack.formats.sheet import Sheet
from organotrack.movie.names import listed
from organotrack.project.curation import MAX_NOTE_LENGTH, MAX_TAG_LENGTH, MAX_TAGS, tag_name
from organotrack.project.document import Project

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
"""A spreadsheet would run a cell that begins so, unless an apostrophe goes first."""


def tag_cells(project: Project, ids: np.ndarray) -> list[bytes]:
    sets, which = np.unique(project.lineage.spots.tags[ids], return_inverse=True)
    tags = project.curation.tags
    cells = [_cell("; ".join(tag.name for tag in tags if bits & tag.mask)) for bits in sets.tolist()]
    return np.array(cells, object)[which].tolist()


def note_cells(project: Project, ids: np.ndarray) -> list[bytes]:
    notes = project.lineage.notes.get(project.lineage.notes.having("spot", ids))
    cells = dict(zip(notes["spot"].tolist(), map(_cell, notes["text"].tolist()), strict=True))
    return [cells.get(spot, b"") for spot in ids.tolist()]


def read_remarks(sheet: Sheet, project: Project, ids: np.ndarray) -> None:
    """Give the spots, one for each row of the sheet, their tags and notes."""
    lineage = project.lineage
    if "tags" in sheet.texts:
        left_out: dict[str, None] = {}
        bits = {cell: _tag_bits(project, cell, left_out) for cell in dict.fromkeys(sheet.texts["tags"])}
        lineage.spots.tags[ids] = list(map(bits.__getitem__, sheet.texts["tags"]))
        if left_out:
            project.notes.append(
                f"A project has at most {MAX_TAGS} tags; left out: {listed(list(left_out))}."
            )
    rows = [row for row, cell in enumerate(sheet.texts.get("note", ())) if cell.strip()]
    texts = [_text(sheet.texts["note"][row]) for row in rows]
    for row, text in zip(rows, texts, strict=True):
        if len(text) > MAX_NOTE_LENGTH:
            raise sheet.refuse(row, f"has a note of over {MAX_NOTE_LENGTH:,} characters; shorten it")
    lineage.notes.add(lineage.notes.new_ids(len(rows)), spot=ids[rows], text=texts)


def _tag_bits(project: Project, cell: str, left_out: dict[str, None]) -> int:
    bits = 0
    for name in filter(None, (tag_name(part)[:MAX_TAG_LENGTH] for part in _text(cell).split(";"))):
        curation = project.curation
        if (tag := curation.find_tag(name)) is None:
            if (tag := curation.new_tag(name)) is None:
                left_out[repr(name)] = None
                continue
            project.curation = msgspec.structs.replace(curation, tags=(*curation.tags, tag))
        bits |= tag.mask
    return bits


def _cell(text: str) -> bytes:
    guarded = "'" * bool(_FORMULA.match(text)) + text
    return ('"' + guarded.replace('"', '""') + '"').encode() if text else b""


def _text(cell: str) -> str:
    text = cell.strip().replace("\0", "")
    return text.removeprefix("'") if _FORMULA.match(text) else text
