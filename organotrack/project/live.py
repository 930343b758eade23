"""How far the tracking of a running acquisition has come."""

import msgspec

from organotrack.check.limits import Limits
from organotrack.lineage.area import Frame


class Frontier(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How far a movie is settled."""

    linked: Frame
    """The links that leave the frames before this one are settled."""
    finished: Frame
    """In the frames before this one, merged nuclei are separated and noise is left out."""
    mended: int = 0
    """The number of tracks carried through merged nuclei."""
    dropped: int = 0
    """The number of detections left out as noise."""


class Live(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """All that is needed to go on after a stop or a kill."""

    samples: tuple[Frame, ...]
    """The frames that the detector is fitted to."""
    start: Frame
    stop: Frame
    """The frames from `start` up to this one have been taken in."""
    carried: Frame
    """The frames before this one have links, if only first ones."""
    settled: Frontier
    until: Frame | None = None
    """The frame before which the run was to end."""
    head: Frame | None = None
    """The last frame of the latest window that was settled."""
    waiting: int = 0
    """The number of detections since the last window that is settled or due."""
    due: tuple[Frame, ...] = ()
    """The last frames of the windows that wait to be settled."""
    late: tuple[Frame, ...] = ()
    """Frames that came after their turn and wait to be linked."""
    lost: frozenset[Frame] = frozenset()
    """Frames that were missing or damaged, and may still come."""
    recent: dict[Frame, tuple[str, int]] = {}
    """Of the latest frames, a file's name and the pixels' checksum."""
    limits: Limits = Limits()
    """As last estimated; if the project has others, the user has set them."""
    ended: bool = False
