"""What the window remembers from one start to the next."""

import json
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings

from organotrack.project.home import home_folder

_MOST_RECENT = 8


def store() -> QSettings:
    return QSettings(str(home_folder() / "window.ini"), QSettings.Format.IniFormat)


def layout(name: str) -> QByteArray | None:
    value = store().value(name)
    return value if isinstance(value, QByteArray) else None


def folder() -> str:
    """Where a file was last picked."""
    return str(store().value("folder", str(Path.cwd())))


def recent() -> list[Path]:
    return [Path(name) for name in json.loads(str(store().value("recent", "[]")))]


def remember(path: Path) -> None:
    paths = dict.fromkeys([path.absolute(), *recent()])
    store().setValue("recent", json.dumps([str(each) for each in paths][:_MOST_RECENT]))
