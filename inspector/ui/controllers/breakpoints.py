"""Setting breakpoints, and going on to the next one."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QInputDialog, QWidget

from inspector.ir.edits import CreateNode
from inspector.ir.graph import Node
from inspector.ui.session.session import Notice, Session
from inspector.workspace.engine.sites import node_at


class Breaks(QObject):
    """Sets and clears breakpoints, and continues to the next one."""

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self._window, self._session, self._points = window, session, session.breakpoints
        self._is_continuing = False
        """Continue has outrun the passes, and goes on when they bring more steps."""
        session.timeline_changed.connect(self._resume)
        for signal in (session.opened, session.moved):
            signal.connect(self._halt)

    @property
    def node(self) -> Node | None:
        """The selected one."""
        session = self._session
        return node_at(session.work.program, session.work.selection.site) if session.is_open else None

    @property
    def pass_name(self) -> str | None:
        """The pass on show."""
        if not self._session.is_open or not (journal := self._session.work.journal).position:
            return None
        return journal.passes[journal.stage_of(journal.position)].name

    def is_on_node(self) -> bool | None:
        return None if self.node is None else self._session.work.selection.site in self._points.sites()

    def is_on_operator(self) -> bool | None:
        return None if self.node is None else self.node.kind in self._points.operators

    def is_on_pass(self) -> bool | None:
        return None if self.pass_name is None else self.pass_name in self._points.passes

    def toggle_node(self) -> None:
        if site := self._session.work.selection.site:
            self._change(partial(self._points.toggle_node, site))

    def toggle_operator(self, kind: str | None = None) -> None:
        if kind := kind or (self.node.kind if self.node else None):
            self._change(partial(self._points.toggle_operator, kind))

    def toggle_pass(self, name: str | None = None) -> None:
        if name := name or self.pass_name:
            self._change(partial(self._points.toggle_pass, name))

    def choose_operator(self) -> None:
        """Among those that the program has at any step."""
        work = self._session.work
        made = {edit.kind for step in work.journal.steps for edit in step.edits if isinstance(edit, CreateNode)}
        kinds = sorted(made.union(node.kind for node in work.program.nodes.values()) - self._points.operators)
        kind, is_chosen = QInputDialog.getItem(self._window, "Break on an operator", "Operator:", kinds)
        if is_chosen and (kind := kind.strip()):
            self.toggle_operator(kind if "::" in kind else f"aten::{kind}")

    def clear(self) -> None:
        self._change(self._points.clear)

    def _change(self, change: Callable[[], None]) -> None:
        change()
        self._session.breakpoints_changed.emit()

    def go_on(self) -> None:
        session, journal = self._session, self._session.work.journal
        ahead = self._points.stops_in(range(journal.position + 1, len(journal.steps) + 1))
        self._is_continuing = not ahead and session.is_recording
        if ahead:
            session.seek(ahead[0])
        elif not self._is_continuing:
            session.seek(len(journal.steps))
            if self._points:
                session.tell(Notice("No breakpoint was hit on the way to the last step."))

    def go_back(self) -> None:
        behind = self._points.stops_in(range(self._session.work.journal.position))
        self._session.seek(behind[-1] if behind else 0)

    def _resume(self) -> None:
        if self._is_continuing and self._session.is_open:
            self.go_on()

    def _halt(self) -> None:
        self._is_continuing = False
