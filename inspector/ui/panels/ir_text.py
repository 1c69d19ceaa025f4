"""The graph as IR text, linked both ways with the canvas."""

from collections.abc import Iterator
from itertools import islice

from PySide6.QtCore import QSize, QTimer

from inspector.ir.graph import Site
from inspector.ir.printer import Line, graph_lines
from inspector.ui.session.session import Session
from inspector.ui.views.editable import Editable, Text
from inspector.ui.views.panel import Panel
from inspector.ui.widgets.basic import column
from inspector.ui.widgets.code_view import CodeView, LineMark
from inspector.ui.widgets.lexer import IRLexer
from inspector.workspace.engine.sites import graph_inside, node_at
from inspector.workspace.models.drafts import GraphDraft

_LINES_A_TURN, _PAUSE_MS = 600, 60
"""A long graph is printed a slice at a time between the window's other events, once the stepping pauses."""


class IRPanel(Panel):
    """It shows the entry graph, or the function that the selection is in."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.moved, session.selected)
        self.view = CodeView(IRLexer)
        self.view.setAccessibleName("IR text")
        self.view.line_clicked.connect(self._select_line)
        self.view.mark = self._mark
        self.editable = Editable(session, self.view, "ir")
        self.editable.edit_wanted.connect(self._edit)
        self.editable.currentChanged.connect(self.needs_changed)
        self.tools.append(self.editable.start)
        self.setLayout(column(self.editable))
        self.setFocusProxy(self.editable)
        session.edit_wanted.connect(self._edit)
        self._calls: Site | None = None
        """The calls that lead to the graph in the view; None once it is out of date."""
        self._nodes: list[int] = []
        self._marks: dict[int, LineMark] = {}
        self._printed: tuple[list[str], list[int]] = ([], [])
        self._printer: Iterator[Line] = iter(())
        self._has_moved = True
        self._next_slice = QTimer(self, singleShot=True)
        self._next_slice.timeout.connect(self._print_slice)
        session.opened.connect(self._forget)
        session.moved.connect(self._outdate)

    def sizeHint(self) -> QSize:
        return self.editable.sizeHint()

    def _edit(self, panel: str = "ir") -> None:
        if panel != "ir":
            return
        session, program = self.session, self.session.work.program
        session.show_panel("ir")
        if self.editable.text is None:
            draft = GraphDraft(program, graph_inside(program, self._calls or ()))
            line = (self.view.chosen.start if self.view.chosen else self.view.verticalScrollBar().value()) + 1
            self.editable.begin(Text(draft.text, line, lambda text: session.open_program(draft.read(text))))
        self.setFocus()

    def _forget(self) -> None:
        self._nodes = []
        self.view.set_lines([])
        self._outdate()

    def _outdate(self) -> None:
        self._next_slice.stop()
        self._calls, self._has_moved = None, True

    def refresh(self) -> None:
        work = self.session.work
        self.view.theme = self.session.theme
        site = work.selection.site or ()
        calls = site[:-1] if node_at(work.program, site[:-1]) else ()
        if calls != self._calls:
            graph = graph_inside(work.program, calls)
            self.subtitle.setText(f"Inside {graph.name}" if calls else "")
            self._calls, self._printed, self._printer = calls, ([], []), graph_lines(graph, handles=True)
            self._next_slice.start(_PAUSE_MS)
            if len(self._nodes) < _LINES_A_TURN:
                self._print_slice()
        elif not self._next_slice.isActive():
            self._show_place()

    def _print_slice(self) -> None:
        lines, (texts, nodes) = list(islice(self._printer, _LINES_A_TURN)), self._printed
        texts += [line.text for line in lines]
        nodes += [line.node.id for line in lines]
        if len(lines) == _LINES_A_TURN:
            self._next_slice.start(0)
            return
        self._next_slice.stop()
        self._nodes = nodes
        self.view.set_lines(texts)
        self._show_place()

    def _show_place(self) -> None:
        """After a step, scroll to what it touched; after a click elsewhere, to the selection."""
        work, theme = self.session.work, self.session.theme
        self._marks = {}
        if work.step:
            touched = work.step.touched()
            self._marks = dict.fromkeys(touched.changed, ("Δ", theme.changed))
            self._marks |= dict.fromkeys(touched.added, ("+", theme.added))
        selected = self._first_line(set((work.selection.site or ())[-1:]))
        if selected not in self.view.chosen:
            self.view.choose(selected)
        stepped = self._first_line(set(self._marks)) if self._has_moved else None
        target = selected if stepped is None else stepped
        if target is not None:
            self.view.reveal(target)
        self._has_moved = False
        self.view.viewport().update()

    def _first_line(self, nodes: set[int]) -> int | None:
        return next((line for line, node in enumerate(self._nodes) if node in nodes), None) if nodes else None

    def _mark(self, line: int) -> LineMark | None:
        return self._marks.get(self._nodes[line])

    def _select_line(self, line: int) -> None:
        if self._calls is not None and not self._next_slice.isActive():
            self.session.select((*self._calls, self._nodes[line]))
