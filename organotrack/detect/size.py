"""How large the nuclei of a movie are."""

from collections.abc import Sequence

import numpy as np

from organotrack.detect.grid import coarsen
from organotrack.detect.noise import PixelNoise
from organotrack.detect.response import SIGNIFICANT, laplacian
from organotrack.detect.verdict import third_highest, weighted_median
from organotrack.device.base import Array, Device
from organotrack.device.cpu import CPU
from organotrack.measure.regions import measure_regions

_CROP_PX = 1024
_CROP_VOXELS = 1 << 25
_STEPS = 3
"""Scales in an octave."""
_FINEST_SIGMA_PX = 1.1
_LEAST_SIGMA_PX = 1.5
"""Anything finer is a few photons or hot pixels side by side."""
_OCTAVES = 6
_WIDTH_SIGMAS = 8**0.5
"""The diameter of a disc, over the sigma that answers it most."""
LIKELY_WIDTH_UM = (3.0, 20.0)


def busiest_part(image: np.ndarray, device: Device) -> tuple[np.ndarray, np.ndarray]:
    """A crop of bounded size where there is most to see, and up to three of its fullest planes."""
    binning, block = 4, 8
    planes = np.arange(0, len(image), max(1, len(image) // 24))
    energies = []
    for z in planes:
        blobness = laplacian(
            coarsen(image[z : z + 1], (1, binning, binning), device), np.array([0, 1.5, 1.5]), device
        )
        energies.append(device.download(device.shrink(device.xp.maximum(blobness, 0) ** 2, block, block))[0])
    energy, cell = np.stack(energies), binning * block
    side = int(np.clip((_CROP_VOXELS / len(image)) ** 0.5, _CROP_PX // 2, _CROP_PX))
    nearby = CPU.smooth(energy.sum(axis=0)[None], (0, side / cell / 4, side / cell / 4))[0]
    centre = (np.array(np.unravel_index(nearby.argmax(), nearby.shape)) + 0.5) * cell
    y, x = np.clip(centre - side / 2, 0, np.maximum(np.subtract(image.shape[1:], side), 0)).astype(int)
    fullness = energy[:, y // cell : (y + side) // cell + 1, x // cell : (x + side) // cell + 1].sum(
        axis=(1, 2)
    )
    fullest = planes[np.argsort(-fullness)[: max(1, len(planes) // 4)]]
    crop = image[:, y : y + side, x : x + side]
    return crop, crop[fullest[:: max(1, len(fullest) // 3)][:3]]


def vote_width_px(planes: Sequence[np.ndarray], pixel_um: float | None, device: Device) -> float | None:
    """The width that the blobs of all scales in these (y, x) planes vote for; None if there are no blobs."""
    sigma, votes = np.concatenate([_votes(plane[None], pixel_um, device) for plane in planes]).T
    if not len(sigma):
        return None
    choices = np.geomspace(_FINEST_SIGMA_PX, 80, 100)
    support = np.exp(-0.5 * (np.log(choices[:, None] / sigma) / 0.25) ** 2) @ votes
    return _WIDTH_SIGMAS * float(choices[support.argmax()])


def typical_extent_px(found: Sequence[tuple[np.ndarray, np.ndarray]], device: Device) -> np.ndarray | None:
    """Depth, width and width, from pairs of masks and the confidence of each label; None if there are none."""
    covariances, weights = [], []
    for masks, confidence in found:
        spots = measure_regions(masks, None, device)
        covariances.append(spots["covariance"].astype(np.float64))
        weights.append(confidence[spots["label"] - 1] * spots["volume_px"] ** 0.5)  # fragments count less
    (zz, _, _, yy, yx, xx), weight = np.concatenate(covariances).T, np.concatenate(weights)
    if not len(weight):
        return None
    # A ball's variance along an axis is a twentieth of its squared diameter, and a disc's a sixteenth.
    ratio = 20 if len(found[0][0]) > 1 else 16
    width = weighted_median(ratio * np.sqrt(yy * xx - yx**2), weight) ** 0.5
    return np.array([max(weighted_median(ratio * (zz - 1 / 12), weight), 1) ** 0.5, width, width])


def _votes(plane: np.ndarray, pixel_um: float | None, device: Device) -> np.ndarray:
    """Rows of a blob's sigma and its say.

    Strength counts most, which keeps out texture and speckle. Size counts too, though less than area would.
    A blob that is filled with much smaller ones is a colony or an organoid, and has almost no say;
    one that has peers must be fuller, since it may well be a nucleus with bright foci.
    """
    blobs = _scale_space(coarsen(plane, (1, 1, 1), device), device)
    noise = PixelNoise(plane).at(blobs[:, 2:]) / (np.sqrt(2 * np.pi) * blobs[:, 0])
    inset = np.minimum(blobs[:, 2:], plane.shape[1:] - blobs[:, 2:]).min(axis=1)
    slope = blobs[:, 0] > np.maximum(inset, min(plane.shape[1:]) / 8)  # of the lamp, mirrored into a ridge
    blobs = blobs[(blobs[:, 1] > SIGNIFICANT * noise) & (blobs[:, 0] > _LEAST_SIGMA_PX) & ~slope]
    if not len(blobs):
        return np.zeros((0, 2))
    blobs = blobs[np.argsort(-(blobs[:, 1] ** 2) * blobs[:, 0])[:600]]
    sigma, peak, y, x = blobs.T
    say = np.minimum(peak, third_highest(peak)) ** 2.5 * sigma**1.65
    apart = np.hypot(y[:, None] - y, x[:, None] - x) / sigma[:, None]
    scale, strong = sigma / sigma[:, None], peak > 0.4 * peak[:, None]
    members = strong & (apart < 1.6) & (scale < 0.3) & (sigma > 2)
    peers = strong & (apart > 2) & (np.abs(np.log(scale)) < 0.35)
    filled = (members * scale**2).sum(axis=1) / np.where(peers.sum(axis=1) >= 2, 0.25, 0.14)
    colony = np.minimum(members.sum(axis=1) / 4.5, filled)
    if pixel_um is not None:
        width_um = _WIDTH_SIGMAS * sigma * pixel_um
        low, high = LIKELY_WIDTH_UM
        colony[width_um < high] = 0
        say *= np.clip(np.minimum(width_um / low, high / width_um) ** 4, 0.05, 1)
    return np.stack([sigma, say / (1 + colony**4)], axis=1)


def _scale_space(plane: Array, device: Device) -> np.ndarray:
    """Rows of sigma, blobness, y and x of the maxima over place and scale."""
    xp = device.xp
    sigmas = _FINEST_SIGMA_PX * 2 ** (np.arange(_STEPS + 2) / _STEPS)
    blobs, blur = [np.zeros((0, 4))], 0.5
    for octave in range(_OCTAVES):
        if min(plane.shape[1:]) < 4:
            break
        blurred = [device.smooth(plane, np.array([0, 1, 1]) * (s**2 - blur**2) ** 0.5) for s in sigmas]
        levels = xp.concatenate(
            [device.curvature(b, (0, s**2, s**2)) for b, s in zip(blurred, sigmas, strict=True)]
        )
        is_peak = (
            (levels == device.maximum(levels, (1, 1, 1))) & (levels > 1e-3 * levels.max()) & (levels > 0)
        )
        level, y, x = xp.nonzero(is_peak[1:-1])
        finer, peak, coarser = (device.download(levels[level + k, y, x]).astype(np.float64) for k in range(3))
        level, y, x = (device.download(index) for index in (level, y, x))
        between = 0.5 * (coarser - finer) / np.maximum(2 * peak - finer - coarser, 1e-6 * peak)
        sigma = _FINEST_SIGMA_PX * 2 ** (octave + (level + 1 + between) / _STEPS)
        blobs.append(np.stack([sigma, peak, (y + 0.5) * 2**octave, (x + 0.5) * 2**octave], axis=1))
        plane, blur = device.shrink(blurred[_STEPS - 1], 2, 2), (sigmas[_STEPS - 1] ** 2 + 0.25) ** 0.5 / 2
    return np.concatenate(blobs)
