"""The arithmetic of convolution, on arrays of (N, C, *space). Float and quantized kernels both end here."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from inspector.ir.tensor import Array
from inspector.runtime.kernels.nn.operands import allocate
from inspector.runtime.kernels.nn.windows import Window, output_sizes, overlap_add, patches

_BLOCK_ELEMENTS = 1 << 18
"""How much of the im2col matrix exists at a time: little enough to stay in the cache until BLAS reads it."""

_BLOCK_PLACES = 512
"""BLAS repacks the weights for each block, which pays off only over this many output places."""


def correlate(x: Array, weight: Array, windows: Sequence[Window], groups: int, channels_last: bool) -> Array:
    """`channels_last` says which layout is quicker to read and to return; the values are the same."""
    counts = output_sizes(x.shape, windows)
    if groups > 1 and weight.shape[:2] == (groups, 1):
        return _depthwise(x, weight, windows)
    if channels_last and groups == 1:
        return _by_rows(patches(x, windows), weight, counts)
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


def _by_columns(seen: Array, weight: Array, counts: tuple[int, ...], groups: int) -> Array:
    """weight × im2col. For a 1×1 kernel the input already is that matrix, and `reshape` copies nothing."""
    batch, filters, depth = len(seen), len(weight), math.prod(weight.shape[1:])
    matrices = weight.reshape(groups, filters // groups, depth)
    result = allocate((batch, groups, filters // groups, math.prod(counts)), weight)
    whole = (slice(None),) * (1 + len(counts))
    for samples, rows, places in _blocks(batch, counts, depth * groups):
        target = result[samples, ..., places]
        columns = seen[(samples, *whole, rows)].reshape(len(target), groups, depth, target.shape[-1])
        np.matmul(matrices, columns, out=target)
    return result.reshape(batch, filters, *counts)


def _by_rows(seen: Array, weight: Array, counts: tuple[int, ...]) -> Array:
    """im2row × weightᵀ, which copies whole runs of channels."""
    batch, filters, depth, dims = len(seen), len(weight), math.prod(weight.shape[1:]), len(counts)
    matrix = np.moveaxis(weight, 1, -1).reshape(filters, depth).T
    seen = seen.transpose(0, *range(2 + dims, 2 + 2 * dims), *range(2, 2 + dims), 1)
    result = allocate((batch, math.prod(counts), filters), weight)
    for samples, rows, places in _blocks(batch, counts, depth):
        target = result[samples, places]
        np.matmul(seen[samples, rows].reshape(*target.shape[:2], depth), matrix, out=target)
    return np.moveaxis(result.reshape(batch, *counts, filters), -1, 1)


def _blocks(batch: int, counts: tuple[int, ...], depth: int) -> Iterator[tuple[slice, slice, slice]]:
    """Cut the output into blocks: their samples, their rows, and the same rows as flat places."""
    height, width = counts[0], math.prod(counts[1:])
    most = max(_BLOCK_ELEMENTS // max(depth, 1), _BLOCK_PLACES)
    samples = max(most // (height * width), 1)
    rows = math.ceil(height / math.ceil(height * width / most))
    for sample in range(0, batch, samples):
        for row in range(0, height, rows):
            yield slice(sample, sample + samples), slice(row, row + rows), slice(row * width, (row + rows) * width)


def _depthwise(x: Array, weight: Array, windows: Sequence[Window]) -> Array:
    """One small filter a channel gives BLAS nothing to do, so multiply and add along runs of channels."""
    x = np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)
    filters = np.ascontiguousarray(np.moveaxis(weight[:, 0], 0, -1))
    window, place = "ijk"[: len(windows)], "xyz"[: len(windows)]
    result: Array = np.einsum(f"nc{window}{place},{window}c->n{place}c", patches(x, windows), filters)
    return np.moveaxis(result, -1, 1)
