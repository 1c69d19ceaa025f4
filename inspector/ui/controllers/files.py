"""The ways that a file reaches the session: a dialog, a drop, the clipboard, and a change on disk."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, QObject, Qt, QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QInputDialog, QWidget

from inspector.ui.controllers.saving import Saving
from inspector.ui.session.file_watcher import SaveWatcher, stamp
from inspector.ui.session.preferences import Preferences
from inspector.ui.session.scratch import Scratch
from inspector.ui.session.session import Notice, Session
from inspector.workspace.engine.request import Request

_FILTER = "Programs (*.pt *.pt2 *.pth *.ptl *.py *.ir *.txt *.log *.recording);;All files (*)"


class Files(QObject):
    """Opens programs, and reloads the open one when it changes on disk."""

    def __init__(
        self, window: QWidget, session: Session, preferences: Preferences, saving: Saving, scratch: Scratch
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._preferences = window, session, preferences
        self._saving, self._scratch = saving, scratch
        saving.saved.connect(self._note_saved)
        self._saves = SaveWatcher(self)
        self._saves.saved.connect(self._reload_changed)

    def open(self, request: Request) -> bool:
        return self._saving.may_leave(partial(self.open, request)) and self.open_unasked(request)

    def open_unasked(self, request: Request) -> bool:
        """The caller has seen to any unsaved edits."""
        path = request.files[0]
        before = stamp(path)
        QGuiApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
        try:
            if not self._session.open(request):
                return False
        finally:
            QGuiApplication.restoreOverrideCursor()
        self._saves.watch(())
        if before and not self._scratch.holds(path):
            self._preferences.add_recent(path)
            self._saves.watch([path], [before])
        return True

    def reload(self) -> None:
        if self._saving.may_leave(self.reload):
            self._session.reload()

    def choose_entry(self) -> None:
        """Open another method, function or graph of the same file."""
        request = self._session.work.request
        prompt = "The name of a method or function, or the number of a graph:"
        entry, is_chosen = QInputDialog.getText(self._window, "Choose the graph", prompt, text=request.entry or "")
        if is_chosen:
            self._session.open_graph(entry.strip() or None)

    def toggle_training(self) -> None:
        request = self._session.work.request
        self.open(replace(request, training=not request.training, step=None, skip=frozenset()))

    def _note_saved(self, path: Path) -> None:
        """Our own writing is no change on disk."""
        work = self._session.work
        self._preferences.add_recent(path)
        if path.resolve() == work.path.resolve():
            self._saves.watch(self._saves.paths)
            if work.copy == work.path:  # It was too large to copy, so the next worker would read the new file.
                QTimer.singleShot(0, self, partial(self.open, Request((path,), plugins=work.request.plugins)))

    def browse(self) -> None:
        recent = self._preferences.recent
        name, _ = QFileDialog.getOpenFileName(
            self._window, "Open a program", str(recent[0].parent) if recent else "", _FILTER
        )
        if name:
            self.open(Request((Path(name),)))

    def paste(self) -> None:
        self.take(QGuiApplication.clipboard().mimeData())

    def take(self, data: QMimeData | None) -> None:
        """Open the file or the text that was dropped or pasted."""
        if data and (paths := [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]):
            self.open(Request(tuple(paths)))
        elif data and data.text().strip():
            self.open(Request((self._scratch.write(data.text()),), passes=("optimize",)))
        else:
            self._session.tell(Notice("There is nothing to open. Copy IR text, TorchScript source or a file first."))

    def close(self) -> None:
        self._saves.watch(())

    def _reload_changed(self) -> None:
        if self._saving.is_writing:
            self._saves.ask_again()
        elif self._session.has_unsaved_edits:
            text = f"{self._session.work.path.name} has changed on disk. Reloading it drops your edits."
            self._session.tell(Notice(text, "warning", offer=("Reload", self.reload)))
        else:
            self._session.reload()
