"""The `prepacked::` operators of `optimize_for_mobile`: a layer and a clamp, with the weights in an object."""

import math
from typing import Any

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.ir.values import Object
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.backends.onednn import convolved
from inspector.runtime.kernels.nn.operands import check_rank, finished, floats, operand
from inspector.runtime.kernels.nn.products import project
from inspector.runtime.kernels.quantized.packing import packed
from inspector.runtime.layouts import suggested_format
from inspector.runtime.shapes import same_dtype

_CLAMP = ("output_min", "output_max")
_CONVOLUTION = ("weight", "bias", "stride", "padding", "dilation", "groups", *_CLAMP)
_TRANSPOSED = (*_CONVOLUTION[:4], "output_padding", *_CONVOLUTION[4:])


def _declare_packing(name: str, class_name: str, slots: tuple[str, ...], rank: int) -> None:
    @kernel(f"prepacked::{name}_clamp_prepack")
    def pack(*arguments: Any) -> Object:
        check_rank(arguments[0], rank, name="the weight")
        return packed(f"xnnpack.{class_name}OpContext", **dict(zip(slots, arguments, strict=True)))


_declare_packing("linear", "Linear", ("weight", "bias", *_CLAMP), 2)
_declare_packing("conv2d", "Conv2d", _CONVOLUTION, 4)
_declare_packing("conv2d_transpose", "TransposeConv2d", _TRANSPOSED, 4)


def _clamped(values: Array, layer: Object) -> Array:
    low, high = (layer.slots[name] for name in _CLAMP)
    return values.clip(-math.inf if low is None else low, math.inf if high is None else high)


@kernel("prepacked::linear_clamp_run", shape=same_dtype)
def linear(x: Tensor, layer: Object, /) -> Tensor:
    weight, bias = layer.slots["weight"], layer.slots["bias"]
    return finished(_clamped(project(floats(x), floats(weight, x), operand(bias, x)), layer), x)


@kernel(
    "prepacked::conv2d_clamp_run",
    "prepacked::conv2d_transpose_clamp_run",
    shape=lambda x, /: TensorType(x.dtype, (None,) * 4),
)
def convolution(x: Tensor, layer: Object, /) -> Tensor:
    weight, bias, *settings = (layer.slots[name] for name in _CONVOLUTION[:6])
    result = convolved(floats(x), floats(weight, x), bias, *settings, output_padding=layer.slots.get("output_padding"))
    return finished(_clamped(result, layer), x, suggested_format(x))
