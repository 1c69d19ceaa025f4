"""Looking rows up in a table, one at a time or reduced in bags."""

from itertools import pairwise
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TENSOR, TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import check_rank, check_size, finished, floats, rearranged, zeros
from inspector.runtime.kernels.nn.rules import decided, size_at
from inspector.runtime.shapes import axis, same_shape

SUM, MEAN, MAX = range(3)


def row_numbers(table: Tensor, indices: Tensor) -> Array:
    """The checked indices. Unlike in indexing, a negative one is an error."""
    check_rank(table, 2, name="the weight")
    if indices.dtype not in (DType.INT32, DType.INT64):
        raise ValueError(f"the indices must be int32 or int64, not {indices.dtype}")
    numbers = indices.array
    outside = numbers[(numbers < 0) | (numbers >= table.sizes[0])]
    if outside.size:
        raise IndexError(f"index {outside[0]} is out of range for a table of {table.sizes[0]} rows")
    check_size((*indices.sizes, table.sizes[1]), table.array)
    return numbers


def _embedding_shape(table: TensorType, indices: TensorType, /) -> TensorType:
    width = decided(lambda: size_at(table, 1))
    return TensorType(table.dtype, None if indices.sizes is None else (*indices.sizes, width))


@kernel("aten::embedding", shape=_embedding_shape)
def embedding(table: Tensor, indices: Tensor, /, padding_idx: int, scale_grad_by_freq: bool, sparse: bool) -> Tensor:
    """The three options only matter to gradients."""
    return rearranged(table.array[row_numbers(table, indices)], table)


@kernel("aten::embedding_renorm", "aten::_no_grad_embedding_renorm", shape=same_shape)
def embedding_renorm(table: Tensor, indices: Tensor, /, max_norm: float, norm_type: float) -> Tensor:
    result, used = floats(table).copy(), np.unique(indices.array)
    norms = np.linalg.norm(result[used], norm_type, axis=1, keepdims=True)
    result[used] *= np.where(norms > max_norm, max_norm / (norms + 1e-7), 1)
    return finished(result, table)


def bag_bounds(offsets: Tensor, count: int, include_last_offset: bool) -> list[tuple[int, int]]:
    """Where each bag starts and stops among `count` indices."""
    check_rank(offsets, 1, name="the offsets")
    edges = offsets.array.tolist() + ([] if include_last_offset else [count])
    if not edges or (offsets.numel and edges[0]) or edges != sorted(edges) or edges[-1] > count:
        raise ValueError(f"the offsets must start at 0 and rise to at most {count}, the number of indices")
    return list(pairwise(edges))


def _bag_shape(table: TensorType, /) -> tuple[TensorType, ...]:
    return TensorType(table.dtype, (None, decided(lambda: size_at(table, 1)))), TENSOR, TENSOR, TENSOR


@kernel("aten::embedding_bag", "aten::_embedding_bag", "aten::_embedding_bag_forward_only", shape=_bag_shape)
def embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    /,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None = None,
) -> tuple[Tensor, Array, Array, Array]:
    """The bags, then what gradients need: each index's bag, the bags' sizes, and the rows that gave the maxima."""
    check_rank(indices, 1, name="the indices")
    numbers = row_numbers(table, indices)
    rows = floats(rearranged(table.array[numbers], table))
    if per_sample_weights is not None:
        if mode != SUM or per_sample_weights.sizes != indices.sizes:
            raise ValueError("per_sample_weights needs the mode 'sum' and one weight for each index")
        rows = rows * floats(per_sample_weights, table)[:, None]
    bounds = bag_bounds(offsets, len(numbers), include_last_offset)
    result = zeros((len(bounds), table.sizes[1]), rows)
    bag_of, sizes = np.zeros_like(numbers), zeros([len(bounds)], numbers)
    winners = zeros(result.shape if mode == MAX else sizes.shape, numbers)
    for bag, (start, stop) in enumerate(bounds):
        kept = start + np.flatnonzero(numbers[start:stop] != padding_idx)
        bag_of[start:stop], sizes[bag] = bag, len(kept)
        if len(kept) and mode == MAX:
            result[bag], winners[bag] = rows[kept].max(0), numbers[kept[rows[kept].argmax(0)]]
        elif len(kept):
            result[bag] = rows[kept].sum(0) / (len(kept) if mode == MEAN else 1)
    # PyTorch's fast path does not work out each index's bag, and graphs of training record that size.
    is_fast = mode == SUM and table.dtype is not DType.FLOAT64 and table.strides[1] == 1 and padding_idx in (None, -1)
    if is_fast and (per_sample_weights is None or per_sample_weights.strides == (1,)):
        bag_of = bag_of[:0]
    return finished(result, table), bag_of, sizes, winners


@kernel("aten::embedding_bag.padding_idx", shape=_bag_shape)
def padded_embedding_bag(table: Tensor, /, *rest: Any) -> tuple[Tensor, Array, Array, Array]:
    """Here a negative padding index counts from the end. To the internal operators, -1 means none."""
    *settings, padding_idx = rest
    settings.append(None if padding_idx is None else axis(padding_idx, table.sizes[0]))
    return embedding_bag(table, *settings)
