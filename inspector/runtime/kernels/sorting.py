"""Sorting, and everything else that finds where a value lies in an order. NaN counts as the largest value."""

from collections.abc import Callable
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import Sizes, TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.elementwise import inexact
from inspector.runtime.kernels.reductions import reduce
from inspector.runtime.layouts import copy_strides, laid_out, moved
from inspector.runtime.promotion import Operand, array_of, cast, compute_type, result_type, widened
from inspector.runtime.shapes import (
    axis,
    blurred,
    reduced,
    reduced_sizes,
    replaced,
    same_dtype,
    same_shape,
    same_shape_as,
)
from inspector.runtime.unknown import UNKNOWN, known

Found = tuple[Tensor, Tensor]
"""Values, and the indices at which they were found."""


def _with_indices(dtype: DType | None, sizes: Sizes | None) -> tuple[TensorType, TensorType]:
    return TensorType(dtype, sizes), TensorType(DType.INT64, sizes)


def _keys(x: Tensor, dim: int) -> Array:
    """What to compare, with the dimension last. Quantized integers are in the order of their values."""
    return np.moveaxis(np.atleast_1d(x.array if x.quantizer else widened(x)), axis(dim, x.rank), -1)


def _found(x: Tensor, dim: int, indices: Array, keepdim: bool = True, like_input: bool = False) -> Found:
    """The results for indices that have the dimension last."""
    dim = axis(dim, x.rank)
    indices = np.moveaxis(indices, -1, dim)
    values = np.take_along_axis(np.atleast_1d(x.array), indices, dim)
    if not (keepdim and x.sizes):
        values, indices = values.squeeze(dim), indices.squeeze(dim)
    strides = copy_strides(x) if like_input else None
    return moved(values, x, strides), laid_out(indices, strides)


def _order(keys: Array, descending: bool) -> Array:
    """Equal elements keep their order, in both directions."""
    if not descending:
        return np.argsort(keys, kind="stable")
    order: Array = keys.shape[-1] - 1 - np.argsort(keys[..., ::-1], kind="stable")[..., ::-1]
    return order


def _in_place_of(x: TensorType, /) -> tuple[TensorType, TensorType]:
    return _with_indices(x.dtype, x.sizes)


@kernel("aten::sort", shape=_in_place_of)
def sort(x: Tensor, /, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Found:
    return _found(x, dim, _order(_keys(x, dim), descending), like_input=True)


@kernel("aten::argsort", shape=same_shape_as(DType.INT64))
def argsort(x: Tensor, /, dim: int, descending: bool, stable: bool = True) -> Tensor:
    return sort(x, dim, descending)[1]


kernel("aten::msort", shape=same_shape)(lambda x, /: sort(x, 0)[0])


def _top(x: TensorType, /, k: int, dim: int) -> tuple[TensorType, TensorType]:
    return _with_indices(
        x.dtype, replaced(x.sizes, dim, known(k)) if x.sizes and dim is not UNKNOWN else blurred(x.sizes)
    )


@kernel("aten::topk", shape=_top)
def top_k(x: Tensor, /, k: int, dim: int, largest: bool, sorted: bool) -> Found:
    keys = _keys(x, dim)
    if not 0 <= k <= keys.shape[-1]:
        raise ValueError(f"{k} elements cannot be picked from {keys.shape[-1]}")
    return _found(x, dim, _order(keys, largest)[..., : k if x.sizes else 1])


def _picked(x: TensorType, /, dim: int, keepdim: bool) -> tuple[TensorType, TensorType]:
    return _with_indices(x.dtype, reduced_sizes(x.sizes, dim, keepdim))


def _declare_pick(name: str, position: Callable[[Array], Array]) -> None:
    """`position` gives one index for each row of keys, keeping the last dimension."""

    @kernel(f"aten::{name}", shape=_picked)
    def pick(x: Tensor, /, dim: int, keepdim: bool) -> Found:
        return _found(x, dim, position(_keys(x, dim)), keepdim)


def _median(keys: Array, skip_nan: bool) -> Array:
    """The lower of the two middle elements."""
    numbers = np.sum(keys == keys, -1, keepdims=True)
    rank = np.maximum(numbers - 1, 0) // 2
    if not skip_nan:
        rank = np.where(numbers < keys.shape[-1], numbers, rank)
    return np.take_along_axis(_order(keys, False), rank, -1)


def _mode(keys: Array) -> Array:
    """The last occurrence of the smallest of the most frequent values."""
    order = _order(keys, False)
    ordered, places = np.take_along_axis(keys, order, -1), np.arange(keys.shape[-1])
    run_starts = np.maximum.accumulate(np.where(ordered != np.roll(ordered, 1, -1), places, 0), -1)
    return np.take_along_axis(order, np.argmax(places - run_starts, -1, keepdims=True), -1)


_declare_pick("max.dim", lambda keys: np.argmax(keys, -1, keepdims=True))
_declare_pick("min.dim", lambda keys: np.argmin(keys, -1, keepdims=True))
_declare_pick("median.dim", lambda keys: _median(keys, skip_nan=False))
_declare_pick("nanmedian.dim", lambda keys: _median(keys, skip_nan=True))
_declare_pick("mode", _mode)


def _declare_median(name: str, skip_nan: bool) -> None:
    @kernel(f"aten::{name}.default", shape=reduced)
    def median(x: Tensor, /) -> Array:
        keys = widened(x).ravel()
        return cast(keys[_median(keys, skip_nan)[0]] if keys.size else np.array(np.nan), x.dtype)


_declare_median("median", skip_nan=False)
_declare_median("nanmedian", skip_nan=True)


@kernel("aten::kthvalue", shape=_picked)
def kth_value(x: Tensor, /, k: int, dim: int, keepdim: bool) -> Found:
    keys = _keys(x, dim)
    if not 1 <= k <= keys.shape[-1]:
        raise ValueError(f"there is no element number {k} among {keys.shape[-1]}")
    return _found(x, dim, _order(keys, False)[..., k - 1 : k], keepdim)


def _declare_arg(name: str, position: Callable[..., Any]) -> None:
    @kernel(name, shape=lambda x, /, dim, keepdim: TensorType(DType.INT64, reduced_sizes(x.sizes, dim, keepdim)))
    def arg(x: Tensor, /, dim: int | None, keepdim: bool) -> Tensor:
        along = None if dim is None or not x.sizes else axis(dim, x.rank)
        return laid_out(position(widened(x), along, keepdims=keepdim))


_declare_arg("aten::argmax", np.argmax)
_declare_arg("aten::argmin", np.argmin)


def _declare_running(name: str, extreme: np.ufunc) -> None:
    @kernel(name, shape=_in_place_of)
    def running(x: Tensor, /, dim: int) -> Found:
        keys = _keys(x, dim)
        leads = (keys == extreme.accumulate(keys, -1)) | (keys != keys)
        return _found(x, dim, np.maximum.accumulate(np.where(leads, np.arange(keys.shape[-1]), 0), -1))


_declare_running("aten::cummax", np.maximum)
_declare_running("aten::cummin", np.minimum)


def _places(values: Any, out_int32: bool) -> TensorType:
    dtype = None if out_int32 is UNKNOWN else DType.INT32 if out_int32 else DType.INT64
    return TensorType(dtype, values.sizes if isinstance(values, TensorType) else ())


@kernel("aten::searchsorted", shape=lambda sequence, values, /, out_int32: _places(values, out_int32))
def search_sorted(
    sequence: Tensor,
    values: Operand,
    /,
    out_int32: bool,
    right: bool,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    dtype = compute_type(result_type(sequence, values))
    rows, wanted = array_of(sequence, dtype), array_of(values, dtype)
    if not sequence.sizes or (sequence.rank > 1 and wanted.shape[:-1] != rows.shape[:-1]):
        raise ValueError(f"a sequence of sizes {list(rows.shape)} does not suit values of sizes {list(wanted.shape)}")
    if sorter is not None:
        rows = np.take_along_axis(rows, sorter.array, -1)
    places = np.empty(wanted.shape, np.int32 if out_int32 else np.int64)
    for row in np.ndindex(rows.shape[:-1]):
        places[row] = np.searchsorted(rows[row], wanted[row], "right" if right or side == "right" else "left")
    return laid_out(places)


@kernel("aten::bucketize", shape=lambda values, /, out_int32: _places(values, out_int32))
def bucketize(values: Operand, boundaries: Tensor, /, out_int32: bool, right: bool) -> Tensor:
    if boundaries.rank != 1:
        raise ValueError("the boundaries must be a vector")
    return search_sorted(boundaries, values, out_int32, right)


@kernel("aten::quantile", shape=same_dtype)
def quantile(x: Tensor, q: Operand, /, dim: int | None, keepdim: bool, interpolation: Any) -> Tensor:
    levels = array_of(q, x.dtype)
    return reduce(
        lambda array, **how: np.quantile(array, levels, method=interpolation, **how), x, dim, keepdim, inexact(x.dtype)
    )
