"""Which channel shows the nuclei."""

import re
from contextlib import suppress
from itertools import product

import numpy as np

from organotrack.movie.base import Movie
from organotrack.movie.stack import RGB, Damaged

_NUCLEAR = re.compile(r"h2[ab]|hist|dapi|hoechst|nuc|nls|dna|draq|chromatin|fucci|pcna", re.IGNORECASE)
_NOT_NUCLEAR = re.compile(
    r"bright|phase|trans|t-?pmt|membr|caax|actin|tubulin|mask|label|(?<![a-z])(bf|dic|ph|pc|tl|td)(?![a-z])",
    re.IGNORECASE,
)
_SAMPLE_SIDE_PX = 512
_SAMPLE_FRAMES = 30
"""From the start, since the far end of a long TIFF is slow to reach."""


def signal_channel(movie: Movie) -> int:
    """The channel named as nuclear or, failing that, the one most like bright spots on a dark ground."""
    channels = list(range(movie.shape.c))
    if names := movie.channel_names:
        channels = [c for c in channels if not _NOT_NUCLEAR.search(names[c])] or channels
        channels = [c for c in channels if _NUCLEAR.search(names[c])] or channels
    if len(channels) == 1:
        return channels[0]
    present = [t for t in range(movie.shape.t) if t not in movie.missing_frames][:_SAMPLE_FRAMES]
    frames = {present[0], present[len(present) // 2], present[-1]}
    planes = {movie.shape.z * quarter // 4 for quarter in (1, 2, 3)}
    scores = np.zeros((len(channels), 2))
    for t, z in product(frames, planes):
        with suppress(Damaged):  # it is reported when the frame itself is wanted
            scores += [_spottiness(movie.plane(t, z, c)) for c in channels]
    if set(names) == set(RGB):  # colours share one scale, so the strongest wins
        return channels[int(scores[:, 1].argmax())]
    return channels[int(scores[:, 0].argmax())]


def _spottiness(plane: np.ndarray) -> tuple[float, float]:
    """How far filled shapes rise above the ground: against all else that varies, and in grey levels."""
    from scipy import ndimage

    step = -(-min(plane.shape) // _SAMPLE_SIDE_PX)
    image = np.nan_to_num(plane[::step, ::step].astype(np.float32), nan=0, posinf=0, neginf=0)
    smooth = ndimage.uniform_filter(image, 3)
    ground = np.median(smooth)
    solid = ndimage.minimum_filter(smooth, 3)  # membranes and hot pixels do not survive this
    bright = float(np.sqrt(np.mean(np.maximum(solid - ground, 0) ** 2)))
    # Transmitted light goes as far below its ground as above it.
    dark = np.sqrt(np.mean(np.minimum(smooth - ground, 0) ** 2))
    rest = float(dark + np.std(image - solid))
    return (bright / rest if rest else 0.0), bright
