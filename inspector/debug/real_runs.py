"""What a back end really computed, in the terms in which our own runs are observed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from inspector.debug.numerics.measures import describe, identical, is_inexact
from inspector.debug.observing import Observation, observe
from inspector.debug.verdicts import Comparison, Verdict
from inspector.ir.journal import Journal, RealRun
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, walk
from inspector.runtime.running import Call, Run, RunSettings

_GONE, _NO_EFFECT = 20.0, 120.0
"""In decibels: by how much an error must shrink, and the ratio above which the results are as good as the same."""


def real_observation(
    real: RealRun, program: Program, arguments: Sequence[Any], settings: RunSettings, reference: Observation
) -> Observation | None:
    """None unless the real run was made on these arguments, and in one call. `program` is the reference's."""
    if real.why_not or settings.calls != 1 or not identical(list(real.arguments), list(arguments)):
        return None

    def replay(_: Any, __: Any, ___: Any, ____: Any, after_call: Callable[[Call, Object | None], None]) -> Run:
        after_call(Call(real.results, real.arguments_after), _module_after(program.root, dict(real.attributes_after)))
        return Run([], None, [])

    held = {path for path, _ in real.attributes_after}
    seen = observe(program, arguments, settings, attributes=_compared(reference, program, real) & held, runner=replay)
    for place, value in seen.values.items():
        expected = reference.values.get(place)
        if (place.kind, place.path) in real.unrepeatable and describe(expected) == describe(value):
            seen.values[place] = expected
    seen.messages = reference.messages
    return seen


def _compared(reference: Observation, program: Program, real: RealRun) -> set[str]:
    """The attributes that either run changed."""
    before = dict(walk(program.root))
    return reference.attributes | {path for path, now in real.attributes_after if not identical(before.get(path), now)}


def _module_after(root: Object | None, tensors: dict[str, Tensor], path: str = "") -> Object | None:
    if root is None:
        return None
    slots = {}
    for name, held in root.slots.items():
        inner = f"{path}.{name}" if path else name
        is_module = isinstance(held, Object) and not held.is_native
        slots[name] = _module_after(held, tensors, inner) if is_module else tensors.get(inner, held)
    return Object(root.class_name, slots, root.id)


def of_real_run(found: Comparison, real: RealRun, is_vouched_for: bool) -> Comparison:
    """The verdict with what only PyTorch saw: that the run agrees with eager, or that it drew random numbers."""
    if found.verdict.is_bad and is_vouched_for:
        pairs = [replace(pair, verdict=Verdict.SAME, reason="") for pair in found.pairs]
        reason = f"the compiled result agrees with eager PyTorch, and is up to {found.max_error:.3g} from our kernels'"
        return replace(found, verdict=Verdict.SAME, reason=reason, pairs=pairs)
    drawn = [pair.name for pair in found.pairs if (pair.place.kind, pair.place.path) in real.unrepeatable]
    if found.verdict.is_bad or not drawn:
        return found
    names = drawn[0] + (f" and {len(drawn) - 1:,} more" if drawn[1:] else "")
    remark = f"the compiled code draws its own random numbers, so of {names} only the type was compared"
    return replace(found, reason=remark if len(drawn) == len(found.pairs) else f"{found.reason}; {remark}")


def is_overruled(journal: Journal, position: int, end: int, at: Callable[[int], Comparison]) -> bool:
    """Whether a bad graph in a compilation is shown, by what comes after it, to be no mistake.

    Inductor's graphs need not run between two passes, some of its own passes finish what an earlier one began, and
    some graphs mean more to its code generator than to our kernels. An error that is merely hidden still counts.
    """
    if journal.passes[-1].phase != "codegen" or journal.step(position).real:
        return False
    found = at(position)
    is_pytorchs = not _is_users_doing(journal, position, at)
    for run in journal.passes[journal.stage_of(position) :]:
        steps = journal.steps[max(run.start, position) : run.end]
        if run.end > end or any(step.redraws or (step.real and step.real.unrepeatable) for step in steps):
            break
        if steps and (later := at(run.end)).is_judged and not later.verdict.is_bad:
            if steps[-1].real:
                return _is_gone(found, later) or (is_pytorchs and _has_no_effect(found))
            return is_pytorchs or found.verdict is Verdict.BROKEN
    return False


def _is_users_doing(journal: Journal, position: int, at: Callable[[int], Comparison]) -> bool:
    """Whether a good graph was made bad by a pass that holds code from outside PyTorch."""
    start = journal.passes[journal.stage_of(position)].start
    files = (step.rule_source.file for step in journal.steps[start:position] if step.rule_source)
    return any("torch" not in PureWindowsPath(file).parts for file in files) and not at(start).verdict.is_bad


def _has_no_effect(found: Comparison) -> bool:
    """Labels and counts that come out the same say little, since most errors leave them so."""
    return found.snr > _NO_EFFECT and all(is_inexact(pair.eager) for pair in found.pairs)


def _is_gone(found: Comparison, real: Comparison) -> bool:
    """A real run has only results, so it speaks only against an error that shows in them."""
    shows = any(pair.verdict.is_bad for pair in found.pairs)
    return not found.fault or (shows and found.snr < real.snr - _GONE)
