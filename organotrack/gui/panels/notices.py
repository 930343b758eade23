"""Things to know about the open project, in a band above the viewer that blocks nothing."""

from collections.abc import Callable, Mapping

from PySide6.QtWidgets import QFrame, QWidget

from organotrack.gui.widgets import button, column, label, row


class Notices(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.texts: dict[str, str] = {}
        self._bands: dict[str, QFrame] = {}
        self._layout = column(spacing=1)
        self.setLayout(self._layout)

    def set(
        self, topic: str, text: str | None, answers: Mapping[str, Callable[[], object]] | None = None
    ) -> None:
        """Show a notice in place of the last on its topic; None takes that away."""
        if self.texts.get(topic) == text:
            return
        if old := self._bands.pop(topic, None):
            del self.texts[topic]
            old.hide()
            old.deleteLater()
        if text is not None:
            band = self._bands[topic] = QFrame()
            band.setProperty("role", "banner")
            layout = row(
                label(text, wrap=True), *(button(*answer) for answer in (answers or {}).items()), margin=8
            )
            layout.setStretch(0, 1)
            band.setLayout(layout)
            self._layout.addWidget(band)
            self.texts[topic] = text

    def clear(self) -> None:
        for topic in list(self.texts):
            self.set(topic, None)
