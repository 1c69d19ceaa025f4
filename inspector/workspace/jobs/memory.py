"""The job behind the Memory panel, and swapping one planning policy for another in a list of passes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from inspector.analysis.memory_map import MemoryMap, memory_map
from inspector.errors import InspectorError
from inspector.runtime.planned import plan_of
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Report

POLICIES = {"plan-memory": "Policy: largest first", "plan-memory-pytorch": "Policy: PyTorch's"}
_PIPELINES = {"plan-memory": "static-runtime", "plan-memory-pytorch": "static-runtime-pytorch"}
_POLICY_OF = {name: policy for policy, pipeline in _PIPELINES.items() for name in (policy, pipeline)}


class Plan(NamedTuple):
    map: MemoryMap
    was_run: bool


def map_memory(work: Investigation, report: Report, position: int, with_run: bool) -> Plan:
    work.seek(position)
    if not plan_of(work.program):
        return Plan(MemoryMap((), (), 0, 0, 0, ()), with_run)
    try:
        arguments = work.inputs().values if with_run else None
    except InspectorError as error:
        return Plan(replace(memory_map(work.program), stopped=str(error)), with_run)
    return Plan(memory_map(work.program, arguments, work.request.settings), with_run)


def policy_of(passes: Sequence[str]) -> str | None:
    return next((_POLICY_OF[name] for name in reversed(passes) if name in _POLICY_OF), None)


def with_policy(passes: Sequence[str], policy: str) -> tuple[str, ...]:
    """Passes that do not plan get the policy at their end."""
    if policy_of(passes):
        return tuple(
            policy if name in POLICIES else _PIPELINES[policy] if name in _POLICY_OF else name for name in passes
        )
    return (_PIPELINES[policy],) if tuple(passes) == ("freeze",) else (*passes, policy)
