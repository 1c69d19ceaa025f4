"""The targets of FX nodes that are read by what they are, and not by tracing them.

A reader takes the builder, the node, and the symbols of its `args` and `kwargs`. It returns the symbol of the result,
or `NotImplemented` to have the call read as any other.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.amp.autocast_mode import _enter_autocast, _exit_autocast

from inspector.bridge.fx.examples import Autocast, is_static
from inspector.formats.export.building import Builder
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.types import TensorType

Reader = Callable[[Builder, Any, Sequence[Any], Mapping[str, Any]], Any]

_ON_NUMBERS = ("_operator", "math", "builtins", "torch", "torch.fx.experimental.sym_node")
_MODES = (_enter_autocast, _exit_autocast, torch._C._set_grad_enabled)


def is_skipped(node: Any) -> bool:
    """Modes are not operators, and the guards of an exported module say what the arguments' types do."""
    return node.target == "_guards_fn" if node.op == "call_module" else any(node.target is mode for mode in _MODES)


def autocast_after(node: Any, regions: Autocast) -> Autocast:
    """Dynamo enters and leaves a region with a node each."""
    if node.target is _enter_autocast:
        given = dict(enumerate(node.args))
        return (*regions, (given[0], given.get(1), given.get(2, True)))
    return regions[:-1] if node.target is _exit_autocast else regions


def reader_of(node: Any) -> Reader:
    target = node.target
    if node.op == "call_method" or isinstance(target, torch._ops.OpOverloadPacket):
        return _METHODS.get(getattr(target, "__name__", target).removeprefix("sym_"), _unknown)
    if node.op != "call_function":
        return _unknown
    if any(target is known for known in TARGETS):
        return TARGETS[target]
    return _arithmetic if getattr(target, "__module__", "") in _ON_NUMBERS else _unknown


def _unknown(*_: Any) -> Any:
    return NotImplemented


def _arithmetic(builder: Builder, node: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    if keywords or not any(isinstance(each, Value) for each in arguments):
        return NotImplemented
    name = node.target.__name__
    in_place = node.target.__module__ == "_operator" and name[0] == "i" and hasattr(operator, f"__{name[1:]}__")
    return builder.arithmetic(name[1:] if in_place else name.removeprefix("_sym_"), arguments) or NotImplemented


def _sum(builder: Builder, node: Any, arguments: Sequence[Any], _: Any) -> Any:
    total, *rest = arguments[0] if len(arguments) == 1 else arguments
    for term in rest:
        total = builder.arithmetic("add", [total, term])
    return total


def _product(builder: Builder, node: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    if keywords or isinstance(arguments[0], Value) or not any(isinstance(each, Value) for each in arguments[0]):
        return NotImplemented
    product = 1
    for factor in arguments[0]:
        product = builder.arithmetic("mul", [product, factor])  # type: ignore[assignment]
    return product or NotImplemented


def _item(builder: Builder, node: Any, arguments: Sequence[Any], _: Any) -> Any:
    whole, key = arguments
    if isinstance(whole, list | tuple | dict) and not isinstance(key, Value):
        return whole[key]
    if not isinstance(whole, Value) or isinstance(whole.type, TensorType) or isinstance(key, slice):
        return NotImplemented
    if isinstance(whole.type, types.TupleType) and type(key) is int:
        return builder.editor.insert("prim::TupleIndex", [whole, builder.value(key)], [whole.type.elements[key]]).output
    return builder.editor.insert("aten::__getitem__", [whole, builder.value(key)]).output


def _is_open(symbol: Any) -> bool:
    return isinstance(symbol, Value) and isinstance(symbol.type, TensorType) and not is_static(symbol.type)


def _size(builder: Builder, node: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """A fixed size is a constant, as it is to export."""
    tensor, *dimension = [*arguments, *keywords.values()]
    if not _is_open(tensor):
        return NotImplemented
    sizes = tensor.type.sizes
    if not dimension and sizes is not None:
        return tuple(_size(builder, node, [tensor, index], {}) for index in range(len(sizes)))
    is_axis = sizes is not None and type(dimension[0]) is int and -len(sizes) <= dimension[0] < len(sizes)
    if is_axis and sizes[dimension[0]] is not None:
        return sizes[dimension[0]]
    return builder.editor.insert("aten::size", [tensor, *map(builder.value, dimension)]).output


def _attribute(builder: Builder, node: Any, arguments: Sequence[Any], _: Any) -> Any:
    whole, name = arguments[:2]
    if isinstance(whole, tuple) and name in getattr(whole, "_fields", ()):
        return getattr(whole, name)
    return _size(builder, node, [whole], {}) if name == "shape" else NotImplemented


def _numel(builder: Builder, node: Any, arguments: Sequence[Any], _: Any) -> Any:
    return builder.editor.insert("aten::numel", arguments[:1]).output if _is_open(arguments[0]) else NotImplemented


def _contiguous(builder: Builder, node: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Python skips the operator if the example happens to be contiguous."""
    layout = keywords.get("memory_format", torch.contiguous_format)
    if len(arguments) > 1 or not isinstance(arguments[0], Value):
        return NotImplemented
    return builder.editor.insert("aten::contiguous", [arguments[0], builder.value(layout)]).output


_METHODS: dict[str, Reader] = {"size": _size, "numel": _numel, "nelement": _numel, "contiguous": _contiguous}

TARGETS: dict[Any, Reader] = {
    operator.getitem: _item,
    getattr: _attribute,
    math.prod: _product,
    torch.sym_sum: _sum,
}
