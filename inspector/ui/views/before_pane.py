"""The graph before the step on show, beside the one after it. The two share their camera, boxes and selection."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from inspector.ir.graph import Site
from inspector.ir.journal import Step
from inspector.ir.provenance import follow_node
from inspector.layout.diagram import Diagram
from inspector.layout.problem import Point
from inspector.ui.canvas.before import BeforeView, as_one, joint_area, offset
from inspector.ui.canvas.widget import Canvas
from inspector.ui.session.query import Query
from inspector.ui.session.session import Session
from inspector.ui.widgets.basic import ElidedLabel, column
from inspector.workspace.engine.sites import node_at

if TYPE_CHECKING:
    from inspector.ir.twin import Twin
    from inspector.workspace.overlays.annotations import Insight


def caption_label() -> ElidedLabel:
    label = ElidedLabel()
    label.setContentsMargins(10, 3, 10, 3)
    return label


class BeforePane(QWidget):
    """It has a twin of the program, which stands one step back, or at the timeline's second handle."""

    def __init__(self, session: Session, after: Canvas) -> None:
        super().__init__()
        self._session, self._after, self.canvas, self.caption = session, after, Canvas(), caption_label()
        self.setLayout(layout := column(self.caption, self.canvas))
        layout.setStretch(1, 1)
        self.canvas.animated, self.canvas.camera.gutter = False, 0
        self.canvas.setAccessibleName("Graph before the step")
        self._twin: Twin | None = None
        self._offset: Point = 0, 0
        self._is_stepping = False
        self._insight: Query[Insight] = session.results.query("Analysing the step before", quiet=True)
        self._insight.answered.connect(self._show_insight)
        self.canvas.selected.connect(self._select)
        self.canvas.view_taken.connect(self._lead)
        self.canvas.arranged.connect(lambda: self._share_boxes(self.canvas, after))
        after.arranged.connect(lambda: self._share_boxes(after, self.canvas))
        for canvas in (after, self.canvas):
            canvas.view_changed.connect(self._follow_camera)
        session.highlighted.connect(self.canvas.highlight)
        for signal in (session.overlay_changed, session.inputs_changed):
            signal.connect(self._annotate)

    @property
    def position(self) -> int:
        work = self._session.work
        return max(work.journal.position - 1, 0) if work.anchor is None else work.anchor

    @property
    def step(self) -> Step | None:
        """All that happens between the two panes."""
        journal = self._session.work.journal
        return as_one(journal.steps[self.position : journal.position])

    def forget(self) -> None:
        self._twin = None
        self.canvas.show_diagram(None)

    def pause(self) -> None:
        """The other pane is about to move. This one ignores it until `catch_up`."""
        self._is_stepping = True

    def catch_up(self) -> None:
        from inspector.ir.twin import Twin

        journal, after = self._session.work.journal, self._after.diagram
        assert after
        self._is_stepping = True
        if self._twin is None:
            self._twin = Twin(journal)
            self._twin.seek(self.position)
            self.canvas.show_diagram(Diagram(self._twin.program, replace(after.folding, chosen={}, revealed=set())))
        low, high = sorted((self._twin.position, self.position))
        self._twin.seek(self.position)
        self.canvas.show_change(journal.steps[low:high], self.step, BeforeView)
        self._is_stepping = False
        self._share_boxes(self._after, self.canvas, revealed=True)
        self._show_both_marks()
        self.caption.setText(f"Before: step {self.position:,}" if self.position else "Before: as loaded")
        self.show_selection()
        self._annotate()

    def _show_both_marks(self) -> None:
        """What a step removes is only in this pane, and may lie beyond what the other has gone to."""
        panes = (self._after, (0.0, 0.0)), (self.canvas, self._offset)
        area = joint_area([(pane.scene, pane.look.marks, by) for pane, by in panes if pane.scene], self.height() / 2)
        if area and self._after.follow_step:
            self._after.bring_into_view(area)

    def show_selection(self) -> None:
        """A node that only one pane has is matched with its forerunner or its heir in the other."""
        work, site = self._session.work, self._session.work.selection.site
        if self._twin is None:
            return
        if site and not node_at(self._twin.program, site):
            self.canvas.select(follow_node(work.journal, site, work.journal.position, self.position), reveal=False)
            return
        self.canvas.select(work.selection.value or site, reveal=False)
        if site and not node_at(work.program, site):
            self._after.select(follow_node(work.journal, site, self.position, work.journal.position), reveal=False)

    def _select(self, site: Site | None) -> None:
        """The window's copy of the program has no node of a step that it has never been to."""
        program = self._session.work.program
        if all(part in program.nodes or part in program.values for part in site or ()):
            self._session.select(site)

    def _annotate(self) -> None:
        from inspector.workspace.overlays.annotations import annotate

        if self._twin:
            self._insight.ask_afresh(annotate, self.position)

    def _show_insight(self, insight: Insight) -> None:
        if self._twin and insight.position == self._twin.position:
            self.canvas.set_edge_labels(insight.labels)
            self.canvas.set_overlay(insight.overlay)

    def _share_boxes(self, source: Canvas, target: Canvas, revealed: bool = False) -> None:
        if self._twin is None or self._is_stepping or source.diagram is None or target.diagram is None:
            return
        theirs, ours = source.diagram.folding, target.diagram.folding
        toggled = {key for key, is_open in theirs.chosen.items() if ours.chosen.get(key) != is_open}
        opened = (ours.revealed | theirs.revealed) if revealed else ours.revealed - toggled
        wanted = replace(theirs, chosen=dict(theirs.chosen), revealed=opened)
        if (wanted, source.diagram.alone) != (ours, target.diagram.alone):
            self._is_stepping, target.diagram.alone = True, source.diagram.alone
            target.set_folding(wanted)
            self._is_stepping = False
        assert self.canvas.scene and self._after.scene
        self._offset = offset(self.canvas.scene, self._after.scene, self._after.look.marks)
        self._follow_camera()

    def _lead(self) -> None:
        camera, (dx, dy) = self.canvas.camera, self._offset
        self._after.look_at(camera.x - dx, camera.window[1] - dy, camera.zoom)

    def _follow_camera(self) -> None:
        if self._twin:
            camera, leader, (dx, dy) = self.canvas.camera, self._after.camera, self._offset
            camera.zoom, camera.x = leader.zoom, leader.x + dx
            camera.y = leader.window[1] + dy + camera.height / 2 / camera.zoom
            self.canvas.update()
