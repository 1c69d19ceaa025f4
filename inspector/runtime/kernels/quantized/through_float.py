"""Quantized norms and other layers that compute in float: dequantize, run the float layer, quantize."""

from collections.abc import Sequence

import numpy as np

from inspector.ir.tensor import Array, PerTensor, Tensor
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn import activations, batch_norm, norms
from inspector.runtime.kernels.nn.dropout import drop
from inspector.runtime.kernels.nn.softmax import softmax
from inspector.runtime.kernels.quantized.conversion import dequantize
from inspector.runtime.kernels.quantized.rounding import centred, fma, per_tensor, quantized, requantize, saturated
from inspector.runtime.layouts import CHANNELS_LAST, CHANNELS_LAST_3D, CONTIGUOUS, suggested_format
from inspector.runtime.shapes import axis, same_shape


def _floats(x: Tensor) -> Tensor:
    per_tensor(x)
    return dequantize(x)


def _result(values: Array, x: Tensor, scale: float, zero_point: int) -> Tensor:
    output = PerTensor(scale, zero_point)
    return quantized(requantize(values, output, x.dtype), x.dtype, output, suggested_format(x))


def _declare_batch_norm(names: Sequence[str], relu: bool) -> None:
    @kernel(*names, shape=same_shape)
    def normalize(
        x: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        mean: Tensor,
        variance: Tensor,
        eps: float,
        scale: float,
        zero_point: int,
        /,
    ) -> Tensor:
        """Both scales are folded into one factor and one offset a channel."""
        gamma, beta, mu, sigma_squared = (
            np.float32(absent) if (values := batch_norm.per_channel(name, tensor, x)) is None else values
            for name, tensor, absent in (
                ("weight", weight, 1),
                ("bias", bias, 0),
                ("mean", mean, 0),
                ("var", variance, 1),
            )
        )
        inverse = 1 / np.sqrt(sigma_squared + np.float32(eps))
        factor = inverse * gamma * (per_tensor(x).scale / scale)
        offset = (beta - mu * inverse * gamma) / scale
        integers = saturated(fma(factor, centred(x), offset), x.dtype, zero_point, relu)
        layout = {4: CHANNELS_LAST, 5: CHANNELS_LAST_3D}.get(x.rank, CONTIGUOUS)
        return quantized(integers, x.dtype, PerTensor(scale, zero_point), layout)


_BATCH_NORMS = [f"quantized::batch_norm{dims}" for dims in ("", "1d", "2d", "3d")]
_declare_batch_norm([*_BATCH_NORMS, "aten::quantized_batch_norm"], relu=False)
_declare_batch_norm([f"{name}_relu" for name in _BATCH_NORMS], relu=True)


@kernel("quantized::layer_norm", shape=same_shape)
def layer_norm(
    x: Tensor,
    sizes: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    scale: float,
    zero_point: int,
    /,
) -> Tensor:
    return _result(norms.layer_norm(_floats(x), sizes, weight, bias, eps).array, x, scale, zero_point)


@kernel("quantized::group_norm", shape=same_shape)
def group_norm(
    x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float, scale: float, zero_point: int, /
) -> Tensor:
    return _result(norms.group_norm(_floats(x), groups, weight, bias, eps).array, x, scale, zero_point)


@kernel("quantized::instance_norm", shape=same_shape)
def instance_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, scale: float, zero_point: int, /
) -> Tensor:
    return group_norm(x, x.sizes[1], weight, bias, eps, scale, zero_point)


@kernel("quantized::softmax", shape=same_shape)
def quantized_softmax(x: Tensor, dim: int, scale: float, zero_point: int, /) -> Tensor:
    return _result(softmax(_floats(x).array, axis(dim, x.rank)), x, scale, zero_point)


@kernel("quantized::prelu", shape=same_shape)
def prelu(x: Tensor, weight: Tensor, scale: float, zero_point: int, /) -> Tensor:
    return _result(activations.prelu(_floats(x), _floats(weight)).array, x, scale, zero_point)


@kernel("quantized::dropout", shape=same_shape)
def dropout(x: Tensor, scale: float, zero_point: int, p: float, training: bool, /, context: Context) -> Tensor:
    values = _floats(x).array
    return _result(drop(values, p, context)[0] if training else values, x, scale, zero_point)
