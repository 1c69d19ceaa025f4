"""The canvas, kept in step with the session."""

from PySide6.QtWidgets import QWidget

from inspector.ir.graph import Site
from inspector.ui.canvas.widget import Canvas
from inspector.ui.controllers.annotations import Insights
from inspector.ui.session.session import Session
from inspector.ui.widgets.basic import column
from inspector.workspace.engine.sites import node_at
from inspector.workspace.overlays.annotations import Insight


class GraphView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.canvas = session, Canvas()
        self.setLayout(column(self.canvas))
        self.setFocusProxy(self.canvas)
        self._position = 0
        self.canvas.selected.connect(session.select)
        self.canvas.selected.connect(self._share_box)
        session.opened.connect(self._show_program)
        session.moved.connect(self._show_change)
        for signal in (session.opened, session.moved, session.breakpoints_changed):
            signal.connect(self._show_breakpoints)
        session.selected.connect(self._show_selection)
        session.highlighted.connect(self.canvas.highlight)
        session.results.insight.changed.connect(self._show_insight)
        session.themed.connect(self._restyle)
        self._insights = Insights(session, self)
        self._insight: Insight | None = None

    @property
    def is_waiting(self) -> bool:
        return self._insights.is_waiting

    def _show_program(self) -> None:
        """When only the steps start again, the view, the open boxes and the pins stay as they are."""
        self._position = self._session.work.journal.position
        if self._session.diagram is not self.canvas.diagram:
            self.canvas.show_diagram(self._session.diagram)
        else:
            self.canvas.forget_steps()
        self._show_selection()

    def _show_change(self) -> None:
        work = self._session.work
        (low, high), self._position = sorted((self._position, work.journal.position)), work.journal.position
        self.canvas.show_change(work.journal.steps[low:high], None if work.refusal else work.step)
        self.canvas.select(self._site(), reveal=False)
        if self._session.box:
            self._share_box()

    def _share_box(self) -> None:
        scene, index = self.canvas.scene, self.canvas.look.selected
        self._session.select_box(scene.item(index) if scene and index and scene.item(index).children else None)

    def _show_selection(self) -> None:
        self.canvas.select(self._site(), reveal=self._site() != self.canvas.selection)

    def _show_breakpoints(self) -> None:
        points, program = self._session.breakpoints, self._session.work.program
        sites = [site for site in points.sites() if node_at(program, site)]
        self.canvas.set_breakpoints(sites, frozenset(points.operators))

    def _site(self) -> Site | None:
        work = self._session.work
        return work.selection.site if node_at(work.program, work.selection.site) else None

    def _show_insight(self) -> None:
        """The old shapes stay until the new ones come, and are right: a value keeps its id."""
        query, overlay = self._session.results.insight, self.canvas.look.overlay
        if query.latest and query.latest is not self._insight:
            self._insight, overlay = query.latest, query.latest.overlay
            self.canvas.set_edge_labels(query.latest.labels)
        self.canvas.set_overlay(overlay if self._session.work.request.overlay else None, pending=query.answer is None)

    def _restyle(self) -> None:
        self.canvas.set_theme(self._session.theme)
