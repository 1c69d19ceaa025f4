"""Conditions, and what they tell about the types of variables."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from inspector.formats.torchscript import control, objects, syntax
from inspector.formats.torchscript.frame import Frame
from inspector.ir import types
from inspector.ir.graph import NOT_CONSTANT, Value
from inspector.ir.types import Type

Refinements = dict[str, Type]
T = TypeVar("T")

_TYPE_TESTS = ("isinstance", "torch.jit.isinstance")
_KNOWN_CALLS = {"torch.jit.is_scripting": True, "torch.jit.is_tracing": False}
_CONTAINERS = {"list": types.ListType, "tuple": types.TupleType, "dict": types.DictType}


@dataclass(frozen=True)
class Condition:
    value: Value
    known: bool | None = None
    """Set where types decide it. The other branch is not compiled, as it may not type-check."""
    if_true: Refinements = field(default_factory=dict)
    if_false: Refinements = field(default_factory=dict)


def condition(frame: Frame, node: ast.expr) -> Condition:
    match node:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _negated(frame, condition(frame, operand))
        case ast.BoolOp(op=op, values=operands):
            return _connected(frame, isinstance(op, ast.And), operands)
        case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot() as op], comparators=[right]):
            return _identity(frame, left, right, isinstance(op, ast.Is))
        case ast.Call(args=arguments) if is_condition_call(frame, node):
            known = _KNOWN_CALLS.get(_callee(frame, node))
            return _type_test(frame, *arguments) if known is None else _known(frame, known)
    value = frame.value(node)
    if frame.is_bundled and value.constant is not NOT_CONSTANT:
        return _known(frame, bool(value.constant))
    return Condition(truth(frame, value))


def is_condition_call(frame: Frame, call: ast.Call) -> bool:
    name = _callee(frame, call)
    return name in _KNOWN_CALLS or (name in _TYPE_TESTS and len(call.args) == 2)


def _callee(frame: Frame, call: ast.Call) -> str:
    return frame.names.qualify(syntax.dotted(call.func) or [""])


def truth(frame: Frame, value: Value) -> Value:
    if value.type == types.BOOL:
        return value
    if isinstance(value.type, types.ListType | types.DictType) or value.type == types.STR:
        return frame.operator("aten::Bool", frame.operator("aten::len", value))
    found = objects.special_method(frame, "__bool__", [value]) or frame.try_operator("aten::Bool", [value])
    return found or frame.fail(f"a {value.type} cannot be used as a condition")


def refined(frame: Frame, refinements: Refinements, body: Callable[[], T]) -> Callable[[], T]:
    """The body, to be compiled where some variables are known to have narrower types."""

    def compile_body() -> T:
        for name, type_ in refinements.items():
            if isinstance(value := frame.variables.get(name), Value):
                frame.variables[name] = frame.name(frame.cast(value, type_), name)
        return body()

    return compile_body


def conditional(frame: Frame, test: Condition, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    if test.known is not None:
        return then() if test.known else otherwise()
    return control.choose(
        frame, test.value, refined(frame, test.if_true, then), refined(frame, test.if_false, otherwise)
    )


def _known(frame: Frame, answer: bool) -> Condition:
    return Condition(frame.constant(answer), answer)


def _negated(frame: Frame, inner: Condition) -> Condition:
    if inner.known is not None:
        return _known(frame, not inner.known)
    return Condition(frame.operator("aten::__not__", inner.value), None, inner.if_false, inner.if_true)


def _connected(frame: Frame, is_and: bool, operands: Sequence[ast.expr]) -> Condition:
    result = condition(frame, operands[0])
    for operand in operands[1:]:
        if result.known is None:
            result = _short_circuit(frame, is_and, result, operand)
        elif result.known == is_and:
            result = condition(frame, operand)
    return result


def _short_circuit(frame: Frame, is_and: bool, left: Condition, operand: ast.expr) -> Condition:
    right = left

    def go_on() -> Value:
        nonlocal right
        right = condition(frame, operand)
        return right.value

    def stop() -> Value:
        return frame.constant(not is_and)

    value = conditional(frame, left, *((go_on, stop) if is_and else (stop, go_on)))
    known = right.known if right.known != is_and else None
    if is_and:
        return Condition(value, known, if_true=left.if_true | right.if_true)
    return Condition(value, known, if_false=left.if_false | right.if_false)


def _identity(frame: Frame, left: ast.expr, right: ast.expr, is_same: bool) -> Condition:
    values = frame.value(left), frame.value(right)
    kind = "aten::__is__" if is_same else "aten::__isnot__"
    if types.NONE not in (values[0].type, values[1].type):
        return Condition(frame.operator(kind, *values))
    subject, value = (left, values[0]) if values[1].type == types.NONE else (right, values[1])
    if value.type == types.NONE or not types.is_subtype(types.NONE, value.type):
        return _known(frame, (value.type == types.NONE) == is_same)
    others = types.union(option for option in types.members(value.type) if option != types.NONE)
    present = {subject.id: others} if isinstance(subject, ast.Name) else {}
    return Condition(frame.operator(kind, *values), None, *(({}, present) if is_same else (present, {})))


def _type_test(frame: Frame, subject: ast.expr, tested: ast.expr) -> Condition:
    value = frame.value(subject)
    options = types.members(value.type)
    wanted: list[Type] = []
    for node in syntax.elements(tested):
        if isinstance(node, ast.Name) and node.id in _CONTAINERS:
            wanted += [option for option in options if isinstance(option, _CONTAINERS[node.id])]
        else:
            wanted += types.members(frame.type(node))
    passing = [option for option in options if any(types.is_subtype(option, type_) for type_ in wanted)]
    failing = [option for option in options if option not in passing]
    passing += [type_ for type_ in wanted if any(types.is_subtype(type_, option) for option in failing)]
    if not frame.is_printed and not (passing and failing):
        return _known(frame, bool(passing))
    result = frame.insert("prim::isinstance", [value], [types.BOOL], types=wanted).output
    if frame.is_printed or not isinstance(subject, ast.Name):
        return Condition(result)
    return Condition(result, None, {subject.id: types.union(passing)}, {subject.id: types.union(failing)})
