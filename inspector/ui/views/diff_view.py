"""The merged graph of two steps. It takes the graph's place while the timeline has a second handle."""

from __future__ import annotations

from collections import Counter
from concurrent.futures import CancelledError
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal

from inspector.ir.graph import Site
from inspector.ui.canvas.changes import Change
from inspector.ui.canvas.merged import Differences, MergedCanvas
from inspector.ui.session.query import Query
from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel
from inspector.ui.widgets.basic import ElidedLabel, column, link, row
from inspector.ui.widgets.busy_dialog import wait_for
from inspector.ui.widgets.markup import sentence
from inspector.workspace.engine.sites import node_at

if TYPE_CHECKING:
    from inspector.workspace.jobs.checking import MergedDiff


def toggle_diff(session: Session) -> None:
    """The second handle starts where the step on show began. Before the first step, the whole timeline is diffed."""
    work = session.work
    session.set_anchor(work.span[0] if work.anchor is None else None)
    if work.anchor == work.journal.position:
        session.seek(len(work.journal.steps))


def move_anchor(session: Session, by: int) -> None:
    work = session.work
    session.set_anchor((work.journal.position if work.anchor is None else work.anchor) + by)


class DiffView(Panel):
    """One graph that holds the nodes of both steps, with the differences marked."""

    split_wanted = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.moved, session.anchored)
        self._merged: Query[MergedDiff] = self.query("Merging the graphs", quiet=True)
        self.canvas, self.caption = MergedCanvas(), ElidedLabel()
        self.split = link("Side by side", self.split_wanted.emit)
        self.next = link("Next difference", self.go_to_next)
        as_text = link("As text", partial(session.show_panel, "diff"))
        bar = row(
            self.caption, self.next, self.split, as_text, link("Close", partial(session.set_anchor, None)), spacing=12
        )
        bar.setContentsMargins(10, 1, 10, 1)
        self.setLayout(layout := column(bar, self.canvas))
        layout.setStretch(1, 1)
        self.setFocusProxy(self.canvas)
        self._shown: MergedDiff | None = None
        self._differences: list[Site] = []
        self._summary = ""
        self.canvas.selected.connect(self._select)
        session.selected.connect(self._show_selection)
        session.highlighted.connect(self.canvas.highlight)
        session.opened.connect(self._forget)

    def _forget(self) -> None:
        self._shown, self._differences = None, []
        self.canvas.show_diagram(None)

    def refresh(self) -> None:
        from inspector.workspace.jobs.checking import merged_diff

        work = self.session.work
        self.canvas.set_theme(self.session.theme)
        span, state = work.span, "merging…"
        self._merged.ask(merged_diff, span)
        if merged := self._merged.answer:
            if merged is not self._shown:
                self._show(merged)
            state = self._summary
        elif self._merged.failure:
            state = sentence(self._merged.failure.message)
        self.caption.setText("From step {:,} to step {:,}: {}".format(*span, state))
        self.next.setEnabled(bool(self._differences))

    def _show(self, merged: MergedDiff) -> None:
        self._shown = merged
        try:
            differences = wait_for(self.window(), "Drawing the differences", partial(Differences, merged.diff))
        except CancelledError:
            self._forget()
            self.session.set_anchor(None)
            return
        if self._shown is not merged:  # A later one came during the wait.
            return
        self.canvas.show_differences(differences)
        items = differences.items
        self._differences = [
            site for item in items if (site := next(filter(None, (each.site for each in item.walk())), None))
        ]
        counts = Counter(items.values())
        parts = [f"{counts[change]:,} {change.name.lower()}" for change in Change if counts[change]]
        self._summary = (", ".join(parts) or "no operator differs") + ", inlining aside" * (
            merged.start > merged.span[0]
        )

    def go_to_next(self) -> None:
        if sites := self._differences:
            selection = self.canvas.selection
            site = sites[(sites.index(selection) + 1) % len(sites) if selection in sites else 0]
            self.canvas.select(site)
            self._select(site)

    def _select(self, site: Site | None) -> None:
        """The window's copy of the program has no node of a step that it has never been to."""
        program = self.session.work.program
        if all(part in program.nodes or part in program.values for part in site or ()):
            self.session.select(site)

    def _show_selection(self) -> None:
        selection, diagram = self.session.work.selection, self.canvas.diagram
        if diagram and self.isVisible() and self.canvas.selection != (site := selection.value or selection.site):
            self.canvas.select(site if node_at(diagram.program, selection.site) else None)
