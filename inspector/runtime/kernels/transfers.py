"""Copies, casts, and moves between the simulated devices. A move to another device is a copy."""

from dataclasses import replace

import numpy as np

from inspector.ir.device import CPU, CUDA, MKLDNN, Device
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Storage, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.elementwise import aten
from inspector.runtime.layouts import (
    CONTIGUOUS,
    PRESERVE,
    allocated,
    check_no_partial_overlap,
    copy_strides,
    has_format,
    suggested_format,
)
from inspector.runtime.placement import Placement
from inspector.runtime.promotion import Operand, array_of, chosen_type, element, rounded_element
from inspector.runtime.shapes import converted, same_shape, same_shape_as
from inspector.runtime.storing import check_writable


@kernel("aten::_to_copy", shape=converted, device=Placement.FIRST)
@kernel("aten::clone", "aten::lift_fresh_copy", shape=same_shape, device=Placement.FIRST)
def clone(x: Tensor, /, memory_format: int | None = None, dtype: int | None = None) -> Tensor:
    if memory_format is None and x.dtype.is_quantized:
        memory_format = CONTIGUOUS
    result = allocated(x.sizes, chosen_type(dtype, x.dtype), copy_strides(x, memory_format))
    np.copyto(result.writable(), x.array if result.dtype is x.dtype else array_of(x, result.dtype))
    result.device, result.quantizer = x.device, x.quantizer
    return result


def clone_with_layout(x: Tensor) -> Tensor:
    """A copy with the very same strides and offset, unless elements share memory."""
    if any(size > 1 and not stride for size, stride in zip(x.sizes, x.strides, strict=True)):
        return clone(x)
    return replace(x, storage=Storage(x.storage.data.copy()))


@kernel("aten::contiguous", shape=same_shape, device=Placement.FIRST)
def contiguous(x: Tensor, /, memory_format: int = CONTIGUOUS) -> Tensor:
    return x if has_format(x, memory_format) else clone(x, memory_format)


@kernel("aten::to", "aten::as_tensor.default", shape=converted, device=Placement.FIRST)
def to(
    x: Tensor,
    /,
    dtype: int | None = None,
    device: Device | None = None,
    copy: bool = False,
    memory_format: int | None = None,
) -> Tensor:
    stays = device is None or device.resolved() == x.device.resolved()
    fits = dtype in (None, x.dtype.code) and memory_format in (None, PRESERVE, suggested_format(x))
    return x if stays and fits and not copy else clone(x, memory_format, dtype)


def _any_dtype(x: TensorType, /) -> TensorType:
    return TensorType(None, x.sizes)


@kernel("aten::_autocast_to_reduced_precision", shape=_any_dtype, device=Placement.FIRST)
def to_reduced_precision(
    x: Tensor, /, cuda_enabled: bool, cpu_enabled: bool, cuda_dtype: int, cpu_dtype: int
) -> Tensor:
    """Freezing turns an autocast block into these casts and the next."""
    dtype = {"cuda": cuda_dtype if cuda_enabled else None, "cpu": cpu_dtype if cpu_enabled else None}.get(x.device.kind)
    return to(x, dtype) if x.dtype is DType.FLOAT32 else x


@kernel("aten::_autocast_to_full_precision", shape=_any_dtype, device=Placement.FIRST)
def to_full_precision(x: Tensor, /, cuda_enabled: bool, cpu_enabled: bool) -> Tensor:
    is_enabled = {"cuda": cuda_enabled, "cpu": cpu_enabled}.get(x.device.kind)
    return to(x, DType.FLOAT32.code) if is_enabled and x.dtype in (DType.FLOAT16, DType.BFLOAT16) else x


def _typed_as(x: TensorType, other: TensorType, /) -> TensorType:
    return TensorType(other.dtype, x.sizes)


@kernel("aten::to.other", "aten::type_as", shape=_typed_as, device=Placement.SECOND)
def to_other(x: Tensor, other: Tensor, /, copy: bool = False, memory_format: int | None = None) -> Tensor:
    return to(x, other.dtype.code, other.device, copy, memory_format)


@kernel("aten::cpu", shape=same_shape, device=Placement.CPU)
def to_cpu(x: Tensor, /) -> Tensor:
    return to(x, device=CPU)


@kernel("aten::cuda", shape=same_shape, device=Placement.CUDA)
def to_cuda(x: Tensor, /) -> Tensor:
    return to(x, device=CUDA)


@kernel("aten::to_mkldnn", shape=converted, device=Placement.MKLDNN)
def to_mkldnn(x: Tensor, /, dtype: int | None) -> Tensor:
    return clone(x, CONTIGUOUS, dtype)


@kernel("aten::to_dense", "aten::_to_dense", shape=converted, device=Placement.DENSE)
def to_dense(x: Tensor, /, dtype: int | None, masked_grad: bool | None) -> Tensor:
    return clone(x, CONTIGUOUS, dtype) if x.device == MKLDNN else to(x, dtype)


@kernel("aten::pin_memory", shape=same_shape, device=Placement.FIRST)
def pin_memory(x: Tensor, /) -> Tensor:
    return clone(x)


@kernel(*aten("requires_grad_ lift lift_fresh positive resolve_conj resolve_neg"), shape=same_shape)
def unchanged(x: Tensor, /) -> Tensor:
    return x


@kernel(*aten("conj conj_physical _conj"), shape=same_shape)
def conjugate(x: Tensor, /) -> Tensor:
    """PyTorch conjugates lazily, in a view. Here it is done at once, in a copy."""
    return Tensor.of(np.conj(x.array), x.device) if x.dtype.is_complex else x


@kernel("aten::copy_", shape=same_shape, device=Placement.FIRST)
def copy_into(x: Tensor, source: Operand, /) -> Tensor:
    check_writable(x)
    check_no_partial_overlap(x, [source])
    if isinstance(source, Tensor) and source.rank > x.rank:
        raise ValueError(f"a tensor of sizes {list(source.sizes)} does not fit one of sizes {list(x.sizes)}")
    if isinstance(source, Tensor) and source.dtype is x.dtype:
        np.copyto(x.writable(), source.array)
        x.quantizer = source.quantizer
    else:
        np.copyto(x.writable(), rounded_element(source, x.dtype))
    return x


@kernel("aten::copy", shape=same_shape, device=Placement.FIRST)
def copied(x: Tensor, source: Tensor, /) -> Tensor:
    return copy_into(clone_with_layout(x), source)


@kernel("aten::fill_", shape=same_shape, device=Placement.FIRST)
def fill_in_place(x: Tensor, value: Operand, /) -> Tensor:
    """Unlike other writes, this is allowed where elements share memory, as they all get the same value."""
    if isinstance(value, Tensor) and value.sizes:
        raise ValueError(f"the value must have rank 0, not {value.rank}")
    np.copyto(x.writable(), (element if x.numel > 1 else rounded_element)(value, x.dtype))
    return x


@kernel("aten::fill", shape=same_shape, device=Placement.FIRST)
def fill(x: Tensor, value: Operand, /) -> Tensor:
    return fill_in_place(Tensor.empty(x.sizes, x.dtype, copy_strides(x)), value)


kernel("aten::zero_", shape=same_shape)(lambda x, /: fill_in_place(x, 0))
kernel("aten::zero", shape=same_shape)(lambda x, /: fill(x, 0))


def _declare_cast(dtype: DType) -> None:
    """Old traces have these. Like `to`, they return a tensor that has the dtype already."""
    kernel(f"aten::_cast_{dtype.ir_name}", shape=same_shape_as(dtype))(lambda x, /: to(x, dtype.code))


for _dtype in DType:
    _declare_cast(_dtype)
