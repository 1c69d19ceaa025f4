"""The arithmetic of convolution, on arrays of (N, C, *space). Float and quantized kernels both end here."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from inspector.ir.tensor import Array, contiguous_strides
from inspector.runtime.kernels.nn.operands import allocate, channels_innermost, channels_second, check_size, zeros
from inspector.runtime.kernels.nn.windows import Window, output_sizes, overlap_add, patches

_BLOCK_ELEMENTS = 1 << 18
"""How much of the im2col matrix exists at a time: little enough to stay in the cache until BLAS reads it."""

_SINGLE = Window(1)

_BLOCK_PLACES = 512
"""BLAS repacks the weights for each block, which pays off only over this many output places."""

_FEW_PLACES = 100
"""In a plane with fewer, a call to BLAS for each channel costs more than it saves."""

Shape = tuple[int, ...]
Correlation = Callable[[Array, Array], Array]
"""From the input and the weight to the result."""


def correlation(x: Shape, weight: Shape, windows: Sequence[Window], groups: int, channels_last: bool) -> Correlation:
    """The method for these sizes. `channels_last` says which layout is quicker to read and to return."""
    counts = output_sizes(x, windows)
    if groups > 1 and weight[:2] == (groups, 1):
        if channels_last or math.prod(counts) < (_FEW_PLACES if len(windows) > 1 else _BLOCK_PLACES):
            return partial(_depthwise_by_channels, windows, counts)
        if len(windows) > 1:
            return partial(_depthwise_by_planes, _over_whole_rows(windows, x[-1]), windows[-1], counts)
    if not channels_last and all(window == _SINGLE for window in windows):
        return partial(_pointwise, groups)
    if channels_last and groups == 1:
        return partial(_by_rows, windows, counts)
    keeps_sizes = counts == x[2:] and all(window.stride == 1 for window in windows)
    if groups == 1 and keeps_sizes and all(x) and 2 * weight[0] <= weight[1]:
        return partial(_by_taps, *_tap_plan(windows, counts, weight[0]))
    return partial(_by_columns, windows, counts, groups)


def correlate_transposed(
    x: Array, weight: Array, windows: Sequence[Window], groups: int, sizes: Sequence[int]
) -> Array:
    """Each input element spreads one copy of the kernel over the output."""
    batch, channels, *counts = x.shape
    matrices = weight.reshape(groups, channels // groups, math.prod(weight.shape[1:])).swapaxes(1, 2)
    columns = matrices @ x.reshape(batch, groups, channels // groups, math.prod(counts))
    columns = columns.reshape(batch, weight.shape[1] * groups, math.prod(weight.shape[2:]), *counts)
    return overlap_add(columns, windows, sizes)


def _pointwise(groups: int, x: Array, weight: Array) -> Array:
    """For a 1×1 kernel, the input already is the im2col matrix."""
    (batch, _, *counts), (filters, depth) = x.shape, weight.shape[:2]
    check_size(shape := (batch, filters, *counts), weight)
    columns = x.reshape(batch, groups, depth, math.prod(counts))
    result: Array = np.matmul(weight.reshape(groups, filters // groups, depth), columns, order="C")
    return result.reshape(shape)


def _by_columns(windows: Sequence[Window], counts: Shape, groups: int, x: Array, weight: Array) -> Array:
    """weight × im2col, which copies whole rows of pixels."""
    seen, batch, filters, depth = patches(x, windows), len(x), len(weight), math.prod(weight.shape[1:])
    matrices = weight.reshape(groups, filters // groups, depth)
    result = allocate((batch, groups, filters // groups, math.prod(counts)), weight)
    whole = (slice(None),) * (1 + len(counts))
    for samples, rows, places in _blocks(batch, counts, depth * groups):
        target = result[samples, ..., places]
        columns = seen[(samples, *whole, rows)].reshape(len(target), groups, depth, target.shape[-1])
        np.matmul(matrices, columns, out=target)
    return result.reshape(batch, filters, *counts)


def _by_taps(unread: list[tuple[Any, ...]], moves: list[tuple[slice, slice]], x: Array, weight: Array) -> Array:
    """With few filters, im2col copies more than it computes. So multiply first, and shift the smaller products."""
    (batch, channels, *lengths), filters = x.shape, len(weight)
    matrix = weight.reshape(filters * channels, -1).T.reshape(-1, channels)
    result = zeros((batch, filters * math.prod(lengths)), weight)
    products = allocate((*weight.shape[2:], filters, *lengths), weight)
    for sample, total in zip(x, result, strict=True):
        np.matmul(matrix, sample.reshape(channels, -1), out=products.reshape(len(matrix), -1))
        for edge in unread:
            products[edge] = 0
        flat = products.ravel()
        for written, read in moves:
            part = total[written]
            part += flat[read]
    return result.reshape(batch, filters, *lengths)


def _tap_plan(
    windows: Sequence[Window], lengths: Shape, filters: int
) -> tuple[list[tuple[Any, ...]], list[tuple[slice, slice]]]:
    """Each product is shifted as one flat run. So first the edges are cleared that would wrap around to another row."""
    shifts = [range(-window.before, window.span - window.before, window.dilation) for window in windows]
    whole = (slice(None),) * len(windows)
    unread = [
        (*whole[:axis], tap, ..., slice(shift, None) if shift < 0 else slice(shift), *whole[axis + 1 :])
        for axis, offsets in enumerate(shifts)
        for tap, shift in enumerate(offsets)
        if shift
    ]
    size, steps, moves = filters * math.prod(lengths), contiguous_strides(lengths), []
    for tap, along in enumerate(product(*shifts)):
        shift = sum(map(operator.mul, along, steps))
        start, stop, source = max(-shift, 0), min(size - shift, size), tap * size + shift
        if start < stop:
            moves.append((slice(start, stop), slice(source + start, source + stop)))
    return unread, moves


def _by_rows(windows: Sequence[Window], counts: Shape, x: Array, weight: Array) -> Array:
    """im2row × weightᵀ, which copies whole runs of channels."""
    batch, filters, depth, dims = len(x), len(weight), math.prod(weight.shape[1:]), len(counts)
    matrix = channels_innermost(weight).reshape(filters, depth).T
    seen = patches(x, windows).transpose(0, *range(2 + dims, 2 + 2 * dims), *range(2, 2 + dims), 1)
    result = allocate((batch, math.prod(counts), filters), weight)
    for samples, rows, places in _blocks(batch, counts, depth):
        target = result[samples, places]
        np.matmul(seen[samples, rows].reshape(*target.shape[:2], depth), matrix, out=target)
    return channels_second(result.reshape(batch, *counts, filters))


def _blocks(batch: int, counts: tuple[int, ...], depth: int) -> Iterator[tuple[slice, slice, slice]]:
    """Cut the output into blocks: their samples, their rows, and the same rows as flat places."""
    height, width = counts[0], math.prod(counts[1:])
    most = max(_BLOCK_ELEMENTS // max(depth, 1), _BLOCK_PLACES)
    samples = max(most // (height * width), 1)
    rows = math.ceil(height / math.ceil(height * width / most))
    for sample in range(0, batch, samples):
        for row in range(0, height, rows):
            yield slice(sample, sample + samples), slice(row, row + rows), slice(row * width, (row + rows) * width)


def _over_whole_rows(windows: Sequence[Window], width: int) -> list[Window]:
    """The windows that see whole padded rows. If those are a number of strides long, one flat run shifts them all."""
    *leading, last = windows
    return [*leading, Window(1, 1, last.before, last.after + -(last.before + width + last.after) % last.stride)]


def _depthwise_by_planes(windows: Sequence[Window], last: Window, counts: Shape, x: Array, weight: Array) -> Array:
    """BLAS applies each column of a filter to whole rows of pixels, and those products are shifted and added."""
    (batch, channels), seen = x.shape[:2], patches(x, windows)
    columns = weight.reshape(channels, -1, last.size).swapaxes(1, 2)
    plane, width = math.prod(seen.shape[-len(windows) :]), seen.shape[-1] // last.stride
    result = allocate((batch, channels, *counts), weight)
    step = max(_BLOCK_ELEMENTS // (2 * max(columns.shape[1:]) * plane), 1)
    for sample, start in product(range(batch), range(0, channels, step)):
        target = result[sample, start : start + step]
        rows = np.ascontiguousarray(seen[sample, start : start + step]).reshape(len(target), -1, plane)
        products = allocate((last.size, len(target), plane), weight)
        np.matmul(columns[start : start + step], rows, out=products.swapaxes(0, 1))
        total = np.empty(len(target) * plane // last.stride, x.dtype)
        used = total[: total.size - width + counts[-1]]
        strides = products.strides[0] + last.dilation * x.itemsize, last.stride * x.itemsize
        np.add.reduce(np.ndarray((last.size, used.size), x.dtype, products, 0, strides), 0, x.dtype, out=used)
        target[...] = total.reshape(*target.shape[:-1], width)[..., : counts[-1]]
    return result


def _depthwise_by_channels(windows: Sequence[Window], counts: Shape, x: Array, weight: Array) -> Array:
    """One small filter a channel gives BLAS little to do, so multiply and add along runs of channels."""
    (batch, channels), kernel_size = x.shape[:2], weight.shape[2:]
    seen = channels_innermost(patches(channels_second(np.ascontiguousarray(channels_innermost(x))), windows))
    filters = np.ascontiguousarray(channels_innermost(weight.swapaxes(0, 1))[0])
    # With a stride of 1, the pixels of a whole row lie side by side and make one long run.
    pixels = counts[-1] if windows[-1].stride == 1 else 1
    seen = seen.reshape(batch, *kernel_size, *counts[:-1], counts[-1] // pixels, pixels * channels)
    window, place = "ijk"[: len(windows)], "xyz"[: len(windows)]
    result = np.einsum(f"n{window}{place}c,{window}c->n{place}c", seen, np.tile(filters, pixels))
    return channels_second(result.reshape(batch, *counts, channels))
