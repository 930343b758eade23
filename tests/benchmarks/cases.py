"""Linking cases, scored by `tools/lineage_score.py` beside the data folder, and peers run on them."""

import functools
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import organotrack
from organotrack.simulate.damage import Sightings
from tests.benchmarks.figures import Skipped, data_folder


@functools.cache
def scorer():
    path = data_folder().parent / "tools" / "lineage_score.py"
    if not path.exists():
        raise Skipped(f"the scorer {path} is missing")
    spec = importlib.util.spec_from_file_location("lineage_score", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def embryo(name):
    return scorer().read(data_folder() / "embryo-lineages" / f"{name}.csv")[1:]


def real_organoid():
    """E482, from OrganoidTracker's version 1 file, in µm. Of two parents, the first is kept."""
    file = json.loads((data_folder() / "formats" / "aut" / "E482-AZ-pos3.aut").read_text("utf-8"))
    places = {(int(t), *row[2::-1]) for t, rows in file["positions"].items() for row in rows}
    links = [
        sorted(
            tuple(link[end][key] for key in ("_time_point_number", "z", "y", "x"))
            for end in ("source", "target")
        )
        for link in file["links"]["links"]
    ]
    row = {place: index for index, place in enumerate(sorted(places.union(*links)))}
    parent = np.full(len(row), -1)
    for earlier, later in reversed(links):
        parent[row[later]] = row[earlier]
    table = np.array(list(row))
    return (
        table[:, 0].astype(int),
        table[:, 1:] * [file["image_resolution"][f"{axis}_um"] for axis in "zyx"],
        parent,
    )


class Case:
    """The files that the scorer's `case` command writes, in a temporary folder."""

    def __init__(self, lineage, every=1, jitter=0, damage=False):
        tool, (t, zyx, parent) = scorer(), lineage
        t = t - t.min()
        made = tool.jitter(*tool.keep(t // every, zyx, parent, t % every == 0), jitter)
        self._folder = TemporaryDirectory()
        self.folder = Path(self._folder.name)
        tool.write_case(self.folder / "case", *(tool.damage(*made) if damage else made))
        self.points, self.truth = self.folder / "case.points.csv", tool.read(self.folder / "case.truth.csv")

    def ours(self, **options):
        return organotrack.link(self.points, **options)

    def score(self, project):
        organotrack.export(project, self.folder / "ours.csv", "csv", overwrite=True)
        queue = project.check().queue.spot.tolist()
        return scorer().score(self.truth, scorer().read(self.folder / "ours.csv"), queue=queue)

    def link_outcomes(self, project):
        """For each link into a detected spot, its probability and whether it is wrong."""
        lineage, count = project.lineage, len(self.truth.t)
        seen = Sightings.of(lineage, np.ones(3)).keep(lineage.spots.ids() < count)
        result = scorer().Table(list(range(count)), seen.columns["t"], seen.columns["position"], seen.parent)
        true_row = scorer().match(self.truth, result, 0.1, np.ones(3))
        used = lineage.used_links()
        used = used[lineage.links.target[used] < count]
        target = lineage.links.target[used]
        return lineage.links.probability[used], true_row[seen.parent[target]] != self.truth.parent[
            true_row[target]
        ]

    def peer(self, name, cutoff, gaps):
        """The peer's score and seconds, or None where it is not installed."""
        if not has_peer(name):
            return None
        tool, result = data_folder().parent / "tools" / "peer_link.py", self.folder / "peer.csv"
        command = [peer_python(), tool, name, self.points, result, str(cutoff), *["--gaps"] * gaps]
        seconds = float(
            subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1]
        )
        return scorer().score(self.truth, scorer().read(result)), seconds


def peer_python():
    return os.environ.get("ORGANOTRACK_PEER_PYTHON", sys.executable)


@functools.cache
def has_peer(name):
    code = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{name}'))"
    return subprocess.run([peer_python(), "-c", code]).returncode == 0
