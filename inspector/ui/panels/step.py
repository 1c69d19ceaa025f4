"""What the step on show did, and why."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePath

from inspector.errors import counted
from inspector.ir.edits import DefineClass, SetSlots
from inspector.ir.journal import Refusal, Status, Step, TensorChange
from inspector.ir.tensor import format_sizes
from inspector.passes.notation import spell
from inspector.ui.panels.base import PagePanel
from inspector.ui.session.session import Session
from inspector.ui.widgets.markup import Html, box, code, heading, join, paragraph, sentence, span, table, tag
from inspector.ui.widgets.wording import without_flags
from inspector.workspace.engine import navigation
from inspector.workspace.jobs.memory import POLICIES
from inspector.workspace.tensors.subjects import OfStep

_STATUS = {
    Status.FAILED: ("This rewrite failed and was rolled back.", "error"),
    Status.SKIPPED: ("This rewrite was left out.", "warning"),
}
_NOTES: tuple[tuple[Callable[[Step], object], str], ...] = (
    (lambda step: step.inferred, "It was worked out by comparing the graphs before and after the pass."),
    (lambda step: step.opaque, "Only the back end can run this, so it is judged by the real result that follows."),
    (lambda step: step.real, "It is judged by what the real code returned when it was recorded."),
    (lambda step: step.redraws, "Random numbers are drawn in another way from here on."),
)
_MOST_PASSES = 6
_KEYS = (("Right, Left", "one rewrite"), ("Down, Up", "one pass"), ("N", "the next fold"), ("End, Home", "either end"))


class StepPanel(PagePanel):
    """The explanation of the step on show, with the weights that it changed."""

    fits_page = True

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.moved, session.timeline_changed)
        session.moved.connect(self._scroll_to_top)

    def _scroll_to_top(self) -> None:
        self.browser.verticalScrollBar().setValue(0)

    def page(self) -> Iterator[Html]:
        work = self.session.work
        if work.refusal:
            return self._refusal(work.refusal)
        return self._step(work.step) if work.step else self._start()

    def _start(self) -> Iterator[Html]:
        work = self.session.work
        journal, stages = work.journal, [*(path.name for path in work.request.files[1:]), *spell(work.pipeline)]
        pipeline = ", ".join(stages) or work.path.name
        yield paragraph("The program as loaded", look="title")
        if self.session.is_concealed:
            yield paragraph("What the passes make of it is hidden until you have answered.", look="muted")
            return
        if journal.steps:
            passes = counted(sum(run.end > run.start for run in journal.passes), "pass", "passes")
            so_far = "" if work.is_recorded else " so far"
            yield paragraph(code(pipeline), f" made {counted(len(journal.steps), 'rewrite')} in {passes}{so_far}.")
        elif not stages and not work.shows_own_steps:
            yield paragraph("No pass is switched on. Choose a pipeline in the toolbar.")
            return
        elif work.is_recorded:
            yield paragraph(code(pipeline), " found nothing to rewrite. Choose another pipeline in the toolbar.")
            yield from self._declined()
            return
        else:
            yield paragraph(code(pipeline), " has made no step yet.")
        yield paragraph("Take a step, and this panel says what it did and why.", look="muted")
        yield table(_KEYS, "spaced")
        if journal.steps and work.is_notable(first := navigation.next_notable(journal)):
            yield paragraph(self.step_link(f"Go to step {first:,}: {journal.step(first).title}", first))
        yield from self._declined()

    def _declined(self) -> Iterator[Html]:
        passes, by_stage = self.session.work.journal.passes, self.session.refusals.by_stage
        if by_stage:
            yield heading("Not rewritten")
        for stage, refusals in list(by_stage.items())[:_MOST_PASSES]:
            what = refusals[0].title if len(refusals) == 1 else counted(len(refusals), "candidate")
            link = self.link(what, partial(self.session.show_refusal, refusals[0]))
            yield paragraph(f"{passes[stage].name} declined ", link)

    def _refusal(self, refusal: Refusal) -> Iterator[Html]:
        declined = next((each for each in self.session.refusals.standing if each.refusal == refusal), None)
        name = self.session.work.journal.passes[declined.stage].name if declined else refusal.rule
        yield paragraph(f"Declined by {name}, after step {refusal.position:,}", look="caption")
        yield paragraph(self.link(refusal.title, partial(self.session.show_refusal, refusal)), look="title")
        yield paragraph(f"Rule {refusal.rule}", look="caption")
        yield paragraph(self.linked(sentence(refusal.reason)))
        others = self.session.refusals.by_stage[declined.stage] if declined else []
        if len(others) > 1:
            place = others.index(refusal) + 1
            following = self.link("Next", partial(self.session.show_refusal, others[place % len(others)]))
            yield paragraph(f"{place:,} of {len(others):,} that this pass declined. ", following, look="caption")

    def _step(self, step: Step) -> Iterator[Html]:
        journal = self.session.work.journal
        run = journal.passes[journal.stage_of(journal.position)]
        where = f"{run.phase} › {run.name}" if run.phase else run.name
        within = f"{journal.position - run.start:,} of {run.end - run.start:,} in {where}"
        names = self.names_in(journal.position)
        yield paragraph(f"Step {journal.position:,}  ·  {within}", look="caption")
        yield paragraph(self.linked(step.title, names), look="title")
        yield paragraph(f"Rule {step.rule}", *self._rule_source(step), look="caption")
        if step.status in _STATUS:
            text, look = _STATUS[step.status]
            yield paragraph(text, look=look)
        yield (
            box(without_flags(step.reason))
            if "\n" in step.reason
            else paragraph(self.linked(sentence(step.reason), names))
        )
        yield from (paragraph(text, look="caption") for applies, text in _NOTES if applies(step))
        if step.formula:
            yield box(step.formula)
        for change in step.tensors:
            yield self._tensors(change)
        yield from self._panels(step)
        yield paragraph(join(self.touched_links(journal.position), ", "), look="caption")
        if step.is_rewrite and step.status is not Status.FAILED:
            text = "Put this rewrite back" if step.status is Status.SKIPPED else "Leave this rewrite out"
            yield paragraph(self.link(text, self.session.toggle_skip), look="caption")

    def _panels(self, step: Step) -> Iterator[Html]:
        """Links to what the graph does not show."""
        if step.listing:
            yield paragraph(self.link("Show the generated code", self.session.show_rule))
        if any(isinstance(edit, SetSlots | DefineClass) for edit in step.edits):
            yield paragraph(self.link("Show it in the module tree", partial(self.session.show_panel, "module")))
        journal = self.session.work.journal
        if journal.passes[journal.stage_of(journal.position)].name in POLICIES:
            yield paragraph(self.link("Show the plan so far", partial(self.session.show_panel, "memory")))

    def _rule_source(self, step: Step) -> Iterator[str]:
        if not step.listing and (source := step.rule_source):
            yield " in "
            yield self.link(f"{PurePath(source.file).name}:{source.line}", self.session.show_rule)

    def _tensors(self, change: TensorChange) -> Html:
        """Before and after share one scale of colour, so a change of size shows."""
        from inspector.workspace.tensors.statistics import real_values, statistics

        sides = [None if tensor is None else real_values(tensor) for tensor in (change.before, change.after)]
        facts = [None if values is None else statistics(values) for values in sides]
        magnitude = max(fact.magnitude for fact in facts if fact)
        width, height = self.room // 2 - 4, 40 if change.after.rank > 1 else 12
        cells = []
        for name, values, fact in zip(("before", "after"), sides, facts, strict=True):
            lines = [f"{name}: none"]
            if values is not None and fact:
                lines = [
                    self.heat_map(values, magnitude, width, height),
                    "{}: {} to {}".format(name, *_rounded(fact.magnitude, fact.low, fact.high)),
                    "mean {} ± {}".format(*_rounded(fact.magnitude, fact.mean, fact.deviation)),
                    *([span(f"{fact.not_finite:,} not finite", "error")] if fact.not_finite else []),
                ]
            cells.append(tag("td", join(lines, "<br>"), look="caption", width=width + 4))
        shape = span(f"  {change.after.dtype} {format_sizes(change.after.sizes)}", "caption")
        subject = OfStep(self.session.work.journal.position)
        title = tag("td", self.tensor_link(tag("b", change.label), f"{change.label} after", subject), shape, colspan=2)
        return tag("table", tag("tr", title), tag("tr", *cells), cellspacing=0, look="spaced")


def _rounded(magnitude: float, *values: float) -> list[str]:
    """To the second digit of a tensor's largest magnitude, so that they fit under its picture."""
    if not 1e-3 <= magnitude < 1e4:
        return [f"{value:.2g}" for value in values]
    decimals = max(1 - math.floor(math.log10(magnitude)), 0)
    return [f"{value:z.{decimals}f}" for value in values]
