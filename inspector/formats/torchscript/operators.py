"""Calls to operators, and Python's symbols for them."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any

from inspector.formats.torchscript import bundled, matching, objects
from inspector.formats.torchscript.builder import Keywords, argument_types
from inspector.formats.torchscript.frame import Frame
from inspector.ir import types
from inspector.ir.graph import NOT_CONSTANT, STRUCTURAL, Value
from inspector.ir.schema_table import overloads
from inspector.ir.types import Type

# For each symbol: the special method's name, the operator, and the operator that works in place.
_BINARY: dict[type, tuple[str, str, str | None]] = {
    ast.Add: ("add", "add", "add_"),
    ast.Sub: ("sub", "sub", "sub_"),
    ast.Mult: ("mul", "mul", "mul_"),
    ast.Div: ("truediv", "div", "div_"),
    ast.FloorDiv: ("floordiv", "floordiv", "floor_divide_"),
    ast.Mod: ("mod", "remainder", "remainder_"),
    ast.Pow: ("pow", "pow", "pow_"),
    ast.MatMult: ("matmul", "matmul", None),
    ast.BitAnd: ("and", "__and__", "__iand__"),
    ast.BitOr: ("or", "__or__", "__ior__"),
    ast.BitXor: ("xor", "__xor__", "__ixor__"),
    ast.LShift: ("lshift", "__lshift__", "__ilshift__"),
    ast.RShift: ("rshift", "__rshift__", "__irshift__"),
    ast.Eq: ("eq", "eq", None),
    ast.NotEq: ("ne", "ne", None),
    ast.Lt: ("lt", "lt", None),
    ast.LtE: ("le", "le", None),
    ast.Gt: ("gt", "gt", None),
    ast.GtE: ("ge", "ge", None),
    ast.Is: ("is", "__is__", None),
    ast.IsNot: ("isnot", "__isnot__", None),
}
# With a number on the left and a tensor on the right, the operator that takes them the other way round.
_REFLECTED = {f"aten::{name}": f"aten::{name}" for name in ("add", "mul", "eq", "ne", "__and__", "__or__", "__xor__")}
_REFLECTED |= {f"aten::{a}": f"aten::{b}" for a, b in (("lt", "gt"), ("gt", "lt"), ("le", "ge"), ("ge", "le"))}
_REFLECTED["aten::sub"] = "aten::rsub"
_ON_LITERALS: dict[type, Callable[[Any, Any], bool]] = {ast.Eq: operator.eq, ast.NotEq: operator.ne}
_NUMBERS = (types.INT, types.FLOAT, types.BOOL, types.COMPLEX, types.SCALAR)


def call_operator(
    frame: Frame, kind: str, arguments: Sequence[Value], keywords: Keywords, hint: Type | None = None
) -> Value:
    if kind in STRUCTURAL:
        frame.fail(f"{kind} cannot be called")
    if kind == "prim::ConstantMKLDNNTensor":
        frame.fail(
            "PyTorch leaves the weights out when it saves the result of optimize_for_inference, and cannot load it "
            "either; save the frozen model instead, or pass the optimized one to inspector.load"
        )
    upgrader = bundled.upgrader(kind, frame.library.code.version, arguments, keywords)
    if upgrader and not frame.is_bundled:
        return frame.expand(upgrader, arguments, keywords, {})
    if len(arguments) == 2 and arguments[1].type == types.TENSOR and arguments[0].type in _NUMBERS and not keywords:
        if kind in _REFLECTED:
            return frame.operator(_REFLECTED[kind], arguments[1], arguments[0])
        if kind == "aten::div":
            return frame.operator("aten::mul", frame.operator("aten::reciprocal", arguments[1]), arguments[0])
    if result := frame.try_operator(kind, arguments, keywords):
        return result
    if "requires_grad" in keywords:
        # Factories take it in Python though not in their schemas, and it changes no value.
        return call_operator(frame, kind, arguments, {n: v for n, v in keywords.items() if n != "requires_grad"})
    if overloads(kind) and not frame.is_printed:
        frame.fail(matching.explain(kind, *argument_types(arguments, keywords)))
    return unknown_operator(frame, kind, [*arguments, *keywords.values()], hint)


def unknown_operator(frame: Frame, kind: str, inputs: Sequence[Value], hint: Type | None) -> Value:
    """A node without a schema. Its results are taken for tensors unless the code around it says otherwise."""
    if isinstance(hint, types.TupleType):
        results = [types.TENSOR if element == types.ANY else element for element in hint.elements]
    else:
        results = [hint or types.TENSOR]
    notice = f"{kind} is not an operator that is known here: the model can be inspected, but that node cannot run"
    if notice not in frame.library.program.notices:
        frame.library.program.notices.append(notice)
    outputs = frame.insert(kind, inputs, results).outputs
    return frame.make_tuple(outputs) if isinstance(hint, types.TupleType) else outputs[0]


def binary(frame: Frame, symbol: ast.AST, left: Value, right: Value) -> Value:
    if isinstance(symbol, ast.In | ast.NotIn):
        found = _contains(frame, right, left)
        return found if isinstance(symbol, ast.In) else frame.operator("aten::__not__", found)
    method, name, _ = _BINARY[type(symbol)]
    if frame.is_bundled and type(symbol) in _ON_LITERALS and NOT_CONSTANT not in (left.constant, right.constant):
        return frame.constant(_ON_LITERALS[type(symbol)](left.constant, right.constant))
    if special := objects.special_method(frame, f"__{method}__", [left, right]):
        return special
    if isinstance(left.type, types.TupleType):
        if name == "add" and isinstance(right.type, types.TupleType):
            return frame.make_tuple([*frame.tuple_items(left), *frame.tuple_items(right)])
        left = frame.make_list(frame.tuple_items(left))
    if name == "remainder" and left.type == types.STR:
        items = frame.tuple_items(right) if isinstance(right.type, types.TupleType) else [right]
        return frame.operator("aten::percentFormat", left, *items)
    if name == "floordiv" and types.TENSOR in (left.type, right.type):
        dividend = left if left.type == types.TENSOR else frame.operator("prim::NumToTensor", left)
        return frame.operator("aten::floor_divide", dividend, right)
    return call_operator(frame, f"aten::{name}", [left, right], {})


def augmented(frame: Frame, symbol: ast.operator, left: Value, right: Value) -> Value:
    """`left += right`, which writes to a tensor or a list."""
    method, _, in_place = _BINARY[type(symbol)]
    if in_place and isinstance(left.type, types.TensorType | types.ListType):
        return frame.operator(f"aten::{in_place}", left, right)
    return objects.special_method(frame, f"__i{method}__", [left, right]) or binary(frame, symbol, left, right)


def unary(frame: Frame, symbol: ast.unaryop, operand: Value) -> Value:
    if isinstance(symbol, ast.UAdd):
        return operand
    if isinstance(symbol, ast.USub):
        return objects.special_method(frame, "__neg__", [operand]) or frame.operator("aten::neg", operand)
    if operand.type == types.INT:
        return frame.operator("aten::sub", -1, operand)
    return objects.special_method(frame, "__invert__", [operand]) or frame.operator("aten::bitwise_not", operand)


def _contains(frame: Frame, container: Value, item: Value) -> Value:
    if container.type == types.STR:
        return frame.operator("aten::ge", frame.operator("aten::find", container, item), 0)
    special = objects.special_method(frame, "__contains__", [container, item])
    return special or frame.operator("aten::__contains__", container, item)
