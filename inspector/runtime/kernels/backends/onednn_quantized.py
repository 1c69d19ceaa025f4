"""oneDNN's int8 layers, which Inductor makes of a quantized graph. Their tensors are plain integers."""

from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.backends.onednn import activated, channels_last, combined, convolved
from inspector.runtime.kernels.nn.operands import floats
from inspector.runtime.kernels.nn.products import multiply
from inspector.runtime.kernels.transfers import clone, copy_into
from inspector.runtime.layouts import CONTIGUOUS, in_format
from inspector.runtime.placement import Placement
from inspector.runtime.promotion import cast, chosen_type, widened
from inspector.runtime.shapes import same_dtype

Number = Tensor | float


def _number(value: Number) -> Array:
    return np.asarray(value.array if isinstance(value, Tensor) else value, np.float64).ravel()


def _real(x: Tensor, scale: Number, zero_point: Number, trailing: int = 0) -> Array:
    """A scale for each channel has `trailing` axes after its own."""
    if x.dtype.is_floating and x.dtype.itemsize > 1:
        return floats(x).astype(np.float64)
    scales, zero_points = (_number(each).reshape(-1, *[1] * trailing) for each in (scale, zero_point))
    return np.asarray((widened(x) - zero_points) * scales)


def _stored(values: Array, scale: float, zero_point: int, dtype: DType, memory_format: int) -> Tensor:
    if dtype.category == 1:
        bounds = np.iinfo(dtype.numpy)
        values = (np.rint(values / scale) + zero_point).clip(bounds.min, bounds.max)
    elif dtype.itemsize == 1:
        values = values / scale
    return in_format(cast(values, dtype), memory_format)


@kernel("onednn::qlinear_prepack", shape=same_dtype, device=Placement.MKLDNN)
def pack_linear(weight: Tensor, input_sizes: list[int] | None, /) -> Array:
    return weight.array.T.copy()


def _projected(operands: tuple[Any, ...], bias: Tensor | None) -> Array:
    """`operands` are the input and the packed weight, each followed by its scale and zero point."""
    result = multiply(_real(*operands[:3]), _real(*operands[3:]))
    return result if bias is None else result + floats(bias)


@kernel("onednn::qlinear_pointwise.default", "onednn::qlinear_pointwise.tensor", device=Placement.FIRST)
def linear(*arguments: Any) -> Tensor:
    bias, scale, zero_point, dtype, *activation = arguments[6:]
    result = activated(_projected(arguments[:6], bias), *activation)
    return _stored(result, scale, zero_point, chosen_type(dtype, arguments[0].dtype), CONTIGUOUS)


@kernel("onednn::qlinear_pointwise.binary", "onednn::qlinear_pointwise.binary_tensor", device=Placement.FIRST)
def linear_with_other(*arguments: Any) -> Tensor:
    """With `sum`, the result has the dtype of the other tensor."""
    other, bias, scale, zero_point, dtype, other_scale, other_zero_point, name, alpha, *activation = arguments[6:]
    result = _projected(arguments[:6], bias)
    if name != "none":
        result = combined(result, name, _real(other, other_scale, other_zero_point).reshape(result.shape), alpha)
    stored_as = other.dtype if name == "sum" else chosen_type(dtype, arguments[0].dtype)
    return _stored(activated(result, *activation), scale, zero_point, stored_as, CONTIGUOUS)


def _convolved(operands: tuple[Any, ...], bias: Tensor | None, *settings: Any) -> Array:
    weight = _real(operands[3], operands[4], operands[5], trailing=operands[3].rank - 1)
    return convolved(_real(*operands[:3]), weight, bias, *settings)


@kernel(
    "onednn::qconv_pointwise",
    "onednn::qconv1d_pointwise",
    "onednn::qconv2d_pointwise.default",
    "onednn::qconv2d_pointwise.tensor",
    "onednn::qconv3d_pointwise",
    device=Placement.FIRST,
)
def convolution(*arguments: Any) -> Tensor:
    x, (scale, zero_point, dtype, *activation) = arguments[0], arguments[11:]
    result = activated(_convolved(arguments[:6], *arguments[6:11]), *activation)
    return _stored(result, scale, zero_point, chosen_type(dtype, x.dtype), channels_last(x.rank))


@kernel("onednn::qconv2d_pointwise.binary", "onednn::qconv2d_pointwise.binary_tensor", device=Placement.FIRST)
def convolution_into_other(*arguments: Any) -> Tensor:
    other, (scale, zero_point, _, other_scale, other_zero_point, name, alpha, *activation) = (
        arguments[6],
        arguments[12:],
    )
    result = _convolved(arguments[:6], *arguments[7:12])
    result = activated(combined(result, name, _real(other, other_scale, other_zero_point), alpha), *activation)
    return clone(copy_into(other, _stored(result, scale, zero_point, other.dtype, CONTIGUOUS)))
