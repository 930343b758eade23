"""Under the viewer: what is selected, what is doubtful about it, and the answers."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QWidget

from organotrack.check.kinds import kinds_in
from organotrack.check.messages import describe
from organotrack.gui.model.colours import MEASURES
from organotrack.gui.model.words import about_link, counted
from organotrack.gui.paint import FATES
from organotrack.gui.review.strip import Strip
from organotrack.gui.widgets import action_button, column, label, row
from organotrack.gui.workspace import Workspace
from organotrack.lineage.graph import Origin

_ORIGINS = {Origin.INTERPOLATED: "fills a gap, where nothing was detected", Origin.MANUAL: "placed by hand"}


class Inspector(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.title, self.sentence = label(role="heading"), label(wrap=True)
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.sentence.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 2)
        self.sentence.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.strip = Strip(workspace)
        self._answers = row(self.title)
        self._answers.setStretch(0, 1)
        self.setLayout(column(self._answers, self.sentence, self.strip, margin=8, spacing=3))
        for signal in (workspace.opened, workspace.selected, workspace.edited):
            signal.connect(self._refresh)

    def add_answer(self, action: QAction, text: str, main: bool = False) -> None:
        self._answers.addWidget(action_button(action, text, main))

    def _refresh(self) -> None:
        title, sentence = self._texts()
        self.title.setText(title)
        self.sentence.setText(sentence)
        self.sentence.setToolTip(sentence)

    def _texts(self) -> tuple[str, str]:
        workspace, spot = self._workspace, self._workspace.spot
        session, spots = workspace.session, workspace.lineage.spots
        if workspace.link:
            return "Link", about_link(workspace.lineage, *workspace.link) + "."
        if spot is None:
            if len(session.checker.queue):
                return "Review", "Press N or click a warning to see the cell in the frames around it."
            return (
                "Nothing to review",
                "Click a nucleus or a branch to see that cell in the frames around it.",
            )
        if len(workspace.spots) > 1:
            named = [f"{each} (frame {spots.t[each]})" for each in workspace.spots[:6]]
            return counted(len(workspace.spots), "spot"), ", ".join(named) + ", …" * (
                len(workspace.spots) > 6
            )
        name = f"spot {spot}, frame {spots.t[spot]}"
        if kinds := kinds_in(int(session.checker.flags[spot])):
            return f"{kinds[0].title} · {name}", describe(session.checker, spot)
        facts = [f"Lineage {workspace.forest.founder(spot)}"]
        for measure in (MEASURES["size"], MEASURES["intensity"]):
            if np.isfinite(value := measure.values(session, np.array([spot]))[0]):
                facts.append(
                    f"{measure.title.lower()} {float(f'{value:.3g}'):g} {measure.unit(session)}".strip()
                )
        facts += [text for origin, text in _ORIGINS.items() if spots.origin[spot] == origin]
        facts += [title.lower() for mark, (title, _) in FATES.items() if spots.marks[spot] & mark]
        return name.capitalize(), " · ".join(facts)
