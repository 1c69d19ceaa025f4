"""Distinct values and how often they occur."""

import math

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.elementwise import integral
from inspector.runtime.layouts import check_allocation, laid_out
from inspector.runtime.promotion import cast, widened
from inspector.runtime.shapes import axis, blurred
from inspector.runtime.unknown import known

Distinct = tuple[Tensor, Tensor, Tensor]
"""The distinct values, which of them each element is, and their counts."""


def _distinct(x: Tensor, dim: int | None, sort: bool) -> Distinct:
    """Merge neighbours that are equal: elements, or whole slices along a dimension."""
    slices = widened(x).ravel() if dim is None else np.moveaxis(widened(x), axis(dim, x.rank), 0)
    rows = slices.reshape(len(slices), math.prod(slices.shape[1:]))
    order = np.lexsort(rows.T[::-1]) if sort and rows.size else np.arange(len(rows))
    starts = np.ones(len(rows), bool)
    starts[1:] = (rows[order[1:]] != rows[order[:-1]]).any(1)
    groups = np.empty(len(rows), np.int64)
    groups[order] = np.cumsum(starts) - 1
    values = np.moveaxis(cast(slices[order[starts]], x.dtype).copy(), 0, dim or 0)
    inverse = groups.reshape(x.sizes) if dim is None else groups
    return Tensor.of(values), laid_out(inverse), laid_out(np.bincount(groups))


def _if_asked(result: Tensor, asked: bool) -> Tensor:
    return result if asked else Tensor.empty([0], DType.INT64)


def _distinct_rule(x: TensorType, /, dim: int | None = None) -> tuple[TensorType, TensorType, TensorType]:
    values = TensorType(x.dtype, (None,) if dim is None else blurred(x.sizes))
    return values, TensorType(DType.INT64), TensorType(DType.INT64, (None,))


@kernel("aten::_unique2", shape=_distinct_rule)
def unique(x: Tensor, /, sorted: bool, return_inverse: bool, return_counts: bool) -> Distinct:
    values, inverse, counts = _distinct(x, None, sort=True)
    return values, _if_asked(inverse, return_inverse), _if_asked(counts, return_counts)


@kernel("aten::_unique", shape=lambda x, /: _distinct_rule(x)[:2])
def unique_without_counts(x: Tensor, /, sorted: bool, return_inverse: bool) -> tuple[Tensor, Tensor]:
    return unique(x, sorted, return_inverse, False)[:2]


@kernel("aten::unique_dim", shape=_distinct_rule)
def unique_slices(x: Tensor, /, dim: int, sorted: bool, return_inverse: bool, return_counts: bool) -> Distinct:
    return _distinct(x, dim, sort=True)


@kernel("aten::unique_dim_consecutive", shape=_distinct_rule)
def unique_slices_in_a_row(x: Tensor, /, dim: int, return_inverse: bool, return_counts: bool) -> Distinct:
    return _distinct(x, dim, sort=False)


@kernel("aten::unique_consecutive", shape=_distinct_rule)
def unique_consecutive(x: Tensor, /, return_inverse: bool, return_counts: bool, dim: int | None) -> Distinct:
    values, inverse, counts = _distinct(x, dim, sort=False)
    if dim is not None and (dim, x.rank) != (0, 1):
        return values, inverse, counts
    return values, _if_asked(inverse, return_inverse), _if_asked(counts, return_counts)


@kernel("aten::bincount", shape=lambda x, /, weights: TensorType(DType.INT64 if weights is None else None, (None,)))
def bincount(x: Tensor, /, weights: Tensor | None, minlength: int) -> Array:
    bins = widened(x, integral(x.dtype)).astype(np.int64)
    check_allocation([max(int(bins.max(initial=0)), minlength)], DType.INT64)
    if weights is None or not x.numel:
        return np.bincount(bins, minlength=minlength)
    totals = np.bincount(bins, widened(weights, DType.FLOAT64), minlength)
    return cast(totals, DType.FLOAT32 if weights.dtype is DType.FLOAT32 else DType.FLOAT64)


@kernel("aten::histc", shape=lambda x, /, bins: TensorType(x.dtype, (known(bins),)))
def histogram(x: Tensor, /, bins: int, min: float, max: float) -> Array:
    check_allocation([bins], DType.FLOAT64)
    values = widened(x)
    if min == max and values.size:
        min, max = float(values.min()), float(values.max())
    return cast(np.histogram(values, bins, (min - 1, max + 1) if min == max else (min, max))[0], x.dtype)
