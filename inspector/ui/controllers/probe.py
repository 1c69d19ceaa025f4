"""What the Tensor panel looks at: the selection, a weight that was asked for, or the run as it is stepped."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from inspector.ui.session.query import Query
from inspector.ui.session.session import Notice, Session
from inspector.workspace.engine.sites import node_at
from inspector.workspace.tensors.subjects import Move, OfNode, OfRun, OfStep, Question, Subject

if TYPE_CHECKING:
    from inspector.workspace.tensors.inspecting import Inspection


class Probe(QObject):
    """Decides which values the Tensor panel shows, and steps a run node by node."""

    changed = Signal()

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self.run: OfRun | None = None
        """Where the stepped run stands. It stays there while the user looks at other things."""
        self._subject: Subject | None = None
        self._entry = ""
        self.values: Query[Inspection] = session.results.query("Reading values")
        self._arrived: Inspection | None = None
        self._is_selecting = False
        session.opened.connect(self._forget)
        session.inputs_changed.connect(self._forget)
        session.moved.connect(self.stop)
        session.selected.connect(self._follow_selection)
        session.tensor_wanted.connect(self._show)
        self.values.changed.connect(self._take)

    @property
    def question(self) -> Question | None:
        work, subject = self._session.work, self._subject
        position, site = work.journal.position, work.selection.site
        of_step = OfStep(position) if work.step and work.step.tensors else None
        of_node = OfNode(site) if site and node_at(work.program, site) else None
        if isinstance(subject, OfStep):
            subject = of_step
        elif isinstance(subject, OfNode):
            subject = of_node and of_node._replace(visit=subject.visit)
        subject = subject or of_node or of_step
        return subject and Question(position, subject, self._entry)

    def ask(self, again: bool = False) -> None:
        from inspector.workspace.tensors.inspecting import inspect

        if question := self.question:
            (self.values.ask_afresh if again else self.values.ask)(inspect, question)

    def look_at(self, subject: Subject | None, entry: str = "") -> None:
        self._subject, self._entry = subject, entry
        self.changed.emit()

    def choose_entry(self, name: str) -> None:
        self.look_at(self._subject, name)

    def choose_visit(self, visit: int) -> None:
        if site := self._session.work.selection.site:
            self.look_at(OfNode(site, visit), self._entry)

    def step(self, move: Move) -> None:
        """Moves add up until the worker answers, so none is lost when a key is held. The first starts the run."""
        if self.run is None:
            self.run = OfRun(0, () if isinstance(move, str) else (move,))
        else:
            self.run = self.run._replace(moves=(*self.run.moves, move))
        self._show(self.run, "")
        self.ask()

    def toggle(self) -> None:
        self.stop() if self.run else self.step("next")

    def run_to_selection(self) -> None:
        if site := self._session.work.selection.site:
            self.step(site)

    def stop(self) -> None:
        self.run = None
        self.look_at(None if isinstance(self._subject, OfRun) else self._subject, self._entry)

    def _show(self, subject: Subject | None, entry: str) -> None:
        self.look_at(subject, entry)
        self._session.show_panel("tensor")

    def _forget(self) -> None:
        self.run = None
        self.look_at(None)

    def _follow_selection(self) -> None:
        if not self._is_selecting:
            self.look_at(None)

    def _take(self) -> None:
        latest, failure = self.values.latest, self.values.failure
        if isinstance(self._subject, OfRun) and failure:
            self.stop()
            self._session.tell(Notice(f"The run cannot be stepped: {failure.message}", "warning"))
        elif latest and latest is not self._arrived:
            self._arrived = latest
            if isinstance(self._subject, OfRun) and isinstance(latest.question.subject, OfRun):
                self._arrive(latest)
        self.changed.emit()

    def _arrive(self, answer: Inspection) -> None:
        from inspector.workspace.tensors.inspecting import inspect

        assert answer.place
        if answer.question == self.question:
            # The moves have led to a moment, and asking for that moment would give this answer again.
            self._subject = self.run = OfRun(answer.place.moment)
            self.values.rephrase(inspect, answer.question._replace(subject=self.run))
        if answer.question.position == self._session.work.journal.position:
            self._is_selecting = True
            self._session.select(answer.place.site)
            self._is_selecting = False
