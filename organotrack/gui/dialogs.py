"""The few questions and messages that need an answer."""

import traceback
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from organotrack.errors import UserError
from organotrack.gui import preferences
from organotrack.gui.model.words import without_options
from organotrack.pipeline.worker import OUT_OF_MEMORY


def show_error(parent: QWidget, error: BaseException) -> None:
    """One at a time, as a fault in painting would come again with every repaint."""
    if any(box.isVisible() and box.objectName() == "error" for box in parent.findChildren(QMessageBox)):
        return
    if isinstance(error, UserError | MemoryError):
        text = without_options(str(error)) if isinstance(error, UserError) else OUT_OF_MEMORY
        box = _box(parent, QMessageBox.Icon.Warning, text)
    else:
        box = _box(
            parent,
            QMessageBox.Icon.Critical,
            "OrganoTrack ran into a fault of its own. Your project and your edits are kept, and you can go on.\n\n"
            "If you report this, please include the details.",
        )
        box.setDetailedText("".join(traceback.format_exception(error)))
    box.setObjectName("error")
    box.setStandardButtons(QMessageBox.StandardButton.Ok)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def ask(parent: QWidget, question: str, answers: Sequence[str]) -> str | None:
    """The answer that was picked, or None for Cancel. The first is the default."""
    box = _box(parent, QMessageBox.Icon.Question, question)
    roles = [
        QMessageBox.ButtonRole.AcceptRole,
        *[QMessageBox.ButtonRole.DestructiveRole] * (len(answers) - 1),
    ]
    buttons = [box.addButton(answer, role) for answer, role in zip(answers, roles, strict=True)]
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.setDefaultButton(buttons[0])
    box.exec()
    box.deleteLater()
    return next(
        (answer for answer, each in zip(answers, buttons, strict=True) if each is box.clickedButton()), None
    )


def pick_file(parent: QWidget, title: str, kinds: str) -> Path | None:
    return _picked(QFileDialog.getOpenFileName(parent, title, preferences.folder(), kinds)[0])


def pick_files(parent: QWidget, title: str, kinds: str) -> list[Path]:
    names = QFileDialog.getOpenFileNames(parent, title, preferences.folder(), kinds)[0]
    return [first, *map(Path, names[1:])] if names and (first := _picked(names[0])) else []


def pick_folder(parent: QWidget, title: str) -> Path | None:
    return _picked(QFileDialog.getExistingDirectory(parent, title, preferences.folder()))


def pick_new(parent: QWidget, title: str, suggestion: Path, suffix: str) -> tuple[Path, bool] | None:
    """A name to write to, and whether the user has agreed to replace what has that name."""
    kinds = f"{suffix[1:].upper()} files (*{suffix})" if suffix else "New folder (*)"
    path = _picked(QFileDialog.getSaveFileName(parent, title, str(suggestion), kinds)[0])
    if path is None:
        return None
    if path.name.lower().endswith(suffix):
        return path, bool(suffix) and path.exists()
    return path.with_name(path.name + suffix), False  # the dialog never asked about this name


def _picked(name: str) -> Path | None:
    if name:
        preferences.store().setValue("folder", str(Path(name).parent))
    return Path(name) if name else None


def _box(parent: QWidget, icon: QMessageBox.Icon, text: str) -> QMessageBox:
    box = QMessageBox(icon, "OrganoTrack", text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box
