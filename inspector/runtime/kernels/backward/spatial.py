"""Gradients of pooling, resizing and padding. Each sends an element's gradient back to the inputs that made it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.backward.gradients import along_axes, check_sizes, like_input, of_input_sizes, scattered
from inspector.runtime.kernels.nn import interpolation
from inspector.runtime.kernels.nn.adaptive_pooling import adaptive_bins
from inspector.runtime.kernels.nn.operands import finished, floats, operand
from inspector.runtime.kernels.nn.padding import pad
from inspector.runtime.kernels.nn.pooling import pool_windows, pooled, window_divisors
from inspector.runtime.kernels.nn.resampling import Resize
from inspector.runtime.kernels.nn.windows import Ints, output_sizes, overlap_add
from inspector.runtime.layouts import CONTIGUOUS, suggested_format


def _declare_pools(dims: int) -> None:
    @kernel(
        f"aten::max_pool{dims}d_with_indices_backward",
        f"aten::adaptive_max_pool{dims}d_backward",
        shape=like_input,
    )
    def max_pool(grad: Tensor, x: Tensor, /, *settings: Any) -> Tensor:
        indices = settings[-1]
        check_sizes(grad, indices.sizes)
        keeps_layout = dims == 2 or len(settings) > 3
        return pooled(scattered(floats(grad), indices.array, x.sizes, dims), x, dims, keeps_layout=keeps_layout)

    @kernel(f"aten::avg_pool{dims}d_backward", shape=like_input)
    def avg_pool(
        grad: Tensor,
        x: Tensor,
        /,
        kernel_size: Ints,
        stride: Ints,
        padding: Ints,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: int | None,
    ) -> Tensor:
        windows, lengths = pool_windows(x, dims, kernel_size, stride, padding, 1, ceil_mode), x.sizes[-dims:]
        counts, planes, upstream = output_sizes(lengths, windows), math.prod(x.sizes[:-dims]), floats(grad)
        check_sizes(grad, (*x.sizes[:-dims], *counts))
        divisors = divisor_override or window_divisors(lengths, windows, count_include_pad).astype(upstream.dtype)
        shares = (upstream / divisors).reshape(1, planes, 1, *counts)
        columns = np.broadcast_to(shares, (1, planes, math.prod(window.size for window in windows), *counts))
        return pooled(overlap_add(columns, windows, lengths).reshape(x.sizes), x, dims)

    @kernel(f"aten::_adaptive_avg_pool{dims}d_backward", shape=like_input)
    def adaptive_avg_pool(grad: Tensor, x: Tensor, /) -> Tensor:
        matrices = [np.zeros(sizes) for sizes in zip(grad.sizes[-dims:], x.sizes[-dims:], strict=True)]
        for matrix, bins in zip(matrices, adaptive_bins(x, dims, grad.sizes[-dims:]), strict=True):
            for row, part in zip(matrix, bins, strict=True):
                row[part] = 1 / (part.stop - part.start)
        return pooled(along_axes(floats(grad), matrices).reshape(x.sizes), x, dims)


for _dims in (2, 3):
    _declare_pools(_dims)


_ALWAYS_CONTIGUOUS = ("upsample_nearest3d", "_upsample_nearest_exact3d", "upsample_bicubic2d")


def _resizing_matrix(method: interpolation.Method, resizes: Sequence[Resize], dim: int) -> Array:
    """What resizing does along one axis, found by resizing each unit vector."""
    length, real = resizes[dim].length, resizes[dim].real
    alone = [each if at == dim else replace(each, length=1, target=1, factor=None) for at, each in enumerate(resizes)]
    units = np.eye(length, dtype=real).reshape(length, 1, *(each.length for each in alone))
    return method(Tensor.of(units), alone).array.reshape(length, resizes[dim].target).T


def _resized_back(grad: TensorType, /, input_size: list[int]) -> TensorType:
    return of_input_sizes(grad, input_size)


def _declare_resizing(name: str, dims: int, method: interpolation.Method) -> None:
    @kernel(f"aten::{name}_backward", shape=_resized_back)
    def upsample(
        grad: Tensor,
        /,
        output_size: list[int],
        input_size: list[int],
        align_corners: bool = False,
        scales: float | None = None,
        scales_d: float | None = None,
        scales_h: float | None = None,
        scales_w: float | None = None,
    ) -> Tensor:
        check_sizes(grad, (*input_size[:2], *output_size))
        x, factors = grad.strided(input_size, [0] * len(input_size)), [scales_d, scales_h, scales_w or scales][-dims:]
        resizes = interpolation.plan(x, output_size, factors, align_corners)
        matrices = [_resizing_matrix(method, resizes, dim) for dim in range(dims)]
        layout = CONTIGUOUS if name in _ALWAYS_CONTIGUOUS else suggested_format(grad)
        return finished(along_axes(floats(grad), matrices), grad, layout)


for _method, _names in interpolation.METHODS.values():
    for _dims, _name in _names.items():
        _declare_resizing(_name, _dims, _method)


def _declare_padding(name: str, mode: str, dims: int) -> None:
    @kernel(f"aten::{name}_pad{dims}d_backward", shape=like_input)
    def padded(grad: Tensor, x: Tensor, amounts: list[int], /) -> Tensor:
        lengths, upstream = x.sizes[-dims:], operand(grad)
        places = pad(Tensor.of(np.arange(math.prod(lengths)).reshape(1, *lengths)), amounts, mode).array[0]
        check_sizes(grad, (*x.sizes[:-dims], *places.shape))
        total = scattered(upstream.real, places, x.sizes, dims)
        if grad.dtype.is_complex:
            total = total + 1j * scattered(upstream.imag, places, x.sizes, dims)
        return finished(total, x, suggested_format(x))


for _dims in (1, 2, 3):
    _declare_padding("reflection", "reflect", _dims)
    _declare_padding("replication", "replicate", _dims)
