"""The one use of nested tensors in saved models: `nn.TransformerEncoder` drops its padding for the fused layers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import allocate, check_rank
from inspector.runtime.shapes import same_rank, same_shape


@dataclass(slots=True, eq=False, repr=False)
class Nested(Tensor):
    """A batch of sequences that is still stored with its padding, and knows where that is."""

    is_padding: Array = field(kw_only=True)


def nested(x: Tensor, is_padding: Array) -> Nested:
    return Nested(x.storage, x.offset, x.sizes, x.strides, x.dtype, x.device, is_padding=is_padding)


def _padding(x: Tensor, mask: Tensor) -> Array:
    """Where the padding is if each sequence, as long as its row of the mask is true, comes first."""
    check_rank(x, 3)
    if mask.dtype is not DType.BOOL or mask.sizes != x.sizes[:2]:
        raise ValueError(f"the mask must be bool and have the sizes {list(x.sizes[:2])}, but is {mask}")
    return np.asarray(np.arange(x.sizes[1]) >= mask.array.sum(1, keepdims=True))


@kernel("aten::_nested_tensor_from_mask_left_aligned")
def is_left_aligned(x: Tensor, mask: Tensor, /) -> bool:
    return np.array_equal(_padding(x, mask), ~mask.array)


@kernel("aten::_nested_tensor_from_mask", shape=same_shape)
def from_mask(x: Tensor, mask: Tensor, /, mask_check: bool) -> Tensor:
    if mask_check and not is_left_aligned(x, mask):
        raise ValueError("the mask must be true up to the end of each sequence, and false after it")
    return nested(Tensor.of(x.array.copy()), _padding(x, mask))


@kernel("aten::to_padded_tensor", "aten::nested_to_padded_tensor", shape=same_rank)
def to_padded(x: Tensor, /, padding: float, output_size: Sequence[int] | None) -> Array:
    if not isinstance(x, Nested):
        raise ValueError("the tensor is not nested")
    needed = (x.sizes[0], int((~x.is_padding).sum(1).max(initial=0)), x.sizes[2])
    sizes = needed if output_size is None else output_size
    if len(sizes) != len(needed) or any(size < least for size, least in zip(sizes, needed, strict=True)):
        raise ValueError(f"sequences of sizes {list(needed)} do not fit the sizes {list(sizes)}")
    result, kept = allocate(sizes, x.array), tuple(map(slice, needed))
    result[...] = padding
    np.copyto(result[kept], x.array[kept], where=~x.is_padding[kept[:2]][..., None])
    return result
