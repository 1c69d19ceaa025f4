"""Gradients of activation functions, dropout and softmax."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import F, kernel
from inspector.runtime.kernels.backward.gradients import check_sizes, like_input
from inspector.runtime.kernels.elementwise import pointwise, pointwise_kernel, promoted_floating
from inspector.runtime.kernels.nn.activations import softplus
from inspector.runtime.kernels.nn.operands import finished, floats
from inspector.runtime.kernels.special import erf, sigmoid
from inspector.runtime.layouts import laid_out
from inspector.runtime.promotion import floating, result_type
from inspector.runtime.shapes import axis, broadcast, common_sizes, same_shape


def _gradient(name: str, input_leads: bool = False) -> Callable[[F], F]:
    """Declare a function of the gradient and of what the forward operator saved, both as arrays, and its settings.

    With `input_leads`, the result follows the layout of the saved tensor first.
    """

    def declare(formula: F) -> F:
        @pointwise_kernel(f"aten::{name}_backward", shape=broadcast)
        def backward(grad: Tensor, saved: Tensor, /, *settings: Any) -> Tensor:
            if input_leads:
                return pointwise(lambda saved, grad: formula(grad, saved, *settings), saved, grad)
            return pointwise(lambda grad, saved: formula(grad, saved, *settings), grad, saved)

        return formula

    return declare


@_gradient("threshold", input_leads=True)
def threshold(grad: Array, x: Array, threshold: float) -> Any:
    return np.where(x <= threshold, 0, grad)


@_gradient("hardtanh")
def hardtanh(grad: Array, x: Array, low: float, high: float) -> Any:
    return np.where((x <= low) | (x >= high), 0, grad)


@_gradient("hardsigmoid")
def hardsigmoid(grad: Array, x: Array) -> Any:
    return np.where((x > -3) & (x < 3), grad * float(np.float32(1 / 6)), 0)


@_gradient("hardswish")
def hardswish(grad: Array, x: Array) -> Any:
    return np.where(x <= -3, 0, np.where(x < 3, grad * (x / 3 + 0.5), grad))


@_gradient("hardshrink")
@_gradient("softshrink")
def shrink(grad: Array, x: Array, lambd: float) -> Any:
    return np.where(np.abs(x) <= lambd, 0, grad)


@_gradient("leaky_relu", input_leads=True)
def leaky_relu(grad: Array, x: Array, slope: float, is_result: bool) -> Any:
    if is_result and slope < 0:
        raise ValueError("with a negative slope, the result does not tell the sign of the input")
    return np.where(x > 0, grad, grad * slope)


@_gradient("sigmoid")
def logistic(grad: Array, result: Array) -> Any:
    return grad * np.conj((1 - result) * result)


@_gradient("tanh")
def tanh(grad: Array, result: Array) -> Any:
    return grad * np.conj(1 - result * result)


@_gradient("logit")
def logit(grad: Array, x: Array, eps: float | None) -> Any:
    slope = grad / (x * (1 - x))
    if eps is None or eps < 0:
        return np.where((x < 0) | (x > 1), np.nan, slope)
    return np.where((x < eps) | (x > 1 - eps), 0, slope)


@_gradient("silu")
def silu(grad: Array, x: Array) -> Any:
    gate = sigmoid(x)
    return grad * gate * (1 + x * (1 - gate))


@_gradient("mish")
def mish(grad: Array, x: Array) -> Any:
    gate = np.tanh(softplus(x))
    return grad * (gate + x * sigmoid(x) * (1 - gate * gate))


@_gradient("softplus")
def soft_plus(grad: Array, x: Array, beta: float, threshold: float) -> Any:
    return np.where(x * beta > threshold, grad, grad * sigmoid(np.asarray(x * beta)))


@_gradient("gelu")
def gelu(grad: Array, x: Array, approximate: str) -> Any:
    if approximate == "none":
        density = np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
        return grad * (0.5 + 0.5 * erf(np.asarray(x * math.sqrt(0.5))) + x * density)
    if approximate != "tanh":
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    scale, cubic = math.sqrt(2 / math.pi), 0.044715
    gate = np.tanh(scale * (x + cubic * x * x * x))
    return grad * 0.5 * (1 + gate + x * (1 - gate * gate) * scale * (1 + 3 * cubic * x * x))


@_gradient("log_sigmoid")
def log_sigmoid(grad: Array, x: Array, buffer: Tensor) -> Any:
    return grad * sigmoid(np.asarray(-x))


@pointwise_kernel("aten::native_dropout_backward", shape=promoted_floating)
def dropout(grad: Tensor, mask: Tensor, /, scale: float) -> Tensor:
    return pointwise(lambda grad, mask: grad * mask * scale, grad, mask, dtype=floating(result_type(grad, mask)))


@pointwise_kernel("aten::elu_backward", shape=lambda grad, /, self_or_result: broadcast(grad, self_or_result))
def elu(
    grad: Tensor, /, alpha: float, scale: float, input_scale: float, is_result: bool, self_or_result: Tensor
) -> Tensor:
    def formula(grad: Array, x: Array) -> Any:
        below = x + alpha * scale if is_result else alpha * scale * np.exp(x * input_scale)
        return grad * np.where(x <= 0, input_scale * below, scale)

    if is_result and alpha < 0:
        raise ValueError("with a negative alpha, the result does not tell the sign of the input")
    return pointwise(formula, grad, self_or_result)


@pointwise_kernel("aten::rrelu_with_noise_backward", shape=broadcast)
def rrelu(
    grad: Tensor, x: Tensor, noise: Tensor, /, lower: float, upper: float, training: bool, self_is_result: bool
) -> Tensor:
    if training:
        return pointwise(np.multiply, noise, grad)
    return pointwise(lambda x, grad: leaky_relu(grad, x, (lower + upper) / 2, self_is_result), x, grad)


def _prelu_shape(grad: TensorType, x: TensorType, weight: TensorType, /) -> tuple[TensorType, ...]:
    return (TensorType(x.dtype, common_sizes(grad, x, weight)),) * 2


@kernel("aten::_prelu_kernel_backward", shape=_prelu_shape)
def prelu(grad: Tensor, x: Tensor, weight: Tensor, /) -> tuple[Tensor, Tensor]:
    """The weight's gradient is not yet summed over the elements that share a slope."""
    of_input = pointwise(lambda x, weight, grad: np.where(x > 0, grad, weight * grad), x, weight, grad)
    return of_input, pointwise(lambda x, weight, grad: np.where(x > 0, 0 * weight, x * grad), x, weight, grad)


@kernel("aten::glu_backward", shape=like_input)
def glu(grad: Tensor, x: Tensor, /, dim: int) -> Tensor:
    values, gates = np.split(floats(x), 2, dim)
    check_sizes(grad, values.shape)
    gates = sigmoid(gates)
    return finished(np.concatenate([floats(grad) * gates, floats(grad) * values * gates * (1 - gates)], dim), x)


def _through_softmax(formula: Callable[..., Any], grad: Tensor, result: Tensor, dim: int, input_dtype: int) -> Tensor:
    check_sizes(grad, result.sizes)
    total = partial(np.sum, axis=axis(dim, grad.rank) if grad.rank else None, keepdims=True)
    narrows = grad.dtype is DType.FLOAT32 and input_dtype == DType.FLOAT16.code
    dtype = DType.FLOAT16 if narrows else grad.dtype
    return laid_out(np.asarray(formula(floats(grad), floats(result), total)).astype(dtype.numpy, copy=False))


def _softmax_shape(grad: TensorType, /, input_dtype: int) -> TensorType:
    return TensorType(None, grad.sizes) if input_dtype == DType.FLOAT16.code else same_shape(grad)


@kernel("aten::_softmax_backward_data", shape=_softmax_shape)
def softmax(grad: Tensor, result: Tensor, /, dim: int, input_dtype: int) -> Tensor:
    return _through_softmax(lambda g, y, total: y * (g - total(g * y)), grad, result, dim, input_dtype)


@kernel("aten::_log_softmax_backward_data", shape=_softmax_shape)
def log_softmax(grad: Tensor, result: Tensor, /, dim: int, input_dtype: int) -> Tensor:
    return _through_softmax(lambda g, y, total: g - np.exp(y) * total(g), grad, result, dim, input_dtype)
