"""Two views of the table of actions: a palette that runs any of them by name, and a sheet of their keys."""

import re
from collections.abc import Mapping

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QHeaderView,
    QLineEdit,
    QTextBrowser,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from inspector.ui.canvas.controls import KEYS
from inspector.ui.shell.actions import ACTIONS, MENUS, Action
from inspector.ui.widgets import markup
from inspector.ui.widgets.basic import column, named
from inspector.ui.widgets.popups import transient
from inspector.ui.widgets.theme import Theme
from inspector.ui.widgets.wording import native_keys


def _keys(row: Action) -> str:
    return "  or  ".join(QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText) for key in row.keys)


def ranked(typed: str) -> list[Action]:
    """The commands whose name or menu holds every typed word. Those that the words fit best come first."""
    words = typed.lower().split()

    def rank(row: Action) -> tuple[bool, ...]:
        own = re.findall(r"\w+", row.text.lower())
        starts = [any(part.startswith(word) for part in own) for word in words]
        return (
            own != words,
            # Switching a bug on by a slip of the hand would be the worst surprise.
            row.name.startswith("fault:"),
            not " ".join(own).startswith(" ".join(words)),
            not all(starts),
            not any(starts),
        )

    found = [row for row in ACTIONS if all(word in f"{row.menu} {row.text}".lower() for word in words)]
    return sorted(found, key=rank) if words else found


class Palette(QDialog):
    """A popup that finds a command by name and runs it."""

    def __init__(self, window: QWidget, actions: Mapping[str, QAction]) -> None:
        super().__init__(window, Qt.WindowType.Popup)
        transient(self)
        self.setProperty("role", "popup")
        self._actions = actions
        self.field = named(QLineEdit(placeholderText="Type a command"), "Command")
        self.choices = QTreeWidget(columnCount=2)
        self.choices.setHeaderHidden(True)
        self.choices.setRootIsDecorated(False)
        self.choices.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.choices.header().setStretchLastSection(False)
        self.choices.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.choices.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        layout = column(self.field, self.choices, spacing=6)
        layout.setContentsMargins(8, 8, 8, 8)
        self.setLayout(layout)
        self.resize(540, 360)
        self.move(
            window.mapToGlobal(window.rect().center()).x() - 270, window.mapToGlobal(window.rect().topLeft()).y() + 70
        )
        self.field.textChanged.connect(self._list)
        self.field.returnPressed.connect(self._run)
        self.choices.itemClicked.connect(self._run)
        self.field.setFocus()
        self._list()

    def _list(self) -> None:
        self.choices.clear()
        for row in ranked(self.field.text()):
            if self._actions[row.name].isEnabled() and row.name != "palette":
                item = QTreeWidgetItem(self.choices, [f"{row.menu.replace('/', ' › ')} › {row.text}", _keys(row)])
                item.setData(0, Qt.ItemDataRole.UserRole, row.name)
        self.choices.setCurrentIndex(self.choices.model().index(0, 0))

    def _run(self) -> None:
        if item := self.choices.currentItem():
            action = self._actions[item.data(0, Qt.ItemDataRole.UserRole)]
            self.close()
            # After the key has been handled, as the command may run an event loop of its own.
            QTimer.singleShot(0, action, action.trigger)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            self.choices.keyPressEvent(event)
        else:
            super().keyPressEvent(event)


class ShortcutSheet(QDialog):
    """A dialog that lists every key."""

    def __init__(self, window: QWidget, theme: Theme) -> None:
        super().__init__(window)
        self.setWindowTitle("Keyboard shortcuts")
        transient(self)
        menus = [title.replace("&", "") for title in MENUS]
        sections = {
            menu: [(row.text, _keys(row)) for row in ACTIONS if row.menu.startswith(menu) and row.keys]
            for menu in menus
        }
        sections["On the graph"] = [(key.text, native_keys(key.keys[0])) for key in KEYS]
        columns = (("Passes", "Run", "File"), ("View", "Help"), ("On the graph", "Learn"))
        cells = [
            markup.tag(
                "td",
                *(part for name in names for part in (markup.heading(name), markup.table(sections[name]))),
                width="33%",
            )
            for names in columns
        ]
        self.browser = QTextBrowser()
        self.browser.document().setDefaultStyleSheet(markup.sheet(theme))
        self.browser.document().setDocumentMargin(16)
        self.browser.setHtml(markup.tag("table", markup.tag("tr", *cells), width="100%"))
        self.setLayout(column(self.browser))
        self.resize(960, 460)
