"""Gradients of views, selections and embeddings: zeros, with the gradient where the forward operator read."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from inspector.errors import CannotRunError
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels import views
from inspector.runtime.kernels.backward.gradients import of_input_sizes, scattered
from inspector.runtime.kernels.comparison import mask_of
from inspector.runtime.kernels.indexing import positions
from inspector.runtime.kernels.nn.embedding import MAX, MEAN
from inspector.runtime.kernels.nn.operands import finished, floats, operand, zeros
from inspector.runtime.kernels.scattering import index_add, scatter
from inspector.runtime.kernels.transfers import copy_into
from inspector.runtime.shapes import same_dtype
from inspector.runtime.unknown import known


def _declare_view(name: str, view: Callable[..., Tensor]) -> None:
    @kernel(f"aten::{name}_backward", shape=of_input_sizes)
    def backward(grad: Tensor, sizes: list[int], /, *settings: Any) -> Tensor:
        result = Tensor.empty(sizes, grad.dtype)
        copy_into(view(result, *settings), grad)
        return result


_declare_view("select", views.select)
_declare_view("slice", views.slice_)
_declare_view("diagonal", views.diagonal)
_declare_view("trace", views.diagonal)


@kernel("aten::unfold_backward", shape=of_input_sizes)
def unfold(grad: Tensor, sizes: list[int], dim: int, size: int, step: int, /) -> Tensor:
    """Windows may overlap, so their gradients add up."""
    places = views.unfold(Tensor.of(np.arange(math.prod(sizes)).reshape(sizes)), dim, size, step).array
    upstream = operand(grad)
    result = zeros([math.prod(sizes)], upstream)
    np.add.at(result, places.ravel(), np.broadcast_to(upstream, places.shape).ravel())
    return finished(result.reshape(sizes), grad)


@kernel("aten::index_select_backward", shape=of_input_sizes)
def index_select(grad: Tensor, sizes: list[int], dim: int, index: Tensor, /) -> Tensor:
    return index_add(Tensor.empty(sizes, grad.dtype), dim, index, grad, 1)


@kernel("aten::value_selecting_reduction_backward", shape=lambda grad, /, sizes: of_input_sizes(grad, sizes))
def selected_values(grad: Tensor, /, dim: int, indices: Tensor, sizes: list[int], keepdim: bool) -> Tensor:
    if sizes and not keepdim:
        grad, indices = (Tensor.of(np.expand_dims(each.array, dim)) for each in (grad, indices))
    return scatter(Tensor.empty(sizes, grad.dtype), dim, indices, grad)


@kernel("aten::masked_scatter_backward", shape=lambda grad, /, sizes: of_input_sizes(grad, sizes))
def masked_scatter(grad: Tensor, /, mask: Tensor, sizes: list[int]) -> Tensor:
    values, chosen = np.broadcast_arrays(grad.array, mask_of(mask))
    result = Tensor.empty(sizes, grad.dtype)
    result.writable().reshape(-1)[: chosen.sum()] = values[chosen]
    return result


def _table(grad: TensorType, /, num_weights: int) -> TensorType:
    return TensorType(grad.dtype, (known(num_weights), grad.sizes[-1] if grad.sizes else None))


def _into_rows(rows: Array, indices: Tensor, count: int, padding_idx: int, by_frequency: bool) -> Array:
    """Add each row to the table's row that its index names."""
    numbers, table = positions(indices, count).ravel(), zeros((count, rows.shape[1]), rows)
    if by_frequency:
        rows = rows / np.bincount(numbers)[numbers, None].astype(rows.dtype)
    np.add.at(table, numbers[numbers != padding_idx], rows[numbers != padding_idx])
    return table


@kernel("aten::embedding_dense_backward", shape=_table)
def embedding(grad: Tensor, /, indices: Tensor, num_weights: int, padding_idx: int, scale_grad_by_freq: bool) -> Tensor:
    rows = floats(grad).reshape(indices.numel, grad.sizes[-1])
    return finished(_into_rows(rows, indices, num_weights, padding_idx, scale_grad_by_freq), grad)


def _bags(indices: Tensor, offsets: Tensor | None, offset2bag: Tensor) -> Array:
    """Each index's bag. The forward operator leaves that out where it did not need it."""
    if offsets is None or offset2bag.numel:
        return offset2bag.array[: indices.numel]
    return np.searchsorted(offsets.array, np.arange(indices.numel), "right") - 1


@kernel("aten::_embedding_bag_backward", "aten::_embedding_bag_dense_backward", shape=_table)
def embedding_bag(
    grad: Tensor,
    /,
    indices: Tensor,
    offset2bag: Tensor,
    bag_size: Tensor,
    maximum_indices: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    per_sample_weights: Tensor | None,
    padding_idx: int,
    offsets: Tensor | None = None,
    sparse: bool = False,
) -> Tensor:
    if sparse:
        raise CannotRunError("a sparse gradient is not supported")
    upstream = floats(grad)
    if mode == MAX:
        counted = upstream * (bag_size.array[: len(upstream), None] > 0)
        table = scattered(counted.T, maximum_indices.array.T, (grad.sizes[1], num_weights), 1)
        return finished(table.T, grad)
    bags = _bags(indices, offsets, offset2bag)
    rows = upstream[bags]
    if mode == MEAN:
        rows = rows / np.maximum(bag_size.array[bags, None], 1).astype(rows.dtype)
    if per_sample_weights is not None:
        rows = rows * floats(per_sample_weights)[:, None]
    return finished(_into_rows(rows, indices, num_weights, padding_idx, scale_grad_by_freq), grad)


@kernel("aten::_embedding_bag_per_sample_weights_backward", shape=same_dtype)
def sample_weights(
    grad: Tensor, table: Tensor, indices: Tensor, offsets: Tensor, offset2bag: Tensor, /, mode: int, padding_idx: int
) -> Tensor:
    numbers = positions(indices, table.sizes[0])
    products = np.vecdot(floats(grad)[_bags(indices, offsets, offset2bag)], floats(table)[numbers])
    return finished(np.where(numbers == padding_idx, 0, products), grad)
