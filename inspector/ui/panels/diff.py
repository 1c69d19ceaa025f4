"""What differs between two steps, as IR text. With one handle on the timeline, it is what the step on show did."""

from inspector.debug.graph_diff.diff import DiffLine
from inspector.errors import counted
from inspector.ui.session.query import Query
from inspector.ui.session.session import Session
from inspector.ui.views.panel import Panel
from inspector.ui.widgets.basic import ElidedLabel, column
from inspector.ui.widgets.code_view import CodeView, LineMark
from inspector.ui.widgets.lexer import IRLexer
from inspector.ui.widgets.markup import sentence
from inspector.workspace.engine.sites import site_of
from inspector.workspace.jobs.checking import TextDiff, text_diff


class DiffPanel(Panel):
    """The difference between two steps, as lines of IR."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.moved, session.anchored, session.selected)
        self._diff: Query[TextDiff] = self.query("Diffing the text", quiet=True)
        self.caption, self.view = ElidedLabel("muted"), CodeView(IRLexer)
        self.caption.setContentsMargins(10, 2, 10, 2)
        self.view.setAccessibleName("Diff")
        self.view.mark = self._mark
        self.view.line_clicked.connect(self._select_line)
        self.setLayout(column(self.caption, self.view))
        self.setFocusProxy(self.view)
        self._lines: list[DiffLine] = []

    def refresh(self) -> None:
        work, view = self.session.work, self.view
        view.theme, (start, end), diff = self.session.theme, work.span, self._diff
        if start == end:
            view.placeholder = "Take a step to see what it changed, or press D for a second handle on the timeline."
            self._show([])
            return
        diff.ask(text_diff, (start, end))
        waiting = sentence(diff.failure.message) if diff.failure else "Diffing…"
        view.placeholder = "Nothing differs." if diff.answer else waiting
        self._show(diff.answer.lines if diff.answer else [])

    def _show(self, lines: list[DiffLine]) -> None:
        work, view = self.session.work, self.view
        if lines is not self._lines:
            self._lines = lines
            view.set_lines([line.text for line in lines])
            first = next((index for index, line in enumerate(lines) if line.sign in "+-!"), 0)
            view.verticalScrollBar().setValue(first - 1)
        added, removed, weights = (sum(line.sign == sign for line in lines) for sign in "+-!")
        counts = (
            f"{counted(added, 'line')} added, {removed:,} removed"
            + f", {counted(weights, 'value')} changed" * bool(weights)
        )
        self.caption.setText("From step {:,} to step {:,}".format(*work.span) + f": {counts}" * bool(lines))
        node = work.selection.site[-1] if work.selection.site else -1
        if not any(lines[index].node == node for index in view.chosen):
            view.choose(found := next((index for index, line in enumerate(lines) if line.node == node), None))
            if found is not None:
                view.reveal(found)

    def _mark(self, line: int) -> LineMark | None:
        theme = self.session.theme
        marks = {"+": ("+", theme.added), "-": ("−", theme.removed), "!": ("Δ", theme.changed)}
        return marks.get(self._lines[line].sign)

    def _select_line(self, line: int) -> None:
        program, node = self.session.work.program, self._lines[line].node
        if node is not None and node in program.nodes:
            self.session.select(site_of(program, node) or (node,))
