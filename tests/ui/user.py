"""Driving the window as a user does: by keys and clicks."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from inspector.ui.session.preferences import Preferences
from inspector.ui.shell.window import Window
from inspector.workspace.engine.request import Request


class Panels:
    def __init__(self, workbench):
        self.workbench = workbench

    def __getitem__(self, name):
        return self.workbench.panel(name)


class User:
    def __init__(self, qtbot, preferences):
        self.qtbot, self.window = qtbot, Window(Preferences(preferences))
        qtbot.addWidget(self.window)
        self.session, self.panels = self.window.session, Panels(self.window.workbench)
        self.window.show_start_page()
        self.window.resize(1280, 720)
        with qtbot.waitActive(self.window):
            self.window.show()
            self.window.activateWindow()

    @property
    def work(self):
        return self.session.work

    @property
    def position(self):
        return self.work.journal.position

    @property
    def selected(self):
        return self.work.program.nodes[self.work.selection.site[-1]]

    @property
    def banner(self):
        return self.window.banner.text.text() if self.window.banner.isVisible() else ""

    def open(self, path, **fields):
        self.window.files.open(Request((path,), **fields))
        self.wait()

    def look(self):
        for _ in range(3):
            QApplication.processEvents()

    def wait(self, until=None):
        self.qtbot.waitUntil(until or self.window.is_settled, timeout=30_000)
        self.look()

    def press(self, *keys):
        for key in keys:
            combination = QKeySequence(key)[0]
            QTest.keyClick(self._focus(), combination.key(), combination.keyboardModifiers())
            self.look()

    def type(self, text):
        QTest.keyClicks(self._focus(), text)
        self.look()

    def _focus(self):
        # Kept, since PySide invalidates a child's wrapper along with its parent's.
        popup = self._popup = QApplication.activePopupWidget()
        return (popup and (popup.focusWidget() or popup)) or QApplication.focusWidget() or self.window

    def click(self, widget, point=None):
        assert widget.isVisible()
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=point or widget.rect().center())
        self.look()

    def shown(self, panel):
        """The panel, opened by its button in the status bar if it is closed."""
        if not self.panels[panel].is_in_view:
            self.click(self.window.panel_bar.buttons[panel])
            self.look()
        return self.panels[panel]

    def read(self, panel):
        assert self.panels[panel].is_in_view
        return self.panels[panel].browser.toPlainText()

    def click_link(self, panel, text, after=""):
        browser = self.panels[panel].browser
        cursor = browser.document().find(text, browser.document().find(after))
        assert not cursor.isNull(), f"{text!r} is not in {browser.toPlainText()!r}"
        cursor.setPosition(cursor.selectionStart() + 1)
        browser.setTextCursor(cursor)
        browser.ensureCursorVisible()
        self.click(browser.viewport(), browser.cursorRect(cursor).center())

    def click_line(self, panel, text):
        view = self.shown(panel).view
        line = next(index for index, line in enumerate(view.lines) if text in line)
        view.reveal(line)
        self.click(view.viewport(), QPoint(200, (line - view.verticalScrollBar().value()) * view.line_height + 4))

    def click_row(self, row):
        panel = self.panels["passes"]
        index = panel.model.index_of(row)
        panel.tree.scrollTo(index)
        self.click(panel.tree.viewport(), panel.tree.visualRect(index).center())

    def chosen_line(self, panel):
        view = self.shown(panel).view
        return view.lines[view.chosen.start]
