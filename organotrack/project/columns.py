"""Columns of a table as JSON, for projects and journals alike."""

from collections.abc import Iterator, Mapping

import msgspec
import numpy as np
import orjson

from organotrack.lineage.table import MAX_ID, Columns, Table

LONGEST_LIST = 200_000
"""Parsing longer columns as text would take most of the time to open a project."""
PARTS = {
    "position": ("z", "y", "x"),
    "covariance": ("cov_zz", "cov_zy", "cov_zx", "cov_yy", "cov_yx", "cov_xx"),
    "daughters": ("daughter_1", "daughter_2"),
}
RawColumns = Mapping[str, msgspec.Raw]
_JSON_TYPES = {"f": list[float | None] | float | None | bytes, "T": list[str]}


def encode_array(values: np.ndarray, longest: int | None = None) -> bytes:
    """Each number in the fewest digits that give it back exactly, NaN as null; if many, their bytes in base64."""
    if len(values) > (longest or LONGEST_LIST):
        return msgspec.json.encode(values.astype(values.dtype.newbyteorder("<"), order="C").data)
    return orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)


def encode_ids(ids: np.ndarray, longest: int | None = None) -> bytes:
    return encode_array(ids.astype(np.int32), longest)


def encode_columns(columns: Columns, longest: int | None = None) -> Iterator[tuple[str, bytes]]:
    """Each plain column's name and JSON. One value stands for a column in which all are the same."""
    for name, array in columns.items():
        if array.dtype.kind == "T":
            yield name, msgspec.json.encode(array.tolist())
            continue
        for part, values in zip(PARTS.get(name, (name,)), array.reshape(len(array), -1).T, strict=True):
            same = np.isnan(values).all() if np.isnan(values[0]) else (values == values[0]).all()
            yield part, encode_array(values[:1])[1:-1] if same else encode_array(values, longest)


def decode_ids(raw: msgspec.Raw) -> np.ndarray:
    ids = _decode(raw, np.dtype(np.int32)).reshape(-1).astype(np.int64)
    if len(ids) and not 0 <= ids.min() <= ids.max() < MAX_ID:
        raise ValueError("an id is out of range")
    return ids


def decode_columns(table: Table, raw: RawColumns, count: int) -> Iterator[tuple[str, np.ndarray]]:
    """The table's columns that `raw` holds. Raises ValueError, KeyError or OverflowError for a damaged one."""
    for name, column in table.COLUMNS.items():
        parts = PARTS.get(name, (name,))
        if parts[0] not in raw:
            continue
        found = [_decode(raw[part], np.dtype(column.dtype)) for part in parts]
        for part, values in zip(parts, found, strict=True):
            if values.ndim and len(values) != count:
                raise ValueError(f"the column '{part}' of the {table.NAME} has the wrong length")
        found = [np.broadcast_to(values, count) for values in found]
        yield name, np.stack(found, axis=1) if column.width else found[0]


def _decode(raw: msgspec.Raw, dtype: np.dtype) -> np.ndarray:
    """A row of values, or a lone one."""
    values = msgspec.json.decode(raw, type=_JSON_TYPES.get(dtype.kind, list[int] | int | bytes))
    if isinstance(values, bytes):
        return np.frombuffer(values, dtype.newbyteorder("<"))
    return np.array(values, dtype)
