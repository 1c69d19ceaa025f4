"""Joining tensors."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from inspector.ir.dtypes import promote
from inspector.ir.tensor import Tensor
from inspector.ir.types import Sizes, TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.elementwise import aten
from inspector.runtime.kernels.reshaping import at_least, inserted, reshape, unsqueeze, view
from inspector.runtime.kernels.transfers import fill_in_place
from inspector.runtime.kernels.views import expand
from inspector.runtime.layouts import CONTIGUOUS, allocated, format_strides, suggested_format
from inspector.runtime.promotion import array_of
from inspector.runtime.shapes import axis, blurred, product, replaced
from inspector.runtime.unknown import UNKNOWN

_EMPTY = (0,)
"""`cat` skips tensors of exactly these sizes, whatever the rank of the others."""


def _common_dtype(tensors: Sequence[TensorType]) -> Any:
    dtypes = [x.dtype for x in tensors if x.dtype]
    return reduce(promote, dtypes) if dtypes and len(dtypes) == len(tensors) else None


def _agreed(all_sizes: Sequence[Sizes]) -> Sizes:
    """Sizes that must be equal, so that one known size tells them all."""
    return tuple(next((n for n in column if n is not None), None) for column in zip(*all_sizes, strict=True))


def _concatenated(tensors: list[TensorType], /, dim: int) -> TensorType:
    dtype = _common_dtype(tensors)
    counted = [x.sizes for x in tensors if x.sizes != _EMPTY]
    certain = [sizes for sizes in counted if sizes is not None and sizes != (None,)]
    if not certain:
        return TensorType(dtype, None if None in counted else (None,) if counted else _EMPTY)
    if dim is UNKNOWN or not certain[0]:
        return TensorType(dtype, blurred(certain[0]))
    agreed = _agreed(certain)
    lengths = [sizes[axis(dim, len(sizes))] for sizes in certain]
    is_known = None not in lengths and len(certain) == len(counted)
    return TensorType(dtype, replaced(agreed, dim, sum(n or 0 for n in lengths) if is_known else None))


@kernel(*aten("cat concat concatenate"), shape=_concatenated)
def cat(tensors: Sequence[Tensor], /, dim: int) -> Tensor:
    if not tensors or not all(x.sizes for x in tensors):
        raise ValueError("at least one tensor is needed, and none may have rank 0")
    dtype = reduce(promote, (x.dtype for x in tensors))
    parts = [x for x in tensors if x.sizes != _EMPTY]
    if not parts:
        return Tensor.empty(_EMPTY, dtype)
    dim = axis(dim, parts[0].rank)
    if any(x.rank != parts[0].rank or replaced(x.sizes, dim) != replaced(parts[0].sizes, dim) for x in parts):
        raise ValueError(f"the sizes {[list(x.sizes) for x in parts]} must match except in dimension {dim}")
    sizes = replaced(parts[0].sizes, dim, sum(x.sizes[dim] for x in parts))
    formats = set(map(suggested_format, tensors))
    result = allocated(sizes, dtype, format_strides(sizes, formats.pop() if len(formats) == 1 else CONTIGUOUS))
    np.concatenate([array_of(x, dtype) for x in parts], dim, out=result.writable())
    return result


def _stacked(tensors: list[TensorType], /, dim: int) -> TensorType:
    certain = [x.sizes for x in tensors if x.sizes is not None]
    return TensorType(_common_dtype(tensors), inserted(_agreed(certain), dim, len(tensors)) if certain else None)


@kernel("aten::stack", shape=_stacked)
def stack(tensors: Sequence[Tensor], /, dim: int) -> Tensor:
    if len({x.sizes for x in tensors}) > 1:
        raise ValueError(f"the sizes {[list(x.sizes) for x in tensors]} must all be equal")
    if not tensors or (dim := axis(dim, tensors[0].rank + 1)) == tensors[0].rank:
        return cat([unsqueeze(x, dim) for x in tensors], dim)
    # Joining first and splitting the dimension after gives PyTorch's strides for channels-last tensors.
    return view(cat(tensors, dim), inserted(tensors[0].sizes, dim, len(tensors)))


def _declare_stacking(names: str, join: Callable[[list[Tensor]], Tensor]) -> None:
    kernel(*aten(names), shape=lambda xs, /: TensorType(_common_dtype(xs)))(lambda xs, /: join(xs))


_declare_stacking("hstack", lambda xs: cat([at_least(x, 1) for x in xs], int(xs[0].rank > 1)))
_declare_stacking("vstack row_stack", lambda xs: cat([at_least(x, 2) for x in xs], 0))
_declare_stacking("dstack", lambda xs: cat([at_least(x, 3) for x in xs], 2))
_declare_stacking("column_stack", lambda xs: cat([reshape(x, [x.numel, 1]) if x.rank < 2 else x for x in xs], 1))


def _padded_batch(sequences: list[TensorType], /) -> TensorType:
    first = sequences[0]
    return TensorType(first.dtype, first.sizes and (None, None, *first.sizes[1:]))


@kernel("aten::pad_sequence", shape=_padded_batch)
def pad_sequences(sequences: list[Tensor], /, batch_first: bool, padding_value: float, padding_side: str) -> Tensor:
    longest, first = max(x.sizes[0] for x in sequences), sequences[0]
    leading = (len(sequences), longest) if batch_first else (longest, len(sequences))
    result = fill_in_place(Tensor.empty((*leading, *first.sizes[1:]), first.dtype), padding_value)
    rows = result.writable() if batch_first else result.writable().swapaxes(0, 1)
    for row, x in zip(rows, sequences, strict=True):
        start = longest - x.sizes[0] if padding_side == "left" else 0
        row[start : start + x.sizes[0]] = array_of(x, first.dtype)
    return result


@kernel("aten::block_diag", shape=lambda xs, /: TensorType(_common_dtype(xs), (None, None)))
def block_diagonal(tensors: list[Tensor], /) -> Tensor:
    blocks = [at_least(x, 2) for x in tensors]
    sizes = [sum(along) for along in zip(*(x.sizes for x in blocks), strict=True)]
    result, top, left = Tensor.empty(sizes, reduce(promote, (x.dtype for x in blocks))), 0, 0
    for block in blocks:
        rows, columns = block.sizes
        result.writable()[top : top + rows, left : left + columns] = array_of(block, result.dtype)
        top, left = top + rows, left + columns
    return result


def _grid_order(count: int, indexing: str) -> list[int]:
    if indexing not in ("ij", "xy"):
        raise ValueError(f"indexing must be 'ij' or 'xy', not {indexing!r}")
    return [1, 0, *range(2, count)] if indexing == "xy" and count > 1 else list(range(count))


def _grids(tensors: list[TensorType], /, indexing: str = "ij") -> list[TensorType]:
    lengths = [None if x.sizes is None else product(x.sizes) for x in tensors]
    return [TensorType(x.dtype, tuple(lengths[at] for at in _grid_order(len(tensors), indexing))) for x in tensors]


@kernel("aten::meshgrid", shape=_grids)
def meshgrid(tensors: list[Tensor], /, indexing: str = "ij") -> list[Tensor]:
    if any(x.rank > 1 or x.dtype is not tensors[0].dtype for x in tensors):
        raise ValueError("the tensors must have one dtype and at most one dimension")
    order = _grid_order(len(tensors), indexing)
    sizes = [tensors[at].numel for at in order]
    return [expand(view(x, [x.numel if at == i else 1 for at in order]), sizes) for i, x in enumerate(tensors)]


@kernel("aten::cartesian_prod", shape=lambda xs, /: TensorType(_common_dtype(xs), (None, len(xs))[: len(xs)]))
def cartesian_product(tensors: list[Tensor], /) -> Tensor:
    return tensors[0] if len(tensors) == 1 else stack([reshape(x, [x.numel]) for x in meshgrid(tensors)], 1)
