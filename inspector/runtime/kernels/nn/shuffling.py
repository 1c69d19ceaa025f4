"""Moving elements between the channel axis and the spatial axes."""

import math

import numpy as np

from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import check_rank, check_size, finished, operand, rearranged
from inspector.runtime.kernels.nn.rules import respaced, setting, size_at, spatial_sizes
from inspector.runtime.kernels.nn.windows import Ints, make_windows, output_sizes, overlap_add, patches, per_axis
from inspector.runtime.layouts import suggested_format
from inspector.runtime.shapes import same_shape


def _shuffled_shape(x: TensorType, factor: int, /) -> TensorType:
    return respaced(
        x, 3, lambda axis: size_at(x, axis) // (factor * factor) if axis == -3 else size_at(x, axis) * factor
    )


def _unshuffled_shape(x: TensorType, factor: int, /) -> TensorType:
    return respaced(x, 3, lambda axis: size_at(x, axis) * factor * factor if axis == -3 else size_at(x, axis) // factor)


@kernel("aten::pixel_shuffle", shape=_shuffled_shape)
def pixel_shuffle(x: Tensor, factor: int, /) -> Tensor:
    if x.rank < 3 or factor < 1 or x.sizes[-3] % factor**2:
        raise ValueError(f"the channels of sizes {list(x.sizes)} do not make squares of {factor} by {factor} pixels")
    *batch, channels, height, width = x.sizes
    cells = x.array.reshape(*batch, channels // factor**2, factor, factor, height, width)
    pixels = np.einsum("...ijhw->...hiwj", cells).reshape(*cells.shape[:-4], height * factor, width * factor)
    return rearranged(pixels, x, suggested_format(x))


@kernel("aten::pixel_unshuffle", shape=_unshuffled_shape)
def pixel_unshuffle(x: Tensor, factor: int, /) -> Tensor:
    if x.rank < 3 or factor < 1 or x.sizes[-2] % factor or x.sizes[-1] % factor:
        raise ValueError(f"sizes {list(x.sizes)} cannot be cut into squares of {factor} by {factor} pixels")
    *batch, channels, height, width = x.sizes
    pixels = x.array.reshape(*batch, channels, height // factor, factor, width // factor, factor)
    cells = np.einsum("...hiwj->...ijhw", pixels)
    return rearranged(cells.reshape(*batch, channels * factor**2, *cells.shape[-2:]), x, suggested_format(x))


@kernel("aten::channel_shuffle", "aten::native_channel_shuffle", shape=same_shape)
def channel_shuffle(x: Tensor, groups: int, /) -> Tensor:
    if x.rank < 3 or groups < 1 or x.sizes[1] % groups:
        raise ValueError(f"the channels of sizes {list(x.sizes)} cannot be cut into {groups} groups")
    order = np.arange(x.sizes[1]).reshape(groups, x.sizes[1] // groups).T.ravel()
    return rearranged(x.array.take(order, 1), x, suggested_format(x))


@kernel("aten::im2col", shape=lambda x, /: TensorType(x.dtype, x.sizes and (*x.sizes[:-3], None, None)))
def im2col(x: Tensor, /, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Tensor:
    check_rank(x, 3, 4)
    seen = patches(x.array, make_windows(2, kernel_size, stride, padding, dilation))
    check_size(seen.shape, seen)
    return rearranged(seen.reshape(*x.sizes[:-3], math.prod(seen.shape[-5:-2]), math.prod(seen.shape[-2:])), x)


def _col2im_shape(x: TensorType, /, output_size: Ints) -> TensorType:
    sizes = spatial_sizes(2, lambda axis: setting(output_size, axis))
    return TensorType(x.dtype, x.sizes and (*x.sizes[:-2], None, *sizes))


@kernel("aten::col2im", shape=_col2im_shape)
def col2im(x: Tensor, /, output_size: Ints, kernel_size: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Tensor:
    check_rank(x, 2, 3)
    windows, sizes = (
        make_windows(2, kernel_size, stride, padding, dilation),
        per_axis("the output size", output_size, 2),
    )
    counts, area = output_sizes(sizes, windows), windows[0].size * windows[1].size
    if x.sizes[-2] % area or x.sizes[-1] != math.prod(counts):
        raise ValueError(f"sizes {list(x.sizes)} are not {math.prod(counts)} columns of windows of {area} elements")
    columns = operand(x).reshape(math.prod(x.sizes[:-2]), x.sizes[-2] // area, area, *counts)
    return finished(overlap_add(columns, windows, sizes).reshape(*x.sizes[:-2], columns.shape[1], *sizes), x)
