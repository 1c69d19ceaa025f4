"""What stands for the result of an FX node: a value of ours, a constant, a `Held` tensor, or a container of these."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch import fx

from inspector.debug.graph_diff.contents import content_key
from inspector.ir.graph import Value
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor

mapped = fx.node.map_aggregate


@dataclass(frozen=True, eq=False)
class Held:
    """A tensor or a native object that the graph does not compute. It gets a node only where it is used."""

    theirs: Any
    ours: Any
    path: str | None = None
    """Where the program's module has it. Without one it is a constant."""
    name: str = ""


class _Id(int):
    """Moving through a journal makes its nodes and values anew, so they are kept by id."""


def stored(symbol: Any) -> Any:
    return mapped(symbol, lambda leaf: _Id(leaf.id) if type(leaf) is Value else leaf)


def loaded(symbol: Any, program: Program) -> Any:
    if type(symbol) is _Id:
        return program.values[symbol]
    return mapped(symbol, lambda leaf: program.values[leaf] if type(leaf) is _Id else leaf)


def flat(symbol: Any) -> Iterator[Any]:
    """The leaves in the order in which `mapped` visits them."""
    found: list[Any] = []
    mapped(symbol, found.append)
    return iter(found)


def values_in(symbol: Any) -> list[Value]:
    return [symbol] if type(symbol) is Value else [leaf for leaf in flat(symbol) if type(leaf) is Value]


def is_same(a: Any, b: Any) -> bool:
    """Stricter than `==`: 1, 1.0 and True are three constants, and 0.0 is not -0.0."""
    if a is b:
        return True
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return isinstance(a, list) == isinstance(b, list) and len(a) == len(b) and all(map(is_same, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return is_same(list(a.items()), list(b.items()))
    if type(a) is not type(b):
        return False
    if isinstance(a, Held):
        return a.path == b.path and is_same_constant(a.ours, b.ours)
    if isinstance(a, slice):
        return is_same((a.start, a.stop, a.step), (b.start, b.stop, b.step))
    return repr(a) == repr(b) if isinstance(a, float | complex) else (a == b) is True


def is_same_constant(a: Any, b: Any) -> bool:
    """For our values. Tensors need the same layout as well as the same elements."""
    if a is b:
        return True
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        if (a.sizes, a.strides, a.dtype, a.device) != (b.sizes, b.strides, b.dtype, b.device):
            return False
        if a.storage.data is b.storage.data and a.offset == b.offset and a.quantizer is None:
            return True
    return content_key(a) == content_key(b)
