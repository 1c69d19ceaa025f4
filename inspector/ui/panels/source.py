"""The source line behind the selected node, or behind the step's rule."""

import linecache

from pygments.lexers.python import PythonLexer

from inspector.ir.graph import SourceLocation
from inspector.ui.code_view import CodeView
from inspector.ui.panels.base import Panel
from inspector.ui.session import Session
from inspector.ui.widgets import ElidedLabel, column
from inspector.workspace.sites import all_sites


class SourcePanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, session.selected, session.moved, session.rule_wanted)
        self.caption = ElidedLabel("muted")
        self.caption.setContentsMargins(10, 2, 10, 2)
        self.view = CodeView(PythonLexer)
        self.view.setAccessibleName("Source")
        self.view.line_clicked.connect(self._select_line)
        self.setLayout(column(self.caption, self.view))
        self.setFocusProxy(self.view)
        self._follows_rule = False
        self._file = self._text = ""
        session.rule_wanted.connect(self._follow_rule)
        session.selected.connect(self._follow_program)
        session.opened.connect(self._follow_program)

    def _follow_rule(self) -> None:
        self._follows_rule = True

    def _follow_program(self) -> None:
        self._follows_rule = False

    def refresh(self) -> None:
        work = self.session.work
        self.view.theme = self.session.theme
        if self._follows_rule and work.step and (rule := work.step.rule_source):
            self._show(rule, "".join(linecache.getlines(rule.file)))
        else:
            # Only what the file itself carries is shown: a path inside a model is never opened.
            place = self._place()
            self._show(place, work.program.sources.get(place.file, "") if place else "")

    def _place(self) -> SourceLocation | None:
        """That of the selection, else of the step's subject, else of the program's first statement."""
        work = self.session.work
        chosen = work.selection.site[-1] if work.selection.site else work.step and work.step.subject
        nodes = [work.program.nodes[chosen]] if chosen in work.program.nodes else work.program.graph.walk()
        return next((node.origin.source for node in nodes if node.origin.source), None)

    def _show(self, place: SourceLocation | None, text: str) -> None:
        self._file = place.file if place else ""
        self.caption.setText(f"{place.file}, line {place.line}" if place else "")
        self.caption.setVisible(bool(text))
        if place:
            self.view.placeholder = f"It came from line {place.line} of {place.file}, whose text is not in this file."
        else:
            self.view.placeholder = "Select a node that the file gives a source line for, and that line shows here."
        if text != self._text:
            self._text = text
            self.view.set_lines(text.expandtabs(4).split("\n") if text else [])
        if place:
            self.view.choose(place.line - 1)
            self.view.reveal(place.line - 1)

    def _select_line(self, line: int) -> None:
        """The last node of a statement is the one that makes its result."""
        sites = [
            site
            for site, node in all_sites(self.session.work.program)
            if (source := node.origin.source) and (source.file, source.line) == (self._file, line + 1)
            if node.kind not in ("prim::Param", "prim::Return")
        ]
        if sites:
            self.session.select(sites[-1])
