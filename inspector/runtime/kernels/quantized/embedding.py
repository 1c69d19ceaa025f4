"""Embedding tables of eight or four bits, with a scale and an offset for each row."""

import numpy as np

from inspector.errors import CannotRunError
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, PerChannel, Tensor
from inspector.ir.types import TensorType
from inspector.ir.values import Object
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.embedding import SUM, embedding_bag, row_numbers
from inspector.runtime.kernels.nn.operands import check_rank
from inspector.runtime.kernels.quantized.packing import detached, packed
from inspector.runtime.kernels.quantized.rounding import fma


@kernel("quantized::embedding_bag_prepack")
def prepack(table: Tensor, /) -> Object:
    check_rank(table, 2, name="the weight")
    if (
        table.dtype not in (DType.QUINT8, DType.QUINT4X2)
        or not isinstance(table.quantizer, PerChannel)
        or table.quantizer.axis
    ):
        raise ValueError("the weight must be quint8 or quint4x2, quantized row by row")
    return packed("quantized.EmbeddingPackedParamsBase", weight=table)


@kernel("quantized::embedding_bag_unpack")
def unpack(weights: Object, /) -> Tensor:
    table: Tensor = detached(weights.slots["weight"])
    return table


@kernel("quantized::embedding_byte", "quantized::embedding_4bit", shape=lambda: TensorType(DType.FLOAT32))
def look_up(weights: Object, indices: Tensor, /, pruned_weights: bool = False) -> Array:
    if pruned_weights:
        raise CannotRunError("it has no kernel for pruned tables")
    table = weights.slots["weight"]
    rows = row_numbers(table, indices)
    scales, zero_points = (
        each[rows, None].astype(np.float32) for each in (table.quantizer.scales, table.quantizer.zero_points)
    )
    offsets = -scales * zero_points
    if table.dtype is DType.QUINT4X2:  # PyTorch packs these two in half precision.
        scales, offsets = (each.astype(np.float16).astype(np.float32) for each in (scales, offsets))
    return fma(scales, table.array[rows], offsets)


@kernel(
    "quantized::embedding_bag_byte",
    "quantized::embedding_bag_4bit",
    shape=lambda: TensorType(DType.FLOAT32, (None, None)),
)
def sum_bags(
    weights: Object,
    indices: Tensor,
    offsets: Tensor | None,
    /,
    scale_grad_by_freq: bool,
    mode: int,
    pruned_weights: bool,
    per_sample_weights: Tensor | None,
    compressed_indices_mapping: Tensor | None,
    include_last_offset: bool,
) -> Tensor:
    """Like PyTorch's, it sums whatever the `mode`. Without offsets, each row of the indices is a bag."""
    check_rank(indices, 2 if offsets is None else 1, name="the indices")
    rows = look_up(weights, indices, pruned_weights)
    table, order = Tensor.of(rows.reshape(indices.numel, rows.shape[-1])), Tensor.of(np.arange(indices.numel))
    offsets = offsets or Tensor.of(np.arange(indices.sizes[0]) * indices.sizes[1])
    factors = per_sample_weights and Tensor.of(per_sample_weights.array.ravel())
    return embedding_bag(table, order, offsets, False, SUM, False, factors, include_last_offset)[0]
