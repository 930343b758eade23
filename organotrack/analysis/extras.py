"""Columns that the user's scripts add to the tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from organotrack.analysis.tables import Tables

Level = Literal["spots", "tracks", "lineages"]


@dataclass(frozen=True)
class Measurement:
    name: str
    table: Level
    compute: Callable[[Tables], Any]
    """One value for each row of that table, or a Series with its index."""


_in_use: list[Measurement] = []


def use_measurements(measurements: Iterable[Measurement]) -> None:
    """All tables that are made from now on have these columns, in place of those given before."""
    _in_use[:] = measurements


def measurements_in_use() -> tuple[Measurement, ...]:
    return tuple(_in_use)
