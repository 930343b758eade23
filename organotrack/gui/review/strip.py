"""The selected cell, cut out of the frames around it."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from organotrack.gui import theme
from organotrack.gui.model.lens import XY, Lens
from organotrack.gui.paint import as_image, draw_label, pen
from organotrack.gui.viewer import raster
from organotrack.gui.workspace import Workspace

_SIDE_PX = 104
_GAP_PX = 4
_MOST_TILES = 7
_RADII_SHOWN = 3.2


class Tile(NamedTuple):
    t: int
    spots: np.ndarray
    """The cell, its ancestor or its descendants in that frame; none where its track does not reach."""
    centre: np.ndarray
    box: QRect


class Strip(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.setFixedHeight(_SIDE_PX)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        for signal in (
            workspace.opened,
            workspace.selected,
            workspace.edited,
            workspace.moved,
            workspace.restyled,
            workspace.loaded,
        ):
            signal.connect(self._repaint)

    def tiles(self) -> list[Tile]:
        workspace, lineage = self._workspace, self._workspace.lineage
        spot = workspace.link[0] if workspace.link else workspace.spot
        if spot is None:
            return []
        count = min(max((self.width() + _GAP_PX) // (_SIDE_PX + _GAP_PX), 2), _MOST_TILES)
        frames, middle, offsets = (
            workspace.document.frames,
            int(lineage.spots.t[spot]),
            workspace.session.project.offsets,
        )
        first = max(min(middle - (count - 1) // 2, frames.stop - count), frames.start)
        times, found = range(first, min(first + count, frames.stop)), {}
        for way, onward in (
            (range(middle, times.stop), lineage.children),
            (range(middle, first - 1, -1), lineage.parents),
        ):
            spots, centre = np.array([spot]), lineage.spots.position[spot]
            for t in way:
                here = spots[lineage.spots.t[spots] == t]
                if len(here):
                    centre = lineage.spots.position[here].mean(axis=0)
                    spots = np.union1d(np.setdiff1d(spots, here), onward(here))
                elif len(offsets):  # where the cell would be had it stayed still
                    centre = (
                        centre + offsets.take(t, 0, mode="clip") - offsets.take(t - way.step, 0, mode="clip")
                    )
                found[t] = here, centre
        return [
            Tile(t, *found[t], QRect((t - first) * (_SIDE_PX + _GAP_PX), 0, _SIDE_PX, _SIDE_PX))
            for t in times
        ]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        workspace = self._workspace
        for tile in self.tiles():
            if tile.box.contains(event.position().toPoint()):
                workspace.go(tile.t)
                workspace.look(centre=tile.centre, focus=tile.centre)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for tile in self.tiles():
                painter.resetTransform()
                painter.setClipRect(tile.box)
                painter.translate(tile.box.topLeft())
                self._draw(painter, tile)

    def _draw(self, painter: QPainter, tile: Tile) -> None:
        workspace, ratio = self._workspace, self.devicePixelRatioF()
        spacing, radius = workspace.session.project.calibration.spacing, workspace.document.radius
        position = workspace.lineage.spots.position[tile.spots]
        spread = np.abs((position - tile.centre) * spacing)[:, 1:].max(initial=0)
        zoom = _SIDE_PX / 2 / max(_RADII_SHOWN * radius, spread + 1.5 * radius)
        picture = None
        # Daughters can lie in different planes; the brighter of the two shows both.
        for z in np.unique(position[:, 0].round())[:3] if len(position) else tile.centre[:1]:
            lens = Lens(XY, np.array([z, *tile.centre[1:]]), zoom * spacing, (_SIDE_PX, _SIDE_PX))
            plane = raster.render(workspace, lens.denser(ratio), tile.t, "slice").pixels
            picture = plane if picture is None else np.maximum(picture, plane)
        assert picture is not None
        painter.drawImage(0, 0, as_image(picture, ratio))
        painter.setPen(pen(theme.faded(theme.LATER, 0.9), 1.3))
        for x, y in lens.to_screen(position).tolist():
            painter.drawEllipse(QPointF(x, y), 1.35 * radius * zoom, 1.35 * radius * zoom)
        draw_label(painter, 2, 2, str(tile.t))
        if not len(tile.spots):
            draw_label(painter, _SIDE_PX / 2, _SIDE_PX - 20, "no link", theme.WARNING, 0.5)
        if tile.t == workspace.t:
            painter.setPen(pen(QColor(theme.current().accent), 5))
            painter.drawRect(0, 0, _SIDE_PX, _SIDE_PX)

    def _repaint(self) -> None:
        self.update()
