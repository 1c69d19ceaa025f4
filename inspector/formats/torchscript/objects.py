"""Attributes, calls to compiled functions, and making objects."""

from collections.abc import Sequence
from functools import reduce

from inspector.formats.torchscript import control, matching
from inspector.formats.torchscript.builder import Keywords, argument_types
from inspector.formats.torchscript.definitions import Class, Function
from inspector.formats.torchscript.frame import Frame, Meaning, Method
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.schema import Argument
from inspector.ir.schema_table import overloads, schema_named

_TENSOR_PROPERTIES = {
    **{name: f"prim::{name}" for name in ("dtype", "device", "grad", "data", "layout", "requires_grad", "name")},
    **{f"is_{name}": f"prim::is_{name}" for name in ("cpu", "cuda", "meta", "mkldnn", "mps", "nested", "quantized")},
    **{name: f"prim::{name}" for name in ("is_sparse", "is_vulkan", "is_xla", "is_xpu", "itemsize", "nbytes")},
    **{name: f"aten::{name}" for name in ("mT", "mH", "real", "imag", "is_leaf")},
    "shape": "aten::size",
    "ndim": "aten::dim",
    "T": "aten::numpy_T",
    "H": "aten::matrix_H",
}


def attribute(frame: Frame, owner: Value, name: str) -> Meaning:
    """What `owner.name` means."""
    match owner.type:
        case types.ClassType() if found := frame.class_of(owner.type):
            return _member(frame, owner, found, name)
        case types.TupleType(fields=fields) if fields and name in fields:
            return frame.tuple_item(owner, fields.index(name))
        case types.TensorType() if name in _TENSOR_PROPERTIES:
            return frame.operator(_TENSOR_PROPERTIES[name], owner)
        case types.DEVICE if name in ("type", "index"):
            return frame.operator(f"prim::{name}", owner)
        case types.EnumType() if name in ("name", "value"):
            return frame.operator("prim::EnumName", owner) if name == "name" else enum_value(frame, owner)
    if types.NONE in types.members(owner.type):
        frame.fail(f"this may be None, which has no {name}; test it with `is not None` first")
    return Method(owner, name)


def _member(frame: Frame, owner: Value, found: Class, name: str) -> Meaning:
    attributes = frame.library.attributes(found)
    if name in attributes:
        return frame.insert("prim::GetAttr", [owner], [attributes[name]], name=name).output
    if method := found.methods.get(name):
        if any(getattr(mark, "id", "") == "property" for mark in method.syntax.decorator_list):
            return call(frame, method, [owner], {})
        return method if method.is_static else Method(owner, name)
    if name in found.values:
        return frame.constant(frame.library.annotations.literal(found.values[name], found.file))
    return frame.fail(f"{found.short_name} has no attribute {name}")


def set_attribute(frame: Frame, owner: Value, name: str, value: Value) -> None:
    found = frame.class_of(owner.type) or frame.fail(f"the attributes of a {owner.type} cannot be set")
    attributes = frame.library.attributes(found)
    if frame.function is found.methods.get("__init__"):
        attributes.setdefault(name, value.type)
    if name not in attributes:
        frame.fail(f"{found.short_name} has no attribute {name}")
    frame.insert("prim::SetAttr", [owner, frame.convert(value, attributes[name])], name=name)


def enum_value(frame: Frame, member: Value) -> Value:
    enum = frame.class_of(member.type)
    members = list(frame.library.annotations.members(enum).values()) if enum else []
    if not members:
        frame.fail(f"a {member.type} is no enum")
    type_ = types.type_of(members[0].value)
    return frame.insert("prim::EnumValue", [member], [type_], schema_named(f"prim::EnumValue.{type_}")).output


def bound(
    frame: Frame, name: str, parameters: Sequence[Argument], arguments: Sequence[Value], keywords: Keywords
) -> list[Value]:
    """The arguments of a call in the order of the parameters."""
    found = matching.match(parameters, *argument_types(arguments, keywords), matching.Round.WIDENING)
    if isinstance(found, str):
        frame.fail(f"in this call to {name}, {found}")
    inputs = frame.arranged(found, parameters, [*arguments, *keywords.values()])
    for value, parameter in zip(inputs, parameters, strict=True):
        # Unlike an operator, a function may write to a list, so the items' type must be the very same.
        if not types.is_subtype(value.type, parameter.type):
            frame.fail(f"in this call to {name}, {parameter.name} must be {parameter.type}, not {value.type}")
    return inputs


def call(frame: Frame, function: Function, arguments: Sequence[Value], keywords: Keywords) -> Value:
    name = function.syntax.name
    inputs = bound(frame, name, frame.library.annotations.signature(function).parameters, arguments, keywords)
    result = frame.library.result_of_call(frame.function, function)
    if function.owner and inputs and not function.is_static:
        return frame.insert("prim::CallMethod", inputs, [result], name=name).output
    callee = frame.insert("prim::Constant", (), [types.FUNCTION], name=function.name).output
    return frame.insert("prim::CallFunction", [callee, *inputs], [result]).output


def call_method(frame: Frame, name: str, arguments: Sequence[Value], keywords: Keywords) -> Value:
    """Call a method of the first argument. If that may be of several classes, tests on its class pick the callee."""
    receiver, options = arguments[0], types.members(arguments[0].type)
    if len(options) == 1:
        found = frame.class_of(receiver.type)
        if not found or name not in found.methods:
            frame.fail(f"a {receiver.type} has no method {name}")
        return call(frame, found.methods[name], arguments, keywords)

    def among(classes: Sequence[types.Type]) -> Value:
        return call_method(frame, name, [frame.cast(receiver, types.union(classes)), *arguments[1:]], keywords)

    first, second = options[: len(options) // 2], options[len(options) // 2 :]
    test = frame.insert("prim::isinstance", [receiver], [types.BOOL], types=list(first)).output
    return control.choose(frame, test, lambda: among(first), lambda: among(second))


def special_method(frame: Frame, name: str, arguments: Sequence[Value]) -> Value | None:
    """Call a method such as `__add__` if the first argument is an object that has it."""
    found = frame.class_of(arguments[0].type)
    return call(frame, found.methods[name], arguments, {}) if found and name in found.methods else None


def native_method(frame: Frame, name: str, arguments: Sequence[Value]) -> Value | None:
    """The operator that does what a method of packed weights does."""
    family = str(arguments[0].type).rpartition(".")[2].removesuffix("PackedParamsBase").lower()
    family = "embedding_bag" if family == "embedding" else family
    if name in ("weight", "bias") and (unpacked := native_method(frame, "unpack", arguments)):
        return unpacked if unpacked.type == types.TENSOR else frame.tuple_items(unpacked)[name == "bias"]
    kind = f"quantized::{family}_{name}"
    return frame.try_operator(kind, arguments) if overloads(kind) else None


def create(frame: Frame, found: Class) -> Value:
    frame.library.attributes(found)
    return frame.insert("prim::CreateObject", (), [types.ClassType(found.name)]).output


def construct(frame: Frame, found: Class, arguments: Sequence[Value], keywords: Keywords) -> Value:
    annotations = frame.library.annotations
    if found.kind == "tuple":
        defaults = {name: annotations.literal(node, found.file) for name, node in found.values.items()}
        fields = [
            Argument(name, type_, has_default=name in defaults, default=defaults.get(name))
            for name, type_ in annotations.attributes(found).items()
        ]
        items = bound(frame, found.short_name, fields, arguments, keywords)
        return frame.insert("prim::TupleConstruct", items, [annotations.class_type(found)]).output
    if found.kind != "class":
        frame.fail(f"a function cannot make a {found.short_name}")
    made = create(frame, found)
    if "__init__" in found.methods or arguments or keywords:
        call_method(frame, "__init__", [made, *arguments], keywords)
    return made


def submodule_at(frame: Frame, container: Value, key: Value) -> Value:
    """Index a `ModuleList` or a `ModuleDict` with a key that only the run knows."""
    found = frame.class_of(container.type) or frame.fail(f"a {container.type} holds no modules")
    held = {
        name: frame.insert("prim::GetAttr", [container], [type_], name=name).output
        for name, type_ in frame.library.attributes(found).items()
        if all(isinstance(option, types.ClassType) for option in types.members(type_))
    }
    if not held:
        frame.fail(f"this {found.short_name} holds no modules")
    if key.type == types.STR:
        table = frame.make_dict([part for name, module in held.items() for part in (frame.constant(name), module)])
    else:
        table = frame.make_list(list(held.values()), reduce(matching.unify, (module.type for module in held.values())))
    return frame.operator("aten::__getitem__", table, key)
