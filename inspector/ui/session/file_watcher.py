"""Noticing that a file was saved."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

_POLL_MS = 250

Stamp = tuple[int, int, int] | None


class SaveWatcher(QObject):
    """Signals when one of some files has changed and then been left alone, as saving one takes many writes.

    It polls each path. The system's watchers follow the file itself, and so go deaf when an editor replaces it, its
    folder is made again, or a link on the way is repointed.
    """

    saved = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._stamps: dict[Path, Stamp] = {}
        self._last_poll: dict[Path, Stamp] = {}
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(self._stamps)

    def watch(self, paths: Sequence[Path], stamps: Sequence[Stamp] = ()) -> None:
        """Watch these and no others, from now on or since their stamps were taken."""
        self._stamps, self._last_poll = dict(zip(paths, stamps or map(stamp, paths), strict=True)), {}
        self._timer.start() if paths else self._timer.stop()

    def ask_again(self) -> None:
        """The save that was just told of cannot be dealt with yet."""
        self._stamps = dict.fromkeys(self._stamps)

    def _poll(self) -> None:
        now = {path: stamp(path) or old for path, old in self._stamps.items()}
        is_settled, self._last_poll = now == self._last_poll, now
        if is_settled and now != self._stamps:
            self._stamps = now
            self.saved.emit()


def stamp(path: Path) -> Stamp:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return (found.st_ino, found.st_mtime_ns, found.st_size) if path.is_file() else None
