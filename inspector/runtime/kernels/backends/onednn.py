"""oneDNN's and MKL's layers, into which Inductor's freezing fuses what follows a convolution or a linear layer."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inspector.errors import CannotRunError
from inspector.ir.device import MKLDNN
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel, synonym
from inspector.runtime.kernels.nn import activations
from inspector.runtime.kernels.nn.convolution import convolution_shape, convolve
from inspector.runtime.kernels.nn.operands import along_channels, finished, floats, operand
from inspector.runtime.kernels.nn.products import linear, linear_shape, project
from inspector.runtime.kernels.nn.windows import Ints
from inspector.runtime.kernels.special import sigmoid
from inspector.runtime.kernels.transfers import clone, copy_into
from inspector.runtime.layouts import CHANNELS_LAST, CHANNELS_LAST_3D, CONTIGUOUS
from inspector.runtime.placement import Placement
from inspector.runtime.shapes import same_dtype, same_shape

Scalars = Sequence[float | None]

_UNARY: dict[str, Callable[..., Any]] = {
    "none": lambda x: x,
    "relu": activations.relu,
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "swish": activations.silu,
    "hardswish": activations.hardswish,
    "hardsigmoid": activations.hardsigmoid,
    "leaky_relu": activations.leaky_relu,
    "hardtanh": activations.hardtanh,
}
_BINARY: dict[str, np.ufunc] = {"add": np.add, "sum": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}


def activated(values: Array, name: str | None, scalars: Scalars, algorithm: str | None) -> Array:
    """Apply a fused unary operation, which is named as oneDNN names it."""
    if name == "gelu":
        return activations.gelu(values, algorithm or "none")
    if (name or "none") not in _UNARY:
        raise ValueError(f"{name!r} is not an operation that can be fused")
    return np.asarray(_UNARY[name or "none"](values, *(scalars if name in ("leaky_relu", "hardtanh") else ())))


def combined(values: Array, name: str, other: Array, alpha: float | None = None) -> Array:
    if name not in _BINARY:
        raise ValueError(f"{name!r} is not an operation that can be fused")
    if alpha not in (None, 1):
        raise ValueError(f"a fused {name} takes no alpha but 1")
    return np.asarray(_BINARY[name](values, other))


def channels_last(rank: int) -> int:
    return {4: CHANNELS_LAST, 5: CHANNELS_LAST_3D}.get(rank, CONTIGUOUS)


def convolved(
    x: Array, weight: Array, bias: Tensor | None, *settings: Any, output_padding: Ints | None = None
) -> Array:
    """`settings` are the stride, the padding, the dilation and the groups."""
    stride, padding, dilation, groups = settings
    result = convolve(x, weight, stride, padding, dilation, groups, output_padding, channels_last=True)
    return result if bias is None else result + along_channels(floats(bias), x.ndim)


@kernel(
    "mkldnn::_reorder_convolution_weight",
    "mkldnn::_reorder_linear_weight",
    "aten::mkldnn_reorder_conv2d_weight",
    "aten::mkldnn_reorder_conv3d_weight",
    "onednn::qconv_prepack",
    shape=same_shape,
    device=Placement.MKLDNN,
)
def reorder(weight: Tensor, /, *settings: Any) -> Tensor:
    return clone(weight, CONTIGUOUS)


@kernel("mkl::_mkl_reorder_linear_weight", shape=same_dtype, device=Placement.MKLDNN)
def pack_for_mkl(weight: Tensor, batch_size: int, /) -> Tensor:
    return clone(weight, CONTIGUOUS)


@kernel("mkldnn::_reorder_convolution_transpose_weight", shape=same_dtype, device=Placement.MKLDNN)
def reorder_transposed(weight: Tensor, /, *settings: Any) -> Array:
    """The packed weight has its output channels first."""
    _require_one_group(settings[4])
    return weight.array.swapaxes(0, 1).copy()


def _require_one_group(groups: int) -> None:
    if groups != 1:
        raise CannotRunError("the packed weight of a grouped transposed convolution cannot be read")


def _convolved_type(X: TensorType, W: TensorType, stride: Ints, padding: Ints, dilation: Ints, groups: int) -> Any:
    return TensorType(X.dtype, convolution_shape(X, W, stride, padding, dilation, groups).sizes)


@kernel("mkldnn::_convolution_pointwise.default", shape=_convolved_type, device=Placement.FIRST)
def convolution(x: Tensor, weight: Tensor, bias: Tensor | None, padding: Ints, stride: Ints, /, *rest: Any) -> Tensor:
    dilation, groups, *activation = rest
    result = convolved(floats(x), floats(weight), bias, stride, padding, dilation, groups)
    return finished(activated(result, *activation), x, channels_last(x.rank))


@kernel("mkldnn::_convolution_pointwise.binary", shape=_convolved_type, device=Placement.FIRST)
def convolution_with_other(x: Tensor, other: Tensor, weight: Tensor, bias: Tensor | None, /, *rest: Any) -> Tensor:
    padding, stride, dilation, groups, name, alpha, *activation = rest
    result = convolved(floats(x), floats(weight), bias, stride, padding, dilation, groups)
    return finished(activated(combined(result, name, floats(other), alpha), *activation), x, channels_last(x.rank))


@kernel("mkldnn::_convolution_pointwise_.binary", shape=same_shape, device=Placement.FIRST)
def convolution_into_other(other: Tensor, x: Tensor, /, *rest: Any) -> Tensor:
    return copy_into(other, convolution_with_other(x, other, *rest))


@kernel("mkldnn::_convolution_transpose_pointwise", shape=same_dtype, device=Placement.FIRST)
def transposed_convolution(x: Tensor, weight: Tensor, bias: Tensor | None, /, *rest: Any) -> Tensor:
    padding, extra, stride, dilation, groups, *activation = rest
    filters = floats(weight)
    if weight.device == MKLDNN:
        _require_one_group(groups)
        filters = filters.swapaxes(0, 1)
    result = convolved(floats(x), filters, bias, stride, padding, dilation, groups, output_padding=extra)
    return finished(activated(result, *activation), x, channels_last(x.rank))


def _projected(x: Tensor, weight: Tensor, bias: Tensor | None) -> Array:
    return project(floats(x), floats(weight), operand(bias))


def _projected_type(X: TensorType, W: TensorType) -> TensorType:
    return TensorType(X.dtype, linear_shape(X, W).sizes)


@kernel("mkldnn::_linear_pointwise.default", shape=_projected_type, device=Placement.FIRST)
def linear_layer(x: Tensor, weight: Tensor, bias: Tensor | None, /, *activation: Any) -> Tensor:
    return finished(activated(_projected(x, weight, bias), *activation), x)


@kernel("mkldnn::_linear_pointwise.binary", shape=_projected_type, device=Placement.FIRST)
def linear_with_other(x: Tensor, other: Tensor, weight: Tensor, bias: Tensor | None, name: str, /) -> Tensor:
    return finished(combined(_projected(x, weight, bias), name, floats(other)), x)


@kernel("mkl::_mkl_linear", shape=lambda x, packed, weight, /: linear_shape(x, weight), device=Placement.FIRST)
def mkl_linear(x: Tensor, packed: Tensor, weight: Tensor, bias: Tensor | None, batch_size: int, /) -> Tensor:
    """MKL's packed weight is opaque, and the plain one comes with it."""
    return linear(x, weight, bias)


for _name in ("linear", "max_pool2d", "max_pool3d", "adaptive_avg_pool2d"):
    synonym(f"aten::mkldnn_{_name}", f"aten::{_name}")
