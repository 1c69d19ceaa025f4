"""The graph with its timeline, and the panels docked around it."""

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QStackedWidget, QTabWidget, QToolButton, QWidget

from inspector.ui.canvas.widget import Canvas
from inspector.ui.panels.table import BOTTOM, LEFT, PANELS, RIGHT, PanelRow
from inspector.ui.session.session import Session
from inspector.ui.views.diff_view import DiffView
from inspector.ui.views.graph_view import GraphView
from inspector.ui.views.panel import Panel
from inspector.ui.views.timeline import Timeline
from inspector.ui.widgets import basic
from inspector.ui.widgets.basic import column, label, named
from inspector.ui.widgets.style import icon

_WIDTHS = {LEFT: 0.19, RIGHT: 0.26}
_BOTTOM_HEIGHT, _LESSON_HEIGHT = 0.25, 0.72
_ROOMY_HEIGHT = 170
"""What a panel at the bottom is given when it is asked for."""


class Dock(QDockWidget):
    def __init__(self, workbench: QMainWindow, session: Session, row: PanelRow, panel: Panel) -> None:
        super().__init__(row.title, workbench)
        self._workbench, self._session = workbench, session
        self.setObjectName(row.name)
        self.setFeatures(self.features() & ~QDockWidget.DockWidgetFeature.DockWidgetFloatable)
        self.setWidget(named(panel, row.title))
        self._closer = named(QToolButton(), f"Close {row.title}")
        self._closer.setIconSize(QSize(14, 14))
        self._closer.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._closer.clicked.connect(self.close)
        self._title, bar = QWidget(), QWidget()
        self._title.setLayout(basic.row(label(row.title.upper(), "heading"), None, self._closer))
        self._title.setContentsMargins(10, 1, 2, 1)
        bar.setLayout(column(self._title))
        self.setTitleBarWidget(bar)
        self.visibilityChanged.connect(panel.wake)
        self.visibilityChanged.connect(self._fit_title)
        self.dockLocationChanged.connect(self._fit_title)
        session.themed.connect(self._restyle)

    def _fit_title(self) -> None:
        """A tab already names its panel, so a title under it would only take room."""
        self._title.setVisible(all(other.isHidden() for other in self._workbench.tabifiedDockWidgets(self)))

    def _restyle(self) -> None:
        self._closer.setIcon(icon("close", self._session.theme.faint, side=14))


class Workbench(QMainWindow):
    def __init__(self, session: Session, graph: GraphView, saved_layout: QByteArray) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self._saved_layout, self.is_arranged = saved_layout, False
        self.graph, self.timeline = graph, Timeline(session)
        self.diff, self._views = DiffView(session), QStackedWidget()
        self._views.addWidget(self.graph)
        self._views.addWidget(self.diff)
        for signal in (session.opened, session.anchored):
            signal.connect(lambda: self._show_view(self.graph if session.work.anchor is None else self.diff))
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
        self.setDockOptions(self.dockOptions() | QMainWindow.DockOption.GroupedDragging)
        self.panels: dict[str, Panel] = {row.name: row.make(session) for row in PANELS}
        self.docks = {row.name: Dock(self, session, row, self.panels[row.name]) for row in PANELS}
        self._place_docks()
        session.panel_wanted.connect(self.show_panel)
        session.panel_unwanted.connect(lambda name: self.docks[name].hide())

    @property
    def canvas(self) -> Canvas:
        """The one on show."""
        return self.diff.canvas if self._views.currentWidget() is self.diff else self.graph.canvas

    def _show_view(self, view: QWidget) -> None:
        self._views.setCurrentWidget(view)
        self.setFocusProxy(view)

    def _place_docks(self) -> None:
        first_tab = None
        for row in PANELS:
            dock = self.docks[row.name]
            self.addDockWidget(row.area, dock)
            if row.area == BOTTOM and first_tab:
                self.tabifyDockWidget(first_tab, dock)
            elif row.area == BOTTOM:
                first_tab = dock
            dock.setVisible(row.at_start)
        if first_tab:
            first_tab.raise_()

    def _size_docks(self) -> None:
        for area, share in _WIDTHS.items():
            docks = [self.docks[row.name] for row in PANELS if row.area == area]
            self.resizeDocks(docks, [min(round(self.width() * share), 420)] * len(docks), Qt.Orientation.Horizontal)
        heights = {"step": 0.56, "selection": 0.44, "ir": _BOTTOM_HEIGHT}
        sizes = [round(self.height() * share) for share in heights.values()]
        self.resizeDocks([self.docks[name] for name in heights], sizes, Qt.Orientation.Vertical)

    def reset_layout(self) -> None:
        for dock in self.docks.values():
            self.removeDockWidget(dock)
        self._place_docks()
        self._size_docks()

    def showEvent(self, event: QShowEvent) -> None:
        if not self.is_arranged:
            self.is_arranged = True
            if not self.restoreState(self._saved_layout, len(PANELS)):
                self._size_docks()

    def layout_state(self) -> QByteArray:
        """A layout that was saved with other panels is not restored."""
        return self.saveState(len(PANELS))

    def _show_lesson(self) -> None:
        """It needs more room than other panels at the side, and goes above the passes."""
        lesson, passes = self.docks["lesson"], self.docks["passes"]
        if lesson.isHidden():
            lesson.show()
            if self.dockWidgetArea(lesson) == self.dockWidgetArea(passes) and not self.tabifiedDockWidgets(passes):
                self.splitDockWidget(lesson, passes, Qt.Orientation.Vertical)
            heights = [round(self.height() * share) for share in (_LESSON_HEIGHT, 1 - _LESSON_HEIGHT)]
            self.resizeDocks([lesson, passes], heights, Qt.Orientation.Vertical)
            self.resizeDocks([lesson], [self.panels["lesson"].sizeHint().width()], Qt.Orientation.Horizontal)
        lesson.raise_()

    def show_panel(self, name: str) -> None:
        if name == "lesson":
            self._show_lesson()
            return
        dock = self.docks[name]
        dock.show()
        dock.raise_()
        if dock.height() < (height := max(_ROOMY_HEIGHT, self.panels[name].sizeHint().height())):
            self.resizeDocks([dock], [height], Qt.Orientation.Vertical)
        self.panels[name].wake()
