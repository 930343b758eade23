"""The main job through the commands, start-up included: track a real movie and export it."""

import contextlib
import io
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import organotrack
from tests.benchmarks.figures import Figure, data_folder, timed
from tests.truth import BUDDING_VOXEL_UM, centre_f1, read_mamut


def seconds(*arguments):
    with timed() as timing:
        subprocess.run(
            [sys.executable, "-m", "organotrack", *map(str, arguments)], check=True, capture_output=True
        )
    return timing.seconds


def is_valid(folder):
    from ctc_metrics.scripts.validate import validate_sequence

    with contextlib.redirect_stdout(io.StringIO()):
        return validate_sequence(str(folder), threads=1)["Valid"]


def real_organoid(scratch):
    folder = data_folder() / "organoid-budding"
    truth = read_mamut(folder / "mamut_deconv.xml")
    for version, least_f1, most_seconds in (("Denoised", 0.95, 15), ("Deconv", None, None)):
        name, path = f"organoid-budding, {version}", scratch / f"{version}.json"
        time = seconds(
            "track",
            folder / f"Channel1-{version}",
            "--voxel-size",
            "2,0.26,0.26",
            "--interval",
            10,
            "-o",
            path,
        )
        yield Figure(f"{name}: track", time, "s", at_most=most_seconds)
        spots = organotrack.load(path).lineage.spots
        found = spots.get(spots.ids())
        f1 = centre_f1(found["t"], found["position"] * BUDDING_VOXEL_UM, truth.t, truth.position_um)
        yield Figure(f"{name}: F1 within 5 µm", f1, at_least=least_f1)
        yield Figure(
            f"{name}: export to CTC", seconds("export", path, "--format", "ctc", "-o", scratch / version), "s"
        )
        yield Figure(f"{name}: py-ctcmetrics finds it valid", is_valid(scratch / version), at_least=1)


def large_dish(scratch):
    organotrack.simulate(scratch / "dish", scene="dish", cells=20_000, frames=10, seed=1)
    path, name = scratch / "dish.json", "20,000 cells x 10 frames of 4096 x 3000"
    yield Figure(f"{name}: track", seconds("track", scratch / "dish" / "movie", "-o", path), "s")
    yield Figure(f"{name}: check to CSV", seconds("check", path, "-o", scratch / "warnings.csv"), "s")
    yield Figure(
        f"{name}: export to CTC", seconds("export", path, "--format", "ctc", "-o", scratch / "ctc"), "s"
    )


def run():
    with TemporaryDirectory() as folder:
        yield Figure(
            "demo, without the window", seconds("demo", "--no-window", "-o", Path(folder, "demo")), "s"
        )
        yield from large_dish(Path(folder))
        yield from real_organoid(Path(folder))
