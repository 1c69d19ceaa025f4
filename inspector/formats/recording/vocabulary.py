"""The only classes that a recording can name, and a check that their fields hold what they should."""

import dataclasses
import types
import typing
from collections.abc import Mapping
from functools import cache
from typing import Any

from inspector.ir import edits
from inspector.ir.device import Device
from inspector.ir.graph import Origin, SourceLocation
from inspector.ir.journal import PassRun, Refusal, Step, TensorChange
from inspector.ir.program import ClassDefinition
from inspector.ir.tensor import PerChannel, PerTensor, Tensor
from inspector.ir.values import EnumMember, Missing
from inspector.runtime.running import RunSettings

MANIFEST = "recording.json"
CONTENTS = "contents.json"

_EDITS = [kind for kind in vars(edits).values() if isinstance(kind, type) and issubclass(kind, edits.Edit)]
RECORDS: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *_EDITS,
        *(edits.ValueSpec, edits.BlockSpec, Origin, SourceLocation, ClassDefinition),
        *(Step, PassRun, Refusal, TensorChange, RunSettings),
        *(Tensor, PerTensor, PerChannel, Device, EnumMember, Missing),
    )
    if dataclasses.is_dataclass(kind) or issubclass(kind, tuple)
}
"""Each is saved as its name and its fields in order. A field that is added goes last and has a default."""


@cache
def fields_of(kind: type) -> dict[str, Any]:
    """The names of the fields, in order, with their annotations."""
    return typing.get_type_hints(kind)


def build(kind: type, values: list[Any]) -> Any:
    for (name, annotation), value in zip(fields_of(kind).items(), values, strict=False):
        if not conforms(value, annotation):
            raise ValueError(f"the {name} of a {kind.__name__} cannot be a {type(value).__name__}")
    return kind(*values)


def conforms(value: Any, annotation: Any) -> bool:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is Any:
        return True
    if origin is None:
        return isinstance(value, int | float if annotation is float else annotation)
    if origin is typing.Literal:
        return value in parts
    if origin in (types.UnionType, typing.Union):
        return any(conforms(value, part) for part in parts)
    if not isinstance(origin, type) or not isinstance(value, origin):
        return not isinstance(origin, type)
    if origin is tuple and parts[-1] is not ...:
        return len(value) == len(parts) and all(map(conforms, value, parts))  # type: ignore[arg-type, call-overload]
    if isinstance(value, Mapping):
        return all(conforms(key, parts[0]) and conforms(item, parts[1]) for key, item in value.items())
    return not isinstance(value, tuple | list | frozenset) or all(conforms(item, parts[0]) for item in value)
