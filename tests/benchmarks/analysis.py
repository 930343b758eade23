"""The tables and searches at a million spots, and how well the searches find planted cells."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from organotrack.api.analysis import report, search, tables
from organotrack.lineage.graph import Lineage
from organotrack.movie.calibration import Calibration
from organotrack.project.document import Project
from tests.benchmarks.figures import Figure, timed
from tests.planted import linked, planted_dish, scores

CASES = {"3D, 2,000 x 500": (2000, 500, (120, 120, 120)), "2D, 20,000 x 50": (20_000, 50, (0, 1950, 2660))}


def run():
    yield from speed()
    yield from rare_cells()


def million(cells, frames, extent_um):
    """Cells that wander on a drifting stage; in each frame one in a hundred divides, and as many are lost."""
    rng, deep = np.random.default_rng(0), np.array(extent_um) > 0
    places, parents = [rng.random((cells, 3)) * extent_um], [np.full(cells, -1)]
    for t in range(1, frames):
        before = np.arange(cells)
        mothers, lost = rng.choice(cells, (2, cells // 100), replace=False)
        before[lost] = mothers
        places.append(places[-1][before] + rng.normal(0.1, 0.7, (cells, 3)) * deep)
        parents.append(before + (t - 1) * cells)
    t, volume = np.arange(frames).repeat(cells), rng.uniform(100, 200, cells * frames)
    lineage = Lineage.from_parents(
        t, np.concatenate(places) / 0.65, np.concatenate(parents), volume_px=volume
    )
    lineage.links.probability[:] = 0.999
    offsets = (np.arange(frames)[:, None] * deep * 0.1 / 0.65).astype(np.float32)
    return Project(lineage, Calibration((0.65, 0.65, 0.65), 10), offsets=offsets)


def speed():
    report(million(20, 5, (0, 50, 50)), Path((scratch := TemporaryDirectory()).name, "imports"))
    for name, case in CASES.items():
        project = million(*case)
        with timed() as all_:
            measured = tables(project)
            columns = sum(
                each.shape[1] for each in (measured.spots, measured.tracks, measured.lineages, measured.msd)
            )
        yield Figure(
            f"{name}: all tables", all_.seconds, "s", at_most=3, note=f"{columns} columns, without images"
        )
        filters = {
            "walkers": True,
            "ratio": 0.3,
            "divisions": (1, None),
            "where": {"speed_um_per_min": (0.05, None)},
        }
        for what, given in (
            ("a query and its pick list", measured),
            ("the same from a bare project", project),
        ):
            with timed() as query:
                picks = search(given, **filters).pick_list()
            yield Figure(f"{name}: {what}", query.seconds, "s", at_most=1, note=f"{len(picks):,} cells")
    with timed() as writing, scratch:
        report(project, Path(scratch.name, "report"))
    yield Figure(f"{name}: the report", writing.seconds, "s")


def rare_cells():
    simulation = planted_dish(10_000, seed=0)
    truth = Project(simulation.truth, simulation.calibration, shape=simulation.movie.shape)
    on_truth = scores(simulation, tables(truth))
    for name, (precision, recall, count, of_all) in scores(simulation, tables(linked(simulation))).items():
        yield Figure(f"10,000 cells, {name}: precision", precision, at_least=0.95)
        note = f"of {count}" + f" that stay in view and alive; {of_all:.2f} of all" * int(of_all != recall)
        yield Figure(f"10,000 cells, {name}: recall", recall, at_least=0.95, note=note)
        yield Figure(f"10,000 cells, {name}: recall on the true links", on_truth[name][1])
