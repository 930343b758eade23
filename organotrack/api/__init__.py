"""The verbs of the Python API. The commands and the window call these.

Each imports what it needs when called, so that `import organotrack` is instant.
"""

from organotrack.api.exchange import export, import_tracks, score
from organotrack.api.projects import info, is_project, load, save
from organotrack.api.synthetic import demo, simulate
from organotrack.api.tracking import check, link, segment, track
from organotrack.api.training import train_linker

__all__ = [
    "check",
    "demo",
    "export",
    "import_tracks",
    "info",
    "is_project",
    "link",
    "load",
    "save",
    "score",
    "segment",
    "simulate",
    "track",
    "train_linker",
]
