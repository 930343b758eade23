"""The numbered fixes, as buttons that flow into a few rows."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from organotrack.gui.widgets import button
from organotrack.gui.workspace import Workspace

NUMBERS = range(1, 10)
_ROWS = 4
_GAP_PX = 3
_PADDING_PX = 18


class Answers(QWidget):
    def __init__(self, workspace: Workspace, choose: Callable[[int], object]) -> None:
        super().__init__()
        self._workspace, self.texts = workspace, list[str]()
        self.buttons = [button("", partial(workspace.attempt, choose, number)) for number in NUMBERS]
        for each in self.buttons:
            each.setProperty("role", "answer")
            each.setParent(self)
            each.hide()
            each.installEventFilter(self)
        self._row_px = self.fontMetrics().height() + 5
        self.setFixedHeight(_ROWS * (self._row_px + _GAP_PX))

    def offer(self, texts: list[str]) -> None:
        if texts != self.texts:
            self.texts = texts
            self._place()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Enter, QEvent.Type.Leave):
            number = next(n for n, each in zip(NUMBERS, self.buttons, strict=True) if each is watched)
            self._workspace.adviser.preview(number if event.type() == QEvent.Type.Enter else None)
        return False

    def _place(self) -> None:
        """Long texts are shortened, the least likely fixes' first, until all fit."""
        metrics, room = self.fontMetrics(), self.width()
        texts = [f"{number}   {text}" for number, text in enumerate(self.texts, 1)]
        widths = [min(metrics.horizontalAdvance(text) + _PADDING_PX, room) for text in texts]
        for share in (2, 3):
            for n in reversed(range(len(widths))):
                if _flow(widths, room)[-1][1] >= _ROWS:
                    widths[n] = min(widths[n], (room - (share - 1) * _GAP_PX) // share)
        for each, text, width, (x, line) in zip(
            self.buttons, texts, widths, _flow(widths, room), strict=False
        ):
            each.setText(metrics.elidedText(text, Qt.TextElideMode.ElideRight, width - _PADDING_PX + 2))
            each.setAccessibleName(text)
            each.setGeometry(x, line * (self._row_px + _GAP_PX), width, self._row_px)
        for n, each in enumerate(self.buttons):
            each.setVisible(n < len(texts))


def _flow(widths: list[int], room: int) -> list[tuple[int, int]]:
    """The left edge and the row of each."""
    places, x, line = [], 0, 0
    for width in widths:
        if x and x + width > room:
            x, line = 0, line + 1
        places.append((x, line))
        x += width + _GAP_PX
    return places
