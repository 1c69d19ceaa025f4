"""The buttons in the status bar that open and close the panels at the bottom."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from inspector.ui.panels.table import BOTTOM, PANELS
from inspector.ui.session.session import Session
from inspector.ui.shell.workbench import Workbench
from inspector.ui.widgets.basic import row


class PanelBar(QWidget):
    """A button for each everyday panel and for the one that is open, and a menu of the rest."""

    def __init__(self, session: Session, workbench: Workbench, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session, self._workbench = session, workbench
        self._rows = [each for each in PANELS if each.area == BOTTOM]
        self.buttons = {each.name: _tab(each.title) for each in self._rows}
        self.more = _tab("More…", is_checkable=False)
        self.more.setMenu(menu := QMenu(self.more))
        self.more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        for each in self._rows:
            action, button = actions[f"panel:{each.name}"], self.buttons[each.name]
            button.setToolTip(action.toolTip())
            button.clicked.connect(partial(self._toggle, each.name))
            if not each.has_button:
                menu.addAction(action)
        self.setLayout(row(*self.buttons.values(), self.more, spacing=0))
        for signal in (workbench.panels_changed, session.results.insight.changed, session.concealed):
            signal.connect(self._refresh)
        self._refresh()

    def _toggle(self, name: str, checked: bool = False) -> None:
        self._workbench.toggle_panel(name)

    def _refresh(self) -> None:
        for each in self._rows:
            is_open = not self._workbench.docks[each.name].isHidden()
            self.buttons[each.name].setChecked(is_open)
            self.buttons[each.name].setVisible(is_open or each.has_button)
        insight = None if self._session.is_concealed else self._session.results.insight.latest
        count = sum(problem.counts for problem in insight.problems) if insight else 0
        self.buttons["problems"].setText(f"Problems ({count:,})" if count else "Problems")


def _tab(text: str, is_checkable: bool = True) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setCheckable(is_checkable)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.setProperty("role", "tab")
    return button
