"""The values of attributes in IR text."""

import math
import re
from typing import Any

import numpy as np

from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.scanner import Scanner
from inspector.ir.tensor import Tensor
from inspector.ir.types import Type
from inspector.ir.values import Missing

_WORDS = {"None": None, "True": True, "False": False}
# PyTorch prints small tensors rounded to a few digits, which is no more use for running than leaving them out.
_ROUNDED_TENSOR = re.compile(r"[-+*\s\w.,():]{0,2000}?\[ \w+Type\{[0-9,]*\}[^\]]{0,400}\]")
_LEFT_OUT = re.compile(r"\[<\w+>\]|<[^>\n]*>|object\([^)\n]*\)|__torch__[\w.]*|annotate\([^\n]*?(?:\[\]|\{\})\)")


class _OneElement:
    def __init__(self, number: complex) -> None:
        self.number = number


def parse_literal(scanner: Scanner) -> Any:
    """A value as the text gives it; `as_type` then settles what the text leaves open."""
    if found := scanner.match(_LEFT_OUT):
        return Missing(found[0])
    if scanner.match(_ROUNDED_TENSOR):
        return Missing("<Tensor>")
    for word, value in _WORDS.items():
        if scanner.take(word):
            return value
    with scanner.nested():
        if scanner.take("["):
            return scanner.items("]", lambda: parse_literal(scanner))
        if scanner.take("("):
            return tuple(scanner.items(")", lambda: parse_literal(scanner)))
        if scanner.take("{"):
            return _braces(scanner)
    return scanner.scalar()


def _braces(scanner: Scanner) -> Any:
    def entry() -> tuple[Any, ...]:
        key = scanner.scalar()
        return (key, parse_literal(scanner)) if scanner.take(":") else (key,)

    entries = scanner.items("}", entry)
    if all(len(pair) == 2 for pair in entries):
        return dict(entries)
    if len(entries) != 1 or isinstance(entries[0][0], str):
        scanner.fail("braces hold a dict or the one element of a tensor", scanner.token_end - 1)
    return _OneElement(entries[0][0])


def as_type(value: Any, type_: Type) -> Any:
    """Read a literal as a constant of this type: `1` may be True or 1.0, and `"cpu"` a device."""
    if value is not None and isinstance(type_, types.UnionType) and len(type_.members) == 2:
        type_ = type_.members[0] if types.NONE in type_.members else type_
    match value, type_:
        case Missing(text), types.ListType() | types.DictType() if text.startswith("annotate("):
            return [] if isinstance(type_, types.ListType) else {}
        case int(), types.BOOL:
            return bool(value)
        case int(), types.FLOAT:
            return float(value)
        case str(), types.DEVICE:
            return Device.parse(value)
        case _OneElement(), _:
            return _tensor(value.number, type_)
        case list(), _:
            element = type_.element if isinstance(type_, types.ListType) else types.ANY
            return _whole([as_type(item, element) for item in value], list)
        case tuple(), _:
            fits = isinstance(type_, types.TupleType) and len(type_.elements) == len(value)
            return _whole(list(map(as_type, value, types.parts(type_) if fits else [types.ANY] * len(value))), tuple)
        case dict(), _:
            key, item = types.parts(type_) if isinstance(type_, types.DictType) else (types.ANY, types.ANY)
            items = [as_type(held, item) for held in value.values()]
            return _whole(items, lambda items: dict(zip((as_type(k, key) for k in value), items, strict=True)))
    return value


def _whole(items: list[Any], build: Any) -> Any:
    """A container is as missing as any of its items."""
    return Missing("<Tensors>") if any(isinstance(item, Missing) for item in items) else build(items)


def _tensor(number: complex, type_: Type) -> Tensor | Missing:
    known = type_ if isinstance(type_, types.TensorType) else types.TENSOR
    sizes = [size or 1 for size in known.sizes or ()]
    dtype = known.dtype or DType.of_number(number)
    if math.prod(sizes) != 1 or len(sizes) > 64 or dtype.is_quantized:
        return Missing("<Tensor>")
    with np.errstate(all="ignore"):
        tensor = Tensor.of(np.full(sizes, number).astype(dtype.numpy))
    tensor.device = known.device or tensor.device
    return tensor
