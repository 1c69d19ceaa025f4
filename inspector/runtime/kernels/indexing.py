"""Reading elements at positions that tensors give."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import Sizes, TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.arithmetic import clamp
from inspector.runtime.kernels.comparison import mask_of, where
from inspector.runtime.layouts import check_allocation, laid_out, moved, pointwise_strides
from inspector.runtime.placement import Shared
from inspector.runtime.promotion import element, widened
from inspector.runtime.shapes import axis, blurred, broadcast_sizes, product, replaced, resized, sized, sizes_of
from inspector.runtime.unknown import UNKNOWN, Undecided, known

_MASKS = (DType.BOOL, DType.UINT8)


def positions(index: Tensor, size: int, from_end: bool = False) -> Array:
    """The elements of an index tensor, checked against a dimension's size."""
    if index.dtype not in (DType.INT64, DType.INT32) and index.numel:
        raise IndexError(f"indices must be int64 or int32, not {index.dtype}")
    array = index.array.astype(np.int64, copy=False)
    if array.size:
        for extreme in (array.min(), array.max()):
            if not -size * from_end <= extreme < size:
                raise IndexError(f"index {extreme} is out of range for a dimension of size {size}")
    return array


def index_key(x: Tensor, indices: Sequence[Tensor | None]) -> tuple[Any, ...]:
    """A numpy key with one slice or array of positions for each leading dimension."""
    key: list[Any] = []
    for index in indices:
        rest = x.sizes[len(key) :]
        if index is not None and index.dtype in _MASKS:
            if index.sizes != rest[: index.rank] or not index.sizes:
                raise IndexError(f"a mask of sizes {list(index.sizes)} does not fit the sizes {list(rest)}")
            key += np.nonzero(index.array)
        elif not rest:
            raise IndexError(f"too many indices for a tensor of rank {x.rank}")
        else:
            key.append(slice(None) if index is None else positions(index, rest[0], from_end=True))
    return tuple(key)


def _spliced(values: Sequence[Any], indexed: Sequence[int], picked: Sequence[Any]) -> tuple[Any, ...]:
    """The indices' dimensions replace the indexed ones if those are adjacent, and otherwise go in front."""
    others = [value for dim, value in enumerate(values) if dim not in indexed]
    place = indexed[0] if indexed and indexed[-1] - indexed[0] == len(indexed) - 1 else 0
    return (*others[:place], *picked, *others[place:])


@sized
def _indexed(x: TensorType, indices: list[Any], /) -> Sizes:
    indexed: list[int] = []
    picked: list[Sizes] = []
    dim = 0
    for index in indices:
        if index is UNKNOWN or (index is not None and index.dtype is None):
            raise Undecided
        covers = len(sizes_of(index)) if index is not None and index.dtype in _MASKS else 1
        if index is not None:
            indexed += range(dim, dim + covers)
            picked.append((None,) if index.dtype in _MASKS else sizes_of(index))
        dim += covers
    return _spliced(sizes_of(x), indexed, broadcast_sizes(*picked))


@kernel("aten::index", "aten::_unsafe_index", shape=_indexed, device=Shared(indices="indices"))
def index(x: Tensor, indices: list[Tensor | None], /) -> Tensor:
    key = index_key(x, indices)
    arrays = {dim: part for dim, part in enumerate(key) if not isinstance(part, slice)}
    picked, indexed = broadcast_sizes(*(array.shape for array in arrays.values())), list(arrays)
    sizes = _spliced(x.sizes, indexed, picked)
    check_allocation(sizes, x.dtype)
    # The result is laid out as a pointwise operator on the tensor and its indices would be.
    layouts = [(sizes, _spliced(x.strides, indexed, [0] * len(picked)))]
    for array in arrays.values():
        steps = [stride // array.itemsize for stride in np.broadcast_to(array, picked).strides]
        layouts.append((sizes, _spliced([0] * x.rank, indexed, steps)))
    return moved(x.array[key], x, pointwise_strides(sizes, tuple(layouts)))


@kernel("aten::_unsafe_masked_index", shape=lambda x, /: TensorType(x.dtype), device=Shared(indices="indices"))
def masked_index(x: Tensor, mask: Tensor, indices: list[Tensor | None], fill: complex, /) -> Tensor:
    """Where the mask is off, the indices may be out of range."""
    clamped = [at and clamp(at, -size, size - 1) for at, size in zip(indices, x.sizes, strict=False)]
    return where(mask, index(x, clamped), Tensor.of(element(fill, x.dtype)))


@resized
def _selected(x: TensorType, dim: int, index: TensorType, /) -> Sizes:
    sizes = sizes_of(x)
    return sizes and replaced(sizes, dim, None if index.sizes is None else product(index.sizes))


@kernel("aten::index_select", shape=_selected)
def index_select(x: Tensor, dim: int, index: Tensor, /) -> Tensor:
    if index.rank > 1 or (not x.sizes and index.numel != 1):
        raise IndexError("the index must be a vector")
    source, dim = np.atleast_1d(x.array), axis(dim, x.rank)
    check_allocation(replaced(source.shape, dim, index.numel), x.dtype)
    result = source.take(positions(index, source.shape[dim]).ravel(), dim)
    return moved(result if x.sizes else result[0], x)


def element_key(x: Tensor, dim: int, index: Tensor) -> tuple[Array, ...]:
    """For `gather` and `scatter`: each element's own position, with the index in place of one coordinate."""
    sizes, own, dim = x.sizes or (1,), index.sizes or (1,), axis(dim, x.rank)
    if len(own) != len(sizes) or any(a > b for a, b in zip(replaced(own, dim), replaced(sizes, dim), strict=True)):
        raise ValueError(f"an index of sizes {list(index.sizes)} does not suit a tensor of sizes {list(x.sizes)}")
    return replaced(np.indices(own, sparse=True), dim, positions(index, sizes[dim]).reshape(own))


@kernel("aten::gather", shape=sized(lambda x, dim, index, /: index.sizes))
def gather(x: Tensor, dim: int, index: Tensor, /) -> Tensor:
    if not index.numel:
        return moved(np.empty(index.sizes, x.dtype.numpy), x)
    return moved(np.atleast_1d(x.array)[element_key(x, dim, index)].reshape(index.sizes), x)


@kernel("aten::take", shape=sized(lambda x, index, /: index.sizes))
def take(x: Tensor, index: Tensor, /) -> Tensor:
    return moved(x.array.take(positions(index, x.numel, from_end=True)), x)


@kernel("aten::take_along_dim", shape=sized(lambda x, indices, /, dim: (None,) if dim is None else blurred(x.sizes)))
def take_along_dim(x: Tensor, indices: Tensor, /, dim: int | None) -> Tensor:
    if dim is None:
        return moved(x.array.take(positions(indices, x.numel).ravel()), x)
    dim = axis(dim, x.rank)
    return moved(np.take_along_axis(x.array, positions(indices, x.sizes[dim], from_end=True), dim), x)


@kernel("aten::masked_select", shape=lambda x, /: TensorType(x.dtype, (None,)))
def masked_select(x: Tensor, mask: Tensor, /) -> Tensor:
    values, chosen = np.broadcast_arrays(x.array, mask_of(mask))
    return moved(values[chosen], x)


@kernel("aten::nonzero", "aten::argwhere", shape=lambda x, /: TensorType(DType.INT64, (None, x.rank)))
def nonzero(x: Tensor, /) -> Tensor:
    found = np.argwhere(widened(x))
    return laid_out(found, (1, len(found) or 1))


@kernel("aten::nonzero_static", shape=lambda x, /, size: TensorType(DType.INT64, (known(size), x.rank)))
def nonzero_static(x: Tensor, /, size: int, fill_value: int) -> Tensor:
    result, found = Tensor.empty([size, x.rank], DType.INT64), np.argwhere(widened(x))[:size]
    result.writable()[...] = fill_value
    result.writable()[: len(found)] = found
    return result


def _coordinates(x: TensorType, /) -> list[TensorType]:
    return [TensorType(DType.INT64, (None,))] * (len(sizes_of(x)) or 1)


@kernel("aten::nonzero_numpy", "aten::where.default", shape=_coordinates)
def nonzero_coordinates(x: Tensor, /) -> list[Tensor]:
    return [laid_out(np.array(along)) for along in np.nonzero(np.atleast_1d(widened(x)))]


def _encoded(x: TensorType, /, num_classes: int) -> TensorType:
    classes = None if num_classes is UNKNOWN or num_classes < 0 else num_classes
    return TensorType(DType.INT64, None if x.sizes is None else (*x.sizes, classes))


@kernel("aten::one_hot", shape=_encoded)
def one_hot(x: Tensor, /, num_classes: int) -> Tensor:
    classes = int(x.array.max()) + 1 if num_classes == -1 else num_classes
    result = Tensor.empty([*x.sizes, classes], DType.INT64)
    np.put_along_axis(result.writable(), positions(x, classes)[..., None], 1, -1)
    return result
