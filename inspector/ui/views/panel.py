"""The base of every view that redraws itself from the session."""

from functools import cached_property
from typing import Any

from PySide6.QtCore import QSize, QTimer, Signal, SignalInstance
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from inspector.ui.session.query import Query
from inspector.ui.session.session import Session
from inspector.ui.widgets.basic import ElidedLabel


class Panel(QWidget):
    """A widget that redraws itself from the session, and only while it is in view.

    A subclass names the signals that make it stale, beside a new file and a new theme, and defines `refresh`.
    """

    least_width = 0
    """What it needs at a side, if the usual width is too little."""
    needs_changed = Signal()
    """`wanted_height` may give another answer."""

    def __init__(self, session: Session, *signals: SignalInstance) -> None:
        super().__init__()
        self.session = session
        self.tools: list[QWidget] = []
        """Small buttons for the title of its dock."""
        self._is_stale = True
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._refresh_if_seen)
        for signal in (session.opened, session.themed, session.concealed, *signals):
            signal.connect(self.invalidate)

    @cached_property
    def subtitle(self) -> ElidedLabel:
        """Words for the title of its dock."""
        return ElidedLabel("muted")

    def query(self, title: str, quiet: bool = False) -> Query[Any]:
        """A query of the panel's own. The panel refreshes whenever its state changes."""
        query = self.session.results.query(title, quiet)
        query.changed.connect(self.invalidate)
        return query

    def refresh(self) -> None:
        """Show the session as it stands. It is called only with a file open."""
        raise NotImplementedError

    def invalidate(self) -> None:
        """Refresh once the event at hand is done with, however many signals it sends."""
        self._is_stale = True
        self._soon.start()

    @property
    def is_in_view(self) -> bool:
        # A dock behind another tab is not hidden, only moved out of the window.
        return self.isVisible() and self.mapTo(self.window(), self.rect().center()).x() >= 0

    def _refresh_if_seen(self) -> None:
        if self._is_stale and self.session.is_open and self.is_in_view:
            self._is_stale = False
            self.refresh()

    def wake(self) -> None:
        """The panel may have come into view."""
        self._soon.start()

    def showEvent(self, event: QShowEvent) -> None:
        self.wake()

    def wanted_height(self) -> int:
        return self.sizeHint().height()

    def sizeHint(self) -> QSize:
        return QSize(280, 160)
