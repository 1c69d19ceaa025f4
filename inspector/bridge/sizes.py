"""PyTorch's live `SymInt`s as our sizes, with the symbols and ranges that a saved program would have."""

from collections.abc import Iterable
from typing import Any

from inspector.ir.size_parser import parse_size
from inspector.ir.sizes import Shape, Size


def size_of(size: Any) -> Size | None:
    """An `int` or a `SymInt`. It reads the expression alone, so it adds no guard to a compilation."""
    if isinstance(size, int):
        return size
    expression, environment = size.node.expr, size.node.shape_env
    known = environment.var_to_range if environment else {}
    ranges = {
        str(each): (_bound(known[each].lower), _bound(known[each].upper))
        for each in expression.free_symbols
        if each in known
    }
    return parse_size(str(expression), ranges)


def shape_of(sizes: Iterable[Any]) -> Shape:
    """A fake tensor's `shape`, for `TensorType.of`."""
    return tuple(map(size_of, sizes))


def _bound(bound: Any) -> int | None:
    return int(bound) if getattr(bound, "is_Integer", False) else None
