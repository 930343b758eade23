"""The view, frame after frame, as an MP4 movie."""

import shutil
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QProgressDialog

from organotrack.errors import UserError
from organotrack.files import atomic_file, reported
from organotrack.gui.surface import Surface
from organotrack.gui.viewer.pane import FRAMES_PER_SECOND, Viewer
from organotrack.gui.viewer.plane import PlaneView
from organotrack.gui.workspace import Workspace

if TYPE_CHECKING:
    from organotrack.gui.window import Window

_LONG_SIDE_PX = 960
_PATIENCE_S = 600


def export_film(window: "Window", path: Path) -> None:
    """It draws with the window's own views, so it runs in their thread, behind a dialog that can cancel it."""
    workspace = window.workspace
    workspace.require_idle()
    window.viewer.player.stop()
    frames = workspace.session.project.frames or workspace.document.frames
    dialog = QProgressDialog("Drawing the movie…", "Cancel", 0, len(frames), window, minimumDuration=0)
    dialog.setWindowModality(Qt.WindowModality.WindowModal)
    dialog.setWindowTitle("Export a movie")
    try:
        with reported("write", path), TemporaryDirectory() as scratch:
            draft, writer = Path(scratch, "movie.mp4"), cv2.VideoWriter()
            try:
                with closing(_pictures(workspace, window.viewer, frames)) as pictures:
                    for done, picture in enumerate(pictures):
                        if not done:
                            writer.open(
                                str(draft),
                                cv2.VideoWriter.fourcc(*"mp4v"),
                                FRAMES_PER_SECOND,
                                picture.shape[1::-1],
                            )
                        writer.write(picture)
                        dialog.setValue(done)
                        if dialog.wasCanceled():
                            return
            finally:
                writer.release()
            if _length(draft) != len(frames):  # the writer reports no error of its own
                raise UserError(f"Cannot write {path}: the movie could not be encoded; is the disk full?")
            with draft.open("rb") as made, atomic_file(path) as file:
                shutil.copyfileobj(made, file)
    finally:
        dialog.close()
        dialog.deleteLater()
    workspace.said.emit(f"Exported to {path}")


def _length(path: Path) -> int:
    reader = cv2.VideoCapture(str(path))
    count = int(reader.get(cv2.CAP_PROP_FRAME_COUNT))
    reader.release()
    return count


def _pictures(workspace: Workspace, viewer: Viewer, frames: range) -> Generator[np.ndarray, None, None]:
    """Blue, green and red. Afterwards the workspace is where it was."""
    t, spots, link = workspace.t, workspace.spots, workspace.link
    place = (workspace.centre, workspace.zoom, workspace.focus)
    shown: Surface = viewer.spheres if viewer.spheres.isVisible() else viewer.main
    view = viewer.spheres.twin() if shown is viewer.spheres else PlaneView(workspace)
    size = np.array(shown.size().toTuple(), float)
    if shown is viewer.main and not workspace.zoom:
        size = ((np.ptp(workspace.document.box, axis=0) + 1) * workspace.session.project.calibration.spacing)[
            :0:-1
        ]
    enlarged = _LONG_SIDE_PX / size.max()
    view.resize(
        *(np.maximum(size * enlarged / 2, 160).round().astype(int) * 2).tolist()
    )  # the codec needs even sides
    viewer.setUpdatesEnabled(False)
    try:
        workspace.look(zoom=workspace.zoom * enlarged)
        if not workspace.display.follow:
            workspace.select()
        for frame in frames:
            workspace.go(frame)
            if isinstance(view, PlaneView):
                for key in [*workspace.image_keys(frame, view.projection), workspace.frames.mask_key(frame)]:
                    if key:
                        workspace.frames.get(key, _PATIENCE_S)
                view.redraw()
            image = view.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
            pixels = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), image.width(), 4)
            yield pixels[: image.height() // 2 * 2, : image.width() // 2 * 2, :3].copy()
    finally:
        view.deleteLater()
        workspace.go(t)
        workspace.select(spots, link)
        workspace.look(*place)
        viewer.setUpdatesEnabled(True)
