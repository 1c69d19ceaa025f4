"""The canvas, kept in step with the session."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from inspector.ir.graph import Site
from inspector.ir.journal import Refusal
from inspector.ui.canvas.camera import GUTTER
from inspector.ui.canvas.widget import Canvas
from inspector.ui.controllers.annotations import Insights
from inspector.ui.session.session import Session
from inspector.ui.views.before_pane import BeforePane, caption_label
from inspector.ui.widgets.basic import column, row
from inspector.workspace.engine.sites import node_at

if TYPE_CHECKING:
    from inspector.workspace.overlays.annotations import Insight


class GraphView(QWidget):
    """The graph at the step on show, and if asked for, the graph before that step beside it."""

    split_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.canvas = session, Canvas()
        self.before, self._caption = BeforePane(session, self.canvas), caption_label()
        self.is_split = False
        after = QWidget()
        after.setLayout(layout := column(self._caption, self.canvas))
        layout.setStretch(1, 1)
        self.setLayout(panes := row(self.before, after, spacing=3))
        for pane in range(2):
            panes.setStretch(pane, 1)
        self.before.hide()
        self._caption.hide()
        self.setFocusProxy(self.canvas)
        self._position = 0
        self.canvas.selected.connect(lambda site: session.select(site, self.canvas.selected_box))
        self.canvas.refusal_picked.connect(session.show_refusal)
        session.opened.connect(self._show_program)
        session.anchored.connect(lambda: self._show_change() if self.is_split else None)
        session.moved.connect(self._show_change)
        for signal in (session.opened, session.moved, session.breakpoints_changed):
            signal.connect(self._show_breakpoints)
        for signal in (session.moved, session.timeline_changed, session.overlay_changed, session.concealed):
            signal.connect(lambda: self._show_refusals() if session.is_open else None)
        session.selected.connect(self._show_selection)
        session.reselected.connect(self.canvas.reveal_selection)
        session.step_wanted.connect(self.canvas.reveal_step)
        session.framing_wanted.connect(self.canvas.reframe)
        session.highlighted.connect(self.canvas.highlight)
        session.results.insight.changed.connect(self._show_insight)
        session.themed.connect(self._restyle)
        self._insights = Insights(session, self)
        self._insight: Insight | None = None

    @property
    def is_waiting(self) -> bool:
        return self._insights.is_waiting

    def toggle_split(self) -> None:
        """Show the graph before the step beside the one after it, or stop."""
        self.is_split = is_split = not self.is_split
        self.canvas.shows_ghosts, self.canvas.camera.gutter = not is_split, 0 if is_split else GUTTER
        self.before.forget()
        self.before.setVisible(is_split)
        self._caption.setVisible(is_split)
        self.split_changed.emit()
        if layout := self.layout():
            layout.activate()
        self._show_change()

    def _show_program(self) -> None:
        """When only the steps start again, the view, the open boxes and the pins stay as they are."""
        self._position = self._session.work.journal.position
        self.before.forget()
        if self._session.diagram is not self.canvas.diagram:
            self.canvas.show_diagram(self._session.diagram)
        else:
            self.canvas.forget_steps()
        self._show_selection()
        self._show_before()

    def _show_change(self) -> None:
        work = self._session.work
        (low, high), self._position = sorted((self._position, work.journal.position)), work.journal.position
        step = self.before.step if self.is_split else None if work.refusal else work.step
        self.before.pause()
        self.canvas.show_change(work.journal.steps[low:high], step)
        self.canvas.select(self._site(), reveal=False)
        if self._session.box:
            self._session.follow_box(self.canvas.selected_box)
        self._show_before()

    def _show_before(self) -> None:
        if self.is_split:
            work = self._session.work
            self.before.catch_up()
            self._caption.setText(f"After: step {self._position:,}, {work.step.title}" if work.step else "No step yet")

    def _show_refusals(self) -> None:
        """Those of the passes that have begun. An overlay has the graph to itself, but for the refusal on show."""
        session, work = self._session, self._session.work
        position, shown = work.journal.position, dict[int, list[Refusal]]()
        for stage, refusal in () if session.is_concealed else session.refusals.standing:
            run = work.journal.passes[stage]
            has_begun = (run.start < position or run.end <= position) and not work.request.overlay
            if refusal.subject is not None and (has_begun or refusal == work.refusal):
                shown.setdefault(refusal.subject, []).append(refusal)
        self.canvas.set_refusals(shown)

    def _show_selection(self) -> None:
        if self.canvas.selected_box and not self._session.box:
            self.canvas.select(None)  # The node that stood for the box may now be wanted for itself.
        self.canvas.select(self._site(), reveal=self._site() != self.canvas.selection)
        self.before.show_selection()

    def _show_breakpoints(self) -> None:
        points, program = self._session.breakpoints, self._session.work.program
        sites = [site for site in points.sites() if node_at(program, site)]
        self.canvas.set_breakpoints(sites, frozenset(points.operators))

    def _site(self) -> Site | None:
        work = self._session.work
        return work.selection.value or work.selection.site if node_at(work.program, work.selection.site) else None

    def _show_insight(self) -> None:
        """The old shapes stay until the new ones come, and are right: a value keeps its id."""
        query, overlay = self._session.results.insight, self.canvas.look.overlay
        if query.latest and query.latest is not self._insight:
            self._insight, overlay = query.latest, query.latest.overlay
            self.canvas.set_edge_labels(query.latest.labels)
        is_wanted, pending = bool(self._session.work.request.overlay), query.answer is None
        self.canvas.set_overlay(overlay if is_wanted else None, pending)
        if is_wanted and pending and overlay is None:
            self.canvas.expect_overlay()

    def _restyle(self) -> None:
        for canvas in (self.canvas, self.before.canvas):
            canvas.set_theme(self._session.theme)
