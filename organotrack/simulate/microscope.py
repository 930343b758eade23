"""From light to grey values: the stage, the optics and the camera."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from organotrack.movie.calibration import Calibration
from organotrack.simulate.options import Options
from organotrack.simulate.render import Zyx

CAMERA_OFFSET = 100
GAIN = 4
"""Grey values for each photon."""
READ_NOISE = 2.0
"""In photons."""
HAZE = 0.12
"""The share of light that is scattered over about a nucleus's radius."""


def stage_offsets_um(options: Options, flat: bool, rng: np.random.Generator) -> np.ndarray:
    """By frame, as z, y, x from 0: a creep whose direction wanders, a tremble, and the jumps."""
    weight = np.array([0 if flat else 0.4, 1, 1])
    steps = ndimage.gaussian_filter1d(rng.normal(size=(options.frames + 80, 3)), 10, axis=0)[40:-40]
    steps = options.drift_um * (3.5 * steps + 0.35 * rng.normal(size=steps.shape)) * weight
    jumps = rng.normal(size=(options.jumps, 3)) * weight
    when = 1 + rng.choice(options.frames - 1, options.jumps, replace=False)
    steps[when] += options.jump_um * jumps / np.linalg.norm(jumps, axis=1, keepdims=True)
    steps[0] = 0
    return steps.cumsum(axis=0)


@dataclass(frozen=True)
class Microscope:
    options: Options
    shape: Zyx
    z_step_um: float
    blur_z_um: float = 0.0
    dimming_per_um: float = 0.0
    unevenness: float = 0.0

    @cached_property
    def calibration(self) -> Calibration:
        pixel_um = float(self.options.pixel_um)
        return Calibration((float(self.z_step_um), pixel_um, pixel_um), float(self.options.interval_min))

    def expose(self, light: np.ndarray, t: int) -> np.ndarray:
        """The frame that the camera records. `light` is used up."""
        options, (depth, height, width) = self.options, self.shape
        if depth > 1 and self.blur_z_um:
            kernel = cv2.getGaussianKernel(9 + 2 * int(3 * self._blur_z_px), self._blur_z_px)
            light = cv2.filter2D(light.reshape(depth, -1), -1, kernel).reshape(self.shape)
        rng = np.random.default_rng([options.seed, 1, t])
        frame = np.empty(self.shape, np.uint16)
        lamp, background = (_stretch(field, height, width) for field in self._fields)
        for z, (plane, haze) in enumerate(zip(light, self._haze(light), strict=True)):
            if options.blur_um:
                plane = cv2.GaussianBlur(plane, (0, 0), float(self._blur_px(z)))
            plane *= 1 - HAZE
            plane += _stretch(HAZE * haze, height, width)
            plane *= float(self._photons(z, t))
            plane *= lamp
            plane += background
            if options.noise:  # one normal draw stands for shot and read noise together
                spread = np.sqrt(np.maximum(plane, 0) + READ_NOISE**2) * options.noise
                plane += spread * rng.standard_normal(plane.shape, np.float32)
            frame[z] = np.clip(GAIN * plane + (CAMERA_OFFSET + 0.5), 0, 2**16 - 1)
        return frame

    def mean_grey(
        self, brightness: np.ndarray, position_px: np.ndarray, radius_px: np.ndarray, t: int
    ) -> np.ndarray:
        """The mean grey value to expect of nuclei; `radius_px` is their extent along z, y and x."""
        z = position_px[:, 0]
        # Blur along one axis takes about 0.51 σ/r of a disc's light outside it, and 0.6 σ/r of a ball's.
        lost = self._blur_px(z) * (1 / radius_px[:, 1] + 1 / radius_px[:, 2])
        if self.shape[0] > 1:
            lost = 0.6 * (lost + np.hypot(self._blur_z_px, 0.3) / radius_px[:, 0])
        else:
            lost *= 0.51
        kept = np.exp(-lost)
        where = ((position_px[:, 1:] + 0.5) / self.shape[1:] * self._fields[0].shape).astype(int).T
        lamp, background = (
            field.take(np.ravel_multi_index(where, field.shape, "clip")) for field in self._fields
        )
        light = brightness * (kept * (1 - HAZE) + 0.45 * HAZE)
        return CAMERA_OFFSET + GAIN * (light * self._photons(z, t) * lamp + background)

    @property
    def _blur_z_px(self) -> float:
        return self.blur_z_um / self.z_step_um

    def _blur_px(self, z: np.ndarray | int) -> np.ndarray:
        """Within a plane. Scattering widens it with depth, up to twice."""
        return self.options.blur_um / self.options.pixel_um * (2 - self._transmission(z))

    def _transmission(self, z: np.ndarray | int) -> np.ndarray:
        return np.exp(-self.dimming_per_um * self.z_step_um * z)

    def _photons(self, z: np.ndarray | int, t: int) -> np.ndarray:
        options = self.options
        bleached = np.exp(-options.bleaching_per_h * options.interval_min * t / 60)
        return options.photons * bleached * self._transmission(z)

    def _haze(self, light: np.ndarray) -> np.ndarray:
        """The scattered light, in planes of fewer pixels."""
        options, (_, height, width) = self.options, self.shape
        shrink = max(1, round(options.diameter_um / options.pixel_um / 4))
        size = (max(1, width // shrink), max(1, height // shrink))
        small = np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in light])
        sigma = options.diameter_um / 2 / self.calibration.spacing / (1, shrink, shrink)
        return ndimage.gaussian_filter(small, sigma * (len(light) > 1, 1, 1), truncate=3)

    @cached_property
    def _fields(self) -> tuple[np.ndarray, np.ndarray]:
        """The lamp's strength and the background's photons across the view, on a coarse grid."""
        options = self.options
        rng = np.random.default_rng([options.seed, 2])
        y, x = np.ogrid[-1:1:64j, -1:1:64j]
        middle = rng.uniform(-0.3, 0.3, 2)
        lamp = np.exp(-0.5 * self.unevenness * ((y - middle[0]) ** 2 + (x - middle[1]) ** 2))
        clouds = ndimage.gaussian_filter(rng.normal(size=lamp.shape), 7, mode="wrap")
        clouds = np.exp(0.6 * self.unevenness * (clouds - clouds.mean()) / clouds.std())
        background = options.photons * options.background * lamp * clouds
        return lamp.astype(np.float32), background.astype(np.float32)


def _stretch(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    return cv2.resize(plane, (width, height), interpolation=cv2.INTER_LINEAR)
