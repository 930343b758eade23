"""The warning queue as a table."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from organotrack.check.checker import Checker
from organotrack.check.kinds import Kind
from organotrack.check.messages import describe
from organotrack.files import atomic_file


class WarningRow(NamedTuple):
    spot_id: int
    t: int
    kind: str
    probability: float
    """The chance that the lineage is wrong there."""
    message: str


def warning_rows(checker: Checker) -> Iterator[WarningRow]:
    queue, t = checker.queue, checker.lineage.spots.t
    for spot, kind, probability in zip(
        queue.spot.tolist(), queue.kind.tolist(), queue.probability.tolist(), strict=True
    ):
        yield WarningRow(spot, int(t[spot]), Kind(kind).key, round(probability, 4), describe(checker, spot))


def write_warnings(rows: Iterable[WarningRow], path: Path) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([WarningRow._fields, *rows])
    with atomic_file(path) as file:
        file.write(text.getvalue().encode())
