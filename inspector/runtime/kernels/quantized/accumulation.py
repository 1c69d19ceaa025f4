"""Σ (qx − zx)(qw − zw), exactly and through BLAS, and each engine's way from that sum to the output's integers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, PerChannel, PerTensor, Tensor
from inspector.ir.values import Object
from inspector.runtime.context import Engine
from inspector.runtime.kernels.nn.operands import channels_innermost, channels_second
from inspector.runtime.kernels.quantized.conversion import along
from inspector.runtime.kernels.quantized.rounding import centred, fma, inverse, per_tensor, saturated

_EXACT = 1 << 24
"""float32 holds every integer up to here, so sums that stay below it are exact in any order."""

Product = Callable[[Array, Array], Array]
"""A linear layer or convolution on arrays. Both operands have the axis to sum over second, the result its outputs."""


@dataclass(frozen=True)
class Weights:
    """What the kernels derive from a packed int8 weight. Vectors have one entry an output, or one for all."""

    centred: Array
    scales: Array
    bias: Array
    per_channel: bool

    @cached_property
    def _running_totals(self) -> Array:
        """For each output, Σ|w| over the input channels so far."""
        sizes = np.abs(self.centred).sum(tuple(range(2, self.centred.ndim)), np.float64)
        return np.cumsum(sizes, 1).astype(np.float32)

    def pieces(self, peak: float) -> list[slice] | None:
        """Runs of input channels whose sums are exact in float32 for inputs up to `peak`; None if there are none."""
        totals, channels = self._running_totals, self.centred.shape[1]
        for count in range(1, channels + 1):
            edges = np.arange(count + 1) * channels // count
            if np.diff(totals[:, edges[1:] - 1], prepend=0).max(initial=0) * peak < _EXACT * 0.99:
                return list(map(slice, edges, edges[1:]))
        return None


_DERIVED: WeakKeyDictionary[Object, Weights] = WeakKeyDictionary()


def weights_of(packed: Object) -> Weights:
    if packed not in _DERIVED:
        _DERIVED[packed] = _derive(packed.slots["weight"], packed.slots["bias"], packed.slots.get("groups", 1))
    return _DERIVED[packed]


def _derive(weight: Tensor, bias: Tensor | None, groups: int) -> Weights:
    if weight.quantizer is None:
        raise ValueError("the weight is packed as float16, and this operator needs int8")
    if per_channel := isinstance(weight.quantizer, PerChannel):
        params = weight.quantizer
        values = weight.array.astype(np.float32) - along(params.zero_points.astype(np.float32), params.axis, weight)
        scales = np.tile(params.scales, groups if params.axis else 1)
    else:
        values, scales = centred(weight), np.array([per_tensor(weight).scale])
    channels_last = channels_second(np.ascontiguousarray(channels_innermost(values)))
    offsets = np.zeros(1, np.float32) if bias is None else bias.array
    return Weights(channels_last, scales.astype(np.float32), offsets, per_channel)


def accumulate(x: Array, weights: Weights, product: Product, divisible: bool = True) -> Array:
    """The sums, with the outputs last. A product is `divisible` if it can take some input channels at a time."""
    peak = max(x.max(initial=0), -x.min(initial=0))
    pieces = weights.pieces(peak) if x.shape[1] == weights.centred.shape[1] or not divisible else None
    if pieces and len(pieces) == 1:
        sums = product(x, weights.centred)
    elif pieces and divisible:
        sums = product(x[:, pieces[0]], weights.centred[:, pieces[0]]).astype(np.float64)
        for piece in pieces[1:]:
            sums += product(x[:, piece], weights.centred[:, piece])
    else:
        sums = product(x.astype(np.float64), weights.centred.astype(np.float64))
    return channels_innermost(sums)


def rescale(
    sums: Array, weights: Weights, scale: float, output: PerTensor, dtype: DType, engine: Engine, relu: bool
) -> Array:
    """The output's integers, for an input of this `scale`."""
    unit = np.float32(scale) * weights.scales
    if engine == "qnnpack":
        bias = np.rint(weights.bias * inverse(scale * weights.scales.astype(np.float64)))
        steps = (sums + bias.astype(np.float64)).astype(np.float32)
        steps *= unit * inverse(output.scale)
    else:
        sums = sums.astype(np.float32, copy=False)
        steps = sums + weights.bias / unit if weights.per_channel else fma(weights.bias, 1 / unit, sums)
        steps *= unit / np.float32(output.scale)
    return saturated(steps, dtype, output.zero_point, relu)


def to_float(sums: Array, weights: Weights, scale: float, engine: Engine) -> Array:
    """The result of a dynamic kernel, for an input of this `scale`."""
    unit, sums = np.float32(scale) * weights.scales, sums.astype(np.float32, copy=False)
    return fma(sums, unit, weights.bias) if engine == "fbgemm" else sums * unit + weights.bias
