"""The Gaussian fit: its time, its volumes against masks, and what debris does to them."""

import csv
import time

import numpy as np

from organotrack.movie.open import open_movie, open_still
from tests.benchmarks.figures import Figure, data_folder
from tests.fitting import SCOPES, clicked, fit, pairs
from tests.stress import CASES

DRAWN = ("plain", "20x dimmer", "dark nucleoli", "patchy, SNR 1", "mitoses", "debris")


def against_masks(name, shots, every=1, at_most=5):
    ratios, seconds = [], 0
    for image, labels in shots:
        true, points = clicked(labels, every)
        start = time.process_time()
        ratios += list(fit(image, points).volume_px / true["volume_px"])
        seconds += time.process_time() - start
    good = np.array(ratios)[np.isfinite(ratios)]
    low, median, high = np.quantile(good, [0.25, 0.5, 0.75])
    note = (
        f"volume / mask's {median:.2f} (quartiles {low:.2f}-{high:.2f}); {1 - len(good) / len(ratios):.1%} failed, "
        f"{np.mean(np.abs(np.log2(good)) > 1):.1%} off twofold; n = {len(ratios):,}"
    )
    return Figure(f"{name}: CPU time a nucleus", 1e3 * seconds / len(ratios), "ms", at_most, note=note)


def pixels(path):
    return open_still(path).frame(0)


def run():
    for kind, scope in SCOPES.items():
        for condition in DRAWN:
            case = CASES[f"{kind.lower()} {condition}"](0)
            shots = [(case.frames[0], case.labels[0])]
            yield against_masks(f"{kind} {condition}", shots)
            if condition == "plain":
                yield against_masks(f"{kind} plain, one nucleus in three listed", shots, 3)
        ratios = []
        for seed in range(10, 16):
            image, labels = pairs(scope, seed)
            points = clicked(labels)[1]
            ratios += list(
                fit(pairs(scope, seed, debris=2)[0], points).volume_px / fit(image, points).volume_px
            )
        name = f"{kind} volume with two bright specks touching, over without"
        yield Figure(name, np.nanmedian(ratios), "", 1.05, 0.95, f"{np.isnan(ratios).mean():.1%} failed")

    stills = data_folder() / "nuclei-2d"
    index = csv.DictReader((stills / "index.csv").read_text("utf-8").splitlines())
    shots = [
        [pixels(next(stills.glob(f"{part}/{row['id']}.*"))) for part in ("images", "labels")]
        for row in index
        if row["split"] == "test"
    ]
    yield against_masks("nuclei-2d test stills", shots)
    stack = data_folder() / "nuclei-3d" / "cells3d"
    yield against_masks("cells3d", [(pixels(stack / "nuclei.tif"), pixels(stack / "nuclei_label.tif"))])
    folder = data_folder() / "organoid-budding"
    images, masks = (open_movie(folder / name) for name in ("Channel1-Deconv", "nuclei_segmentation"))
    shots = [(images.frame(t), masks.frame(t)) for t in range(images.shape.t)]
    yield against_masks("organoid-budding (a model's masks)", shots)
