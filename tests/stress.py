"""The stress set: conditions under which a nucleus detector may fail, drawn by code that no training uses.

`CASES[name](seed)` gives a `Case`, and `score(case, centres)` its detection F1.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tests.stress_render import Body, Scope, photograph


@dataclass(frozen=True)
class Case:
    frames: list[np.ndarray]
    """(z, y, x) each, uint16."""
    labels: list[np.ndarray]
    voxel_um: tuple[float, float, float] | None
    slivers: list[np.ndarray]
    """For each frame, the labels of which under a third is in view."""
    diameter_px: float
    """Of a typical nucleus; for reports, never for the detector."""


@dataclass(frozen=True)
class Score:
    found: int
    false: int
    missed: int

    @property
    def f1(self):
        wrong = self.false + self.missed
        return 2 * self.found / (2 * self.found + wrong) if wrong else 1.0


def score(case, centres):
    """`centres` holds, for each frame, rows of z, y, x in voxels.

    A nucleus is found when a centre lies in it; a second centre there is false. Slivers count neither way.
    """
    found = false = missed = 0
    for labels, slivers, at in zip(case.labels, case.slivers, centres, strict=True):
        at = np.rint(np.reshape(at, (-1, 3))).astype(int).clip(0, np.array(labels.shape) - 1)
        hit = labels[tuple(at.T)]
        for row in np.flatnonzero(hit == 0):  # the blur of a sliver can be wider than the sliver
            near = labels[tuple(slice(max(0, i - 2), i + 3) for i in at[row])]
            hit[row] = max(np.intersect1d(near, slivers), default=0)
        hit = hit[~np.isin(hit, slivers)]
        true = np.setdiff1d(np.flatnonzero(np.bincount(labels.ravel())), [0, *slivers])
        good = len(np.intersect1d(hit, true))
        found, false, missed = found + good, false + len(hit) - good, missed + len(true) - good
    return Score(found, false, missed)


@dataclass(frozen=True)
class Scene:
    scope: Scope
    diameter: float
    """In pixel widths."""
    count: int
    alter: Callable | None = None
    """Takes the scene, its nuclei and the generator; gives the bodies to draw."""
    overhang: float = 0.0
    """How far centres may lie outside the field, in diameters; below 0 they keep inside."""
    light: tuple[float, ...] = (1.0,)
    """For each frame, the nuclei's brightness."""
    colonies: int = 4


def _places(scene, rng):
    """Two in three nuclei are packed in colonies, where they touch; the others lie anywhere."""
    extent, d, n = scene.scope.extent, scene.diameter, scene.count
    is_deep = extent > 1.5 * d
    low = np.where(is_deep, -scene.overhang * d, 0.35 * extent)
    high = extent - low
    radii = d / 2 * rng.lognormal(0, 0.11, n)
    at = rng.uniform(low, high, (n, 3))
    packed = np.flatnonzero(rng.random(n) < 2 / 3) if scene.colonies else []
    if len(packed):
        homes = at[rng.integers(scene.colonies, size=len(packed))]
        at[packed] = homes + rng.normal(0, 0.8 * d, (len(packed), 3))
    for _ in range(80):
        at = at.clip(low, high)
        apart = at[:, None] - at
        distance = np.linalg.norm(apart, axis=2) + np.eye(n) * 1e9
        push = (1.04 * (radii[:, None] + radii) - distance).clip(0) / distance.clip(1e-3)
        at += 0.45 * (push[..., None] * apart).sum(axis=1) * is_deep
    return at.clip(low, high), radii


def _turn(scene, rng, tilt):
    """Rows are a body's axes: any direction within the plane, and in a stack leaning by about `tilt`."""
    a, b = rng.uniform(0, 2 * np.pi), rng.normal(0, tilt) * scene.scope.is_3d
    spin = np.array([[1, 0, 0], [0, np.cos(a), np.sin(a)], [0, -np.sin(a), np.cos(a)]])
    return np.array([[np.cos(b), np.sin(b), 0], [-np.sin(b), np.cos(b), 0], [0, 0, 1]]) @ spin


def _nuclei(scene, rng):
    bodies = []
    for centre, radius in zip(*_places(scene, rng), strict=True):
        stretch = rng.uniform(1.0, 1.25)
        radii = radius * np.array([rng.uniform(0.8, 1.0), stretch, 1 / stretch])
        look = {
            "brightness": rng.lognormal(0, 0.25),
            "nucleoli": int(rng.integers(2)),
            "seed": rng.integers(2**31),
        }
        bodies.append(Body(centre, radii, _turn(scene, rng, 0.5), **look))
    return bodies


def _dim(scene, bodies, rng):
    return [
        replace(body, brightness=(0.05 if rng.random() < 0.4 else 1) * rng.uniform(0.9, 1.1))
        for body in bodies
    ]


def _nucleoli(scene, bodies, rng):
    look = {"nucleolus_radius": 0.36, "nucleolus_depth": 0.9}
    return [replace(body, nucleoli=int(rng.integers(1, 4)), **look) for body in bodies]


def _patchy(scene, bodies, rng):
    return [replace(body, mottle=0.6, grain=0.16, brightness=rng.uniform(0.85, 1.15)) for body in bodies]


def _mitoses(scene, bodies, rng):
    """One nucleus in five becomes a metaphase plate, and one in five a pair in anaphase."""
    out = []
    for body, phase in zip(bodies, rng.integers(5, size=len(bodies)), strict=True):
        r = body.radii.prod() ** (1 / 3)
        look = {
            "nucleoli": 0,
            "mottle": 0.35,
            "ragged": 0.13,
            "brightness": body.brightness * rng.uniform(1.4, 2.4),
        }
        dense = replace(body, axes=_turn(scene, rng, 0.25), **look)
        if phase == 0:
            out.append(replace(dense, radii=r * np.array([0.9, 0.33, 1.05])))
        elif phase == 1:
            step = dense.axes[1] * r * rng.uniform(0.5, 0.8)
            half = replace(dense, radii=r * np.array([0.55, 0.26, 0.6]))
            out += [
                replace(half, centre=body.centre + side * step, seed=body.seed + side + 1) for side in (-1, 1)
            ]
        else:
            out.append(body)
    return out


def _border(scene, bodies, rng):
    """Those near a side move onto it, and those that then overlap are dropped."""
    extent, d, out = scene.scope.extent, scene.diameter, []
    for body in bodies:
        centre = body.centre.copy()
        gaps = np.where(extent > 0, np.minimum(centre, extent - centre), np.inf)
        if gaps[axis := gaps.argmin()] < 2 * d:
            centre[axis] = extent[axis] * (centre[axis] > extent[axis] / 2) + rng.uniform(-0.25, 0.25) * d
        if all(np.linalg.norm(centre - other.centre) > d for other in out):
            out.append(replace(body, centre=centre))
    return out


def _debris(scene, bodies, rng):
    """Bright specks, crumbs of dead cells, fibres and faint smears: as many pieces as there are nuclei."""
    d, centres, out = scene.diameter, np.array([body.centre for body in bodies]), []
    places = rng.uniform(0, scene.scope.extent, (20 * len(bodies), 3))
    places = places[np.linalg.norm(places[:, None] - centres, axis=2).min(axis=1) > 0.85 * d]
    for centre in places[: len(bodies)]:
        piece = Body(centre, np.ones(3), _turn(scene, rng, 0.1), seed=rng.integers(2**31), is_nucleus=False)
        kind = rng.choice(["speck", "crumbs", "fibre", "smear"], p=[0.7, 0.15, 0.07, 0.08])
        if kind == "speck":
            out.append(replace(piece, radii=d * rng.uniform(0.05, 0.12, 3), brightness=rng.uniform(1, 6)))
        elif kind == "crumbs":
            for offset in rng.normal(0, 0.2 * d, (rng.integers(3, 6), 3)) * [scene.scope.is_3d, 1, 1]:
                radii = d * rng.uniform(0.04, 0.08, 3)
                out.append(replace(piece, centre=centre + offset, radii=radii, brightness=rng.uniform(1, 3)))
        elif kind == "fibre":
            out.append(replace(piece, radii=d * np.array([0.08, 0.05, rng.uniform(1, 2)]), brightness=1.2))
        else:
            out.append(replace(piece, radii=d * rng.uniform(0.9, 1.5, 3), brightness=0.1, edge=0.3))
    return bodies + out


def _make(name, scene, seed):
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    bodies = _nuclei(scene, rng)
    bodies = scene.alter(scene, bodies, rng) if scene.alter else bodies
    shots = []
    for light in scene.light:
        shots.append(photograph(bodies if light else [], scene.scope, light, rng))
        steps = rng.normal(0, 0.02 * scene.diameter, (len(bodies), 3)) * [scene.scope.is_3d, 1, 1]
        bodies = [replace(body, centre=body.centre + step) for body, step in zip(bodies, steps, strict=True)]
    frames, labels, slivers = map(list, zip(*shots, strict=True))
    pixel_um = 9.0 / scene.diameter
    voxel_um = (pixel_um * scene.scope.z_step, pixel_um, pixel_um) if scene.scope.is_3d else None
    return Case(frames, labels, voxel_um, slivers, scene.diameter)


def _scenes():
    flat = Scene(Scope((1, 420, 420)), 24, 100, overhang=-0.3)
    deep = Scene(Scope((22, 180, 180), z_step=4, blur_z=3), 20, 100, overhang=-0.3)

    def vary(scene, shape=None, scope=None, **changes):
        scope = replace(scene.scope, shape=shape or scene.scope.shape, **scope or {})
        return replace(scene, scope=scope, **changes)

    for kind, plain, wide in (("2d", flat, (1, 1200, 1200)), ("3d", deep, (22, 480, 480))):
        yield f"{kind} plain", plain
        yield f"{kind} 20x dimmer", vary(plain, scope={"photons": 3000, "haze": 0.04}, alter=_dim)
        yield f"{kind} dark nucleoli", vary(plain, alter=_nucleoli)
        faint = {"photons": 7, "background": 20, "read_noise": 3}
        yield f"{kind} patchy, SNR 1", vary(plain, scope=faint, alter=_patchy)
        yield f"{kind} mitoses", vary(plain, alter=_mitoses)
        yield f"{kind} cut by the border", vary(plain, alter=_border, count=150, colonies=0)
        yield f"{kind} debris", vary(plain, alter=_debris, count=70)
        yield f"{kind} mostly empty", vary(plain, wide, count=5, colonies=0, scope={"photons": 80})
        yield f"{kind} blank frame", vary(plain, light=(1, 0, 1), count=60)
        yield f"{kind} blank movie", vary(plain, light=(0,))
        yield (
            f"{kind} bleaching",
            vary(plain, light=(1, 0.5, 0.25, 0.12, 0.06), count=60, scope={"photons": 400}),
        )
    yield "2d 6 px", vary(flat, (1, 140, 140), {"blur": 0.7}, diameter=6, count=150)
    yield (
        "3d 6 px",
        vary(deep, (18, 64, 64), {"blur": 0.6, "z_step": 1.5, "blur_z": 1.2}, diameter=6, count=150),
    )
    yield "2d 150 px", vary(flat, (1, 1700, 1700), {"blur": 2.5, "photons": 60}, diameter=150, count=60)
    large = {"blur": 2.5, "z_step": 12, "blur_z": 10, "photons": 60}
    yield "3d 150 px", vary(deep, (18, 720, 720), large, diameter=150, count=14)
    yield "3d z step 1", vary(deep, (80, 160, 160), {"z_step": 1, "blur_z": 2.5})
    yield "3d z step 12", vary(deep, (12, 280, 280), {"z_step": 12, "blur_z": 6}, diameter=32)
    yield "3d 5 planes", vary(deep, (5, 340, 340))
    yield "3d 300 planes", vary(deep, (300, 96, 96), {"z_step": 1.5, "blur_z": 2.5}, count=130, colonies=8)


CASES: dict[str, Callable[[int], Case]] = {
    name: partial(_make, name, scene) for name, scene in sorted(_scenes(), key=lambda each: each[0][:2])
}
