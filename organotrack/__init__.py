"""OrganoTrack: from a time-lapse of fluorescent nuclei to checked lineages."""

from importlib import import_module

from organotrack import api
from organotrack.api import demo, export, import_tracks, info, load, save, score, segment, track, train_linker
from organotrack.errors import UserError

# Three verbs share a name with a subpackage. Python binds that name when it first imports the subpackage,
# so that has to happen before the verb takes it.
for _name in ("check", "link", "simulate"):
    import_module(f"{__name__}.{_name}")
check, link, simulate = api.check, api.link, api.simulate

__all__ = [
    "UserError",
    "check",
    "demo",
    "export",
    "import_tracks",
    "info",
    "link",
    "load",
    "save",
    "score",
    "segment",
    "simulate",
    "track",
    "train_linker",
]
