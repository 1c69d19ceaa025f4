"""Activation functions. Each is written on arrays, which is how other kernels call it too."""

import math
from collections.abc import Callable
from functools import partial, wraps
from inspect import signature
from typing import Any

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime import layouts
from inspector.runtime.context import Context
from inspector.runtime.declare import F, kernel
from inspector.runtime.kernels.nn.operands import along_channels, finished, floats, operand
from inspector.runtime.kernels.nn.rules import decided, size_at
from inspector.runtime.kernels.special import blockwise, blockwise_in_place, erf, normal_cdf_times, sigmoid
from inspector.runtime.placement import LAYER, POINTWISE
from inspector.runtime.promotion import COMPUTED_AS_STORED, cast, result_type, widened
from inspector.runtime.shapes import axis, broadcast, replaced, resized, same_shape, sizes_of

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def activation(*names: str, integers: bool = False, contiguous: bool = False) -> Callable[[F], F]:
    """Declare an elementwise function on arrays as the kernel of these operators.

    One with an `into` is given its operand there, to work in place.
    """

    def declare(function: F) -> F:
        writes_itself = "into" in signature(function).parameters

        @wraps(function)
        def in_place(x: Tensor, /, **settings: Any) -> bool:
            if x.dtype not in COMPUTED_AS_STORED or 0 in x.sizes or not x.is_dense():
                return False
            values = x.writable()
            if writes_itself:
                function(values, into=values, **settings)
            else:
                blockwise_in_place(partial(function, **settings), values)
            return True

        @kernel(*names, shape=same_shape, in_place=None if contiguous else in_place)
        @wraps(function)
        def apply(x: Tensor, /, **settings: Any) -> Tensor:
            values = operand(x) if integers and x.dtype.category == 1 else floats(x)
            result = cast(function(values, **settings), x.dtype)
            return layouts.laid_out(result) if contiguous else layouts.like(result, x)

        return function

    return declare


@activation("aten::relu", integers=True)
def relu(x: Array, /, *, into: Array | None = None) -> Array:
    # Against a number, numpy's `clip` is three times as quick as its `maximum`.
    return x.clip(0, np.inf, into) if x.dtype.kind == "f" else np.maximum(x, 0)


@activation("aten::hardtanh", "aten::relu6", integers=True)
def hardtanh(x: Array, /, min_val: float = 0, max_val: float = 6, *, into: Array | None = None) -> Array:
    return x.clip(min_val, max_val, into) if x.dtype.kind == "f" else x.clip(int(min_val), int(max_val))


@activation("aten::hardsigmoid")
def hardsigmoid(x: Array, /) -> Array:
    result = _ramp(x)
    result /= 6
    return result


@activation("aten::hardswish")
def hardswish(x: Array, /) -> Array:
    result = _ramp(x)
    result *= x
    result /= 6
    return result


def _ramp(x: Array) -> Array:
    result = np.asarray(x + 3)
    return result.clip(0, 6, out=result)


@activation("aten::leaky_relu")
def leaky_relu(x: Array, /, negative_slope: float | Array) -> Array:
    return np.where(x > 0, x, x * negative_slope)


@activation("aten::rrelu", contiguous=True)
def rrelu(x: Array, /, lower: float, upper: float, training: bool, context: Context) -> Array:
    if lower > upper:
        raise ValueError(f"the lower bound {lower} must not be above the upper bound {upper}")
    return leaky_relu(x, context.random.uniform(lower, upper, x.shape) if training else (lower + upper) / 2)


@activation("aten::elu", "aten::selu")
def elu(x: Array, /, alpha: float = _SELU_ALPHA, scale: float = _SELU_SCALE, input_scale: float = 1) -> Array:
    return np.where(x > 0, x * scale, np.expm1(x * input_scale) * (alpha * scale))


@activation("aten::celu")
def celu(x: Array, /, alpha: float) -> Array:
    if alpha == 0:
        raise ValueError("alpha must not be 0")
    return elu(x, alpha, 1, 1 / alpha)


@activation("aten::gelu")
def gelu(x: Array, /, approximate: str = "none") -> Array:
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")

    def gated(block: Array) -> Array:
        if approximate == "none":
            gate = erf(block * math.sqrt(0.5))
        else:
            gate = np.tanh(math.sqrt(2 / math.pi) * (block + 0.044715 * block * block * block))
        gate += 1
        gate *= 0.5
        gate *= block
        return gate

    return blockwise(normal_cdf_times if approximate == "none" and x.dtype == np.float32 else gated, x)


@activation("aten::silu")
def silu(x: Array, /) -> Array:
    return blockwise(lambda block: block / (1 + np.exp(-block)), x)


@activation("aten::softplus")
def softplus(x: Array, /, beta: float = 1, threshold: float = 20) -> Array:
    return np.where(x * beta > threshold, x, np.log1p(np.exp(x * beta)) / beta)


@activation("aten::mish")
def mish(x: Array, /) -> Array:
    return blockwise(lambda block: block * np.tanh(softplus(block)), x)


@activation("aten::log_sigmoid", contiguous=True)
def log_sigmoid(x: Array, /) -> Array:
    return np.asarray(np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x))))


@activation("aten::threshold", integers=True)
def threshold(x: Array, /, threshold: float, value: float) -> Array:
    return np.where(x <= x.dtype.type(threshold), x.dtype.type(value), x)


@activation("aten::hardshrink")
def hardshrink(x: Array, /, lambd: float) -> Array:
    return np.where(np.abs(x) <= lambd, 0, x)


@activation("aten::softshrink")
def softshrink(x: Array, /, lambd: float) -> Array:
    if lambd < 0:
        raise ValueError(f"lambda must not be negative, but is {lambd}")
    return np.asarray(x - x.clip(-lambd, lambd))


@kernel("aten::log_sigmoid_forward", shape=lambda x, /: (same_shape(x), same_shape(x)))
def log_sigmoid_forward(x: Tensor, /) -> tuple[Tensor, Tensor]:
    return finished(log_sigmoid(floats(x)), x), finished(np.exp(-np.abs(floats(x))), x)


def channel_slopes(weight: Array, x: Tensor) -> Array:
    """PReLU's weight, shaped to broadcast over `x`."""
    channels = x.sizes[1] if x.rank > 1 else 1
    if weight.ndim > 1 or weight.size not in (1, channels):
        raise ValueError(f"the weight must hold one slope or {channels}, one a channel, but has {weight.size}")
    return along_channels(weight, x.rank) if x.rank > 1 else weight.reshape(())


@kernel("aten::prelu", shape=same_shape, device=LAYER)
def prelu(x: Tensor, weight: Tensor, /) -> Tensor:
    return layouts.like(cast(leaky_relu(floats(x), channel_slopes(floats(weight, x), x)), x.dtype), x)


@kernel("aten::_prelu_kernel", shape=broadcast, device=LAYER)
def broadcast_prelu(x: Tensor, weight: Tensor, /) -> Tensor:
    return layouts.like(cast(leaky_relu(floats(x), floats(weight, x)), x.dtype), x, weight)


@resized
def _halved(x: TensorType, /, dim: int) -> tuple[int | None, ...]:
    return replaced(sizes_of(x), dim, decided(lambda: size_at(x, dim) // 2))


@kernel("aten::glu", shape=_halved)
def glu(x: Tensor, /, dim: int) -> Array:
    if not x.rank or x.sizes[axis(dim, x.rank)] % 2:
        raise ValueError(f"dimension {dim} of sizes {list(x.sizes)} cannot be halved")
    values, gates = np.split(floats(x), 2, dim)
    return cast(values * sigmoid(gates), x.dtype)


@kernel("aten::_add_relu", shape=broadcast, device=POINTWISE)
def add_relu(x: Tensor, other: Tensor | float, /, alpha: float) -> Tensor:
    dtype = result_type(x, other)
    left = widened(x, dtype)
    right = widened(other, dtype) if isinstance(other, Tensor) else left.dtype.type(other)
    total = np.asarray(left + (right if alpha == 1 else right * left.dtype.type(alpha)))
    inputs = (x, other) if isinstance(other, Tensor) else (x,)
    return layouts.like(cast(relu(total), dtype), *inputs)
