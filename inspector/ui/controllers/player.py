"""Playing the timeline like a film: briskly through small steps, and lingering on those with something to read."""

from PySide6.QtCore import QObject, QTimer, Signal

from inspector.ui.session.session import Session
from inspector.workspace.engine.navigation import next_notable

_BRISK_MS, _LINGERING_MS = 220, 1200


class Player(QObject):
    """Steps through the timeline on a timer, and stops at a breakpoint or the end."""

    changed = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._advance)
        self._awaits_notable = False
        session.opened.connect(self.stop)
        session.timeline_changed.connect(self._resume)
        for signal in (session.opened, session.moved):
            signal.connect(self._stop_waiting)

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    def toggle(self) -> None:
        if self.is_playing:
            self.stop()
            return
        journal = self._session.work.journal
        if journal.position == len(journal.steps):
            self._session.seek(0)
        self._timer.start(_BRISK_MS)
        self.changed.emit()

    def stop(self) -> None:
        if self.is_playing:
            self._timer.stop()
            self.changed.emit()

    def go_to_notable(self) -> None:
        """Go to the next fold or failure. If the passes have not made one yet, wait until they do."""
        self.stop()
        work = self._session.work
        target = next_notable(work.journal)
        is_found = target > work.journal.position and work.is_notable(target)
        self._awaits_notable = not is_found and self._session.is_recording
        if not self._awaits_notable:
            self._session.seek(target)

    def _resume(self) -> None:
        if self._awaits_notable and self._session.is_open:
            self.go_to_notable()

    def _stop_waiting(self) -> None:
        self._awaits_notable = False

    def _advance(self) -> None:
        work = self._session.work
        self._session.seek(work.journal.position + 1)
        self._timer.setInterval(_LINGERING_MS if work.is_notable(work.journal.position) else _BRISK_MS)
        if work.journal.position in (len(work.journal.steps), *self._session.breakpoints.stops()):
            self.stop()
