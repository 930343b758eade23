"""Tables of measurements as CSV."""

import csv
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from organotrack.analysis.tables import NONE_AS_MINUS_ONE
from organotrack.formats.csv_remarks import text_cell
from organotrack.formats.csv_write import Column, numbers
from organotrack.progress import Progress, silent

_ROWS_AT_ONCE = 20_000


def write_table(frame: pd.DataFrame, file: BinaryIO, progress: Progress = silent) -> None:
    """The index comes first. What is unknown is an empty cell."""
    frame = frame.reset_index()
    columns = [_cells(frame[name]) for name in frame]
    names = [str(name) for name in frame]
    file.write(b",".join(name.encode() if name.isidentifier() else text_cell(name) for name in names) + b"\n")
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        progress("Writing a table", start, len(frame))
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(frame)))
        file.write(b"\n".join(map(b",".join, zip(*(cells(rows) for cells in columns), strict=True))) + b"\n")


def join_tables(parts: Sequence[Path], path: Path) -> None:
    """One beneath the other, with the columns of all."""
    headers = []
    for part in parts:
        with part.open(encoding="utf-8", newline="") as file:
            headers.append(next(csv.reader(file)))
    names = list(dict.fromkeys(name for header in headers for name in header))
    with path.open("w", encoding="utf-8", newline="") as joined:
        writer = csv.DictWriter(joined, names, lineterminator="\n")
        writer.writeheader()
        for part, header in zip(parts, headers, strict=True):
            with part.open(encoding="utf-8", newline="") as file:
                next(csv.reader(file))
                if header == names:
                    shutil.copyfileobj(file, joined)
                else:
                    writer.writerows(csv.DictReader(file, header))


def _cells(column: pd.Series) -> Column:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        values = column.to_numpy()
        if values.dtype.kind != "i" or column.name in NONE_AS_MINUS_ONE or values.min(initial=0) >= 0:
            return numbers(values, two_decimals=column.name in ("z", "y", "x"))
    is_number = column.dtype.kind in "iuf"
    codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
    cells = np.array([*(text.encode() if is_number else text_cell(text) for text in distinct), b""], object)
    return lambda rows: cells[codes[rows]].tolist()
