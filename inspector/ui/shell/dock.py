"""The frame around one panel."""

from collections.abc import Sequence
from functools import cached_property

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QToolButton, QWidget

from inspector.ui.panels.table import PanelRow
from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel
from inspector.ui.widgets import basic
from inspector.ui.widgets.basic import column, label, named
from inspector.ui.widgets.style import icon

TITLE_HEIGHT = 22


class Dock(QDockWidget):
    """Holds a panel under a slim title with the panel's own buttons. Both are built when they are first needed."""

    needs_changed = Signal()

    def __init__(self, workbench: QMainWindow, session: Session, row: PanelRow, controllers: Sequence[object]) -> None:
        super().__init__(row.title, workbench)
        self._workbench, self._session, self._row, self._controllers = workbench, session, row, controllers
        self.is_dismissed = False
        """The user closed it, so it does not open by itself."""
        self.setObjectName(row.name)
        self.setFeatures(self.features() & ~QDockWidget.DockWidgetFeature.DockWidgetFloatable)

    @cached_property
    def panel(self) -> Panel:
        title, panel = self._row.title, self._row.make(self._session, *self._controllers)
        self.setWidget(named(panel, title))
        self._closer = named(QToolButton(), f"Close {title}")
        self._closer.setIconSize(QSize(14, 14))
        self._closer.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._closer.clicked.connect(self.close)
        self._title, bar = QWidget(), QWidget()
        self._title.setLayout(
            basic.row(label(title.upper(), "heading"), panel.subtitle, *panel.tools, self._closer, spacing=10)
        )
        self._title.setContentsMargins(10, 0, 2, 0)
        self._title.setFixedHeight(TITLE_HEIGHT)
        bar.setLayout(column(self._title))
        self.setTitleBarWidget(bar)
        self.visibilityChanged.connect(panel.wake)
        self.visibilityChanged.connect(self._fit_title)
        self.dockLocationChanged.connect(self._fit_title)
        self._session.themed.connect(self._restyle)
        panel.needs_changed.connect(self.needs_changed)
        self._restyle()
        return panel

    def open(self) -> None:
        self.panel.wake()
        self.is_dismissed = False
        self.show()

    def _fit_title(self) -> None:
        """A tab already names its panel, so a title under it would only take room."""
        self._title.setVisible(all(other.isHidden() for other in self._workbench.tabifiedDockWidgets(self)))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.is_dismissed = True
        super().closeEvent(event)

    def _restyle(self) -> None:
        self._closer.setIcon(icon("close", self._session.theme.faint, side=14))
