"""The types that FX prints, such as `f32[s0, 4][4, 1]cpu` and `Sym(s0)`."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from inspector.errors import InspectorError
from inspector.formats.torchscript.names import CONSTANTS
from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.size_parser import parse_size
from inspector.ir.sizes import Size
from inspector.ir.types import TensorType, Type

_DTYPES = {
    "f16": DType.FLOAT16,
    "bf16": DType.BFLOAT16,
    "f32": DType.FLOAT32,
    "f64": DType.FLOAT64,
    "i8": DType.INT8,
    "i16": DType.INT16,
    "i32": DType.INT32,
    "i64": DType.INT64,
    "u8": DType.UINT8,
    "b8": DType.BOOL,
    "c64": DType.COMPLEX64,
    "c128": DType.COMPLEX128,
}
_TENSOR = re.compile(r"(\w+)\[([^\]]*)\](?:\[([^\]]*)\])?([a-z]+(?::[0-9]+)?)?")
_SYMBOL = re.compile(r"Sym\((.*)\)")


class Annotation(NamedTuple):
    type: Type
    strides: Sequence[Size | None] | None = None
    size: Size | None = None
    """For an int, what it is in terms of the graph's symbols."""


def annotation_of(node: ast.expr | None) -> Annotation | None:
    text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
    if found := _SYMBOL.fullmatch(text):
        if re.match(r"zu?f[0-9]", found[1]):
            return Annotation(types.FLOAT)
        return Annotation(types.INT, size=parse_size(found[1], {}))
    if not (found := _TENSOR.fullmatch(text)):
        return None
    strides = None if found[3] is None else _sizes(found[3])
    return Annotation(TensorType.of(_DTYPES.get(found[1]), _sizes(found[2]), device=_device(found[4])), strides)


def _sizes(text: str) -> tuple[Size | None, ...]:
    try:
        listed = ast.parse(f"[{text}]", mode="eval").body
    except (SyntaxError, ValueError):
        return (None,) * (text.count(",") + 1)
    return tuple(parse_size(ast.unparse(size), {}) for size in getattr(listed, "elts", ()))


def _device(text: str | None) -> Device | None:
    with suppress(InspectorError, ValueError):
        return Device.parse(text) if text else None
    return None


def of_runnable(lines: Sequence[str]) -> list[Annotation]:
    """A runnable file has no annotations, but makes its inputs with `reader.tensor(...)` and `reader.symint(...)`."""
    found = []
    for line in lines:
        with suppress(SyntaxError, ValueError):
            match ast.parse(line, mode="eval").body:
                case ast.Call(ast.Attribute(_, "symint"), [size, *_]):
                    found.append(Annotation(types.INT, size=parse_size(ast.unparse(size), {})))
                case ast.Call(ast.Attribute(_, "tensor"), [_, ast.Tuple(shape), *rest], keywords):
                    named = {each.arg: ast.unparse(each.value) for each in keywords}
                    code = CONSTANTS.get(named.get("dtype", ""), DType.FLOAT32.code)
                    sizes = tuple(parse_size(ast.unparse(size), {}) for size in shape)
                    strides = _sizes(ast.unparse(rest[0]).strip("()")) if rest else None
                    found.append(Annotation(TensorType.of(DType.from_code(code), sizes), strides))
    return found
