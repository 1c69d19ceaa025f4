"""Primitives that make tensors, view them and move their elements."""

import math
from collections.abc import Sequence
from typing import Any

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import Sizes, TensorType
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel, synonym
from inspector.runtime.kernels import factories, fourier, reshaping, sampling, views
from inspector.runtime.kernels.transfers import clone, copy_into
from inspector.runtime.kernels.viewing import view_of
from inspector.runtime.layouts import CONTIGUOUS
from inspector.runtime.placement import Placement
from inspector.runtime.shapes import blurred, converted, given_sizes, replaced, same_shape, sized, sizes_of

_SYNONYMS = {
    **{name: name for name in ("as_strided", "as_strided_scatter", "cat", "clone", "conj", "imag", "real", "squeeze")},
    "copy_to": "copy_",
    "device_put": "to",
    "rev": "flip",
    "scalar_tensor": "scalar_tensor",
    "transpose": "permute",
    "view_of": "alias",
    "view_of_dtype": "view.dtype",
}
for _name, _aten in _SYNONYMS.items():
    synonym(f"prims::{_name}", f"aten::{_aten}")

_of_shape = sized(lambda x, shape, /: given_sizes(shape))


@kernel("prims::broadcast_in_dim", shape=_of_shape, device=Placement.FIRST)
def broadcast_in_dim(x: Tensor, shape: Sequence[int], places: Sequence[int], /) -> Tensor:
    """`places` says where among the result's dimensions each of the tensor's own goes."""
    if len(places) != x.rank or list(places) != sorted(set(places) & set(range(len(shape)))):
        raise ValueError(f"{list(places)} does not place {x.rank} dimensions in order among {len(shape)}")
    for dim in range(len(shape)):
        if dim not in places:
            x = reshaping.unsqueeze(x, dim)
    return views.expand(x, shape)


def _collapsed_sizes(x: Tensor, start: int, end: int) -> list[int]:
    sizes = x.sizes or (1,)
    if not 0 <= start <= end < len(sizes):
        raise ValueError(f"dimensions {start} to {end} are not a run in sizes {list(x.sizes)}")
    return [*sizes[:start], math.prod(sizes[start : end + 1]), *sizes[end + 1 :]]


@sized
def _collapsed(x: TensorType, start: int, end: int, /) -> Sizes:
    sizes = sizes_of(x)
    return (*sizes[:start], None, *sizes[end + 1 :])


@kernel("prims::collapse_view", shape=_collapsed, device=Placement.FIRST)
def collapse_view(x: Tensor, start: int, end: int, /) -> Tensor:
    return reshaping.view(x, _collapsed_sizes(x, start, end))


@kernel("prims::collapse", shape=_collapsed)
def collapse(x: Tensor, start: int, end: int, /) -> Tensor:
    return reshape(x, _collapsed_sizes(x, start, end))


@kernel("prims::reshape", shape=_of_shape)
def reshape(x: Tensor, shape: Sequence[int], /) -> Tensor:
    """This always copies."""
    return reshaping.view(clone(x, CONTIGUOUS), shape)


@kernel(
    "prims::split_dim",
    shape=sized(lambda x, dim, /: replaced(sizes_of(x), dim, None, None)),
    device=Placement.FIRST,
)
def split_dim(x: Tensor, dim: int, outer_length: int, /) -> Tensor:
    return reshaping.view(x, replaced(x.sizes, dim, outer_length, x.sizes[dim] // outer_length))


@kernel("prims::copy_strided", "prims::inductor_force_stride_order", shape=same_shape)
def copy_strided(x: Tensor, stride: Sequence[int], /) -> Tensor:
    return copy_into(factories.empty_strided(x.sizes, stride, x.dtype.code), x)


@kernel("prims::resize", shape=_of_shape)
def resize(x: Tensor, shape: Sequence[int], /) -> Tensor:
    return views.resize_in_place(x, shape, None)


@kernel("inductor::_reinterpret_tensor", shape=_of_shape, device=Placement.FIRST)
def reinterpret(x: Tensor, size: list[int], stride: list[int], /, offset_increment: int) -> Tensor:
    if not x.strided(size, stride, x.offset + offset_increment).fits_storage():
        raise ValueError(f"sizes {size} with strides {stride} do not fit the tensor's storage")
    return view_of(x, size, stride, x.offset + offset_increment)


def _made(shape: Sequence[int], /, dtype: int) -> TensorType:
    return factories.of_sizes(shape, dtype)


kernel("prims::empty", shape=_made)(lambda shape, /, dtype: factories.zeros(shape, dtype))
kernel("prims::full", shape=_made)(lambda shape, value, /, dtype: factories.full(shape, value, dtype))
kernel("prims::empty_strided", shape=_made)(lambda shape, at, /, dtype: factories.empty_strided(shape, at, dtype))
kernel("prims::empty_permuted", shape=_made)(lambda shape, by, /, dtype: factories.empty_permuted(shape, by, dtype))


@kernel("prims::full_like", shape=converted, device=Placement.FIRST)
def full_like(x: Tensor, value: complex, /, dtype: int) -> Tensor:
    return factories.full_like(x, dtype, None, value)


@kernel("prims::iota", shape=lambda length, /, dtype: _made([length], dtype))
def iota(length: int, /, start: int, step: int, dtype: int) -> Array:
    return factories.arange(start + length * step, dtype, start, step)


@kernel("prims::normal", shape=_made)
def normal(shape: list[int], /, mean: float, std: float, dtype: int, context: Context) -> Tensor:
    return sampling.normal_of_sizes(mean, std, shape, dtype, context)


@kernel("prims::uniform", shape=_made)
def uniform(shape: list[int], /, low: float, high: float, dtype: int, stride: list[int], context: Context) -> Tensor:
    result = factories.empty_strided(shape, stride, dtype)
    return sampling.filled(result, sampling.uniform(context.random, result, low, high))


def _transformed(x: TensorType, /) -> TensorType:
    return TensorType(None, blurred(x.sizes))


def _declare_transform(name: str, transform: Any) -> None:
    """The primitives never normalize."""

    @kernel(f"prims::fft_{name}", shape=_transformed)
    def fft(x: Tensor, dim: list[int], option: Any, /) -> Tensor:
        result: Tensor = transform(x, dim, 0, option)
        return result


_declare_transform("r2c", fourier.real_to_complex)
_declare_transform("c2c", fourier.complex_to_complex)
_declare_transform("c2r", fourier.complex_to_real)
