"""The eager and the optimized results side by side, with their error and the verdict."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics

from inspector.debug import measures
from inspector.debug.verdicts import Comparison, Pair, Verdict
from inspector.errors import counted
from inspector.ir.tensor import Array, Tensor
from inspector.ui.markup import Html, code, join, number, paragraph, sentence, span, tag
from inspector.ui.panels.base import PagePanel
from inspector.ui.session import COMPARING, Session
from inspector.ui.theme import text_font
from inspector.workspace.jobs import Compared
from inspector.workspace.messages import Failed
from inspector.workspace.statistics import real_values, statistics

_VERDICTS = {
    Verdict.SAME: ("✓ Same", "good"),
    Verdict.LOSSY: ("≈ Lossy", "warning"),
    Verdict.DIFFERENT: ("✗ Different", "error"),
    Verdict.BROKEN: ("✗ Broken", "error"),
}
_MOST_PAIRS = 24


class ComparePanel(PagePanel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, session.results_changed, session.inputs_changed)
        self._shown: tuple[bool, bool] | None = None
        for signal in (session.worker.changed, session.moved):
            signal.connect(self._invalidate_if_changed)

    def _state(self) -> tuple[bool, bool]:
        """Whether a comparison is under way, and whether the last one is of the step on show."""
        work = self.session.work
        result = work.results.get("comparison")
        is_current = isinstance(result, Compared) and work.journal.position in (0, result.comparison.position)
        return self.session.is_running(COMPARING), is_current

    def _invalidate_if_changed(self) -> None:
        # Drawing large results again at every step would slow the stepping.
        if self.session.is_open and self._state() != self._shown:
            self.invalidate()

    def page(self) -> Iterator[Html]:
        self._shown = is_running, is_current = self._state()
        result = self.session.work.results.get("comparison")
        if is_running:
            yield paragraph("Running both programs on the numpy kernels…", look="muted")
        elif isinstance(result, Compared):
            yield from self._comparison(result.comparison, result.inputs, is_current)
        elif isinstance(result, Failed):
            yield paragraph("The programs could not be compared", look="title")
            yield paragraph(sentence(result.message))
            links = [self.link("Change the inputs", partial(self.session.show_panel, "inputs"))]
            yield paragraph(join([*links, *self._culprit(0, result.site)], " · "))
        else:
            yield paragraph(
                self.link("Run", self.session.run),
                " (F5) computes the program as loaded and as it stands at the step on show, or after the last step if "
                "none is. Their outputs appear here side by side, with the error.",
                look="muted",
            )

    def _culprit(self, position: int, site: tuple[int, ...] | None) -> Iterator[Html]:
        def show() -> None:
            self.session.seek(position)
            self.session.select(site)

        if site:
            yield self.link("Show the node", show)

    def _comparison(self, comparison: Comparison, inputs: str, is_current: bool) -> Iterator[Html]:
        position, (word, look) = comparison.position, _VERDICTS[comparison.verdict]
        links = [self.step_link(f"step {position:,}", position), *self._culprit(position, comparison.site)]
        if comparison.verdict.is_bad:
            links.append(self.link("Find the first bad step", self.session.find_bad_step))
        if not is_current:
            links.append(self.link("Run at the step on show", self.session.run))
        verdict = tag("b", span(word, look))
        yield paragraph(verdict, " at ", links[0], ": ", comparison.reason, ". ", join(links[1:], " · "))
        drawn = [pair for pair in comparison.pairs if pair.place.kind == "output" or pair.max_error or pair.verdict]
        drawn.sort(key=lambda pair: -pair.verdict)
        for pair in drawn[:_MOST_PAIRS]:
            yield self._pair(pair)
        notes = [f"Inputs: {inputs}", *(f"Not compared: {text}" for text in comparison.unpaired)]
        if len(drawn) > _MOST_PAIRS:
            notes.append(f"{counted(len(drawn) - _MOST_PAIRS, 'further value')} compared, none with a worse verdict")
        if rest := [
            pair.name
            for pair in comparison.pairs
            if pair.place.kind != "output" and not (pair.max_error or pair.verdict)
        ]:
            notes.append(f"Identical after both runs: {', '.join(rest[:8])}{', …' * (len(rest) > 8)}")
        yield paragraph(join(notes, "<br>"), look="caption")

    def _pair(self, pair: Pair) -> Html:
        width = self.room // 3 - 8
        eager, optimized = (
            real_values(side) if isinstance(side, Tensor) else None for side in (pair.eager, pair.optimized)
        )
        magnitude = max((statistics(side).magnitude for side in (eager, optimized) if side is not None), default=0)
        error = [span(f"difference: at most {number(pair.max_error)}", "caption")]
        if math.isfinite(pair.snr):
            error.append(span(f", SNR {pair.snr:.0f} dB", "caption"))
        if eager is not None and optimized is not None and eager.shape == optimized.shape:
            color = self.session.theme.error if pair.verdict.is_bad else self.session.theme.faint
            gap = measures.distance(pair.eager, pair.optimized)
            error.append(self._values(gap, statistics(gap).magnitude, width, ".2g", color))
        columns = [
            [span("eager", "caption"), self._side(pair.eager, eager, magnitude, width)],
            [span("optimized", "caption"), self._side(pair.optimized, optimized, magnitude, width)],
            error,
        ]
        kinds = dict.fromkeys(map(measures.describe, (pair.eager, pair.optimized)))
        title = [tag("b", pair.name), span(f"  {' against '.join(kinds)}", "caption")]
        if pair.verdict:
            title.append(span(f"  {pair.verdict}", _VERDICTS[pair.verdict][1]))
        cells = (tag("td", *column, width=width + 8) for column in columns)
        return tag("table", tag("tr", tag("td", *title, colspan=3)), tag("tr", *cells), cellspacing=0, look="spaced")

    def _side(self, value: Any, values: Array | None, magnitude: float, width: int) -> Html:
        if values is None:
            return join([Html("<br>"), code(repr(value)[:80])])
        return self._values(values, magnitude, width, ".7g")

    def _values(self, values: Array, magnitude: float, width: int, form: str, color: str = "") -> Html:
        """The picture of them all, over the first few in figures."""
        figures = ", ".join(format(value, form) for value in values.flat[: width // 8])
        figures = QFontMetrics(text_font(11)).elidedText(figures, Qt.TextElideMode.ElideRight, width - 4)
        picture = self.heat_map(values, magnitude, width, 34 if values.squeeze().ndim > 1 else 20, color)
        return join(["", picture, span(figures or "empty", "small")], "<br>")
