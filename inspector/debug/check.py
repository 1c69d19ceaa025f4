"""The verdict on a whole journal, and the step that is to blame."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from inspector.debug.compare import Judge, ReferenceRaises
from inspector.debug.hunting import admitted_until, awkward_inputs, why_left_out
from inspector.debug.placing import modules_of, origins_of_step, source_of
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
    """Try awkward inputs too."""
    tolerance: float | None = None
    end: int | None = None
    """Leave out the steps after this one."""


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
    """The awkward inputs that were not, each with the reason."""
    unrun: list[UnrunBlock] = field(default_factory=list)
    unpaired: list[str] = field(default_factory=list)

    @staticmethod
    def of(judge: Judge, inputs: str) -> Coverage:
        """Of all that a judge has run so far, on the inputs that `inputs` describes."""
        unpaired = [text for comparison in judge.judged.values() for text in comparison.unpaired]
        unpaired += [
            f"recorded {aspect}, as these inputs differ from the recorded ones" for aspect in judge.unchecked_aspects
        ]
        return Coverage([inputs], [], judge.blocks.unrun(), list(dict.fromkeys(unpaired)))

    def lines(self, most: int = 4) -> list[str]:
        never = list(dict.fromkeys(block.description for block in self.unrun if not block.only_raises))
        checks = sum(block.only_raises for block in self.unrun)
        never[most:] = [f"{len(never) - most:,} more"] * (len(never) > most)
        never += [counted(checks, "branch that only raises", "branches that only raise")] * bool(checks)
        parts = {"Inputs": self.inputs, "Not tried": self.left_out, "Never ran": never, "Not compared": self.unpaired}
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
    """The inputs that all of the above is about: those given, unless awkward ones showed a bug that they did not."""
    graph: str = ""
    """If the program is several graphs, the one that all of the above is about."""
    graphs: dict[str, str] = field(default_factory=dict)
    """The verdict on each of them."""

    @property
    def deciding(self) -> Comparison:
        """The comparison just after the guilty step, or else at the end."""
        return self.first_bad.evidence if self.first_bad else self.end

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
) -> Report:
    """Judge the end of every pass that changed something, and bisect inside the first bad one.

    `inputs` describes the arguments. A program that cannot be run here, or whose reference raises, is an
    `InspectorError` and not a verdict. The journal is left where it was. `on_point` is told each verdict on the given
    inputs as soon as it is known.
    """
    options = options or CheckOptions()
    with Judge(journal, arguments, settings, options.tolerance, progress) as judge:
        judge.on_judged = (lambda comparison: on_point(Point.of(comparison))) if on_point else None
        report = _check(judge, options, inputs, len(journal.steps) if options.end is None else options.end)
        return _hunt(judge, options, report) if options.hunt and not report.verdict.is_bad else report


def _check(judge: Judge, options: CheckOptions, inputs: str, end: int) -> Report:
    journal = judge.journal
    changing = [number for number, step in enumerate(journal.steps[:end], 1) if step.status is not Status.SKIPPED]
    ends = sorted({min(run.end, end) for run in journal.passes if run.start < min(run.end, end)})
    positions = changing if options.scan else ends
    judge.expected_work = 1 if options.final else len(positions)
    blame = None
    if not options.final or options.scan or judge.at(end).verdict.is_bad:
        judge.expected_work = len(positions)
        good = 0
        for position in positions:
            if judge.at(position).verdict.is_bad and blame is None:
                blame = _blame(judge, good, position)
            good = position
    last = judge.at(end)
    points = [Point.of(comparison) for at, comparison in sorted(judge.judged.items()) if at or not end]
    coverage = Coverage.of(judge, inputs)
    return Report(max(point.verdict for point in points), blame, last, points, coverage, inputs, judge.arguments)


def _blame(judge: Judge, good: int, bad: int) -> Blame:
    """Bisect. It ends on two neighbours that were both judged, so the step before the blamed one is known good."""
    judge.expected_work += (bad - good).bit_length()
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if judge.at(middle).verdict.is_bad else (middle, bad)
    journal, stage = judge.journal, judge.journal.stage_of(bad)
    run, origins = journal.passes[stage], origins_of_step(journal, bad)
    place = modules_of(origins), source_of(origins)
    return Blame(stage, run.name, bad, judge.at(bad), journal.step(bad).rule, run.phase, *place)


def _hunt(given: Judge, options: CheckOptions, report: Report) -> Report:
    journal, coverage = given.journal, report.coverage
    # Quantization is calibrated on the given inputs, and promises nothing for others.
    end = min([report.end.position, *(run.start for run in given.quantizing_passes)])
    if end < report.end.position:
        coverage.left_out.append(f"awkward inputs after step {end:,}, where quantization begins")
    journal.seek(0)
    for name, arguments in awkward_inputs(journal.program, given.arguments):
        judge = Judge(journal, arguments, given.settings, given.tolerance, given.progress)
        judge.blocks = given.blocks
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
    return replace(report, coverage=replace(coverage, unrun=given.blocks.unrun()))
