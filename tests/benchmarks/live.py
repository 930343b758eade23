"""Live tracking of 20,000 nuclei a frame that another process writes, and FACT's costs beside the default.

Three hundred frames would take a quarter of an hour. So the late run goes on with a project that holds the
early run's frames fourteen times over, and is given the same frames once more.
"""

import os
import re
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import psutil

import organotrack
from organotrack.lineage.graph import Lineage
from organotrack.movie.open import open_movie
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.track import detect_movie
from organotrack.pipeline.windows import link_movie
from organotrack.progress import silent
from organotrack.project.live import Frontier
from organotrack.project.masks import MaskStore
from organotrack.project.settings import Settings, changed
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.output import truth_project, write_movie
from tests.acquisition import agreement
from tests.benchmarks.cases import Case, embryo
from tests.benchmarks.figures import Figure
from tests.forests import quick_forest

CELLS, FRAMES, REPEATS, INTERVAL_S = 20_000, 20, 14, 2.5
READY = 2
"""So many frames are there before the clock starts, so that starting up is no part of any frame's time."""


@dataclass
class Run:
    delays: list = field(default_factory=list)
    """For each frame, the seconds from its file being closed to the project and the table holding it."""
    saved_s: float = 0
    cpu_s: float = 0
    """For a frame, in all processes."""
    own_mb: float = 0
    workers_mb: float = 0


def follow(store, folder, project, model, shift):
    for t, file in enumerate(sorted(store.iterdir())[:READY]):
        if not (target := folder / f"t{t + shift:03}.tif").exists():
            os.link(file, target)
    track = ["organotrack", "track", folder, "-o", project, "--watch", "--detector", model]
    write = ["tests.acquisition", store, folder, INTERVAL_S, READY, shift]
    run, shown, writer = Run(), {}, None
    with start(*track, "--frames", f":{shift + FRAMES}") as tracker:
        process = psutil.Process(tracker.pid)
        for line in tracker.stdout:
            if match := re.match(r"Frame (\d+):", line):
                shown[t := int(match[1]) - shift] = time.time()
                cpu_s = sum(sum(each.cpu_times()[:2]) for each in (process, *process.children()))
                if t == READY - 1:
                    writer, before = start(*write), cpu_s
                run.own_mb = process.memory_info().rss / 1e6
                run.workers_mb = max(
                    run.workers_mb, sum(c.memory_info().rss for c in process.children()) / 1e6
                )
    if tracker.returncode:
        raise RuntimeError("The live run failed.")
    for line in writer.communicate()[0].splitlines():
        t, closed = int(line.split()[0]) - shift, float(line.split()[1])
        run.delays.append(min(at for frame, at in shown.items() if frame >= t) - closed)
    run.saved_s, run.cpu_s = project.stat().st_mtime - closed, (cpu_s - before) / (FRAMES - READY)
    return run


def start(*arguments):
    return subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.PIPE, text=True)


def repeated(early, store, folder):
    """A project that has followed so many frames, and the first of the next repeat."""
    lineage, own, stop = Lineage(), early.lineage, REPEATS * FRAMES + 1
    for n in range(REPEATS):
        base = lineage.spots.next_id
        for name, table in own.tables.items():
            columns, longer = table.get(ids := table.ids()), lineage.tables[name]
            columns |= {
                key: columns[key] + base for key in {"source", "target", "mother", "daughters"} & {*columns}
            }
            longer.add(
                ids + longer.next_id,
                **columns | {key: columns[key] + n * FRAMES for key in {"t"} & {*columns}},
            )
    lineage.add_spots(**own.spots.get(own.in_frame(0)) | {"t": stop - 1})
    for t in range(stop):
        os.link(store / f"t{t % FRAMES:03}.tif", folder / f"t{t:03}.tif")
    state = {"stop": stop, "carried": stop, "head": stop - 1, "settled": Frontier(stop - 1, stop - 1)}
    return replace(
        early,
        lineage=lineage,
        source=replace(early.source, path=folder),
        shape=msgspec.structs.replace(early.shape, t=stop),
        frames=range(stop),
        offsets=early.offsets[np.arange(stop) % FRAMES],
        masks=MaskStore({t: early.masks.files[t % FRAMES] for t in range(stop)}),
        live=msgspec.structs.replace(early.live, **state, waiting=0, recent={}, ended=False),
    )


def columns_mb(lineage):
    """With the indexes by frame and by either end of a link, at nine bytes a row."""
    tables = lineage.tables.values()
    row_bytes = [
        1 + 9 * len(each.KEYS) + sum(c.nbytes for c in each.get(each.ids()[:1]).values()) for each in tables
    ]
    return sum(size * each.next_id for size, each in zip(row_bytes, tables, strict=True)) / 1e6


def figures_of(run, name):
    yield Figure(f"{name}: file closed to project updated, median", np.median(run.delays), "s", at_most=2)
    yield Figure(f"{name}: file closed to project updated, longest", max(run.delays), "s")
    yield Figure(f"{name}: CPU time a frame, all processes", run.cpu_s, "s")
    yield Figure(f"{name}: the last frame's table", run.delays[-1], "s", at_most=5)
    yield Figure(f"{name}: the saved project, after the last frame", run.saved_s, "s", at_most=20)


def live(scratch, model):
    store, folders = scratch / "store", [scratch / "early", scratch / "late"]
    for folder in (store, *folders):
        folder.mkdir()
    write_movie(simulate_dish(Dish(cells=CELLS, frames=FRAMES, seed=1)), store)
    first = follow(store, folders[0], scratch / "early.json", model, 0)
    yield from figures_of(first, f"frames {READY}-{FRAMES - 1}")
    early, offline = organotrack.load(scratch / "early.json"), organotrack.track(store, detector=str(model))
    yield Figure("links shared with an offline run", 100 * agreement(early, offline), "%", at_least=99.9)

    shift, long = REPEATS * FRAMES, repeated(early, store, folders[1])
    more_mb = columns_mb(long.lineage)
    organotrack.save(long, scratch / "late.json")
    del long, offline
    second = follow(store, folders[1], scratch / "late.json", model, shift)
    early_s, late_s = (np.median(each.delays[-8:]) for each in (first, second))  # with windows being settled
    yield from figures_of(second, f"frames {shift + READY}-{shift + FRAMES - 1}")
    yield Figure("late over early: median delay", late_s / early_s, "x", 1.2)
    yield Figure("late over early: the workers' memory", second.workers_mb / first.workers_mb, "x", 1.2)
    grown = second.own_mb - first.own_mb
    note = f"{grown:,.0f} MB over {more_mb:,.0f} MB"
    yield Figure(
        "growth of memory over the lineage's columns and indexes", grown / more_mb, "x", 1.1, note=note
    )


def costs(scratch, model):
    """On the same detections, against the truth."""
    simulation = simulate_dish(Dish(cells=1000, frames=30, seed=2))
    (folder := scratch / "costs").mkdir()
    write_movie(simulation, folder)
    organotrack.save(truth_project(simulation), truth := scratch / "truth.json")
    settings = changed(Settings(), "detect", detector=str(model))
    with closing(open_movie(folder)) as movie:
        organotrack.save(detect_movie(movie, TrackOptions(settings=settings)), scratch / "found.json")
        for name in ("learned", "fact"):
            project, began = organotrack.load(scratch / "found.json"), time.process_time()
            project.settings = changed(settings, "link", costs=name)
            link_movie(project, silent, movie.frame, drop_noise=True)
            yield Figure(f"1,000 cells x 30 frames, {name} costs: CPU time", time.process_time() - began, "s")
            scores = organotrack.score(project, truth)
            yield Figure(f"1,000 cells x 30 frames, {name} costs: link F1", scores.link_f1)
            yield Figure(f"1,000 cells x 30 frames, {name} costs: division F1", scores.division_f1)


def costs_on_points():
    for name, options in (("Pm08", {}), ("Pm08, jittered and damaged", {"jitter": 0.12, "damage": True})):
        case = Case(embryo("Pm08"), **options)
        for costs in ("learned", "fact"):
            score = case.score(case.ours(settings=changed(Settings(), "link", costs=costs)))
            note = f"division F1 {score['division_f1']}"
            yield Figure(f"{name}, {costs} costs: wrong links", score["wrong_links"], note=note)


def run():
    with TemporaryDirectory() as scratch:
        quick_forest().save(model := Path(scratch, "forest.model"))
        yield from costs(Path(scratch), model)
        yield from live(Path(scratch), model)
    yield from costs_on_points()
