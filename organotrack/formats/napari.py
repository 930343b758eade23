"""A lineage as napari's tracks layer takes it."""

from typing import Any

import numpy as np

from organotrack.formats.common import is_flat
from organotrack.lineage.tracks import find_tracks
from organotrack.project.document import Project


def tracks_layer(project: Project) -> dict[str, Any]:
    """`data` has rows of track, t, (z,) y, x in pixels; `graph` gives each track's parents."""
    lineage, tracks = project.lineage, find_tracks(project.lineage)
    spots, ids, axes = lineage.spots, lineage.spots.ids(), slice(int(is_flat(project)), 3)
    ids = ids[np.lexsort((spots.t[ids], tracks.of_spot[ids]))]
    track, graph = tracks.of_spot[ids], dict[int, list[int]]()
    links, rows = lineage.links, lineage.links_to(tracks.first)
    for parent, child in tracks.of_spot[np.c_[links.source[rows], links.target[rows]]].tolist():
        graph.setdefault(child, []).append(parent)
    return {
        "data": np.c_[track, spots.t[ids], spots.position[ids, axes]],
        "graph": graph,
        "features": {"spot": ids, "lineage": tracks.tree[track]},
        "scale": (1.0, *project.calibration.spacing[axes].tolist()),
    }
