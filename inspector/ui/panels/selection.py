"""The selected node: its operator, arguments, results, origin and history."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import PurePath

from inspector.analysis.explanation import label
from inspector.errors import counted
from inspector.ir.graph import NOT_CONSTANT, Node, Site, Value
from inspector.ir.program import attribute_path
from inspector.ir.values import NATIVE_CLASS_PREFIX
from inspector.layout.items import Kind
from inspector.layout.wording import holds_tensor
from inspector.ui.panels.base import PagePanel
from inspector.ui.panels.box_page import box_page
from inspector.ui.session.session import Session
from inspector.ui.widgets.markup import Html, box, code, heading, join, paragraph, sentence, span, table, tag
from inspector.workspace.engine.refusals import StandingRefusal
from inspector.workspace.engine.sites import module_path, node_at
from inspector.workspace.tensors.entries import result_name, text_of

_MOST_ROWS, _MOST_USERS, _LONGEST_TITLE = 40, 6, 28
_OPERANDS = {"prim::If": ("condition",), "prim::Loop": ("most trips", "condition")}
_ENDS = {"prim::Param": "Parameters", "prim::Return": "Results"}


class SelectionPanel(PagePanel):
    """All that is known of the selected node."""

    def __init__(self, session: Session) -> None:
        super().__init__(
            session,
            session.selected,
            session.moved,
            session.timeline_changed,
            session.results.answers.changed,
            session.box_selected,
        )
        self._asked: str | None = None
        """The question whose reasons are on show. It stays open for the next node."""
        self._chain: list[Site] = []

    def refresh(self) -> None:
        before, self._chain = self._chain, []
        super().refresh()
        if self._chain != before:
            self.session.highlighted.emit(self._chain)

    def page(self) -> Iterator[Html]:
        work = self.session.work
        site = work.selection.site
        if self.session.box and self.session.box.kind in (Kind.MODULE, Kind.CALL):
            yield from box_page(self, self.session.box)
            if self.session.box.kind is Kind.CALL:
                yield from self._refusals()
            return
        if site is None:
            hint = "Click a node or a line of IR to see its arguments, where it came from and the steps that touch it."
            yield paragraph(hint, look="muted")
            return
        node = work.program.nodes[site[-1]]
        yield paragraph(
            _ENDS.get(node.kind, node.kind if len(node.kind) <= _LONGEST_TITLE else label(node)), look="title"
        )
        if node_at(work.program, site):
            yield from self._origin(node, site)
            yield from self._refusals()
            yield from self._answers()
            yield from self._values(node, site[:-1])
        else:
            yield paragraph("This node is not in the program at this step.", look="warning")
        yield from self._history()
        if node.schema:
            yield heading("Schema")
            yield box(str(node.schema))

    def _origin(self, node: Node, site: Site) -> Iterator[Html]:
        rows = [(name, code(text_of(value))) for name, value in node.attributes.items()]
        if path := module_path(self.session.work.program, site):
            rows.append(("module", self.link(code(path), partial(self.session.show_panel, "module"))))
        if source := node.origin.source:
            place = f"{PurePath(source.file).name}:{source.line}"
            rows.append(("source", self.link(place, partial(self.session.show_panel, "source"))))
        yield table(rows)

    def _declined(self) -> list[StandingRefusal]:
        by_node, ids = self.session.refusals.by_node, self.session.work.selection.ids()
        return sorted((each for node in ids for each in by_node.get(node, ())), key=lambda each: each.stage)

    def _refusals(self) -> Iterator[Html]:
        if not self.session.is_concealed and (declined := self._declined()):
            yield heading("Why was this not rewritten?")
            for stage, refusal in declined[:_MOST_USERS]:
                link = self.link(
                    self.session.work.journal.passes[stage].name, partial(self.session.show_refusal, refusal)
                )
                yield paragraph(
                    link, ": ", self.linked(sentence(refusal.reason), position=refusal.position), look="spaced"
                )

    def _answers(self) -> Iterator[Html]:
        if (found := self.session.results.answers.latest) is None or self.session.is_concealed:
            return
        several = len({answer.subject for answer in found.answers} - {""}) > 1
        rows: list[tuple[str, str]] = []
        for subject, answers in groupby(found.answers, lambda answer: answer.subject):
            rows += [("", tag("span", self.linked(subject), look="code"))] if several and subject else []
            for answer in answers:
                question = f"{subject * several} {answer.question}"
                is_asked = question == self._asked
                why = self.link("hide" if is_asked else "why?", partial(self._ask, None if is_asked else question))
                names = {name: partial(self.session.select, site) for name, site in answer.names.items()}
                reasons = [tag("span", self.linked(line, names), look="reason") for line in answer.why if is_asked]
                self._chain = answer.chain if is_asked else self._chain
                first = join([answer.answer, why if answer.why else ""], " &nbsp;")
                rows.append((answer.question, join([first, *reasons], "<br>")))
        yield table(rows)

    def _ask(self, question: str | None) -> None:
        self._asked = question
        self.invalidate()

    def _values(self, node: Node, calls: Site) -> Iterator[Html]:
        if node.inputs:
            names = (
                [argument.name for argument in node.schema.arguments]
                if node.schema
                else [*_OPERANDS.get(node.kind, ())]
            )
            names += map(str, range(len(names), len(node.inputs)))
            yield heading("Arguments")
            rows = [
                (
                    self._showing(name, value, f"argument {name if node.schema else repr(value)}"),
                    self._argument(value, calls),
                )
                for name, value in zip(names, node.inputs[:_MOST_ROWS], strict=False)
            ]
            yield table([*rows, *_rest(node.inputs, _MOST_ROWS)])
        if node.outputs:
            yield heading("Values")
            rows = [
                (self._showing(repr(value)[:24], value, result_name(value)), self._result(value, calls))
                for value in node.outputs[:_MOST_ROWS]
            ]
            yield table([*rows, *_rest(node.outputs, _MOST_ROWS)])

    def _showing(self, text: str, value: Value, entry: str) -> str:
        """What may hold a tensor is a link to the Tensor panel."""
        is_packed = str(value.type).startswith(NATIVE_CLASS_PREFIX)
        return self.tensor_link(text, entry) if is_packed or holds_tensor(value.type) else text

    def _argument(self, value: Value, calls: Site) -> Html:
        if value.constant is not NOT_CONSTANT:
            return code(text_of(value.constant))
        path = attribute_path(value) if value.node.kind == "prim::GetAttr" else None
        name = self.node_link(code(f"self.{path}" if path else f"%{value.name}"), (*calls, value.node.id))
        return join([name, span(str(value.type), "muted")], " ")

    def _result(self, value: Value, calls: Site) -> Html:
        if self.session.is_concealed:
            return code(str(value.type))
        users = sorted(value.users, key=lambda user: user.id)
        links: list[str] = [
            self.node_link(user.kind.partition("::")[2], (*calls, user.id)) for user in users[:_MOST_USERS]
        ]
        links += [more for _, more in _rest(users, _MOST_USERS)]
        used = join([span("used by ", "muted"), join(links, ", ")]) if users else span("never used", "muted")
        return join([code(str(value.type)), used], "<br>")

    def _history(self) -> Iterator[Html]:
        if self.session.is_concealed:
            return
        journal, rows = self.session.work.journal, list[tuple[float, Html, Html]]()
        for step, what in self.session.work.selection.history()[:_MOST_ROWS]:
            name = journal.passes[journal.stage_of(step)].name
            rows.append(
                (step, span(what, "added" if what == "made" else what), self.step_link(f"step {step:,}, {name}", step))
            )
        for stage, refusal in self._declined()[:_MOST_ROWS]:
            link = self.link(f"by {journal.passes[stage].name}", partial(self.session.show_refusal, refusal))
            rows.append((refusal.position + 0.5, span("declined", "warning"), link))
        yield heading("History")
        yield table(row[1:] for row in sorted(rows)) if rows else paragraph("No step touches it.", look="muted")


def _rest(items: Sequence[object], shown: int) -> list[tuple[str, Html]]:
    return [("", span(f"and {counted(len(items) - shown, 'other')}", "muted"))] if len(items) > shown else []
