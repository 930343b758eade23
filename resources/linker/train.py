"""Train the shipped link costs, in about 70 minutes on one core.

In this folder; the costs for movies go on from those for points, on what the network detects:

    python train.py DATA/embryo-lineages CACHE -o points.json
    python train.py DATA/embryo-lineages CACHE --start points.json -o costs.json
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cases
import encounters
import numpy as np

from organotrack.link.learned import LearnedCosts
from organotrack.link.network import Model, Network, load_model, save_model
from organotrack.link.training import MergeExample, fit, new_network
from organotrack.pipeline.train_linker import Case

WIDTHS = {"link": (64, 24), "division": (64, 32), "alone": (16,), "merge": (32, 16), "identity": (32, 16)}
RENDERED = 210
"""How many simulated movies go through the detector."""
LINK_MIX = {"embryo": 0.29, "walkers": 0.19, "encounters": 0.17, "simulated": 0.17, "detected": 0.18}
DISC_MIX = {
    "embryo": 0.25,
    "walkers": 0.15,
    "encounters": 0.1,
    "discs": 0.22,
    "simulated": 0.13,
    "detected": 0.15,
}
NETWORK_MIX = {
    "embryo": 0.27,
    "walkers": 0.15,
    "encounters": 0.1,
    "discs": 0.08,
    "discs by network": 0.08,
    "simulated": 0.1,
    "network": 0.22,
}
MERGE_MIX = {
    "embryo": 0.06,
    "walkers": 0.04,
    "encounters": 0.5,
    "discs": 0.2,
    "simulated": 0.1,
    "detected": 0.1,
}
NETWORK_MERGE_MIX = {
    "embryo": 0.06,
    "walkers": 0.04,
    "encounters": 0.5,
    "discs": 0.1,
    "discs by network": 0.1,
    "simulated": 0.1,
    "network": 0.1,
}
# Each stage links new movies with the model so far, and learns from these rounds of that linking.
STAGES = [
    {"movies": 200, "rounds": (0,), "steps": 500, "rate": 6e-3},
    {"movies": 300, "rounds": (0, 1), "steps": 1000, "rate": 4e-3},
    {"movies": 700, "rounds": (0, 1, 3), "steps": 2500, "rate": 3e-3},
    {"movies": 900, "rounds": (0, 1, 3), "steps": 3500, "rate": 2e-3},
    {"movies": 900, "rounds": (0, 1, 3), "steps": 3000, "rate": 1.2e-3, "mix": DISC_MIX},
]
NETWORK_STAGE = {"movies": 900, "rounds": (0, 1, 3), "steps": 2500, "rate": 7e-4, "mix": NETWORK_MIX}


def movies(
    rng: np.random.Generator, count: int, arguments: argparse.Namespace, mix: dict[str, float]
) -> Iterator[Case]:
    embryos = [
        cases.read_embryo(arguments.embryos / f"{name}.csv")
        for name in cases.EMBRYOS
        if name != arguments.hold_out
    ]
    makers = {
        "embryo": lambda: cases.embryo(rng, embryos),
        "walkers": lambda: cases.walkers(rng),
        "encounters": lambda: encounters.as_spots(rng),
        "discs": lambda: encounters.as_discs(rng, "blobs"),
        "discs by network": lambda: encounters.as_discs(rng, "network"),
        "simulated": lambda: cases.simulated(rng),
        "detected": lambda: cases.detected(int(rng.integers(RENDERED)), arguments.cache, "blobs"),
        "network": lambda: cases.detected(int(rng.integers(RENDERED)), arguments.cache, "network"),
    }
    for name in rng.choice(list(mix), count, p=list(mix.values())):
        case = makers[name]()
        if len(np.unique(case.sightings.columns["t"])) > 1:
            yield case


def untrained(rng: np.random.Generator) -> Model:
    """Networks over all the features that spots with looks have."""
    made = cases.simulate_dish(cases.Dish(cells=100, frames=10, seed=1000))
    case = Case.of(cases.Sightings.of(made.truth, made.calibration.spacing))
    blank = {part: Network([], [np.zeros((0, 1), np.float32), np.zeros(1, np.float32)]) for part in WIDTHS}
    features = next(LearnedCosts(blank).rounds(case.cloud()))[0].features | dict.fromkeys(
        ("merge", "identity"), case.merges(blank)[0]
    )
    return {part: new_network(list(features[part]), widths, rng) for part, widths in WIDTHS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("embryos", type=Path)
    parser.add_argument("cache", type=Path, help="a folder for the rendered movies' detections")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--hold-out", choices=cases.EMBRYOS, help="an embryo to keep for validation")
    parser.add_argument("--effort", type=float, default=1, help="scales the numbers of movies and steps")
    parser.add_argument("--start", type=Path, help="the costs for points, to go on from")
    arguments = parser.parse_args()
    arguments.cache.mkdir(exist_ok=True)
    model = load_model(arguments.start) if arguments.start else untrained(np.random.default_rng(0))
    stages = [(len(STAGES), NETWORK_STAGE)] if arguments.start else enumerate(STAGES)
    merge_mix = NETWORK_MERGE_MIX if arguments.start else MERGE_MIX

    for number, stage in stages:
        rng, examples = np.random.default_rng([1, number]), []
        for case in movies(
            rng, int(stage["movies"] * arguments.effort), arguments, stage.get("mix", LINK_MIX)
        ):
            examples += case.link_examples(model, stage["rounds"])
        print(
            f"stage {number}: {sum(len(example.link) for example in examples):,} candidate links", flush=True
        )
        model = fit(
            model, examples, int(stage["steps"] * arguments.effort), stage["rate"], decay=0.05, seed=number
        )
        save_model(model, arguments.output)

    rng, examples = np.random.default_rng(2), []
    merges = [
        MergeExample.of(model, *case.merges(model))
        for case in movies(rng, int(2000 * arguments.effort), arguments, merge_mix)
    ]
    merges = [example for example in merges if len(example)]
    print(f"merges: {sum(map(len, merges)):,} candidates")
    save_model(fit(model, merges, 20000, 5e-3, decay=0.1), arguments.output)


if __name__ == "__main__":
    main()
