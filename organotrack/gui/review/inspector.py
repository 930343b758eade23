"""Under the viewer: what is selected, what is doubtful about it, and the answers."""

from collections.abc import Callable
from html import escape

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QWidget

from organotrack.check.kinds import kinds_in
from organotrack.check.messages import describe
from organotrack.gui.model.colours import MEASURES
from organotrack.gui.model.words import about_link, counted
from organotrack.gui.paint import FATES
from organotrack.gui.review.answers import Answers
from organotrack.gui.review.strip import Strip
from organotrack.gui.widgets import action_button, column, label, row
from organotrack.gui.workspace import Workspace
from organotrack.lineage.graph import Fit, Origin
from organotrack.session.annotate import tags_of
from organotrack.session.audit import error_rate

_ORIGINS = {Origin.INTERPOLATED: "fills a gap, where nothing was detected", Origin.MANUAL: "placed by hand"}
_FITS = {Fit.GOOD: "measured by a Gaussian fit", Fit.FAILED: "size unknown: no Gaussian fits the image here"}


class Inspector(QWidget):
    def __init__(self, workspace: Workspace, choose: Callable[[int], object]) -> None:
        super().__init__()
        self._workspace = workspace
        self.title, self.sentence = label(role="heading"), label(wrap=True)
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.sentence.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 2)
        self.sentence.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.strip, self.fixes = Strip(workspace), Answers(workspace, choose)
        self._answers = row(self.title)
        self._answers.setStretch(0, 1)
        self.setLayout(column(self._answers, self.sentence, self.strip, self.fixes, margin=8, spacing=3))
        self.layout().setContentsMargins(8, 4, 8, 0)  # type: ignore[union-attr]
        workspace.adviser.changed.connect(self._refresh)
        for signal in (workspace.opened, workspace.selected, workspace.edited):
            signal.connect(self._refresh)

    def add_answer(self, action: QAction, text: str, main: bool = False) -> None:
        self._answers.addWidget(action_button(action, text, main))

    def _refresh(self) -> None:
        title, sentence = self._texts()
        if fix := self._workspace.adviser.previewed:
            sentence = f"If you take this fix: {fix.text}."
        self.title.setText(title)
        self.sentence.setText(sentence)
        self.sentence.setToolTip(f"<p>{escape(sentence)}</p>")
        workspace = self._workspace
        texts = (
            ["The link is wrong: cut it"]
            if workspace.auditing
            else [fix.text for fix in workspace.adviser.fixes]
        )
        self.fixes.offer(texts)

    def _texts(self) -> tuple[str, str]:
        workspace, spot = self._workspace, self._workspace.spot
        session, spots = workspace.session, workspace.lineage.spots
        if workspace.auditing and workspace.link and (sample := session.project.curation.audit):
            number, t = (
                (rate.checked if (rate := error_rate(session)) else 0) + 1,
                spots.t[list(workspace.link)],
            )
            question = f"Is the ringed nucleus of frame {t[1]} the same cell as that of frame {t[0]}, or its daughter?"
            return f"Audit · link {number:,} of {len(sample.links):,}", question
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
        note = [f"Note: {text}" for text in [workspace.lineage.note(spot)] if text]
        if kinds := kinds_in(int(session.checker.flags[spot])):
            return f"{kinds[0].title} · {name}", " ".join([describe(session.checker, spot), *note])
        facts = [f"Lineage {workspace.forest.founder(spot)}"]
        for measure in (MEASURES["size"], MEASURES["intensity"]):
            if np.isfinite(value := measure.values(session, np.array([spot]))[0]):
                facts.append(
                    f"{measure.title.lower()} {float(f'{value:.3g}'):g} {measure.unit(session)}".strip()
                )
        facts += [text for fit, text in _FITS.items() if spots.fit[spot] == fit]
        facts += [text for origin, text in _ORIGINS.items() if spots.origin[spot] == origin]
        facts += [title.lower() for mark, (title, _) in FATES.items() if spots.marks[spot] & mark]
        return name.capitalize(), " · ".join([*facts, *(tag.name for tag in tags_of(session, spot)), *note])
