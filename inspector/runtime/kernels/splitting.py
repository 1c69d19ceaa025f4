"""Splitting a tensor into a list of views."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

from inspector.errors import CannotRunError
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.kernels.viewing import view_kernel
from inspector.runtime.kernels.views import select, size_along, slice_
from inspector.runtime.shapes import Size, axis, blurred, replaced, sizes_of
from inspector.runtime.unknown import UNKNOWN, Undecided, known

_MOST_PIECES = 1 << 20


def _counted(count: int) -> range:
    if count > _MOST_PIECES:
        raise CannotRunError(f"a split into {count:,} pieces is over the limit of {_MOST_PIECES:,}")
    return range(count)


def _fixed_lengths(total: Size, length: int | list[int]) -> list[int]:
    if isinstance(length, list):
        if total is not None and not any(n is UNKNOWN for n in length) and (sum(length) != total or min(length) < 0):
            raise ValueError(f"pieces of lengths {length} do not make up a dimension of size {total}")
        return length
    if total is None:
        raise Undecided
    if length < 0 or (total and not length):
        raise ValueError(f"a dimension of size {total} cannot be split into pieces of length {length}")
    return [min(length, total - piece * length) for piece in _counted(-(-total // length))] if total else [0]


def _chunk_lengths(total: Size, chunks: int) -> list[int]:
    if chunks <= 0:
        raise ValueError("the number of chunks must be positive")
    if total is None:
        raise Undecided  # There may be fewer chunks than were asked for.
    return _fixed_lengths(total, -(-total // chunks)) if total else [0 for _ in _counted(chunks)]


def _declare_split(names: str, lengths_of: Callable[[Size, Any], list[int]]) -> None:
    def rule(x: TensorType, how: Any, /, dim: int) -> list[TensorType]:
        if x.sizes is None or not x.sizes or dim is UNKNOWN:
            return [TensorType(x.dtype, blurred(x.sizes)) for _ in lengths_of(None, how)]
        lengths = lengths_of(x.sizes[axis(dim, len(x.sizes))], how)
        return [TensorType(x.dtype, replaced(x.sizes, dim, known(length))) for length in lengths]

    @view_kernel(names, rule)
    def split(x: Tensor, how: Any, /, dim: int) -> list[Tensor]:
        lengths = lengths_of(size_along(x, dim), how)
        return [slice_(x, dim, start, end) for start, end in pairwise([0, *accumulate(lengths)])]


_declare_split("split split_with_sizes unsafe_split unsafe_split_with_sizes", _fixed_lengths)
_declare_split("chunk unsafe_chunk", _chunk_lengths)


def _sections(x: TensorType, how: Any, /) -> list[TensorType]:
    if isinstance(how, TensorType):
        raise Undecided
    return [TensorType(x.dtype, blurred(x.sizes)) for _ in _counted(how if isinstance(how, int) else len(how) + 1)]


@view_kernel("tensor_split", _sections)
def tensor_split(x: Tensor, how: Any, /, dim: int) -> list[Tensor]:
    cuts = how.array.tolist() if isinstance(how, Tensor) else how
    if isinstance(cuts, int):
        if cuts <= 0:
            raise ValueError("the number of sections must be positive")
        length, longer = divmod(size_along(x, dim), cuts)
        cuts = [piece * length + min(piece, longer) for piece in _counted(cuts)[1:]]
    return [slice_(x, dim, start, end) for start, end in pairwise([0, *cuts, None])]


def _declare_even_split(name: str, dim_for: Callable[[int], int]) -> None:
    @view_kernel(name, _sections)
    def split(x: Tensor, how: int | list[int], /) -> list[Tensor]:
        dim = dim_for(x.rank)
        if isinstance(how, int) and size_along(x, dim) % how:
            raise ValueError(f"dimension {dim} of size {x.sizes[dim]} does not split into {how} equal sections")
        return tensor_split(x, how, dim)


_declare_even_split("hsplit", lambda rank: int(rank > 1))
_declare_even_split("vsplit", lambda rank: 0 if rank > 1 else 1)
_declare_even_split("dsplit", lambda rank: 2)


def _unbound(x: TensorType, /, dim: int) -> list[TensorType]:
    sizes = sizes_of(x)
    count = sizes[axis(dim, len(sizes))] if sizes else None
    if count is None:
        raise Undecided
    return [TensorType(x.dtype, replaced(sizes, dim)) for _ in _counted(count)]


@view_kernel("unbind", _unbound)
def unbind(x: Tensor, /, dim: int) -> list[Tensor]:
    return [select(x, dim, index) for index in _counted(size_along(x, dim))]
