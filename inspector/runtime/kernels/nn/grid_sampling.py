"""Reading an image or a volume at the places that a grid names, where -1 and 1 are its edges."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import (
    allocate,
    channels_innermost,
    channels_second,
    check_rank,
    finished,
    floats,
    zeros,
)
from inspector.runtime.kernels.nn.resampling import Taps, cubic_taps, linear_taps
from inspector.runtime.kernels.nn.rules import decided, size_at
from inspector.runtime.shapes import given_sizes

BILINEAR, NEAREST, BICUBIC = range(3)
ZEROS, BORDER, REFLECTION = range(3)


def brought_inside(position: Array, length: int, padding: int, align_corners: bool) -> Array:
    if padding == REFLECTION:
        edge, span = (0.0, length - 1) if align_corners else (-0.5, length)
        position = edge + span - np.abs(np.abs(position - edge) % (2 * max(span, 1)) - span)
    return position if padding == ZEROS else np.nan_to_num(position).clip(0, length - 1)


def position_of(coordinate: Array, length: int, align_corners: bool) -> Array:
    return np.asarray((coordinate + 1) * ((length - align_corners) / 2) - (0 if align_corners else 0.5))


def taps(coordinate: Array, length: int, mode: int, padding: int, align_corners: bool) -> Taps:
    position = position_of(coordinate, length, align_corners)
    if mode == BICUBIC:
        return [(brought_inside(at, length, padding, align_corners), weight) for at, weight in cubic_taps(position)]
    position = brought_inside(position, length, padding, align_corners)
    return [(np.rint(position), np.ones_like(position))] if mode == NEAREST else linear_taps(position)


def _sampled_shape(x: TensorType, grid: TensorType, /) -> TensorType:
    places = grid.sizes or (x.sizes and (None,) * len(x.sizes))
    return TensorType(x.dtype or grid.dtype, places and (places[0], decided(lambda: size_at(x, 1)), *places[1:-1]))


@kernel("aten::grid_sampler", "aten::grid_sampler_2d", "aten::grid_sampler_3d", shape=_sampled_shape)
def grid_sampler(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool, /) -> Tensor:
    check_rank(x, 4, 5)
    if grid.rank != x.rank or (grid.sizes[0], grid.sizes[-1]) != (x.sizes[0], x.rank - 2) or 0 in x.sizes[2:]:
        raise ValueError(f"a grid of sizes {list(grid.sizes)} cannot sample an input of sizes {list(x.sizes)}")
    values, lengths = channels_innermost(floats(x)), x.sizes[2:]
    # A grid lists x before y, the reverse of the order of the axes.
    coordinates = np.moveaxis(floats(grid, x), -1, 0)[::-1]
    per_axis = [taps(each, n, mode, padding, align_corners) for each, n in zip(coordinates, lengths, strict=True)]
    samples = np.arange(x.sizes[0]).reshape(-1, *[1] * len(lengths))
    result = zeros((*grid.sizes[:-1], x.sizes[1]), values)
    for corner in product(*per_axis):
        inside = reduce(np.logical_and, ((at >= 0) & (at < n) for (at, _), n in zip(corner, lengths, strict=True)))
        found = values[(samples, *(np.where(inside, at, 0).astype(np.intp) for at, _ in corner))]
        result += np.where(inside[..., None], found, 0) * math.prod(weight[..., None] for _, weight in corner)
    return finished(channels_second(result), x)


def _grid_shape(theta: TensorType, size: Sequence[int], /) -> TensorType:
    sizes = given_sizes(size)
    return TensorType(theta.dtype, (*sizes[:1], *sizes[2:], len(sizes) - 2))


@kernel("aten::affine_grid_generator", shape=_grid_shape)
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool, /) -> Tensor:
    dims, matrices = len(size) - 2, floats(theta)
    if dims not in (2, 3) or theta.sizes != (size[0], dims, dims + 1):
        raise ValueError(f"matrices of sizes {list(theta.sizes)} cannot make a grid for sizes {list(size)}")
    base = allocate((*size[2:], dims + 1), matrices)
    base[..., dims] = 1
    for column, n in enumerate(reversed(size[2:])):
        extent = 1 if align_corners and n > 1 else 1 - 1 / max(n, 1)
        base[..., column] = np.linspace(-extent, extent, n).reshape(-1, *[1] * column)
    return finished((base.reshape(-1, dims + 1) @ matrices.swapaxes(1, 2)).reshape(size[0], *size[2:], dims), theta)
