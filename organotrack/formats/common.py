"""What several track formats share."""

from typing import NamedTuple

import numpy as np

from organotrack.lineage.graph import Lineage, State


class Chains(NamedTuple):
    """Rows are places in the arrays given to `chain_tracks`."""

    source: np.ndarray
    target: np.ndarray
    tracks: np.ndarray
    """The distinct track numbers, ascending."""
    first: np.ndarray
    """For each of `tracks`, its earliest row."""
    last: np.ndarray


def chain_tracks(track: np.ndarray, t: np.ndarray) -> Chains:
    """Link each row to the next in time that has the same track number."""
    order = np.lexsort((t, track))
    tracks, starts, counts = np.unique(track[order], return_index=True, return_counts=True)
    same = track[order[1:]] == track[order[:-1]]
    return Chains(order[:-1][same], order[1:][same], tracks, order[starts], order[starts + counts - 1])


def decisions_left_out(lineage: Lineage) -> list[str]:
    """A note on the user's decisions that only a project holds."""
    cuts = np.count_nonzero(lineage.links.state[lineage.links.ids()] == State.CUT)
    counts = {"links ruled out": cuts, "dismissed warnings": len(lineage.dismissals)}
    lost = " and ".join(f"{name} ({count:,})" for name, count in counts.items() if count)
    return [f"The record of {lost} stays in the project only."] if lost else []
