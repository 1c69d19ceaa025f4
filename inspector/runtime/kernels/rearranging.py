"""Copies with the elements mirrored, repeated, shifted, masked or padded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.ir.tensor import Tensor
from inspector.ir.types import Sizes, TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.joining import cat
from inspector.runtime.kernels.reshaping import inserted, reshape
from inspector.runtime.kernels.transfers import clone, fill_in_place
from inspector.runtime.kernels.views import diagonal, size_along, slice_, transpose
from inspector.runtime.layouts import (
    CONTIGUOUS,
    allocated,
    check_allocation,
    copy_strides,
    format_strides,
    laid_out,
    moved,
    suggested_format,
)
from inspector.runtime.promotion import array_of, element
from inspector.runtime.shapes import (
    Shaped,
    axes,
    axis,
    given_sizes,
    product,
    replaced,
    resized,
    same_rank,
    same_shape,
    sized,
    sizes_of,
)
from inspector.runtime.unknown import UNKNOWN


@kernel("aten::flip", shape=same_shape)
def flip(x: Tensor, dims: list[int], /) -> Tensor:
    return moved(np.flip(x.array, axes(dims, x.rank) if dims else ()), x, copy_strides(x))


kernel("aten::flipud", shape=same_shape)(lambda x, /: flip(x, [0]))
kernel("aten::fliplr", shape=same_shape)(lambda x, /: flip(x, [1]))


@kernel("aten::rot90", shape=same_rank)
def rotate(x: Tensor, /, k: int, dims: list[int]) -> Tensor:
    first, second = axes(dims, x.rank)
    if k % 2 == 0:
        return flip(x, dims) if k % 4 else clone(x, CONTIGUOUS)
    return transpose(flip(x, [second if k % 4 == 1 else first]), first, second)


@kernel("aten::roll", shape=same_shape)
def roll(x: Tensor, /, shifts: list[int], dims: list[int]) -> Tensor:
    if len(shifts) != (len(dims) or 1):
        raise ValueError(f"the shifts {shifts} do not match the dimensions {dims}")
    if not dims or not x.numel:
        return moved(np.roll(x.array, shifts[0]), x)
    for shift, dim in zip(shifts, dims, strict=True):
        cut = -shift % size_along(x, dim)
        x = cat([slice_(x, dim, cut, None), slice_(x, dim, 0, cut)], dim)
    return x


def _repeated_sizes(x: Shaped, repeats: Sequence[int], /) -> tuple[Any, ...]:
    if x.sizes is None:
        return (None,) * len(repeats)
    if len(repeats) < len(x.sizes):
        raise ValueError(f"a tensor of rank {x.rank} needs at least as many repeats")
    own = (1,) * (len(repeats) - len(x.sizes)) + x.sizes
    return tuple(map(product, zip(own, given_sizes(repeats), strict=True)))


@kernel("aten::repeat", shape=sized(_repeated_sizes))
def repeat(x: Tensor, repeats: Sequence[int], /) -> Tensor:
    check_allocation(_repeated_sizes(x, repeats), x.dtype)
    return moved(np.tile(x.array, repeats), x)


def _for_every_dim(x: Shaped, repeats: list[int]) -> list[int]:
    return [1] * (len(sizes_of(x)) - len(repeats)) + repeats


@kernel("aten::tile", shape=sized(lambda x, repeats, /: _repeated_sizes(x, _for_every_dim(x, repeats))))
def tile(x: Tensor, repeats: list[int], /) -> Tensor:
    return repeat(x, _for_every_dim(x, repeats))


@sized
def _interleaved(x: TensorType, repeats: Any, /, dim: int | None) -> Sizes:
    times = repeats if isinstance(repeats, int) else None
    if dim is None:
        return (None if x.sizes is None else product((*x.sizes, times)),)
    sizes = sizes_of(x)
    return sizes and replaced(sizes, dim, product((sizes[axis(dim, len(sizes))], times)))


@kernel("aten::repeat_interleave", shape=_interleaved)
def repeat_each(x: Tensor, repeats: Tensor | int, /, dim: int | None, output_size: int | None) -> Tensor:
    source, dim = (x.array.ravel(), 0) if dim is None else (x.array, axis(dim, x.rank))
    counts = np.broadcast_to(repeats.array if isinstance(repeats, Tensor) else repeats, source.shape[dim])
    check_allocation(replaced(source.shape, dim, int(counts.sum(dtype=np.float64))), x.dtype)
    return moved(np.repeat(source, counts, dim), x)


@kernel("aten::repeat_interleave.Tensor", shape=lambda repeats, /: TensorType(repeats.dtype, (None,)))
def repeat_positions(repeats: Tensor, /, output_size: int | None) -> Tensor:
    return repeat_each(laid_out(np.arange(repeats.numel, dtype=repeats.dtype.numpy)), repeats, 0, output_size)


def _triangle(x: Tensor, diagonal: int, lower: bool) -> Tensor:
    if x.rank < 2:
        raise ValueError("at least two dimensions are needed")
    rows, columns = x.sizes[-2:]
    above = np.arange(columns) - np.arange(rows)[:, None]
    kept = above <= diagonal if lower else above >= diagonal
    return laid_out(np.where(kept, array_of(x, x.dtype), np.zeros((), x.dtype.numpy)))


kernel("aten::tril", shape=same_shape)(lambda x, diagonal, /: _triangle(x, diagonal, lower=True))
kernel("aten::triu", shape=same_shape)(lambda x, diagonal, /: _triangle(x, diagonal, lower=False))


def _embedded_sizes(x: Shaped, offset: int, dim1: int, dim2: int, /) -> tuple[Any, ...]:
    *sizes, length = sizes_of(x)
    side = None if length is None or offset is UNKNOWN else length + abs(offset)
    first, second = sorted(axes([dim1, dim2], len(sizes) + 2))
    return inserted(inserted(sizes, first, side), second, side)


@kernel("aten::diag_embed", shape=sized(_embedded_sizes))
def embed_diagonal(x: Tensor, offset: int, dim1: int, dim2: int, /) -> Tensor:
    result = Tensor.empty(_embedded_sizes(x, offset, dim1, dim2), x.dtype)
    np.copyto(diagonal(result, offset, dim1, dim2).writable(), array_of(x, x.dtype))
    return result


@kernel("aten::diag", shape=sized(lambda x, /: (None,) * (3 - len(sizes_of(x)))))
def diag(x: Tensor, offset: int, /) -> Tensor:
    if x.rank not in (1, 2):
        raise ValueError("a vector or a matrix is needed")
    return embed_diagonal(x, offset, 0, 1) if x.rank == 1 else moved(diagonal(x, offset).array, x)


@kernel("aten::diagflat", shape=lambda x, /: TensorType(x.dtype, (None, None)))
def diagonal_of_all(x: Tensor, offset: int, /) -> Tensor:
    return diag(reshape(x, [x.numel]), offset)


@kernel("aten::fill_diagonal_", shape=same_shape)
def fill_diagonal(x: Tensor, value: complex, /, wrap: bool) -> Tensor:
    np.fill_diagonal(x.writable(), element(value, x.dtype), wrap)
    return x


def _margins(rank: int, pad: Sequence[int]) -> list[tuple[int, int]]:
    """What goes before and after each dimension. The list names the last dimension first."""
    if len(pad) % 2 or len(pad) > 2 * rank:
        raise ValueError(f"{len(pad)} paddings do not suit a tensor of rank {rank}")
    return [(0, 0)] * (rank - len(pad) // 2) + list(zip(pad[::2], pad[1::2], strict=True))[::-1]


def _padded_sizes(x: Shaped, pad: Sequence[int], /) -> tuple[Any, ...]:
    sizes = sizes_of(x)
    return tuple(
        None if size is None or before is UNKNOWN or after is UNKNOWN else size + before + after
        for size, (before, after) in zip(sizes, _margins(len(sizes), pad), strict=True)
    )


@kernel("aten::constant_pad_nd", shape=resized(_padded_sizes))
def constant_pad(x: Tensor, pad: Sequence[int], /, value: complex = 0) -> Tensor:
    """A negative padding cuts elements off."""
    sizes, margins = _padded_sizes(x, pad), _margins(x.rank, pad)
    if any(size + min(before, 0) + min(after, 0) < 0 for size, (before, after) in zip(x.sizes, margins, strict=True)):
        raise ValueError(f"the paddings {list(pad)} cut off more than the sizes {list(x.sizes)}")
    kept = _inside(x, margins, -1)
    if max(pad, default=0) <= 0:
        return clone(kept)
    result = fill_in_place(allocated(sizes, x.dtype, format_strides(sizes, suggested_format(x))), value)
    np.copyto(_inside(result, margins, 1).writable(), array_of(kept, x.dtype))
    return result


def _inside(x: Tensor, margins: list[tuple[int, int]], sign: int) -> Tensor:
    """A view without those margins that have this sign."""
    for dim, (before, after) in enumerate(margins):
        x = slice_(x, dim, max(sign * before, 0), x.sizes[dim] - max(sign * after, 0))
    return x
