"""Train a shipped network, on one core; the 3D one starts from the 2D one.

In this folder:

    python train.py DATA 2 --steps 8000 --keep-back -o trial.model
    python train.py DATA 2 --start trial.model --seed 1001 -o nuclei-2d.model
    python train.py DATA 3 --start nuclei-2d.model -o deep.model
    python train.py DATA 3 --start deep.model --steps 11000 --rate 0.008 --seed 1001 -o nuclei-3d.model
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import sources
import torch
from camera import record
from scenes import Rng, between

from organotrack.detect.model_file import read_model
from organotrack.detect.network.fit import fit, untrained
from organotrack.detect.network.on_torch import TorchUnet
from organotrack.detect.network.patches import Example, Patch, cut_patch
from organotrack.detect.network.unet import Network, network_of

STEPS = {2: 22_000, 3: 18_000}
KEPT_BACK = 8
"""One training still in so many serves to choose settings instead."""


class Source(NamedTuple):
    share: float
    examples: list[Example]
    spoiled: float
    """The share of its patches that pass through `record`."""
    scales: tuple[float, float] = (0.72, 1.4)


def flat_sources(data: Path, rng: Rng, keep_back: bool) -> list[Source]:
    stills = [still for i, still in enumerate(sources.stills(data)) if i % KEPT_BACK or not keep_back]
    by_count = [still for still in stills for _ in range(round(float(still.labels.max()) ** 0.6))]
    drawn = [sources.drawn_plane(rng, between(rng, 13, 24), 256) for _ in range(700)]
    large = [sources.drawn_plane(rng, between(rng, 40, 70), 400) for _ in range(150)]
    wide = [sources.drawn_plane(rng, 7, 320) for _ in range(40)]
    sections = [plane for _ in range(100) for plane in sources.sections(sources.drawn_stack(rng), 5, rng)]
    return [
        Source(0.45, by_count, 0.22),
        Source(0.07, [sources.collage(rng, by_count[i]) for i in rng.integers(len(by_count), size=300)], 1),
        Source(0.22, drawn, 1, (0.65, 1.5)),
        Source(0.05, sections, 1),
        Source(0.04, [sources.simulated(rng, True) for _ in range(60)], 0.1),
        Source(0.01, [sources.empty(rng, 1) for _ in range(20)], 1),
        # These teach only which size fits.
        Source(0.03, by_count, 0.3, (1.5, 5)),
        Source(0.02, by_count, 0.3, (0.2, 0.6)),
        Source(0.06, large, 1, (1.5, 6)),
        Source(0.03, wide, 1, (0.12, 0.6)),
        Source(0.02, sections, 1, (0.25, 3)),
    ]


def deep_sources(data: Path, rng: Rng) -> list[Source]:
    scales, large = (0.75, 1.35), [still for still in sources.stills(data) if still.across_px[2] > 18]
    return [
        Source(0.64, [sources.drawn_stack(rng) for _ in range(700)], 1, scales),
        Source(0.14, [sources.inflated_stack(rng, still) for still in large for _ in range(2)], 1, scales),
        Source(0.16, [sources.simulated(rng, False) for _ in range(90)], 0.2, scales),
        Source(0.05, sources.embryos(data), 0.4, scales),
        Source(0.01, [sources.empty(rng, 14) for _ in range(10)], 1, scales),
    ]


def batches(pool: list[Source], dimensions: int, rng: Rng) -> Callable[[], list[Patch]]:
    def patch(shape: tuple[int, int, int]) -> Patch:
        source = pool[rng.choice(len(pool), p=[each.share for each in pool])]
        example = source.examples[rng.integers(len(source.examples))]
        spoil = record if rng.random() < source.spoiled else None
        return cut_patch(example, shape, rng, between(rng, *source.scales), spoil)

    if dimensions == 2:
        return lambda: [patch((1, 96, 96)) for _ in range(6)]
    return lambda: [patch((int(rng.integers(5, 9)), 64, 64)), patch((int(rng.integers(10, 16)), 64, 64))]


def starting_from(start: Path | None, dimensions: int) -> Network:
    """Layers that the start lacks begin at zero, so that they change nothing."""
    fresh = untrained(dimensions)
    if start is None:
        return fresh
    known = network_of(read_model(start)).weights
    return Network(dimensions, {name: known.get(name, 0 * array) for name, array in fresh.weights.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("dimensions", type=int, choices=(2, 3))
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--start", type=Path)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--rate", type=float, default=0.012)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--keep-back", action="store_true", help="leave out every eighth training still")
    given = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    rng, start, steps = (
        np.random.default_rng(given.seed),
        time.monotonic(),
        given.steps or STEPS[given.dimensions],
    )
    flat = given.dimensions == 2
    pool = flat_sources(given.data, rng, given.keep_back) if flat else deep_sources(given.data, rng)
    unet, losses = TorchUnet(starting_from(given.start, given.dimensions)), []
    # Which way is up differs between microscopes, so depth is left for the user's own training.
    for loss in fit(unet, batches(pool, given.dimensions, rng), steps, given.rate, frozen=["c0_depth"]):
        losses.append(loss)
        if len(losses) % 500 == 0 or len(losses) == steps:
            print(
                f"step {len(losses)}: loss {np.mean(losses[-500:]):.4f}, {time.monotonic() - start:.0f} s",
                flush=True,
            )
            unet.network().save(given.output)


if __name__ == "__main__":
    main()
