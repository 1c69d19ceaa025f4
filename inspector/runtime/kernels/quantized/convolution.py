"""Quantized convolutions. Padding stands for the value 0, so it adds nothing to a sum of centred integers."""

from typing import Any

import numpy as np

from inspector.ir.tensor import Array, PerTensor, Tensor
from inspector.ir.types import TensorType
from inspector.ir.values import Object
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.convolution import convolve, convolved_type
from inspector.runtime.kernels.nn.operands import (
    channels_innermost,
    channels_second,
    check_rank,
    with_height,
    without_height,
)
from inspector.runtime.kernels.quantized.accumulation import accumulate, rescale, weights_of
from inspector.runtime.kernels.quantized.rounding import centred, per_tensor, quantized
from inspector.runtime.layouts import CHANNELS_LAST, CHANNELS_LAST_3D


def _settings(packed: Object) -> tuple[Any, Any, Any, int, Any]:
    slots = packed.slots
    output_padding = slots["output_padding"] if slots["transposed"] else None
    return slots["stride"], slots["padding"], slots["dilation"], slots["groups"], output_padding


def _convolve(x: Tensor, packed: Object, output: PerTensor, relu: bool, context: Context) -> Tensor:
    weights, layout = weights_of(packed), CHANNELS_LAST if x.rank == 4 else CHANNELS_LAST_3D

    def product(values: Array, weight: Array) -> Array:
        return convolve(values, weight, *_settings(packed), channels_last=True)

    if packed.slots["transposed"]:
        sums = channels_innermost(product(centred(x).astype(np.float64), weights.centred(dtype=np.float64)))
    else:
        sums = accumulate(centred(x), weights, product, divisible=packed.slots["groups"] == 1)
    integers = rescale(sums, weights, per_tensor(x).scale, output, x.dtype, context.engine, relu)
    return quantized(channels_second(integers), x.dtype, output, layout)


def _declare(name: str, dims: int, relu: bool) -> None:
    def shape(x: TensorType, packed: Object, /) -> TensorType:
        if not isinstance(packed, Object):
            return TensorType(x.dtype, (None,) * (dims + 2))
        weight = TensorType(None, packed.slots["weight"].sizes)
        return convolved_type(TensorType(x.dtype, x.sizes or (None,) * (dims + 2)), weight, dims, *_settings(packed))

    @kernel(f"quantized::{name}", f"_quantized::{name}", shape=shape)
    def conv(
        x: Tensor,
        packed: Object,
        /,
        output_scale: float,
        output_zero_point: int,
        context: Context,
        stride: object = None,
        padding: object = None,
        dilation: object = None,
        groups: object = None,
    ) -> Tensor:
        """An old overload repeats the last four, and PyTorch too takes them from the packed weight."""
        check_rank(x, dims + 2)
        output = PerTensor(output_scale, output_zero_point)
        if dims == 1:
            return without_height(_convolve(with_height(x), packed, output, relu, context))
        return _convolve(x, packed, output, relu, context)


for _dims in (1, 2, 3):
    _declare(f"conv{_dims}d", _dims, relu=False)
    _declare(f"conv{_dims}d_relu", _dims, relu=True)
    _declare(f"conv_transpose{_dims}d", _dims, relu=False)
