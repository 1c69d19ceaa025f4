"""Norms whose statistics come from each sample alone: layer, group, RMS and weight norm."""

import math
from collections.abc import Sequence

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime import layouts
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.batch_norm import parameter, per_channel
from inspector.runtime.kernels.nn.operands import finished, floats, operand
from inspector.runtime.kernels.special import sums_along
from inspector.runtime.placement import LAYER
from inspector.runtime.promotion import compute_type
from inspector.runtime.shapes import axis, blurred, same_dtype, same_shape


def standardize(rows: Array, eps: float) -> tuple[Array, Array, Array]:
    """Each row of a matrix with mean 0 and variance 1, and columns of the means and of 1/σ."""
    width = max(rows.shape[1], 1)
    mean = sums_along(rows, 1) / width
    result = rows - mean
    inverse = 1 / np.sqrt(np.vecdot(result, result)[:, None] / width + eps)
    result *= inverse
    return result, mean, inverse


def _scaled(values: Array, weight: Array | None, bias: Array | None) -> Array:
    if weight is not None:
        values *= weight
    if bias is not None:
        values += bias
    return values


def _leading_sizes(x: Tensor, normalized_shape: Sequence[int], *parameters: Tensor | None) -> tuple[int, ...]:
    wanted = tuple(normalized_shape)
    if not wanted or x.sizes[-len(wanted) :] != wanted:
        raise ValueError(f"the input's sizes {list(x.sizes)} must end in the normalized shape {list(wanted)}")
    for tensor in parameters:
        if tensor is not None and tensor.sizes != wanted:
            raise ValueError(f"weight and bias must have the normalized shape {list(wanted)}, not {list(tensor.sizes)}")
    return x.sizes[: -len(wanted)]


def _native_layer_norm_shape(x: TensorType, /, normalized_shape: Sequence[int]) -> tuple[TensorType, ...]:
    count = len(normalized_shape)
    # The statistics of a 16-bit input have the dtype of the weight.
    dtype = x.dtype if x.dtype and compute_type(x.dtype) is x.dtype else None
    statistic = TensorType(dtype, x.sizes and (*x.sizes[:-count], *[1] * count))
    return same_shape(x), statistic, statistic


@kernel("aten::native_layer_norm", shape=_native_layer_norm_shape, device=LAYER)
def native_layer_norm(
    x: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float, /
) -> tuple[Tensor, Tensor, Tensor]:
    leading = _leading_sizes(x, normalized_shape, weight, bias)
    result, mean, inverse = standardize(floats(x).reshape(math.prod(leading), math.prod(normalized_shape)), eps)
    result = _scaled(result.reshape(x.sizes), parameter(weight, x), parameter(bias, x))
    sizes, like = (*leading, *[1] * len(normalized_shape)), weight or bias or x
    return finished(result, x), finished(mean.reshape(sizes), like), finished(inverse.reshape(sizes), like)


@kernel("aten::layer_norm", shape=same_shape, device=LAYER)
def layer_norm(
    x: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float, /
) -> Tensor:
    return native_layer_norm(x, normalized_shape, weight, bias, eps)[0]


def _grouped(
    x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    scale, shift = per_channel("weight", weight, x), per_channel("bias", bias, x)
    if groups < 1 or x.sizes[1] % groups:
        raise ValueError(f"{x.sizes[1]} channels cannot be cut into {groups} groups")
    result, mean, inverse = standardize(floats(x).reshape(x.sizes[0] * groups, math.prod(x.sizes[1:]) // groups), eps)
    output = finished(_scaled(result.reshape(x.sizes), scale, shift), x, layouts.suggested_format(x))
    sizes, like = (x.sizes[0], groups), weight or bias or x
    return output, finished(mean.reshape(sizes), like), finished(inverse.reshape(sizes), like)


@kernel("aten::group_norm", shape=same_shape)
def group_norm(x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float, /) -> Tensor:
    return _grouped(x, groups, weight, bias, eps)[0]


@kernel("aten::native_group_norm", shape=lambda x, /: (same_shape(x), *[TensorType(None, (None, None))] * 2))
def native_group_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, n: int, c: int, area: int, groups: int, eps: float, /
) -> tuple[Tensor, Tensor, Tensor]:
    if x.sizes[:2] != (n, c) or x.numel != n * c * area:
        raise ValueError(f"an input of sizes {list(x.sizes)} is not {n} samples of {c} channels of {area} elements")
    return _grouped(x, groups, weight, bias, eps)


@kernel("aten::_fused_rms_norm", shape=lambda x, /: (same_shape(x), TensorType(None, blurred(x.sizes))))
def fused_rms_norm(
    x: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, eps: float | None, /
) -> tuple[Tensor, Array]:
    values, over = floats(x), tuple(range(len(_leading_sizes(x, normalized_shape, weight)), x.rank))
    squares = np.square(values).sum(over, keepdims=True) / math.prod(normalized_shape)
    inverse = 1 / np.sqrt(squares + (np.finfo(values.dtype).eps if eps is None else eps))
    return finished(_scaled(values * inverse, operand(weight), None), x, layouts.suggested_format(x)), inverse


@kernel("aten::rms_norm", shape=same_shape)
def rms_norm(x: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, eps: float | None, /) -> Tensor:
    return fused_rms_norm(x, normalized_shape, weight, eps)[0]


def _norm_except(v: Tensor, power: int, dim: int) -> Array:
    """-1 does not mean the last axis here, but none."""
    over = None if dim == -1 else tuple(other for other in range(v.rank) if other != axis(dim, v.rank))
    return np.asarray((np.abs(floats(v)) ** power).sum(over, keepdims=dim != -1) ** np.reciprocal(float(power)).item())


@kernel("aten::norm_except_dim", shape=same_dtype)
def norm_except_dim(v: Tensor, power: int, dim: int, /) -> Tensor:
    return finished(_norm_except(v, power, dim), v)


@kernel("aten::_weight_norm", shape=same_dtype)
def weight_norm(v: Tensor, g: Tensor, dim: int, /) -> Tensor:
    return finished(floats(v) * (floats(g, v) / _norm_except(v, 2, dim)), v)


@kernel("aten::_weight_norm_interface", shape=lambda v, /: (same_dtype(v), TensorType()))
def weight_norm_interface(v: Tensor, g: Tensor, dim: int, /) -> tuple[Tensor, Array]:
    return weight_norm(v, g, dim), _norm_except(v, 2, dim).reshape(g.sizes)
