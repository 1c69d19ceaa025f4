"""Known kinds of compiler bug that can be switched on. Each stands in for one piece of a sound pass's logic."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from inspector.analysis import effects
from inspector.analysis.dataflow import Facts
from inspector.ir.program import Program
from inspector.ir.schema import Schema
from inspector.ir.values import Object
from inspector.passes.folding import modules
from inspector.passes.propagate_device import has_settled


@dataclass(frozen=True)
class Fault:
    summary: str
    sound: Callable[..., Any]
    mistake: Callable[..., Any]


_UNANNOTATED = frozenset(
    f"aten::{name}"
    for name in ("flatten", "reshape", "reshape_as", "view_as", "expand_as", "contiguous", "detach", "pin_memory")
)


def _schema_without_alias(schema: Schema) -> Schema:
    if schema.name not in _UNANNOTATED:
        return effects.true_schema(schema)
    return replace(schema, results=tuple(replace(result, alias=None) for result in schema.results))


def _convolutions_by_suffix(program: Program) -> dict[str, list[Object]]:
    """The class is extended for the first instance that is met, and the next finds the attribute already there."""
    lookalikes = {name: objects[:1] for name, objects in modules.instances(program).items() if name.endswith("Conv2d")}
    return lookalikes | modules.float_convolutions(program)


def _one_sweep_is_enough(before: Facts, after: Facts) -> bool:
    return True


FAULTS = {
    "single-loop-sweep": Fault(
        "propagate-device visits a loop body once, and not until it is stable.", has_settled, _one_sweep_is_enough
    ),
    "conv-suffix-match": Fault(
        "fold-conv-bn takes any class whose name ends in Conv2d for a float convolution, and adds a bias to it.",
        modules.float_convolutions,
        _convolutions_by_suffix,
    ),
    "missing-alias-annotations": Fault(
        "Some views lose their (a), so dce removes writes through them.", effects.true_schema, _schema_without_alias
    ),
}
