"""The memory plan at the step on show: lifetimes against offsets, its violations, and how good it is."""

import sys
from collections.abc import Iterator
from functools import partial

from PySide6.QtWidgets import QComboBox

from inspector.analysis.explanation import label
from inspector.analysis.memory_map import Managed, MemoryMap
from inspector.errors import counted
from inspector.ui.charts.chart import KEYS_HINT
from inspector.ui.charts.lifetimes import LifetimeChart
from inspector.ui.panels.base import PlotPanel
from inspector.ui.session.query import Query
from inspector.ui.session.session import Session
from inspector.ui.widgets.basic import ElidedLabel, column, named, row
from inspector.ui.widgets.markup import Html, byte_size, paragraph, sentence, span, table, tooltip
from inspector.workspace.jobs.memory import POLICIES, Plan, map_memory, policy_of, with_policy

_FACTS_WIDTH, _MOST_VIOLATIONS = 225, 20
_KEY = "Each box is a tensor: its lifetime across, its bytes up. Click one to select its node."


class MemoryPanel(PlotPanel):
    """A chart of the memory plan, beside its totals and violations."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.moved, session.selected, session.timeline_changed)
        self._mapped: Query[Plan] = self.query("Mapping memory", quiet=True)
        self._checked: Query[Plan] = self.query("Checking the memory plan", quiet=True)
        self.policy = named(QComboBox(), "Policy")
        for name, title in POLICIES.items():
            self.policy.addItem(title, name)
        self.policy.activated.connect(lambda: self._plan(self.policy.currentData()))
        self.chart = named(LifetimeChart(), "Lifetimes against offsets")
        self.chart.setToolTip(tooltip(KEYS_HINT))
        self.chart.pointed.connect(self._read_out)
        self.chart.picked.connect(self._pick)
        self.readout = ElidedLabel("muted")
        facts = column(self.browser, self.policy)
        facts.setContentsMargins(4, 0, 0, 4)
        layout = row(facts, column(self.chart, self.readout, spacing=2), spacing=4)
        layout.setStretch(0, 1)
        layout.setStretch(1, 4)
        self.arrange(layout)
        self._shown: Plan | None = None
        session.opened.connect(self._begin)

    def _begin(self) -> None:
        self.chart.set_view(None)

    def _plan(self, policy: str) -> None:
        pipeline = self.session.work.pipeline
        if policy != policy_of(pipeline):
            self.session.rerun(sys.maxsize, passes=with_policy(pipeline, policy))

    def refresh(self) -> None:
        work = self.session.work
        # The plan comes at once, and what a run finds wrong with it a moment later.
        self._mapped.ask(map_memory, work.journal.position, with_run=False)
        self._checked.ask(map_memory, work.journal.position, with_run=True)
        found, policy = self._checked.answer or self._mapped.latest, policy_of(work.pipeline)
        self._shown = found if found and found.map.managed else None
        self.policy.setVisible(bool(policy and self._shown))
        self.policy.setCurrentIndex(self.policy.findData(policy))
        for widget in (self.chart, self.readout):
            widget.setVisible(self._shown is not None)
        self.browser.setMinimumWidth(_FACTS_WIDTH if self._shown else 0)
        if self._shown:
            self.chart.theme = self.session.theme
            if self._shown.map is not self.chart.plan:
                self.chart.show_plan(self._shown.map)
            node = work.program.nodes[work.selection.site[0]] if work.selection.site else None
            self.chart.mark(node.id if node else None, [value.id for value in node.inputs] if node else [])
            self._read_out(None)
        super().refresh()

    def page(self) -> Iterator[Html]:
        if failure := self._mapped.failure or self._checked.failure:
            yield paragraph(sentence(failure.message), look="error")
        elif self._shown:
            yield from self._findings(self._shown)
        else:
            yield self._way_to_a_plan()

    def _way_to_a_plan(self) -> Html:
        work = self.session.work
        runs = [run for run in work.journal.passes if run.name in POLICIES]
        if not policy_of(work.pipeline):
            offer = self.link("Plan memory", partial(self._plan, next(iter(POLICIES))))
            return paragraph(span("A memory plan shows here as lifetimes against offsets. ", "muted"), offer)
        if self.session.is_recording:
            return paragraph("The passes are running…", look="muted")
        if not runs:
            return paragraph("The passes stopped before memory was planned.", look="muted")
        if runs[-1].end == runs[-1].start:
            return paragraph(f"No tensor is managed. The Passes panel says why, under {runs[-1].name}.", look="muted")
        whole = self.step_link("Show the whole plan", runs[-1].end)
        first = self.step_link("go to its first decision", runs[-1].start + 1)
        return paragraph(span("No tensor has a place at this step. ", "muted"), whole, ", or ", first, ".")

    def _findings(self, plan: Plan) -> Iterator[Html]:
        found = plan.map
        seen = {frozenset(violation.values) for violation in found.violations}
        unseen = [clash for clash in found.clashes if frozenset(it.value for it in clash.pair) not in seen]
        if count := len(found.violations) + len(unseen):
            yield paragraph(f"× {counted(count, 'violation')}, cross-hatched", look="error")
        elif plan.was_run and not found.stopped:
            yield paragraph("✓ No overlap in a run", look="good")
        else:
            yield paragraph(sentence(f"not checked: {found.stopped}") if plan.was_run else "Checking…", look="muted")
        for violation in found.violations[:_MOST_VIOLATIONS]:
            link = self.node_link(self._name(violation.node), (violation.node,))
            yield paragraph(link, ": ", self.linked(violation.message), look="small")
        for clash in unseen[:_MOST_VIOLATIONS]:
            first, second = (self.node_link(it.name, (it.value,)) for it in clash.pair)
            yield paragraph(first, " and ", second, f" are needed at once, and share {clash.shared}", look="small")
        yield from _totals(found)
        if plan.own_peak:
            yield paragraph(f"Our own policy would need {byte_size(plan.own_peak)} for these tensors.", look="caption")
        if outgrown := sum(it.outgrown_to is not None for it in found.managed):
            yield paragraph(f"{counted(outgrown, 'result')} did not fit, and took other memory.", look="warning")

    def _name(self, node: int) -> str:
        known = self.session.work.program.nodes.get(node)
        return label(known) if known else "a node"

    def _read_out(self, managed: Managed | None) -> None:
        plan, site = self.chart.plan, self.session.work.selection.site
        managed = managed or next((it for it in plan.managed if site == (it.node,)), None)
        if managed is None:
            self.readout.setText(_KEY)
            return
        life = f"from {self._name(managed.node)} to {self._name(plan.timeline[managed.last])}"
        more = f"; the run needed {byte_size(managed.outgrown_to)}" if managed.outgrown_to else ""
        self.readout.setText(f"{managed.name}: {byte_size(managed.size)} at offset {managed.offset:,}, {life}{more}")

    def _pick(self, managed: Managed | None) -> None:
        if managed:
            self.session.select((managed.node,))


def _totals(found: MemoryMap) -> Iterator[Html]:
    sizes = (("peak", found.peak), ("lower bound", found.lower_bound), ("no reuse", found.without_reuse))
    yield table([*((name, byte_size(size)) for name, size in sizes), ("tensors", f"{len(found.managed):,}")])
    ratios = f"{found.peak / found.lower_bound:.2f}× the lower bound, and {found.peak / found.without_reuse:.0%}"
    yield paragraph(f"The peak is {ratios} of no reuse.", look="caption")
