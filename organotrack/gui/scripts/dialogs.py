"""A script's parameters, and its traceback."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QCheckBox, QDialog, QDialogButtonBox, QLineEdit, QPlainTextEdit, QWidget

from organotrack.gui.widgets import column, form, label

_Button = QDialogButtonBox.StandardButton


class Failure(QDialog):
    def __init__(self, parent: QWidget, sentence: str, traceback: str) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Script failed")
        self.sentence, self.traceback = label(sentence, wrap=True), QPlainTextEdit(readOnly=True)
        self.traceback.setPlainText(traceback.rstrip())
        self.traceback.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.traceback.moveCursor(self.traceback.textCursor().MoveOperation.End)
        buttons = QDialogButtonBox(_Button.Close)
        buttons.rejected.connect(self.reject)
        self.setLayout(column(self.sentence, self.traceback, buttons, margin=10))
        self.resize(760, 340)


class Parameters(QDialog):
    """A field for each, of its default's type."""

    def __init__(
        self, parent: QWidget, title: str, values: dict[str, Any], then: Callable[[dict[str, Any]], object]
    ) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(title)
        self._values, self._then = values, then
        self.fields = {name: _field(value) for name, value in values.items()}
        self.problem = label(wrap=True)
        self.problem.hide()
        buttons = QDialogButtonBox(_Button.Ok | _Button.Cancel)
        buttons.accepted.connect(self._run)
        buttons.rejected.connect(self.reject)
        rows = form({_title(name): field for name, field in self.fields.items()})
        self.setLayout(column(rows, self.problem, buttons, margin=10))
        self.setMinimumWidth(340)

    def _run(self) -> None:
        given: dict[str, Any] = {}
        for name, field in self.fields.items():
            kind = type(self._values[name])
            try:
                given[name] = field.isChecked() if isinstance(field, QCheckBox) else kind(field.text())
            except ValueError:
                wanted = "a whole number" if kind is int else "a number, such as 2.5"
                self.problem.setText(f"{_title(name)} must be {wanted}.")
                self.problem.show()
                return
        self.accept()
        self._then(given)


def _field(value: object) -> QCheckBox | QLineEdit:
    if not isinstance(value, bool):
        return QLineEdit(str(value))
    box = QCheckBox()
    box.setChecked(value)
    return box


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()
