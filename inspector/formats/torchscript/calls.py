"""Calls: to functions, methods, classes, operators and Python's builtins."""

import ast
from collections.abc import Sequence

from inspector.formats.torchscript import bundled, conditions, iteration, modes, names, objects, operators, syntax
from inspector.formats.torchscript.builder import Keywords
from inspector.formats.torchscript.definitions import Class, Function
from inspector.formats.torchscript.frame import Closure, Frame, Global, Meaning, Method, Mode
from inspector.formats.torchscript.intrinsics import INTRINSICS, builtin_on_values
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.schema_table import overloads
from inspector.ir.types import Type
from inspector.ir.values import NATIVE_CLASS_PREFIX

_LIST_ELEMENT_CODES = {types.INT: 0, types.FLOAT: 1, types.BOOL: 2, types.COMPLEX: 3}


def call(frame: Frame, node: ast.Call, hint: Type | None) -> Meaning:
    callee = frame.meaning(node.func)
    if isinstance(callee, Global):
        if callee.name in INTRINSICS:
            return INTRINSICS[callee.name](frame, node, hint)
        if conditions.is_condition_call(frame, node):
            return conditions.condition(frame, node).value
    if isinstance(callee, Method) and isinstance(callee.receiver, Class):
        return modes.mode_of(callee.receiver.name) or objects.create(frame, callee.receiver)
    arguments = values(frame, node.args, _hints(frame, callee))
    keywords = {
        pair.arg or frame.fail("** cannot be used in a call"): frame.value(pair.value) for pair in node.keywords
    }
    match callee:
        case Global(name):
            return _call_global(frame, name, arguments, keywords, hint)
        case Method(Value() as receiver, "view") if _is_one_size(frame, node, arguments):
            return frame.operator("aten::view", receiver, frame.make_list(arguments, types.INT))
        case Method(Value() as receiver, name):
            return _call_method(frame, name, [receiver, *arguments], keywords, hint)
        case Method(Mode() as mode, "__init__"):
            modes.configure(frame, mode, arguments, keywords)
            return frame.constant(None)
        case Function():
            return objects.call(frame, callee, arguments, keywords)
        case Class():
            return objects.construct(frame, callee, arguments, keywords)
        case Closure(definition):
            return frame.expand(
                Function(definition.name, definition, frame.names), arguments, keywords, frame.variables
            )
        case Value() if found := frame.class_of(callee.type):
            name = "forward" if found.kind == "module" else "__call__"
            return objects.call_method(frame, name, [callee, *arguments], keywords)
    return frame.fail("this cannot be called")


def values(frame: Frame, nodes: Sequence[ast.expr], hints: Sequence[Type | None] = ()) -> list[Value]:
    """The values of some expressions, with starred tuples spread out."""
    found: list[Value] = []
    for node in nodes:
        if not isinstance(node, ast.Starred):
            found.append(frame.value(node, hints[len(found)] if len(found) < len(hints) else None))
        elif isinstance((spread := frame.value(node.value)).type, types.TupleType):
            found += frame.tuple_items(spread)
        elif len(nodes) == 1 and spread.type == types.ListType(types.INT):
            # Whatever takes loose sizes, as in `x.view(*shape)`, takes their list too.
            found.append(spread)
        else:
            frame.fail(f"* needs a tuple, as the length of a {spread.type} is not known before the run")
    return found


def _is_one_size(frame: Frame, node: ast.Call, arguments: Sequence[Value]) -> bool:
    """A dtype is an int too, so only the spelling tells `x.view(6)` from `x.view(torch.float32)`."""
    if len(arguments) != 1 or arguments[0].type != types.INT or node.keywords:
        return False
    is_named = frame.names.qualify(syntax.dotted(node.args[0]) or [""]) in names.CONSTANTS
    return not is_named and arguments[0].node.kind != "prim::dtype"


def _hints(frame: Frame, callee: Meaning) -> Sequence[Type]:
    if isinstance(callee, Method) and isinstance(callee.receiver, Value):
        receiver = callee.receiver.type
        if isinstance(receiver, types.ListType) and callee.name == "append":
            return [receiver.element]
        if (found := frame.class_of(receiver)) and callee.name in found.methods:
            return _hints(frame, found.methods[callee.name])[1:]
    if isinstance(callee, Function):
        return [parameter.type for parameter in frame.library.annotations.signature(callee).parameters]
    return ()


def _call_global(frame: Frame, name: str, arguments: list[Value], keywords: Keywords, hint: Type | None) -> Meaning:
    if "." not in name and (result := builtin_on_values(frame, name, arguments)):
        return result
    if not frame.is_printed:
        if mode := modes.mode_of(name):
            return modes.configure(frame, mode, arguments, keywords)
        if function := bundled.function(name):
            return frame.expand(function, arguments, keywords, {})
    kind = names.operator_named(name)
    if kind is None or not (overloads(kind) or frame.is_printed or name.startswith("torch.ops.")):
        frame.fail(f"{name} is not defined here, or is no function that can be read from source")
    return operators.call_operator(frame, kind, arguments, keywords, hint)


def _call_method(frame: Frame, name: str, arguments: list[Value], keywords: Keywords, hint: Type | None) -> Value:
    receiver = arguments[0]
    if isinstance(receiver.type, types.ClassType) and receiver.type.name.startswith(NATIVE_CLASS_PREFIX):
        owner = receiver.type.name.removeprefix(NATIVE_CLASS_PREFIX).replace(".", "::", 1).replace(".", "_")
        lowered = objects.native_method(frame, name, arguments)
        return lowered or operators.unknown_operator(frame, f"{owner}_{name}", arguments, hint)
    if all(isinstance(option, types.ClassType) for option in types.members(receiver.type)):
        return objects.call_method(frame, name, arguments, keywords)
    if name == "append" and len(arguments) == 2:
        return iteration.append(frame, *arguments)
    if receiver.type == types.TENSOR:
        if name in names.CAST_METHODS:
            return frame.operator("aten::to", receiver, names.CAST_METHODS[name])
        if name == "tolist":
            return _to_list(frame, receiver, hint)
        if function := bundled.function(f"torch._tensor_{name}"):
            return frame.expand(function, arguments, keywords, {})
    if not overloads(f"aten::{name}"):
        frame.fail(f"a {receiver.type} has no method {name}")
    return operators.call_operator(frame, f"aten::{name}", arguments, keywords)


def _to_list(frame: Frame, tensor: Value, hint: Type | None) -> Value:
    element, rank = hint, 0
    while isinstance(element, types.ListType):
        element, rank = element.element, rank + 1
    if hint is None or not isinstance(element, types.Primitive) or element not in _LIST_ELEMENT_CODES:
        frame.fail("tolist needs a declared type, as in `sizes: List[int] = x.tolist()`")
    inputs = [tensor, frame.constant(rank), frame.constant(_LIST_ELEMENT_CODES[element])]
    return frame.insert("prim::tolist", inputs, [hint], overloads("prim::tolist")[0]).output
