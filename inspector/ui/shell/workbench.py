"""The graph with its timeline, and the panels docked around it."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import QByteArray, QEvent, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget, QTabWidget, QWidget

from inspector.ui.canvas.widget import Canvas
from inspector.ui.panels.table import BOTTOM, LEFT, PANELS, RIGHT
from inspector.ui.session.session import Session
from inspector.ui.shell.dock import TITLE_HEIGHT, Dock
from inspector.ui.views.diff_view import DiffView
from inspector.ui.views.graph_view import GraphView
from inspector.ui.views.panel import Panel
from inspector.ui.views.timeline import Timeline
from inspector.ui.widgets.basic import column
from inspector.workspace.jobs.memory import policy_of

_WIDTHS = {LEFT: (0.152, 290), RIGHT: (0.228, 420)}
"""A share of the window, and the most pixels. They leave the graph half of a window of 1280 by 720."""
_DRAWER_SHARES = 0.2, 0.48
"""The least and the most of the height that a panel at the bottom gets."""
_COLUMNS = {LEFT: ("lesson", "pipeline", "passes"), RIGHT: ("blame", "fuzz", "step", "selection")}
_LEAST_SHARE, _USUAL_SHARE, _LEAST_SHARES = 0.23, 0.36, {"pipeline": 0.3, "passes": 0.18}
_LAYOUT_VERSION = 300 + len(PANELS)
"""A layout that was saved with other panels is not restored."""


class Workbench(QMainWindow):
    """Lays out the graph and the panels. A panel takes room when it has something to say, and gives it back.

    The bottom is a drawer that holds one panel at a time, at that panel's own height. Selection shows only while
    something is selected. A size that the user has dragged is kept.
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
        self.docks = {row.name: Dock(self, session, row, controllers.get(row.name, ())) for row in PANELS}
        self._session = session
        self._dragged_heights: dict[str, int] = {}
        self._dragged_widths: dict[Qt.DockWidgetArea, int] = {}
        self._before_drag: dict[str, QSize] = {}
        self._opened_for_overlay = ""
        self._overlay: str | None = None
        self._pipeline: object = None
        self._place_docks()
        for dock in self.docks.values():
            dock.toggleViewAction().toggled.connect(self.panels_changed)
            dock.needs_changed.connect(self._fit_heights)
        session.panel_wanted.connect(self.show_panel)
        session.panel_unwanted.connect(self.close_panel)
        for signal in (session.opened, session.selected, session.box_selected):
            signal.connect(self._follow_selection)
        for signal in (session.opened, session.overlay_changed):
            signal.connect(self._follow_overlay)
        session.opened.connect(self._follow_pipeline)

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
        return [name for name in self.docks if self._is_open_at(name, BOTTOM)]

    def _is_open_at(self, name: str, area: Qt.DockWidgetArea) -> bool:
        return not self.docks[name].isHidden() and self.dockWidgetArea(self.docks[name]) == area

    def show_panel(self, name: str) -> None:
        dock = self.docks[name]
        was_closed = dock.isHidden()
        if was_closed and self.dockWidgetArea(dock) == BOTTOM:
            for other in self.in_drawer:
                self.close_panel(other)
        dock.open()
        dock.raise_()
        if name == "lesson":
            self._fit_width(LEFT)
        self._fit_heights()

    def close_panel(self, name: str) -> None:
        had_focus = self.docks[name].isAncestorOf(QApplication.focusWidget() or self)
        self.docks[name].hide()
        self._fit_heights()
        if name == "lesson":
            self._fit_width(LEFT)
        if had_focus:
            self.setFocus()

    def toggle_panel(self, name: str) -> None:
        (self.show_panel if self.docks[name].isHidden() else self.close_panel)(name)

    def _follow_selection(self) -> None:
        dock, session = self.docks["selection"], self._session
        if not dock.is_dismissed and not self.tabifiedDockWidgets(dock):
            dock.open() if session.work.selection.site or session.box else dock.hide()
            self._fit_heights()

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

    def _follow_pipeline(self) -> None:
        """Memory comes forward when the user asks for a plan, but not each time that the same passes run again."""
        work = self._session.work
        is_new = self._pipeline != (work.request.files, work.pipeline)
        if is_new and policy_of(work.pipeline) and self.docks["lesson"].isHidden():
            QTimer.singleShot(0, self, partial(self.show_panel, "memory"))
        self._pipeline = work.request.files, work.pipeline

    # Sizes

    def _fit_heights(self) -> None:
        if not self.is_arranged:
            return
        for name in self.in_drawer:
            self._set_heights({name: self._height_for(name, *_DRAWER_SHARES)})
        for area, names in _COLUMNS.items():
            self._fit_column([name for name in names if self._is_open_at(name, area)])

    def _fit_column(self, names: list[str]) -> None:
        """From the top, each panel takes what it needs, and leaves some for each one below it."""
        heights: dict[str, int] = {}
        for index, name in enumerate(names, 1):
            free = 1 - sum(heights.values()) / self.height()
            most = free - sum(_LEAST_SHARES.get(below, _LEAST_SHARE) for below in names[index:])
            is_last = index == len(names)
            heights[name] = (
                round(free * self.height()) if is_last else self._height_for(name, min(_USUAL_SHARE, most), most)
            )
        self._set_heights(heights)

    def _height_for(self, name: str, least: float, most: float) -> int:
        wanted = self.panel(name).wanted_height() + TITLE_HEIGHT
        return self._dragged_heights.get(name) or round(min(max(wanted, least * self.height()), most * self.height()))

    def _set_heights(self, heights: dict[str, int]) -> None:
        self.resizeDocks([self.docks[name] for name in heights], list(heights.values()), Qt.Orientation.Vertical)

    def _usual_width(self, area: Qt.DockWidgetArea) -> int:
        share, most = _WIDTHS[area]
        return min(round(self.width() * share), most)

    def _fit(self) -> None:
        for area in _WIDTHS:
            self._fit_width(area)
        self._fit_heights()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.is_arranged:
            self._fit()

    def _fit_width(self, area: Qt.DockWidgetArea) -> None:
        width = self._usual_width(area)
        if self._is_open_at("lesson", area):
            width = max(width, self.panel("lesson").sizeHint().width())
        docks = [dock for name, dock in self.docks.items() if self._is_open_at(name, area)]
        self.resizeDocks(docks, [self._dragged_widths.get(area, width)] * len(docks), Qt.Orientation.Horizontal)

    def event(self, event: QEvent) -> bool:
        """The workbench itself gets the mouse only on the separators between its docks."""
        if event.type() == QEvent.Type.MouseButtonPress:
            self._before_drag = {name: dock.size() for name, dock in self.docks.items() if not dock.isHidden()}
        elif event.type() == QEvent.Type.MouseButtonRelease:
            for name, before in self._before_drag.items():
                dock = self.docks[name]
                if dock.height() != before.height():
                    self._dragged_heights[name] = dock.height()
                if dock.width() != before.width():
                    self._dragged_widths[self.dockWidgetArea(dock)] = dock.width()
            self._before_drag = {}
        return super().event(event)

    # The whole layout

    def _place_docks(self) -> None:
        for row in sorted(PANELS, key=lambda row: _COLUMNS[row.area].index(row.name) if row.area in _COLUMNS else 0):
            dock = self.docks[row.name]
            self.addDockWidget(row.area, dock)
            dock.open() if row.at_start else dock.hide()
            dock.is_dismissed = False

    def reset_layout(self) -> None:
        has_lesson = not self.docks["lesson"].isHidden()
        for dock in self.docks.values():
            self.removeDockWidget(dock)
        self._dragged_heights, self._dragged_widths = {}, {}
        self._place_docks()
        self._fit()
        self._follow_selection()
        if has_lesson:
            self.show_panel("lesson")

    def showEvent(self, event: QShowEvent) -> None:
        if self.is_arranged:
            return
        self.is_arranged = True
        wanted = [row.name for row in PANELS if not row.at_start and not self.docks[row.name].isHidden()]
        if self.restoreState(self._saved_layout, _LAYOUT_VERSION):
            # Results and selections are not kept from one window to the next, so their panels would be empty.
            for name in {*self.in_drawer, "selection", "blame", "fuzz"} - {"ir", "source", "module"}:
                self.docks[name].hide()
            self._keep_restored_widths()
        self._fit()
        for name in [*wanted, *(name for name, dock in self.docks.items() if not dock.isHidden())]:
            self.show_panel(name)

    def _keep_restored_widths(self) -> None:
        for dock in self.docks.values():
            area = self.dockWidgetArea(dock)
            if area in _WIDTHS and not dock.isHidden() and abs(dock.width() - self._usual_width(area)) > 4:
                self._dragged_widths[area] = dock.width()

    def layout_state(self) -> QByteArray:
        return self.saveState(_LAYOUT_VERSION)
