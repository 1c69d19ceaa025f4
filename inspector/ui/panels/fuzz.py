"""What fuzzing the pipeline found, and how much it tried."""

from collections.abc import Iterator
from functools import partial

from inspector.ui.controllers import fuzzing
from inspector.ui.panels.base import PagePanel
from inspector.ui.panels.verdict import verdict_text
from inspector.ui.session.session import Session
from inspector.ui.widgets.markup import Html, box, join, paragraph, sentence, span, tag
from inspector.workspace.fuzzing.campaign import Plan
from inspector.workspace.fuzzing.results import Finding, Summary
from inspector.workspace.jobs.fuzzing import FIRST_PLAN


class FuzzPanel(PagePanel):
    """Each distinct failure with its few lines, as it is found."""

    fits_page = True

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.results.fuzzing.changed, session.results.fuzzing.reported)

    def page(self) -> Iterator[Html]:
        results = self.session.results
        query, start = results.fuzzing, partial(fuzzing.fuzz, self.session)
        summary = query.answer or (results.fuzzed_so_far if query.is_pending or query.was_stopped else None)
        if query.failure:
            yield paragraph("The passes could not be fuzzed", look="title")
            yield paragraph(sentence(query.failure.message))
        elif summary:
            yield from self._summary(summary, query.is_pending)
        elif query.is_pending:
            yield paragraph("Cutting out the places where the passes fire…", look="muted")
        else:
            yield paragraph(
                self.link("Fuzz the passes", start),
                f" tries them on {FIRST_PLAN.programs} variants of the places where they fire: other arguments, "
                "dtypes, sizes, writes and operators. Each program on which one is wrong appears here.",
                look="muted",
            )

    def _summary(self, summary: Summary, is_pending: bool) -> Iterator[Html]:
        look = "error" if summary.findings else "good" if summary.fired else "warning"
        if is_pending:
            links = [self.link("Stop", self.session.cancel)]
        else:
            more = Plan(max(summary.valid, FIRST_PLAN.programs) * 3, summary.seed + 1)
            links = [self.link(f"Try {more.programs:,} more", partial(fuzzing.fuzz, self.session, more))]
        headline = sentence(summary.headline + " so far" * is_pending)
        yield paragraph(tag("b", span(headline, "muted" if is_pending and not summary.findings else look)), " ", *links)
        for finding in summary.findings:
            yield from self._finding(finding)
        if not is_pending:
            yield paragraph(join(summary.lines(), "<br>"), look="caption")

    def _finding(self, finding: Finding) -> Iterator[Html]:
        session, failure = self.session, finding.failure
        links = [
            self.link("Open it", partial(fuzzing.open_reproducer, session, finding.path)),
            self.link("Save…", partial(fuzzing.save_copy, session, self, finding.path)),
        ]
        if finding.script:
            links.append(self.link("Save the script…", partial(fuzzing.save_copy, session, self, finding.script)))
        yield paragraph(tag("b", f"{finding.headline}."), look="spaced")
        yield paragraph(verdict_text(failure.verdict), f": {failure.last_line}. ", join(links, " · "))
        yield box(finding.listing)
