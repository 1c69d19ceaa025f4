"""All that a lesson can ask of the engine. Each docstring is the fact's line in the manual."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from inspector.analysis import overlap as overlaps
from inspector.analysis.audit import Observed, Severity
from inspector.analysis.memory_map import MemoryMap, memory_map
from inspector.debug.check import Blame
from inspector.debug.numerics.measures import numbers
from inspector.debug.values.layer_noise import layer_noise
from inspector.debug.verdicts import Comparison
from inspector.errors import InspectorError
from inspector.ir.graph import NOT_CONSTANT, Node, Site, Value
from inspector.ir.journal import Status
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor, format_sizes
from inspector.ir.types import TensorType
from inspector.passes.folding.modules import instances
from inspector.runtime.running import run
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.engine.checking import check
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.keep_float import keep_float
from inspector.workspace.engine.sites import every_site
from inspector.workspace.jobs.checking import compare_at
from inspector.workspace.jobs.fuzzing import FIRST_PLAN, fuzz
from inspector.workspace.lessons.references import find, is_operator, refusals_of, steps_of
from inspector.workspace.overlays.divergence import list_values

Fact = bool | int | float | str
FACTS: dict[str, Callable[..., Fact]] = {}


@dataclass(frozen=True)
class Moment:
    """A position on the timeline. A scene often asks several facts of one run, so those are kept."""

    work: Investigation
    position: int

    @property
    def program(self) -> Program:
        self.work.seek(self.position)
        return self.work.program

    @property
    def look(self) -> Look:
        return Look.at(self.work, self.position)

    def own(self, reference: str) -> tuple[Site, Value]:
        calls, _, value = find(self.program, reference)
        if value is None:
            raise InspectorError(f"{reference} has no result")
        return (*calls, value.id), value

    def analysed(self, reference: str) -> Value:
        return self.look.survey.flat.values[self.own(reference)[0]]

    def observed(self, reference: str) -> Observed:
        value, audit = self.analysed(reference), self.look.audit
        if audit is None or value not in audit.observed:
            raise InspectorError(str(self.look.run_failure or f"the run made no tensor {reference}"))
        return audit.observed[value]

    @cached_property
    def comparison(self) -> Comparison:
        return compare_at(self.work, lambda _: None, self.position).comparison

    @cached_property
    def blame(self) -> Blame | None:
        return check(self.work).report.first_bad

    @cached_property
    def plan(self) -> MemoryMap:
        return memory_map(self.program, self.work.inputs().values, self.work.request.settings)


def fact(function: Callable[..., Fact]) -> Callable[..., Fact]:
    FACTS[function.__name__] = function
    return function


@fact
def count(at: Moment, operator: str) -> int:
    """How many nodes have this operator, counted once for each call that leads to them."""
    return sum(is_operator(node, operator) for _, node, _ in every_site(at.program))


@fact
def uses(at: Moment, value: str) -> int:
    """How many times it is an input of a node or a result of a block."""
    return len(at.own(value)[1].uses)


@fact
def producer(at: Moment, value: str) -> str:
    """The operator that makes it, without its namespace. It is `Param` for a parameter."""
    return at.own(value)[1].node.kind.rpartition("::")[2]


@fact
def depth(at: Moment, node: str) -> int:
    """How many branches and loops are around it in its function."""
    return len(list(find(at.program, node).node.ancestors())) - 1


@fact
def constant(at: Moment, value: str) -> Fact:
    """The value of a constant number or flag."""
    held = at.own(value)[1].constant
    if held is NOT_CONSTANT or not isinstance(held, Fact):
        raise InspectorError(f"{value} is not a constant number")
    return held


@fact
def modules(at: Moment, suffix: str) -> int:
    """How many modules have a class whose name ends in this."""
    return sum(len(objects) for name, objects in instances(at.program).items() if name.endswith(suffix))


@fact
def classes(at: Moment, suffix: str) -> int:
    """How many classes those modules have among them."""
    return sum(name.endswith(suffix) for name in instances(at.program))


@fact
def device(at: Moment, value: str) -> str:
    """What the analysis says: `cpu`, `cpu or cuda`, `unknown`, or `conflict`."""
    where = at.look.survey.devices.of(at.analysed(value))
    return "conflict" if "conflict" in where.certainty.value else str(where)


@fact
def typed_device(at: Moment, value: str) -> str:
    """The device in its type, as `propagate-device` wrote it, or `unknown`."""
    declared = at.own(value)[1].type
    return str(declared.device) if isinstance(declared, TensorType) and declared.device else "unknown"


@fact
def may_alias(at: Moment, a: str, b: str) -> bool:
    """Whether the analysis allows that they share a storage."""
    return at.look.survey.aliases.may_alias(at.analysed(a), at.analysed(b))


@fact
def must_alias(at: Moment, a: str, b: str) -> bool:
    """Whether it is certain that they do."""
    return at.look.survey.aliases.must_alias(at.analysed(a), at.analysed(b))


@fact
def alive(at: Moment, node: str) -> bool:
    """Whether anything needs it."""
    survey = at.look.survey
    found = survey.flat.nodes.get(find(at.program, node).site)
    if found is None:
        raise InspectorError(f"{node} is a call; ask about a node inside it")
    return survey.liveness.is_live(found)


@fact
def shape(at: Moment, value: str) -> str:
    """Its sizes in a run, such as `4x3`."""
    return format_sizes(at.observed(value).footprint.sizes)


@fact
def dtype(at: Moment, value: str) -> str:
    """Its dtype in a run."""
    return str(at.observed(value).type.dtype)


@fact
def real_device(at: Moment, value: str) -> str:
    """Its simulated device in a run, the last time that it was made."""
    return str(at.observed(value).type.device)


@fact
def largest(at: Moment, value: str) -> float:
    """Its largest magnitude in a run."""
    wanted, seen = at.analysed(value), []

    def watch(site: Site, node: Node, arguments: Any, results: Any) -> None:
        if node is wanted.node and isinstance(held := results[wanted.position], Tensor):
            seen.append(float(np.abs(numbers(held)).max(initial=0)))

    run(at.look.survey.flat.program, at.work.inputs().values, at.work.request.settings, [watch])
    if not seen:
        raise InspectorError(f"the run made no tensor {value}")
    return seen[-1]


@fact
def overlap(at: Moment, a: str, b: str) -> str:
    """PyTorch's overlap status in a run: `no`, `partial`, `full` or `too hard`."""
    return str(overlaps.overlap_status(at.observed(a).footprint, at.observed(b).footprint)[0])


@fact
def shares_memory(at: Moment, a: str, b: str) -> bool:
    """Whether any byte belongs to both in a run."""
    return overlaps.shares_memory(at.observed(a).footprint, at.observed(b).footprint) is not False


@fact
def problems(at: Moment) -> int:
    """How many errors the Problems panel lists after a run."""
    look = at.look
    errors = look.audit and [each for each in look.survey.findings() if each.severity is Severity.ERROR]
    return len(errors or ()) or int(look.run_failure is not None)


@fact
def peak(at: Moment) -> int:
    """The bytes of the memory plan's buffer."""
    return at.plan.peak


@fact
def without_reuse(at: Moment) -> int:
    """The bytes that the planned results would take with a place each."""
    return at.plan.without_reuse


@fact
def violations(at: Moment) -> int:
    """How many clashes a run finds in the memory plan."""
    return len(at.plan.violations)


@fact
def step(at: Moment) -> int:
    """The number of the step."""
    return at.position


@fact
def steps(at: Moment, pass_name: str) -> int:
    """How many rewrites the pass makes in the whole pipeline."""
    journal = at.work.journal
    return sum(journal.step(number).status is Status.APPLIED for number in steps_of(journal, pass_name))


@fact
def declined(at: Moment, pass_name: str) -> int:
    """How many candidates it declines."""
    return len(refusals_of(at.work.journal, pass_name))


@fact
def fault(at: Moment, name: str) -> bool:
    """Whether this known compiler bug is switched on."""
    return name in at.work.request.faults


@fact
def verdict(at: Moment) -> str:
    """Against the program as loaded: `same`, `lossy`, `different` or `broken`."""
    return str(at.comparison.verdict)


@fact
def error(at: Moment) -> float:
    """The largest difference from the program as loaded, in any result."""
    return at.comparison.max_error


@fact
def snr(at: Moment) -> float:
    """The worst result's ratio of signal to that noise, in decibels."""
    return at.comparison.snr


@fact
def noisiest_layer(at: Moment) -> str:
    """The module that adds the most noise of its own, which the Values panel lists first."""
    rows = layer_noise(list_values(at.work, lambda _: None, at.position).rows)
    return next((row.layer for row in rows if row.layer), "none")


@fact
def float_layers(at: Moment, decibels: str) -> int:
    """The fewest layers to keep in float for the whole pipeline to reach this ratio."""
    if not decibels.isdecimal():
        raise InspectorError(f"{decibels!r} is not a whole number of decibels")
    return len(keep_float(at.work, int(decibels)).layers)


@fact
def blamed_pass(at: Moment) -> str:
    """The pass of the first bad step, or `none`."""
    return blame.pass_name if (blame := at.blame) else "none"


@fact
def blamed_step(at: Moment) -> int:
    """The number of the first bad step, or 0."""
    return blame.step if (blame := at.blame) else 0


@fact
def fuzzed_failures(at: Moment, pass_name: str) -> int:
    """How many distinct failures of this pass Run › Fuzz the passes finds."""
    with TemporaryDirectory() as folder:
        summary = fuzz(at.work, lambda report: None, replace(FIRST_PLAN, folder=Path(folder)))
    return sum(finding.failure.pass_name == pass_name for finding in summary.findings)
