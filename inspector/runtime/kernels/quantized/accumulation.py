"""Σ (qx − zx)(qw − zw), exactly and through BLAS, and each engine's way from that sum to the output's integers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, PerChannel, PerTensor, Tensor
from inspector.ir.values import Object
from inspector.runtime.context import Engine
from inspector.runtime.kernels.nn.operands import channels_innermost, channels_second
from inspector.runtime.kernels.quantized.conversion import along
from inspector.runtime.kernels.quantized.rounding import fma, inverse, per_tensor, saturated

_EXACT = 1 << 24
"""float32 holds every integer up to here, so sums that stay below it are exact in any order."""

_BLOCK_WEIGHTS = 1 << 22
"""How many of a layer's weights are floats at a time. Kept as floats, they would take four times the memory."""

_ALL = slice(None)

Product = Callable[[Array, Array], Array]
"""A linear layer or convolution on arrays. Both operands have the axis to sum over second, the result its outputs."""


@dataclass(frozen=True)
class Weights:
    """What the kernels derive from a packed int8 weight. Vectors have one entry an output, or one for all."""

    integers: Array
    zero_points: Array | None
    """Broadcast to the integers; None if all are 0."""
    scales: Array
    bias: Array
    per_channel: bool
    _heaviest: dict[int, float] = field(default_factory=dict)
    """For each number of pieces, the largest Σ|w| that one piece has for one output."""

    def centred(self, outputs: slice = _ALL, inputs: slice = _ALL, dtype: DTypeLike = np.float32) -> Array:
        """qw − zw, as floats."""
        values = self.integers[outputs, inputs].astype(dtype)
        if self.zero_points is not None:
            values -= self.zero_points[outputs, inputs]
        return values

    def blocks(self) -> list[slice]:
        """Runs of outputs."""
        step = max(_BLOCK_WEIGHTS // max(self.integers[:1].size, 1), 1)
        return [slice(start, start + step) for start in range(0, len(self.integers) or 1, step)]

    def pieces(self, peak: float) -> list[slice] | None:
        """Runs of input channels whose sums are exact in float32 for inputs up to `peak`; None if there are none."""
        channels, count = self.integers.shape[1], 1
        while count <= channels:
            pieces = [slice(index * channels // count, (index + 1) * channels // count) for index in range(count)]
            if count not in self._heaviest:
                parts = (np.abs(self.centred(outputs, piece)) for outputs in self.blocks() for piece in pieces)
                self._heaviest[count] = max(part.sum(tuple(range(1, part.ndim))).max(initial=0) for part in parts)
            excess = float(self._heaviest[count]) * peak / (_EXACT * 0.99)
            if excess < 1:
                return pieces if count > 1 else [_ALL]
            count = int(count * excess) + 1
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
        zero_points = along(params.zero_points, params.axis, weight)
        scales = np.tile(params.scales, groups if params.axis else 1)
    else:
        zero_points, scales = np.array(per_tensor(weight).zero_point), np.array([per_tensor(weight).scale])
    return Weights(
        channels_second(np.ascontiguousarray(channels_innermost(weight.array))),
        np.broadcast_to(zero_points.astype(np.float32), weight.sizes) if zero_points.any() else None,
        scales.astype(np.float32),
        np.zeros(1, np.float32) if bias is None else bias.array,
        per_channel,
    )


def accumulate(x: Array, weights: Weights, product: Product, divisible: bool = True) -> Array:
    """The sums, with the outputs last. A product is `divisible` if it can take some inputs and outputs at a time."""
    peak = float(max(x.max(initial=0), -x.min(initial=0)))
    pieces = weights.pieces(peak) if x.shape[1] == weights.integers.shape[1] or not divisible else None
    if not pieces or (len(pieces) > 1 and not divisible):
        x, pieces = x.astype(np.float64), [_ALL]

    def sums(outputs: slice) -> Array:
        parts = (product(x[:, piece], weights.centred(outputs, piece, x.dtype)) for piece in pieces)
        return channels_innermost(reduce(partial(np.add, dtype=np.float64), parts))

    blocks = list(map(sums, weights.blocks() if divisible else [_ALL]))
    return np.concatenate(blocks, -1) if blocks[1:] else blocks[0]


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
