"""What cameras, lamps and image processing do to a patch."""

import numpy as np
from scenes import Rng, between, grain, sometimes

from organotrack.detect.network.grid import binned, brightness
from organotrack.device.cpu import CPU

_WHITE = np.random.default_rng(0).standard_normal(1 << 21, np.float32)


def _white(rng: Rng, shape: tuple[int, ...]) -> np.ndarray:
    size = int(np.prod(shape))
    return _WHITE[(start := rng.integers(len(_WHITE) - size)) : start + size].reshape(shape)


def record(light: np.ndarray, rng: Rng) -> np.ndarray:
    image = light / (brightness(binned(light, CPU), CPU) or 1)
    image = np.maximum(image - np.median(image[:, ::8, ::8]) * (rng.random() < 0.3), 0)
    plane = (1, *image.shape[1:])
    lamp = np.exp(rng.uniform(0, 0.25) * grain(rng, plane, 25, True))
    if rng.random() < 0.08:  # a light sheet's stripes
        lamp = lamp * np.exp(
            rng.uniform(0.03, 0.2) * grain(rng, (1, plane[1], 1), between(rng, 0.6, 4), True)
        )
    base = between(rng, 0.005, 1.5)
    image = (image + base) * lamp
    if rng.random() < 0.1:
        image = image ** rng.uniform(0.6, 1.5)
    noise = between(rng, 0.004, 0.15) if rng.random() < 0.7 else between(rng, 0.1, 0.9)
    if noise > 0.15 and base < 0.2 and rng.random() < 0.4:
        image = (rng.poisson(np.minimum(image, 1e3) / noise**2) * noise**2).astype(np.float32)
    else:
        shot = rng.random()
        speckle = _white(rng, image.shape)
        if rng.random() < 0.4:  # enlarged or denoised
            speckle = CPU.smooth(
                speckle, np.array([sometimes(rng, 0.3, 0, 0.6), 1, 1]) * between(rng, 0.4, 1.5)
            )
        image = image + noise * speckle * np.sqrt(1 - shot + shot * image / (1 + base))
    if rng.random() < 0.15:  # deconvolved
        image = CPU.smooth(image, (0, 0.5, 0.5))
        image += rng.uniform(0.2, 0.7) * (image - CPU.smooth(image, (0.7, 2, 2))) * 2
    if len(image) > 1 and rng.random() < 0.2:  # deconvolved hard, which leaves holes and rings
        floor = np.quantile(image[:, ::8, ::8], 0.2)
        image = CPU.smooth(image, (0, 0.5, 0.5))
        image += rng.uniform(0.7, 3) * (
            image - CPU.smooth(image, (rng.uniform(0.5, 1.2), *[rng.uniform(1, 2.5)] * 2))
        )
        image = np.abs(image - floor) if rng.random() < 0.2 else np.maximum(image - floor, 0)
    if rng.random() < 0.15:
        image = np.maximum(image, base + rng.uniform(-1, 1) * noise)
    if rng.random() < 0.1:
        image = np.minimum(image, base + rng.uniform(0.8, 2))
    if rng.random() < 0.1:  # hot and dead pixels
        image.flat[rng.integers(image.size, size=rng.integers(1, 30))] = rng.choice([0, 3, 10]) * rng.random()
    if rng.random() < 0.08:
        step = between(rng, 0.02, 0.2)
        image = np.round(image / step) * step
    return image.astype(np.float32)
