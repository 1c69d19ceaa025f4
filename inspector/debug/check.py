"""The verdict on a whole journal, and the step that is to blame."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from inspector.debug.bisection import first_bad_step, first_where
from inspector.debug.compare import Judge
from inspector.debug.graph_diff.contents import OPERANDS
from inspector.debug.hunting import admitted_until, edge_case_inputs, why_left_out
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.losses import by_layer
from inspector.debug.placing import modules_of, origins_of_step, source_of
from inspector.debug.real_runs import is_overruled
from inspector.debug.runs import ReferenceRaises
from inspector.debug.verdicts import Comparison, Progress, Verdict, quietly
from inspector.debug.watching import UnrunBlock
from inspector.errors import CannotRunError, counted
from inspector.ir.journal import Journal, Status
from inspector.runtime.running import RunSettings


@dataclass(frozen=True)
class CheckOptions:
    final: bool = False
    """Judge only the end of the pipeline, unless that is bad."""
    scan: bool = False
    """Judge every step, since an error can come and go."""
    hunt: bool = False
    """Try edge-case inputs too."""
    tolerance: float | None = None
    end: int | None = None
    """Leave out the steps after this one."""
    min_snr: float | None = None
    """In decibels. A lossy result below it is different, and with it a narrower float counts as quantization."""
    refused: tuple[tuple[str, str], ...] = ()
    """The name of each edge-case input that the user's own model does not take, with the reason."""


class Point(NamedTuple):
    """One judged position, for plotting along the timeline."""

    position: int
    verdict: Verdict
    max_error: float
    snr: float

    @staticmethod
    def of(comparison: Comparison) -> Point:
        return Point(comparison.position, comparison.verdict, comparison.max_error, comparison.snr)


@dataclass(frozen=True)
class Blame:
    """`step` counts rewrites from 1, and `stage` passes from 0. `evidence` is the comparison just after the step."""

    stage: int
    pass_name: str
    step: int
    evidence: Comparison
    rule: str = ""
    """The function, pattern or class that made the step."""
    phase: str | None = None
    modules: list[str] = field(default_factory=list)
    """The paths of the guilty nodes' modules, from the model's root."""
    source: str | None = None
    """The user's line behind them, as `model.py:12`."""

    @property
    def reason(self) -> str:
        return self.evidence.reason


@dataclass(frozen=True)
class Coverage:
    """What the runs say nothing about. It never changes the verdict."""

    inputs: list[str] = field(default_factory=list)
    """The inputs that were judged."""
    left_out: list[str] = field(default_factory=list)
    """The edge-case inputs that were not, each with the reason."""
    unrun: list[UnrunBlock] = field(default_factory=list)
    unpaired: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What changed and is no fault, and who ran what our kernels could not."""

    @staticmethod
    def of(judge: Judge, inputs: str) -> Coverage:
        """Of all that a judge has run so far, on the inputs that `inputs` describes."""
        unpaired = [text for comparison in judge.judged.values() for text in comparison.unpaired]
        unpaired += [
            f"recorded {aspect}, as these inputs differ from the recorded ones" for aspect in judge.unchecked_aspects
        ]
        judged = [found for _, found in sorted(judge.judged.items()) if found.is_judged]
        notes = [
            *(judged[-1].notes if judged else ()),
            *(f"{who} ran {name}" for name, who in judge.runs.borrowed.items()),
        ]
        return Coverage([inputs], [], judge.runs.blocks.unrun(), list(dict.fromkeys(unpaired)), notes)

    def lines(self, most: int = 4) -> list[str]:
        never = list(dict.fromkeys(block.description for block in self.unrun if not block.only_raises))
        checks = sum(block.only_raises for block in self.unrun)
        never[most:] = [f"{len(never) - most:,} more"] * (len(never) > most)
        never += [counted(checks, "branch that only raises", "branches that only raise")] * bool(checks)
        parts = {"Inputs": self.inputs, "Not tried": self.left_out, "Never ran": never, "Not compared": self.unpaired}
        parts["Noted"] = self.notes[:most] + ([f"{len(self.notes) - most:,} more"] if len(self.notes) > most else [])
        return [f"{title}: {'; '.join(texts)}" for title, texts in parts.items() if texts]


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    first_bad: Blame | None
    end: Comparison
    """The end of the pipeline beside the program as loaded."""
    points: list[Point]
    coverage: Coverage
    inputs: str
    arguments: Sequence[Any]
    """The inputs that all of the above is about: those given, unless edge cases showed a bug that they did not."""
    graph: str = ""
    """If the program is several graphs, the one that all of the above is about."""
    graphs: dict[str, str] = field(default_factory=dict)
    """The verdict on each of them."""

    @property
    def deciding(self) -> Comparison:
        """The comparison just after the guilty step, or else at the end."""
        return self.first_bad.evidence if self.first_bad else self.end

    @property
    def is_good_before_blame(self) -> bool:
        """Whether the position just before the guilty step was judged, and found good."""
        before = self.first_bad.step - 1 if self.first_bad else 0
        return not before or any(point.position == before and not point.verdict.is_bad for point in self.points)

    @property
    def snr(self) -> float | None:
        """In decibels, of the worst result at the end; None if they are exact, or cannot be subtracted."""
        return self.end.snr if math.isfinite(self.end.snr) else None


def check(
    journal: Journal,
    arguments: Sequence[Any],
    settings: RunSettings | None = None,
    options: CheckOptions | None = None,
    progress: Progress = quietly,
    inputs: str = "the given inputs",
    on_point: Callable[[Point], object] | None = None,
    evaluator: Evaluator | None = None,
) -> Report:
    """Judge the end of every pass that changed something, and bisect inside the first bad one.

    `inputs` describes the arguments. A program that cannot be run here, or whose reference raises, is an
    `InspectorError` and not a verdict. The journal is left where it was. `on_point` is told each verdict on the given
    inputs as soon as it is known. An `evaluator` keeps what is computed for the caller's later use.
    """
    options = options or CheckOptions()
    with Judge(journal, arguments, settings, options.tolerance, progress, options.min_snr, evaluator) as judge:
        judge.on_judged = (lambda comparison: on_point(Point.of(comparison))) if on_point else None
        report = _check(judge, options, inputs, len(journal.steps) if options.end is None else options.end)
        if not report.verdict.is_bad:
            report = _held_to_floor(judge, report)
        return _hunt(judge, options, report) if options.hunt and not report.verdict.is_bad else report


def _check(judge: Judge, options: CheckOptions, inputs: str, end: int) -> Report:
    journal = judge.journal
    changing = [number for number, step in enumerate(journal.steps[:end], 1) if step.status is not Status.SKIPPED]
    ends = sorted({min(run.end, end) for run in journal.passes if run.start < min(run.end, end)})
    positions = changing if options.scan else ends
    judge.expected_work = 1 if options.final else len(positions)
    judge.is_hasty, blame = options.final, None
    if not options.final or options.scan or (last := judge.at(end)).verdict.is_bad or not last.is_judged:
        judge.judge_by_pass()
        judge.expected_work, good = len(positions), 0
        for position in positions:
            if _counts(judge, position, end) and judge.at(position).verdict.is_bad and blame is None:
                number = first_bad_step(judge, good, position)
                evidence = judge.at(number if _counts(judge, number, end) else position)
                blame = _blame(judge, number, evidence)
            good = position
    judge.at(end)
    counting = [found for at, found in sorted(judge.judged.items()) if (at or not end) and _counts(judge, at, end)]
    points = [Point.of(found) for found in counting]
    last = _said_of_what_ran(
        judge, counting[-1] if counting else judge.at(0), [at for at in ends if at in judge.judged], end
    )
    verdict = max((point.verdict for point in points), default=Verdict.SAME)
    return Report(verdict, blame, last, points, Coverage.of(judge, inputs), inputs, judge.arguments)


def _counts(judge: Judge, position: int, end: int) -> bool:
    """Between inferred steps the program may be wrong by how they were cut, so it counts as no worse than their end."""
    found, journal = judge.at(position), judge.journal
    if found.verdict.is_bad and is_overruled(journal, position, end, judge.at):
        return False
    if found.verdict.is_bad and journal.step(position).inferred:
        return found.verdict <= judge.at(min(journal.passes[journal.stage_of(position)].end, end)).verdict
    return found.is_judged


def _said_of_what_ran(judge: Judge, last: Comparison, ends: list[int], end: int) -> Comparison:
    reason, unjudged = last.reason, [judge.at(at) for at in ends if not judge.at(at).is_judged]
    if not any(step.edits or step.real or step.status is Status.FAILED for step in judge.journal.steps[:end]):
        reason = "nothing changed the program, so there was nothing to compare"
    elif last.position < end:
        ran = f"up to step {last.position:,}, {reason}" if last.position else "nothing was compared"
        reason = f"{ran}; {judge.at(end).reason}"
    elif unjudged:
        reason += f"; {counted(len(unjudged), 'pass', 'passes')} could not be run alone"
    overruled = (at for at in ends if judge.at(at).verdict.is_bad and is_overruled(judge.journal, at, end, judge.at))
    if not last.verdict.is_bad and (at := next(overruled, None)):
        name = judge.journal.passes[judge.journal.stage_of(at)].name
        reason += f"; the graph after {name} is in doubt by itself, but a later stage is right"
    return replace(last, position=end, reason=reason)


def _blame(judge: Judge, number: int, evidence: Comparison) -> Blame:
    journal, stage = judge.journal, judge.journal.stage_of(number)
    run, origins = journal.passes[stage], origins_of_step(journal, number)
    modules, source = modules_of(origins), source_of(origins)
    # One step can rewrite many layers, of which one is wrong.
    if fault := evidence.fault:
        step, nodes = journal.step(number), journal.program.nodes
        is_reweighting = bool(step.tensors) and all(nodes[id_].kind in OPERANDS for id_ in step.touched().added)
        is_in_place = is_reweighting or not set(modules) & set(fault.modules)
        touched = modules_of(origins_of_step(journal, number, with_rewired=True)) if is_in_place else modules
        if (common := [module for module in fault.modules if module in touched]) or not modules:
            modules, source = common or fault.modules, fault.source or source
    elif evidence.losses:
        costliest = by_layer(evidence.losses)[0]
        modules, source = costliest.modules, costliest.source
    if evidence.position != number:
        # The nodes of a later position need not exist at this one.
        fault, losses = fault and replace(fault, site=None), [replace(loss, site=None) for loss in evidence.losses]
        evidence = replace(evidence, position=number, site=None, fault=fault, losses=losses)
    return Blame(stage, run.name, number, evidence, journal.step(number).rule, run.phase, modules, source)


def _held_to_floor(judge: Judge, report: Report) -> Report:
    """If the end is below the floor, the step after which the result first is takes the blame."""

    def is_below(position: int) -> bool:
        return judge.with_floor(judge.at(position)).verdict.is_bad

    if not (end := judge.with_floor(report.end)).verdict.is_bad:
        return report
    below = next(point.position for point in report.points if is_below(point.position))
    above = max((point.position for point in report.points if point.position < below), default=0)
    number = first_where(range(above + 1, below + 1), is_below)
    points = [Point.of(judge.with_floor(found)) for at, found in sorted(judge.judged.items()) if at and found.is_judged]
    return replace(
        report,
        verdict=end.verdict,
        first_bad=_blame(judge, number, end),
        end=end,
        points=points,
    )


def _hunt(given: Judge, options: CheckOptions, report: Report) -> Report:
    journal, coverage = given.journal, report.coverage
    # Quantization is calibrated on the given inputs, and promises nothing for others.
    lossy = min((at for at, found in given.judged.items() if found.verdict is Verdict.LOSSY), default=None)
    if lossy is not None and options.final:
        given.judge_by_pass()
        lossy = next(
            (run.end for run in journal.passes if run.start < run.end < lossy and given.at(run.end).losses), lossy
        )
    end = report.end.position if lossy is None else journal.passes[journal.stage_of(lossy)].start
    if end < report.end.position:
        coverage.left_out.append(f"edge-case inputs after step {end:,}, where quantization begins")
    journal.seek(0)
    for name, arguments in edge_case_inputs(journal.program, given.arguments):
        if reason := dict(options.refused).get(name):
            coverage.left_out.append(f"{name}, {reason}")
            continue
        judge = given.on(arguments)
        try:
            reason = why_left_out(arguments, judge.reference.values.values(), given.reference.values.values())
            if "sizes" in set(judge.unchecked_aspects) - set(given.unchecked_aspects):
                reason = "which the recorded sizes of other values rule out"
            if reason:
                coverage.left_out.append(f"{name}, {reason}")
                continue
            if (last := admitted_until(journal, arguments, end)) < end:
                coverage.left_out.append(f"{name} after step {last:,}, where the types stop admitting it")
            found = _check(judge, options, name, last)
        except (ReferenceRaises, CannotRunError):
            coverage.left_out.append(f"{name}, on which the reference raises or cannot be run")
            continue
        coverage.inputs.append(name)
        if found.verdict.is_bad:
            report = found
            break
    return replace(report, coverage=replace(coverage, unrun=given.runs.blocks.unrun()))
