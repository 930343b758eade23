"""Columns of a table as JSON, for projects and journals alike."""

from collections.abc import Iterator, Mapping

import msgspec
import numpy as np
import orjson

from organotrack.lineage.table import MAX_ID, Columns, Table

PARTS = {
    "position": ("z", "y", "x"),
    "covariance": ("cov_zz", "cov_zy", "cov_zx", "cov_yy", "cov_yx", "cov_xx"),
    "daughters": ("daughter_1", "daughter_2"),
}
RawColumns = Mapping[str, msgspec.Raw]
_JSON_TYPES = {"f": list[float | None] | float | None, "T": list[str]}


def encode_array(values: np.ndarray) -> bytes:
    """Each number in the fewest digits that give it back exactly; NaN as null."""
    return orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)


def encode_columns(columns: Columns) -> Iterator[tuple[str, bytes]]:
    """Each plain column's name and JSON. One value stands for a column in which all are the same."""
    for name, array in columns.items():
        if array.dtype.kind == "T":
            yield name, msgspec.json.encode(array.tolist())
            continue
        for part, values in zip(PARTS.get(name, (name,)), array.reshape(len(array), -1).T, strict=True):
            same = np.isnan(values).all() if np.isnan(values[0]) else (values == values[0]).all()
            yield part, encode_array(values[:1])[1:-1] if same else encode_array(values)


def decode_ids(raw: msgspec.Raw) -> np.ndarray:
    ids = np.array(msgspec.json.decode(raw, type=list[int]), np.int64)
    if len(ids) and not 0 <= ids.min() <= ids.max() < MAX_ID:
        raise ValueError("an id is out of range")
    return ids


def decode_columns(table: Table, raw: RawColumns, count: int) -> Iterator[tuple[str, np.ndarray]]:
    """The table's columns that `raw` holds. Raises ValueError, KeyError or OverflowError for a damaged one."""
    for name, column in table.COLUMNS.items():
        parts = PARTS.get(name, (name,))
        if parts[0] not in raw:
            continue
        array: np.ndarray = np.empty((count, len(parts)), column.dtype)
        for index, part in enumerate(parts):
            values = msgspec.json.decode(raw[part], type=_JSON_TYPES.get(array.dtype.kind, list[int] | int))
            if not isinstance(values, list):
                array[:, index] = values
            elif len(values) == count:
                array[:, index] = (
                    values if array.dtype.kind == "T" else np.fromiter(values, array.dtype, count)
                )
            else:
                raise ValueError(f"the column '{part}' of the {table.NAME} has the wrong length")
        yield name, array if column.width else array[:, 0]
