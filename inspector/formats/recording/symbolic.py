"""Symbolic sizes in a recording. A type's text has `*` for each, so they are saved beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from inspector.ir import types
from inspector.ir.size_parser import parse_size
from inspector.ir.sizes import Expression
from inspector.ir.types import TensorType, Type


def encode_size(size: Expression) -> list[Any]:
    """Its text, and the range of each symbol."""
    return [str(size), {symbol.name: [symbol.low, symbol.high] for symbol in size.symbols}]


def decode_size(text: str, ranges: dict[str, Any]) -> Expression:
    if not all(bound is None or type(bound) is int for bounds in ranges.values() for bound in bounds):
        raise ValueError("a symbol's range is not made of integers")
    size = parse_size(text, ranges)
    if not isinstance(size, Expression):
        raise ValueError(f"{text[:40]!r} is no symbolic size")
    return size


def with_expressions(type_: Type, rows: Iterator[Sequence[Any]]) -> Type:
    """The type with the next row as the `expressions` of each of its tensors."""
    if not isinstance(type_, TensorType):
        return types.with_parts(type_, [with_expressions(part, rows) for part in types.parts(type_)])
    row = tuple(next(rows, ()))
    if len(row) not in (0, type_.rank) or not all(isinstance(size, Expression | None) for size in row):
        raise ValueError("a type and its symbolic sizes disagree")
    return replace(type_, expressions=row)
