"""The gradients of reading an image or a volume at a grid's places."""

import math
from functools import reduce
from itertools import product

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.backward.gradients import check_sizes, masked_types
from inspector.runtime.kernels.nn import grid_sampling
from inspector.runtime.kernels.nn.operands import channels_innermost, channels_second, finished, floats
from inspector.runtime.shapes import same_shape


def _slopes(coordinate: Array, length: int, mode: int, padding: int, align_corners: bool) -> list[Array]:
    """For each tap along one axis, the derivative of its weight by the coordinate."""
    position = grid_sampling.position_of(coordinate, length, align_corners)
    slope = np.full_like(position, (length - align_corners) / 2)
    if mode == grid_sampling.NEAREST:
        return [slope * 0]
    if mode == grid_sampling.BICUBIC:
        distances = [position - np.floor(position) - tap for tap in range(-1, 3)]
        return [slope * _cubic_slope(distance) for distance in distances]
    if padding == grid_sampling.REFLECTION:
        edge, span = (0.0, length - 1) if align_corners else (-0.5, length)
        slope *= np.where((position < edge) == (np.abs(position - edge) // max(span, 1) % 2 == 1), 1, -1)
    if padding != grid_sampling.ZEROS:
        inside = grid_sampling.brought_inside(position, length, padding, align_corners)
        slope *= (inside > 0) & (inside < length - 1)
    return [-slope, slope]


def _cubic_slope(distance: Array, a: float = -0.75) -> Array:
    d = np.abs(distance)
    return np.asarray(
        np.sign(distance) * np.where(d <= 1, (3 * (a + 2) * d - 2 * (a + 3)) * d, ((3 * d - 10) * d + 8) * a)
    )


def _shape(grad: TensorType, x: TensorType, grid: TensorType, /, output_mask: list[bool]) -> tuple[object, ...]:
    return *masked_types(output_mask, same_shape(x)), same_shape(grid)


@kernel("aten::grid_sampler_2d_backward", "aten::grid_sampler_3d_backward", shape=_shape)
def grid_sampler(
    grad: Tensor, x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool, /, output_mask: list[bool]
) -> tuple[Tensor | None, Tensor]:
    """The grid's gradient is given whatever the mask says, as in PyTorch."""
    check_sizes(grad, (*x.sizes[:2], *grid.sizes[1:-1]))
    values, upstream, lengths = channels_innermost(floats(x)), channels_innermost(floats(grad)), x.sizes[2:]
    axes = [
        (*pair, mode, padding, align_corners)
        for pair in zip(np.moveaxis(floats(grid), -1, 0)[::-1], lengths, strict=True)
    ]
    samples = np.arange(x.sizes[0]).reshape(-1, *[1] * len(lengths))
    of_input, of_grid = np.zeros(values.shape, values.dtype), np.zeros(grid.sizes, values.dtype)
    for corner in product(*(list(zip(grid_sampling.taps(*axis), _slopes(*axis), strict=True)) for axis in axes)):
        places, weights = zip(*(tap for tap, _ in corner), strict=True)
        inside = reduce(np.logical_and, ((at >= 0) & (at < n) for at, n in zip(places, lengths, strict=True)))
        key = samples, *(np.where(inside, at, 0).astype(np.intp) for at in places)
        np.add.at(of_input, key, upstream * (inside * math.prod(weights))[..., None])
        through = np.where(inside, np.vecdot(values[key], upstream), 0)
        for dim, (_, slope) in enumerate(corner):
            of_grid[..., -1 - dim] += through * slope * math.prod(weights[:dim] + weights[dim + 1 :])
    return finished(channels_second(of_input), x) if output_mask[0] else None, finished(of_grid, grid)
