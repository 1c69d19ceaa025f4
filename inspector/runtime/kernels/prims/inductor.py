"""The primitives that Inductor's own passes put in a graph."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel, synonym
from inspector.runtime.kernels import sampling
from inspector.runtime.kernels.factories import of_sizes
from inspector.runtime.kernels.nn.operands import floats, operand
from inspector.runtime.kernels.nn.pooling import argmax_windows, pool_shape, pool_windows, pooled
from inspector.runtime.kernels.nn.windows import Window, make_windows
from inspector.runtime.layouts import laid_out, like
from inspector.runtime.promotion import cast
from inspector.runtime.shapes import axis, reduced, same_shape_as

_SEEDS = 2**63 - 1

synonym("prims::_unsafe_index_put_", "aten::index_put_")


@kernel("prims::inductor_seed", shape=lambda: TensorType(DType.INT64, ()))
def seed(context: Context) -> Array:
    return np.asarray(context.random.integers(_SEEDS))


@kernel("prims::inductor_seeds", shape=lambda count, /: of_sizes([count], None, DType.INT64))
def seeds(count: int, /, context: Context) -> Array:
    """The same numbers as `count` single seeds, so that fusing those changes no draw."""
    return np.array([seed(context) for _ in range(count)], np.int64)


@kernel("prims::inductor_lookup_seed", shape=lambda seeds, /: TensorType(seeds.dtype, ()))
def look_up_seed(seeds: Tensor, index: int, /) -> Array:
    return np.array(seeds.array[index])


def _generator(seed: Tensor) -> "np.random.Generator":
    """As in generated code, the draw depends on the seed alone, so a backward graph can make it again."""
    return np.random.default_rng(seed.array.ravel().astype(np.uint64))


@kernel("prims::inductor_random", shape=lambda size, /: of_sizes(size, None))
def random(size: list[int], seed: Tensor, mode: str, /, align_dtype: int | None) -> Tensor:
    result, draw = Tensor.empty(size, DType.FLOAT32), {"rand": sampling.uniform, "randn": sampling.gaussian}[mode]
    return sampling.filled(result, draw(_generator(seed), result))


@kernel("prims::inductor_randint", shape=lambda size: of_sizes(size, None, DType.INT64))
def random_ints(low: int, high: int, size: list[int], seed: Tensor) -> Tensor:
    return sampling.filled(Tensor.empty(size, DType.INT64), _generator(seed).integers(low, high, size))


@kernel("prims::_make_token", shape=lambda: TensorType(DType.FLOAT32, (0,)))
def make_token() -> Tensor:
    return Tensor.empty([0], DType.FLOAT32)


@kernel("prims::_sink_tokens")
def sink_tokens(tokens: list[Tensor], /) -> None:
    """Tokens keep effects in order, which the order of nodes does already."""


@kernel("prims::prepare_softmax_online", shape=lambda x, dim, /: (reduced(x, dim, True),) * 2)
def prepare_softmax(x: Tensor, dim: int, /) -> tuple[Tensor, Tensor]:
    values, over = floats(x), axis(dim, x.rank) if x.rank else None
    peak = values.max(over, keepdims=True)
    total = np.exp(values - peak).sum(over, keepdims=True)
    return laid_out(cast(peak, x.dtype)), laid_out(cast(total, x.dtype))


@kernel("prims::inductor_cvt_e8m0_rceil", shape=same_shape_as(DType.UINT8))
def exponent_rounded_up(x: Tensor, /) -> Tensor:
    """The biased exponent of the next power of two, which is how MX formats store a scale."""
    bits = floats(x).astype(np.float32).view(np.uint32) & 0x7FFFFFFF
    return like(np.minimum((bits + 0x7FFFFF) >> 23, 254).astype(np.uint8), x)


def _window_starts(windows: Sequence[Window], counts: Sequence[int]) -> list[Array]:
    """For each axis, where each window begins in the input, shaped to broadcast over the result."""
    places = np.indices(counts, sparse=True)
    return [place * window.stride - window.before for place, window in zip(places, windows, strict=True)]


def _flat(coordinates: Sequence[Array], sizes: Sequence[int]) -> Array:
    pairs = zip(coordinates, sizes, strict=True)
    return reduce(lambda total, pair: total * pair[1] + pair[0], pairs, np.zeros((), np.int64))


def _pooled_shape(x: TensorType, kernel_size: list[int], /, *rest: Any) -> tuple[TensorType, TensorType]:
    stride, padding, dilation, ceil_mode = rest
    values = pool_shape(len(kernel_size))(x, kernel_size, stride, padding, ceil_mode, dilation)
    return values, TensorType(DType.INT8, values.sizes)


@kernel("prims::_low_memory_max_pool_with_offsets", shape=_pooled_shape)
def max_pool_with_offsets(x: Tensor, kernel_size: list[int], /, *settings: Any) -> tuple[Tensor, Tensor]:
    """An offset counts within the window, so that one byte holds it."""
    dims = len(kernel_size)
    windows = pool_windows(x, dims, kernel_size, *settings)
    best, where = argmax_windows(operand(x), windows)
    axes = zip(
        np.unravel_index(where, x.sizes[-dims:]), _window_starts(windows, best.shape[-dims:]), windows, strict=True
    )
    offsets = _flat([(at - start) // window.dilation for at, start, window in axes], kernel_size)
    return pooled(best, x, dims, keeps_layout=True), pooled(offsets, x, dims, DType.INT8, keeps_layout=True)


@kernel("prims::_low_memory_max_pool_offsets_to_indices", shape=same_shape_as(DType.INT64))
def offsets_to_indices(offsets: Tensor, kernel_size: list[int], input_size: list[int], /, *settings: Any) -> Tensor:
    windows = make_windows(len(kernel_size), kernel_size, *settings)
    inside = np.unravel_index(offsets.array.astype(np.int64), kernel_size)
    axes = zip(inside, _window_starts(windows, offsets.sizes[-len(windows) :]), windows, strict=True)
    return like(_flat([start + at * window.dilation for at, start, window in axes], input_size), offsets)
