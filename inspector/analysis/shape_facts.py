"""The facts of shape propagation, and how two of them combine."""

from typing import Any

from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.tensor import Tensor, format_sizes
from inspector.ir.types import TensorType, Type
from inspector.runtime.unknown import UNKNOWN

_PLAIN = (bool, int, float, str, type(None), Device)


def describe(value: Any) -> Any:
    """The fact for a value that is at hand."""
    if isinstance(value, Tensor):
        return TensorType(value.dtype, value.sizes)
    if isinstance(value, list | tuple):
        return type(value)(map(describe, value))
    return value if isinstance(value, _PLAIN) else UNKNOWN


def of_type(type_: Type) -> Any:
    if isinstance(type_, TensorType):
        return TensorType(type_.dtype, type_.sizes)
    if isinstance(type_, types.TupleType):
        return tuple(map(of_type, type_.elements))
    return None if type_ == types.NONE else UNKNOWN


def is_known(fact: Any) -> bool:
    """Whether the fact is the whole value."""
    return all(map(is_known, fact)) if isinstance(fact, list | tuple) else isinstance(fact, _PLAIN)


def same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    # Comparing floats as text keeps 0.0 from -0.0, and lets a NaN settle.
    return repr(a) == repr(b) if isinstance(a, float) else bool(a == b)


def admits(fact: Any, actual: Any) -> bool:
    """Whether a fact is true of the value that `actual` describes."""
    return same(merge(fact, actual), fact)


def merge(a: Any, b: Any) -> Any:
    """What is known of a value that is either of two."""
    if same(a, b):
        return a
    if isinstance(a, TensorType) and isinstance(b, TensorType):
        sizes = None
        if a.sizes is not None and b.sizes is not None and a.rank == b.rank:
            sizes = tuple(m if m == n else None for m, n in zip(a.sizes, b.sizes, strict=True))
        return TensorType(a.dtype if a.dtype is b.dtype else None, sizes)
    if isinstance(a, list | tuple) and type(a) is type(b) and len(a) == len(b):
        return type(a)(map(merge, a, b))
    return UNKNOWN


def meet(fact: Any, declared: Type) -> Any:
    """A fact, with its gaps filled from the value's declared type."""
    if fact is UNKNOWN:
        return of_type(declared)
    if not isinstance(declared, TensorType):
        return fact
    if not isinstance(fact, TensorType):
        return of_type(declared)
    sizes = declared.sizes if fact.sizes is None else fact.sizes
    if sizes and declared.sizes and len(sizes) == len(declared.sizes) and None in sizes:
        sizes = tuple(n if m is None else m for m, n in zip(sizes, declared.sizes, strict=True))
    return fact if sizes is fact.sizes and fact.dtype else TensorType(fact.dtype or declared.dtype, sizes)


def fact_text(fact: TensorType) -> str:
    """`float32 1x3x8x8`, or as much of it as is known."""
    return f"{fact.dtype or ''} {'' if fact.sizes is None else format_sizes(fact.sizes)}".strip()
