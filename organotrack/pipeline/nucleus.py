"""One nucleus's outline from a click. All arrays are a small box of a frame, as z, y, x."""

import numpy as np

from organotrack.measure.mixture import share_out

_LEAST_CONTRAST = 5.0
"""Of the smoothed nucleus over its background, in standard deviations of the smoothed noise."""
_REACH = 1.6
"""How far an outline can go from its centre, in radii of a usual nucleus."""


def distances(shape: tuple[int, ...], centre: np.ndarray, radius_px: np.ndarray) -> np.ndarray:
    """From each voxel to the centre, in radii."""
    axes = zip(np.indices(shape, np.float32, sparse=True), centre, radius_px, strict=True)
    return np.sqrt(sum(((index - np.float32(middle)) / np.float32(r)) ** 2 for index, middle, r in axes))


def find_nucleus(
    image: np.ndarray, free: np.ndarray, click: np.ndarray, radius_px: np.ndarray
) -> np.ndarray | None:
    """The voxels, among the `free` ones, of the bright body at or beside the click; None if there is none."""
    from scipy import ndimage

    known = np.isfinite(image)
    off_click = distances(image.shape, click, radius_px)
    near = free & (off_click <= 0.8)
    if not known.any() or not near.any():
        return None
    pixels = np.where(known, image, np.median(image[known])).astype(np.float32)
    sigma = np.where(np.array(image.shape) > 1, radius_px / 5, 0)
    smooth = ndimage.gaussian_filter(pixels, sigma, truncate=2.5)
    background, peak = float(np.quantile(smooth[free], 0.25)), float(smooth[near].max())
    noise = 1.05 * np.median(np.abs(np.diff(pixels[:, ::2], axis=2))) if image.shape[2] > 1 else 0
    averaged = np.prod(np.maximum(2 * np.sqrt(np.pi) * sigma, 1))
    if peak - background <= _LEAST_CONTRAST * noise / np.sqrt(averaged):
        return None

    light, centre = np.where(free, smooth - background, 0), click.astype(float)
    bright = light > (peak - background) / 2
    points, weights = np.argwhere(bright), light[bright]
    for _ in range(8):  # mean shift, to the middle of the body nearest the click
        close = np.square((points - centre) / radius_px).sum(axis=1) <= 1
        if close.any():
            centre = weights[close] @ points[close] / weights[close].sum()
    away = distances(image.shape, centre, radius_px)
    core = light[free & (away <= max(0.5, away[bright].min()))]
    bright = (light > np.quantile(core, 0.75) / 2) & (away <= _REACH)
    if np.quantile(core, 0.75) <= 0 or not bright.any():
        return None
    bodies = ndimage.label(bright)[0]
    body = bodies == bodies[bright][away[bright].argmin()]
    in_plane = np.zeros((3, 3, 3), bool)
    in_plane[1] = ndimage.generate_binary_structure(2, 1)
    body = ndimage.binary_fill_holes(body, in_plane) & free
    if not body[off_click <= max(0.5, off_click.min())].any():
        return None
    # The glow around a neighbour's outline is bright too, but it is a thin shell and no body.
    usual = np.count_nonzero(away <= 1)
    return body if body.sum() >= 0.1 * usual and body[away <= max(0.35, away.min())].mean() > 0.5 else None


def halves(
    inside: np.ndarray, image: np.ndarray | None, spacing: np.ndarray, click: np.ndarray | None
) -> np.ndarray:
    """Of an outline that holds two nuclei, the voxels of the one at the click, or else of either."""
    points = np.argwhere(inside) * spacing
    light = np.ones(len(points)) if image is None else np.nan_to_num(image[inside].astype(float))
    middle = points.mean(axis=0)
    spread, axes = np.linalg.eigh(np.cov(points.T))
    shift = np.sqrt(spread[-1]) * axes[:, -1]
    if click is not None:
        toward = click * spacing - middle
        shift = toward if toward @ toward > 0.1 * spread[-1] else shift * (1 if shift @ toward >= 0 else -1)
    shape = np.eye(3) * max(spread[-2], 0.1 * spacing.min() ** 2)
    weights = light - light.min() + 0.2 * np.ptp(light) + 1e-9
    half = np.zeros_like(inside)
    half[inside] = share_out(
        points, weights, np.array([middle - shift, middle + shift]), np.array([shape] * 2)
    )
    return half
