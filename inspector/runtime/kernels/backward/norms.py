"""Gradients of batch, layer, group and weight norm."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.backward.gradients import check_sizes, masked, masked_types
from inspector.runtime.kernels.nn.operands import along_channels, finished, floats
from inspector.runtime.layouts import CONTIGUOUS, suggested_format
from inspector.runtime.shapes import axis, same_shape


def _through_standardizing(grad: Array, standard: Array, inverse: Array, over: tuple[int, ...]) -> Array:
    """The gradient of (x − mean) / σ, where both statistics come from x, over these axes."""
    count = max(math.prod(grad.shape[dim] for dim in over), 1)
    mean, slope = (
        (each.sum(over, float, keepdims=True) / count).astype(grad.dtype) for each in (grad, grad * standard)
    )
    return np.asarray((grad - mean - standard * slope) * inverse)


def _shape(grad: TensorType, x: TensorType, /, output_mask: list[bool]) -> tuple[Any, ...]:
    return masked_types(output_mask, same_shape(x), TensorType(), TensorType())


def _channels(tensor: Tensor | None, x: Tensor, name: str) -> Array:
    if tensor is None or tensor.numel != x.sizes[1]:
        raise ValueError(f"{name} must have one element for each of the {x.sizes[1]} channels")
    return along_channels(floats(tensor), x.rank)


@kernel("aten::native_batch_norm_backward", "aten::batch_norm_backward", shape=_shape)
def batch_norm(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    saved_mean: Tensor | None,
    saved_inverse: Tensor | None,
    training: bool,
    /,
    eps: float,
    output_mask: list[bool],
    reserve: Tensor | None = None,
) -> tuple[Tensor | None, ...]:
    check_sizes(grad, x.sizes)
    if training:
        mean, inverse = _channels(saved_mean, x, "save_mean"), _channels(saved_inverse, x, "save_invstd")
    else:
        mean = _channels(running_mean, x, "running_mean")
        inverse = 1 / np.sqrt(_channels(running_var, x, "running_var") + eps)
    upstream, standard, over = floats(grad), (floats(x) - mean) * inverse, (0, *range(2, x.rank))
    scale = inverse if weight is None else inverse * _channels(weight, x, "the weight")
    like = weight or running_mean or saved_mean or x
    return masked(
        output_mask,
        lambda: finished(
            _through_standardizing(upstream, standard, scale, over) if training else upstream * scale,
            x,
            CONTIGUOUS if x.is_contiguous() and grad.is_contiguous() else suggested_format(x),
        ),
        lambda: finished((upstream * standard).sum(over, float), like),
        lambda: finished(upstream.sum(over, float), like),
    )


@kernel("aten::native_layer_norm_backward", shape=_shape)
def layer_norm(
    grad: Tensor,
    x: Tensor,
    /,
    normalized_shape: Sequence[int],
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    output_mask: list[bool],
) -> tuple[Tensor | None, ...]:
    check_sizes(grad, x.sizes)
    leading = x.rank - len(normalized_shape)
    kept, over = (*x.sizes[:leading], *[1] * len(normalized_shape)), tuple(range(leading, x.rank))
    upstream, inverse = floats(grad), floats(rstd).reshape(kept)
    standard = (floats(x) - floats(mean).reshape(kept)) * inverse
    scaled = upstream if weight is None else upstream * floats(weight)
    return masked(
        output_mask,
        lambda: finished(_through_standardizing(scaled, standard, inverse, over), x),
        lambda: finished((upstream * standard).sum(tuple(range(leading)), float), weight or x),
        lambda: finished(upstream.sum(tuple(range(leading)), float), bias or x),
    )


@kernel("aten::native_group_norm_backward", shape=_shape)
def group_norm(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    samples: int,
    channels: int,
    area: int,
    groups: int,
    /,
    output_mask: list[bool],
) -> tuple[Tensor | None, ...]:
    check_sizes(grad, x.sizes)
    grouped, kept = (samples, groups, channels // groups, area), (samples, groups, 1, 1)
    upstream, inverse = floats(grad).reshape(grouped), floats(rstd).reshape(kept)
    standard = (floats(x).reshape(grouped) - floats(mean).reshape(kept)) * inverse
    scaled = upstream if weight is None else upstream * floats(weight).reshape(*grouped[1:3], 1)
    return masked(
        output_mask,
        lambda: finished(
            _through_standardizing(scaled, standard, inverse, (2, 3)).reshape(x.sizes), x, suggested_format(x)
        ),
        lambda: finished((upstream * standard).sum((0, 3), float).ravel(), weight or x),
        lambda: finished(upstream.sum((0, 3), float).ravel(), weight or x),
    )


@kernel(
    "aten::_weight_norm_interface_backward",
    "aten::_weight_norm_differentiable_backward",
    shape=lambda grad, v, g, /: (same_shape(v), same_shape(g)),
)
def weight_norm(grad: Tensor, v: Tensor, g: Tensor, norms: Tensor, /, dim: int) -> tuple[Tensor, Tensor]:
    check_sizes(grad, v.sizes)
    over = tuple(other for other in range(v.rank) if other != axis(dim, v.rank))
    along = (floats(grad) * floats(v)).sum(over, keepdims=True)
    length, norm = floats(g).reshape(along.shape), floats(norms).reshape(along.shape)
    of_direction = length / norm * (floats(grad) - floats(v) * along / (norm * norm))
    return finished(of_direction, v), finished((along / norm).reshape(g.sizes), g)
