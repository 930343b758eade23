"""The elements of a TrackMate file, read as a stream into columns."""

from collections.abc import Collection
from operator import itemgetter
from pathlib import Path
from xml.parsers import expat

import numpy as np

from organotrack.errors import UserError
from organotrack.files import reported
from organotrack.formats.reading import require_count
from organotrack.formats.sheet import plain_numbers
from organotrack.progress import Progress

MAX_DEPTH = 32
MAX_ELEMENT_BYTES = 2**25
_CHUNK_BYTES = 2**17
_MOST_FEATURES = 200
_ROOTS = {
    "SpimData": "describes a BigDataViewer movie and holds no tracks; give it as the movie (--movie)",
    "Tracks": "is TrackMate's short export, which has no divisions; use the Save button in TrackMate instead",
}

Attributes = dict[str, str]


class Rows:
    """The attributes of many like elements. Those that `wanted` names, or begin as it says, become numbers."""

    def __init__(self, wanted: Collection[str], prefix: str) -> None:
        self.pending: list[Attributes] = []
        self.seen: dict[str, None] = {}
        self.names: dict[int, str] = {}
        """By row, the names that are not automatic."""
        self._wanted, self._prefix, self._done = wanted, prefix, 0
        self._parts: dict[str, list[tuple[int, np.ndarray]]] = {}

    def __len__(self) -> int:
        return self._done + len(self.pending)

    def flush(self, path: Path) -> None:
        batch = self.pending
        if not batch:
            return
        keys = dict.fromkeys([*batch[0], *sorted(set().union(*batch))])
        self.seen |= keys
        for key in keys:
            if key == "name":
                names = enumerate((row.get(key, "") for row in batch), self._done)
                self.names |= {n: name for n, name in names if not (name[:2] == "ID" and name[2:].isdigit())}
            elif key in self._wanted or key.startswith(self._prefix):
                if len(self._parts) > _MOST_FEATURES:
                    raise UserError(
                        f"{path} has more features named {self._prefix}… than OrganoTrack writes."
                    )
                self._parts.setdefault(key, []).append((self._done, _numbers(path, batch, key)))
        self._done += len(batch)
        batch.clear()

    def columns(self) -> dict[str, np.ndarray]:
        """NaN where an element lacks the attribute."""
        result = {}
        for key in list(self._parts):
            result[key] = np.full(len(self), np.nan)
            for start, values in self._parts.pop(key):
                result[key][start : start + len(values)] = values
        return result


def _numbers(path: Path, batch: list[Attributes], key: str) -> np.ndarray:
    try:
        cells = list(map(itemgetter(key), batch))
    except KeyError:
        cells = [row.get(key, "") for row in batch]
    try:
        return plain_numbers(cells)
    except ValueError as error:
        raise UserError(f"In {path}, a {key} is not a number ({str(error)[-40:].split(': ')[-1]}).") from None


class Document:
    """No entity is expanded: a file that could declare any is refused."""

    def __init__(self, path: Path, spots: Rows, edges: Rows, progress: Progress) -> None:
        self.spots, self.edges = spots, edges
        self.tracks: list[tuple[int, str, str]] = []
        """The first edge, the id and the name of each."""
        self.shown: set[str] | None = None
        """The ids of the tracks that are not hidden, if the file lists them."""
        self.titles: Attributes = {}
        self.single: dict[str, Attributes] = {}
        """The attributes of the Model and of the ImageData."""
        self._path = path
        try:
            self._parse(progress)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise UserError(f"{path} is damaged or cut short ({error}).") from error
        if "Model" not in self.single:
            raise UserError(f"{path} holds TrackMate's settings but no spots; save it again after tracking.")

    def _parse(self, progress: Progress) -> None:
        path, parser, depth, started = self._path, expat.ParserCreate(), 0, 0
        add_spot, add_edge = self.spots.pending.append, self.edges.pending.append

        def start(name: str, attributes: Attributes) -> None:
            nonlocal depth, started
            depth, started = depth + 1, True
            if name == "Spot" and depth == 5:
                add_spot(attributes)
            elif name == "Edge" and depth == 5:
                add_edge(attributes)
            else:
                self._other(name, attributes, depth)

        def end(_: str) -> None:
            nonlocal depth
            depth -= 1

        def doctype(*_: object) -> None:
            raise UserError(
                f"{path} has a DOCTYPE, which TrackMate never writes; its entities are not expanded."
            )

        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.StartDoctypeDeclHandler = doctype
        with reported("read", path), path.open("rb") as file:
            size, last_start = path.stat().st_size, 0
            while chunk := file.read(_CHUNK_BYTES):
                started = False
                parser.Parse(chunk)
                last_start = file.tell() if started else last_start
                if file.tell() - last_start > MAX_ELEMENT_BYTES:
                    raise UserError(f"{path} has an element of over {MAX_ELEMENT_BYTES // 2**20} MB.")
                for rows, things in ((self.spots, "spots"), (self.edges, "links")):
                    rows.flush(path)
                    require_count(path, len(rows), things)
                progress("Reading megabytes", file.tell() >> 20, size >> 20)
            parser.Parse(b"", True)
        self.spots.flush(path)
        self.edges.flush(path)

    def _other(self, name: str, attributes: Attributes, depth: int) -> None:
        if depth == 1 and name != "TrackMate":
            raise UserError(f"{self._path} {_ROOTS.get(name, 'is not a TrackMate or MaMuT file')}.")
        if depth > MAX_DEPTH:
            raise UserError(
                f"{self._path} nests its elements over {MAX_DEPTH} deep, as no TrackMate file does."
            )
        if name == "Track":
            self.tracks.append((len(self.edges), attributes.get("TRACK_ID", ""), attributes.get("name", "")))
        elif name == "FilteredTracks":
            self.shown = set()
        elif name == "TrackID" and self.shown is not None:
            self.shown.add(attributes.get("TRACK_ID", ""))
        elif name == "Feature":
            self.titles[attributes.get("feature", "")] = attributes.get("name", "")
        elif name == "AllSpots":
            require_count(self._path, float(attributes.get("nspots") or 0), "spots")
        elif name in ("Model", "ImageData"):
            self.single.setdefault(name, attributes)
