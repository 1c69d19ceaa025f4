"""Getting a layer's tensors in as arrays, and its result out in the right dtype and layout."""

from collections.abc import Sequence
from dataclasses import replace
from typing import overload

import numpy as np

from inspector.errors import CannotRunError
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.runtime.layouts import (
    CONTIGUOUS,
    check_allocation,
    format_strides,
    in_format,
    laid_out,
    suggested_format,
)
from inspector.runtime.promotion import cast, widened


@overload
def operand(tensor: Tensor, like: Tensor | None = None) -> Array: ...
@overload
def operand(tensor: Tensor | None, like: Tensor | None = None) -> Array | None: ...
def operand(tensor: Tensor | None, like: Tensor | None = None) -> Array | None:
    """The elements to compute with, narrow floats widened. Layers do not promote: the dtype must be that of `like`."""
    if tensor is None:
        return None
    if like is not None and tensor.dtype is not like.dtype:
        raise ValueError(f"the tensors must have one dtype, but are {like.dtype} and {tensor.dtype}")
    if tensor.quantizer:
        raise CannotRunError("it has no kernel for quantized tensors")
    return widened(tensor) if tensor.dtype.itemsize <= 2 else tensor.array


def floats(tensor: Tensor, like: Tensor | None = None) -> Array:
    """`operand`, for a layer that is defined on floating point only."""
    array = operand(tensor, like)
    if not tensor.dtype.is_floating:
        raise ValueError(f"a floating point tensor is needed, not {tensor.dtype}")
    return array


def check_rank(tensor: Tensor, *ranks: int, name: str = "the input") -> None:
    if len(tensor.sizes) not in ranks:
        raise ValueError(f"{name} must have rank {' or '.join(map(str, ranks))}, but has sizes {list(tensor.sizes)}")


def check_size(shape: Sequence[int], like: Array) -> None:
    check_allocation(shape, like.dtype)


def allocate(shape: Sequence[int], like: Array) -> Array:
    """An array to fill in, of a size that the program's arguments chose."""
    check_size(shape, like)
    return np.empty(shape, like.dtype)


def zeros(shape: Sequence[int], like: Array) -> Array:
    check_size(shape, like)
    return np.zeros(shape, like.dtype)


def along_channels(values: Array, rank: int) -> Array:
    """One value a channel, shaped to broadcast over (N, C, ...)."""
    return values.reshape(-1, *[1] * (rank - 2))


def channels_innermost(x: Array) -> Array:
    """A view of (N, C, ...) as (N, ..., C)."""
    return x.transpose(0, *range(2, x.ndim), 1)


def channels_second(x: Array) -> Array:
    """A view of (N, ..., C) as (N, C, ...)."""
    return x.transpose(0, -1, *range(1, x.ndim - 1))


def finished(result: Array, like: Tensor, memory_format: int = CONTIGUOUS) -> Tensor:
    """A fresh result as a tensor with the dtype of `like`."""
    return laid_out(cast(result, like.dtype), format_strides(result.shape, memory_format) if memory_format else None)


def rearranged(elements: Array, source: Tensor, memory_format: int = CONTIGUOUS) -> Tensor:
    """A result that only holds elements of `source`, and so is quantized as that is."""
    return replace(in_format(elements, memory_format), dtype=source.dtype, quantizer=source.quantizer)


def batched(x: Tensor) -> Tensor:
    """One sample as a batch of one."""
    return x.strided((1, *x.sizes), (x.sizes[0] * x.strides[0], *x.strides))


def unbatched(x: Tensor) -> Tensor:
    return x.strided(x.sizes[1:], x.strides[1:])


def with_height(x: Tensor) -> Tensor:
    """PyTorch runs a 1d convolution or pool as a 2d one of height 1."""
    check_rank(x, 3)
    return x.strided((*x.sizes[:2], 1, x.sizes[2]), (*x.strides[:2], x.sizes[2] * x.strides[2], x.strides[2]))


def without_height(x: Tensor) -> Tensor:
    return x.strided(x.sizes[:2] + x.sizes[3:], x.strides[:2] + x.strides[3:])


def finished_as_2d(result: Array, dtype: DType, leader: Tensor) -> Tensor:
    """The result of such a 1d layer, which is channels-last if `leader` would be."""
    return without_height(in_format(cast(result, dtype)[:, :, None], suggested_format(with_height(leader))))
