"""Elementwise functions of quantized tensors. Clamps work on the integers; the rest go through a float table."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, PerTensor, Tensor
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel, on_quantized
from inspector.runtime.kernels import special
from inspector.runtime.kernels.nn import activations
from inspector.runtime.kernels.quantized.rounding import (
    bounds,
    by_qnnpack,
    fused_dequantize,
    per_tensor,
    plain_dequantize,
    plain_quantize,
    quantize,
    quantized,
    requantize,
)
from inspector.runtime.layouts import suggested_format
from inspector.runtime.shapes import same_shape
from inspector.runtime.storing import store_in_place


def _mapped(
    x: Tensor, function: Callable[[Array], Array], output: PerTensor | None = None, plain: bool = False
) -> Tensor:
    """Eight bits have 256 values, so the function is worked out once for each and then looked up."""
    output = output or per_tensor(x)

    def apply(integers: Array) -> Array:
        if plain:
            return plain_quantize(function(plain_dequantize(integers, per_tensor(x))), output, x.dtype)
        return requantize(function(fused_dequantize(integers, per_tensor(x))), output, x.dtype)

    if x.dtype is DType.QINT32:
        return quantized(apply(x.array), x.dtype, output, suggested_format(x))
    table = apply(np.arange(256, dtype=np.uint8).view(x.dtype.numpy))
    return quantized(special.blockwise(table.take, x.array), x.dtype, output, suggested_format(x))


@kernel("quantized::clamp", shape=same_shape)
@on_quantized("aten::clamp", "aten::clip", "aten::hardtanh")
def clamp(x: Tensor, low: float | None, high: float | None, /) -> Tensor:
    params = per_tensor(x)
    least, most = (
        end if limit is None else quantize(np.asarray(limit, np.float32), params, x.dtype)
        for limit, end in zip((low, high), bounds(x.dtype), strict=True)
    )
    return quantized(x.array.clip(least, most), x.dtype, params, suggested_format(x))


@on_quantized("aten::relu")
def relu(x: Tensor, /) -> Tensor:
    return clamp(x, 0, None)


@kernel("quantized::relu6", shape=same_shape)
@on_quantized("aten::relu6")
def relu6(x: Tensor, /, inplace: bool = False) -> Tensor:
    return store_in_place(x, replace(clamp(x, 0, 6), device=x.device)) if inplace else clamp(x, 0, 6)


@kernel("quantized::threshold", shape=same_shape)
@on_quantized("aten::threshold")
def threshold(x: Tensor, /, threshold: float, value: float) -> Tensor:
    return _mapped(x, partial(activations.threshold, threshold=threshold, value=value))


def _spanning(x: Tensor, start: int) -> PerTensor:
    """The fixed parameters of a function whose values run from `start` to 1."""
    low, high = bounds(x.dtype)
    steps = high - low + 1
    return PerTensor((1 - start) / steps, 0 if x.dtype is DType.QINT32 else low - start * steps // 2)


@on_quantized("aten::sigmoid")
def sigmoid(x: Tensor, /) -> Tensor:
    return _mapped(x, special.sigmoid, _spanning(x, 0))


@on_quantized("aten::hardsigmoid")
def hardsigmoid(x: Tensor, /) -> Tensor:
    return _mapped(x, activations.hardsigmoid, _spanning(x, 0))


@on_quantized("aten::tanh")
def tanh(x: Tensor, /) -> Tensor:
    return _mapped(x, np.tanh, _spanning(x, -1))


@on_quantized("aten::gelu")
def gelu(x: Tensor, /, approximate: str = "none") -> Tensor:
    return _mapped(x, partial(activations.gelu, approximate=approximate))


@on_quantized("aten::leaky_relu")
def leaky_relu(x: Tensor, slope: float, /) -> Tensor:
    return _mapped(x, partial(activations.leaky_relu, negative_slope=slope))


@kernel("quantized::leaky_relu", shape=same_shape)
def rescaled_leaky_relu(x: Tensor, slope: float, inplace: bool, scale: float, zero_point: int, /) -> Tensor:
    """PyTorch ignores `inplace` here."""
    return _mapped(x, partial(activations.leaky_relu, negative_slope=slope), PerTensor(scale, zero_point))


@kernel("quantized::hardswish", shape=same_shape)
def hardswish(x: Tensor, scale: float, zero_point: int, /, context: Context) -> Tensor:
    return _mapped(x, activations.hardswish, PerTensor(scale, zero_point), plain=by_qnnpack(x, context))


def _declare_rescaled(name: str, function: Callable[..., Array]) -> None:
    @kernel(f"quantized::{name}", shape=same_shape)
    def rescaled(x: Tensor, scale: float, zero_point: int, /, *settings: float) -> Tensor:
        return _mapped(x, lambda values: function(values, *settings), PerTensor(scale, zero_point))


_declare_rescaled("sigmoid", special.sigmoid)
_declare_rescaled("elu", activations.elu)
_declare_rescaled("celu", activations.celu)
