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

_KEYS = (str, int, float, complex)
_WORDS = {"None": None, "True": True, "False": False}
_NUMBER_AHEAD = re.compile(r"[-+0-9.e]++(?=[\],)}])|\"")
# The elements, then `[ CPUFloatType{2,3} ]`; for a quantized tensor the brackets may hold further tensors.
_SMALL_TENSOR = re.compile(
    r"(?:MKLDNN Tensor:)?((?:[-+*\s\w.]|\([0-9,]+\.,\.\) =){0,2000}+)"
    r"\[ (?:Variable\[)?(\w+)Type\]?\{([0-9,]{0,200})\}(?:[^\[\]\n]|\[[^\[\]\n]*\])*+\]"
)
_WHOLE_NUMBERS = re.compile(r"(?:\s*+-?[0-9]{1,15}+(?![0-9]))*+\s*")
_LEFT_OUT = re.compile(r"\[<\w+>\]|<[^<>\n]*>|object\([^()\n]*\)|__torch__[\w.]*")
_ANNOTATION = re.compile(r"annotate\([\w.\[\], ]{1,500}?\],(?= ?(?:\[|\{|None))")
_DTYPES = {dtype.ir_name: dtype for dtype in DType}


class _OneElement:
    def __init__(self, number: complex) -> None:
        self.number = number


def parse_literal(scanner: Scanner) -> Any:
    """A value as the text gives it; `as_type` then settles what the text leaves open."""
    if _NUMBER_AHEAD.match(scanner.text, scanner.position):
        return scanner.scalar()
    if found := scanner.match(_LEFT_OUT):
        return Missing(found[0])
    if found := scanner.match(_SMALL_TENSOR):
        return _small_tensor(*found.groups())
    for word, value in _WORDS.items():
        if scanner.take(word):
            return value
    with scanner.nested():
        if scanner.match(_ANNOTATION):
            value = parse_literal(scanner)
            scanner.expect(")")
            return value
        if scanner.take("["):
            return scanner.items("]", lambda: parse_literal(scanner))
        if scanner.take("("):
            return tuple(scanner.items(")", lambda: parse_literal(scanner)))
        if scanner.take("{"):
            return _braces(scanner)
    return scanner.scalar()


def _small_tensor(elements: str, kind: str, shape: str) -> Tensor | Missing:
    """Whole numbers are printed exactly. Others are rounded to a few digits, which is no use for running."""
    dtype = _DTYPES.get(kind.removeprefix("Mkldnn").removeprefix("CPU").removeprefix("CUDA"))
    sizes = [int(size) for size in shape.split(",") if size]
    is_exact = dtype and not dtype.is_complex and not dtype.is_quantized and _WHOLE_NUMBERS.fullmatch(elements)
    if not dtype or not is_exact or math.prod(sizes) != len(elements.split()) or sum(sizes) >> 20 or len(sizes) > 3:
        return Missing("<Tensor>")
    with np.errstate(all="ignore"):
        return Tensor.of(np.array(elements.split(), float).astype(dtype.numpy).reshape(sizes))


def _braces(scanner: Scanner) -> Any:
    def entry() -> tuple[Any, ...]:
        key = parse_literal(scanner)
        return (key, parse_literal(scanner)) if scanner.take(":") else (key,)

    entries = scanner.items("}", entry)
    if all(len(pair) == 2 for pair in entries):
        return dict(entries) if all(isinstance(key, _KEYS) for key, _ in entries) else Missing("<Tensors>")
    match entries:
        case [(int() | float() | complex() as number,)]:
            return _OneElement(number)
        case [((int() | float() as real, int() | float() as imaginary),)]:
            return _OneElement(complex(real, imaginary))
    return scanner.fail("braces hold a dict or the one element of a tensor", scanner.token_end - 1)


def as_type(value: Any, type_: Type) -> Any:
    """Read a literal as a constant of this type: `1` may be True or 1.0, and `"cpu"` a device."""
    if value is not None and isinstance(type_, types.UnionType) and len(type_.members) == 2:
        type_ = type_.members[0] if types.NONE in type_.members else type_
    match value, type_:
        case Tensor(), types.TensorType(device=Device() as device):
            value.device = device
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
    if math.prod(sizes) != 1 or dtype.is_quantized:
        return Missing("<Tensor>")
    with np.errstate(all="ignore"):
        tensor = Tensor.of(np.full(sizes, number if dtype.is_complex else number.real).astype(dtype.numpy))
    tensor.device = known.device or tensor.device
    return tensor
