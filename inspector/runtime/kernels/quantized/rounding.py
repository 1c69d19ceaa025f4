"""The few roundings that quantized kernels are made of. The order of the float32 steps decides the last bit."""

from dataclasses import replace
from functools import cache

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, PerTensor, Quantizer, Tensor
from inspector.runtime.context import Context
from inspector.runtime.kernels.special import blockwise
from inspector.runtime.layouts import CONTIGUOUS, in_format

Real = Array | np.float32 | float


def fma(a: Real, b: Real, c: Real) -> Array:
    """a·b + c for float32 values, rounded once: their product is exact in float64."""
    return np.asarray(np.multiply(a, b, dtype=np.float64) + c, np.float32)


def inverse(scale: Array | float) -> Array:
    """PyTorch multiplies by this and never divides by the scale."""
    return np.asarray(1 / np.asarray(scale, np.float32))


@cache
def bounds(dtype: DType) -> tuple[int, int]:
    if dtype.bits < 8:
        return 0, 2**dtype.bits - 1
    limits = np.iinfo(dtype.numpy)
    return limits.min, limits.max


def saturated(steps: Array, dtype: DType, zero_point: int | Array = 0, relu: bool = False) -> Array:
    """rint(steps) + zero_point, clamped to the dtype. A fused relu raises the lower bound to the zero point."""
    low, high = bounds(dtype)
    whole = np.asarray(np.rint(steps, dtype=np.float64 if dtype.itemsize > 2 else None))
    whole += zero_point
    return whole.clip(zero_point if relu else low, high, out=whole).astype(dtype.numpy)


def quantize(x: Array, params: PerTensor, dtype: DType) -> Array:
    """The integers of `quantize_per_tensor`. NaN becomes the largest."""
    if dtype is DType.QINT32:
        return saturated(x * inverse(params.scale), dtype, params.zero_point)
    factor, most = inverse(params.scale), bounds(dtype)[1]
    return blockwise(lambda part: saturated(np.fmin(fma(part, factor, params.zero_point), most), dtype), x, dtype.numpy)


def requantize(x: Array, params: PerTensor, dtype: DType, relu: bool = False) -> Array:
    """How vectorised kernels quantize a float result: they round before adding the zero point."""
    return saturated(x * inverse(params.scale), dtype, params.zero_point, relu)


def fused_dequantize(integers: Array, params: PerTensor) -> Array:
    """How vectorised kernels read their input."""
    scale = np.float32(params.scale)
    return fma(scale, integers, scale * np.float32(-params.zero_point))


def plain_dequantize(integers: Array, params: PerTensor) -> Array:
    """How scalar loops read their input."""
    return (integers.astype(np.float32) - params.zero_point) * np.float32(params.scale)


def plain_quantize(x: Array, params: PerTensor, dtype: DType) -> Array:
    """How scalar loops quantize a float result: they add the zero point and then round."""
    return saturated(x * inverse(params.scale) + np.float32(params.zero_point), dtype)


def by_qnnpack(x: Tensor, context: Context) -> bool:
    """qnnpack takes quint8 only. PyTorch runs any other dtype as it does under fbgemm."""
    return context.engine == "qnnpack" and x.dtype is DType.QUINT8


def per_tensor(x: Tensor) -> PerTensor:
    if not isinstance(x.quantizer, PerTensor):
        found = "one quantized per channel" if x.quantizer else f"a {x.dtype} one"
        raise ValueError(f"a tensor quantized per tensor is needed, not {found}")
    return x.quantizer


def centred(x: Tensor) -> Array:
    """q − z, as floats that hold it exactly."""
    values: Array = x.array.astype(np.float64 if x.dtype is DType.QINT32 else np.float32)
    values -= per_tensor(x).zero_point
    return values


def quantized(integers: Array, dtype: DType, quantizer: Quantizer, memory_format: int = CONTIGUOUS) -> Tensor:
    return stamped(in_format(integers, memory_format), dtype, quantizer)


def stamped(integers: Tensor, dtype: DType, quantizer: Quantizer) -> Tensor:
    """The same bytes as a quantized tensor."""
    if not dtype.is_quantized:
        raise ValueError(f"{dtype} is not a quantized dtype")
    low, high = bounds(dtype)
    if isinstance(quantizer, PerTensor) and not low <= quantizer.zero_point <= high:
        raise ValueError(f"the zero point {quantizer.zero_point} is outside the range of {dtype}, {low} to {high}")
    return replace(integers, dtype=dtype, quantizer=quantizer)
