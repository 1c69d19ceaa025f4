"""TorchScript's types, from PyTorch and to it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import _C

from inspector.bridge.values import DTYPES, TORCH_DTYPES
from inspector.errors import InspectorError
from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.types import Type

_PRIMITIVES = {
    "IntType": types.INT,
    "FloatType": types.FLOAT,
    "BoolType": types.BOOL,
    "ComplexType": types.COMPLEX,
    "NumberType": types.SCALAR,
    "StringType": types.STR,
    "NoneType": types.NONE,
    "DeviceObjType": types.DEVICE,
    "AnyType": types.ANY,
}
_KINDS: dict[Type, str] = {type_: kind for kind, type_ in _PRIMITIVES.items()} | {types.GENERATOR: "_GeneratorType"}
_OURS: dict[str, Type] = _PRIMITIVES | {"FunctionType": types.FUNCTION, "GeneratorType": types.GENERATOR}
_OURS |= dict.fromkeys(("SymIntType", "ScalarTypeType", "LayoutType", "MemoryFormatType", "QSchemeType"), types.INT)


def our_type(type_: Any) -> Type:
    """Strides are left out: PyTorch's passes do not keep them true."""
    kind = type_.kind()
    if kind in _OURS:
        return _OURS[kind]
    if kind == "TensorType":
        sizes, device = type_.varyingSizes(), type_.device()
        sizes = None if sizes is None else tuple(sizes)
        return types.TensorType(DTYPES.get(type_.dtype()), sizes, device and Device.parse(str(device)))
    if kind in ("ClassType", "InterfaceType"):
        return types.ClassType(type_.annotation_str)
    if kind == "EnumType":
        return types.EnumType(type_.annotation_str)
    inner = [our_type(part) for part in type_.containedTypes()]
    match kind:
        case "ListType":
            return types.ListType(*inner)
        case "DictType":
            return types.DictType(*inner)
        case "TupleType":
            return types.TupleType(tuple(inner))
        case "OptionalType" | "UnionType":
            return types.union([*inner, *[types.NONE] * (kind == "OptionalType")])
        case "FutureType" | "AwaitType":  # A fork runs at once, so a future is its result.
            return inner[0]
    return types.ANY


def their_type(type_: Type, class_named: Callable[[str], Any]) -> Any:
    if type_ in _KINDS:
        return getattr(_C, _KINDS[type_]).get()
    inner = [their_type(part, class_named) for part in types.parts(type_)]
    match type_:
        case types.TensorType(dtype, sizes, device):
            tensor = _C.TensorType.get()
            tensor = tensor if dtype is None else tensor.with_dtype(TORCH_DTYPES[dtype])
            tensor = tensor if sizes is None else tensor.with_sizes(sizes)
            return tensor if device is None else tensor.with_device(torch.device(str(device)))
        case types.ClassType(name):
            return class_named(name)
        case types.ListType():
            return _C.ListType(*inner)
        case types.DictType():
            return _C.DictType(*inner)
        case types.TupleType():
            return _C.TupleType(inner)
        case types.UnionType((_, types.NONE)):
            return _C.OptionalType(inner[0])
        case types.UnionType():
            return _C.UnionType(inner)
    raise InspectorError(f"PyTorch cannot be given a value of the type {type_}")
