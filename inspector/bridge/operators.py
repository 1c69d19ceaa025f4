"""Our operators as those of `torch.ops`."""

from typing import Any

import torch

from inspector.bridge.values import ENUMS
from inspector.ir.schema import Schema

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
