"""Loss functions."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import F, kernel
from inspector.runtime.kernels.elementwise import pointwise_kernel
from inspector.runtime.kernels.nn.activations import log_sigmoid
from inspector.runtime.kernels.nn.operands import along_channels, finished, floats
from inspector.runtime.kernels.nn.softmax import log_softmax
from inspector.runtime.promotion import cast, floating, inferred_type, result_type, widened
from inspector.runtime.shapes import common_sizes, replaced

NONE, MEAN, SUM = range(3)


def _reduce(losses: Array, reduction: int, count: float | Array | None = None) -> Array:
    if reduction == NONE:
        return losses
    return np.asarray(losses.sum() / (1 if reduction == SUM else losses.size if count is None else count))


def _elementwise_shape(x: TensorType, target: TensorType, /, reduction: int) -> TensorType:
    dtype = inferred_type(x, target)
    return TensorType(dtype and floating(dtype), common_sizes(x, target) if reduction == NONE else ())


def _elementwise(name: str) -> Callable[[F], F]:
    """Declare a loss that compares element with element, from a function on broadcast arrays."""

    def declare(function: F) -> F:
        @pointwise_kernel(name, shape=_elementwise_shape)
        @wraps(function)
        def loss(x: Tensor, target: Tensor, /, **settings: Any) -> Array:
            dtype = floating(result_type(x, target))
            arrays = {key: widened(each, dtype) if isinstance(each, Tensor) else each for key, each in settings.items()}
            return cast(function(*np.broadcast_arrays(widened(x, dtype), widened(target, dtype)), **arrays), dtype)

        return function

    return declare


def _weighted(losses: Array, weight: Array | None) -> Array:
    return losses if weight is None else losses * np.broadcast_to(weight, losses.shape)


@_elementwise("aten::mse_loss")
def mse(x: Array, target: Array, /, reduction: int) -> Array:
    return _reduce(np.square(x - target), reduction)


@_elementwise("aten::l1_loss")
def l1(x: Array, target: Array, /, reduction: int) -> Array:
    return _reduce(np.abs(x - target), reduction)


@_elementwise("aten::smooth_l1_loss")
def smooth_l1(x: Array, target: Array, /, reduction: int, beta: float) -> Array:
    if beta < 0:
        raise ValueError(f"beta must not be negative, but is {beta}")
    error = np.abs(x - target)
    return _reduce(np.where(error < beta, 0.5 * error * error / beta, error - 0.5 * beta), reduction)


@_elementwise("aten::huber_loss")
def huber(x: Array, target: Array, /, reduction: int, delta: float) -> Array:
    if delta <= 0:
        raise ValueError(f"delta must be positive, but is {delta}")
    return delta * smooth_l1(x, target, reduction, delta)


@_elementwise("aten::soft_margin_loss")
def soft_margin(x: Array, target: Array, /, reduction: int) -> Array:
    return _reduce(np.log1p(np.exp(-x * target)), reduction)


@_elementwise("aten::kl_div")
def kl_div(x: Array, target: Array, /, reduction: int, log_target: bool) -> Array:
    if log_target:
        return _reduce(np.exp(target) * (target - x), reduction)
    return _reduce(np.where(target == 0, 0, target * np.log(target)) - target * x, reduction)


@_elementwise("aten::binary_cross_entropy")
def binary_cross_entropy(x: Array, target: Array, /, weight: Array | None, reduction: int) -> Array:
    if not ((x >= 0) & (x <= 1) & (target >= 0) & (target <= 1)).all():
        raise ValueError("all elements of the input and the target must be between 0 and 1")
    losses = (target - 1) * np.maximum(np.log1p(-x), -100) - target * np.maximum(np.log(x), -100)
    return _reduce(_weighted(losses, weight), reduction)


@_elementwise("aten::binary_cross_entropy_with_logits")
def with_logits(x: Array, target: Array, /, weight: Array | None, pos_weight: Array | None, reduction: int) -> Array:
    stress = None if pos_weight is None else (pos_weight - 1) * target + 1
    return _reduce(_weighted((1 - target) * x - _weighted(log_sigmoid(x), stress), weight), reduction)


@_elementwise("aten::hinge_embedding_loss")
def hinge_embedding(x: Array, target: Array, /, margin: float, reduction: int) -> Array:
    return _reduce(np.where(target != 1, np.maximum(margin - x, 0), 0) + np.where(target != -1, x, 0), reduction)


@_elementwise("aten::poisson_nll_loss")
def poisson(x: Array, target: Array, /, log_input: bool, full: bool, eps: float, reduction: int) -> Array:
    losses = np.exp(x) - target * x if log_input else x - target * np.log(x + eps)
    stirling = target * np.log(target) - target + 0.5 * np.log(2 * np.pi * target)
    return _reduce(losses + np.where(full & (target > 1), stirling, 0), reduction)


def _ranking_shape(a: TensorType, b: TensorType, target: TensorType, /, reduction: int) -> TensorType:
    return TensorType(None, common_sizes(a, b, target) if reduction == NONE else ())


@pointwise_kernel("aten::margin_ranking_loss", shape=_ranking_shape)
def margin_ranking(a: Tensor, b: Tensor, target: Tensor, /, margin: float, reduction: int) -> Array:
    if not a.rank == b.rank == target.rank:
        raise ValueError(f"the tensors must have one rank, but have {a.rank}, {b.rank} and {target.rank}")
    dtype = floating(result_type(a, b, target))
    losses = np.maximum(margin - widened(target, dtype) * (widened(a, dtype) - widened(b, dtype)), 0)
    return cast(_reduce(losses, reduction), dtype)


class Classified:
    """The pieces of a loss over classes, which lie along axis 1, or along the only axis."""

    def __init__(self, x: Tensor, weight: Tensor | None) -> None:
        if not x.rank:
            raise ValueError("the input needs an axis of classes")
        self.axis, self.scores = min(x.rank - 1, 1), floats(x)
        self.count = x.sizes[self.axis]
        if weight is not None and weight.sizes != (self.count,):
            raise ValueError(f"the weight must have one element for each of the {self.count} classes")
        self.weights = np.ones(self.count, self.scores.dtype) if weight is None else floats(weight, x)

    def targets(self, target: Tensor, ignore_index: int) -> tuple[Array, Array]:
        """The checked class numbers, and the mask of those that count."""
        if target.dtype.category != 1 or target.sizes != replaced(self.scores.shape, self.axis):
            raise ValueError(f"{target} is no target of class numbers for an input of sizes {list(self.scores.shape)}")
        counts = target.array != np.int64(ignore_index)
        classes = np.where(counts, target.array, 0)
        if ((classes < 0) | (classes >= self.count)).any():
            raise IndexError(f"a target is not one of the {self.count} classes")
        return classes, counts

    def picked(self, logs: Array, target: Tensor, ignore_index: int) -> tuple[Array, Array, Array]:
        """Each target's loss, the mask of those that count, and their total weight."""
        classes, counts = self.targets(target, ignore_index)
        weights = self.weights[classes] * counts
        chosen = np.take_along_axis(logs, np.expand_dims(classes, self.axis), self.axis).squeeze(self.axis)
        return np.where(counts, -chosen * weights, 0), counts, weights.sum()

    def spread(self, logs: Array) -> Array:
        """Minus the weighted sum over all classes."""
        return np.asarray(-(logs * along_channels(self.weights, logs.ndim)).sum(self.axis))


def _class_shape(x: TensorType, /, reduction: int) -> TensorType:
    return TensorType(x.dtype, x.sizes and replaced(x.sizes, min(len(x.sizes) - 1, 1)) if reduction == NONE else ())


@kernel(
    "aten::nll_loss_forward",
    "aten::nll_loss2d_forward",
    shape=lambda x, /, reduction: (_class_shape(x, reduction), TensorType(x.dtype, ())),
)
def nll_loss_forward(
    x: Tensor, target: Tensor, /, weight: Tensor | None, reduction: int, ignore_index: int
) -> tuple[Tensor, Tensor]:
    task = Classified(x, weight)
    losses, _, total = task.picked(task.scores, target, ignore_index)
    return finished(_reduce(losses, reduction, total), x), finished(total * (reduction != NONE or x.rank == 1), x)


@kernel("aten::nll_loss", "aten::nll_loss2d", "aten::nll_loss_nd", shape=_class_shape)
def nll_loss(x: Tensor, target: Tensor, /, weight: Tensor | None, reduction: int, ignore_index: int) -> Tensor:
    return nll_loss_forward(x, target, weight, reduction, ignore_index)[0]


@kernel("aten::cross_entropy_loss", shape=_class_shape)
def cross_entropy(
    x: Tensor, target: Tensor, /, weight: Tensor | None, reduction: int, ignore_index: int, label_smoothing: float
) -> Tensor:
    task = Classified(x, weight)
    logs, share = log_softmax(task.scores, task.axis), label_smoothing / max(task.count, 1)
    if target.sizes == x.sizes:
        return finished(_reduce(task.spread(logs * (floats(target) * (1 - label_smoothing) + share)), reduction), x)
    losses, counts, total = task.picked(logs, target, ignore_index)
    if label_smoothing:
        losses = (1 - label_smoothing) * losses + np.where(counts, task.spread(logs) * share, 0)
    return finished(_reduce(losses, reduction, total), x)
