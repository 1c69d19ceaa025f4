"""The algebra of the folds: new weights from old."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.journal import TensorChange
from inspector.ir.tensor import Array, Tensor

BATCH_NORM_FORMULA = "r  = 1 / √(σ² + ε)\nw′ = w · γ · r\nb′ = (b − μ) · r · γ + β"
_ROUNDING = {DType.FLOAT16: 2.0**-10, DType.BFLOAT16: 2.0**-7}


class Unfoldable(Exception):
    """The message says why."""


class Statistics(NamedTuple):
    """A batch norm in eval mode. With `affine=False` it has neither gamma nor beta."""

    mean: Tensor
    variance: Tensor
    gamma: Tensor | None
    beta: Tensor | None
    epsilon: float


@dataclass(frozen=True)
class Weights:
    """Those of a linear layer or convolution. A transposed one keeps its output channels on axis 1, by group."""

    weight: Tensor
    bias: Tensor | None
    transposed: bool = False
    groups: int = 1

    @property
    def channels(self) -> int:
        return self.weight.sizes[1] * self.groups if self.transposed else self.weight.sizes[0]

    def exact(self, values: Tensor | float | None, default: float = 0.0) -> Array:
        """One number a channel, in the dtype that the fold computes in."""
        numbers = values.array.reshape(-1) if isinstance(values, Tensor) else default if values is None else values
        dtype = np.float64 if self.weight.dtype is DType.FLOAT64 else np.float32
        return np.broadcast_to(np.asarray(numbers).astype(dtype), self.channels)

    def changed(self, scale: Array | None, bias: Array | None) -> "Weights":
        """With each output channel's weights multiplied by `scale`, and with a new bias."""
        weight = self.weight
        if scale is not None:
            weight = self._stored(weight.array.astype(scale.dtype, copy=False) * self._along_channels(scale), "weights")
        return replace(self, weight=weight, bias=None if bias is None else self._stored(bias, "bias"))

    def _along_channels(self, numbers: Array) -> Array:
        sizes = self.weight.sizes
        if not self.transposed:
            return numbers.reshape(-1, *[1] * (len(sizes) - 1))
        by_input_channel = np.repeat(numbers.reshape(self.groups, -1), sizes[0] // self.groups, axis=0)
        return by_input_channel.reshape(*sizes[:2], *[1] * (len(sizes) - 2))

    def _stored(self, exact: Array, what: str) -> Tensor:
        dtype = self.weight.dtype
        stored = exact.astype(dtype.numpy, copy=False)
        if not np.isfinite(stored).all():
            raise Unfoldable(f"The new {what} would not be finite in {dtype}.")
        if dtype in _ROUNDING and stored.size:
            lost = np.abs(stored.astype(exact.dtype) - exact).max()
            if lost > _ROUNDING[dtype] * np.abs(exact).max():
                raise Unfoldable(f"The new {what} would be too small for {dtype} to hold.")
        return Tensor.of(stored, self.weight.device)

    def changes_to(self, new: "Weights") -> tuple[TensorChange, ...]:
        pairs = (("weight", self.weight, new.weight), ("bias", self.bias, new.bias))
        return tuple(TensorChange(name, old, now) for name, old, now in pairs if now is not None and now is not old)


def with_batch_norm(layer: Weights, norm: Statistics) -> Weights:
    """The operations come in PyTorch's order, so that float32 results agree with its own bit for bit."""
    if not layer.weight.dtype.is_floating:
        raise Unfoldable(f"The weights are {layer.weight.dtype}, not floating point.")
    for tensor in (norm.mean, norm.variance, norm.gamma, norm.beta):
        if tensor is not None and tensor.sizes != (layer.channels,):
            raise Unfoldable(f"The layer makes {layer.channels} channels, but the batch norm is for {tensor.numel}.")
    with np.errstate(all="ignore"):
        r = 1 / np.sqrt(layer.exact(norm.variance) + layer.exact(norm.epsilon))
        gamma = layer.exact(norm.gamma, default=1.0)
        return layer.changed(
            gamma * r, (layer.exact(layer.bias) - layer.exact(norm.mean)) * r * gamma + layer.exact(norm.beta)
        )
