"""The graph with its timeline, and the panels docked around it."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import QByteArray, Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget, QTabWidget, QWidget

from inspector.ui.canvas.widget import Canvas
from inspector.ui.panels.table import BOTTOM, LEFT, PANELS, RIGHT
from inspector.ui.session.session import Session
from inspector.ui.shell.dock import Dock
from inspector.ui.shell.dock_sizes import DockSizes
from inspector.ui.views.diff_view import DiffView
from inspector.ui.views.graph_view import GraphView
from inspector.ui.views.panel import Panel
from inspector.ui.views.timeline import Timeline
from inspector.ui.widgets.basic import column
from inspector.workspace.jobs.memory import policy_of

_ON_TOP = ("lesson", "pipeline", "blame", "fuzz")
"""These open above the other panels at their side."""
_LAYOUT_VERSION = 300 + len(PANELS)
"""A layout that was saved with other panels is not restored."""


class Workbench(QMainWindow):
    """Lays out the graph and the panels. A panel takes room when it has something to say, and gives it back.

    The bottom is a drawer that holds one panel at a time, at that panel's own height. Selection shows only while
    something is selected.
    """

    panels_changed = Signal()
    """A panel has been opened or closed."""

    def __init__(
        self, session: Session, graph: GraphView, saved_layout: QByteArray, controllers: Mapping[str, Sequence[object]]
    ) -> None:
        """`controllers` has, by panel, what it is given beside the session."""
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self._saved_layout, self.is_arranged = saved_layout, False
        self.graph, self.timeline = graph, Timeline(session)
        self.diff, self._views = DiffView(session), QStackedWidget()
        self._views.addWidget(self.graph)
        self._views.addWidget(self.diff)
        for signal in (session.opened, session.anchored, self.graph.split_changed):
            signal.connect(lambda: self._show_view(session.work.anchor is not None and not self.graph.is_split))
        self.diff.split_wanted.connect(self.graph.toggle_split)
        centre = QWidget()
        centre.setLayout(column(self._views, self.timeline))
        self.setCentralWidget(centre)
        self.setFocusProxy(self.graph)
        # The sides keep the whole height, as the explanation of a step needs it.
        self.setCorner(Qt.Corner.BottomLeftCorner, LEFT)
        self.setCorner(Qt.Corner.BottomRightCorner, RIGHT)
        self.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        self.setDocumentMode(True)
        # Only with this can a panel be dragged by its tab.
        self.setDockOptions(
            (self.dockOptions() | QMainWindow.DockOption.GroupedDragging) & ~QMainWindow.DockOption.AnimatedDocks
        )
        self._rows = sorted(PANELS, key=lambda row: (*_ON_TOP, row.name).index(row.name))
        self.docks = {row.name: Dock(self, session, row, controllers.get(row.name, ())) for row in self._rows}
        self._session = session
        self._sizes = DockSizes(self, self.docks)
        self._opened_for_overlay = ""
        self._overlay: str | None = None
        self._files: object = None
        self._pipeline: object = None
        self._place_docks()
        for dock in self.docks.values():
            dock.toggleViewAction().toggled.connect(self.panels_changed)
            dock.needs_changed.connect(self._sizes.fit)
        session.panel_wanted.connect(self.show_panel)
        session.panel_unwanted.connect(self.close_panel)
        for signal in (session.opened, session.selected, session.box_selected):
            signal.connect(self._follow_selection)
        for signal in (session.opened, session.overlay_changed):
            signal.connect(self._follow_overlay)
        session.opened.connect(self._follow_program)

    @property
    def canvas(self) -> Canvas:
        """The one on show."""
        return self.diff.canvas if self._views.currentWidget() is self.diff else self.graph.canvas

    def _show_view(self, is_merged: bool) -> None:
        view = self.diff if is_merged else self.graph
        self._views.setCurrentWidget(view)
        self.setFocusProxy(view)

    # Opening and closing panels

    def panel(self, name: str) -> Panel:
        return self.docks[name].panel

    @property
    def in_drawer(self) -> list[str]:
        """The panels that are open at the bottom. There is more than one only if the user has docked them so."""
        return self._sizes.open_at(BOTTOM)

    def show_panel(self, name: str) -> None:
        dock = self.docks[name]
        was_closed = dock.isHidden()
        if was_closed and self.dockWidgetArea(dock) == BOTTOM:
            for other in self.in_drawer:
                self.close_panel(other)
        dock.open()
        dock.raise_()
        self._sizes.fit()

    def close_panel(self, name: str) -> None:
        had_focus = self.docks[name].isAncestorOf(QApplication.focusWidget() or self)
        self.docks[name].hide()
        self._sizes.fit()
        if had_focus:
            self.setFocus()

    def toggle_panel(self, name: str) -> None:
        (self.show_panel if self.docks[name].isHidden() else self.close_panel)(name)

    def _follow_selection(self) -> None:
        dock, session = self.docks["selection"], self._session
        if not dock.is_dismissed and not self.tabifiedDockWidgets(dock):
            dock.open() if session.work.selection.site or session.box else dock.hide()
            self._sizes.fit()

    def _follow_overlay(self) -> None:
        overlay = self._session.work.request.overlay
        if overlay == self._overlay:
            return
        if self._opened_for_overlay:
            self.close_panel(self._opened_for_overlay)
        self._overlay, self._opened_for_overlay = overlay, ""
        for row in PANELS:
            if overlay and row.overlay == overlay and self.docks[row.name].isHidden():
                self._opened_for_overlay = row.name
                self.show_panel(row.name)

    def _follow_program(self) -> None:
        work = self._session.work
        if self._files not in (None, work.request.files):
            self._close_results()
        # Memory comes forward when the user asks for a plan, but not each time that the same passes run again.
        is_new = (self._files, self._pipeline) != (work.request.files, work.pipeline)
        if is_new and policy_of(work.pipeline) and self.docks["lesson"].isHidden():
            QTimer.singleShot(0, self, partial(self.show_panel, "memory"))
        self._files, self._pipeline = work.request.files, work.pipeline

    def _close_results(self) -> None:
        """They were about another program, and would be empty now."""
        for row in PANELS:
            if row.holds_a_result:
                self.close_panel(row.name)

    # The whole layout

    def _place_docks(self) -> None:
        for row in self._rows:
            dock = self.docks[row.name]
            self.addDockWidget(row.area, dock)
            dock.open() if row.at_start else dock.hide()
            dock.is_dismissed = False

    def reset_layout(self) -> None:
        has_lesson = not self.docks["lesson"].isHidden()
        for dock in self.docks.values():
            self.removeDockWidget(dock)
        self._sizes.forget_drags()
        self._place_docks()
        self._sizes.fit()
        self._follow_selection()
        if has_lesson:
            self.show_panel("lesson")

    def showEvent(self, event: QShowEvent) -> None:
        if self.is_arranged:
            return
        self.is_arranged = True
        wanted = [row.name for row in PANELS if not row.at_start and not self.docks[row.name].isHidden()]
        is_restored = self.restoreState(self._saved_layout, _LAYOUT_VERSION)
        kept = [row.name for row in PANELS if not (row.holds_a_result or row.name == "selection")]
        for name, dock in self.docks.items():
            dock.open() if name in kept and not dock.isHidden() else dock.hide()
        if is_restored:
            self._sizes.keep_widths()
        for name in wanted:
            self.show_panel(name)
        self._sizes.fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.is_arranged:
            self._sizes.fit()

    def layout_state(self) -> QByteArray:
        return self.saveState(_LAYOUT_VERSION)
