"""What the backward kernels share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.kernels.nn.operands import check_size
from inspector.runtime.shapes import given_sizes
from inspector.runtime.unknown import UNKNOWN


def like_input(grad: TensorType, x: TensorType, /) -> TensorType:
    """The shape rule of a gradient whose second argument is the forward operator's input."""
    return TensorType(grad.dtype if grad.dtype is x.dtype else None, x.sizes)


def of_input_sizes(grad: TensorType, sizes: Sequence[int], /) -> TensorType:
    return TensorType(grad.dtype, None if sizes is UNKNOWN else given_sizes(sizes))


def masked_types(mask: Sequence[bool], *types: TensorType) -> tuple[Any, ...]:
    """Nothing is claimed of a gradient that may not be wanted, as that one is undefined."""
    return tuple(type_ if mask is not UNKNOWN and mask[at] is True else UNKNOWN for at, type_ in enumerate(types))


def masked(mask: Sequence[bool], *gradients: Callable[[], Tensor]) -> tuple[Tensor | None, ...]:
    """The gradients that `output_mask` asks for. The others are undefined, and are not computed."""
    return tuple(compute() if is_wanted else None for is_wanted, compute in zip(mask, gradients, strict=True))


def check_sizes(grad: Tensor, sizes: Sequence[int]) -> None:
    if grad.sizes != tuple(sizes):
        raise ValueError(f"the gradient must have the result's sizes {list(sizes)}, but has {list(grad.sizes)}")


def scattered(grad: Array, places: Array, sizes: Sequence[int], dims: int) -> Array:
    """Sum each element of `grad` into a result of `sizes`, at the flat place in its last `dims` axes that is given."""
    planes, area = math.prod(sizes[:-dims]), math.prod(sizes[-dims:])
    if places.size and not 0 <= places.min() <= places.max() < area:
        raise IndexError(f"an index lies outside an input of sizes {list(sizes)}")
    check_size(sizes, grad)
    flat = places + area * np.arange(planes).reshape(*sizes[:-dims], *[1] * dims)
    return np.bincount(flat.ravel(), grad.ravel(), planes * area).reshape(sizes)


def along_axes(grad: Array, matrices: Sequence[Array]) -> Array:
    """Multiply each of the last axes by a matrix with a row for each of its elements."""
    for matrix in matrices:
        grad = np.tensordot(grad, matrix.astype(grad.dtype), (grad.ndim - len(matrices), 0))
    return grad
