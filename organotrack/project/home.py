"""The user's own folder for projects that have no name yet."""

import os
import time
from pathlib import Path
from tempfile import mkdtemp

import platformdirs

from organotrack.files import reported


def home_folder() -> Path:
    return Path(os.environ.get("ORGANOTRACK_HOME") or platformdirs.user_data_dir("OrganoTrack", False))


def new_draft(name: str) -> Path:
    """A path, in a new folder, where a project is safe and journalled until the user saves it somewhere."""
    drafts = home_folder() / "drafts"
    with reported("write", drafts):
        drafts.mkdir(parents=True, exist_ok=True)
        return Path(mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M-"), dir=drafts), f"{name}.json")


def is_draft(path: Path) -> bool:
    return path.resolve().parent.parent == (home_folder() / "drafts").resolve()


def drafts() -> list[Path]:
    """The drafts that were never saved elsewhere or discarded, newest first."""
    return sorted(home_folder().glob("drafts/*/*.json"), reverse=True)
