"""Distances and similarities between vectors."""

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import allocate, check_rank, finished, floats
from inspector.runtime.promotion import cast, compute_type, floating, inferred_type, result_type, widened
from inspector.runtime.shapes import axis, broadcast_sizes, common_sizes, reduced_sizes


def lengths(vectors: Array, p: float, keepdim: bool = False) -> Array:
    """The p-norm along the last axis."""
    return np.asarray(np.linalg.norm(np.atleast_1d(vectors), p, axis=-1, keepdims=keepdim and vectors.ndim > 0))


def _distances(a: Array, b: Array, p: float) -> Array:
    """From each row of `a` to each of `b`, a row at a time so that the differences never all exist at once."""
    if p < 0:
        raise ValueError(f"p must not be negative, but is {p}")
    result = allocate((*broadcast_sizes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-2]), a)
    for row in range(a.shape[-2]):
        result[..., row, :] = lengths(a[..., row, None, :] - b, p) if a.shape[-1] else 0
    return result


def _cdist_shape(a: TensorType, b: TensorType, /) -> TensorType:
    if a.sizes is None or b.sizes is None:
        return TensorType(a.dtype or b.dtype)
    return TensorType(
        a.dtype or b.dtype, (*broadcast_sizes(a.sizes[:-2], b.sizes[:-2]), *a.sizes[-2:-1], *b.sizes[-2:-1])
    )


@kernel("aten::cdist", "aten::_cdist_forward", "aten::_euclidean_dist", shape=_cdist_shape)
def cdist(a: Tensor, b: Tensor, /, p: float = 2, compute_mode: int | None = None) -> Tensor:
    if min(a.rank, b.rank) < 2 or a.sizes[-1] != b.sizes[-1]:
        raise ValueError(f"sizes {list(a.sizes)} and {list(b.sizes)} are not matrices with rows of one length")
    return finished(_distances(floats(a), floats(b, a), p), a)


@kernel("aten::pdist", "aten::_pdist_forward", shape=lambda x, /: TensorType(x.dtype, (None,)))
def pdist(x: Tensor, /, p: float) -> Tensor:
    check_rank(x, 2)
    return finished(_distances(floats(x), floats(x), p)[np.triu_indices(x.sizes[0], 1)], x)


def _paired_shape(a: TensorType, b: TensorType, /, dim: int = -1, keepdim: bool = False) -> TensorType:
    dtype = inferred_type(a, b)
    return TensorType(dtype and floating(dtype), reduced_sizes(common_sizes(a, b), dim, keepdim))


@kernel("aten::pairwise_distance", shape=_paired_shape)
def pairwise_distance(a: Tensor, b: Tensor, /, p: float, eps: float, keepdim: bool) -> Array:
    common = result_type(a, b)
    difference = cast(widened(a, common) - widened(b, common), compute_type(floating(common)))
    return cast(lengths(difference + eps, p, keepdim), floating(common))


@kernel("aten::cosine_similarity", shape=_paired_shape)
def cosine_similarity(a: Tensor, b: Tensor, /, dim: int, eps: float) -> Array:
    dtype = floating(result_type(a, b))
    pair = np.broadcast_arrays(*np.atleast_1d(widened(a, dtype), widened(b, dtype)))
    x, y = (np.moveaxis(each, axis(dim, each.ndim), -1) for each in pair)
    return cast(np.vecdot(x / np.maximum(lengths(x, 2, True), eps), y / np.maximum(lengths(y, 2, True), eps)), dtype)
