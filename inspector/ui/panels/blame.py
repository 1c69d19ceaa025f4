"""The first bad step: what it did and why, the evidence against it, and what to do next."""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePath

from inspector.debug.check import Blame
from inspector.debug.placing import described
from inspector.debug.verdicts import Verdict
from inspector.errors import counted
from inspector.ir.journal import Step
from inspector.ui.controllers import blame as blaming
from inspector.ui.panels.verdict import VerdictPanel, verdict_text
from inspector.ui.session.query import Query
from inspector.ui.session.session import Session
from inspector.ui.widgets.markup import Html, heading, join, paragraph, sentence, span, table, tag
from inspector.ui.widgets.wording import native_keys, without_flags
from inspector.workspace.engine.checking import Checked
from inspector.workspace.jobs.checking import check_other_graphs


class BlamePanel(VerdictPanel):
    """The result of a check: the first bad step and the evidence against it."""

    fits_page = True

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.results.check.changed)
        self._others: Query[dict[str, Verdict | str]] = self.query("Checking the other graphs")

    def page(self) -> Iterator[Html]:
        check = self.session.results.check
        if check.is_pending:
            yield paragraph("Running the program step by step. Verdicts appear on the timeline.", look="muted")
        elif result := check.answer:
            blame = result.report.first_bad
            yield from self._graphs(result)
            yield from self._guilty(result, blame) if blame else self._innocent(result)
        elif check.failure:
            yield from self.failure(check.failure)
        else:
            yield paragraph(
                self.link("Find the first bad step", partial(blaming.find_bad_step, self.session)),
                native_keys(" (Ctrl+B)"),
                " judges the end of every pass and bisects inside the first bad one. The rewrite that broke "
                "the program appears here, with the evidence.",
                look="muted",
            )
            yield paragraph(join(self._searches(), " · "))

    def _graphs(self, checked: Checked) -> Iterator[Html]:
        """A verdict on one graph says nothing of the program, so those on the others come first."""
        source = self.session.work.source
        if len(source.summaries) < 2:
            return
        self._others.ask(check_other_graphs, checked.options)
        found = {**(self._others.answer or {}), source.graph: checked.report.verdict}
        missing = "checking…" if self._others.is_pending else "not checked"
        rows = []
        for name in source.summaries:
            title, outcome = f"Graph {name}", found.get(name, missing)
            place = title if name == source.graph else self.link(title, partial(self.session.open_graph, name))
            rows.append((place, verdict_text(outcome) if isinstance(outcome, Verdict) else without_flags(outcome)))
        yield table(rows)
        yield heading(f"Graph {source.graph}")

    def _searches(self, scan: bool = True, hunt: bool = True) -> Iterator[Html]:
        if scan:
            yield self.link("Scan every step", partial(blaming.find_bad_step, self.session, scan=True))
        if hunt:
            yield self.link("Hunt with edge-case inputs", partial(blaming.find_bad_step, self.session, hunt=True))

    def _innocent(self, checked: Checked) -> Iterator[Html]:
        report, options, skip = checked.report, checked.options, self.session.work.request.skip
        without = f" without {'steps' if len(skip) > 1 else 'step'} {', '.join(map(str, sorted(skip)))}" * bool(skip)
        judged = f"{len(report.points):,} of {counted(report.end.position, 'step')}"
        yield paragraph(
            verdict_text(report.verdict),
            f"{without}: no step is to blame. Judged {judged}; at the end, {report.end.reason}.",
        )
        yield paragraph(join(self._searches(not options.scan, not options.hunt), " · "))
        yield from self.losses(report.end)
        yield self.coverage(report.coverage)
        yield from self.pairs(report.end)

    def _guilty(self, checked: Checked, blame: Blame) -> Iterator[Html]:
        session, report = self.session, checked.report
        step, is_hunted = session.work.journal.step(blame.step), report.inputs != report.coverage.inputs[0]
        names = self.names_in(blame.step)
        place = self.link(f"step {blame.step:,}", partial(blaming.go_to_blame, session))
        yield paragraph(
            verdict_text(blame.evidence.verdict),
            " from ",
            place,
            f", in {' › '.join(filter(None, (blame.phase, blame.pass_name)))}: ",
            tag("b", self.linked(step.title, names, blame.step)),
        )
        links = list(self.culprit(blame.evidence.guilty_site, blame.step))
        if blaming.blames_a_rule(session):
            links.append(self.link("Leave it out and rerun", partial(blaming.leave_out, session)))
            links.append(self.link("Reduce…", partial(blaming.reduce, session, self)))
        if is_hunted:
            links.append(self.link("Use these inputs", partial(blaming.use_hunted_inputs, session)))
        else:
            links += (
                self.link("Compare every value", self._show_values),
                *self._searches(not checked.options.scan, False),
            )
        yield paragraph(join(links, " · "))
        evidence = [f"With {report.inputs}, {blame.reason}." if is_hunted else sentence(blame.reason)]
        evidence += ["The program is good one step earlier."] if report.is_good_before_blame else []
        evidence += ["A later step hides the error."] * (not report.end.verdict.is_bad)
        said = self.linked(sentence(step.reason.strip().rpartition("\n")[2]), names, blame.step)
        rows = [
            ("Evidence", self.linked(without_flags(" ".join(evidence)), names, blame.step)),
            ("Reason", join([said, *self._rule(step, blame.step)], " ")),
        ]
        if blame.modules or blame.source:
            rows.insert(
                0, ("Where", self.linked(described(blame.modules, blame.source).removeprefix("in "), names, blame.step))
            )
        rows.append(("Nodes", join(self.touched_links(blame.step), ", ") or Html("none")))
        rows += [("Remedy", join([step.remedy]))] if step.remedy else []
        for name, text in rows:
            yield paragraph(span(f"{name}: ", "muted"), text)
        yield from self.losses(blame.evidence)
        yield from self.pairs(blame.evidence)
        yield self.coverage(report.coverage)

    def _show_values(self) -> None:
        blaming.go_to_blame(self.session)
        self.session.show_panel("values")

    def _rule(self, step: Step, number: int) -> Iterator[Html]:
        def show() -> None:
            self.session.seek(number)
            self.session.show_rule()

        if source := step.rule_source:
            yield span("Rule", "muted")
            yield self.link(f"{step.rule} in {PurePath(source.file).name}:{source.line}", show)
