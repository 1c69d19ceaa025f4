"""The strips across the top of the window: the latest notice, and the faults that are on. They block nothing."""

import time
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QPushButton, QSizePolicy, QToolButton

from inspector.ui.session.session import Notice, Session
from inspector.ui.widgets.basic import ElidedLabel, label, link, row
from inspector.ui.widgets.style import icon

_LONGEST, _READING_SECONDS = 500, 6


class FaultBanner(QFrame):
    """Lists the known compiler bugs that are on. It cannot be dismissed, so none is taken for a real one."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.text = session, ElidedLabel()
        self.switch = link("Switch off", self._switch_off)
        self.setLayout(layout := row(self.text, self.switch))
        layout.setContentsMargins(12, 0, 12, 0)
        self.setProperty("role", "warning")
        self.setAccessibleName("Faults")
        self.hide()
        session.opened.connect(self._refresh)

    def _refresh(self) -> None:
        faults = sorted(self._session.work.request.faults)
        self.text.setText(f"△ Known compiler bugs are switched on: {', '.join(faults)}")
        self.setVisible(bool(faults))

    def _switch_off(self) -> None:
        self._session.rerun(self._session.work.journal.position, faults=frozenset())


class Banner(QFrame):
    """The latest notice, with a button for the way out that it offers."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.offer, self.details, self.dismiss = QPushButton(), QPushButton("Details"), QToolButton()
        self.dismiss.setAccessibleName("Dismiss")
        self.dismiss.setToolTip("Dismiss (Esc)")
        layout = row(self.text, self.offer, self.details, self.dismiss)
        layout.setStretch(0, 1)
        layout.setContentsMargins(12, 5, 6, 5)
        self.setLayout(layout)
        self.setAccessibleName("Notice")
        self.hide()
        self._notice = Notice("")
        self.dismiss.clicked.connect(self.hide)
        self.offer.clicked.connect(self._accept_offer)
        self.details.clicked.connect(partial(session.panel_wanted.emit, "notices"))
        session.noticed.connect(self._show)
        self._shown_at = 0.0
        session.opened.connect(self.hide)
        session.moved.connect(self._make_way)
        session.concealed.connect(lambda: self.hide() if session.is_concealed else None)
        session.themed.connect(self._restyle)

    def _show(self, notice: Notice) -> None:
        self._notice, self._shown_at = notice, time.monotonic()
        self.text.setText(notice.text[:_LONGEST] + "…" * (len(notice.text) > _LONGEST))
        self.offer.setText(notice.offer[0] if notice.offer else "")
        self.offer.setVisible(bool(notice.offer))
        self.details.setVisible(self._session.is_open and (bool(notice.details) or len(notice.text) > _LONGEST))
        self.setProperty("role", notice.level)
        self._restyle()
        self.show()

    def _make_way(self) -> None:
        """A mere note gives its room back once the user has had time to read it and steps on. Notices keeps it."""
        if (
            self._notice.level == "note"
            and not self._notice.offer
            and time.monotonic() - self._shown_at > _READING_SECONDS
        ):
            self.hide()

    def _restyle(self) -> None:
        self.dismiss.setIcon(icon("close", self._session.theme.muted))
        self.style().unpolish(self)
        self.style().polish(self)

    def _accept_offer(self) -> None:
        self.hide()
        if self._notice.offer:
            self._notice.offer[1]()
