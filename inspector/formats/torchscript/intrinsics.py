"""Functions that the compiler itself carries out, as no single operator stands for them."""

import ast
from collections.abc import Callable, Sequence
from functools import reduce

from inspector.formats.torchscript import bundled, conditions, iteration, objects, operators
from inspector.formats.torchscript.frame import Frame, Items, Meaning
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.types import Type

Intrinsic = Callable[[Frame, ast.Call, Type | None], Meaning]
INTRINSICS: dict[str, Intrinsic] = {}


def intrinsic(*names: str, arguments: range) -> Callable[[Intrinsic], Intrinsic]:
    def register(function: Intrinsic) -> Intrinsic:
        def checked(frame: Frame, call: ast.Call, hint: Type | None) -> Meaning:
            if len(call.args) not in arguments:
                frame.fail(f"{names[0]} cannot take {len(call.args)} arguments")
            return function(frame, call, hint)

        INTRINSICS.update(dict.fromkeys(names, checked))
        return function

    return register


def _between(least: int, most: int = 1 << 16) -> range:
    return range(least, most + 1)


def annotated(frame: Frame, node: ast.expr, type_: Type) -> Value:
    """An expression under a declared type."""
    value = frame.value(node, type_)
    if type_ == types.SCALAR or not types.is_subtype(value.type, type_):
        value = frame.convert(value, type_)
    # An object is better known by its own class than by an interface.
    is_object = all(isinstance(option, types.ClassType) for option in types.members(type_))
    return value if is_object else frame.cast(value, type_)


@intrinsic("annotate", "torch.jit.annotate", arguments=_between(2, 2))
def _annotate(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    return annotated(frame, call.args[1], frame.type(call.args[0]))


@intrinsic("unchecked_cast", arguments=_between(2, 2))
def _unchecked_cast(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    return frame.insert("prim::unchecked_cast", [frame.value(call.args[1])], [frame.type(call.args[0])]).output


@intrinsic("uninitialized", arguments=_between(1, 1))
def _uninitialized(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    return frame.insert("prim::Uninitialized", (), [frame.type(call.args[0])]).output


@intrinsic("torch.ops.prim.unchecked_unwrap_optional", "torch.ops.prim.unchecked_cast", arguments=_between(1, 1))
def _unwrap(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    value = frame.value(call.args[0])
    present = [option for option in types.members(value.type) if option != types.NONE]
    return frame.cast(value, hint or types.union(present or [types.NONE]))


@intrinsic("getattr", "hasattr", arguments=_between(2, 3))
def _named_attribute(frame: Frame, call: ast.Call, hint: Type | None) -> Meaning:
    owner, name = frame.value(call.args[0]), getattr(call.args[1], "value", None)
    if not isinstance(name, str):
        frame.fail("the name of an attribute must be a string literal")
    found = frame.class_of(owner.type)
    members = (*frame.library.attributes(found), *found.methods) if found else getattr(owner.type, "fields", None)
    if getattr(call.func, "id", "") == "hasattr":
        if members is None:
            frame.fail("hasattr works only on objects and named tuples")
        return frame.constant(name in members)
    if len(call.args) == 3 and members is not None and name not in members:
        return frame.value(call.args[2])
    return objects.attribute(frame, owner, name)


@intrinsic("torch.ops.prim.ModuleContainerIndex", "torch.ops.prim.ModuleDictIndex", arguments=_between(2, 2))
def _submodule(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    return objects.submodule_at(frame, *map(frame.value, call.args))


@intrinsic("torch.ops.prim.EnumValue", arguments=_between(1, 1))
def _enum_value(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    return objects.enum_value(frame, frame.value(call.args[0]))


@intrinsic("fork", "torch.jit.fork", "torch.jit._fork", "awaitable", "torch.jit._awaitable", arguments=_between(1))
def _fork(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    return frame.value(ast.copy_location(ast.Call(call.args[0], call.args[1:], call.keywords), call))


@intrinsic(
    *("torch.jit.wait", "torch.jit._wait", "torch.wait", "torch.jit._awaitable_wait", "torch.jit._awaitable_nowait"),
    *("torch.ops.prim.awaitable_wait", "torch.ops.prim.awaitable_nowait"),
    arguments=_between(1, 1),
)
def _wait(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    return frame.value(call.args[0])


@intrinsic("torch.device", arguments=_between(1, 2))
def _device(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    values = [frame.value(argument) for argument in call.args]
    if not all(isinstance(value.constant, str | int) for value in values):
        return values[0] if values[0].type == types.DEVICE else frame.operator("aten::device", *values)
    return frame.device(":".join(str(value.constant) for value in values))


@intrinsic("torch.is_tensor", arguments=_between(1, 1))
def _is_tensor(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    return frame.insert("prim::isinstance", [frame.value(call.args[0])], [types.BOOL], types=[types.TENSOR]).output


@intrinsic("range", arguments=_between(1, 3))
def _range(frame: Frame, call: ast.Call, hint: Type | None) -> Items:
    return iteration.range_items(frame, [frame.value(argument) for argument in call.args])


@intrinsic("zip", arguments=_between(1))
def _zip(frame: Frame, call: ast.Call, hint: Type | None) -> Meaning:
    return iteration.zipped(frame, [frame.meaning(argument) for argument in call.args])


@intrinsic("enumerate", arguments=_between(1, 2))
def _enumerate(frame: Frame, call: ast.Call, hint: Type | None) -> Meaning:
    source, rest = frame.meaning(call.args[0]), [*call.args[1:], *(keyword.value for keyword in call.keywords)]
    return iteration.enumerated(frame, source, frame.value(rest[0]) if rest else None)


@intrinsic("reversed", arguments=_between(1, 1))
def _reversed(frame: Frame, call: ast.Call, hint: Type | None) -> Meaning:
    return iteration.backwards(frame, frame.meaning(call.args[0]))


@intrinsic("list", "tuple", arguments=_between(0, 1))
def _list(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    source = frame.meaning(call.args[0]) if call.args else None
    if isinstance(source, Value):
        if isinstance(source.type, types.TupleType):
            return source if getattr(call.func, "id", "") == "tuple" else frame.make_list(frame.tuple_items(source))
        if copy := frame.try_operator("aten::list", [source]):
            return copy
    result = frame.make_list([], hint.element if isinstance(hint, types.ListType) else None)
    if source is not None:
        iteration.for_each(frame, source, lambda item: iteration.append(frame, result, item))
    return result


@intrinsic("dict", "collections.OrderedDict", arguments=_between(0, 1))
def _dict(frame: Frame, call: ast.Call, hint: Type | None) -> Value:
    if call.args:
        return frame.operator("aten::dict", frame.value(call.args[0]))
    items = [part for pair in call.keywords for part in (frame.constant(pair.arg), frame.value(pair.value))]
    return frame.make_dict(items, hint if isinstance(hint, types.DictType) else None)


def builtin_on_values(frame: Frame, name: str, arguments: Sequence[Value]) -> Value | None:
    """The cases of Python's builtins that their operators do not cover."""
    if not arguments:
        return None
    first = arguments[0]
    if name in ("int", "float", "bool", "str", "len", "abs") and len(arguments) == 1:
        if str(first.type) == name:
            return first
        if name == "bool":
            return conditions.truth(frame, first)
        if name == "len" and isinstance(first.type, types.TupleType):
            return frame.constant(len(first.type.elements))
        if name == "float" and first.constant in ("inf", "-inf", "nan"):
            return frame.constant(float(first.constant))
        return objects.special_method(frame, f"__{name}__", arguments)
    if name in ("min", "max") and len(arguments) > 1:
        kind = f"aten::{name}" if all(argument.type == types.TENSOR for argument in arguments) else f"prim::{name}"
        return reduce(lambda a, b: frame.operator(kind, a, b), arguments)
    if name == "sum" and first.type == types.ListType(types.TENSOR):
        return frame.expand(bundled.required("torch._sum_of_tensors"), arguments, {}, {})
    if name == "sum" and isinstance(first.type, types.TupleType):
        items = [*arguments[1:], *frame.tuple_items(first)] or [frame.constant(0)]
        return reduce(lambda a, b: operators.binary(frame, ast.Add(), a, b), items)
    return None
