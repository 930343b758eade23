"""The selected cell, cut out of the frames around it; under a previewed fix, as that would link it."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from organotrack.gui import theme
from organotrack.gui.model.lens import XY, Lens
from organotrack.gui.paint import as_image, draw_label, pen
from organotrack.gui.viewer import raster
from organotrack.gui.workspace import Workspace
from organotrack.session.rearrange import Neighbourhood, Plan

_SIDE_PX = 104
_GAP_PX = 4
_MOST_TILES = 7
_RADII_SHOWN = 3.2


class Tile(NamedTuple):
    t: int
    spots: list[int]
    """The cell, its ancestor or its descendants in that frame; none where its track does not reach."""
    centre: np.ndarray
    box: QRect


class Strip(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.setFixedHeight(_SIDE_PX)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._tiles: list[Tile] | None = None
        self._drawn: dict[tuple, QImage] = {}
        for signal in (workspace.opened, workspace.restyled):
            signal.connect(self._redraw)
        for signal in (workspace.selected, workspace.edited, workspace.adviser.changed):
            signal.connect(self._find_again)
        for signal in (workspace.moved, workspace.loaded):
            signal.connect(self.update)

    @property
    def tiles(self) -> list[Tile]:
        if self._tiles is None:
            self._tiles = self._find_tiles()
        return self._tiles

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._find_again()

    def _find_tiles(self) -> list[Tile]:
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
        rules, table = workspace.session.checker.rules, lineage.spots
        fix = workspace.adviser.previewed
        for way, count_of, single, every in (
            (range(middle, times.stop), rules.children, rules.child, lineage.children),
            (range(middle, first - 1, -1), rules.parents, rules.parent, lineage.parents),
        ):
            spots, centre = {spot}, table.position[spot]
            for t in way:
                here = sorted(each for each in spots if table.t[each] == t)
                for each in here:
                    if fix and any(each in link for link in fix.made + fix.cut):
                        around = Neighbourhood(workspace.session, each)
                        spots.update(
                            (around.children if way.step > 0 else around.parents)(
                                each, Plan(fix.made, fix.cut)
                            )
                        )
                    else:
                        spots.update([int(single[each])] if count_of[each] == 1 else every(each).tolist())
                if here:
                    centre = table.position[here].mean(axis=0)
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
        for tile in self.tiles:
            if tile.box.contains(event.position().toPoint()):
                workspace.go(tile.t)
                workspace.look(centre=tile.centre, focus=tile.centre)

    def paintEvent(self, event: QPaintEvent) -> None:
        before, self._drawn = self._drawn, {}
        with QPainter(self) as painter:
            for tile in self.tiles:
                position = self._workspace.lineage.spots.position[tile.spots]
                key = tile.t, tile.centre.tobytes(), position.tobytes()
                image, whole = (before[key], True) if key in before else self._draw(tile, position)
                if whole:
                    self._drawn[key] = image
                painter.drawImage(tile.box.topLeft(), image)
                if self._workspace.adviser.previewed:
                    painter.fillRect(tile.box.adjusted(0, _SIDE_PX - 3, 0, 0), theme.INCLUDED)
                if tile.t == self._workspace.t:
                    painter.setPen(pen(theme.current().accent, 3))
                    painter.drawRect(tile.box.adjusted(1, 1, -2, -2))

    def _draw(self, tile: Tile, position: np.ndarray) -> tuple[QImage, bool]:
        """The tile, and whether all its pixels had been read."""
        workspace, ratio = self._workspace, self.devicePixelRatioF()
        spacing, radius = workspace.session.project.calibration.spacing, workspace.document.radius
        spread = np.abs((position - tile.centre) * spacing)[:, 1:].max(initial=0)
        zoom = _SIDE_PX / 2 / max(_RADII_SHOWN * radius, spread + 1.5 * radius)
        # Daughters can lie in different planes; the brighter of the two shows both.
        planes = np.unique(position[:, 0].round())[:3] if len(position) else tile.centre[:1]
        lenses = [
            Lens(XY, np.array([z, *tile.centre[1:]]), zoom * spacing, (_SIDE_PX, _SIDE_PX)) for z in planes
        ]
        pictures = [raster.render(workspace, lens.denser(ratio), tile.t, "slice") for lens in lenses]
        pixels = np.maximum.reduce([picture.pixels for picture in pictures])
        image = as_image(pixels, ratio).copy()
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(self.font())
            painter.setPen(pen(theme.faded(theme.LATER, 0.9), 1.3))
            for x, y in lenses[0].to_screen(position).tolist():
                painter.drawEllipse(QPointF(x, y), 1.35 * radius * zoom, 1.35 * radius * zoom)
            draw_label(painter, 3, 3, str(tile.t))
            if workspace.document.is_3d:
                depth = "z " + ", ".join(f"{z:.0f}" for z in planes)
                draw_label(painter, _SIDE_PX - 3, 3, depth, theme.DARK.muted, align=1)
            if not tile.spots:
                draw_label(painter, _SIDE_PX / 2, _SIDE_PX - 22, "no link", theme.WARNING, 0.5)
        return image, not any(picture.waiting for picture in pictures)

    def _find_again(self) -> None:
        self._tiles = None
        self.update()

    def _redraw(self) -> None:
        self._drawn = {}
        self._find_again()
