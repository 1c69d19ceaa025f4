"""The job behind the Memory panel, and swapping one planning policy for another in a list of passes."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from inspector.errors import InspectorError
from inspector.ir.program import Program
from inspector.passes.notation import PassCall, Stages, map_calls, spell
from inspector.passes.table import BUILT_IN
from inspector.runtime.planned import plan_of
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Report

if TYPE_CHECKING:
    from inspector.analysis.memory_map import MemoryMap

POLICIES = {"plan-memory": "Policy: largest first", "plan-memory-pytorch": "Policy: PyTorch's"}
_PIPELINES = {"plan-memory": "static-runtime", "plan-memory-pytorch": "static-runtime-pytorch"}


class Plan(NamedTuple):
    map: MemoryMap
    was_run: bool
    own_peak: int | None = None
    """For a plan that none of our passes made: what ours needs for the same tensors."""


def map_memory(work: Investigation, report: Report, position: int, with_run: bool) -> Plan:
    from inspector.analysis.memory_map import MemoryMap, memory_map

    work.seek(position)
    if not plan_of(work.program):
        return Plan(MemoryMap((), (), 0, 0, 0, ()), with_run)
    is_ours = any(run.name in POLICIES for run in work.journal.passes)
    own_peak = None if is_ours else _own_peak(work.program)
    try:
        arguments = work.inputs().values if with_run else None
    except InspectorError as error:
        return Plan(replace(memory_map(work.program), stopped=str(error)), with_run, own_peak)
    return Plan(memory_map(work.program, arguments, work.request.settings), with_run, own_peak)


def _own_peak(program: Program) -> int:
    from inspector.analysis.aliases import Aliases
    from inspector.analysis.lifetimes import Lifetimes
    from inspector.passes.planning.policies import Need, by_size

    lifetimes = Lifetimes(Aliases(program))
    needs = [Need(lifetimes.of(value), slot.size) for value, slot in plan_of(program).items()]
    return max(place.offset + need.size for place, need in zip(by_size(needs), needs, strict=True))


def policy_of(stages: Stages) -> str | None:
    """The name in `POLICIES` of the last pass that plans."""
    planners = [call for call in BUILT_IN.passes_in(stages) if call.name in POLICIES]
    if planners and (policy := planners[-1].options.get("policy")):
        return "plan-memory-pytorch" if policy == ("pytorch",) else "plan-memory"
    return planners[-1].name if planners else None


def with_policy(stages: Stages, policy: str) -> tuple[str, ...]:
    """Passes that do not plan get the policy at their end."""

    def swapped(call: PassCall) -> PassCall:
        name = policy if call.name in POLICIES else _PIPELINES[policy] if call.name in _PIPELINES.values() else None
        options = {option: words for option, words in call.options.items() if option != "policy"}
        return replace(call, name=name, options=options) if name else call

    if policy_of(stages):
        return spell(map_calls(stages, swapped))
    return (_PIPELINES[policy],) if stages == (PassCall("freeze"),) else (*spell(stages), policy)
