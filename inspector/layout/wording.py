"""Short words for values, types and a node's literal arguments."""

from typing import Any, NamedTuple

from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.graph import Node
from inspector.ir.schema import Argument
from inspector.ir.sizes import Shape, bracketed
from inspector.ir.tensor import Tensor
from inspector.ir.values import EnumMember, Missing, Object, walk
from inspector.layout.frames import Frame, Literal

_LONGEST, _MOST_ITEMS = 30, 8
_BACKEND_HINTS = frozenset({"cudnn_enabled", "cudnn_enable", "benchmark", "deterministic", "allow_tf32"})
_OFF_BY_DEFAULT = frozenset({"layout", "pin_memory"})
_DTYPE_NAMES = {dtype.code: str(dtype) for dtype in DType}
_SHORTER = {"running_mean": "mean", "running_var": "var", "normalized_shape": "shape", "kernel_size": "kernel"}
_SIGNS = {
    "add": "+",
    "sub": "−",
    "mul": "×",
    "div": "/",
    "floordiv": "//",
    "remainder": "%",
    "pow": "**",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "≤",
    "gt": ">",
    "ge": "≥",
    "__is__": "is",
    "__isnot__": "is not",
}
_INDEXING = ("aten::__getitem__", "prim::TupleIndex")


class Field(NamedTuple):
    name: str
    text: str


def shortened(text: str, longest: int = _LONGEST) -> str:
    """One line of printable characters."""
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def shape_text(shape: Shape) -> str:
    return "×".join("?" if size is None else bracketed(size) for size in shape) or "scalar"


def holds_tensor(type_: types.Type) -> bool:
    return isinstance(type_, types.TensorType) or any(map(holds_tensor, types.parts(type_)))


def type_text(type_: types.Type) -> str:
    """What a type says on an edge: nothing for a tensor of unknown shape."""
    if isinstance(type_, types.TensorType):
        return "" if type_.shape is None else shape_text(type_.shape)
    if isinstance(type_, types.TupleType):
        return f"tuple of {len(type_.elements)}"
    return type_.name.rpartition(".")[2] if isinstance(type_, types.ClassType) else str(types.unshaped(type_))


def value_text(value: Any) -> str:
    match value:
        case Literal(held, type_, path):
            if isinstance(held, Missing) and isinstance(type_, types.TensorType) and type_.sizes is not None:
                return shape_text(type_.sizes)
            # An attribute may be written while the program runs, so it goes by its name.
            if path is not None and not isinstance(held, Tensor) and not (isinstance(held, Object) and held.is_native):
                return ".".join(("self", *path[-1:]))
            return value_text(held)
        case Tensor() if not value.sizes and value.quantizer is None and value.device.kind != "meta":
            return f"tensor({value_text(value.to_numpy().item())})"
        case Tensor():
            return shape_text(value.sizes) + ("" if value.dtype is DType.FLOAT32 else f" {value.dtype}")
        case Object():
            weight = next((held for _, held in walk(value) if isinstance(held, Tensor)), None)
            return value_text(weight) if value.is_native and weight else value.class_name.rpartition(".")[2]
        case list() | tuple():
            inner = ", ".join([*map(value_text, value[:_MOST_ITEMS]), *["…"] * (len(value) > _MOST_ITEMS)])
            return f"[{inner}]" if isinstance(value, list) else f"({inner})"
        case dict():
            return "{…}" if value else "{}"
        case float():
            text = f"{value:.5g}"
            return f"{text}.0" if text.lstrip("-").isdigit() else text
        case str():
            return f'"{shortened(value, _LONGEST - 2)}"'
        case EnumMember():
            return value.name
        case Missing():
            return value.text.strip("<>")
        case int() if value == 2**63 - 1:
            return "max"
        case None | int() | complex() | Device() | types.Type():
            return str(value)
    return type(value).__name__


def fields(node: Node, frame: Frame) -> list[Field]:
    """A node's literal arguments by name, leaving out those that are as the schema has them by default."""
    found = [frame.resolve(value) for value in node.inputs]
    if node.kind in ("prim::ListConstruct", "prim::TupleConstruct"):
        items = [item if isinstance(item, Literal) else Missing("·") for item in found]
        shown = items if node.kind == "prim::ListConstruct" else tuple(items)
        return [Field("", shortened(value_text(shown)))] if any(isinstance(i, Literal) for i in items) else []
    result = [Field(name, shortened(value_text(value))) for name, value in node.attributes.items()]
    arguments = node.schema.arguments if node.schema else ()
    for position, literal in enumerate(found):
        argument = arguments[position] if position < len(arguments) else None
        if not isinstance(literal, Literal) or (argument and _goes_without_saying(argument, literal)):
            continue
        name, text = argument.name if argument else "", value_text(literal)
        if literal.path and isinstance(literal.value, Tensor) and not literal.path[-1].isdigit():
            name = literal.path[-1]
        elif name == "dtype" and isinstance(literal.value, int):
            text = _DTYPE_NAMES.get(literal.value, text)
        result.append(Field(_SHORTER.get(name) or shortened(name), shortened(text)))
    return result


def formula_of(node: Node, frame: Frame) -> str:
    """Arithmetic with one plain operand as it would be written, such as `% 2` or `1 − ·`, where the dot is the wire."""
    name = node.kind.removeprefix("aten::")
    sign = _SIGNS.get(name) or _SIGNS.get(name.removesuffix("_"))
    operands = [frame.resolve(value) for value in node.inputs[:2]] if sign or node.kind in _INDEXING else []
    literals = [each for each in operands if isinstance(each, Literal)]
    if len(operands) < 2 or len(literals) != 1 or not isinstance(literals[0].value, int | float | None):
        return ""
    text, is_second = value_text(literals[0]), literals[0] is operands[1]
    if sign is None:
        return f"[{text}]" if is_second else ""
    return f"{sign} {text}" if is_second else f"{text} {sign} ·"


def _goes_without_saying(argument: Argument, literal: Literal) -> bool:
    value = literal.value
    if argument.name in _BACKEND_HINTS or (value is None and types.NONE in types.members(argument.type)):
        return True
    if argument.name in _OFF_BY_DEFAULT and value in (0, False):
        return True
    if not argument.has_default or literal.path is not None:
        return False
    if isinstance(value, list):
        value = [item.value if isinstance(item, Literal) else item for item in value]
    return bool(value == argument.default)
