"""Short words for values, types and a node's literal arguments."""

from functools import lru_cache
from string import digits
from typing import Any, NamedTuple

from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.graph import Node, Site, Value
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
_PORTS = {"attn_mask": "mask", "attn_bias": "mask", "condition": "if", "running_mean": "mean", "running_var": "var"}
_COMMUTATIVE = frozenset(
    f"aten::{name}" for name in ("add", "mul", "eq", "ne", "__and__", "__or__", "maximum", "minimum")
)
_MOST_PORTS = 6
_INDEXING = ("aten::__getitem__", "prim::TupleIndex")


class Field(NamedTuple):
    name: str
    text: str


@lru_cache(maxsize=8192)
def shortened(text: str, longest: int = _LONGEST) -> str:
    """One line of printable characters."""
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def shape_text(shape: Shape) -> str:
    return "×".join("?" if size is None else bracketed(size) for size in shape) or "scalar"


def holds_tensor(type_: types.Type) -> bool:
    if type(type_) is types.Primitive:
        return False
    return isinstance(type_, types.TensorType) or any(map(holds_tensor, types.parts(type_)))


def type_text(type_: types.Type) -> str:
    """What a type says on an edge: nothing for a tensor of unknown shape."""
    if isinstance(type_, types.TensorType):
        return "" if type_.shape is None else shape_text(type_.shape)
    if isinstance(type_, types.TupleType):
        return f"tuple of {len(type_.elements)}"
    return type_.name.rpartition(".")[2] if isinstance(type_, types.ClassType) else str(types.unshaped(type_))


def is_given_name(value: Value) -> bool:
    """Whether a value's name comes from the source, unlike `%7`, `%_0` or the `%linear_3` of a `linear`."""
    stem, operator = value.base_name.rstrip(digits).strip("_"), value.node.kind.rpartition("::")[2].strip("_")
    return stem not in ("", operator, "getitem") and not value.node.kind.startswith("prim::Call")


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


def subscript_of(node: Node, frame: Frame) -> str:
    """A `select`, a `slice` or a `transpose` with constant arguments as it would be written, such as `[:, 1]`."""
    if node.kind not in ("aten::select", "aten::slice", "aten::transpose") or not node.has_argument("self"):
        return ""
    found = [frame.resolve(value) for value in node.inputs[1:]]
    numbers = [each.value for each in found if isinstance(each, Literal) and isinstance(each.value, int | None)]
    if len(numbers) < len(found) or not numbers or numbers[0] is None:
        return ""
    if node.kind == "aten::transpose":
        return f"{numbers[0]} ↔ {numbers[1]}"
    axis, index, type_ = numbers[0], str(numbers[1]), node.inputs[0].type
    if node.kind == "aten::slice":
        _, start, end, step = numbers
        index = f"{start or ''}:{'' if end is None or end >= 2**62 else end}" + ("" if step == 1 else f":{step}")
    if axis > 1 and isinstance(type_, types.TensorType) and type_.rank == axis + 1:
        axis = -1
    if not -4 <= axis < 4:
        return ""
    return f"[{', '.join([*[':'] * axis, index] if axis >= 0 else ['…', index, *[':'] * (-axis - 1)])}]"


def port_names(node: Node, frame: Frame, wires: tuple[Site, ...]) -> tuple[str, ...]:
    """Wires arrive in whatever order crosses least, so where the order matters each is named after its argument."""
    if not 1 < len(wires) <= _MOST_PORTS or node.kind in _COMMUTATIVE:
        return ()
    arguments, found = node.schema.arguments if node.schema else (), [frame.resolve(value) for value in node.inputs]
    names = [arguments[at].name if at < len(arguments) else str(at) for at in map(found.index, wires)]
    return tuple(_PORTS.get(name) or shortened(name, 10) for name in names)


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
