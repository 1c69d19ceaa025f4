"""The canvas, kept in step with the session."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from inspector.ir.graph import Site
from inspector.ui.canvas.widget import Canvas
from inspector.ui.session import Session
from inspector.ui.widgets import column
from inspector.ui.worker import Task
from inspector.workspace import jobs
from inspector.workspace.overlay import EdgeLabel
from inspector.workspace.sites import node_at

_FEW_NODES = 20_000
"""Shapes come before the passes, unless working them out would hold those up."""


class GraphView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.canvas = session, Canvas()
        self.setLayout(column(self.canvas))
        self.setFocusProxy(self.canvas)
        self._position = 0
        self._pause = QTimer(self, singleShot=True, interval=80)
        self._pause.timeout.connect(self._ask_for_labels)
        self.canvas.selected.connect(session.select)
        session.opened.connect(self._show_program)
        session.moved.connect(self._show_change)
        session.selected.connect(self._show_selection)
        session.inputs_changed.connect(self._pause.start)
        session.themed.connect(self._restyle)

    @property
    def is_waiting(self) -> bool:
        return self._pause.isActive()

    def _show_program(self) -> None:
        self._position = 0
        self.canvas.show_program(self._session.work.program)
        self._show_selection()
        self._pause.start()
        if len(self._session.work.program.nodes) < _FEW_NODES:
            self._ask_for_labels()

    def _show_change(self) -> None:
        work = self._session.work
        (low, high), self._position = sorted((self._position, work.journal.position)), work.journal.position
        self.canvas.show_change(work.journal.steps[low:high], None if work.refusal else work.step)
        self.canvas.select(self._site(), reveal=False)
        self._pause.start()

    def _show_selection(self) -> None:
        self.canvas.select(self._site(), reveal=self._site() != self.canvas.selection)

    def _site(self) -> Site | None:
        work = self._session.work
        return work.selection.site if node_at(work.program, work.selection.site) else None

    def _ask_for_labels(self) -> None:
        """Shapes arrive a moment after the step. Until then the old ones stay, and are right: a value keeps its id."""
        self._pause.stop()
        if self._session.is_open:
            job = partial(jobs.label_edges, position=self._session.work.journal.position)
            self._session.worker.submit(Task("Working out shapes", job, self._show_labels, quiet=True))

    def _show_labels(self, labels: dict[Site, EdgeLabel]) -> None:
        self.canvas.set_edge_labels(labels)

    def _restyle(self) -> None:
        self.canvas.set_theme(self._session.theme)
