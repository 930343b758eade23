"""The network on PyTorch, for training and for CUDA."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from organotrack.detect.network.unet import Network, unet
from organotrack.device.base import Array


class TorchUnet:
    def __init__(self, network: Network, device: str = "cpu") -> None:
        self.dimensions, self.device = network.dimensions, device
        self.weights = {name: torch.tensor(array, device=device) for name, array in network.weights.items()}

    def maps(self, stacks: Tensor, depth: Tensor) -> Tensor:
        """From (stack, z, y, x) and (stack, z) to (stack, z, map, y, x)."""
        count, planes, height, width = stacks.shape
        ops = _Operations(self.weights, planes)
        maps = unet(ops, stacks.reshape(-1, 1, height, width), depth.reshape(-1, 1, 1, 1), self.dimensions)
        return maps.unflatten(0, (count, planes))

    def run(self, xp: Any, image: Array, depth: np.ndarray) -> Array:
        """One stack, from and to the arrays of `xp`. CuPy's stay on the card."""
        with torch.no_grad():
            stack = torch.from_dlpack(image).to(self.device)
            maps = self.maps(stack[None], torch.from_numpy(depth).to(self.device)[None])[0]
        return maps.cpu().numpy() if xp is np else xp.from_dlpack(maps)

    def network(self) -> Network:
        weights = {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.weights.items()}
        return Network(self.dimensions, weights)


class _Operations:
    def __init__(self, weights: dict[str, Tensor], planes: int) -> None:
        self._weights, self._planes = weights, planes

    def convolve(self, name: str, x: Tensor, shape: tuple[int, int, int], stride: int = 1) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        return functional.conv2d(
            x, self._weights[name], self._weights[f"{name}_bias"], stride, (shape[2] - 1) // 2
        )

    def relu(self, x: Tensor) -> Tensor:
        return x.relu_()

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        return a + b

    def double(self, x: Tensor) -> Tensor:
        return functional.interpolate(x, scale_factor=2)

    def beside(self, x: Tensor) -> Tensor:
        stacks = x.permute(0, 2, 3, 1).unflatten(0, (-1, self._planes))
        padded = torch.cat([stacks[:, :1], stacks, stacks[:, -1:]], 1)
        return torch.cat([padded[:, :-2], padded[:, 2:]], -1).flatten(0, 1).permute(0, 3, 1, 2)

    def squash(self, x: Tensor) -> Tensor:
        return torch.cat([functional.softsign(x), x.sign() * torch.log1p(20 * x.abs()) / 3], 1)

    def unpack(self, x: Tensor) -> Tensor:
        return functional.pixel_shuffle(x.contiguous(), 2)
