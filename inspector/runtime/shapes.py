"""Shape rules that many kernels share, and the parts to build others from. `declare` says what a rule is."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.ir.types import Sizes, TensorType
from inspector.runtime.promotion import floating, inferred_type
from inspector.runtime.unknown import UNKNOWN, Undecided, known

Shaped = Tensor | TensorType
Size = int | None
Rule = Callable[..., TensorType]


def axis(dim: int, rank: int) -> int:
    """A dimension counted from the front. A rank-0 tensor takes 0 and -1."""
    rank = rank or 1
    if not -rank <= dim < rank:
        raise ValueError(f"dimension {dim} is out of the range {-rank} to {rank - 1}")
    return dim % rank


def axes(dims: int | Sequence[int] | None, rank: int) -> tuple[int, ...]:
    """The dimensions that a reduction covers: all of them if none is named."""
    found = tuple(axis(dim, rank) for dim in ([dims] if isinstance(dims, int) else dims or ()))
    if len(set(found)) != len(found):
        raise ValueError(f"a dimension appears twice in {dims}")
    return found if found and rank else tuple(range(rank))


def sizes_of(x: Shaped) -> Sizes:
    """The sizes, for a rule that cannot go on without the rank."""
    if x.sizes is None:
        raise Undecided
    return x.sizes


def given_sizes(size: Sequence[int]) -> Sizes:
    """A list argument as sizes in a type."""
    return tuple(map(known, size))


def blurred(sizes: Sizes | None) -> Sizes | None:
    """The rank alone."""
    return None if sizes is None else (None,) * len(sizes)


def replaced(sizes: Sequence[Any], dim: int, *new: Any) -> tuple[Any, ...]:
    """Sizes or strides with others, or none, in the place of one dimension."""
    dim = axis(dim, len(sizes))
    return (*sizes[:dim], *new, *sizes[dim + 1 :])


def product(sizes: Iterable[Size]) -> Size:
    factors = list(sizes)
    return 0 if 0 in factors else None if None in factors else math.prod(n for n in factors if n)


def broadcast_sizes(*all_sizes: Sequence[Any]) -> tuple[Any, ...]:
    """The sizes that these broadcast to. An unknown size must be 1 or agree with a known one, or the call raises."""
    result: list[Size] = [1] * max(map(len, all_sizes), default=0)
    for sizes in all_sizes:
        for dim, size in enumerate(sizes, len(result) - len(sizes)):
            if result[dim] == 1 or (result[dim] is None and size != 1):
                result[dim] = size
            elif size not in (1, None, result[dim]):
                raise ValueError(f"the sizes {' and '.join(str(list(s)) for s in all_sizes)} do not broadcast")
    return tuple(result)


def common_sizes(*operands: Any) -> Sizes | None:
    """The broadcast sizes of the tensors among a rule's arguments."""
    all_sizes = [x.sizes for x in operands if isinstance(x, TensorType)]
    return None if None in all_sizes else broadcast_sizes(*(sizes for sizes in all_sizes if sizes))


def reduced_sizes(sizes: Sizes | None, dim: int | Sequence[int] | None, keepdim: bool) -> Sizes | None:
    if keepdim is UNKNOWN:
        return None
    listed = [dim] if isinstance(dim, int) else [] if dim is None else dim
    if listed is UNKNOWN:
        return blurred(sizes) if keepdim else None
    if sizes is None:
        return None if keepdim or listed else ()
    if any(each is UNKNOWN for each in listed):
        return blurred(sizes if keepdim else sizes[len(listed) :])
    gone = axes(listed, len(sizes))
    return tuple(1 if d in gone else size for d, size in enumerate(sizes) if keepdim or d not in gone)


def sized(rule: Callable[..., Sizes | None]) -> Rule:
    """Make a rule from a function for the sizes. The first argument's dtype is kept, even if that is undecided."""
    return _completed(rule, lambda sizes: None)


def resized(rule: Callable[..., Sizes | None]) -> Rule:
    """Like `sized`, for an operator that also keeps the rank."""
    return _completed(rule, blurred)


def _completed(rule: Callable[..., Sizes | None], fallback: Callable[[Sizes | None], Sizes | None]) -> Rule:
    @wraps(rule)
    def complete(x: TensorType, /, *rest: Any, **named: Any) -> TensorType:
        try:
            return TensorType(x.dtype, rule(x, *rest, **named))
        except Undecided:
            return TensorType(x.dtype, fallback(x.sizes))

    return complete


def same_shape(x: TensorType, /) -> TensorType:
    return TensorType(x.dtype, x.sizes)


def same_rank(x: TensorType, /) -> TensorType:
    return TensorType(x.dtype, blurred(x.sizes))


def same_dtype(x: TensorType, /) -> TensorType:
    return TensorType(x.dtype)


def same_shape_floating(x: TensorType, /) -> TensorType:
    return TensorType(x.dtype and floating(x.dtype), x.sizes)


def same_shape_as(dtype: DType) -> Rule:
    """The first argument's sizes, with a fixed dtype."""

    def rule(x: TensorType, /) -> TensorType:
        return TensorType(dtype, x.sizes)

    return rule


def converted(x: TensorType, /, dtype: int | None = None) -> TensorType:
    """The same sizes, in the dtype that an optional argument asks for."""
    return TensorType(asked_type(dtype, x.dtype), x.sizes)


def asked_type(code: int | None, default: DType | None) -> DType | None:
    return default if code is None else None if code is UNKNOWN else DType.from_code(code)


def broadcast(a: Any, b: Any, /) -> TensorType:
    return TensorType(inferred_type(a, b), common_sizes(a, b))


def reduced(x: TensorType, /, dim: Any = None, keepdim: bool = False, dtype: int | None = None) -> TensorType:
    return TensorType(asked_type(dtype, x.dtype), reduced_sizes(x.sizes, dim, keepdim))
