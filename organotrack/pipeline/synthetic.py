"""Simulated movies on disk, and the demo."""

from pathlib import Path

from organotrack.errors import UserError
from organotrack.formats.registry import export_project
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.track import track_path
from organotrack.progress import Progress
from organotrack.project.document import Source
from organotrack.project.store import save_project
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import DEMO, Organoid, simulate_organoid
from organotrack.simulate.output import truth_project, write_movie
from organotrack.simulate.simulation import Simulation

DEMO_PROJECT = "demo.json"


def write_simulation(folder: Path, scene: str, options: dict, progress: Progress) -> None:
    given = {name: value for name, value in options.items() if value is not None}
    if scene not in ("organoid", "dish"):
        raise UserError(f"There is no scene named '{scene}'; choose organoid or dish.")
    _write(
        simulate_dish(Dish(**given)) if scene == "dish" else simulate_organoid(Organoid(**given)),
        folder,
        progress,
    )


def write_demo(folder: Path, progress: Progress) -> str:
    _write(simulate_organoid(DEMO), folder, progress)
    project = track_path(folder / "movie", TrackOptions(), progress)
    save_project(project, folder / DEMO_PROJECT)
    export_project(project, "ctc", folder / "ctc", progress)
    return DEMO_PROJECT


def _write(simulation: Simulation, folder: Path, progress: Progress) -> None:
    (folder / "movie").mkdir()
    write_movie(simulation, folder / "movie", progress)
    truth = truth_project(simulation, progress)
    truth.source = Source(folder / "movie")
    save_project(truth, folder / "truth.json")
    export_project(truth, "csv", folder / "truth.csv", progress)
