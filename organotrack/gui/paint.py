"""Drawing many things in one call, and the signs that all panes share."""

from functools import cache
from typing import Any

import numpy as np
from pyqtgraph.Qt.internals import PrimitiveArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPixmap, QRadialGradient

from organotrack.check.kinds import DOUBTS, IMPOSSIBLE
from organotrack.gui import theme
from organotrack.gui.model.colours import PALETTE
from organotrack.lineage.graph import Mark

FATES = {
    Mark.DIED: ("Died", "†"),
    Mark.SHED: ("Was shed", "↓"),
    Mark.LEFT_VIEW: ("Left the view", "→"),
    Mark.TRUE_END: ("Ends here", "|"),
    Mark.ENTERED_VIEW: ("Entered the view", "»"),
    Mark.TRUE_START: ("Starts here", "|"),
}
CROSS, TRIANGLE, DIAMOND = range(3)
_SIDES_PX = {"dot": 16, "sphere": 96, "sign": 32}


def colour(index: int, opacity: float = 1) -> QColor:
    red, green, blue = PALETTE[index].tolist()
    return QColor(red, green, blue, round(255 * opacity))


def pen(shade: QColor | str, width: float = 1, dashed: bool = False) -> QPen:
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    return QPen(QColor(shade), width, style, Qt.PenCapStyle.FlatCap)


def as_image(pixels: np.ndarray, ratio: float = 1) -> QImage:
    """It shares the array's memory."""
    height, width = pixels.shape
    image = QImage(pixels.data, width, height, 4 * width, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(ratio)
    return image


def draw_lines(painter: QPainter, ends: np.ndarray) -> None:
    """Rows of x, y, x, y."""
    if len(ends):
        lines = _primitives(QLineF, ends)
        painter.drawLines(*lines.drawargs())


def draw_boxes(painter: QPainter, boxes: np.ndarray) -> None:
    """Rows of x, y, width, height."""
    if len(boxes):
        rectangles = _primitives(QRectF, boxes)
        painter.drawRects(*rectangles.drawargs())


def draw_sprites(
    painter: QPainter,
    kind: str,
    points: np.ndarray,
    which: np.ndarray,
    diameter: np.ndarray | float,
    opacity: np.ndarray | float = 1,
) -> None:
    """In order, a "dot" or a "sphere" in the palette's colour `which`, or the "sign" of that number."""
    if not len(points):
        return
    side, rows = _SIDES_PX[kind], np.zeros((len(points), 10))
    rows[:, :2], rows[:, 2], rows[:, 4:6], rows[:, 9] = points, which * side, side, opacity
    rows[:, 6] = rows[:, 7] = diameter / side
    fragments = _primitives(QPainter.PixmapFragment, rows)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawPixmapFragments(*fragments.drawargs(), _atlas(kind))  # type: ignore[call-arg]


def signs(flags: np.ndarray) -> np.ndarray:
    """A cross for what cannot be, a triangle for a broken rule, and a diamond for a doubtful link."""
    return np.where(flags & IMPOSSIBLE, CROSS, np.where(flags | DOUBTS != DOUBTS, TRIANGLE, DIAMOND))


def fate_signs(marks: int) -> str:
    return "".join(sign for mark, (_, sign) in FATES.items() if marks & mark)


def draw_label(
    painter: QPainter, x: float, y: float, text: str, shade: str = "white", align: float = 0
) -> None:
    """Text that can be read on any image. `align` is 0 to start at x, and 1 to end there."""
    metrics = painter.fontMetrics()
    width = metrics.horizontalAdvance(text) + 8
    box = QRectF(x - align * width, y, width, metrics.height() + 2)
    painter.fillRect(box, QColor(0, 0, 0, 150))
    painter.setPen(QColor(shade))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def _primitives(kind: type, rows: np.ndarray) -> Any:
    array = _reused(kind, rows.shape[1])
    array.resize(len(rows))
    array.ndarray()[:] = rows
    return array


@cache
def _reused(kind: type, width: int) -> Any:
    return PrimitiveArray(kind, width)


@cache
def _atlas(kind: str) -> QPixmap:
    side, count = _SIDES_PX[kind], 3 if kind == "sign" else len(PALETTE)
    atlas = QPixmap(side * count, side)
    atlas.fill(Qt.GlobalColor.transparent)
    with QPainter(atlas) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for index in range(count):
            painter.resetTransform()
            painter.translate((index + 0.5) * side, side / 2)
            painter.scale(side / 32, side / 32)
            if kind == "sign":
                _draw_sign(painter, index)
                continue
            light = QRadialGradient(QPointF(-5, -6), 24)
            light.setStops(
                [(0.0, colour(index).lighter(150)), (0.4, colour(index)), (1.0, colour(index).darker(330))]
            )
            painter.setBrush(light if kind == "sphere" else colour(index))
            painter.setPen(pen(QColor(0, 0, 0, 190), 0.4 if kind == "sphere" else 4))
            painter.drawEllipse(QPointF(), *[15.4 if kind == "sphere" else 13] * 2)
    return atlas


def _draw_sign(painter: QPainter, sign: int) -> None:
    if sign == CROSS:
        for shade, width in (("black", 9), (theme.IMPOSSIBLE, 5.5)):
            painter.setPen(QPen(QColor(shade), width, c=Qt.PenCapStyle.RoundCap))
            painter.drawLines([QLineF(-10, -10, 10, 10), QLineF(-10, 10, 10, -10)])
        return
    corners = [(0, -13), (14, 12), (-14, 12)] if sign == TRIANGLE else [(0, -13), (11, 0), (0, 13), (-11, 0)]
    painter.setPen(pen("black", 2))
    painter.setBrush(QColor(theme.WARNING))
    painter.drawPolygon([QPointF(*corner) for corner in corners])


def within(box: QRectF, points: np.ndarray) -> np.ndarray:
    """Which rows of x and y lie in the box."""
    x, y = points[:, 0], points[:, 1]
    return (x >= box.left()) & (x <= box.right()) & (y >= box.top()) & (y <= box.bottom())
