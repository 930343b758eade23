"""Columns of arrays in which a row's number is its id."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from organotrack.errors import UserError

MAX_ID = 100_000_000
"""Ids of spots and links stay below this."""

Columns = dict[str, np.ndarray]


class Column(NamedTuple):
    dtype: Any
    default: float | str = 0
    width: int = 0
    """The number of values in a row; 0 for a plain number."""
    optional: bool = False
    """Whether a file may leave it out."""


def as_ids(ids: ArrayLike) -> np.ndarray:
    return np.asarray(ids, dtype=np.int64).reshape(-1)


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The concatenation of `range(start, start + count)` for each pair."""
    ends = np.cumsum(counts)
    return np.repeat(starts - (ends - counts), counts) + np.arange(ends[-1] if len(ends) else 0)


class Table:
    """Each column is an attribute, indexed by id. A removed row stays as a hole and its id is not reused.

    Columns may be longer than the ids in use and are replaced when the table grows: read them through
    the table each time, and only at ids that are `alive`.
    """

    NAME: ClassVar[str]
    COLUMNS: ClassVar[dict[str, Column]]
    KEYS: ClassVar[tuple[str, ...]] = ()
    """Columns that `having` can search. They never change once a row is added."""
    OPTIONAL: ClassVar[bool] = False
    """Whether a file may leave it out."""

    def __init__(self) -> None:
        self.next_id = 0
        self.alive = np.zeros(0, bool)
        for name, column in self.COLUMNS.items():
            setattr(self, name, _zeros(column, 0))
        self._count = 0
        self._indexes: dict[str, _Index] = {}

    def __len__(self) -> int:
        return self._count

    def __contains__(self, id_: int) -> bool:
        return 0 <= id_ < self.next_id and bool(self.alive[id_])

    def ids(self) -> np.ndarray:
        """All ids in use, ascending."""
        return np.flatnonzero(self.alive[: self.next_id])

    def new_ids(self, count: int) -> np.ndarray:
        return np.arange(self.next_id, self.next_id + count)

    def having(self, key: str, values: ArrayLike) -> np.ndarray:
        """The ids whose `key` is one of the distinct `values`, at a cost that follows the answer's size."""
        if key not in self._indexes:
            self._indexes[key] = _Index(self.ids(), getattr(self, key))
        found = self._indexes[key].find(as_ids(values), getattr(self, key))
        return found[self.alive[found]]

    def get(self, ids: ArrayLike, names: Iterable[str] | None = None) -> Columns:
        rows = as_ids(ids)
        return {name: getattr(self, name)[rows] for name in (self.COLUMNS if names is None else names)}

    def conform(self, count: int, values: Mapping[str, Any], complete: bool = False) -> Columns:
        """`values` as arrays of `count` rows and the columns' types; with `complete`, defaults for the rest."""
        defaults = {name: column.default for name, column in self.COLUMNS.items()} if complete else {}
        result = {}
        for name, value in {**defaults, **values}.items():
            result[name] = _zeros(self.COLUMNS[name], count)
            if count:
                result[name][...] = value
        return result

    def add(self, ids: ArrayLike, **values: Any) -> np.ndarray:
        """Add rows outside any edit. This is for building a lineage; an open project is changed by patches."""
        rows = as_ids(ids)
        self.reserve(int(rows.max(initial=-1)) + 1)
        self.alive[rows] = True
        self._count += len(rows)
        if len(rows):
            for name, column in self.COLUMNS.items():
                getattr(self, name)[rows] = values.pop(name, column.default)
            if values:
                raise KeyError(f"{self.NAME} have no column {next(iter(values))}")
        self._indexes = {key: index for key, index in self._indexes.items() if index.take(rows)}
        return rows

    def remove(self, ids: np.ndarray) -> None:
        self.alive[ids] = False
        self._count -= len(ids)

    def reserve(self, next_id: int) -> None:
        """Count all ids below `next_id` as given out."""
        if next_id > MAX_ID:
            raise UserError(f"A project holds at most {MAX_ID:,} {self.NAME}; track fewer frames or a crop.")
        if next_id > len(self.alive):
            capacity = next_id + next_id // 4 + 64  # untouched zeros take no memory
            for name, column in {"alive": Column(bool), **self.COLUMNS}.items():
                grown = _zeros(column, capacity)
                grown[: self.next_id] = getattr(self, name)[: self.next_id]
                setattr(self, name, grown)
        self.next_id = max(self.next_id, next_id)


def _zeros(column: Column, count: int) -> np.ndarray:
    return np.zeros((count, column.width) if column.width else count, column.dtype)


class _Index:
    """Ids sorted by a key, plus a short unsorted list of those added since."""

    _MOST_RECENT = 4096

    def __init__(self, ids: np.ndarray, column: np.ndarray) -> None:
        keys = column[ids]
        order = np.argsort(keys, kind="stable")
        self._ids = ids[order].astype(np.int32)
        self._keys = keys[order]
        self._sorted = np.zeros(int(ids.max(initial=-1)) + 1, bool)
        self._sorted[ids] = True
        self._recent = np.zeros(0, np.int64)

    def take(self, ids: np.ndarray) -> bool:
        """Note added ids; False if there are now so many that the index should be built again."""
        old = ids[ids < len(self._sorted)]
        unknown = np.concatenate([old[~self._sorted[old]], ids[ids >= len(self._sorted)]])
        if len(unknown) + len(self._recent) > self._MOST_RECENT:
            return False
        self._recent = np.union1d(self._recent, unknown)
        return True

    def find(self, values: np.ndarray, column: np.ndarray) -> np.ndarray:
        wanted = values.astype(self._keys.dtype)  # another type would make NumPy convert every key
        if len(wanted) == 1:  # walking along a track asks this thousands of times
            found = self._ids[
                self._keys.searchsorted(wanted[0]) : self._keys.searchsorted(wanted[0], "right")
            ]
            return np.concatenate([found, self._recent[column[self._recent] == wanted[0]]])
        starts = self._keys.searchsorted(wanted)
        found = self._ids[ranges(starts, self._keys.searchsorted(wanted, "right") - starts)].astype(np.int64)
        if len(self._recent):
            return np.concatenate([found, self._recent[np.isin(column[self._recent], wanted)]])
        return found


class SpotArrays:
    """A base for state that is derived from a lineage and kept in arrays indexed by spot id."""

    def grow(self, size: int) -> None:
        """Lengthen every array attribute to at least `size`, with zeros."""
        for name, array in list(vars(self).items()):
            if isinstance(array, np.ndarray) and len(array) < size:
                grown = np.zeros(size + size // 4, array.dtype)
                grown[: len(array)] = array
                setattr(self, name, grown)
