"""Our operators as those of `torch.ops`, and theirs as ours."""

from functools import cache
from typing import Any

import torch

from inspector.bridge.values import ENUMS
from inspector.errors import InspectorError
from inspector.formats.export.operators import kind_of
from inspector.ir.schema import Schema
from inspector.ir.schema_table import schema_named

_TAGS = frozenset({"pointwise", "inplace_view", "nondeterministic_seeded"})
_TAKE_NUMBERS = frozenset({"add", "sub", "mul", "div", "add_", "sub_", "mul_", "div_"})


def their_operator(schema: Schema, like_export: bool = False) -> Any:
    """None if this PyTorch lacks it. Export writes `add.Tensor(x, 1)` where TorchScript has `add.Scalar`."""
    namespace, _, name = schema.name.partition("::")
    overload = schema.overload or "default"
    if like_export and name in _TAKE_NUMBERS:
        overload = overload.replace("Scalar", "Tensor") if overload.startswith("Scalar") else overload
    return getattr(getattr(getattr(torch.ops, namespace), name, None), overload, None)


def their_argument(formal: Any, value: Any) -> Any:
    """A dtype, a layout or a memory format in place of its code."""
    members = ENUMS.get(str(formal.real_type).removeprefix("Optional[").removesuffix("]"), {})
    return members.get(value, value) if type(value) is int else value


def overload_of(target: Any) -> Any:
    """The `OpOverload` that a node's target is or wraps, as ExecuTorch's edge operators do; else None."""
    if isinstance(target, torch._ops.OpOverload):
        return target
    wrapped = getattr(target, "__dict__", {}).get("_op")
    return wrapped if isinstance(wrapped, torch._ops.OpOverload) else None


def our_schema(overload: Any) -> Schema | None:
    """The table's, or else the operator's own, as for a custom one. None if that has a type that we lack."""
    return _schema_of(overload_of(overload))


@cache
def _schema_of(overload: Any) -> Schema | None:
    theirs = overload._schema
    listed = schema_named(f"{kind_of(theirs.name)}.{theirs.overload_name or 'default'}")
    if listed and list(listed.positions) == [argument.name for argument in theirs.arguments]:
        return listed
    tags = sorted(_TAGS & {tag.name for tag in overload.tags})
    try:
        return schema_named(f"{theirs}\t{' '.join(tags)}")
    except InspectorError:
        return None
