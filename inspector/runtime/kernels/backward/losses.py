"""Gradients of loss functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.backward.gradients import like_input
from inspector.runtime.kernels.elementwise import pointwise_kernel
from inspector.runtime.kernels.nn.losses import MEAN, NONE, Classified
from inspector.runtime.kernels.nn.operands import finished, floats
from inspector.runtime.kernels.special import sigmoid
from inspector.runtime.layouts import like
from inspector.runtime.promotion import cast, widened
from inspector.runtime.shapes import common_sizes


def _shape(grad: TensorType, x: TensorType, target: TensorType, /) -> TensorType:
    return TensorType(x.dtype if x.dtype is target.dtype is grad.dtype else None, common_sizes(grad, x, target))


def _declare(name: str, slope: Callable[..., Any], follows_input: bool = False) -> None:
    """`slope` is the derivative of one element's loss, from the input, the target and the loss's own settings."""

    @pointwise_kernel(f"aten::{name}_backward", shape=_shape)
    def backward(
        grad: Tensor,
        x: Tensor,
        target: Tensor,
        /,
        reduction: int,
        weight: Tensor | None = None,
        beta: float | None = None,
        delta: float | None = None,
    ) -> Tensor:
        settings = [each for each in (beta, delta) if each is not None]
        result = slope(floats(x), widened(target, x.dtype), *settings) * widened(grad, x.dtype)
        if weight is not None:
            result = result * widened(weight, x.dtype)
        result = np.asarray(result / max(x.numel, 1) if reduction == MEAN else result)
        return like(cast(result, x.dtype), x) if follows_input else finished(result, x)


def _smooth_l1(x: Array, target: Array, beta: float) -> Any:
    error = x - target
    return np.where(np.abs(error) < beta, error / beta, np.sign(error)) if beta else np.sign(error)


_declare("mse_loss", lambda x, target: 2 * (x - target))
_declare("smooth_l1_loss", _smooth_l1)
_declare("huber_loss", lambda x, target, delta: np.clip(x - target, -delta, delta))
_declare("soft_margin_loss", lambda x, target: -target * sigmoid(np.asarray(-x * target)), follows_input=True)
_declare("binary_cross_entropy", lambda x, target: (x - target) / np.maximum((1 - x) * x, 1e-12), follows_input=True)


@kernel("aten::nll_loss_backward", "aten::nll_loss2d_backward", shape=like_input)
def nll_loss(
    grad: Tensor,
    x: Tensor,
    target: Tensor,
    /,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
) -> Tensor:
    task = Classified(x, weight)
    classes, counts = task.targets(target, ignore_index)
    upstream = floats(grad).reshape(target.sizes if reduction == NONE else ())
    slopes = -task.weights[classes] * (upstream / floats(total_weight) if reduction == MEAN else upstream)
    result = np.zeros(x.sizes, task.scores.dtype)
    chosen, values = (np.expand_dims(each, task.axis) for each in (classes, np.where(counts, slopes, 0)))
    np.put_along_axis(result, chosen, values, task.axis)
    return finished(result, x)
