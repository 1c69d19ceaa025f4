"""Views that pick, reorder or repeat dimensions."""

from collections.abc import Callable, Sequence
from typing import Any

from inspector.ir.tensor import Tensor
from inspector.ir.types import Sizes, TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.queries import to_int
from inspector.runtime.kernels.transfers import clone, conjugate
from inspector.runtime.kernels.viewing import become, view_kernel, view_of
from inspector.runtime.layouts import CONTIGUOUS, broadcast_strides, format_strides
from inspector.runtime.placement import Placement
from inspector.runtime.shapes import (
    Shaped,
    axis,
    broadcast_sizes,
    common_sizes,
    given_sizes,
    replaced,
    resized,
    same_rank,
    same_shape,
    sized,
    sizes_of,
)
from inspector.runtime.storing import resize
from inspector.runtime.unknown import UNKNOWN, known


@view_kernel("alias detach prim::data", same_shape)
def alias(x: Tensor, /) -> Tensor:
    return x.strided(x.sizes, x.strides)


def _declare_permutation(names: str, order: Callable[..., Sequence[int]]) -> Callable[..., Tensor]:
    """`order` takes the rank and the other arguments, and gives the old dimension for each new one."""

    @resized
    def rule(x: TensorType, /, *rest: Any) -> Sizes:
        sizes = sizes_of(x)
        return tuple(sizes[dim] for dim in order(len(sizes), *rest))

    return view_kernel(names, rule)(lambda x, /, *rest: permute(x, order(x.rank, *rest)))


def _permutation(rank: int, dims: Sequence[int]) -> list[int]:
    order = [axis(dim, rank) for dim in dims]
    if sorted(order) != list(range(rank)):
        raise ValueError(f"{list(dims)} is no permutation of {rank} dimensions")
    return order


@sized
def _permuted(x: TensorType, dims: list[int], /) -> Sizes:
    if x.sizes is None or dims is UNKNOWN or any(dim is UNKNOWN for dim in dims):
        return (None,) * len(sizes_of(x) if dims is UNKNOWN else dims)
    return tuple(x.sizes[dim] for dim in _permutation(len(x.sizes), dims))


@view_kernel("permute", _permuted)
def permute(x: Tensor, dims: Sequence[int], /) -> Tensor:
    order = _permutation(x.rank, dims)
    return view_of(x, [x.sizes[dim] for dim in order], [x.strides[dim] for dim in order])


def _swapped(rank: int, a: int, b: int) -> list[int]:
    swap = {axis(a, rank): axis(b, rank), axis(b, rank): axis(a, rank)}
    return [swap.get(dim, dim) for dim in range(rank)]


def _reversed_matrix(rank: int) -> Sequence[int]:
    if rank > 2:
        raise ValueError(f"expected a tensor of at most 2 dimensions, but it has {rank}")
    return range(rank)[::-1]


def _moved(rank: int, source: int | list[int], destination: int | list[int]) -> list[int]:
    sources, places = ([axis(d, rank) for d in ([x] if isinstance(x, int) else x)] for x in (source, destination))
    if len(set(places)) != len(places):
        raise ValueError(f"a dimension appears twice in {destination}")
    order = [dim for dim in range(rank) if dim not in sources]
    for place, dim in sorted(zip(places, sources, strict=True)):
        order.insert(place, dim)
    return order if rank else []


transpose = _declare_permutation("transpose swapaxes swapdims", _swapped)
_declare_permutation("t", _reversed_matrix)
_declare_permutation("numpy_T", lambda rank: range(rank)[::-1])
_declare_permutation("mT", lambda rank: _swapped(rank, -1, -2) if rank else [])
_declare_permutation("movedim moveaxis", _moved)
view_kernel("adjoint mH matrix_H", same_rank)(lambda x, /: transpose(conjugate(x), -1, -2))


@sized
def _selected(x: TensorType, dim: int, /) -> Sizes:
    sizes = sizes_of(x)
    return (None,) * (len(sizes) - 1) if dim is UNKNOWN else replaced(sizes, dim)


@view_kernel("select", _selected)
def select(x: Tensor, dim: int, index: int, /) -> Tensor:
    size = size_along(x, dim)
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of range for dimension {dim} of size {size}")
    return view_of(x, replaced(x.sizes, dim), replaced(x.strides, dim), x.offset + index % size * x.strides[dim])


def size_along(x: Tensor, dim: int) -> int:
    if not x.sizes:
        raise IndexError("a tensor of rank 0 cannot be indexed")
    return x.sizes[axis(dim, x.rank)]


@resized
def _sliced(x: TensorType, dim: int, start: int | None, end: int | None, step: int, /) -> Sizes:
    sizes = sizes_of(x)
    size = sizes[axis(dim, len(sizes))] if sizes else None
    is_known = all(bound is not UNKNOWN for bound in (start, end, step))
    if size is None or not is_known:
        return replaced(sizes, dim, None)
    # It is arithmetic, and not the length of a `range`, so that it holds for a symbolic size too.
    bounds = (0 if start is None else start, size if end is None else end)
    first, last = (max(bound + size, 0) if bound < 0 else min(bound, size) for bound in bounds)
    return replaced(sizes, dim, (max(last - first, 0) + step - 1) // step)


@view_kernel("slice", _sliced)
def slice_(x: Tensor, dim: int, start: int | None, end: int | None, step: int = 1, /) -> Tensor:
    if step <= 0:
        raise ValueError("the step of a slice must be positive")
    picked, stride = range(size_along(x, dim))[start:end:step], x.strides[dim]
    strides = replaced(x.strides, dim, stride * step if len(picked) > 1 else stride)
    return view_of(x, replaced(x.sizes, dim, len(picked)), strides, x.offset + picked.start * stride)


@view_kernel("narrow", resized(lambda x, dim, start, length, /: replaced(sizes_of(x), dim, known(length))))
def narrow(x: Tensor, dim: int, start: int | Tensor, length: int, /) -> Tensor:
    size, first = size_along(x, dim), to_int(start)
    first += size if first < 0 else 0
    if not 0 <= first <= first + length <= size:
        raise IndexError(f"{length} elements from {start} do not fit dimension {dim} of size {size}")
    return slice_(x, dim, first, first + length)


def _expanded_sizes(x: Shaped, size: Sequence[Any], /) -> tuple[Any, ...]:
    if x.sizes is not None and len(x.sizes) > len(size):
        raise ValueError(f"a tensor of sizes {list(x.sizes)} cannot be expanded to {list(size)}")
    own = (None,) * (len(size) - len(x.sizes or ())) + (x.sizes or ())
    # Where the wanted size is not known, one that is not 1 can only stay.
    return tuple(
        (None if old == 1 else old) if new is UNKNOWN else old if new == -1 else new
        for old, new in zip(own, size, strict=True)
    )


@view_kernel("expand broadcast_to", sized(_expanded_sizes))
def expand(x: Tensor, size: Sequence[int], /) -> Tensor:
    sizes = _expanded_sizes(x, size)
    if any(n is None or n < 0 for n in sizes) or broadcast_sizes(x.sizes, sizes) != sizes:
        raise ValueError(f"a tensor of sizes {list(x.sizes)} cannot be expanded to {list(size)}")
    strides = list(broadcast_strides(x.sizes, x.strides, sizes))
    for dim in reversed(range(len(sizes) - x.rank) if x.rank else ()):
        strides[dim] = sizes[dim + 1] * strides[dim + 1] if sizes[dim] == 1 else 0
    return view_of(x, sizes, strides)


@view_kernel("expand_as", sized(lambda x, other, /: other.sizes))
def expand_as(x: Tensor, other: Tensor, /) -> Tensor:
    return expand(x, other.sizes)


@kernel(
    "aten::broadcast_tensors",
    shape=lambda xs, /: [TensorType(x.dtype, common_sizes(*xs)) for x in xs],
    device=Placement.EACH,
)
def broadcast_tensors(tensors: list[Tensor], /) -> list[Tensor]:
    sizes = broadcast_sizes(*(x.sizes for x in tensors))
    return [x if x.sizes == sizes else expand(x, sizes) for x in tensors]


def _other_dims(values: Sequence[Any], dim1: int, dim2: int) -> list[Any]:
    pair = {axis(dim1, len(values)), axis(dim2, len(values))}
    if len(pair) < 2:
        raise ValueError("a diagonal needs two different dimensions")
    return [value for dim, value in enumerate(values) if dim not in pair]


def _diagonal_sizes(x: Shaped, offset: int, dim1: int, dim2: int, /) -> tuple[Any, ...]:
    sizes = sizes_of(x)
    others, rows, columns = _other_dims(sizes, dim1, dim2), sizes[dim1], sizes[dim2]
    if rows is None or columns is None or offset is UNKNOWN:
        return (*others, None)
    return (*others, max(0, min(rows + min(offset, 0), columns - max(offset, 0))))


@view_kernel("diagonal", sized(_diagonal_sizes))
def diagonal(x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, /) -> Tensor:
    sizes = _diagonal_sizes(x, offset, dim1, dim2)
    skipped = abs(offset) * x.strides[dim2 if offset > 0 else dim1] if sizes[-1] else 0
    strides = (*_other_dims(x.strides, dim1, dim2), x.strides[dim1] + x.strides[dim2])
    return view_of(x, sizes, strides, x.offset + skipped)


def _window_sizes(x: Shaped, dim: int, size: int, step: int, /) -> tuple[Any, ...]:
    sizes = sizes_of(x)
    if not sizes:
        return (known(size),)
    length = sizes[axis(dim, len(sizes))]
    is_known = length is not None and size is not UNKNOWN and step is not UNKNOWN and step > 0
    return (*replaced(sizes, dim, ((length or 0) - size) // step + 1 if is_known else None), known(size))


@view_kernel("unfold", sized(_window_sizes))
def unfold(x: Tensor, dim: int, size: int, step: int, /) -> Tensor:
    dim = axis(dim, x.rank)
    if step <= 0 or not 0 <= size <= (x.sizes or (1,))[dim]:
        raise ValueError(f"windows of size {size} and step {step} do not fit dimension {dim} of {list(x.sizes)}")
    strides = (*replaced(x.strides, dim, x.strides[dim] * step), x.strides[dim]) if x.rank else (1,)
    return view_of(x, _window_sizes(x, dim, size, step), strides)


_of_given_sizes = sized(lambda x, size, /: given_sizes(size))


@view_kernel("as_strided _reshape_alias", _of_given_sizes)
def as_strided(x: Tensor, size: list[int], stride: list[int], storage_offset: int | None = None, /) -> Tensor:
    if not x.strided(size, stride, storage_offset).fits_storage():
        raise ValueError(f"sizes {size} with strides {stride} do not fit the tensor's storage")
    return view_of(x, size, stride, storage_offset)


@kernel("aten::resize_", shape=_of_given_sizes)
def resize_in_place(x: Tensor, size: Sequence[int], /, memory_format: int | None) -> Tensor:
    if min(size, default=0) < 0:
        raise ValueError(f"a tensor cannot have the negative sizes {list(size)}")
    if tuple(size) != x.sizes or memory_format is not None:
        resize(x, tuple(size), format_strides(size, memory_format or CONTIGUOUS))
    return x


@kernel("aten::resize", shape=_of_given_sizes)
def resized_copy(x: Tensor, size: Sequence[int], /, memory_format: int | None) -> Tensor:
    return resize_in_place(clone(x), size, memory_format)


@kernel("aten::resize_as_", shape=sized(lambda x, other, /: other.sizes), device=Placement.FIRST)
def resize_as(x: Tensor, other: Tensor, /, memory_format: int | None) -> Tensor:
    return resize_in_place(x, other.sizes, memory_format)


@kernel("aten::set_.source_Tensor", shape=sized(lambda x, source, /: source.sizes))
def set_to(x: Tensor, source: Tensor, /) -> Tensor:
    if x.dtype is not source.dtype:
        raise ValueError(f"a {x.dtype} tensor cannot be set to a {source.dtype} one")
    return become(x, source)
