"""What the Analysis dock holds."""

from html import escape

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QTabWidget, QWidget

from organotrack.gui.analysis.exports import Exports
from organotrack.gui.analysis.results import Results
from organotrack.gui.analysis.searching import SearchTab
from organotrack.gui.analysis.tabs import PlotsTab, TablesTab
from organotrack.gui.widgets import column, holder, label, row, whole_number
from organotrack.gui.workspace import Workspace


class AnalysisPane(QWidget):
    def __init__(self, workspace: Workspace, results: Results, exports: Exports) -> None:
        super().__init__()
        self._results, self._in_view = results, False
        self.tables, self.search = (
            TablesTab(workspace, results, exports),
            SearchTab(workspace, results, exports),
        )
        self.plots = PlotsTab(workspace, results, exports, self.search.tracks)
        self._all = {"Tables": self.tables, "Plots": self.plots, "Search": self.search}
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.tabBar().setDrawBase(False)
        for title, tab in self._all.items():
            self.tabs.addTab(tab, title)
        self.tabs.currentChanged.connect(lambda _: self.set_in_view(self._in_view))
        self.status, self.problems = label(role="muted"), label(wrap=True)
        self.remove_drift = QCheckBox("Remove the drift")
        self.remove_drift.setToolTip("Measure motion relative to all cells together, not to the image")
        self.remove_drift.clicked.connect(lambda on: self._set(remove_drift=on))
        self.min_steps = whole_number(2, suffix=" steps")
        self.min_steps.setToolTip(
            "Shorter tracks often look straight by chance, so they get no directionality"
        )
        self.min_steps.valueChanged.connect(lambda steps: self._set(min_steps=steps))
        corner = row(self.status, self.remove_drift, label("Directionality from"), self.min_steps, spacing=10)
        corner.setContentsMargins(0, 0, 6, 4)
        self.tabs.setCornerWidget(holder(corner), Qt.Corner.TopRightCorner)
        self.problems.setContentsMargins(8, 0, 8, 4)
        self.setLayout(column(self.tabs, self.problems, spacing=0))
        results.working.connect(self.status.setText)
        results.changed.connect(self._on_changed)
        self._on_changed()

    def show_tab(self, title: str) -> None:
        self.tabs.setCurrentWidget(self._all[title])

    def set_in_view(self, in_view: bool) -> None:
        self._in_view = in_view
        for tab in self._all.values():
            if tab.in_view != (wanted := in_view and tab is self.tabs.currentWidget()):
                tab.set_in_view(wanted)

    def _set(self, **options: object) -> None:
        self._results.options |= options
        self._results.refresh()

    def _on_changed(self) -> None:
        tables, options = self._results.tables, self._results.options
        self.remove_drift.setChecked(options.get("remove_drift", True))
        if tables and "min_steps" not in options and not self.min_steps.hasFocus():
            with QSignalBlocker(self.min_steps):
                self.min_steps.setValue(tables.min_steps)
        failures = tables.failures if tables else {}
        told = [
            f"The script's measurement '{name}' failed: {why.splitlines()[-1]}"
            for name, why in failures.items()
        ]
        self.problems.setText("\n".join([*(tables.notes if tables else ()), *told]))
        self.problems.setToolTip("".join(f"<pre>{escape(why)}</pre>" for why in failures.values()))
        self.problems.setVisible(bool(self.problems.text()))
