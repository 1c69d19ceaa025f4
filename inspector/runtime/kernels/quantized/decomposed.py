"""The `quantized_decomposed` operators of torch.export, which keep integers in ordinary tensors."""

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime import layouts
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import floats
from inspector.runtime.kernels.quantized import qparams
from inspector.runtime.kernels.quantized.conversion import Number, along, number
from inspector.runtime.kernels.quantized.rounding import bounds
from inspector.runtime.placement import Placement
from inspector.runtime.promotion import cast, chosen_type
from inspector.runtime.shapes import asked_type, converted


def _integers(x: Tensor, steps: Array, low: Number, high: Number, dtype: int) -> Tensor:
    target = DType.from_code(dtype)
    if target.category != 1 or not bounds(target)[0] <= number(low) <= number(high) <= bounds(target)[1]:
        raise ValueError(f"{target} does not hold the integers from {number(low)} to {number(high)}")
    return layouts.like(cast(steps.clip(number(low), number(high)).reshape(x.sizes), target), x)


def _reals(x: Tensor, values: Array, dtype: int | None) -> Tensor:
    return layouts.like(cast(values.reshape(x.sizes), chosen_type(dtype, DType.FLOAT32)), x)


def _real_shape(x: TensorType, /, out_dtype: int | None = None, output_dtype: int | None = None) -> TensorType:
    return TensorType(asked_type(output_dtype if out_dtype is None else out_dtype, DType.FLOAT32), x.sizes)


@kernel("quantized_decomposed::quantize_per_tensor", shape=converted, device=Placement.FIRST)
def quantize_per_tensor(
    x: Tensor, scale: Number, zero_point: Number, low: Number, high: Number, /, dtype: int
) -> Tensor:
    return _integers(x, np.rint(floats(x) * (1 / number(scale))) + number(zero_point), low, high, dtype)


@kernel("quantized_decomposed::dequantize_per_tensor", shape=_real_shape, device=Placement.FIRST)
def dequantize_per_tensor(
    x: Tensor, scale: Number, zero_point: Number, low: Number, high: Number, dtype: int, /, out_dtype: int | None
) -> Tensor:
    real = np.float64 if out_dtype == DType.FLOAT64.code else np.float32
    return _reals(x, (x.array.astype(real) - number(zero_point)) * number(scale), out_dtype)


@kernel("quantized_decomposed::quantize_per_channel", shape=converted)
def quantize_per_channel(
    x: Tensor, scales: Tensor, zero_points: Tensor, axis: int, low: int, high: int, /, dtype: int
) -> Tensor:
    steps = np.rint(floats(x) * along(1 / floats(scales), axis, x)) + along(zero_points.array, axis, x)
    return _integers(x, steps, low, high, dtype)


@kernel("quantized_decomposed::dequantize_per_channel", shape=_real_shape)
def dequantize_per_channel(
    x: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    axis: int,
    low: int,
    high: int,
    dtype: int,
    /,
    out_dtype: int | None,
) -> Tensor:
    offsets = 0 if zero_points is None else along(zero_points.array, axis, x)
    return _reals(x, (x.array.astype(np.float64) - offsets) * along(floats(scales), axis, x), out_dtype)


def _column(parameters: Tensor) -> Array:
    return parameters.array.reshape(-1, 1)


@kernel("quantized_decomposed::quantize_per_token", "quantized_decomposed::quantize_per_channel_group", shape=converted)
def quantize_per_group(
    x: Tensor, scales: Tensor, zero_points: Tensor, low: int, high: int, /, dtype: int, group_size: int = 0
) -> Tensor:
    """Each run of elements has its own parameters. For a token, the run is a whole row."""
    steps = floats(x).reshape(scales.numel, -1) * (1 / _column(scales))
    return _integers(x, np.rint(steps + _column(zero_points).astype(steps.dtype)), low, high, dtype)


@kernel(
    "quantized_decomposed::dequantize_per_token",
    "quantized_decomposed::dequantize_per_channel_group",
    shape=_real_shape,
)
def dequantize_per_group(
    x: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    low: int,
    high: int,
    dtype: int,
    /,
    output_dtype: int,
    group_size: int = 0,
) -> Tensor:
    steps = x.array.reshape(scales.numel, -1).astype(np.float64) - (0 if zero_points is None else _column(zero_points))
    return _reals(x, steps * _column(scales), output_dtype)


def _declare_choice(name: str, symmetric: bool) -> None:
    @kernel(name, shape=lambda: (TensorType(DType.FLOAT64), TensorType(DType.INT64)))
    def choose(x: Tensor, low: int, high: int, eps: float, dtype: int, /) -> tuple[Array, Array]:
        values = floats(x)
        scale, zero_point = qparams.min_max(values.min(), values.max(), (low, high), symmetric, eps)
        return scale.reshape(1), zero_point.reshape(1)


_declare_choice("quantized_decomposed::choose_qparams", symmetric=False)
_declare_choice("quantized_decomposed::choose_qparams_symmetric", symmetric=True)


@kernel(
    "quantized_decomposed::choose_qparams_per_token_asymmetric",
    "quantized_decomposed::_choose_qparams_per_token_asymmetric_impl",
)
def choose_per_token(x: Tensor, dtype: int, /) -> tuple[Array, Array]:
    values = floats(x)
    low, high = values.min(-1, keepdims=True, initial=0), values.max(-1, keepdims=True, initial=0)
    least, most = bounds(DType.INT8)
    scale = np.maximum((high - low) / (most - least), np.finfo(np.float32).eps)
    below, above = low / scale, high / scale
    zero_point = np.where(least + below + (most + above) > 0, least - below, most - above)
    return scale.astype(np.float64), np.rint(zero_point.clip(least, most)).astype(np.int64)


@kernel("quantized_decomposed::convert_element_type", shape=converted)
def convert_element_type(x: Tensor, /, dtype: int) -> Tensor:
    return layouts.like(cast(x.array, DType.from_code(dtype)), x)
