"""PNG files."""

import struct

import numpy as np

from organotrack.movie.stack import MAX_PLANE_PX, RGB, Index, Stack, choose_position, damaged, too_large

_MOST_COMPRESSION = 1032 * 8
"""Pixels a byte: the limit of deflate, at one bit a pixel."""
_PALETTE = 3


class PngStack(Stack):
    def _inspect(self, position: int | None) -> None:
        choose_position(self.path, (), position)
        with self.path.open("rb") as file:
            width, height, bits, self._kind = struct.unpack(">16xIIBB", file.read(26))
            size = file.seek(0, 2)
            if not 0 < width * height <= min(MAX_PLANE_PX, size * _MOST_COMPRESSION):
                raise too_large(self.path, (height, width))
            file.seek(max(size - 4096, 0))
            if b"IEND" not in file.read():
                raise damaged(self.path)
        self.colours = RGB if self._kind & 2 and self._kind != _PALETTE else ()
        self.shape, self.axes = ((height, width, 3), "YXS") if self.colours else ((height, width), "YX")
        self.dtype = np.dtype(np.uint16 if bits == 16 else np.uint8)

    def _block(self, index: Index) -> np.ndarray:
        if self._kind == _PALETTE:
            return self._indexed()[index]
        import imagecodecs

        pixels = imagecodecs.png_decode(self.path.read_bytes()).reshape(*self.shape[:2], -1)
        return (pixels[..., :3] if self.colours else pixels[..., 0])[index]

    def _indexed(self) -> np.ndarray:
        """A palette is a look-up table for grey values or labels, unless it only lists the shades in use."""
        from PIL.PngImagePlugin import PngImageFile

        with PngImageFile(self.path) as image:
            numbers, palette = np.asarray(image), np.reshape(image.getpalette() or [], (-1, 3))
        brightness = palette.max(axis=1)
        hue = palette[brightness.argmax()] / max(brightness.max(), 1)
        one_hue = np.abs(palette - np.outer(brightness, hue)).max() <= 1
        steps = np.diff(brightness)
        is_ramp = len(palette) == 256 and ((steps >= 0).all() or (steps <= 0).all())
        return brightness.astype(np.uint8)[numbers] if one_hue and not is_ramp else numbers
