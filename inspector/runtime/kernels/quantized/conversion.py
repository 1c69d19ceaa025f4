"""Into quantized tensors and out of them, and the questions that one can be asked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.errors import counted
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, PerChannel, PerTensor, Quantizer, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.context import Context
from inspector.runtime.declare import builtin, kernel
from inspector.runtime.kernels.quantized import qparams
from inspector.runtime.kernels.quantized.rounding import (
    inverse,
    per_tensor,
    quantize,
    quantized,
    saturated,
    stamped,
)
from inspector.runtime.layouts import CONTIGUOUS, in_format, suggested_format
from inspector.runtime.placement import Placement
from inspector.runtime.promotion import cast
from inspector.runtime.shapes import converted, same_shape, same_shape_as

Number = Tensor | float

FLOAT16_MAX = 65504.0
_QUANTIZED_AS = {dtype.numpy: dtype for dtype in (DType.QINT8, DType.QUINT8, DType.QINT32)}
_PER_TENSOR_AFFINE, _PER_CHANNEL_AFFINE = range(2)


def float32_values(x: Tensor) -> Array:
    if x.dtype is not DType.FLOAT32:
        raise ValueError(f"only float32 tensors can be quantized, not {x.dtype}")
    return x.array


def number(value: Number) -> Any:
    """Some overloads pass a scale or a zero point as a tensor of one element."""
    return value.array.item() if isinstance(value, Tensor) else value


def along(values: Array, axis: int, x: Tensor) -> Array:
    """One value for each index along an axis, shaped to broadcast over `x`."""
    if not 0 <= axis < x.rank or values.shape != (x.sizes[axis],):
        raise ValueError(f"{values.size} scales or zero points do not suit axis {axis} of sizes {list(x.sizes)}")
    return values.reshape(-1, *[1] * (x.rank - axis - 1))


def _quantized_type(code: int) -> DType:
    if not (dtype := DType.from_code(code)).is_quantized:
        raise ValueError(f"{dtype} is not a quantized dtype")
    return dtype


@kernel("aten::quantize_per_tensor", shape=converted, device=Placement.FIRST)
def quantize_per_tensor(x: Tensor, /, scale: Tensor | float, zero_point: Tensor | int, dtype: int) -> Tensor:
    params, target = PerTensor(float(number(scale)), int(number(zero_point))), _quantized_type(dtype)
    return quantized(quantize(float32_values(x), params, target), target, params, suggested_format(x))


@kernel("aten::quantize_per_tensor.tensors", device=Placement.FIRST)
def quantize_each(tensors: Sequence[Tensor], scales: Tensor, zero_points: Tensor, dtype: int, /) -> list[Tensor]:
    triples = zip(tensors, scales.array.tolist(), zero_points.array.tolist(), strict=True)
    return [quantize_per_tensor(x, scale, zero_point, dtype) for x, scale, zero_point in triples]


@kernel("aten::quantize_per_tensor_dynamic", shape=lambda x, /: TensorType(None, x.sizes))
def quantize_dynamically(x: Tensor, /, dtype: int, reduce_range: bool, context: Context) -> Tensor:
    if dtype == DType.FLOAT16.code:
        return in_format(cast(x.array, DType.FLOAT16), CONTIGUOUS)
    params = qparams.dynamic(float32_values(x), _quantized_type(dtype), reduce_range and context.engine == "fbgemm")
    return quantize_per_tensor(x, params.scale, params.zero_point, dtype)


def _per_channel(x: Tensor, scales: Tensor, zero_points: Tensor, axis: int) -> PerChannel:
    along(scales.array, axis, x)
    along(zero_points.array, axis, x)
    # Embedding tables are quantized with zero points that are not whole.
    offsets = zero_points.array.astype(np.float32 if zero_points.dtype.is_floating else np.int64)
    return PerChannel(scales.array.astype(np.float64), offsets, axis)


@kernel("aten::quantize_per_channel", shape=converted, device=Placement.FIRST)
def quantize_per_channel(x: Tensor, scales: Tensor, zero_points: Tensor, axis: int, /, dtype: int) -> Tensor:
    params, target = _per_channel(x, scales, zero_points, axis), _quantized_type(dtype)
    steps = float32_values(x) * along(inverse(params.scales), axis, x)
    steps += along(params.zero_points.astype(np.float32), axis, x)
    return quantized(saturated(np.fmax(steps, -np.inf), target), target, params, suggested_format(x))


def _from_integers(x: Tensor, quantizer: Quantizer) -> Tensor:
    if x.dtype.is_quantized or x.dtype.numpy not in _QUANTIZED_AS:
        raise ValueError(f"the integers must be uint8, int8 or int32, not {x.dtype}")
    return quantized(x.array, _QUANTIZED_AS[x.dtype.numpy], quantizer, suggested_format(x))


def _from_integers_shape(x: TensorType, /) -> TensorType:
    return TensorType(x.dtype and _QUANTIZED_AS.get(x.dtype.numpy), x.sizes)


@kernel("aten::_make_per_tensor_quantized_tensor", shape=_from_integers_shape)
def make_per_tensor(x: Tensor, scale: float, zero_point: int, /) -> Tensor:
    return _from_integers(x, PerTensor(scale, zero_point))


@kernel("aten::_make_per_channel_quantized_tensor", shape=_from_integers_shape, device=Placement.FIRST)
def make_per_channel(x: Tensor, scales: Tensor, zero_points: Tensor, axis: int, /) -> Tensor:
    return _from_integers(x, _per_channel(x, scales, zero_points, axis))


@kernel("aten::_empty_affine_quantized")
def empty_quantized(
    size: Sequence[int], /, dtype: int | None, scale: float, zero_point: int, memory_format: int | None
) -> Tensor:
    target = _quantized_type(DType.FLOAT32.code if dtype is None else dtype)
    empty = in_format(Tensor.empty(size, target).array, memory_format or CONTIGUOUS)
    return stamped(empty, target, PerTensor(scale, zero_point))


@kernel("aten::dequantize.self", "aten::dequantize.tensor", shape=same_shape_as(DType.FLOAT32))
def dequantize(x: Tensor, /) -> Tensor:
    if x.dtype is DType.FLOAT32:
        return x
    return in_format(cast(x.to_numpy(), DType.FLOAT32), suggested_format(x))


@kernel("aten::dequantize.tensors", "aten::dequantize.list")
@builtin("aten::dequantize.any")
def dequantize_all(value: Any, /) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(dequantize_all, value))
    return replace(dequantize(value), device=value.device) if isinstance(value, Tensor) else value


def _quantizer(x: Tensor) -> Quantizer:
    if x.quantizer is None:
        raise ValueError(f"a quantized tensor is needed, not a {x.dtype} one")
    return x.quantizer


def _channel_quantizer(x: Tensor) -> PerChannel:
    if not isinstance(quantizer := _quantizer(x), PerChannel):
        raise ValueError("a tensor quantized per channel is needed, not one quantized per tensor")
    return quantizer


@kernel("aten::int_repr", shape=lambda x, /: TensorType(x.dtype and DType.from_numpy(x.dtype.numpy), x.sizes))
def int_repr(x: Tensor, /) -> Tensor:
    _quantizer(x)
    return in_format(x.array, suggested_format(x))


@kernel("aten::q_scale")
def q_scale(x: Tensor, /) -> float:
    return per_tensor(x).scale


@kernel("aten::q_zero_point")
def q_zero_point(x: Tensor, /) -> int:
    return per_tensor(x).zero_point


@kernel("aten::q_per_channel_scales", shape=lambda x, /: TensorType(DType.FLOAT64, (None,)))
def q_per_channel_scales(x: Tensor, /) -> Tensor:
    return Tensor.of(_channel_quantizer(x).scales.astype(np.float64))


@kernel("aten::q_per_channel_zero_points", shape=lambda x, /: TensorType(None, (None,)))
def q_per_channel_zero_points(x: Tensor, /) -> Tensor:
    return Tensor.of(_channel_quantizer(x).zero_points.copy())


@kernel("aten::q_per_channel_axis")
def q_per_channel_axis(x: Tensor, /) -> int:
    return _channel_quantizer(x).axis


@kernel("aten::qscheme")
def qscheme(x: Tensor, /) -> int:
    return _PER_TENSOR_AFFINE if isinstance(_quantizer(x), PerTensor) else _PER_CHANNEL_AFFINE


@kernel("aten::_choose_qparams_per_tensor")
def choose_qparams(x: Tensor, /, reduce_range: bool, context: Context) -> tuple[float, int]:
    params = qparams.dynamic(cast(x.array, DType.FLOAT32), reduce_range=reduce_range and context.engine == "fbgemm")
    return params.scale, params.zero_point


@kernel("aten::_saturate_weight_to_fp16", shape=same_shape)
def saturate_to_fp16(weight: Tensor, /, context: Context) -> Array:
    """Clamps and does not round. PyTorch's writes to its argument, against its schema; this one never does."""
    values = float32_values(weight)
    if clamped := int(np.count_nonzero(np.abs(values) > FLOAT16_MAX)):
        context.messages.append(f"clamped {counted(clamped, 'weight')} to ±{FLOAT16_MAX:.0f}, the range of float16")
    return values.clip(-FLOAT16_MAX, FLOAT16_MAX)
