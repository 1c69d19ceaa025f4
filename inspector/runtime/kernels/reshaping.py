"""Views that regroup the elements in their order, and `reshape`, which copies where no view can."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from inspector.ir.dtypes import DType, promote
from inspector.ir.tensor import Tensor, contiguous_strides
from inspector.ir.types import Sizes, TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.transfers import clone, contiguous
from inspector.runtime.kernels.viewing import view_kernel, view_of
from inspector.runtime.kernels.views import select
from inspector.runtime.layouts import CONTIGUOUS
from inspector.runtime.placement import Placement
from inspector.runtime.promotion import real_type
from inspector.runtime.shapes import (
    Shaped,
    Size,
    asked_type,
    axes,
    axis,
    given_sizes,
    product,
    replaced,
    sized,
    sizes_of,
)
from inspector.runtime.unknown import UNKNOWN, Undecided


def _completed(size: Sequence[int], numel: Size) -> tuple[Any, ...]:
    """The wanted sizes, with a -1 worked out from the number of elements."""
    sizes = given_sizes(size)
    others = product(n for n in sizes if n != -1)
    if numel is not None and None not in sizes:
        fits = bool(others) and numel % (others or 1) == 0 if -1 in sizes else others == numel
        if not fits or sizes.count(-1) > 1 or any(n < -1 for n in size):
            raise ValueError(f"the sizes {list(size)} do not suit a tensor of {numel} elements")
    missing = numel // others if numel is not None and others else None
    return tuple(missing if n == -1 else n for n in sizes)


def _view_strides(x: Tensor, sizes: tuple[int, ...]) -> Sequence[int] | None:
    """Each run of dimensions that steps evenly through memory must be made up exactly by new dimensions."""
    if x.numel <= 1 or x.strides == contiguous_strides(x.sizes):
        return x.strides if sizes == x.sizes and not x.numel else contiguous_strides(sizes)
    strides: list[int] = []
    step, run = x.strides[-1], 1
    for dim in reversed(range(x.rank)):
        run *= x.sizes[dim]
        if dim and (x.sizes[dim - 1] == 1 or x.strides[dim - 1] == run * step):
            continue
        covered = 1
        while len(strides) < len(sizes) and (covered < run or sizes[~len(strides)] == 1):
            strides.append(covered * step)
            covered *= sizes[-len(strides)]
        if covered != run:
            return None
        step, run = x.strides[dim - 1], 1
    return strides[::-1]


_reshaped = sized(lambda x, size, /: _completed(size, None if x.sizes is None else product(x.sizes)))
_sized_as = sized(lambda x, other, /: other.sizes)


@kernel("aten::view.default", "aten::_unsafe_view", shape=_reshaped, device=Placement.FIRST)
def view(x: Tensor, size: Sequence[int], /) -> Tensor:
    sizes = _completed(size, x.numel)
    strides = _view_strides(x, sizes)
    if strides is None:
        raise ValueError(f"no view of sizes {list(sizes)} suits the strides {list(x.strides)}; use reshape")
    return view_of(x, sizes, strides)


@view_kernel("reshape", _reshaped)
def reshape(x: Tensor, size: Sequence[int], /) -> Tensor:
    sizes = _completed(size, x.numel)
    strides = _view_strides(x, sizes)
    if strides is None:
        x, strides = clone(x, CONTIGUOUS), contiguous_strides(sizes)
    return view_of(x, sizes, strides)


kernel("aten::view_copy.default", shape=_reshaped)(lambda x, size, /: view(clone(x, CONTIGUOUS), size))
view_kernel("view_as", _sized_as)(lambda x, other, /: view(x, other.sizes))
view_kernel("reshape_as", _sized_as)(lambda x, other, /: reshape(x, other.sizes))
view_kernel("ravel", lambda x, /: _reshaped(x, [-1]))(lambda x, /: view(contiguous(x), [x.numel]))


def _flat_sizes(x: Shaped, start_dim: int, end_dim: int, /) -> tuple[Any, ...]:
    if x.sizes is None and start_dim >= 0 and end_dim == -1:
        return (None,) * (start_dim + 1)
    sizes = sizes_of(x)
    start, end = axis(start_dim, len(sizes)), axis(end_dim, len(sizes)) + 1
    if start >= end:
        raise ValueError("start_dim cannot come after end_dim")
    return (*sizes[:start], product(sizes[start:end]), *sizes[end:])


@view_kernel("flatten", sized(_flat_sizes))
def flatten(x: Tensor, start_dim: int = 0, end_dim: int = -1, /) -> Tensor:
    sizes = _flat_sizes(x, start_dim, end_dim)
    return x if sizes == x.sizes else reshape(x, sizes)


def _unflat_sizes(x: Shaped, dim: int, size: list[int], /) -> tuple[Any, ...]:
    sizes = sizes_of(x)
    if not sizes or not size:
        raise ValueError("there must be a dimension to split, and sizes to split it into")
    return replaced(sizes, dim, *_completed(size, sizes[axis(dim, len(sizes))]))


@view_kernel("unflatten", sized(_unflat_sizes))
def unflatten(x: Tensor, dim: int, size: list[int], /) -> Tensor:
    return view(x, _unflat_sizes(x, dim, size))


def _kept_dims(x: Shaped, dim: int | list[int] | None) -> list[int]:
    sizes = sizes_of(x)
    candidates = () if dim == [] else axes(dim, len(sizes))
    if any(sizes[d] is None for d in candidates):
        raise Undecided
    return [d for d, size in enumerate(sizes) if size != 1 or d not in candidates]


@view_kernel("squeeze", sized(lambda x, dim=None, /: tuple(sizes_of(x)[d] for d in _kept_dims(x, dim))))
def squeeze(x: Tensor, dim: int | list[int] | None = None, /) -> Tensor:
    kept = _kept_dims(x, dim)
    return view_of(x, [x.sizes[d] for d in kept], [x.strides[d] for d in kept])


def inserted(sizes: Sequence[Any], dim: int, size: Any) -> tuple[Any, ...]:
    if dim is UNKNOWN:
        return (None,) * (len(sizes) + 1)
    dim = axis(dim, len(sizes) + 1)
    return (*sizes[:dim], size, *sizes[dim:])


@view_kernel("unsqueeze", sized(lambda x, dim, /: inserted(sizes_of(x), dim, 1)))
def unsqueeze(x: Tensor, dim: int, /) -> Tensor:
    dim = axis(dim, x.rank + 1)
    stride = x.sizes[dim] * x.strides[dim] if dim < x.rank else 1
    return view_of(x, inserted(x.sizes, dim, 1), inserted(x.strides, dim, stride))


def _raised_sizes(sizes: Sizes, rank: int) -> tuple[Any, ...]:
    """The first dimension that is added goes in front, and a third one at the end."""
    if len(sizes) >= rank:
        return sizes
    return _raised_sizes((*sizes, 1) if len(sizes) == 2 else (1, *sizes), rank)


def at_least(x: Tensor, rank: int) -> Tensor:
    return x if x.rank >= rank else view(x, _raised_sizes(x.sizes, rank))


def _declare_at_least(rank: int) -> None:
    rule = sized(lambda x, /: _raised_sizes(sizes_of(x), rank))
    kernel(f"aten::atleast_{rank}d.default", shape=rule)(lambda x, /: at_least(x, rank))
    kernel(f"aten::atleast_{rank}d.Sequence", shape=lambda xs, /: [rule(x) for x in xs], device=Placement.EACH)(
        lambda xs, /: [at_least(x, rank) for x in xs]
    )


for _rank in (1, 2, 3):
    _declare_at_least(_rank)


def _reinterpreted(x: TensorType, dtype: int, /) -> TensorType:
    return TensorType(asked_type(dtype, None), x.sizes and (*x.sizes[:-1], None))


@view_kernel("view.dtype", _reinterpreted)
def view_dtype(x: Tensor, code: int, /) -> Tensor:
    dtype = DType.from_code(code)
    if dtype.is_quantized or x.quantizer:
        raise ValueError("quantized tensors cannot be viewed as another dtype")
    if dtype.itemsize == x.dtype.itemsize:
        return replace(x, dtype=dtype)
    counts = [n * x.dtype.itemsize for n in (x.offset, math.prod(x.sizes[-1:]), *x.strides[:-1])]
    if x.strides[-1:] != (1,) or any(count % dtype.itemsize for count in counts):
        raise ValueError(f"a {x.dtype} tensor with strides {list(x.strides)} cannot be viewed as {dtype}")
    offset, last, *strides = (count // dtype.itemsize for count in counts)
    return Tensor(x.storage, offset, (*x.sizes[:-1], last), (*strides, 1), dtype, x.device)


def _as_real(x: TensorType, /) -> TensorType:
    return TensorType(x.dtype and real_type(x.dtype), None if x.sizes is None else (*x.sizes, 2))


@view_kernel("view_as_real", _as_real)
def view_as_real(x: Tensor, /) -> Tensor:
    if not x.dtype.is_complex:
        raise ValueError(f"a complex tensor is needed, not {x.dtype}")
    return view_dtype(unsqueeze(x, -1), real_type(x.dtype).code)


def _as_complex(x: TensorType, /) -> TensorType:
    return TensorType(x.dtype and promote(x.dtype, DType.COMPLEX64), x.sizes and x.sizes[:-1])


@view_kernel("view_as_complex", _as_complex)
def view_as_complex(x: Tensor, /) -> Tensor:
    if x.dtype not in (DType.FLOAT32, DType.FLOAT64) or x.sizes[-1:] != (2,):
        raise ValueError("a float32 or float64 tensor with a last dimension of size 2 is needed")
    # The stride of a dimension of size 1 is never stepped along, so it need not be even.
    even = x.strided(x.sizes, [2 if n == 1 else stride for n, stride in zip(x.sizes, x.strides, strict=True)])
    return squeeze(view_dtype(even, promote(x.dtype, DType.COMPLEX64).code), -1)


def _part(x: TensorType, /) -> TensorType:
    return TensorType(x.dtype and real_type(x.dtype), x.sizes)


view_kernel("real", _part)(lambda x, /: select(view_as_real(x), -1, 0) if x.dtype.is_complex else x)
view_kernel("imag", _part)(lambda x, /: select(view_as_real(x), -1, 1))
