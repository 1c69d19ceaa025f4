"""Batch norm under all its spellings, and instance norm, which is batch norm over one sample at a time."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TENSOR, TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import along_channels, finished, floats
from inspector.runtime.layouts import CONTIGUOUS, suggested_format
from inspector.runtime.placement import LAYER
from inspector.runtime.promotion import COMPUTED_AS_STORED, compute_type
from inspector.runtime.shapes import same_shape

_CACHED, _LONG_ROW = 1 << 16, 512


def parameter(tensor: Tensor | None, x: Tensor) -> Array | None:
    """A norm's weight or statistic. Those of a 16-bit or quantized input may be float32."""
    if tensor is None:
        return None
    widens = x.quantizer or compute_type(x.dtype) is not x.dtype
    return floats(tensor, None if widens and tensor.dtype is DType.FLOAT32 else x)


def per_channel(name: str, tensor: Tensor | None, x: Tensor) -> Array | None:
    """A `parameter` with one element a channel, shaped to broadcast over `x`."""
    values = _vector(name, tensor, x)
    return None if values is None else along_channels(values, x.rank)


def _vector(name: str, tensor: Tensor | None, x: Tensor) -> Array | None:
    if len(x.sizes) < 2:
        raise ValueError(f"the input needs a batch and a channel axis, but has sizes {list(x.sizes)}")
    if tensor is None:
        return None
    if tensor.sizes == x.sizes[1:2] and tensor.dtype is x.dtype and x.dtype in COMPUTED_AS_STORED:
        return tensor.array
    if tensor.numel != x.sizes[1]:
        raise ValueError(f"{name} should contain {x.sizes[1]} elements, one a channel, not {tensor.numel}")
    return np.asarray(parameter(tensor, x)).ravel()


def _affine(values: Array, mean: Array, inverse_deviation: Array, weight: Array | None, bias: Array | None) -> Array:
    """(values − mean) / σ · weight + bias, as one product and one sum over the large array."""
    scale = inverse_deviation if weight is None else inverse_deviation * weight
    shift, result = (0 if bias is None else bias) - mean * scale, np.empty_like(values)
    spread = (..., *[None] * (values.ndim - 2))
    if values.size <= _CACHED or not values.flags.c_contiguous:
        np.multiply(values, scale[spread], out=result)
        result += shift[spread]
        return result
    # A few channels at a time, so that the sum finds the product in the cache.
    step = max(_CACHED * values.shape[1] // values.size, 1)
    with np.errstate():  # It restores the size of numpy's buffer.
        if math.prod(values.shape[2:]) >= _LONG_ROW:
            np.setbufsize(_LONG_ROW)  # With a larger one, numpy first copies the scale out to the length of each row.
        for start in range(0, values.shape[1], step):
            channels = slice(start, start + step)
            part = np.multiply(values[:, channels], scale[..., channels][spread], out=result[:, channels])
            part += shift[..., channels][spread]
    return result


def _moments(values: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """The mean and the biased variance. Both are 0 over no elements."""
    count = max(math.prod(values.shape[axis] for axis in axes), 1)
    mean = (values.sum(axes, np.float64, keepdims=True) / count).astype(values.dtype)
    variance = np.square(values - mean).sum(axes, np.float64) / count
    return mean.squeeze(axes), variance.astype(values.dtype)


@dataclass(slots=True)
class _Norm:
    x: Tensor
    weight: Tensor | None
    bias: Tensor | None
    running_mean: Tensor | None
    running_var: Tensor | None

    def apply(
        self, training: bool, momentum: float, eps: float, per_sample: bool = False
    ) -> tuple[Tensor, Array, Array]:
        """The result, and the mean and 1/σ that made it."""
        x, values = self.x, floats(self.x)
        weight, bias = _vector("weight", self.weight, x), _vector("bias", self.bias, x)
        mean = _vector("running_mean", self.running_mean, x)
        variance = _vector("running_var", self.running_var, x)
        if training:
            axes = tuple(range(2, x.rank)) if per_sample else (0, *range(2, x.rank))
            mean, variance = _moments(values, axes)
            count = np.float64(math.prod(x.sizes[axis] for axis in axes))
            if x.numel:
                _move_towards(self.running_mean, mean, momentum)
                _move_towards(self.running_var, variance * (count / (count - 1)), momentum)
        elif mean is None or variance is None:
            raise ValueError("running_mean and running_var must be given outside training")
        inverse = 1 / np.sqrt(variance + eps)
        layout = CONTIGUOUS if per_sample or x.is_contiguous() else suggested_format(x)
        return finished(_affine(values, mean, inverse, weight, bias), x, layout), mean, inverse

    def run(self, training: bool, momentum: float, eps: float) -> tuple[Tensor, Tensor, Tensor]:
        """As the native operators return them: the statistics are empty outside training."""
        result, mean, inverse = self.apply(training, momentum, eps)
        like, saved = self.weight or self.running_mean or self.x, None if training else 0
        return result, finished(mean.ravel()[:saved], like), finished(inverse.ravel()[:saved], like)


def _move_towards(running: Tensor | None, observed: Array, momentum: float) -> None:
    if running is not None:
        target = np.atleast_2d(observed).mean(0).reshape(running.sizes)
        running.writable()[...] = momentum * target + (1 - momentum) * floats(running)


def _with_statistics(x: TensorType, /) -> tuple[TensorType, ...]:
    return same_shape(x), TensorType(None, (None,)), TensorType(None, (None,))


@kernel("aten::batch_norm", shape=same_shape, device=LAYER)
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    /,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    return _Norm(x, weight, bias, running_mean, running_var).apply(training, momentum, eps)[0]


@kernel(
    "aten::native_batch_norm",
    "aten::_native_batch_norm_legit",
    "aten::_native_batch_norm_legit_no_training",
    shape=_with_statistics,
    device=LAYER,
)
def native_batch_norm(
    x: Tensor,
    /,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float,
    eps: float,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    training: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    return _Norm(x, weight, bias, running_mean, running_var).run(training, momentum, eps)


def _functional_shape(x: TensorType, /, running_mean: TensorType, running_var: TensorType) -> tuple[TensorType, ...]:
    return *_with_statistics(x), same_shape(running_mean), same_shape(running_var)


@kernel("aten::_native_batch_norm_legit_functional", shape=_functional_shape)
def functional_batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    /,
    momentum: float,
    eps: float,
    training: bool = True,
) -> tuple[Tensor, ...]:
    """The new running statistics are results, and the old ones stay as they are."""
    mean, variance = (Tensor.of(running.array) for running in (running_mean, running_var))
    return *_Norm(x, weight, bias, mean, variance).run(training, momentum, eps), mean, variance


def _reserve() -> Tensor:
    """The workspace that only cuDNN fills."""
    return Tensor.empty([0], DType.UINT8)


def _declare_with_reserve(name: str, training: bool) -> None:
    @kernel(name, shape=lambda x, /: (*_with_statistics(x), TensorType(DType.UINT8, (0,))))
    def with_reserve(x: Tensor, /, *rest: Any) -> tuple[Tensor, ...]:
        *parameters, momentum, eps = rest
        return *_Norm(x, *parameters).run(training, momentum, eps), _reserve()


_declare_with_reserve("aten::_batch_norm_no_update", training=False)
_declare_with_reserve("aten::_batch_norm_with_update", training=True)


@kernel("aten::_batch_norm_with_update_functional", shape=lambda x, /: (same_shape(x), *[TENSOR] * 5))
def functional_with_reserve(*arguments: Any) -> tuple[Tensor, ...]:
    results = functional_batch_norm(*arguments)
    return *results[:3], _reserve(), *results[3:]


@kernel("aten::instance_norm", shape=same_shape)
def instance_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    /,
    use_input_stats: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    return _Norm(x, weight, bias, running_mean, running_var).apply(use_input_stats, momentum, eps, per_sample=True)[0]
