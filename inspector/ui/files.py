"""The ways that a file reaches the session: a dialog, a drop, the clipboard, and a change on disk."""

from pathlib import Path
from tempfile import TemporaryDirectory

from PySide6.QtCore import QFileSystemWatcher, QMimeData, QObject, Qt, QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QWidget

from inspector.bundled import RESOURCES
from inspector.ui.preferences import Preferences
from inspector.ui.session import Notice, Session
from inspector.workspace.request import Request

_FILTER = "Programs (*.pt *.pt2 *.pth *.ptl *.py *.ir *.txt);;All files (*)"
_SETTLE_MS = 400
"""A file is read again once it has been left alone for this long, as saving one takes many writes."""


class Files(QObject):
    def __init__(self, window: QWidget, session: Session, preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._session, self._preferences = window, session, preferences
        self._pasted: TemporaryDirectory[str] | None = None
        self._stamp: tuple[int, int] | None = None
        self._watcher = QFileSystemWatcher(self)
        self._settled = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settled.timeout.connect(self._reload_if_changed)
        self._watcher.fileChanged.connect(self._wait_until_settled)
        self._watcher.directoryChanged.connect(self._notice_return)

    def open(self, request: Request) -> bool:
        path = request.files[0]
        stamp = _stamp(path)
        QGuiApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
        try:
            if not self._session.open(request):
                return False
        finally:
            QGuiApplication.restoreOverrideCursor()
        self._stop_watching()
        if stamp and not self._is_ours(path):
            self._preferences.add_recent(path)
            # The folder too, since an editor saves by putting a new file in the old one's place.
            self._stamp = stamp
            self._watcher.addPaths([str(path), str(path.absolute().parent)])
        return True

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
            self._pasted = self._pasted or TemporaryDirectory(prefix="pass-inspector-")
            path = Path(self._pasted.name) / "pasted text"
            path.write_text(data.text(), "utf-8", "replace")
            self.open(Request((path,), passes=("optimize",)))
        else:
            self._session.tell(Notice("There is nothing to open. Copy IR text, TorchScript source or a file first."))

    def close(self) -> None:
        self._stop_watching()
        if self._pasted:
            self._pasted.cleanup()

    def _is_ours(self, path: Path) -> bool:
        return RESOURCES in path.parents or bool(self._pasted and path.parent == Path(self._pasted.name))

    def _stop_watching(self) -> None:
        self._settled.stop()
        if watched := self._watcher.files() + self._watcher.directories():
            self._watcher.removePaths(watched)

    def _wait_until_settled(self) -> None:
        self._settled.start()

    def _notice_return(self) -> None:
        if not self._watcher.files() and _stamp(self._session.work.path):
            self._watcher.addPath(str(self._session.work.path))
            self._settled.start()

    def _reload_if_changed(self) -> None:
        self._notice_return()
        stamp = _stamp(self._session.work.path)
        if stamp and stamp != self._stamp:
            self._stamp = stamp
            self._session.reload()


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return (found.st_mtime_ns, found.st_size) if path.is_file() else None
