"""Noticing that a file was saved."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

_SETTLE_MS = 400
"""A file counts as saved once it has been left alone for this long, as saving one takes many writes."""

Stamp = tuple[int, int] | None


class SaveWatcher(QObject):
    """Signals when one of some files has been saved."""

    saved = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._stamps: dict[Path, Stamp] = {}
        self._watcher = QFileSystemWatcher(self)
        self._settled = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settled.timeout.connect(self._tell_if_changed)
        self._watcher.fileChanged.connect(self._wait_until_settled)
        self._watcher.directoryChanged.connect(self._notice_return)

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(self._stamps)

    def watch(self, paths: Sequence[Path], stamps: Sequence[Stamp] = ()) -> None:
        """Watch these and no others, from now on or since their stamps were taken."""
        self._settled.stop()
        if watched := self._watcher.files() + self._watcher.directories():
            self._watcher.removePaths(watched)
        self._stamps = dict(zip(paths, stamps or map(stamp, paths), strict=True))
        # The folders too, since an editor saves by putting a new file in the old one's place.
        if paths:
            self._watcher.addPaths([*map(str, paths), *{str(path.absolute().parent) for path in paths}])

    def ask_again(self) -> None:
        """The save that was just told of cannot be dealt with yet."""
        self._stamps = dict.fromkeys(self._stamps)
        self._settled.start()

    def _wait_until_settled(self) -> None:
        self._settled.start()

    def _notice_return(self) -> None:
        for path in self._stamps:
            if str(path) not in self._watcher.files() and stamp(path):
                self._watcher.addPath(str(path))
                self._settled.start()

    def _tell_if_changed(self) -> None:
        self._notice_return()
        now = {path: stamp(path) or old for path, old in self._stamps.items()}
        if now != self._stamps:
            self._stamps = now
            self.saved.emit()


def stamp(path: Path) -> Stamp:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return (found.st_mtime_ns, found.st_size) if path.is_file() else None
