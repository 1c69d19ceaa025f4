"""Known kinds of compiler bug that can be switched on. Each stands in for one piece of a sound pass's logic."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from inspector.analysis import effects
from inspector.ir.schema import Schema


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


FAULTS = {
    "missing-alias-annotations": Fault(
        "Some views lose their (a), so dce removes writes through them.", effects.true_schema, _schema_without_alias
    ),
}
