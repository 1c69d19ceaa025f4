"""Pooling to a given output size. Each axis is cut into bins, which overlap when the sizes do not divide."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import allocate, floats
from inspector.runtime.kernels.nn.pooling import check_poolable, pooled, with_indices
from inspector.runtime.kernels.nn.rules import respaced, setting
from inspector.runtime.kernels.nn.windows import Ints, per_axis
from inspector.runtime.kernels.special import sums_along
from inspector.runtime.layouts import check_allocation


def adaptive_bins(x: Tensor, dims: int, output_size: Ints) -> list[list[slice]]:
    check_poolable(x, dims, needs_channels=False)
    counts = per_axis("the output size", output_size, dims)
    if min(counts) < 0:
        raise ValueError(f"the output size must not be negative, but is {list(counts)}")
    check_allocation((*x.sizes[:-dims], *counts), x.dtype)
    return [
        [slice(index * length // count, -((index + 1) * length // -count)) for index in range(count)]
        for length, count in zip(x.sizes[-dims:], counts, strict=True)
    ]


def bin_sums(x: Array, bins: Sequence[Sequence[slice]]) -> tuple[Array, Array]:
    """The sum over each bin, and the number of its elements."""
    divisors = reduce(np.multiply.outer, [np.array([part.stop - part.start for part in parts]) for parts in bins])
    for axis, parts in enumerate(bins, x.ndim - len(bins)):
        source = np.moveaxis(x, axis, 0)
        sums = allocate((len(parts), *source.shape[1:]), x)
        for index, part in enumerate(parts):
            sums[index] = source[part].sum(0)
        x = np.moveaxis(sums, 0, axis)
    return x, divisors


def adaptive_average(x: Tensor, dims: int, output_size: Ints) -> Tensor:
    values, bins = floats(x), adaptive_bins(x, dims, output_size)
    if all(len(parts) == 1 for parts in bins):
        planes, area = x.sizes[:-dims], math.prod(x.sizes[-dims:])
        return pooled(sums_along(values.reshape(*planes, area), -1).reshape(*planes, *[1] * dims) / area, x, dims)
    sums, divisors = bin_sums(values, bins)
    return pooled(sums / divisors.astype(sums.dtype), x, dims)


def _declare(dims: int) -> None:
    def shape(x: TensorType, /, output_size: Ints) -> TensorType:
        return respaced(x, dims, lambda axis: setting(output_size, axis))

    @kernel(f"aten::adaptive_avg_pool{dims}d", f"aten::_adaptive_avg_pool{dims}d", shape=shape)
    def adaptive_avg_pool(x: Tensor, /, output_size: Ints) -> Tensor:
        return adaptive_average(x, dims, output_size)

    @kernel(f"aten::adaptive_max_pool{dims}d", shape=lambda x, /, output_size: with_indices(shape(x, output_size)))
    def adaptive_max_pool(x: Tensor, /, output_size: Ints) -> tuple[Tensor, Tensor]:
        bins, values, planes = adaptive_bins(x, dims, output_size), floats(x), x.sizes[:-dims]
        places = np.arange(math.prod(x.sizes[-dims:])).reshape(x.sizes[-dims:])
        flat = values.reshape(*planes, places.size)
        where = allocate((*planes, math.prod(map(len, bins))), places)
        for index, box in enumerate(product(*bins)):
            inside = places[box].ravel()
            where[..., index] = inside[flat[..., inside].argmax(-1)]
        sizes = (*planes, *map(len, bins))
        best = np.take_along_axis(flat, where, -1)
        return pooled(best.reshape(sizes), x, dims), pooled(where.reshape(sizes), x, dims, DType.INT64)


for _dims in (1, 2, 3):
    _declare(_dims)
