"""What a back end really computed, in the terms in which our own runs are observed."""

from collections.abc import Callable, Sequence
from typing import Any

from inspector.debug.numerics.measures import describe, identical
from inspector.debug.observing import Observation, observe
from inspector.ir.journal import RealRun
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, walk
from inspector.runtime.running import Call, Run, RunSettings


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
