"""The status bar: the buttons for panels, the job under way with a way to cancel it, and the step on show."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QPushButton, QStatusBar, QWidget

from inspector.layout.wording import shortened
from inspector.ui.session.session import Session
from inspector.ui.widgets.basic import ElidedLabel, label, named


class StatusBar(QStatusBar):
    """The row at the foot of the window."""

    def __init__(self, session: Session, panel_bar: QWidget) -> None:
        super().__init__(sizeGripEnabled=False)
        self._session = session
        self.place, self.job = label(role="muted"), ElidedLabel("muted")
        self.job.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.place.setContentsMargins(8, 0, 0, 0)
        self.bar = named(QProgressBar(textVisible=False), "Progress")
        self.bar.setFixedWidth(140)
        self.cancel = QPushButton("Cancel")
        self.cancel.setProperty("role", "link")
        self.cancel.clicked.connect(session.cancel)
        self.setFixedHeight(25)
        self.setContentsMargins(0, 0, 8, 0)
        self.addWidget(panel_bar)
        self.addWidget(self.job, 1)
        for widget in (self.bar, self.cancel, self.place):
            self.addPermanentWidget(widget)
        for signal in (
            session.opened,
            session.moved,
            session.timeline_changed,
            session.worker.changed,
            session.concealed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        worker = self._session.worker
        task = next((task for task in worker.tasks if not task.quiet), None)
        for widget in (self.job, self.bar, self.cancel):
            widget.setVisible(task is not None)
        if task:
            text, done, total = worker.progress_of(task)
            self.job.setText(f"{task.title}: {text}" if text else task.title)
            self.bar.setRange(0, total)
            if total:  # Setting a value paints at once, and a bar without a total shows none.
                self.bar.setValue(done)
        if self._session.is_open:
            work = self._session.work
            so_far = "" if work.is_recorded else " so far"
            of = "" if self._session.is_concealed else f" of {len(work.journal.steps):,}{so_far}"
            self.place.setText(f"{shortened(work.path.name, 40)}   ·   Step {work.journal.position:,}{of}")
