"""The Laplacian of Gaussian of an image, and how much of it is noise."""

from dataclasses import dataclass

import numpy as np

from organotrack.detect.grid import sample
from organotrack.device.base import Array, Device

SIGNIFICANT = 6.0
"""A blob counts from this many standard deviations of the noise."""

# In nucleus diameters:
_OUTLINE_SIGMA = 0.05
_BLOB_SIGMA = 0.22
_GRAIN_SIGMA = 0.09
_BACKGROUND_RADIUS = 1.5
_FLOOR_RADIUS = 0.8

_NOISE_GRAIN = 0.9
"""Fields of nuclei have a `grain` of 0.2 to 0.6, and noise of 1 or more."""


@dataclass
class Response:
    brightness: Array
    """Barely smoothed, and without whatever is much wider than a nucleus."""
    blobness: Array
    """The Laplacian of Gaussian, in grey values; on a nucleus, about half its contrast."""
    floor: Array
    """The brightness of the darkest place within reach of a nucleus's centre."""
    noise: float
    """The standard deviation of the blobness that noise alone would give."""
    gain: float
    """That of the blobness for pixel noise of 1."""
    spread: float
    """The robust standard deviation of the blobness, whatever its cause."""
    grain: float
    """The spread at a scale well below a nucleus's, over `spread`."""


def respond(image: Array, across_px: np.ndarray, pixel_noise: float, device: Device) -> Response:
    """`across_px` is a nucleus's extent along z, y and x."""

    def in_plane(diameters: float) -> list[int]:
        return [0, *(int(np.ceil(diameters * size)) for size in across_px[1:])]

    sigma = _BLOB_SIGMA * across_px
    brightness = device.smooth(image, _OUTLINE_SIGMA * across_px)
    wide = in_plane(_BACKGROUND_RADIUS)
    brightness = brightness - device.maximum(device.minimum(brightness, wide), wide)
    blurred = device.smooth(brightness, sigma)
    blobness = device.curvature(blurred, sigma**2)
    floor = device.minimum(blurred, in_plane(_FLOOR_RADIUS))

    spread = _spread(blobness, device)
    grain = _spread(laplacian(brightness, _GRAIN_SIGMA * across_px, device), device) / spread if spread else 0
    gain = _noise_gain(image.shape, across_px, device)
    noise = pixel_noise * gain
    if grain > _NOISE_GRAIN:  # also where denoising or resampling has tied neighbouring pixels together
        noise = max(noise, spread)
    rounding = 1e-5 * max(float(image.max()), -float(image.min()))
    return Response(brightness, blobness, floor, max(noise, rounding), gain, spread, grain)


def laplacian(image: Array, sigma_px: np.ndarray, device: Device) -> Array:
    """Positive on bright blobs, and scaled so that blobs of all sizes compare."""
    return device.curvature(device.smooth(image, sigma_px), sigma_px**2)


def border_gain(places_px: np.ndarray, shape: tuple[int, ...], across_px: np.ndarray) -> np.ndarray:
    """How much noisier the blobness is at rows of z, y, x: pixels count twice near a mirrored border."""
    inset = np.minimum(places_px + 0.5, np.array(shape) - 0.5 - places_px)
    doubled = np.exp(-((inset / np.maximum(_BLOB_SIGMA * across_px, 0.5)) ** 2)) * (np.array(shape) > 1)
    return np.sqrt(1 + doubled).prod(axis=1)


def _noise_gain(shape: tuple[int, ...], across_px: np.ndarray, device: Device) -> float:
    point = np.zeros(np.minimum(shape, 2 * across_px.astype(int) + 5), np.float32)
    point[tuple(size // 2 for size in point.shape)] = 1
    smoothed = device.smooth(device.upload(point), _OUTLINE_SIGMA * across_px)
    return float((laplacian(smoothed, _BLOB_SIGMA * across_px, device) ** 2).sum()) ** 0.5


def _spread(image: Array, device: Device) -> float:
    values = np.abs(device.download(sample(image)))
    values = values[values > 0]
    return 1.48 * float(np.median(values)) if len(values) else 0.0
