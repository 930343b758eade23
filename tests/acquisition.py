"""A stand-in for a microscope that writes frames, and the agreement of two runs."""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from organotrack.lineage.keys import pair_key


def record(file, folder, name=None, pause_s=0.0):
    """Copy a frame in two halves, as a camera's software writes it: under its final name from the start."""
    data = file.read_bytes()
    with (folder / (name or file.name)).open("wb") as copy:
        copy.write(data[: len(data) // 2])
        copy.flush()
        time.sleep(pause_s)
        copy.write(data[len(data) // 2 :])


def agreement(one, other):
    """The share of links that both projects have, between spots that lie within a pixel of each other."""
    lineages = one.lineage, other.lineage
    ids = [each.spots.ids() for each in lineages]
    points = [
        np.c_[10.0 * each.spots.t[rows], each.spots.position[rows]]
        for each, rows in zip(lineages, ids, strict=True)
    ]
    distance, nearest = KDTree(points[1]).query(points[0])
    twin = np.full(one.lineage.spots.next_id, other.lineage.spots.next_id)
    twin[ids[0][distance < 1]] = ids[1][nearest[distance < 1]]
    ours, theirs = (each.links.get(each.used_links()) for each in lineages)
    shared = np.isin(
        pair_key(theirs["source"], theirs["target"]), pair_key(twin[ours["source"]], twin[ours["target"]])
    )
    return shared.sum() / max(len(ours["source"]), len(theirs["source"]))


if (
    __name__ == "__main__"
):  # FROM TO SECONDS FIRST SHIFT: prints each frame's number and when its file was closed
    store, folder = map(Path, sys.argv[1:3])
    interval_s, first, shift, began = float(sys.argv[3]), int(sys.argv[4]), int(sys.argv[5]), time.time()
    for n, file in enumerate(sorted(store.iterdir())[first:]):
        time.sleep(max(began + n * interval_s - time.time(), 0))
        record(file, folder, f"t{first + n + shift:03}.tif", 0.1)
        print(first + n + shift, time.time(), flush=True)
