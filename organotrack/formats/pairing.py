"""Pairing two sets of spots one to one."""

from collections.abc import Iterator

import numpy as np

_PAIRS_AT_ONCE = 1000


def closest_pairs(
    row: np.ndarray, column: np.ndarray, distance: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Choose among candidate pairs, at distances from 0 to 1; a row left alone costs a little over 1."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

    if not len(row):
        return
    # The solver's time grows with the square of its rows, so it gets a few separate clusters at a time.
    node = column + row.max() + 1
    graph = csr_array((np.ones(len(row)), (row, node)), shape=(node.max() + 1,) * 2)
    cluster = connected_components(graph, directed=False)[1][row]
    batch = (np.cumsum(np.bincount(cluster)) // _PAIRS_AT_ONCE)[cluster]
    order = np.argsort(batch, kind="stable")
    for part in np.split(order, np.flatnonzero(np.diff(batch[order])) + 1):
        rows, i = np.unique(row[part], return_inverse=True)
        columns, j = np.unique(column[part], return_inverse=True)
        each = np.arange(len(rows))
        costs = 1 + np.append(distance[part], np.full(len(rows), 1.001))  # the solver takes no cost of 0
        i, j = min_weight_full_bipartite_matching(
            csr_array((costs, (np.append(i, each), np.append(j, len(columns) + each))))
        )
        yield rows[i[j < len(columns)]], columns[j[j < len(columns)]]
