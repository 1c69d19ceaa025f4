"""What a back end really computed, in the terms in which our own runs are observed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from inspector.debug.numerics.measures import describe, identical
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


def as_seen_in_pytorch(found: Comparison) -> Comparison:
    """The verdict on a real run that agrees with eager PyTorch, whatever our own run of the reference gives."""
    if not found.verdict.is_bad:
        return found
    pairs = [replace(pair, verdict=Verdict.SAME, reason="") for pair in found.pairs]
    reason = f"the compiled result agrees with eager PyTorch, and is up to {found.max_error:.3g} from our kernels'"
    return replace(found, verdict=Verdict.SAME, reason=reason, pairs=pairs)


def is_overruled(journal: Journal, position: int, end: int, at: Callable[[int], Comparison]) -> bool:
    """Whether a bad graph in a compilation is made good by what comes after it.

    A compiler's graphs need not run between two of its passes, and some mean more to its code generator than to our
    kernels. A rewrite that is wrong where it is made still counts, unless its error is gone or never shows.
    """
    if journal.passes[-1].phase != "codegen" or journal.step(position).real:
        return False
    found = at(position)
    for run in journal.passes[journal.stage_of(position) :]:
        steps = journal.steps[max(run.start, position) : run.end]
        if run.end > end or any(step.redraws or (step.real and step.real.unrepeatable) for step in steps):
            break
        later = at(run.end)
        is_gone = not found.fault or found.snr < later.snr - _GONE or found.snr > _NO_EFFECT
        if later.is_judged and not later.verdict.is_bad and is_gone:
            return True
    return False
