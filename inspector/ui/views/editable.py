"""A code view that can turn into an editor, whose text the graph follows."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QEvent, QObject, QSize, QTimer, Signal
from PySide6.QtWidgets import QFileDialog, QMessageBox, QStackedWidget, QWidget

from inspector.errors import InspectorError, TextError
from inspector.formats.outputs import replacing
from inspector.ui.session.session import Session
from inspector.ui.widgets.basic import ElidedLabel, column, link, named, row
from inspector.ui.widgets.code_editor import CodeEditor
from inspector.ui.widgets.code_view import CodeView
from inspector.ui.widgets.markup import tooltip
from inspector.ui.widgets.wording import native_keys

_PAUSE_MS, _EDITING_HEIGHT = 600, 290
_QUICK_SECONDS, _QUICK_CHARACTERS = 1.0, 300_000
"""The graph follows by itself only while that takes less than this, and the text is shorter than this."""


class Text(NamedTuple):
    """What is being edited. `apply` and `check` raise `InspectorError`."""

    text: str
    line: int
    apply: Callable[[str], object]
    """Makes the text the program, or saves it if it is a `file`'s."""
    file: Path | None = None
    check: Callable[[str], object] | None = None
    """Done in place of `apply` as the user types, since a file is saved only when they ask."""
    copy_name: str = ""
    """If the text is of use on its own, the name to offer for a copy."""


class Editable(QStackedWidget):
    """Shows a read-only code view, or an editor in its place whose text is applied as the user types."""

    edit_wanted = Signal()

    def __init__(self, session: Session, view: CodeView, panel: str) -> None:
        super().__init__()
        self._session, self._view, self._panel = session, view, panel
        self.text: Text | None = None
        self._applied, self._is_applying, self._is_quick = "", False, True
        self._work: object = None
        self.editor = named(CodeEditor(view.lexer), f"{view.accessibleName()}, being edited")
        self.status = ElidedLabel("muted")
        self.start = link("Edit", self.edit_wanted.emit, "Edit this text (F2)")
        """The owner places it."""
        self.apply, self.copy = link("Apply", self._apply), link("Save as…", self._save_copy)
        self.revert, self.done = link("Revert", self._revert), link("Done", self.finish)
        self.revert.setToolTip("Drop every edit of the program, and read its file again")
        self.done.setToolTip("Stop editing (Esc)")
        bar, page = row(self.status, self.apply, self.copy, self.revert, self.done, spacing=12), QWidget()
        bar.setContentsMargins(10, 0, 10, 0)
        page.setLayout(column(bar, self.editor))
        self.addWidget(view)
        self.addWidget(page)
        self.setFocusProxy(view)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._follow)
        view.viewport().installEventFilter(self)
        self.editor.textChanged.connect(self._note_typing)
        self.editor.confirmed.connect(self._apply)
        self.editor.left.connect(self.finish)
        session.opened.connect(self._stop_for_another_program)
        session.panel_wanted.connect(lambda: QTimer.singleShot(0, self, self._drop_focus_if_hidden))
        session.editor_closers.append(self._close_file)
        session.themed.connect(self._restyle)

    def sizeHint(self) -> QSize:
        return QSize(280, _EDITING_HEIGHT if self.text else 160)

    def _drop_focus_if_hidden(self) -> None:
        """A panel behind another tab is not hidden, and would go on taking the keys."""
        if self.editor.hasFocus() and self.editor.visibleRegion().isEmpty():
            self.editor.clearFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.MouseButtonDblClick and self.start.isEnabled():
            self.edit_wanted.emit()
            return True
        return False

    def begin(self, text: Text) -> None:
        if self.text and self.text.file and self.text.file == text.file and self._is_pending:
            text = self.text._replace(line=text.line)
        elif self.text and not self.finish():
            return
        else:
            self.editor.setPlainText(text.text)
            self._applied = self.editor.toPlainText()
        self.text, self._work = text, self._session.work
        self._is_quick = len(text.text) < _QUICK_CHARACTERS
        self.apply.setText("Save" if text.file else "Apply")
        self.apply.setToolTip(native_keys("Ctrl+S or Ctrl+Enter"))
        self.copy.setVisible(bool(text.copy_name))
        self.revert.setVisible(not text.file)
        self.setCurrentIndex(1)
        self.start.hide()
        self.setFocusProxy(self.editor)
        self._restyle()
        self._show(None)
        self._session.show_panel(self._panel)
        self.editor.setFocus()
        self.editor.go_to(text.line)

    def finish(self) -> bool:
        """Go back to viewing, unless the user would sooner keep text that would be lost."""
        if self.text and self._is_pending and not self.text.file:
            self._apply()
        if self.text and self._is_pending:
            why = f"{self.text.file.name} is not saved" if self.text.file else "The text has a mistake in it"
            choices = QMessageBox.StandardButton.Discard | QMessageBox.StandardButton.Cancel
            answer = QMessageBox.question(self, "Stop editing", f"{why}. Drop the last changes?", choices)
            if answer != QMessageBox.StandardButton.Discard:
                return False
        self._stop()
        return True

    def _close_file(self) -> bool:
        """A recording would not hold a plugin's unsaved text, so that is asked about here."""
        return not (self.text and self.text.file) or self.finish()

    def _stop(self) -> None:
        had_focus, self.text, self._work = self.editor.hasFocus(), None, None
        self._pause.stop()
        self.editor.clear()
        self.setCurrentIndex(0)
        self.start.show()
        self.setFocusProxy(self._view)
        if had_focus:
            self._view.setFocus()

    def _stop_for_another_program(self) -> None:
        if self._is_applying:
            self._work = self._session.work
        elif self.text and not self.text.file and self._session.work is not self._work:
            self._stop()

    @property
    def _is_pending(self) -> bool:
        return self.editor.toPlainText() != self._applied

    def _note_typing(self) -> None:
        if self.text:
            self._session.has_unsaved_edits |= not self.text.file
            self._pause.start()

    def _follow(self) -> None:
        if self.text and self.text.check:
            self._attempt(self.text.check)
        elif self._is_quick or not self._is_pending:
            self._apply()
        else:
            self._show(None)

    def _apply(self) -> None:
        if self.text is None or self._is_applying:
            return
        self._pause.stop()
        typed, started = self.editor.toPlainText(), time.monotonic()
        if typed == self._applied:
            self._show(None)
        elif self._attempt(self.text.apply):
            self._applied, self._is_quick = typed, time.monotonic() - started < _QUICK_SECONDS
            self._show(None)

    def _attempt(self, act: Callable[[str], object]) -> bool:
        self._is_applying = True
        try:
            has_worked = act(self.editor.toPlainText()) is not False
        except InspectorError as error:
            self._show(error)
            return False
        finally:
            self._is_applying = False
        self._show(None)
        return has_worked

    def _show(self, mistake: InspectorError | None) -> None:
        if self.text is None:
            return
        if isinstance(mistake, TextError):
            self.editor.mark_mistake(mistake.line, mistake.column)
        else:
            self.editor.mark_mistake(None)
        if mistake:
            said = f"⚠ {mistake}"
        elif self.text.file:
            said = f"{self.text.file.name}{', not saved' * self._is_pending}. Ctrl+S saves it, and it runs again."
        else:
            follows = "The graph follows as you type." if self._is_quick else "Ctrl+Enter makes the graph follow."
            said = f"{follows} Your file is not changed."
        self.status.setText(said if mistake else native_keys(said))
        self.status.setToolTip(tooltip(said))
        self.status.setProperty("role", "problem" if mistake else "muted")
        self.status.style().polish(self.status)

    def _revert(self) -> None:
        if self._session.reload():
            self._stop()

    def _save_copy(self) -> None:
        assert self.text
        name, _ = QFileDialog.getSaveFileName(self, "Save the text", self.text.copy_name)
        if name:
            self._attempt(lambda typed: save_text(Path(name), typed))

    def _restyle(self) -> None:
        self.editor.theme = self._session.theme
        self.editor.viewport().update()


def save_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))
