"""Writing elements at positions that tensors give."""

from collections.abc import Callable
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.comparison import mask_of
from inspector.runtime.kernels.elementwise import aten
from inspector.runtime.kernels.indexing import element_key, index_key, positions
from inspector.runtime.kernels.transfers import clone, clone_with_layout, copy_into
from inspector.runtime.kernels.views import as_strided, diagonal, expand, select, slice_
from inspector.runtime.layouts import CONTIGUOUS
from inspector.runtime.placement import Placement, Shared
from inspector.runtime.promotion import Operand, array_of, element
from inspector.runtime.shapes import axis, broadcast_sizes, common_sizes, replaced, same_shape

PUTTING = Shared(scalars="values", indices="indices")
_COMBINERS: dict[str, np.ufunc] = {
    **dict.fromkeys(("add", "sum", "mean"), np.add),
    **dict.fromkeys(("multiply", "prod"), np.multiply),
    "amax": np.maximum,
    "amin": np.minimum,
}


def _source(source: Operand, dtype: DType) -> Array:
    if isinstance(source, Tensor) and source.dtype is not dtype:
        raise ValueError(f"expected a {dtype} source but found {source.dtype}")
    return element(source, dtype)


def _write(result: Tensor, key: Any, values: Array, reduce: str | None, include_self: bool = True) -> Tensor:
    """Put values at a numpy key, or combine them with what is there."""
    target = np.atleast_1d(result.writable())
    if reduce is None:
        target[key] = values
        return result
    if reduce not in _COMBINERS:
        raise ValueError(f"{reduce!r} is no way to reduce; use one of {', '.join(_COMBINERS)}")
    combine = _COMBINERS[reduce]
    if not include_self:
        # A maximum has no identity, but any of its own values will do for a start.
        target[key] = values if combine.identity is None else combine.identity
    combine.at(target, key, values)
    if reduce == "mean":
        counts = np.full(target.shape, int(include_self))
        np.add.at(counts, key, 1)
        divide = np.divide if result.dtype.category > 1 else np.floor_divide
        target[...] = divide(target, np.maximum(counts, 1))
    return result


@kernel("aten::scatter", "aten::scatter_reduce", shape=same_shape)
def scatter(
    x: Tensor, dim: int, index: Tensor, source: Operand, /, reduce: str | None = None, include_self: bool = True
) -> Tensor:
    result = clone(x, CONTIGUOUS)
    if not index.numel:
        return result
    values = _source(source, x.dtype)
    if isinstance(source, Tensor):
        sizes = index.sizes or (1,)
        values = np.atleast_1d(values)[tuple(slice(size) for size in sizes)]
        if values.shape != sizes:
            raise ValueError(f"an index of sizes {list(index.sizes)} is larger than the source, {list(source.sizes)}")
    return _write(result, element_key(x, dim, index), values, reduce, include_self)


@kernel("aten::scatter_add", shape=same_shape)
def scatter_add(x: Tensor, dim: int, index: Tensor, source: Tensor, /) -> Tensor:
    return scatter(x, dim, index, source, "add")


@kernel("aten::index_put_", "aten::_index_put_impl_", shape=same_shape, device=PUTTING)
def index_put_in_place(
    x: Tensor, indices: list[Tensor | None], values: Operand, /, accumulate: bool, unsafe: bool = False
) -> Tensor:
    # One value is converted, as a number would be.
    is_single = not isinstance(values, Tensor) or (values.numel == 1 and len(indices) == 1 and not accumulate)
    array = element(values, x.dtype) if is_single else _source(values, x.dtype)
    return _write(x, index_key(x, indices), array, "add" if accumulate else None)


@kernel(*aten("index_put _unsafe_index_put _index_put_impl"), shape=same_shape, device=PUTTING)
def index_put(
    x: Tensor, indices: list[Tensor | None], values: Operand, /, accumulate: bool, unsafe: bool = False
) -> Tensor:
    return index_put_in_place(clone(x), indices, values, accumulate)


def _slab_key(x: Tensor, dim: int, index: Tensor, from_end: bool = False) -> tuple[Any, ...]:
    if index.rank > 1:
        raise IndexError("the index must be a vector")
    dim = axis(dim, x.rank)
    return (*[slice(None)] * dim, positions(index, (x.sizes or (1,))[dim], from_end).ravel())


def _slabs(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Array:
    if (source.sizes or (1,)) != replaced(x.sizes or (1,), dim, index.numel):
        raise ValueError(f"a source of sizes {list(source.sizes)} does not suit {index.numel} indices")
    return _source(source, x.dtype)


@kernel("aten::index_copy", "aten::index_reduce", shape=same_shape)
def index_copy(
    x: Tensor, dim: int, index: Tensor, source: Tensor, /, reduce: str | None = None, include_self: bool = True
) -> Tensor:
    return _write(clone(x, CONTIGUOUS), _slab_key(x, dim, index), _slabs(x, dim, index, source), reduce, include_self)


@kernel("aten::index_add", shape=same_shape)
def index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, /, alpha: complex) -> Tensor:
    values = _slabs(x, dim, index, source) * array_of(alpha, x.dtype)
    return _write(clone(x, CONTIGUOUS), _slab_key(x, dim, index), values, "add")


@kernel("aten::index_fill", shape=same_shape, device=Shared(scalars="value"))
def index_fill(x: Tensor, dim: int, index: Tensor, value: Operand, /) -> Tensor:
    return _write(clone(x), _slab_key(x, dim, index, from_end=True), element(value, x.dtype), None)


@kernel("aten::put", shape=same_shape)
def put(x: Tensor, index: Tensor, source: Tensor, /, accumulate: bool) -> Tensor:
    flat = positions(index, x.numel, from_end=True).ravel() % (x.numel or 1)
    key = np.unravel_index(flat, x.sizes or (1,))
    return _write(clone(x), key, _source(source, x.dtype).ravel(), "add" if accumulate else None)


@kernel("aten::masked_scatter", shape=lambda x, mask, /: TensorType(x.dtype, common_sizes(x, mask)))
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor, /) -> Tensor:
    result = clone(expand(x, broadcast_sizes(x.sizes, mask.sizes)), CONTIGUOUS)
    chosen = np.broadcast_to(mask_of(mask), result.sizes or (1,))
    count = np.count_nonzero(chosen)
    if count > source.numel:
        raise ValueError(f"the mask picks {count} elements but the source has only {source.numel}")
    return _write(result, chosen, _source(source, x.dtype).ravel()[:count], None)


def _declare_view_scatter(name: str, view: Callable[..., Tensor]) -> None:
    """These are what writes through a view become in a functional graph."""

    @kernel(name, shape=same_shape, device=Placement.FIRST)
    def scatter_through(x: Tensor, source: Tensor, /, *rest: Any) -> Tensor:
        result = clone_with_layout(x)
        part = view(result, *rest)
        if part.sizes != source.sizes:
            raise ValueError(f"expected a source of sizes {list(part.sizes)} but found {list(source.sizes)}")
        copy_into(part, source)
        return result


_declare_view_scatter("aten::slice_scatter", slice_)
_declare_view_scatter("aten::select_scatter", select)
_declare_view_scatter("aten::diagonal_scatter", diagonal)
_declare_view_scatter("aten::as_strided_scatter", as_strided)
