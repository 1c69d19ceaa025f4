"""Device conflicts, overlaps that a node does not declare, and claims of the analyses that a run contradicts."""

from collections import Counter
from collections.abc import Iterator

from inspector.analysis.audit import Severity
from inspector.errors import counted
from inspector.ui.panels.base import PagePanel
from inspector.ui.session.session import Session
from inspector.ui.widgets.markup import Html, paragraph, sentence, span, table
from inspector.ui.widgets.wording import without_flags

_LOOKS = {Severity.ERROR: ("✗", "error"), Severity.WARNING: ("△", "warning"), Severity.NOTE: ("·", "muted")}
_MOST_ROWS = 200


class ProblemsPanel(PagePanel):
    """What the analyses and a run find wrong at the step on show."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.results.insight.changed)

    def page(self) -> Iterator[Html]:
        query = self.session.results.insight
        if (insight := query.latest) is None:
            yield paragraph(sentence(query.failure.message) if query.failure else "Analysing…", look="muted")
            return
        counts = Counter(problem.severity for problem in insight.problems)
        found = ", ".join(counted(counts[severity], severity.value) for severity in Severity if counts[severity])
        summary: list[str] = [f"At step {insight.position:,}: {found or 'no problems'}. "]
        if insight.was_run:
            summary.append(
                "A run checked every node for overlap, and the devices, shapes and aliases that were predicted."
            )
        else:
            summary += (
                self.link("Run", self.session.run),
                " to check overlaps, and the analyses against what really happens.",
            )
        yield paragraph(*summary, look="muted")
        yield table(
            (
                span(f"{_LOOKS[problem.severity][0]} {problem.severity.value}", _LOOKS[problem.severity][1]),
                self.node_link(problem.title, problem.site) if problem.site else problem.title,
                self.linked(without_flags(problem.message)),
            )
            for problem in insight.problems[:_MOST_ROWS]
        )
        if len(insight.problems) > _MOST_ROWS:
            yield paragraph(f"And {len(insight.problems) - _MOST_ROWS:,} more, none of them graver.", look="muted")
