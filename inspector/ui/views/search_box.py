"""The search field. Matches are highlighted as the user types, and Enter selects each in turn."""

import math
import time
from collections.abc import Iterator

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from inspector.ir.graph import Site
from inspector.ui.session.session import Session
from inspector.ui.widgets.basic import label, named, row
from inspector.ui.widgets.style import icon
from inspector.workspace.models.search import sift

_SECONDS_A_TURN = 0.02


class SearchBox(QWidget):
    """The search field, with its count of matches."""

    found = Signal(object)
    """With the sites that match."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.matches: list[Site] = []
        self.count = label(role="muted")
        self.field = named(QLineEdit(placeholderText="Search nodes", clearButtonEnabled=True), "Search")
        self.field.setToolTip("Words or regular expressions, for operators, names, modules, types, shapes and devices")
        self.field.setMinimumWidth(110)
        self.field.setMaximumWidth(200)
        self._glass = self.field.addAction(icon("search"), QLineEdit.ActionPosition.LeadingPosition)
        self.setLayout(layout := row(None, self.count, self.field))
        layout.setStretchFactor(self.field, 100)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self._pause = QTimer(self, singleShot=True, interval=150)
        self._pause.timeout.connect(self._search)
        self._sifting: Iterator[Site | None] = iter(())
        self._sifted: list[Site] = []
        self._more = QTimer(self, singleShot=True, interval=0)
        self._more.timeout.connect(self._sift)
        self.field.returnPressed.connect(self._enter)
        for signal in (self.field.textChanged, session.moved, session.opened, session.results.insight.answered):
            signal.connect(self._search_soon)
        session.selected.connect(self._show_count)
        session.themed.connect(self._restyle)

    def begin(self) -> None:
        self.field.setFocus()
        self.field.selectAll()

    def advance(self, by: int) -> None:
        if self._pause.isActive():
            self._search()
        if self._more.isActive():
            self._sift(math.inf)
        if self.matches:
            place = self._place()
            self._session.select(self.matches[min(by, 0) if place is None else (place + by) % len(self.matches)])

    def _place(self) -> int | None:
        site = self._session.work.selection.site
        return self.matches.index(site) if site and site in self.matches else None

    def _enter(self) -> None:
        self.advance(-1 if QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier else 1)

    def _search_soon(self) -> None:
        self._more.stop()
        if self.field.text() or self.count.text():
            self._pause.start()

    def _search(self) -> None:
        self._pause.stop()
        if self._session.is_open:
            work = self._session.work
            insight = self._session.results.insight.latest
            facts = insight.describe if insight else lambda value: ""
            self._sifting, self._sifted = sift(work.program, self.field.text(), facts), []
            self._sift()

    def _sift(self, seconds: float = _SECONDS_A_TURN) -> None:
        """A big graph is searched a little at a time, between the user's keys."""
        self._more.stop()
        deadline = time.monotonic() + seconds
        for site in self._sifting:
            if site:
                self._sifted.append(site)
            if time.monotonic() > deadline:
                self._more.start()
                return
        self.matches = self._sifted
        self.found.emit(self.matches)
        self._show_count()

    def _show_count(self) -> None:
        place = self._place()
        text = f"{len(self.matches):,} found" if place is None else f"{place + 1:,} of {len(self.matches):,}"
        self.count.setText(text if self.field.text().strip() else "")

    def _restyle(self) -> None:
        self._glass.setIcon(icon("search", self._session.theme.faint))
