"""The eager and the optimized results side by side, with their error and the verdict."""

from collections.abc import Iterator
from functools import partial

from inspector.ui.controllers.blame import find_bad_step
from inspector.ui.panels.verdict import VerdictPanel, verdict_text
from inspector.ui.session.session import COMPARING, Session
from inspector.ui.widgets.markup import Html, join, paragraph
from inspector.workspace.jobs.messages import Failed
from inspector.workspace.jobs.steps import Compared


class ComparePanel(VerdictPanel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, session.inputs_changed)
        self._shown: tuple[object, ...] = ()
        for signal in (session.worker.changed, session.moved, session.results_changed):
            signal.connect(self._invalidate_if_changed)

    def _state(self) -> tuple[int, bool, bool]:
        """Which result there is, whether another is under way, and whether it is of the step on show."""
        work = self.session.work
        result = work.results.get("comparison")
        is_current = isinstance(result, Compared) and work.journal.position in (0, result.comparison.position)
        return id(result), self.session.is_running(COMPARING), is_current

    def _invalidate_if_changed(self) -> None:
        # Drawing large results again at every step would slow the stepping.
        if self.session.is_open and self._state() != self._shown:
            self.invalidate()

    def page(self) -> Iterator[Html]:
        self._shown = _, is_running, is_current = self._state()
        result = self.session.work.results.get("comparison")
        if is_running:
            yield paragraph("Running both programs on the numpy kernels…", look="muted")
        elif isinstance(result, Compared):
            yield from self._comparison(result, is_current)
        elif isinstance(result, Failed):
            yield from self.failure(result)
        else:
            yield paragraph(
                self.link("Run", self.session.run),
                " (F5) computes the program as loaded and as it stands at the step on show, or after the last step if "
                "none is. Their outputs appear here side by side, with the error.",
                look="muted",
            )

    def _comparison(self, compared: Compared, is_current: bool) -> Iterator[Html]:
        session, comparison = self.session, compared.comparison
        position, links = comparison.position, list(self.culprit(comparison.site, comparison.position))
        if comparison.verdict.is_bad:
            links.append(self.link("Find the first bad step", partial(find_bad_step, session)))
        if is_current:
            links.append(self.link("Compare every value", partial(session.show_panel, "values")))
        else:
            links.append(self.link("Run at the step on show", session.run))
        step = self.step_link(f"step {position:,}", position)
        yield paragraph(verdict_text(comparison.verdict), " at ", step, f": {comparison.reason}. ", join(links, " · "))
        yield self.coverage(compared.coverage)
        yield from self.pairs(comparison)
