"""The commands for other programs' tracks."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from organotrack.formats.registry import TRACK_SUFFIXES
from organotrack.gui import dialogs
from organotrack.gui.commands.table import Command
from organotrack.gui.exchange.importing import import_again, import_tracks, last_import

if TYPE_CHECKING:
    from organotrack.gui.window import Window


def install(window: Window) -> None:
    workspace = window.workspace

    def idle() -> bool:
        return not workspace.job

    def tracked() -> bool:
        return idle() and workspace.document.tracked

    def pick(folder: bool) -> None:
        kinds = f"Tracks ({' '.join('*' + suffix for suffix in TRACK_SUFFIXES)});;All files (*)"
        title = "Import tracks"
        if path := dialogs.pick_folder(window, title) if folder else dialogs.pick_file(window, title, kinds):
            import_tracks(window, path)

    def export(selected: bool) -> None:
        from organotrack.gui.exchange.exporting import ExportDialog

        ExportDialog(window, selected).open()

    menu = "File/3/Import tracks"
    window.commands.add(
        [
            Command(
                "import.file",
                "CSV, TrackMate, MaMuT or OrganoidTracker file…",
                menu,
                partial(pick, False),
                enabled=idle,
            ),
            Command(
                "import.folder",
                "Cell Tracking Challenge or GEFF folder…",
                menu,
                partial(pick, True),
                enabled=idle,
            ),
            Command(
                "import.again",
                "The last again, with another first frame…",
                menu,
                partial(import_again, window),
                enabled=lambda: idle() and window in last_import,
            ),
            Command(
                "export", "Export tracks…", "File/3", partial(export, False), ("Ctrl+E",), enabled=tracked
            ),
            Command(
                "export.selected",
                "Export the selected lineages…",
                "File/3",
                partial(export, True),
                enabled=lambda: tracked() and (workspace.spots or workspace.link),
                context=True,
            ),
        ]
    )
