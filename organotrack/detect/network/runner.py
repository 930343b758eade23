"""Running a network: on PyTorch where that has a CUDA device, and else on ONNX Runtime."""

import shutil
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec

import numpy as np

from organotrack.detect.network.unet import STRIDE, Map, Network
from organotrack.device.base import Array, Device

Engine = Callable[[Array, np.ndarray], Array]


@cache
def torch_device() -> str | None:
    """PyTorch takes seconds to import, so it is asked only where NVIDIA's driver is installed."""
    if find_spec("torch") is None or shutil.which("nvidia-smi") is None:
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else None


class Runner:
    def __init__(self, network: Network, device: Device, gpu: bool = False) -> None:
        """With `gpu`, PyTorch's is used if it gives the CPU's result on a small tile."""
        from organotrack.detect.network.on_onnx import onnx_runner

        self.device, self.note = device, ""
        on_cpu = onnx_runner(network)
        self._engine: Engine = lambda image, depth: device.upload(on_cpu(device.download(image), depth))
        if gpu and (name := torch_device()):
            self._try_torch(network, name)
        elif gpu and device.name == "cuda":
            self.note = "The network runs on the CPU, because PyTorch with CUDA is not installed."

    def __call__(self, image: Array, depth: np.ndarray) -> Array:
        """From a normalised (z, y, x) image of any size to (z, map, y, x)."""
        xp, (_, height, width) = self.device.xp, image.shape
        if height % STRIDE or width % STRIDE:
            image = xp.pad(image, ((0, 0), (0, -height % STRIDE), (0, -width % STRIDE)), mode="edge")
        return xp.ascontiguousarray(self._engine(image, depth.astype(np.float32))[:, :, :height, :width])

    def both_ways(self, image: Array, depth: np.ndarray) -> Array:
        """The mean of the maps of the image as it is, and turned by 180°."""
        turned = self(self.device.xp.ascontiguousarray(image[:, ::-1, ::-1]), depth)[:, :, ::-1, ::-1]
        turned[:, Map.TO_Y : Map.TO_X + 1] *= -1
        return (self(image, depth) + turned) / 2

    def _try_torch(self, network: Network, name: str) -> None:
        from organotrack.detect.network.on_torch import TorchUnet

        device = self.device
        tile = (
            device.upload(np.random.default_rng(0).random((3, 32, 32), np.float32)),
            np.zeros(3, np.float32),
        )
        try:
            engine = partial(TorchUnet(network, name).run, device.xp)
            # A GPU may multiply with 10 bits of mantissa.
            if np.allclose(device.download(engine(*tile)), device.download(self._engine(*tile)), 0.03, 0.1):
                self._engine = engine
                return
            reason = "its result differs from the CPU's"
        except RuntimeError as error:
            reason = f"PyTorch reports: {str(error).partition(chr(10))[0].rstrip('.')}"
        self.note = f"The network runs on the CPU, because the GPU cannot be used ({reason})."
