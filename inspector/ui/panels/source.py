"""The source line behind the selected node, or behind the step's rule."""

from functools import partial
from pathlib import Path

from pygments.lexers.python import PythonLexer
from PySide6.QtCore import QSize

from inspector.ir.graph import SourceLocation
from inspector.ui.session.session import Notice, Session
from inspector.ui.views.editable import Editable, Text, save_text
from inspector.ui.views.panel import Panel
from inspector.ui.widgets.basic import column
from inspector.ui.widgets.code_view import CodeView
from inspector.workspace.engine.sites import all_sites
from inspector.workspace.models.drafts import SourceDraft, check_syntax


class SourcePanel(Panel):
    """The program's source, a rule's source, or a plugin that is being edited."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.selected, session.moved, session.rule_wanted)
        self.view = CodeView(PythonLexer)
        self.view.setAccessibleName("Source")
        self.view.line_clicked.connect(self._select_line)
        self.editable = Editable(session, self.view, "source")
        self.editable.edit_wanted.connect(self._edit)
        self.editable.currentChanged.connect(self.needs_changed)
        self.tools.append(self.editable.start)
        self.editable.currentChanged.connect(self.invalidate)
        self.setLayout(column(self.editable))
        self.setFocusProxy(self.editable)
        session.edit_wanted.connect(self._edit)
        session.plugin_wanted.connect(self._edit_plugin)
        self._follows_rule = False
        self._file = self._text = ""
        session.rule_wanted.connect(self._follow_rule)
        session.selected.connect(self._follow_program)
        session.opened.connect(self._follow_program)

    def sizeHint(self) -> QSize:
        return self.editable.sizeHint()

    def _edit(self, panel: str = "source") -> None:
        session, line = self.session, self.view.chosen.start + 1
        if panel != "source":
            return
        if self.editable.text:
            self.setFocus()
        elif self._follows_rule and Path(self._file) in session.plugins:
            self._edit_plugin(Path(self._file), line)
        elif self._follows_rule:
            session.tell(Notice("Only the rules of a loaded plugin can be edited. Passes › Plugins starts one."))
        elif draft := SourceDraft.of(session.work.program):
            line = line if self._file == draft.name else 1
            text = Text(draft.text, line, lambda text: session.open_program(draft.read(text)))
            self.editable.begin(text._replace(copy_name=f"{Path(draft.name).stem}-edited.py"))
        else:
            said = "This source is only a note in a compiled program, so it cannot be edited. Its IR can."
            session.tell(Notice(said, offer=("Edit the IR", partial(session.edit_text, "ir"))))

    def _edit_plugin(self, path: Path, line: int) -> None:
        try:
            text = path.read_text("utf-8")
        except (OSError, UnicodeError) as error:
            self.session.tell(Notice(f"Cannot edit {path.name} here: {error}", "error"))
            return
        self.editable.begin(Text(text, line, partial(save_text, path), path, check_syntax))

    def _follow_rule(self) -> None:
        """An open editor would hide the rule, so it goes to the rule or makes way."""
        self._follows_rule = True
        step, text = self.session.work.step, self.editable.text
        if text and step and step.rule_source and Path(step.rule_source.file) == text.file:
            self._edit_plugin(Path(step.rule_source.file), step.rule_source.line)
        elif text:
            self.editable.finish()

    def _follow_program(self) -> None:
        self._follows_rule = False

    def refresh(self) -> None:
        work = self.session.work
        self.view.theme = self.session.theme
        if self._follows_rule and work.step and work.step.listing:
            self._show(SourceLocation("The generated code", 1), work.step.listing)
        elif self._follows_rule and work.step and (rule := work.step.rule_source):
            self._show(rule, work.rule_text(rule))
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
        self.subtitle.setText(f"{place.file}, line {place.line}" if place and text and not self.editable.text else "")
        self.editable.start.setEnabled(bool(text))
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
