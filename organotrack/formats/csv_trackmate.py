"""The links of TrackMate's branching tracks: its table of spots gives a whole tree one number."""

import re
from pathlib import Path

import numpy as np

from organotrack.formats.common import groups
from organotrack.formats.csv_columns import bare
from organotrack.formats.pairing import closest_pairs
from organotrack.formats.sheet import Sheet
from organotrack.lineage.keys import find_keys

_ENDS = ("spotsourceid", "spottargetid")
_NEIGHBOURS = 6
_LONGEST_GAP = 3


def branching_links(
    path: Path, ids: np.ndarray | None, tree: np.ndarray, t: np.ndarray, place: np.ndarray, notes: list[str]
) -> np.ndarray:
    """The rows at which links begin and end, for the rows whose `tree` is not -1."""
    for table in _edge_tables(path) if ids is not None else ():
        sheet = Sheet(table, _choose, ())
        if not sheet.header or ids is None:
            continue
        ends = np.stack([np.nan_to_num(sheet.numbers[name], nan=-1).clip(-1, 2**53) for name in _ENDS])
        rows = find_keys(ids, ends.astype(np.int64))
        rows = rows[:, (rows >= 0).all(axis=0) & (tree[rows] >= 0).any(axis=0)]
        # Another movie's table may use the same ids.
        if (tree[rows[0]] == tree[rows[1]]).all() and len(np.unique(rows)) == (tree >= 0).sum():
            notes.append(f"The links of branching tracks are read from {table.name}.")
            rows = rows[:, t[rows[0]] != t[rows[1]]]
            return np.unique(np.where(t[rows[0]] < t[rows[1]], rows, rows[::-1]), axis=1)
    notes.append(
        f"The column TRACK_ID does not say how branching tracks ({len(np.unique(tree[tree >= 0])):,}) run, so "
        "within each the nearest spots are linked; for TrackMate's own links, put its table of edges beside "
        "this one, or import its XML file."
    )
    return _nearest_links(tree, t, place)


def _edge_tables(path: Path) -> list[Path]:
    """The tables beside it that may be TrackMate's of edges, the one of like name first."""
    twin = re.sub(r"(all_?)?spots?", "edges", path.name.lower())
    named = [
        entry
        for entry in path.absolute().parent.iterdir()
        if re.fullmatch(r"(?!\.).*(edge|link).*\.(csv|tsv|txt)", entry.name.lower())
        and entry.name != path.name
    ]
    return sorted(filter(Path.is_file, named), key=lambda entry: (entry.name.lower() != twin, entry.name))[:3]


def _choose(header: list[str]) -> dict[str, int] | None:
    titles = [bare(cell) for cell in header]
    return {name: titles.index(name) for name in _ENDS} if set(_ENDS) <= set(titles) else None


def _nearest_links(tree: np.ndarray, t: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Each spot continues a loose end of its tree, one to one; those left over are daughters of the nearest."""
    from scipy.spatial import KDTree

    rows = np.flatnonzero(tree >= 0)
    rows = rows[np.argsort(t[rows], kind="stable")]
    number = np.unique(tree, return_inverse=True)[1]
    span = 2 * float(np.ptp(place[rows], axis=0).sum()) + 1
    point = np.column_stack([place, number * 2 * span])  # other trees lie out of reach
    latest, loose, links = np.zeros(number.max() + 1, int), rows[:0], [np.zeros((2, 0), int)]
    for frame, part in groups(t[rows]):
        spots = rows[part]
        if len(loose):
            distance, found = KDTree(point[loose]).query(point[spots], _NEIGHBOURS, distance_upper_bound=span)
            row, column = np.nonzero(np.isfinite(distance))[0], found[np.isfinite(distance)]
            cost = distance[np.isfinite(distance)] * (frame - t[loose[column]])
            parent = np.where(np.isfinite(distance[:, 0]), found[:, 0], -1)
            for chosen, ends in closest_pairs(row, column, cost / (cost.max(initial=0) + 1e-9)):
                parent[chosen] = ends
            links.append(np.stack([loose[parent[parent >= 0]], spots[parent >= 0]]))
        latest[number[spots]] = frame
        loose = loose[~np.isin(loose, links[-1][0]) & (t[loose] > latest[number[loose]] - _LONGEST_GAP)]
        loose = np.append(loose, spots)
    return np.concatenate(links, axis=1)
