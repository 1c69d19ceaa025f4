"""Seeded values for the inputs of a printed graph, among which are its weights."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inspector.formats.printed.annotations import Annotation
from inspector.formats.random_inputs import Generator
from inspector.ir import types
from inspector.ir.device import CPU
from inspector.ir.families import Family, family_of
from inspector.ir.graph import Value
from inspector.ir.sizes import Size, evaluate, symbols_of
from inspector.ir.tensor import Storage, Tensor
from inspector.ir.types import TensorType

_SYMBOL_VALUE = 16
_MOST_ELEMENTS = 1 << 28
_NEEDS_POSITIVE = ("aten::sqrt", "aten::rsqrt", "aten::log")
_KEEPS_SIGN = ("aten::add", "prims::convert_element_type", "aten::unsqueeze", "aten::view", "aten::reshape")
_REARRANGES = ("aten::permute", "aten::t", "aten::transpose", "prims::convert_element_type")


def samples_for(arguments: Sequence[Value], annotations: Sequence[Annotation]) -> list[Any] | None:
    """None if a type is not printed, or if the tensors are too large to be made before anyone asks for them."""
    symbols = _symbol_values(annotations)
    shapes = [_evaluated(each.type.shape, symbols) if isinstance(each.type, TensorType) else [] for each in annotations]
    if None in shapes or sum(math.prod(shape or ()) for shape in shapes) > _MOST_ELEMENTS:
        return None
    generator, samples = Generator(0, {}), list[Any]()
    for argument, annotation, shape in zip(arguments, annotations, shapes, strict=True):
        if not isinstance(annotation.type, TensorType):
            size = None if annotation.size is None else evaluate(annotation.size, symbols)
            samples.append(0.5 if annotation.type == types.FLOAT else _SYMBOL_VALUE if size is None else size)
            continue
        tensor = generator.argument(argument, TensorType(annotation.type.dtype, tuple(shape or ())), TensorType(), None)
        values = _fitting(tensor.to_numpy(), argument) if tensor.dtype.is_floating else tensor.array
        samples.append(_laid_out(tensor, values, _evaluated(annotation.strides, symbols), annotation.type))
    return samples


def _symbol_values(annotations: Sequence[Annotation]) -> dict[str, int]:
    """A symbol that is only a stride gets what the contiguous stride would be."""
    tensors = [(each.type.shape or (), each.strides or ()) for each in annotations if isinstance(each.type, TensorType)]
    values = {symbol.name: _SYMBOL_VALUE for shape, _ in tensors for symbol in symbols_of(shape)}
    for shape, strides in tensors:
        for axis, stride in enumerate(strides):
            for symbol in symbols_of([stride]):
                values.setdefault(symbol.name, math.prod(_evaluated(shape[axis + 1 :], values) or ()))
    return {symbol.name: _SYMBOL_VALUE for symbol in symbols_of(each.size for each in annotations)} | values


def _evaluated(sizes: Sequence[Size | None] | None, symbols: Mapping[str, int]) -> list[int] | None:
    numbers = [None if size is None else evaluate(size, symbols) for size in sizes or ()]
    known = [number for number in numbers if number is not None and number >= 0]
    return known if sizes is not None and len(known) == len(numbers) else None


def _fitting(values: Any, argument: Value) -> Any:
    """A negative variance, or weights that overflow, would fill both sides with NaN and so hide every difference."""
    for user, position in _uses_through(argument, _KEEPS_SIGN):
        is_variance = user.has_argument("running_var") and user.position_of("running_var") == position
        if is_variance or user.kind in _NEEDS_POSITIVE:
            return np.abs(values) + 0.5
    for user, position in _uses_through(argument, _REARRANGES):
        if position and values.ndim > 1 and family_of(user.kind) in (Family.CONVOLUTION, Family.PRODUCT):
            return values / math.sqrt(max(math.prod(values.shape[1:]), 1))
    return values


def _uses_through(value: Value, kinds: Sequence[str], depth: int = 3) -> list[Any]:
    found = list(value.uses)
    for user in value.users if depth else ():
        has_one_tensor = sum(isinstance(operand.type, TensorType) for operand in user.inputs) == 1
        if user.kind in kinds and has_one_tensor:
            found += _uses_through(user.outputs[0], kinds, depth - 1)
    return found


def _laid_out(tensor: Tensor, values: Any, strides: list[int] | None, type_: TensorType) -> Tensor:
    """Views in the graph may need the printed strides."""
    is_usable = strides is not None and len(strides) == tensor.rank and tensor.numel
    reach = 1 + sum((size - 1) * stride for size, stride in zip(tensor.sizes, strides or (), strict=False))
    if not is_usable or reach > 16 * tensor.numel + 1024:
        strides, reach = list(tensor.strides), tensor.numel
    storage = Storage(np.zeros(reach * tensor.dtype.itemsize, np.uint8))
    made = Tensor(storage, 0, tensor.sizes, tuple(strides or ()), tensor.dtype, type_.device or CPU)
    made.writable()[...] = values
    return made
