"""The search field. Matches are highlighted as the user types, and Enter selects each in turn."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLineEdit, QWidget

from inspector.ir.graph import Site
from inspector.ui.session import Session
from inspector.ui.style import icon
from inspector.ui.widgets import label, named, row
from inspector.workspace.search import search


class SearchBox(QWidget):
    found = Signal(object)
    """With the sites that match."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.matches: list[Site] = []
        self.count = label(role="muted")
        self.field = named(QLineEdit(placeholderText="Search nodes", clearButtonEnabled=True), "Search")
        self.field.setToolTip("Words or regular expressions, matched against operators, names, modules and types")
        self.field.setFixedWidth(200)
        self._glass = self.field.addAction(icon("search"), QLineEdit.ActionPosition.LeadingPosition)
        self.setLayout(row(self.count, self.field))
        self._pause = QTimer(self, singleShot=True, interval=150)
        self._pause.timeout.connect(self._search)
        self.field.returnPressed.connect(self._enter)
        for signal in (self.field.textChanged, session.moved, session.opened):
            signal.connect(self._search_soon)
        session.selected.connect(self._show_count)
        session.themed.connect(self._restyle)

    def begin(self) -> None:
        self.field.setFocus()
        self.field.selectAll()

    def advance(self, by: int) -> None:
        if self._pause.isActive():
            self._search()
        if self.matches:
            place = self._place()
            self._session.select(self.matches[min(by, 0) if place is None else (place + by) % len(self.matches)])

    def _place(self) -> int | None:
        site = self._session.work.selection.site
        return self.matches.index(site) if site and site in self.matches else None

    def _enter(self) -> None:
        self.advance(-1 if QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier else 1)

    def _search_soon(self) -> None:
        if self.field.text() or self.count.text():
            self._pause.start()

    def _search(self) -> None:
        self._pause.stop()
        if self._session.is_open:
            self.matches = search(self._session.work.program, self.field.text())
            self.found.emit(self.matches)
            self._show_count()

    def _show_count(self) -> None:
        place = self._place()
        text = f"{len(self.matches):,} found" if place is None else f"{place + 1:,} of {len(self.matches):,}"
        self.count.setText(text if self.field.text().strip() else "")

    def _restyle(self) -> None:
        self._glass.setIcon(icon("search", self._session.theme.faint))
