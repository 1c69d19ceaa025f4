"""The table of actions, made into Qt's actions and menus."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QAbstractSpinBox, QApplication, QLineEdit, QMenu, QMenuBar, QPlainTextEdit, QWidget

from inspector.ui.shell.actions import ACTIONS, MENUS, Action
from inspector.ui.shell.parts import Parts
from inspector.ui.widgets.style import icon
from inspector.ui.widgets.wording import native_keys
from inspector.workspace.engine.request import Request

_TEXT_ENTRY = (QLineEdit, QAbstractSpinBox, QPlainTextEdit)


class Menus(QObject):
    """Makes a `QAction` and a menu entry for each command, and keeps them enabled and checked."""

    def __init__(self, bar: QMenuBar, parts: Parts) -> None:
        super().__init__(parts.window)
        self._parts = parts
        self._menus = {title.replace("&", ""): bar.addMenu(title) for title in MENUS}
        self.actions = {row.name: self._add(row) for row in ACTIONS}
        self._recent = QMenu("Open recent", self._menus["File"])
        self._menus["File"].insertMenu(self._menus["File/Examples"].menuAction(), self._recent)
        self._recent.aboutToShow.connect(self._list_recent)
        session = parts.session
        for signal in (
            session.opened,
            session.moved,
            session.anchored,
            session.overlay_changed,
            session.offer_changed,
            session.selected,
            session.breakpoints_changed,
            session.timeline_changed,
            session.worker.changed,
            parts.player.changed,
            parts.tutor.changed,
        ):
            signal.connect(self.refresh)
        parts.workbench.graph.canvas.focus_changed.connect(self.refresh)
        parts.workbench.graph.split_changed.connect(self.refresh)
        session.themed.connect(self._restyle)
        parts.player.changed.connect(self._restyle)
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._lend_arrows)

    def _menu(self, path: str) -> QMenu:
        if path not in self._menus:
            outer, _, title = path.rpartition("/")
            self._menus[path] = self._menu(outer).addMenu(title)
        return self._menus[path]

    def _add(self, row: Action) -> QAction:
        action, menu = QAction(row.text, self, checkable=row.checked is not None), self._menu(row.menu)
        action.setShortcuts([QKeySequence(key) for key in row.keys])
        action.setToolTip(f"{row.text} ({native_keys(row.keys[0])})" if row.keys else row.text)
        action.setIconVisibleInMenu(False)
        action.triggered.connect(partial(self._run, row))
        if row.divided:
            menu.addSeparator()
        menu.addAction(action)
        self._parts.window.addAction(action)
        return action

    def _run(self, row: Action, checked: bool = False) -> None:
        row.run(self._parts)
        self.refresh()

    def refresh(self) -> None:
        for row in ACTIONS:
            action = self.actions[row.name]
            action.setEnabled(row.enabled(self._parts))
            if row.checked:
                action.setChecked(row.checked(self._parts))

    def _restyle(self) -> None:
        theme = self._parts.session.theme
        for row in ACTIONS:
            name = "pause" if row.name == "play" and self._parts.player.is_playing else row.icon
            if name:
                self.actions[row.name].setIcon(
                    icon(name, theme.on_accent if row.name == "run" else theme.text, theme.border)
                )
        self.refresh()

    def _lend_arrows(self, old: QWidget | None, new: QWidget | None) -> None:
        """A text field claims most keys by itself, but not Up and Down. Nor does a chooser in a form."""
        is_lent = isinstance(new, _TEXT_ENTRY) or bool(new and new.property("takes_arrows"))
        for name, key in (("previous-pass", Qt.Key.Key_Up), ("next-pass", Qt.Key.Key_Down)):
            self.actions[name].setShortcut(QKeySequence() if is_lent else QKeySequence(key))

    def _list_recent(self) -> None:
        self._recent.clear()
        for path in self._parts.preferences.recent:
            action = self._recent.addAction(str(path).replace("&", "&&"))
            action.triggered.connect(lambda _=False, path=path: self._parts.files.open(Request((path,))))
        if self._recent.isEmpty():
            self._recent.addAction("No files yet").setEnabled(False)
