"""The picture under the overlays. Only as many pixels are worked on as the screen has."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from organotrack.analysis.palette import RAMP, RAMP_STEPS
from organotrack.gui.model.colours import PALETTE, colour_map, packed
from organotrack.gui.model.frames import Pixels
from organotrack.gui.model.lens import Lens
from organotrack.gui.workspace import Workspace
from organotrack.project.masks import MaskStore

BLACK = 0xFF000000


@dataclass
class Picture:
    pixels: np.ndarray
    waiting: bool = False
    """Some of it has yet to be read."""
    problem: str = ""

    def ready(self, found: Pixels | str | None) -> Pixels | None:
        self.waiting |= found is None
        if isinstance(found, str):
            self.problem = found
            return None
        return found


def render(workspace: Workspace, lens: Lens, t: int, projection: str, patience_s: float = 0) -> Picture:
    """The visible channels, added up."""
    picture, first = Picture(np.full(lens.size[::-1], BLACK, np.uint32)), True
    for key in workspace.image_keys(t, projection):
        found = picture.ready(workspace.frames.get(key, 0 if picture.waiting else patience_s))
        if found is None:
            continue
        channel = workspace.display.channels[int(key.which)]
        grey = _resampled(lens.cut(found.values), lens, channel.limits or found.limits)
        if found.depth is not None:
            level = (
                nearest(found.depth, lens).astype(np.int32) * (RAMP_STEPS - 1) // workspace.document.box[1, 0]
            )
            layer = _depth_table().take(level * 256 + grey)
        elif channel.colour_map == "Grey":
            layer = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGRA).view(np.uint32)[..., 0]
        else:
            layer = packed(colour_map(channel.colour_map)).take(grey)
        if not first:
            layer = cv2.add(picture.pixels.view(np.uint8), layer.view(np.uint8)).view(np.uint32)
        picture.pixels, first = layer, False
    return picture


def nearest(plane: np.ndarray, lens: Lens) -> np.ndarray:
    """The plane's own value under each screen pixel; 0 beyond its edges."""
    result = np.zeros(lens.size[::-1], plane.dtype)
    parts, indexes = [], []
    for axis, size, length in zip(lens.axes[::-1], lens.size[::-1], plane.shape, strict=True):
        index = np.floor((np.arange(size) + 0.5 - size / 2) / lens.scale[axis] + lens.centre[axis] + 0.5)
        parts.append(slice(*index.searchsorted([0, length])))
        indexes.append(index[parts[-1]].astype(np.intp))
    rows, columns = indexes
    if len(rows) and len(columns):
        distinct, repeated = np.unique(rows, return_inverse=True)
        result[tuple(parts)] = plane[distinct].take(columns, 1).take(repeated, 0)
    return result


class Edges:
    """The screen pixels that lie just inside the regions of a mask."""

    def __init__(self, masks: MaskStore, t: int, detected: np.ndarray, lens: Lens, width: int) -> None:
        self.strokes = masks.strokes.get(t)
        painted = masks.painted(t, detected, lens.box(detected.shape)) if self.strokes else detected
        seen = nearest(lens.cut(painted), lens)
        edge = np.zeros(seen.shape, bool)
        across, down = seen[:, width:] != seen[:, :-width], seen[width:] != seen[:-width]
        edge[:, width:] = across
        edge[:, :-width] |= across
        edge[width:] |= down
        edge[:-width] |= down
        self._at = np.flatnonzero(edge & (seen != 0))
        self._label = seen.ravel()[self._at]

    def draw(self, pixels: np.ndarray, labels: np.ndarray, colours: np.ndarray, opacity: np.ndarray) -> None:
        """Those of the regions that have these labels."""
        order = np.argsort(labels)
        owner = order[np.minimum(labels[order].searchsorted(self._label), len(labels) - 1)]
        owned = labels[owner] == self._label
        pixels.ravel()[self._at[owned]] = packed(PALETTE[colours] * opacity[:, None])[owner[owned]]


def draw_specks(
    pixels: np.ndarray, points: np.ndarray, colours: np.ndarray, opacity: np.ndarray, side: int
) -> None:
    """A small square for each point, for crowds that would take the painter too long."""
    height, width = pixels.shape
    x, y = (points[:, n].astype(np.intp) - (side - 1) // 2 for n in range(2))
    inside = np.flatnonzero((x >= 0) & (x <= width - side) & (y >= 0) & (y <= height - side))
    shades = packed(PALETTE[:, None] * np.linspace(0, 1, 8)[:, None])
    at, shade = (y * width + x)[inside], shades[colours[inside], (opacity[inside] * 7.99).astype(np.intp)]
    for offset in (np.arange(side)[:, None] * width + np.arange(side)).ravel():
        pixels.ravel()[at + offset] = shade


def _resampled(plane: np.ndarray, lens: Lens, limits: tuple[float, float]) -> np.ndarray:
    """Grey levels from 0 to 255 for each screen pixel."""
    parts, transform = [], np.zeros((2, 3))
    for n, (axis, size, length) in enumerate(zip(lens.axes, lens.size, plane.shape[::-1], strict=True)):
        scale = lens.scale[axis]
        corner, step = lens.centre[axis] + (0.5 - size / 2) / scale, max(int(1 / scale), 1)
        start = max(int(corner) - 1, 0) // step * step
        parts.append(slice(start, max(min(int(corner + size / scale) + 2 * step + 1, length), 0), step))
        transform[n, n], transform[n, 2] = 1 / (scale * step), (corner - start) / step
    part = np.ascontiguousarray(plane[parts[1], parts[0]])
    if not part.size:
        return np.zeros(lens.size[::-1], np.uint8)
    gain = 255 / (limits[1] - limits[0])
    grey = cv2.addWeighted(part, gain, part, 0, -limits[0] * gain, dtype=cv2.CV_8U)
    return cv2.warpAffine(grey, transform, lens.size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


@cache
def _depth_table() -> np.ndarray:
    return packed(RAMP[:, None] * np.linspace(0, 1, 256)[:, None]).ravel()
