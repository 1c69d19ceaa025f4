"""Max and average pooling over sliding windows, in one to three dimensions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import check_rank, finished_as_2d, operand, zeros
from inspector.runtime.kernels.nn.rules import respaced, setting, size_at
from inspector.runtime.kernels.nn.windows import Ints, Window, last_axes, make_windows, output_sizes, padded, taps
from inspector.runtime.layouts import CONTIGUOUS, in_format, suggested_format
from inspector.runtime.promotion import cast
from inspector.runtime.shapes import Rule


def pool_windows(
    x: Tensor, dims: int, kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> list[Window]:
    """The checked windows. With `ceil_mode` they have more padding `after`, for the last, partial place."""
    check_poolable(x, dims)
    windows = make_windows(dims, kernel_size, stride or kernel_size, padding, dilation)
    if any(2 * window.before > window.span for window in windows):
        raise ValueError(f"the padding {padding} must be at most half of the kernel size {kernel_size}")
    return list(map(_rounded_up, windows, x.sizes[-dims:])) if ceil_mode else windows


def check_poolable(x: Tensor, dims: int, needs_channels: bool = True) -> None:
    check_rank(x, dims + 1, dims + 2)
    if 0 in x.sizes[-dims - needs_channels :]:
        raise ValueError(f"an input of sizes {list(x.sizes)} has nothing to pool")


def _rounded_up(window: Window, length: int) -> Window:
    count = window.count(length + window.stride - 1)
    if (count - 1) * window.stride >= length + window.before:
        count -= 1  # The last window must start inside the input.
    return replace(window, after=max(window.reach(count) - length - window.before, 0)) if count > 0 else window


def pool_layout(x: Tensor, dims: int) -> int:
    return suggested_format(x) if x.rank == dims + 2 else CONTIGUOUS


def pooled(result: Array, x: Tensor, dims: int, dtype: DType | None = None, keeps_layout: bool | None = None) -> Tensor:
    """A pool's result, by default in the dtype of its input and, below three dimensions, in its layout."""
    dtype, keeps_layout = dtype or x.dtype, dims < 3 if keeps_layout is None else keeps_layout
    if keeps_layout and (dims, x.rank) == (1, 3):
        return finished_as_2d(result, dtype, x)
    return in_format(cast(result, dtype), pool_layout(x, dims) if keeps_layout else CONTIGUOUS)


def reduce_windows(x: Array, windows: Sequence[Window], combine: np.ufunc, fill: float) -> Array:
    """Max and sum can go one axis at a time, which takes 3 + 3 passes in place of 3 × 3."""
    for axis, window, count in zip(range(-len(windows), 0), windows, output_sizes(x.shape, windows), strict=True):
        rest = -axis - 1
        x = padded(x, [window, *[Window(1)] * rest], fill)
        first, *others = (x[last_axes(tap, *[slice(None)] * rest)] for tap in window.taps(count))
        x = combine(first, others.pop(0)) if others else first.copy(order="K")
        for other in others:
            combine(x, other, out=x)
    return x


def lowest(x: Array) -> float:
    return -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min


def window_divisors(lengths: Sequence[int], windows: Sequence[Window], count_include_pad: bool) -> Array:
    """How many elements each place averages. The extra padding of `ceil_mode` never counts."""
    extents = []
    for window, length in zip(windows, lengths, strict=True):
        starts = np.arange(window.count(length)) * window.stride - window.before
        margin = window.before if count_include_pad else 0
        extents.append(np.minimum(starts + window.size, length + margin) - np.maximum(starts, -margin))
    return reduce(np.multiply.outer, extents)


def argmax_windows(x: Array, windows: Sequence[Window]) -> tuple[Array, Array]:
    """Each window's maximum, and the flat spatial index of its first occurrence, or of the last NaN."""
    lengths, counts = x.shape[-len(windows) :], output_sizes(x.shape, windows)
    places = padded(np.arange(math.prod(lengths)).reshape(lengths), windows, -1)
    values = padded(x, windows, lowest(x))
    best = np.full_like(x, lowest(x), shape=(*x.shape[: -len(windows)], *counts))
    where = np.full_like(best, -1, np.int64)
    for tap in taps(windows, counts):
        value = values[tap]
        np.copyto(where, places[tap], where=(value > best) | (value != value) | (where < 0))
        np.maximum(best, value, out=best)
    return best, where


def with_indices(values: TensorType) -> tuple[TensorType, TensorType]:
    return values, TensorType(DType.INT64, values.sizes)


def pool_shape(dims: int) -> Rule:
    def shape(
        x: TensorType, /, kernel_size: Ints, stride: Ints, padding: Ints, ceil_mode: bool, dilation: Ints = 1
    ) -> TensorType:
        def length(axis: int) -> int:
            size, step, pad, gap = (setting(n, axis) for n in (kernel_size, stride or kernel_size, padding, dilation))
            window = Window(size, step, pad, pad, gap)
            return (_rounded_up(window, size_at(x, axis)) if ceil_mode else window).count(size_at(x, axis))

        return respaced(x, dims, length)

    return shape


def _declare(dims: int) -> None:
    shape = pool_shape(dims)

    def indexed_shape(
        x: TensorType, /, kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
    ) -> tuple[TensorType, TensorType]:
        return with_indices(shape(x, kernel_size, stride, padding, ceil_mode, dilation))

    @kernel(f"aten::max_pool{dims}d", shape=shape)
    def max_pool(
        x: Tensor, /, kernel_size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
    ) -> Tensor:
        windows, values = pool_windows(x, dims, kernel_size, stride, padding, dilation, ceil_mode), operand(x)
        return pooled(reduce_windows(values, windows, np.maximum, lowest(values)), x, dims, keeps_layout=dims > 1)

    @kernel(f"aten::max_pool{dims}d_with_indices", shape=indexed_shape)
    def max_pool_with_indices(x: Tensor, /, *settings: Any) -> tuple[Tensor, Tensor]:
        best, where = argmax_windows(operand(x), pool_windows(x, dims, *settings))
        return pooled(best, x, dims, keeps_layout=True), pooled(where, x, dims, DType.INT64, keeps_layout=True)

    @kernel(f"aten::avg_pool{dims}d", shape=shape)
    def avg_pool(
        x: Tensor,
        /,
        kernel_size: Ints,
        stride: Ints,
        padding: Ints,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: int | None = None,
    ) -> Tensor:
        if divisor_override == 0:
            raise ValueError("the divisor must not be zero")
        windows = pool_windows(x, dims, kernel_size, stride, padding, 1, ceil_mode)
        sums = reduce_windows(operand(x), windows, np.add, 0)
        divisors = divisor_override or window_divisors(x.sizes[-dims:], windows, count_include_pad).astype(sums.dtype)
        return pooled(sums / divisors, x, dims)


for _dims in (1, 2, 3):
    _declare(_dims)


def _unpool_shape(x: TensorType, /, output_size: Sequence[int]) -> TensorType:
    return respaced(x, len(output_size), lambda axis: output_size[axis])


@kernel("aten::max_unpool2d", "aten::max_unpool3d", shape=_unpool_shape)
def max_unpool(
    x: Tensor, indices: Tensor, /, output_size: Sequence[int], stride: Ints = 1, padding: Ints = 0
) -> Tensor:
    dims, values = len(output_size), operand(x)
    check_poolable(x, dims)
    if indices.sizes != x.sizes or indices.dtype is not DType.INT64:
        raise ValueError(f"the indices must be int64 of sizes {list(x.sizes)}, but are {indices}")
    planes, area = math.prod(x.sizes[:-dims]), math.prod(output_size)
    where = indices.array.reshape(planes, math.prod(x.sizes[-dims:]))
    if ((where < 0) | (where >= area)).any():
        raise IndexError(f"an index lies outside an output of {list(output_size)}")
    result = zeros((planes, area), values)
    np.put_along_axis(result, where, values.reshape(where.shape), axis=1)
    return pooled(result.reshape(*x.sizes[:-dims], *output_size), x, dims)
