"""A histogram with a band whose nearer edge follows the mouse."""

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from organotrack.gui import theme
from organotrack.gui.model.words import round_number
from organotrack.gui.paint import draw_boxes

_BARS = 60
_MARGIN_PX = 12
_AXIS_PX = 20


class Histogram(QWidget):
    dragged = Signal(float, float)

    def __init__(self) -> None:
        super().__init__()
        self.limits = self.band = 0.0, 1.0
        self._heights = np.zeros(_BARS)
        self._anchor = 0.0
        self.setFixedHeight(160)
        self.setCursor(Qt.CursorShape.SplitHCursor)
        self.setToolTip("Drag an edge of the band. The bars' heights are logarithmic.")

    def count(self, values: np.ndarray) -> None:
        """A few huge values must not squeeze the rest into one bar; they count in the last."""
        sample = values[:: len(values) // 200_000 + 1]
        low, high = (
            (float(values.min()), float(np.quantile(sample, 0.999, method="higher")))
            if len(values)
            else (0, 1)
        )
        self.limits = low, high if high > low else low + 1
        heights = np.log1p(np.histogram(sample.clip(*self.limits), _BARS, self.limits)[0])
        self._heights = heights / max(heights.max(), 1e-9)
        self.update()

    def x_of(self, value: float) -> float:
        low, high = self.limits
        return _MARGIN_PX + (value - low) / (high - low) * (self.width() - 2 * _MARGIN_PX)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._anchor = max(self.band, key=lambda edge: abs(self._edge_x(edge) - event.position().x()))
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        low, high = self.limits
        value = low + (event.position().x() - _MARGIN_PX) / (self.width() - 2 * _MARGIN_PX) * (high - low)
        self.dragged.emit(*sorted((self._anchor, value)))

    def paintEvent(self, event: QPaintEvent) -> None:
        shades, floor, (low, high) = theme.current(), self.height() - _AXIS_PX, self.limits
        edges, tall = (
            np.linspace(self.x_of(low), self.x_of(high), _BARS + 1).round(),
            self._heights * (floor - 6),
        )
        left, right = map(self._edge_x, self.band)
        with QPainter(self) as painter:
            painter.fillRect(QRectF(0, 0, self.width(), floor), QColor(shades.base))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(shades.muted))
            draw_boxes(painter, np.column_stack([edges[:-1], floor - tall, np.diff(edges) - 1, tall]))
            painter.fillRect(QRectF(left, 0, right - left, floor), theme.faded(shades.accent, 0.3))
            for x in (left, right):
                painter.fillRect(QRectF(x - 1, 0, 3, floor), QColor(shades.accent))
            painter.setPen(QColor(shades.muted))
            step = round_number((high - low) * 55 / self.width())
            for tick in np.arange(np.ceil(low / step), high / step + 1e-9) * step:
                painter.drawText(
                    QRectF(self.x_of(tick) - 40, floor, 80, _AXIS_PX),
                    Qt.AlignmentFlag.AlignCenter,
                    f"{tick + 0:g}",
                )

    def _edge_x(self, value: float) -> float:
        return float(np.clip(self.x_of(value), 2, self.width() - 3))
