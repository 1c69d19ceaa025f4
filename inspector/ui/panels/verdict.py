"""What the panels that show a verdict share: the verdict itself, the values that it rests on, and its coverage."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics

from inspector.debug.check import Coverage
from inspector.debug.losses import by_layer
from inspector.debug.numerics import measures
from inspector.debug.verdicts import Comparison, Pair, Verdict
from inspector.errors import counted
from inspector.ir.graph import Site
from inspector.ir.tensor import Array, Tensor
from inspector.ui.controllers import float_layers
from inspector.ui.panels.base import PagePanel
from inspector.ui.views import run_settings
from inspector.ui.widgets.markup import Html, code, join, number, paragraph, sentence, span, table, tag
from inspector.ui.widgets.theme import text_font
from inspector.ui.widgets.wording import without_flags
from inspector.workspace.jobs.messages import Failed
from inspector.workspace.overlays.divergence import ShownPair
from inspector.workspace.tensors.statistics import real_values, statistics

VERDICTS = {
    Verdict.SAME: ("✓ Same", "good"),
    Verdict.LOSSY: ("≈ Lossy", "warning"),
    Verdict.DIFFERENT: ("✗ Different", "error"),
    Verdict.BROKEN: ("✗ Broken", "error"),
}
_MOST_PAIRS, _MOST_NAMES, _MOST_LAYERS = 24, 8, 4
_WIDE = 480
"""With less room than this, the difference goes under the two sides."""


def verdict_text(verdict: Verdict) -> Html:
    return tag("b", span(*VERDICTS[verdict]))


class VerdictPanel(PagePanel):
    """The base of Compare and Blame, which both show a verdict and the values behind it."""

    def culprit(self, site: Site | None, position: int | None = None) -> Iterator[Html]:
        if site:
            yield self.link("Show the node", partial(self.session.show_node, site, position))

    def failure(self, failed: Failed) -> Iterator[Html]:
        yield paragraph("The programs could not be compared", look="title")
        yield paragraph(self.linked(sentence(failed.message)))
        change = self.link("Change the inputs", partial(self.session.show_panel, "inputs"))
        yield paragraph(join([*self.culprit(failed.site), change], " · "))

    def coverage(self, coverage: Coverage) -> Html:
        """What the verdict is about, and what it says nothing of."""
        settings = run_settings.summary(self.session.work.request)
        change = self.link("Change", lambda: run_settings.RunSettingsDialog(self.session, self).show())
        inputs, *gaps = coverage.lines()
        first = join([f"{inputs}; {settings}. ", change])
        return paragraph(join([first, *map(without_flags, gaps)], "<br>"), look="caption")

    def losses(self, comparison: Comparison) -> Iterator[Html]:
        """The layers that lose most, each with the way to keep it in float."""
        session, layers, rows = self.session, by_layer(comparison.losses), []
        for loss in layers[:_MOST_LAYERS]:
            name = loss.modules[0] if loss.modules else loss.operator
            shown = self.link(name, partial(session.show_node, loss.site, comparison.position)) if loss.site else name
            cells = [shown, f"{loss.snr:.1f} dB" + (f", clips {loss.clipped:.2%}" if loss.clipped else "")]
            if loss.modules and float_layers.can_keep(session):
                cells.append(self.link("Keep this layer in float", partial(float_layers.toggle, session, name)))
            rows.append(cells)
        for name in float_layers.kept(session):
            rows.append([name, "in float", self.link("Quantize it again", partial(float_layers.toggle, session, name))])
        if rows:
            yield table(rows, "spaced")
        if len(layers) > _MOST_LAYERS:
            more = counted(len(layers) - _MOST_LAYERS, "further layer loses", "further layers lose")
            yield paragraph(f"{more} less. Each ratio is the layer's own, on the eager run's operands.", look="caption")

    def pairs(self, comparison: Comparison) -> Iterator[Html]:
        drawn, equal = list[Pair](), list[Pair]()
        for pair in sorted(comparison.pairs, key=lambda pair: -pair.verdict):
            is_notable = pair.place.kind == "output" or pair.max_error or pair.verdict
            (drawn if is_notable else equal).append(pair)
        for pair in drawn[:_MOST_PAIRS]:
            yield self._pair(pair, comparison.position)
        if len(drawn) > _MOST_PAIRS:
            more = counted(len(drawn) - _MOST_PAIRS, "further value")
            yield paragraph(f"{more} compared, none with a worse verdict", look="caption")
        if equal:
            names = ", ".join(pair.name for pair in equal[:_MOST_NAMES]) + ", …" * (len(equal) > _MOST_NAMES)
            yield paragraph(f"Identical after both runs: {names}", look="caption")

    def _open(self, pair: Pair, position: int) -> None:
        self.session.results.pair.put(ShownPair(f"{pair.name}, at step {position:,}", pair.eager, pair.optimized))
        self.session.show_panel("pair")

    def _pair(self, pair: Pair, position: int) -> Html:
        is_narrow = self.room < _WIDE
        width = self.room // (2 if is_narrow else 3) - 8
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
            error.append(
                self._values(gap, statistics(gap).magnitude, 2 * width + 8 if is_narrow else width, ".2g", color)
            )
        columns = [
            [span("eager", "caption"), self._side(pair.eager, eager, magnitude, width)],
            [span("optimized", "caption"), self._side(pair.optimized, optimized, magnitude, width)],
        ]
        kinds = dict.fromkeys(map(measures.describe, (pair.eager, pair.optimized)))
        name = self.link(pair.name, partial(self._open, pair, position))
        title = [tag("b", name), span(f"  {' against '.join(kinds)}", "caption")]
        if pair.verdict:
            title.append(span(f"  {pair.verdict}", VERDICTS[pair.verdict][1]))
        cells = [tag("td", *column, width=width + 8) for column in columns]
        rows = [cells, [tag("td", *error, colspan=2)]] if is_narrow else [[*cells, tag("td", *error, width=width + 8)]]
        lines = (tag("tr", *cells) for cells in [[tag("td", *title, colspan=len(rows[0]))], *rows])
        return tag("table", *lines, cellspacing=0, look="spaced")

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
