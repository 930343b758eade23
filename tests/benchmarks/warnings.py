"""How soon the queue reaches the errors, and whether its probabilities mean what they say."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.stats import poisson

import organotrack
from organotrack.lineage.tracks import find_tracks
from organotrack.pipeline.options import TrackOptions
from organotrack.pipeline.track import track_movie
from organotrack.session.session import Session
from organotrack.simulate.damage import Sightings
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import Organoid, simulate_organoid
from tests.benchmarks.cases import Case, embryo
from tests.benchmarks.figures import Figure
from tests.curator import curate
from tests.truth import match_centres

BANDS = {"below 0.9": 0.9, "0.9 to 0.99": 0.99, "0.99 to 0.999": 0.999, "above 0.999": 2}


def agreement(name, found, expected):
    """Within 2x of the expected count, or inside its 95% Poisson interval."""
    low, high = poisson.interval(0.95, max(expected, 1e-9))
    return Figure(
        name,
        found,
        at_least=min(low, expected / 2),
        at_most=max(high, expected * 2),
        note=f"{expected:.1f} expected",
    )


def embryos():
    cases = [
        (f"{name}, every 2nd frame", Case(embryo(name), every=2), 1, 0.95)
        for name in ("Pm03", "Pm07", "Pm08", "Pm09")
    ]
    outcomes = []
    for name, case, percent, target in [
        *cases,
        ("Pm08, damaged", Case(embryo("Pm08"), damage=True), 2, 0.85),
    ]:
        project = case.ours()
        score = case.score(project)
        note = f"{score['wrong_links']} wrong links, {score['warnings']} warnings"
        yield Figure(
            f"{name}: errors reached in {percent}% of spots",
            score[f"reached_at_{percent}pct"],
            at_least=target,
            note=note,
        )
        outcomes.append(case.link_outcomes(project))
    probability, wrong = map(np.concatenate, zip(*outcomes, strict=True))
    band = np.searchsorted(list(BANDS.values()), probability, "right")
    for number, name in enumerate(BANDS):
        yield agreement(
            f"pooled: wrong links with probability {name}",
            wrong[band == number].sum(),
            float((1 - probability[band == number]).sum()),
        )


def demo():
    with TemporaryDirectory() as folder:
        path = organotrack.demo(Path(folder, "demo"))
        session, truth = Session(organotrack.load(path)), organotrack.load(path.with_name("truth.json"))
        report = curate(session, truth)
        scores = organotrack.score(session.project, truth, radius=5)
    note = f"{len(report.visited)} of {report.spots}"
    yield Figure(
        "demo: share of spots that the curator visits", report.visited_share, at_most=0.01, note=note
    )
    yield Figure("demo: TRA after curation", scores.tra, at_least=1)


def faults(project, truth):
    """By spot id, whether it is false or has the wrong parent or children; and the number of places with a fault.

    Faults within a frame and 10 µm of each other are one place, and so is a false track.
    """
    ours, true = (Sightings.of(lineage, project.calibration.spacing) for lineage in (project.lineage, truth))
    t, position = ours.columns["t"], ours.columns["position"] * ours.spacing
    found, real = match_centres(t, position, true.columns["t"], true.columns["position"] * true.spacing)
    true_of = np.full(len(ours), -2)
    true_of[found] = real
    wrong = true_of < 0
    wrong[found] = np.where(ours.parent >= 0, true_of[ours.parent], -1)[found] != true.parent[real]
    children, true_children = (np.bincount(s.parent[s.parent >= 0], minlength=len(s)) for s in (ours, true))
    wrong[found] |= children[found] != true_children[real]
    near = KDTree(np.c_[t * 9.0, position][wrong]).query_pairs(13.5, output_type="ndarray")
    places = connected_components(
        coo_array((np.ones(len(near)), near.T), (wrong.sum(),) * 2), directed=False
    )[0]
    wrong[ours.parent[wrong & (ours.parent >= 0)]] = True
    return wrong, places


def from_images():
    movies = {
        "organoids": [
            simulate_organoid(
                Organoid(cells=80, frames=30, seed=seed, pixel_um=0.5, photons=60, speed_um=1.5)
            )
            for seed in (3, 4, 5)
        ],
        "dishes": [
            simulate_dish(Dish(cells=300, frames=30, seed=seed, density=0.15, open_edges=False))
            for seed in (3, 4)
        ],
    }
    for name, simulations in movies.items():
        places, expected, chances, faulty = 0, 0.0, [], []
        for made in simulations:
            project = track_movie(made.movie, TrackOptions())
            checker, tracks = project.check(), find_tracks(project.lineage)
            wrong, count = faults(project, made.truth)
            places, expected = places + count, expected + checker.expected_errors()
            chances.append(checker.tree_chances(tracks))
            faulty.append(np.bincount(tracks.tree[tracks.of_spot[project.lineage.spots.ids()]], wrong) > 0)
        yield Figure(f"{name} from images: places with an error", places, note=f"{expected:.1f} expected")
        chance, faulty = np.concatenate(chances), np.concatenate(faulty)
        for band, among in (("over", chance > 0.9), ("up to", chance <= 0.9)):
            title = f"{name}: faulty lineages of those {band} 90% sure"
            note = f"{(1 - chance[among]).sum():.1f} expected of {among.sum()}"
            yield Figure(title, faulty[among].sum(), note=note)


def run():
    for part in (embryos, demo, from_images):
        yield from part()
