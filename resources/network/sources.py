"""The examples that the shipped networks learn from. Nothing here reads a test image."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile
from scenes import Rng, between, draw, grain, sometimes, through_optics
from scipy import ndimage

from organotrack.detect.network.examples import extent_of
from organotrack.detect.network.patches import Example, Trust
from organotrack.device.cpu import CPU
from organotrack.simulate.dish import Dish, simulate_dish
from organotrack.simulate.organoid import Organoid, simulate_organoid


def example(image: np.ndarray, labels: np.ndarray, across_px: np.ndarray | None = None) -> Example:
    across_px = extent_of([labels]) if across_px is None else across_px
    return Example(image.astype(np.float16) if image.dtype.kind == "f" else image, labels, across_px)


def stills(data: Path) -> list[Example]:
    folder = data / "nuclei-2d"
    rows = csv.DictReader((folder / "index.csv").read_text("utf-8").splitlines())
    return [
        example(
            imagecodecs.imread(folder / "images" / f"{row['id']}.png")[None],
            tifffile.imread(folder / "labels" / f"{row['id']}.tif")[None],
        )
        for row in rows
        if row["split"] == "train"
    ]


def embryos(data: Path) -> list[Example]:
    folder = data / "nuclei-3d" / "mouse-embryo"
    found = []
    for path in sorted((folder / "images_raw").glob("*.tif")):
        cores = ndimage.label(tifffile.imread(folder / "images_ndn" / path.name))[0]
        nearest = ndimage.distance_transform_edt(cores == 0, (2.18, 1, 1), False, True)
        labels = cores[tuple(nearest)] * (tifffile.imread(folder / "images_nsn" / path.name) > 0)
        found.append(example(tifffile.imread(path), labels.astype(np.uint16)))
    return found


def _pieces(still: Example, zoom: float, largest_px: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """The light and the mask of each whole nucleus."""
    image = cv2.resize(
        still.image[0].astype(np.float32), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA
    )
    source = cv2.resize(still.labels[0], image.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    image = np.maximum(image - np.median(image[source == 0]), 0)
    pieces = []
    for label, box in enumerate(ndimage.find_objects(source), 1):
        if box and all(
            part.start > 2 and part.stop < size - 2 for part, size in zip(box, source.shape, strict=True)
        ):
            box = tuple(slice(part.start - 3, part.stop + 3) for part in box)
            mask = source[box] == label
            halo = cv2.GaussianBlur(cv2.dilate(mask.astype(np.float32), None), (0, 0), 0.8)
            if max(mask.shape) < largest_px:
                pieces.append((image[box] * np.where(mask, 1, halo * (source[box] == 0)), mask))
    return pieces


def collage(rng: Rng, still: Example) -> Example:
    """A still's own nuclei, packed closer, each with another brightness, and some with patchy chromatin."""
    zoom, side = min(1.0, 22 / still.across_px[2]), 288
    pieces = _pieces(still, zoom, side / 3)
    light, labels = np.zeros((side, side), np.float32), np.zeros((side, side), np.uint16)
    dim, patchy, overlap, piles_up = (
        sometimes(rng, 0.5, 0.1, 0.5),
        sometimes(rng, 0.3, 0.1, 0.5),
        rng.uniform(0.02, 0.2),
        rng.random(),
    )
    for label in range(1, int(between(rng, 0.3, 5) * (side / zoom / still.across_px[2]) ** 2) * bool(pieces)):
        turns = rng.integers(4)
        glow, mask = (np.rot90(part, turns) for part in pieces[rng.integers(len(pieces))])
        y, x = rng.integers(np.subtract(side, mask.shape))
        box = np.s_[y : y + mask.shape[0], x : x + mask.shape[1]]
        covered = np.bincount(labels[box][mask])[1:].sum()
        if covered < overlap * mask.sum() and covered < 0.15 * (zoom * still.across_px[2]) ** 2:
            glow = glow * (between(rng, 0.04, 0.5) if rng.random() < dim else rng.uniform(0.7, 1.3))
            glow = glow * np.exp(patchy * grain(rng, (1, *mask.shape), 1.3, True)[0])
            light[box] = np.maximum(light[box], glow) + piles_up * np.minimum(light[box], glow)
            labels[box][mask & ((labels[box] == 0) | (2 * glow > light[box]))] = label
    return example(light[None] / (light.max() or 1), labels[None], still.across_px * (1, zoom, zoom))


def drawn_plane(rng: Rng, width_px: float, side: int) -> Example:
    light, labels = draw(rng, (1, side, side), width_px)
    return example(
        through_optics(rng, light, width_px), labels, None if labels.any() else np.full(3, width_px)
    )


def drawn_stack(rng: Rng) -> Example:
    return _scanned(rng, *draw(rng, (int(rng.integers(22, 46)), 128, 128), 16))


def inflated_stack(rng: Rng, still: Example) -> Example:
    """A still's nuclei, with their real outlines and textures, blown up into bodies and packed into a stack."""
    shape = (int(rng.integers(20, 34)), 96, 96)
    light, labels = np.zeros(shape, np.float32), np.zeros(shape, np.uint16)
    pieces, spread = _pieces(still, 16 / still.across_px[2], 60), rng.uniform(0, 0.4)
    thick, overlap = rng.uniform(2.2, 4.5), rng.uniform(0.02, 0.12)
    for label in range(1, int(between(rng, 30, 900)) * bool(pieces)):
        turns = rng.integers(4)
        glow, mask = (np.rot90(part, turns) for part in pieces[rng.integers(len(pieces))])
        inward = ndimage.distance_transform_edt(mask)
        half = thick * rng.uniform(0.8, 1.2) * (inward.max() / 7) ** 0.7
        z = np.arange(-np.ceil(half), np.ceil(half) + 1)[:, None, None] + rng.uniform(-0.5, 0.5)
        body = mask & ((1 - inward / inward.max()) ** 2 + (z / half) ** 2 <= 1)
        if len(body) < shape[0]:
            corner = rng.integers(np.subtract(shape, body.shape))
            box = tuple(map(slice, corner, corner + body.shape))
            if np.count_nonzero(labels[box][body]) < overlap * body.sum():
                body &= labels[box] == 0
                labels[box][body] = label
                light[box] += body * glow * np.exp(rng.normal(0, spread))
    return _scanned(rng, light / (np.quantile(light[labels > 0], 0.7) if labels.any() else 1), labels)


def _scanned(rng: Rng, light: np.ndarray, labels: np.ndarray) -> Example:
    """Nuclei of about 16 px, with planes two pixels apart, through the optics and at some z step."""
    light = through_optics(rng, light.astype(np.float32), 16)
    across_px = extent_of([labels]) if labels.any() else np.array([8.0, 16, 16])
    step = max(1.0, across_px[0] / between(rng, 1.8, 6))
    z = np.arange(rng.uniform(0, step), len(light) - 1, step)
    below, share = z.astype(int), (z % 1).astype(np.float32)[:, None, None]
    light = light[below] * (1 - share) + light[below + 1] * share
    return example(light, labels[z.round().astype(int)], across_px / (step, 1, 1))


def sections(stack: Example, count: int, rng: Rng) -> Iterator[Example]:
    """Planes as 2D examples. Nuclei that a plane only grazes count neither way."""
    areas = np.array([np.bincount(plane.ravel(), minlength=stack.labels.max() + 1) for plane in stack.labels])
    for z in rng.integers(len(areas), size=count):
        labels = stack.labels[z : z + 1]
        grazed = areas[z] < 0.5 * areas.max(axis=0)
        grazed[0] = False
        unsure = grazed[labels] | ((labels == 0) & stack.labels[max(z - 1, 0) : z + 2].any(axis=0))
        trust = np.where(unsure, Trust.NOTHING, Trust.ALL).astype(np.uint8)
        yield replace(stack, image=stack.image[z : z + 1], labels=labels, trust=trust)


def simulated(rng: Rng, flat: bool) -> Example:
    """A frame from the product's own simulator; seeds below 1,000 are left to the tests."""
    shared = {
        "seed": int(rng.integers(1000, 2**31)),
        "frames": 4,
        "photons": between(rng, 8, 500),
        "variety": rng.uniform(0.5, 1.6),
        "texture": rng.uniform(0.5, 2.4),
        "debris": rng.uniform(0, 0.3),
        "deaths_per_day": rng.uniform(0, 3),
    }
    if flat:
        dish = Dish(
            cells=150,
            density=rng.uniform(0.1, 0.5),
            crossing=rng.uniform(0, 0.1),
            divisions_per_day=3,
            **shared,
        )
        simulation = simulate_dish(dish)
    else:
        simulation = simulate_organoid(
            Organoid(
                cells=int(between(rng, 25, 120)),
                pixel_um=0.5,
                z_step_um=rng.uniform(1.4, 3),
                spacing=rng.uniform(1, 1.45),
                upright=rng.random(),
                cycle_h=rng.uniform(5, 18),
                **shared,
            )
        )
    return example(simulation.movie.frame(3), simulation.labels(3))


def empty(rng: Rng, planes: int) -> Example:
    light = CPU.enlarge(grain(rng, (planes, 40, 40), 20, planes == 1), 4, 4) * sometimes(rng, 0.5, 0, 0.1)
    return example(np.exp(light), np.zeros(light.shape, np.uint16), np.array([4.5, 14, 14]))
