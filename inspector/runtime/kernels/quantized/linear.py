"""Quantized linear layers: static int8, dynamic int8 and float16."""

import math
from functools import partial

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, PerTensor, Tensor
from inspector.ir.types import TensorType
from inspector.ir.values import Object
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import finished, operand
from inspector.runtime.kernels.nn.products import project
from inspector.runtime.kernels.quantized import qparams
from inspector.runtime.kernels.quantized.accumulation import accumulate, rescale, to_float, weights_of
from inspector.runtime.kernels.quantized.conversion import float32_values
from inspector.runtime.kernels.quantized.packing import linear_prepack_fp16
from inspector.runtime.kernels.quantized.rounding import centred, per_tensor, quantize, quantized


def _sums(x: Array, packed: Object) -> Array:
    if not x.ndim:
        raise ValueError("the input needs an axis of features")
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    sums = accumulate(rows, weights_of(packed), partial(project, bias=None))
    return sums.reshape(*x.shape[:-1], sums.shape[1])


def dynamic_linear(x: Array, packed: Object, reduce_range: bool, context: Context) -> Array:
    """Floats in and out. For an int8 weight, the input is quantized over its own range."""
    weight, bias = packed.slots["weight"], packed.slots["bias"]
    if weight.quantizer is None:
        return project(x, weight.array, operand(bias))
    params = qparams.dynamic(x, reduce_range=reduce_range and context.engine == "fbgemm")
    steps = quantize(x, params, DType.QUINT8).astype(np.float32) - params.zero_point
    return to_float(_sums(steps, packed), weights_of(packed), params.scale, context.engine)


def _linear_shape(x: TensorType, packed: Object, /) -> TensorType:
    outputs = packed.slots["weight"].sizes[0] if isinstance(packed, Object) else None
    return TensorType(x.dtype, x.sizes and (*x.sizes[:-1], outputs))


def _dynamic_shape(x: TensorType, packed: Object, /) -> TensorType:
    return TensorType(DType.FLOAT32, _linear_shape(x, packed).sizes)


def _declare(name: str, relu: bool) -> None:
    @kernel(f"quantized::{name}", f"_quantized::{name}", shape=_linear_shape)
    def static(x: Tensor, packed: Object, scale: float, zero_point: int, /, context: Context) -> Tensor:
        sums, output = _sums(centred(x), packed), PerTensor(scale, zero_point)
        integers = rescale(sums, weights_of(packed), per_tensor(x).scale, output, x.dtype, context.engine, relu)
        return quantized(integers, x.dtype, output)

    @kernel(
        f"quantized::{name}_dynamic",
        f"_quantized::{name}_dynamic",
        f"quantized::{name}_dynamic_fp16",
        shape=_dynamic_shape,
    )
    def dynamic(x: Tensor, packed: Object, /, context: Context, reduce_range: bool = False) -> Tensor:
        result = dynamic_linear(float32_values(x), packed, reduce_range, context)
        return finished(np.maximum(result, 0, out=result) if relu else result, x)


_declare("linear", relu=False)
_declare("linear_relu", relu=True)


@kernel("quantized::linear_dynamic_fp16_unpacked_weight", shape=_dynamic_shape)
def unpacked_fp16(x: Tensor, weight: Tensor, bias: Tensor | None, /, context: Context) -> Tensor:
    return finished(dynamic_linear(float32_values(x), linear_prepack_fp16(weight, bias, context), False, context), x)
