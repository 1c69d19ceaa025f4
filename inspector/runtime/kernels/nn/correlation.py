"""The arithmetic of convolution, on arrays of (N, C, *space). Float and quantized kernels both end here."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from inspector.ir.tensor import Array
from inspector.runtime.kernels.nn.operands import allocate, channels_innermost, channels_second, zeros
from inspector.runtime.kernels.nn.windows import Window, last_axes, output_sizes, overlap_add, patches

_BLOCK_ELEMENTS = 1 << 18
"""How much of the im2col matrix exists at a time: little enough to stay in the cache until BLAS reads it."""

_SINGLE = Window(1)

_BLOCK_PLACES = 512
"""BLAS repacks the weights for each block, which pays off only over this many output places."""


def correlate(x: Array, weight: Array, windows: Sequence[Window], groups: int, channels_last: bool) -> Array:
    """`channels_last` says which layout is quicker to read and to return; the values are the same."""
    counts = output_sizes(x.shape, windows)
    depthwise = groups > 1 and weight.shape[:2] == (groups, 1)
    if depthwise and (channels_last or math.prod(counts) < _BLOCK_PLACES):
        return _depthwise(x, weight, windows, counts)
    if not channels_last and all(window == _SINGLE for window in windows):
        return _pointwise(x, weight, groups)
    if channels_last and groups == 1:
        return _by_rows(patches(x, windows), weight, counts)
    if groups == 1 and x.size and 2 * len(weight) <= weight.shape[1] and all(window.stride == 1 for window in windows):
        return _by_taps(x, weight, windows, counts)
    return _by_columns(patches(x, windows), weight, counts, groups)


def correlate_transposed(
    x: Array, weight: Array, windows: Sequence[Window], groups: int, sizes: Sequence[int]
) -> Array:
    """Each input element spreads one copy of the kernel over the output."""
    batch, channels, *counts = x.shape
    matrices = weight.reshape(groups, channels // groups, math.prod(weight.shape[1:])).swapaxes(1, 2)
    columns = matrices @ x.reshape(batch, groups, channels // groups, math.prod(counts))
    columns = columns.reshape(batch, weight.shape[1] * groups, math.prod(weight.shape[2:]), *counts)
    return overlap_add(columns, windows, sizes)


def _pointwise(x: Array, weight: Array, groups: int) -> Array:
    """For a 1×1 kernel, the input already is the im2col matrix."""
    (batch, _, *counts), (filters, depth) = x.shape, weight.shape[:2]
    result = allocate((batch, groups, filters // groups, math.prod(counts)), weight)
    np.matmul(weight.reshape(*result.shape[1:3], depth), x.reshape(batch, groups, depth, result.shape[3]), out=result)
    return result.reshape(batch, filters, *counts)


def _by_columns(seen: Array, weight: Array, counts: tuple[int, ...], groups: int) -> Array:
    """weight × im2col, which copies whole rows of pixels."""
    batch, filters, depth = len(seen), len(weight), math.prod(weight.shape[1:])
    matrices = weight.reshape(groups, filters // groups, depth)
    result = allocate((batch, groups, filters // groups, math.prod(counts)), weight)
    whole = (slice(None),) * (1 + len(counts))
    for samples, rows, places in _blocks(batch, counts, depth * groups):
        target = result[samples, ..., places]
        columns = seen[(samples, *whole, rows)].reshape(len(target), groups, depth, target.shape[-1])
        np.matmul(matrices, columns, out=target)
    return result.reshape(batch, filters, *counts)


def _by_taps(x: Array, weight: Array, windows: Sequence[Window], counts: tuple[int, ...]) -> Array:
    """With few filters, im2col copies more than it computes. So multiply first, and shift the smaller products."""
    (batch, channels, *lengths), filters = x.shape, len(weight)
    matrix = np.moveaxis(weight.reshape(filters, channels, -1), 2, 0).reshape(-1, channels)
    result = zeros((batch, filters, *counts), weight)
    overlaps = list(product(*map(_overlaps, windows, lengths, counts)))
    for sample, total in zip(x, result, strict=True):
        products = allocate((len(overlaps), filters, *lengths), weight)
        np.matmul(matrix, sample.reshape(channels, -1), out=products.reshape(len(matrix), -1))
        for term, parts in zip(products, overlaps, strict=True):
            written, read = zip(*parts, strict=True)
            total[last_axes(*written)] += term[last_axes(*read)]
    return result


def _overlaps(window: Window, length: int, count: int) -> list[tuple[slice, slice]]:
    """For each element of a window of stride 1, the places at which it is not over padding, and what it reads there."""
    found = []
    for shift in range(-window.before, window.span - window.before, window.dilation):
        start = max(-shift, 0)
        stop = max(min(count, length - shift), start)
        found.append((slice(start, stop), slice(start + shift, stop + shift)))
    return found


def _by_rows(seen: Array, weight: Array, counts: tuple[int, ...]) -> Array:
    """im2row × weightᵀ, which copies whole runs of channels."""
    batch, filters, depth, dims = len(seen), len(weight), math.prod(weight.shape[1:]), len(counts)
    matrix = channels_innermost(weight).reshape(filters, depth).T
    seen = seen.transpose(0, *range(2 + dims, 2 + 2 * dims), *range(2, 2 + dims), 1)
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


def _depthwise(x: Array, weight: Array, windows: Sequence[Window], counts: tuple[int, ...]) -> Array:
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
