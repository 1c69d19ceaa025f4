"""The strides that PyTorch gives to results. They decide what a later `view` or `reshape` does, so they matter."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from inspector import limits
from inspector.errors import CannotRunError, RunError
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, PerChannel, Storage, Tensor, contiguous_strides, is_dense

Ints = tuple[int, ...]

CONTIGUOUS, PRESERVE, CHANNELS_LAST, CHANNELS_LAST_3D = range(4)
"""The codes of `torch.memory_format`."""

_BYTE = np.dtype(np.uint8)
_FASTEST_FIRST = {CHANNELS_LAST: (1, 3, 2, 0), CHANNELS_LAST_3D: (1, 4, 3, 2, 0)}


def check_allocation(sizes: Sequence[int], dtype: DType | np.dtype[Any]) -> None:
    """Refuse a result that is too big, before numpy tries to make it."""
    if math.prod(sizes) * dtype.itemsize > limits.ALLOCATION_BYTES:
        raise CannotRunError(
            f"a tensor of sizes {list(sizes)} is over the limit of {limits.ALLOCATION_BYTES >> 30} GiB"
        )


@cache
def keep_freed_memory() -> None:
    """Spare each activation its page faults: glibc keeps freed memory, up to twice the largest block freed so far."""
    np.empty(30 << 20, np.uint8)


def check_no_partial_overlap(target: Tensor, operands: Sequence[object]) -> None:
    """PyTorch refuses to write to a tensor that an operand covers in part, but notices only if both are dense."""
    for x in operands:
        if not (isinstance(x, Tensor) and x.storage is target.storage and x.is_dense() and target.is_dense()):
            continue
        (start, end), (x_start, x_end) = _byte_range(target), _byte_range(x)
        if max(start, x_start) < min(end, x_end) and (start, end, target.strides) != (x_start, x_end, x.strides):
            raise RunError("an operand and the written tensor share part of their memory; clone one of them first")


def _byte_range(x: Tensor) -> tuple[int, int]:
    return x.offset * x.dtype.itemsize, (x.offset + x.numel) * x.dtype.itemsize


def allocated(sizes: Sequence[int], dtype: DType, strides: Sequence[int] | None = None) -> Tensor:
    """`Tensor.empty` without the cost of zeroing, for a dense result of which every element will be written."""
    check_allocation(sizes, dtype)
    data = np.empty(math.prod(sizes) * dtype.itemsize, np.uint8)
    return Tensor(
        Storage(data), 0, tuple(sizes), contiguous_strides(sizes) if strides is None else tuple(strides), dtype
    )


def laid_out(array: Array | np.generic, strides: Sequence[int] | None = None) -> Tensor:
    """A fresh result with these dense strides, contiguous by default. It is copied only if it must be."""
    array = np.asarray(array)
    sizes, width, dtype = array.shape, array.itemsize, DType.from_numpy(array.dtype)
    strides = _contiguous_strides(sizes) if strides is None else tuple(strides)
    if _lies_so(sizes, array.strides, strides, width) and array.flags.writeable:
        return Tensor(Storage(array.ravel("K").view(_BYTE)), 0, sizes, strides, dtype)
    result = allocated(sizes, dtype, strides)
    np.copyto(result.writable(), array)
    return result


_contiguous_strides = lru_cache(maxsize=4096)(contiguous_strides)


@lru_cache(maxsize=4096)
def _lies_so(sizes: Ints, byte_strides: Ints, strides: Ints, width: int) -> bool:
    return all(n == 1 or have == want * width for n, have, want in zip(sizes, byte_strides, strides, strict=True))


def moved(array: Array | np.generic, source: Tensor, strides: Sequence[int] | None = None) -> Tensor:
    """Like `laid_out`, for elements that were only picked from `source` and so keep its scale and zero point."""
    if isinstance(source.quantizer, PerChannel):
        raise CannotRunError("this operator has no kernel for tensors that are quantized per channel")
    result = laid_out(array, strides)
    result.dtype, result.quantizer = source.dtype, source.quantizer
    return result


def in_format(array: Array, memory_format: int) -> Tensor:
    """A fresh result in a memory format."""
    return laid_out(array, format_strides(array.shape, memory_format))


def like(array: Array | np.generic, *inputs: Tensor) -> Tensor:
    """A fresh result with the strides that a pointwise operator on these inputs gives."""
    return laid_out(array, pointwise_strides(array.shape, tuple((x.sizes, x.strides) for x in inputs)))


def format_strides(sizes: Sequence[int], memory_format: int) -> Ints:
    if memory_format == CONTIGUOUS:
        return _contiguous_strides(tuple(sizes))
    order = _FASTEST_FIRST.get(memory_format, ())
    if not order or len(order) != len(sizes):
        raise ValueError(f"memory format {memory_format} does not suit a tensor of rank {len(sizes)}")
    return _strides_in_order(sizes, order)


def has_format(x: Tensor, memory_format: int) -> bool:
    """`x.is_contiguous(memory_format)`."""
    if memory_format not in _FASTEST_FIRST:
        return x.is_contiguous()
    return _is_packed(x.sizes, x.strides, _FASTEST_FIRST[memory_format])


def suggested_format(x: Tensor) -> int:
    """The format that the strides resemble, gaps allowed. Convolutions, pooling and `cat` pass it on."""
    return _resembled_format(x.sizes, x.strides)


@lru_cache(maxsize=4096)
def _resembled_format(sizes: Ints, strides: Ints) -> int:
    memory_format = {4: CHANNELS_LAST, 5: CHANNELS_LAST_3D}.get(len(sizes))
    if memory_format is None or not strides[1]:
        return CONTIGUOUS
    least = 0
    for dim in _FASTEST_FIRST[memory_format]:
        # With one channel and one pixel the two formats look alike, and contiguous wins.
        if not sizes[dim] or strides[dim] < least or (dim == 0 and least == strides[1]):
            return CONTIGUOUS
        least = strides[dim] * sizes[dim]
    return memory_format


def copy_strides(x: Tensor, memory_format: int | None = None) -> Ints:
    """The strides of `x.clone(memory_format)` and of `empty_like`. By default the order of dimensions is kept."""
    if memory_format is not None and memory_format != PRESERVE:
        return format_strides(x.sizes, memory_format)
    return x.strides if x.is_dense() else _strides_in_order(x.sizes, _fastest_first(x.sizes, [x.strides]))


@lru_cache(maxsize=4096)
def pointwise_strides(sizes: Ints, inputs: tuple[tuple[Ints, Ints], ...]) -> Ints:
    """The result follows the inputs' order of dimensions, earlier inputs first. Each comes as sizes and strides."""
    if all(own == sizes for own, _ in inputs):
        for order in (range(len(sizes))[::-1], _FASTEST_FIRST[CHANNELS_LAST]):
            if 0 in sizes or all(_is_packed(sizes, strides, order) for _, strides in inputs):
                return contiguous_strides(sizes) if 0 in sizes else _strides_in_order(sizes, order)
        if len({strides for _, strides in inputs}) == 1 and is_dense(*inputs[0]):
            return inputs[0][1]
    spread = [broadcast_strides(own, strides, sizes) for own, strides in inputs]
    return _strides_in_order(sizes, _fastest_first(sizes, spread))


def broadcast_strides(own: Ints, strides: Ints, sizes: Ints) -> Ints:
    """The strides with which a tensor of sizes `own` is read as one of `sizes`."""
    extra = len(sizes) - len(own)
    return (0,) * extra + tuple(s if n == size else 0 for n, s, size in zip(own, strides, sizes[extra:], strict=True))


def _fastest_first(sizes: Ints, inputs: Sequence[Ints]) -> list[int]:
    """An insertion sort, as the comparison is not transitive: a broadcast dimension has no opinion."""

    def comparison(a: int, b: int) -> int:
        for strides in inputs:
            if strides[a] and strides[b]:
                if strides[a] != strides[b]:
                    return strides[a] - strides[b]
                if sizes[a] > sizes[b]:
                    return 1
        return 0

    order = list(range(len(sizes)))[::-1]
    for start in range(1, len(order)):
        moving = start
        for other in reversed(range(start)):
            verdict = comparison(order[other], order[moving])
            if verdict < 0:
                break
            if verdict > 0:
                order[other], order[moving], moving = order[moving], order[other], other
    return order


def _strides_in_order(sizes: Sequence[int], fastest_first: Sequence[int]) -> Ints:
    strides, step = [0] * len(sizes), 1
    for dim in fastest_first:
        strides[dim] = step
        step *= sizes[dim] or 1
    return tuple(strides)


def _is_packed(sizes: Ints, strides: Ints, fastest_first: Sequence[int]) -> bool:
    if len(sizes) != len(fastest_first):
        return False
    wanted = _strides_in_order(sizes, fastest_first)
    return all(n == 1 or have == want for n, have, want in zip(sizes, strides, wanted, strict=True))
