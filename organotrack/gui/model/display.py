"""How the movie and its tracks are drawn."""

from dataclasses import dataclass, field

from organotrack.movie.base import Movie

PROJECTIONS = {"slice": "One plane", "max": "Maximum projection", "depth": "Coloured by depth"}
TINTS = {
    "Grey": (255, 255, 255),
    "Green": (0, 255, 0),
    "Magenta": (255, 0, 255),
    "Cyan": (0, 255, 255),
    "Yellow": (255, 255, 0),
    "Red": (255, 0, 0),
    "Blue": (40, 90, 255),
}
COLOUR_MAPS = (*TINTS, "Inferno", "Viridis")


@dataclass
class Channel:
    name: str
    colour_map: str = "Grey"
    visible: bool = True
    limits: tuple[float, float] | None = None
    """The grey values shown as black and as brightest; None sets them for each frame."""


@dataclass
class Display:
    channels: list[Channel] = field(default_factory=list)
    projection: str = "slice"
    colour_by: str = "lineage"
    spots: bool = True
    outlines: bool = True
    links: bool = True
    tail_frames: int = 5
    side_views: bool = False
    spheres: bool = False
    follow: bool = False
    cancel_drift: bool = False
    brush: float = 0.25
    """Its radius, in radii of a nucleus."""
    highlight: int | None = None
    """A spot: all but it and its descendants are dimmed."""


def channels_of(movie: Movie, nuclear: int) -> list[Channel]:
    """At first only the nuclei are shown, in grey."""
    names = movie.channel_names or [f"Channel {c}" for c in range(movie.shape.c)]
    tints = list(TINTS)[1:]
    return [
        Channel(name, "Grey" if c == nuclear else tints[(c - (c > nuclear)) % len(tints)], c == nuclear)
        for c, name in enumerate(names)
    ]
