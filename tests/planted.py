"""A simulated dish with rare cells planted in it, and how well the searches find them."""

import numpy as np

from organotrack.api.analysis import search, tables
from organotrack.lineage.graph import Lineage
from organotrack.pipeline.linking import link_project
from organotrack.project.document import Project
from organotrack.simulate.dish import Dish, simulate_dish

RARE = {"walkers": 0.02, "walker_persistence": 0.999, "fast": 0.01, "fast_cycle_h": 3, "three_way": 0.03}


def planted_dish(cells, seed):
    """8.5 hours in which a usual cell divides once at most, and a fast lineage three times or more."""
    return simulate_dish(Dish(cells=cells, frames=65, interval_min=8, divisions_per_day=1, seed=seed, **RARE))


def linked(simulation):
    """From the true nuclei, which keep their ids; the linker sees no link, mark or drift."""
    spots, lineage = simulation.truth.spots, Lineage()
    ids = spots.ids()
    lineage.add_spots(
        spots.t[ids], spots.position[ids], **spots.get(ids, ["volume_px", "intensity", "covariance"])
    )
    view = np.array([(0, 0, 0), simulation.movie.shape.zyx]) - 0.5
    project = Project(lineage, simulation.calibration, shape=simulation.movie.shape, view=view)
    link_project(project)
    return project


def scores(simulation, measured):
    """By search: its precision, its recall, the number to be found, and its recall of all that were planted.

    Walkers and fast lineages count by their true lineage. Those to be found are the ones whose cells all
    stay in view and alive from the first frame on, as the others may never show what they are.
    """
    truth = tables(Project(simulation.truth, simulation.calibration, shape=simulation.movie.shape))
    lineages, course = truth.lineages, truth.course
    lineage_of = np.append(course.lineage[course.tracks.of_spot], -1)
    watched = lineages.index[lineages["complete"] & (lineages["deaths"] == 0)]
    found = {}
    for name, trait, query in (
        ("walkers", "walker", {"walkers": True}),
        ("fast lineages", "fast", {"divisions": (3, None)}),
    ):
        planted, hits = np.unique(lineage_of[simulation.planted(trait)]), search(measured, **query)
        spots = [_detected(measured, spot, len(simulation.truth.spots)) for spot in hits.spots]
        found[name] = _score(np.unique(lineage_of[spots]), planted, np.intersect1d(planted, watched))
    mothers = course.tracks.last[course.daughters == 3]
    found["three-way divisions"] = _score(search(measured, three_way=True).spots, mothers, mothers)
    return found


def _detected(measured, spot, count):
    """The spot or, for one that the linker interpolated, the last before it that was detected."""
    while spot >= count:
        spot = measured.spots.at[spot, "parent_id"]
    return spot


def _score(hits, planted, wanted):
    return (
        np.isin(hits, planted).mean(),
        np.isin(wanted, hits).mean(),
        len(wanted),
        np.isin(planted, hits).mean(),
    )
