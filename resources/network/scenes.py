"""Drawn nuclei, in 2D and 3D, in far more styles than the real training images have. They are free of noise."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from organotrack.device.cpu import CPU

Rng = np.random.Generator


def between(rng: Rng, low: float, high: float) -> float:
    """Evenly on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sometimes(rng: Rng, chance: float, low: float, high: float) -> float:
    return rng.uniform(low, high) if rng.random() < chance else 0.0


@cache
def _grain(flat: bool, octave: int) -> np.ndarray:
    sigma = 0.6 * 1.5**octave
    white = np.random.default_rng(octave).standard_normal(
        (1, 900, 900) if flat else (64, 200, 200), np.float32
    )
    smooth = CPU.smooth(white, (sigma / 2, sigma, sigma))
    return (smooth - smooth.mean()) / smooth.std()


def grain(rng: Rng, shape: tuple[int, ...], sigma_px: float, flat: bool) -> np.ndarray:
    """Smooth noise with a variance of 1."""
    table = _grain(flat, int(np.clip(np.log(sigma_px / 0.6) / np.log(1.5) + rng.random(), 0, 9)))
    corner = rng.integers(np.subtract(table.shape, shape) + 1)
    return table[tuple(slice(low, low + side) for low, side in zip(corner, shape, strict=True))]


@dataclass
class Body:
    centre: np.ndarray
    """In diameters, as are the radii."""
    axes: np.ndarray
    radii: np.ndarray
    light: float
    condensed: bool = False
    is_nucleus: bool = True
    clumpy: float = 1.0
    """How far condensed chromatin falls apart into chromosomes."""


class Style:
    """What all nuclei of a scene have in common."""

    def __init__(self, rng: Rng) -> None:
        self.lumpy = rng.uniform(0.01, 0.06) + sometimes(rng, 0.15, 0, 0.08)
        self.bend = sometimes(rng, 0.7, 0, 0.35)
        self.patchy = rng.uniform(0.02, 0.22) + sometimes(rng, 0.3, 0.1, 0.55)
        self.patch_size = between(rng, 0.025, 0.11)
        self.nucleoli = sometimes(rng, 0.6, 0.3, 0.95)
        self.nucleolus_size = rng.uniform(0.16, 0.45)
        self.foci = sometimes(rng, 0.2, 0.5, 4)
        self.rim = sometimes(rng, 0.35, 0.1, 1.2) + sometimes(rng, 0.05, 1, 3)
        self.dome = sometimes(rng, 0.5, 0, 0.8)
        self.gap = sometimes(rng, 0.75, 0.02, 0.2)
        self.seam = rng.uniform(0.3, 1)


def arrange(rng: Rng, box: np.ndarray, flat: bool) -> list[Body]:
    """Nuclei that do not overlap by much, in a box that is measured in diameters."""
    layout = rng.choice(["even", "colonies", "shell", "shell", "layer"][: 3 if flat else 5])
    tries = int(box[flat:].prod() * (between(rng, 0.01, 0.5) if rng.random() < 0.3 else between(rng, 0.7, 6)))
    centres = rng.uniform(-0.03, 1.03, (tries + 2, 3)) * box
    hubs = rng.uniform(0.1, 0.9, (max(1, int(box[1] * box[2] / rng.uniform(40, 120))), 3)) * box
    hub = rng.integers(len(hubs), size=len(centres))
    outward = rng.normal(size=centres.shape) * (not flat, 1, 1)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    radius = rng.uniform(1.2, 4.5, len(hubs))[hub, None]
    if layout == "colonies":
        centres = hubs[hub] + outward * radius * rng.random((len(hub), 1)) ** 0.4
    elif layout == "shell":
        centres = hubs[hub] + outward * (radius + rng.normal(0, rng.uniform(0.05, 0.4), (len(hub), 1)))
    elif layout == "layer":
        centres = centres[: 2 + len(centres) // 2]
        centres[:, 0] = box[0] * rng.uniform(0.3, 0.7) + rng.normal(0, rng.uniform(0.03, 0.3), len(centres))
    upright = layout == "shell" and rng.random() < 0.6
    long = 1 + between(rng, 0.08, 1.3)
    thin = rng.uniform(0.4, 0.9) if layout == "layer" else 1 - sometimes(rng, 0.5, 0, 0.35)
    sizes, nearness = rng.uniform(0.05, 0.2), rng.uniform(0.72, 1.12)
    mitoses, spread = sometimes(rng, 0.8, 0.02, 0.2), rng.uniform(0.05, 0.6)
    dim = sometimes(rng, 0.3, 0.1, 0.6)
    bodies: list[Body] = []
    placed, shapes = np.zeros((0, 3)), np.zeros((0, 3, 3))
    turns = Rotation.random(len(centres), rng).as_matrix()
    for centre, out, axes in zip(centres * (not flat, 1, 1), outward, turns, strict=False):
        if flat or layout == "layer":
            angle = np.arctan2(out[1], out[2]) + rng.normal(0, 0.25) if upright else rng.uniform(0, 7)
            axes = np.array(
                [[0, np.sin(angle), np.cos(angle)], [0, np.cos(angle), -np.sin(angle)], [1, 0, 0]]
            )
        elif layout == "shell":
            axes = np.linalg.qr(np.c_[out + rng.normal(0, 0.2, 3), axes[:, :2]])[0].T
            axes = axes if upright else axes[::-1]
        stretch = (1 + (long - 1) * rng.uniform(0.3, 1.5)) ** 0.5
        radii = 0.5 * np.array([stretch, 1 / stretch, thin * stretch**-0.6])
        radii *= np.exp(rng.normal(0, sizes)) * (rng.uniform(1.3, 2) if rng.random() < 0.02 else 1)
        light = np.exp(rng.normal(0, spread)) * (between(rng, 0.035, 0.4) if rng.random() < dim else 1)
        new = [Body(centre, axes, radii, light)]
        if rng.random() < mitoses:
            new = _mitosis(rng, new[0])
            if not flat:
                grown, clumpy = 1 + sometimes(rng, 0.6, 0, 0.5), 1 + sometimes(rng, 0.7, 0, 2)
                for body in new:
                    body.centre, body.clumpy = centre + grown * (body.centre - centre), clumpy
                    body.radii = body.radii * grown ** np.array([1, 0.5, 1])
        if all(_has_room(body, placed, shapes, nearness + 0.3 * body.condensed) for body in new):
            bodies += new
            placed = np.r_[placed, [body.centre for body in new]]
            shapes = np.r_[shapes, [body.axes * body.radii[:, None] for body in new]]
    debris = [
        hubs[0] + rng.normal(0, 0.5, 3) for _ in range(int(sometimes(rng, 0.5 * (layout == "shell"), 0, 25)))
    ]
    for _ in range(int(sometimes(rng, 0.6, 0, 0.25) * box[1] * box[2])):
        debris += list(rng.uniform(0, box) + rng.normal(0, 0.25, (rng.choice([1, 1, 1, 2, 5]), 3)))
    for centre in debris:
        radii = between(rng, 0.03, 0.14) * np.exp(rng.normal(0, 0.2, 3))
        body = Body(centre * (not flat, 1, 1), np.eye(3), radii, between(rng, 0.2, 3), True, False)
        if _has_room(body, placed, shapes, 1.05):
            bodies.append(body)
    return bodies


def _mitosis(rng: Rng, body: Body) -> list[Body]:
    centre, axes, light = body.centre, body.axes, body.light * rng.uniform(1, 2.5)
    stage = rng.choice(["prophase", "metaphase", "anaphase", "telophase"], p=[0.15, 0.35, 0.3, 0.2])
    if stage == "prophase":
        return [Body(centre, axes, np.full(3, rng.uniform(0.33, 0.5)), light, True)]
    if stage == "metaphase":
        wide = rng.uniform(0.42, 0.7)
        return [Body(centre, axes, np.array([wide, rng.uniform(0.13, 0.27), 0.85 * wide]), light, True)]
    wide = rng.uniform(0.26, 0.48) if stage == "anaphase" else rng.uniform(0.24, 0.36)
    radii = np.array([wide, rng.uniform(0.11, 0.2) + 0.09 * (stage == "telophase"), 0.9 * wide])
    apart = (radii[1] + rng.uniform(0.07, 0.55)) * axes[1]
    return [Body(centre + side * apart, axes, radii * rng.uniform(0.9, 1.1), light, True) for side in (-1, 1)]


def _has_room(body: Body, centres: np.ndarray, shapes: np.ndarray, nearness: float) -> bool:
    arms = centres - body.centre
    apart = np.sqrt((arms * arms).sum(axis=1)) + 1e-9
    near = apart < 2.2
    way = arms[near] / apart[near, None]
    reach = np.linalg.norm(np.einsum("nij,nj->ni", shapes[near], way), axis=1)
    own = np.linalg.norm(way @ (body.axes * body.radii[:, None]).T, axis=1)
    return bool((apart[near] > nearness * (0.9 * (reach + own))).all())


def draw(rng: Rng, shape: tuple[int, int, int], width_px: float) -> tuple[np.ndarray, np.ndarray]:
    """Light and labels. Planes lie two pixels apart."""
    flat, style = shape[0] == 1, Style(rng)
    voxel = np.array([2, 1, 1]) / width_px
    piles_up = flat and rng.random() < 0.4
    light, labels = np.zeros(shape, np.float32), np.zeros(shape, np.uint16)
    nearest, rival = np.full((2, *shape), 9, np.float32)
    for label, body in enumerate(arrange(rng, np.array(shape) * voxel, flat), 1):
        reach = 1.3 * np.linalg.norm(body.axes * body.radii[:, None], axis=0) / voxel + 1
        low = np.maximum(body.centre / voxel - reach, 0).astype(int)
        high = np.minimum(body.centre / voxel + reach + 1, shape).astype(int)
        if (high <= low).any():
            continue
        box = tuple(map(slice, low, high))
        arms = [
            (along * size - at).astype(np.float32)
            for along, size, at in zip(np.ogrid[box], voxel, body.centre, strict=True)
        ]
        local = [
            sum(a * float(w) for a, w in zip(arms, row, strict=True))
            for row in body.axes / body.radii[:, None]
        ]
        radius, glow = _nucleus(rng, style, body, local, width_px, flat)
        glow *= np.clip(0.5 + (1 - radius) * float(body.radii[:2].mean() * width_px), 0, 1)
        inner = radius < nearest[box]
        light[box] = light[box] + glow if piles_up else np.where(inner, glow, light[box])
        labels[box][inner] = label * body.is_nucleus
        rival[box] = np.minimum(rival[box], np.maximum(radius, nearest[box]))
        nearest[box] = np.minimum(radius, nearest[box])
    if style.gap and not piles_up:
        light *= 1 - style.seam * np.clip(1.5 - (rival - nearest) / (2 * style.gap), 0, 1) * (rival < 1.25)
    return light, labels * (nearest <= 1)


def _nucleus(
    rng: Rng, style: Style, body: Body, local: list[np.ndarray], width_px: float, flat: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The radius, which is 1 on the outline, and the light."""

    def noise(size: float) -> np.ndarray:
        return grain(rng, local[0].shape, size * width_px, flat)

    u, v, w = local
    v = v + style.bend * rng.normal() * (u * u - 0.25)
    radius = np.sqrt(u * u + v * v + w * w)
    if body.condensed:
        clumps = noise(0.05)
        if body.clumpy > 1:
            clumps = body.clumpy * (0.7 * clumps + 0.7 * noise(0.11))
            outline = 1 - rng.uniform(0.04, 0.09) * body.clumpy * np.tanh(clumps / body.clumpy)
            return radius * outline, body.light * np.exp(rng.uniform(0.15, 0.4) * np.minimum(clumps, 2))
        return radius * (1 - rng.uniform(0, 0.13) * np.tanh(clumps)), body.light * np.exp(
            rng.uniform(0, 0.4) * clumps
        )
    radius *= np.exp(style.lumpy * noise(0.16))
    glow = np.exp(style.patchy * (0.8 * noise(style.patch_size) + 0.5 * noise(2.5 * style.patch_size)))
    glow *= (1 + style.rim * np.minimum(radius, 1) ** 5) / (1 + style.rim / 3)
    glow *= 1 - style.dome * np.minimum(radius, 1) ** 2
    spots = [(-style.nucleoli, style.nucleolus_size / n**0.3) for n in [rng.integers(1, 5)] for _ in range(n)]
    spots += [(style.foci, rng.uniform(0.08, 0.2)) for _ in range(rng.integers(2, 12) * (style.foci > 0))]
    for change, size in spots:
        if change:
            at = (rng.uniform(-1, 1, 3) * (0.8 - size) * (1, 1, not flat)).tolist()
            away = np.sqrt((u - at[0]) ** 2 + (v - at[1]) ** 2 + (w - at[2]) ** 2) / (
                size * rng.uniform(0.8, 1.3)
            )
            glow *= 1 + change * np.clip(2.5 - 2 * away, 0, 1)
    return radius, body.light * glow


def through_optics(rng: Rng, light: np.ndarray, width_px: float) -> np.ndarray:
    """Blur, cytoplasm, scattered light and glare; in 3D these grow with depth."""
    flat, (planes, height, width) = len(light) == 1, light.shape
    blur, blur_z = between(rng, 0.012, 0.085) * width_px, between(rng, 0.04, 0.26) * width_px / 2
    sharp = CPU.smooth(light, (blur_z, blur, blur))
    if rng.random() < 0.35:
        slope = (
            np.linspace(0, 1, planes)[:, None, None]
            if not flat
            else 0.5 + 0.4 * grain(rng, light.shape, 25, True)
        )
        share = np.clip(slope, 0, 1).astype(np.float32)
        sharp += share * (
            CPU.smooth(sharp, np.array([0.9, 1, 1]) * rng.uniform(0.04, 0.1) * width_px) - sharp
        )
    small = CPU.shrink(light, 4, 4)
    far = between(rng, 0.25, 1.2) * width_px
    haze = CPU.smooth(small, (far * rng.uniform(0.5, 1.2), far / 4, far / 4))
    haze *= sometimes(rng, 0.85, 0, 1) ** 2 * (1.0 if flat else 2.0)
    haze *= np.exp(sometimes(rng, 0.4, 0, 0.5) * grain(rng, small.shape, width_px / 12, flat))
    glare = np.maximum(
        grain(rng, small.shape, between(rng, 0.7, 3) * width_px / 4, flat) - rng.uniform(0, 1.5), 0
    )
    haze += sometimes(rng, 0.35, 0, 0.5) ** 2 * glare
    if not flat:
        haze += _smears(rng, small.shape, width_px / 4)
        sharp += _halos(rng, light.shape, width_px)
    sharp += CPU.enlarge(haze, 4, 4)[:, :height, :width]
    if not flat:
        sharp *= np.geomspace(1, between(rng, 0.1, 1), planes, dtype=np.float32)[:, None, None]
    return sharp


def _smears(rng: Rng, shape: tuple[int, ...], width_px: float) -> np.ndarray:
    """Reflections, fibres and things far out of focus: dim, without an edge, and often long and streaked."""
    light, (z, y, x) = np.zeros(shape, np.float32), np.ogrid[: shape[0], : shape[1], : shape[2]]
    for _ in range(int(sometimes(rng, 0.6, 1, 6))):
        centre, angle = rng.uniform(0, shape), rng.uniform(0, np.pi)
        along = ((y - centre[1]) * np.cos(angle) + (x - centre[2]) * np.sin(angle)) / width_px
        across = ((x - centre[2]) * np.cos(angle) - (y - centre[1]) * np.sin(angle)) / width_px
        wide, deep = between(rng, 0.3, 1.2), between(rng, 0.4, 2.5) * 2 * width_px
        away = (
            (along / (wide * between(rng, 1, 6))) ** 2 + (across / wide) ** 2 + ((z - centre[0]) / deep) ** 2
        )
        streaks = sum(
            np.sin(across * rng.uniform(3, 12) + z * rng.normal(0, 0.3) + 9 * rng.random()) for _ in range(3)
        )
        light += between(rng, 0.03, 0.5) * np.exp(
            rng.uniform(0, 0.2) * streaks - away ** rng.uniform(0.7, 1.5)
        )
    return light


def _halos(rng: Rng, shape: tuple[int, ...], width_px: float) -> np.ndarray:
    """Specks and dead cells, whose faint glow falls off from a point."""
    light, voxel = np.zeros(shape, np.float32), np.array([2, 1, 1]) / width_px
    for _ in range(int(sometimes(rng, 0.6, 1, 8))):
        centre, size = rng.uniform(0, shape), between(rng, 0.08, 0.4) * np.array([rng.uniform(1, 2), 1, 1])
        arms = zip(np.ogrid[: shape[0], : shape[1], : shape[2]], centre, voxel / size, strict=True)
        away = sum((((at - middle) * scale) ** 2).astype(np.float32) for at, middle, scale in arms)
        light += between(rng, 0.02, 0.3) / (1 + away) ** rng.uniform(1, 2)
    return light
