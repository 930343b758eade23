"""Nuclei of known size for the Gaussian fit."""

from dataclasses import replace

import numpy as np

from organotrack.measure.gaussians import fit_gaussians
from organotrack.measure.radius import usual_radius_px
from organotrack.measure.regions import measure_regions
from tests.stress_render import Body, Scope, photograph

SCOPES = {"2D": Scope((1, 200, 200)), "3D": Scope((14, 200, 200), z_step=3, blur_z=3)}


def clicked(labels, every=1):
    """What the masks measure, and points that miss each centre by about an eighth of a radius."""
    true = {name: values[::every] for name, values in measure_regions(labels, None).items()}
    miss = 0.27 * np.sqrt(true["covariance"][:, [0, 3, 5]]) * [len(labels) > 1, 1, 1]
    return true, true["position"] + np.random.default_rng(0).normal(0, miss)


def fit(image, points):
    return fit_gaussians(image, points, usual_radius_px(image, points))


def pairs(scope, seed, debris=0):
    """Nine pairs of touching nuclei, with so many bright specks against each nucleus: the image and labels."""
    rng, nuclei, specks = np.random.default_rng(seed), [], []
    for y, x in np.ndindex(3, 3):
        angle, middle = rng.uniform(0, np.pi), np.array([scope.extent[0] / 2, 35 + 65 * y, 35 + 65 * x])
        axes = np.array([[1, 0, 0], [0, np.cos(angle), np.sin(angle)], [0, -np.sin(angle), np.cos(angle)]])
        for side in (-1, 1):
            radii = rng.uniform(8, 11) * np.array([1, 0.85, 1.2])
            body = Body(middle + side * radii[1] * axes[1], radii, axes, rng.integers(2**31))
            nuclei.append(replace(body, brightness=rng.uniform(0.6, 1.4)))
            for turn in rng.uniform(-1.3, 1.3, 3)[:debris]:
                centre = (
                    body.centre + (np.array([0, side * np.cos(turn), np.sin(turn)]) * (radii + 2.5)) @ axes
                )
                specks.append(Body(centre, np.full(3, 2.5), axes, 0, brightness=3, is_nucleus=False))
    return photograph(nuclei + specks, scope, 1, rng)[:2]
