"""The eager and the optimized results side by side, with their error and the verdict."""

from collections.abc import Iterator
from functools import partial

from inspector.ui.controllers.blame import find_bad_step
from inspector.ui.panels.verdict import VerdictPanel, verdict_text
from inspector.ui.session.session import Session
from inspector.ui.widgets.markup import Html, join, paragraph
from inspector.ui.widgets.wording import without_flags
from inspector.workspace.jobs.checking import Compared


class ComparePanel(VerdictPanel):
    """The outputs of the reference and the candidate, side by side."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.results.comparison.changed)
        self._was_current = False
        session.moved.connect(self._follow_position)

    @property
    def _is_current(self) -> bool:
        """Whether the comparison is of the step on show."""
        compared = self.session.results.comparison.latest
        return compared is not None and self.session.work.journal.position in (0, compared.comparison.position)

    def wanted_height(self) -> int:
        return 180

    def _follow_position(self) -> None:
        # Drawing large results again at every step would slow the stepping.
        if self._is_current != self._was_current:
            self.invalidate()

    def page(self) -> Iterator[Html]:
        query, self._was_current = self.session.results.comparison, self._is_current
        if query.is_pending:
            yield paragraph("Running both programs on the numpy kernels…", look="muted")
        elif query.latest:
            yield from self._comparison(query.latest, self._is_current)
        elif query.failure:
            yield from self.failure(query.failure)
        else:
            yield paragraph(
                self.link("Run", self.session.run),
                " (F5) computes the program as loaded and as it stands at the step on show, or after the last step if "
                "none is. Their outputs appear here side by side, with the error.",
                look="muted",
            )

    def _comparison(self, compared: Compared, is_current: bool) -> Iterator[Html]:
        session, comparison = self.session, compared.comparison
        position, links = comparison.position, list(self.culprit(comparison.guilty_site, comparison.position))
        if comparison.verdict.is_bad:
            links.append(self.link("Find the first bad step", partial(find_bad_step, session)))
        if is_current:
            links.append(self.link("Compare every value", partial(session.show_panel, "values")))
        else:
            links.append(self.link("Run at the step on show", session.run))
        step, source = self.step_link(f"step {position:,}", position), session.work.source
        yield paragraph(
            verdict_text(comparison.verdict),
            f" in graph {source.graph} at " if len(source.summaries) > 1 else " at ",
            step,
            self.linked(f": {without_flags(comparison.reason)}. ", position=position),
            join(links, " · "),
        )
        yield from self.pairs(comparison)
        yield from self.losses(comparison)
        yield self.coverage(compared.coverage)
