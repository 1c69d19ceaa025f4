"""Keeping the analyses of the step on show up to date. They arrive from the worker a moment after the step."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from inspector.deferred import Deferred
from inspector.ui.session.session import Session
from inspector.workspace.engine.sites import node_at
from inspector.workspace.overlays.colouring import OVERLAYS

if TYPE_CHECKING:
    from inspector.workspace.overlays.annotations import Insight

_ANNOTATE = Deferred("workspace.overlays.annotations:annotate")
"""It is asked for before the first picture, which needs none of the analyses."""
_PAUSE_MS = 80
"""Holding an arrow key down should not queue work for steps that are only passed."""
_FEW_NODES = 20_000
"""The first analyses come before the passes, unless that would hold those up."""


class Insights(QObject):
    """Asks for the annotations of the step on show, and the facts about the selection, once the user pauses."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._insight, self._answers = session.results.insight, session.results.answers
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._ask)
        session.opened.connect(self._begin)
        session.selected.connect(self._follow_selection)
        session.results.comparison.changed.connect(self._follow_run)
        self._insight.answered.connect(self._go_to_subject)
        for signal in (session.moved, session.selected):
            signal.connect(self._answers.forget)
        session.timeline_changed.connect(self._follow_passes)
        self._goes_to_subject = False
        for signal in (session.opened, session.overlay_changed):
            signal.connect(self._await_subject)
        for signal in (session.moved, session.inputs_changed, session.overlay_changed):
            signal.connect(self._invalidate)

    @property
    def is_waiting(self) -> bool:
        return self._pause.isActive()

    def _begin(self) -> None:
        self._invalidate()
        if len(self._session.work.program.nodes) < _FEW_NODES:
            self._ask()

    def _invalidate(self) -> None:
        self._insight.outdate()
        self._pause.start()

    def _follow_selection(self) -> None:
        overlay = self._session.work.request.overlay
        if overlay in OVERLAYS and OVERLAYS[overlay].follows_selection:
            self._invalidate()
        self._pause.start()

    def _follow_run(self) -> None:
        comparison = self._session.results.comparison
        if comparison.has_outcome and not comparison.is_pending:
            self._invalidate()

    def _follow_passes(self) -> None:
        """An overlay that looks beyond the step on show could not see the steps that were still to come."""
        work = self._session.work
        overlay = OVERLAYS.get(work.request.overlay or "")
        if work.is_recorded and overlay and overlay.follows_steps:
            self._invalidate()

    def _await_subject(self) -> None:
        self._goes_to_subject = True

    def _go_to_subject(self, insight: Insight) -> None:
        work = self._session.work
        is_final = work.is_recorded and insight.position == work.journal.position
        if self._goes_to_subject and is_final and insight.overlay and insight.overlay.subject:
            self._goes_to_subject = False
            self._session.select(insight.overlay.subject)

    def _ask(self) -> None:
        self._pause.stop()
        if not self._session.is_open:
            return
        work = self._session.work
        position = work.journal.position
        site = work.selection.value or work.selection.site if node_at(work.program, work.selection.site) else None
        if self._insight.is_stale:
            # Once the user has pressed Run, each step that they stop at is run too.
            self._insight.ask(_ANNOTATE, position, site, with_run=self._session.results.comparison.has_outcome)
        if site:
            from inspector.workspace.jobs.explaining import explain

            self._answers.ask_afresh(explain, position, site)
