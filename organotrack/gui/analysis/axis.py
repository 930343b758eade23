"""Drawing the axis along which positions are measured, such as from crypt to villus."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QPainter, QPolygonF

from organotrack.analysis.axis import axis_in
from organotrack.gui import theme
from organotrack.gui.model.lens import XY, Lens
from organotrack.gui.paint import draw_label, pen
from organotrack.gui.sketching import RegionTool
from organotrack.gui.tools import Hit
from organotrack.gui.workspace import Workspace
from organotrack.session.axes import set_axis

_SAME_PX = 6


class AxisTool(RegionTool):
    edits = True
    fewest = 2
    menu = "Analysis/2"

    def __init__(self) -> None:
        self.title, self.icon, self.keys = "Draw the axis", "vector-polyline", ()

    def hint(self, workspace: Workspace) -> str:
        if len(workspace.corners) < self.fewest:
            return "Axis: click its start, such as the bottom of the crypt, then points along it."
        return "Click more points; Enter, or a second click on the last, ends the axis."

    def take_up(self, workspace: Workspace) -> None:
        workspace.select()
        workspace.restyle(spheres=False)

    def click(self, workspace: Workspace, hit: Hit, adding: bool) -> None:
        if hit.position is None or hit.lens is None:
            workspace.said.emit("The axis is drawn in the image.")
            return
        points, lens, point = workspace.corners, hit.lens, hit.position.copy()
        point[lens.depth_axis] = lens.centre[lens.depth_axis]  # in a projection too, it stays in one plane
        if not points or np.hypot(*(lens.to_screen(points[-1]) - lens.to_screen(point))) > _SAME_PX:
            points.append(point)
            workspace.selected.emit()
        elif len(points) >= self.fewest:
            self.close(workspace)

    def close(self, workspace: Workspace) -> None:
        workspace.edit(set_axis, workspace.t, workspace.corners)
        workspace.use_tool("select")
        workspace.said.emit(
            "The tables now have positions along the axis. If the tissue moves, draw it in more frames."
        )

    def draw(self, painter: QPainter, workspace: Workspace, trail: list[QPointF], lens: Lens | None) -> None:
        if workspace.corners and lens:
            _draw_line(painter, lens, np.array(workspace.corners), trail[-1:])


def draw_axis(painter: QPainter, workspace: Workspace, lens: Lens, t: int) -> None:
    if lens.axes == XY and (points := axis_in(workspace.session.project, t)) is not None:
        _draw_line(painter, lens, points, [])


def _draw_line(painter: QPainter, lens: Lens, positions: np.ndarray, more: list[QPointF]) -> None:
    points = [QPointF(*point) for point in lens.to_screen(positions).tolist()] + more
    painter.setPen(pen(theme.LATER, 2))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawPolyline(QPolygonF(points))
    painter.drawEllipse(points[0], 3, 3)
    if len(points) > 1:
        heading = QLineF(points[-2], points[-1]).angle()
        painter.drawLines(
            [QLineF.fromPolar(10, heading + turn).translated(points[-1]) for turn in (152, 208)]
        )
    draw_label(painter, points[0].x() + 6, points[0].y() + 6, "0", theme.LATER)
