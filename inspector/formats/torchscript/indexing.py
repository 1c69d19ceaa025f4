"""Subscripts: reading them and assigning to them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from types import EllipsisType

from inspector.formats.torchscript import objects, syntax
from inspector.formats.torchscript.frame import Frame
from inspector.formats.torchscript.matching import unify
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.graph import NOT_CONSTANT, Value

_OPTIONAL_TENSOR = types.optional(types.TENSOR)
Bounds = tuple[Value, Value, Value]
Index = Value | Bounds | EllipsisType


@dataclass(frozen=True)
class Place:
    """A subscript with its parts computed, so that `x[i] += 1` computes them once.

    For a tensor, `container` is the view that ints and slices pick, and `key` the list of tensor indices, if any.
    """

    container: Value
    key: Value | Bounds | None

    @property
    def is_view(self) -> bool:
        return self.key is None


def place(frame: Frame, node: ast.Subscript) -> Place:
    container = frame.value(node.value)
    if container.type == types.TENSOR:
        return _tensor_place(frame, container, [_index(frame, item) for item in syntax.elements(node.slice)])
    return Place(
        container, _bounds(frame, node.slice) if isinstance(node.slice, ast.Slice) else frame.value(node.slice)
    )


def read(frame: Frame, at: Place) -> Value:
    container, key = at.container, at.key
    if key is None:
        return container
    if isinstance(container.type, types.TupleType):
        return _from_tuple(frame, container, key)
    if isinstance(key, tuple):
        return frame.operator("aten::slice", container, *key)
    if container.type == types.TENSOR:
        return frame.operator("aten::index", container, key)
    if (owner := frame.class_of(container.type)) and owner.kind == "module" and "__getitem__" not in owner.methods:
        return objects.submodule_at(frame, container, key)
    special = objects.special_method(frame, "__getitem__", [container, key])
    found = special or frame.try_operator("aten::__getitem__", [container, key])
    return found or frame.fail(f"a {container.type} cannot be indexed with a {key.type}")


def write(frame: Frame, at: Place, value: Value) -> None:
    container, key = at.container, at.key
    if container.type == types.TENSOR:
        if value.type != types.TENSOR:
            dtype, device = frame.operator("prim::dtype", container), frame.operator("prim::device", container)
            value = frame.operator("aten::tensor", value, dtype=dtype, device=device)
        if key is None:
            frame.operator("aten::copy_", container, value)
        else:
            frame.operator("aten::index_put_", container, key, value)
    elif not isinstance(key, Value) or isinstance(container.type, types.TupleType):
        frame.fail(f"this part of a {container.type} cannot be assigned to")
    elif not objects.special_method(frame, "__setitem__", [container, key, value]):
        frame.operator("aten::_set_item", container, key, value)


def _bounds(frame: Frame, node: ast.Slice) -> Bounds:
    start, end, step = (
        frame.value(bound) if bound else frame.constant(default)
        for bound, default in ((node.lower, None), (node.upper, None), (node.step, 1))
    )
    return start, end, step


def _from_tuple(frame: Frame, container: Value, key: Value | Bounds) -> Value:
    elements = types.parts(container.type)
    if isinstance(key, Value):
        if type(key.constant) is int:
            return frame.tuple_item(container, key.constant)
        if not elements:
            frame.fail("an empty tuple has no items")
        inputs = [container, frame.convert(key, types.INT)]
        return frame.insert("prim::TupleIndex", inputs, [reduce(unify, elements)]).output
    start, end, step = (bound.constant for bound in key)
    if step == 0 or not all(bound is None or isinstance(bound, int) for bound in (start, end, step)):
        frame.fail("the bounds of a tuple's slice must be integer constants")
    picked = range(len(elements))[start:end:step]
    if picked.step != 1 or not picked:
        return frame.make_tuple(frame.tuple_items(container)[start:end:step])
    type_ = types.TupleType(elements[start:end])
    return frame.insert("prim::TupleSlice", [container], [type_], beg=picked.start, end=picked.stop).output


def _index(frame: Frame, node: ast.expr) -> Index:
    if isinstance(node, ast.Slice):
        return _bounds(frame, node)
    if isinstance(node, ast.Constant) and node.value is ...:
        return ...
    value = frame.value(node)
    if isinstance(value.type, types.TupleType):
        value = frame.make_list(frame.tuple_items(value))
    if value.type in (types.ListType(types.INT), types.ListType(types.BOOL)):
        dtype = DType.INT64 if value.type == types.ListType(types.INT) else DType.BOOL
        return frame.operator("aten::tensor", value, dtype=dtype.code)
    if value.type == types.SCALAR and value.constant is NOT_CONSTANT:
        return frame.convert(value, types.INT)
    if value.type not in (types.INT, types.NONE, types.TENSOR):
        frame.fail(f"a tensor cannot be indexed with a {value.type}")
    return value


def _tensor_place(frame: Frame, tensor: Value, indices: Sequence[Index]) -> Place:
    if indices.count(...) > 1:
        frame.fail("an index can have only one ellipsis")
    split = indices.index(...) if ... in indices else len(indices)
    # Dimensions before the ellipsis count from the front, and those after it from the back.
    tensor, front = _views(frame, tensor, indices[:split], from_back=False)
    tensor, back = _views(frame, tensor, indices[:split:-1], from_back=True)
    if not any(front + back):
        return Place(tensor, None)

    def listed(slots: Sequence[Value | None]) -> Value:
        return frame.make_list([slot or frame.constant(None) for slot in slots], _OPTIONAL_TENSOR)

    if not any(back):
        return Place(tensor, listed(front[: max(i for i, slot in enumerate(front) if slot) + 1]))
    skipped = frame.operator("aten::sub", frame.operator("aten::dim", tensor), len(front) + len(back))
    leading = frame.operator("aten::add", listed(front), frame.operator("aten::mul", listed([None]), skipped))
    return Place(tensor, frame.operator("aten::add", leading, listed(back[::-1])))


def _views(frame: Frame, tensor: Value, indices: Sequence[Index], from_back: bool) -> tuple[Value, list[Value | None]]:
    """Apply ints, slices and `None`. Also gives, for each dimension passed, the tensor that indexes it."""
    slots: list[Value | None] = []
    for index in indices:
        dim = -1 - len(slots) if from_back else len(slots)
        if not isinstance(index, Value):
            assert index is not ...
            tensor = frame.operator("aten::slice", tensor, dim, *index)
            slots.append(None)
        elif index.type == types.INT:
            tensor = frame.operator("aten::select", tensor, dim, index)
        elif index.type == types.NONE:
            tensor = frame.operator("aten::unsqueeze", tensor, dim)
            slots.append(None)
        else:
            slots.append(index)
    return tensor, slots
