"""Reductions and scans. Their results are contiguous, whatever the input's layout."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.arithmetic import subtract
from inspector.runtime.kernels.elementwise import Formula, any_dtype, aten, inexact, pointwise_kernel
from inspector.runtime.kernels.joining import cat
from inspector.runtime.kernels.transfers import clone
from inspector.runtime.layouts import laid_out
from inspector.runtime.promotion import cast, chosen_type, floating, real_type, widened
from inspector.runtime.shapes import (
    Rule,
    asked_type,
    axes,
    axis,
    blurred,
    broadcast_sizes,
    given_sizes,
    reduced,
    reduced_sizes,
    replaced,
    same_shape,
)

Dims = int | list[int] | None


def reduce(formula: Formula, x: Tensor, dim: Dims, keepdim: bool, dtype: DType, result: DType | None = None) -> Tensor:
    """Call a formula as numpy's reductions are called, on the elements in `dtype`."""
    return laid_out(cast(formula(widened(x, dtype), axis=axes(dim, x.rank), keepdims=keepdim), result or dtype))


def reduced_to(dtype_for: Callable[[DType], DType]) -> Rule:
    """The rule of a reduction whose dtype, unless one is asked for, follows from the input's."""

    def rule(x: TensorType, /, dim: Dims = None, keepdim: bool = False, dtype: int | None = None) -> TensorType:
        return TensorType(asked_type(dtype, x.dtype and dtype_for(x.dtype)), reduced_sizes(x.sizes, dim, keepdim))

    return rule


def _declare(names: str, formula: Formula, dtype_for: Callable[[DType], DType]) -> None:
    @kernel(*aten(names), shape=reduced_to(dtype_for))
    def reduction(x: Tensor, /, dim: Dims = None, keepdim: bool = False, dtype: int | None = None) -> Tensor:
        return reduce(formula, x, dim, keepdim, dtype_for(x.dtype) if dtype is None else DType.from_code(dtype))


def accumulated(dtype: DType) -> DType:
    return DType.INT64 if dtype.category < 2 and not dtype.is_quantized else dtype


def _mean(array: Array, axis: tuple[int, ...], keepdims: bool) -> Any:
    inexact(DType.from_numpy(array.dtype))
    return array.sum(axis, keepdims=keepdims) / math.prod(array.shape[dim] for dim in axis)


def _mean_of_numbers(array: Array, **how: Any) -> Any:
    return np.nansum(array, **how) / np.sum(~np.isnan(array), **how)


def _log_sum_exp(array: Array, axis: tuple[int, ...], keepdims: bool) -> Any:
    peak = np.max(array.real, axis, keepdims=True, initial=-np.inf)
    peak = np.where(np.isinf(peak), 0, peak)
    result = np.log(np.exp(array - peak).sum(axis, keepdims=True)) + peak
    return result if keepdims else result.squeeze(axis)


_declare("sum", np.add.reduce, accumulated)
_declare("nansum", np.nansum, accumulated)
_declare("prod", np.multiply.reduce, accumulated)
_declare("mean", _mean, lambda dtype: dtype if dtype.is_quantized else inexact(dtype))
_declare("nanmean", _mean_of_numbers, inexact)
_declare("amax max.default", np.max, any_dtype)
_declare("amin min.default", np.min, any_dtype)
_declare("logsumexp special_logsumexp", _log_sum_exp, floating)


def _both(x: TensorType, /, dim: Dims, keepdim: bool) -> tuple[TensorType, TensorType]:
    return reduced(x, dim, keepdim), reduced(x, dim, keepdim)


@kernel("aten::aminmax", shape=_both)
def extremes(x: Tensor, /, dim: int | None, keepdim: bool) -> tuple[Tensor, Tensor]:
    return reduce(np.min, x, dim, keepdim, x.dtype), reduce(np.max, x, dim, keepdim, x.dtype)


def _truth_type(dtype: DType) -> DType:
    return dtype if dtype is DType.UINT8 else DType.BOOL


def _declare_logical(name: str, formula: Formula) -> None:
    """Unlike elsewhere, an empty list of dimensions means none of them."""

    def rule(x: TensorType, /, dim: Dims = None, keepdim: bool = False) -> TensorType:
        sizes = x.sizes if isinstance(dim, list) and not dim else reduced_sizes(x.sizes, dim, keepdim)
        return TensorType(x.dtype and _truth_type(x.dtype), sizes)

    @kernel(name, shape=rule)
    def logical(x: Tensor, /, dim: Dims = None, keepdim: bool = False) -> Tensor:
        over = () if dim == [] else axes(dim, x.rank)
        return laid_out(cast(formula(widened(x), over, keepdims=keepdim), _truth_type(x.dtype)))


_declare_logical("aten::any", np.any)
_declare_logical("aten::all", np.all)
_declare_logical("aten::_is_any_true", np.any)
_declare_logical("aten::_is_all_true", np.all)


@kernel("aten::count_nonzero", shape=lambda x, /, dim: TensorType(DType.INT64, reduced_sizes(x.sizes, dim, False)))
def count_nonzero(x: Tensor, /, dim: Dims) -> Tensor:
    return reduce(np.sum, x, dim, False, DType.BOOL, DType.INT64)


def _declare_spread(name: str, finish: Formula) -> None:
    def spread(
        x: Tensor, /, dim: Dims = None, unbiased: bool = True, keepdim: bool = False, correction: float | None = None
    ) -> Tensor:
        def formula(array: Array, axis: tuple[int, ...], keepdims: bool) -> Any:
            deviations = array - _mean(array, axis, keepdims=True)
            squares = np.square(np.abs(deviations) if x.dtype.is_complex else deviations)
            freedom = math.prod(array.shape[d] for d in axis) - (unbiased if correction is None else correction)
            return finish(squares.sum(axis, keepdims=keepdims) / max(freedom, 0))

        return reduce(formula, x, dim, keepdim, inexact(x.dtype), real_type(x.dtype))

    def with_mean(
        x: Tensor, /, dim: Dims = None, unbiased: bool = True, keepdim: bool = False, correction: float | None = None
    ) -> tuple[Tensor, Tensor]:
        return spread(x, dim, unbiased, keepdim, correction), reduce(_mean, x, dim, keepdim, x.dtype)

    def rule_with_mean(x: TensorType, /, dim: Dims = None, keepdim: bool = False) -> tuple[TensorType, TensorType]:
        return reduced_to(real_type)(x, dim, keepdim), reduced(x, dim, keepdim)

    kernel(f"aten::{name}", shape=reduced_to(real_type))(spread)
    kernel(f"aten::{name}_mean", shape=rule_with_mean)(with_mean)


_declare_spread("var", lambda variance: variance)
_declare_spread("std", np.sqrt)


def _normed(x: TensorType, /, dim: Dims = None, keepdim: bool = False, dtype: int | None = None) -> TensorType:
    result = reduced(x, dim, keepdim, dtype)
    return TensorType(result.dtype and real_type(result.dtype), result.sizes)


@kernel("aten::linalg_vector_norm", "aten::norm", shape=_normed)
def vector_norm(
    x: Tensor, order: float | None = 2, /, dim: Dims = None, keepdim: bool = False, dtype: int | None = None
) -> Tensor:
    def formula(array: Array, **how: Any) -> Any:
        magnitudes, p = np.abs(array), 2 if order is None else order
        if math.isinf(p):
            return magnitudes.max(**how, initial=0) if p > 0 else magnitudes.min(**how, initial=np.inf)
        return np.sum(magnitudes**p, **how) ** (1 / p) if p else np.sum(magnitudes != 0, **how)

    chosen = inexact(chosen_type(dtype, x.dtype))
    return reduce(formula, x, dim, keepdim, chosen, real_type(chosen))


@kernel("aten::linalg_norm", "aten::linalg_matrix_norm", shape=_normed)
def vector_or_matrix_norm(x: Tensor, order: Any, /, dim: list[int] | None, keepdim: bool, dtype: int | None) -> Tensor:
    """Over two dimensions, an order is that of a matrix norm."""
    over = tuple(axis(each, x.rank) for each in dim or range(x.rank))
    if (dim or order is not None) and len(set(over)) not in {1, 2} & {len(over)}:
        raise ValueError(f"one dimension or two different ones are needed, not {list(over)}")
    if order is None or (len(over) == 1 and not isinstance(order, str)):
        return vector_norm(x, order, dim, keepdim, dtype)
    chosen = inexact(chosen_type(dtype, x.dtype))
    return laid_out(cast(np.linalg.norm(widened(x, chosen), order, over, keepdim), real_type(chosen)))


@pointwise_kernel("aten::dist", shape=lambda: TensorType(None, ()))
def distance(a: Tensor, b: Tensor, /, p: float) -> Tensor:
    return vector_norm(subtract(a, b), p)


@kernel("aten::renorm", shape=same_shape)
def renorm(x: Tensor, /, p: float, dim: int, maxnorm: float) -> Tensor:
    """Scale down each slice along `dim` whose norm is over `maxnorm`."""
    if x.rank < 2 or p <= 0 or maxnorm < 0:
        raise ValueError("at least two dimensions, a positive p and a maxnorm that is not negative are needed")
    norms = widened(vector_norm(x, p, list(replaced(range(x.rank), dim)), keepdim=True))
    return laid_out(cast(widened(x) * np.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1), x.dtype))


@kernel("aten::frobenius_norm", shape=_normed)
def frobenius_norm(x: Tensor, /, dim: list[int], keepdim: bool) -> Tensor:
    return vector_norm(x, 2, dim, keepdim)


@kernel(
    "aten::sum_to_size",
    shape=lambda x, size, /: TensorType(x.dtype if x.dtype and x.dtype.category > 1 else None, given_sizes(size)),
)
def sum_to_size(x: Tensor, size: list[int], /) -> Tensor:
    if broadcast_sizes(x.sizes, size) != x.sizes:
        raise ValueError(f"the sizes {size} cannot be expanded to {list(x.sizes)}")
    if size and tuple(size) == x.sizes:
        return x
    padded = [1] * (x.rank - len(size)) + size
    total = widened(x, accumulated(x.dtype)).sum(tuple(dim for dim, n in enumerate(padded) if n == 1))
    return laid_out(cast(total, accumulated(x.dtype)).reshape(size))


def _declare_scan(name: str, ufunc: np.ufunc, dtype_for: Callable[[DType], DType]) -> None:
    def rule(x: TensorType, /, dtype: int | None = None) -> TensorType:
        return TensorType(asked_type(dtype, x.dtype and dtype_for(x.dtype)), x.sizes)

    @kernel(name, shape=rule)
    def scan(x: Tensor, /, dim: int, dtype: int | None = None) -> Tensor:
        chosen = dtype_for(x.dtype) if dtype is None else DType.from_code(dtype)
        # PyTorch keeps a running float32 total in double precision.
        running = np.float64 if chosen is DType.FLOAT32 else None
        totals = ufunc.accumulate(np.atleast_1d(widened(x, chosen)), axis(dim, x.rank), running)
        return laid_out(cast(totals, chosen).reshape(x.sizes))


_declare_scan("aten::cumsum", np.add, accumulated)
_declare_scan("aten::cumprod", np.multiply, accumulated)
_declare_scan("aten::logcumsumexp", np.logaddexp, inexact)


def _differences(x: TensorType, /, prepend: TensorType | None, append: TensorType | None) -> TensorType:
    is_uniform = all(part is None or part.dtype is x.dtype for part in (prepend, append))
    return TensorType(x.dtype if is_uniform else None, blurred(x.sizes))


@kernel("aten::diff", shape=_differences)
def diff(x: Tensor, /, n: int, dim: int, prepend: Tensor | None, append: Tensor | None) -> Tensor:
    if not n:
        return clone(x)
    whole = cat([part for part in (prepend, x, append) if part is not None], dim)
    return laid_out(np.diff(whole.array, min(n, whole.sizes[dim]), dim))
