"""Our passes and kernels beside PyTorch's."""

from collections.abc import Iterator
from functools import partial

from inspector.bridge.findings import KernelCheck, KernelResult, Leftover, PassComparison, Side
from inspector.errors import counted
from inspector.ir.graph import Site
from inspector.ui.controllers.torch_compare import check_kernels, compare_with_pytorch
from inspector.ui.panels.base import PagePanel
from inspector.ui.panels.verdict import VERDICTS
from inspector.ui.session.session import Session
from inspector.ui.widgets.markup import Html, join, number, paragraph, sentence, span, table, tag

_MOST_NODES = 30


class PyTorchPanel(PagePanel):
    """The result of comparing our passes or kernels with PyTorch's."""

    fits_page = True

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.results.pytorch.changed)

    def page(self) -> Iterator[Html]:
        session, query = self.session, self.session.results.pytorch
        if query.is_pending:
            yield paragraph("Comparing with PyTorch…", look="muted")
            return
        passes = self.link("Compare the pass on show with PyTorch's", partial(compare_with_pytorch, session))
        kernels = self.link("Check our kernels against PyTorch's", partial(check_kernels, session))
        result = query.latest
        if not query.has_outcome:
            yield paragraph(passes, " runs both on the same program, and lists the nodes that only one of them leaves.")
            yield paragraph(kernels, " gives both the same arguments at every node of a run.")
            yield paragraph("Both need torch, which is started in the worker.", look="muted")
            return
        if isinstance(result, PassComparison):
            yield from self._passes(result)
        elif isinstance(result, KernelCheck):
            yield from self._kernels(result)
        elif query.failure:
            yield paragraph("Nothing could be compared", look="title")
            yield paragraph(sentence(query.failure.message))
        yield paragraph(passes, " · ", kernels, look="spaced")

    def _at(self, text: str, position: int, site: Site | None) -> str:
        def show() -> None:
            self.session.seek(position)
            self.session.select(site)

        return self.link(text, show) if site else text

    def _passes(self, found: PassComparison) -> Iterator[Html]:
        apart = len(found.ours.only_here) + len(found.theirs.only_here)
        title = f"≠ The graphs differ in {counted(apart, 'node')}" if apart else "= Both leave the same operators"
        links = [self.step_link(f"from step {found.start:,}", found.start)]
        if found.is_whole_pipeline:
            passes = tuple(found.theirs.passes.split(", "))
            links.append(self.link("Step through PyTorch's", partial(self.session.rerun, passes=passes)))
        else:
            links.append(self.link("Compare the whole pipeline", partial(compare_with_pytorch, self.session, 0)))
        yield paragraph(tag("b", title), ", ", join(links, " · "))
        changed = [(kind, *map(str, counts)) for kind, counts in found.counts.items() if len(set(counts)) > 1]
        changed.sort(key=lambda row: row[2] == row[3])
        header = ("Nodes", *(span(word, "muted") for word in ("before", "ours", "PyTorch")))
        counts = (
            table([header, *changed]) if changed else paragraph("Neither changes the number of nodes.", look="muted")
        )
        cells = (
            tag("td", *self._side("Ours", found.ours), width="30%", look="cell"),
            tag("td", *self._side("PyTorch's", found.theirs), width="30%", look="cell"),
            tag("td", counts, width="40%"),
        )
        yield tag("table", tag("tr", *cells), width="100%", cellspacing=0, look="spaced")

    def _side(self, whose: str, side: Side) -> Iterator[Html]:
        verdict = span("Not run", "muted") if side.verdict is None else tag("b", span(*VERDICTS[side.verdict]))
        yield paragraph(tag("b", whose), f": {side.passes}")
        yield paragraph(verdict, f": {side.reason}.")
        for leftover in side.only_here[:_MOST_NODES]:
            yield self._leftover(leftover)
        if len(side.only_here) > _MOST_NODES:
            yield paragraph(f"and {len(side.only_here) - _MOST_NODES:,} more", look="caption")

    def _leftover(self, leftover: Leftover) -> Html:
        node = self._at(leftover.title, leftover.position, leftover.site)
        return paragraph(span("Only here: ", "muted"), node, span(f" {leftover.reason}", "caption"))

    def _kernels(self, found: KernelCheck) -> Iterator[Html]:
        compared = [result for result in found.results if result.compared]
        if wrong := sum(bool(result.problem) for result in compared):
            title = span(f"✗ Different from PyTorch's: {wrong:,} of {counted(len(compared), 'kernel')}", "error")
        elif compared:
            title = span(f"✓ The same as PyTorch's: {counted(len(compared), 'kernel')}", "good")
        else:
            title = span("No kernel could be compared", "warning")
        at = self.step_link(f"step {found.position:,}", found.position)
        yield paragraph(tag("b", title), " at ", at, span(f"  torch {found.torch_version} · {found.inputs}", "caption"))
        header = ("Operator", *(span(word, "muted") for word in ("Calls", "Relative error", "")))
        yield table([header, *(self._kernel(result, found.position) for result in found.results)])

    def _kernel(self, result: KernelResult, position: int) -> tuple[str, ...]:
        remarks = (
            [span(f"✗ {result.problem}", "error")] if result.problem else [span("✓", "good")] * bool(result.compared)
        )
        if result.skipped:
            remarks.append(span(f"{'some ' * bool(result.compared)}not compared: {result.skipped}", "muted"))
        error = number(result.error) if result.compared else ""
        return self._at(result.operator, position, result.site), f"{result.compared:,}", error, join(remarks, " ")
