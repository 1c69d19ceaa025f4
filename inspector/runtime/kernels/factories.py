"""New tensors from sizes, numbers and other tensors' shapes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.queries import item
from inspector.runtime.kernels.transfers import fill_in_place
from inspector.runtime.layouts import CONTIGUOUS, check_allocation, copy_strides, format_strides
from inspector.runtime.placement import Placement
from inspector.runtime.promotion import Operand, cast, chosen_type, floating, result_type, rounded_element
from inspector.runtime.shapes import asked_type, converted, given_sizes
from inspector.runtime.unknown import UNKNOWN


def of_sizes(size: Sequence[int], dtype: int | None, default: DType | None = DType.FLOAT32) -> TensorType:
    """The rule of a factory."""
    return TensorType(asked_type(dtype, default), None if size is UNKNOWN else given_sizes(size))


def _number_type(number: Any) -> DType | None:
    return None if number is UNKNOWN else DType.of_number(number)


@kernel("aten::empty", "aten::zeros", "aten::_efficientzerotensor", shape=of_sizes)
def zeros(size: Sequence[int], dtype: int | None, memory_format: int | None = None) -> Tensor:
    return Tensor.empty(size, chosen_type(dtype, DType.FLOAT32), format_strides(size, memory_format or CONTIGUOUS))


@kernel("aten::ones", shape=of_sizes)
def ones(size: Sequence[int], dtype: int | None) -> Tensor:
    return fill_in_place(zeros(size, dtype), 1)


@kernel("aten::full", shape=lambda size, fill_value, dtype: of_sizes(size, dtype, _number_type(fill_value)))
def full(size: Sequence[int], fill_value: complex, dtype: int | None) -> Tensor:
    return fill_in_place(Tensor.empty(size, chosen_type(dtype, DType.of_number(fill_value))), fill_value)


@kernel("aten::empty_strided", shape=of_sizes)
def empty_strided(size: Sequence[int], stride: Sequence[int], dtype: int | None) -> Tensor:
    if len(size) != len(stride) or min(stride, default=0) < 0:
        raise ValueError(f"the strides {list(stride)} do not suit the sizes {list(size)}")
    return Tensor.empty(size, chosen_type(dtype, DType.FLOAT32), stride)


@kernel("aten::empty_permuted", shape=of_sizes)
def empty_permuted(size: list[int], physical_layout: list[int], dtype: int | None) -> Tensor:
    if sorted(physical_layout) != list(range(len(size))):
        raise ValueError(f"{physical_layout} is no permutation of {len(size)} dimensions")
    strides = format_strides([size[dim] for dim in physical_layout], CONTIGUOUS)
    return empty_strided(size, [strides[physical_layout.index(dim)] for dim in range(len(size))], dtype)


@kernel("aten::empty_like", "aten::zeros_like", shape=converted, device=Placement.FIRST)
def zeros_like(x: Tensor, /, dtype: int | None = None, memory_format: int | None = None) -> Tensor:
    return _quantized_like(Tensor.empty(x.sizes, chosen_type(dtype, x.dtype), copy_strides(x, memory_format)), x)


def _quantized_like(result: Tensor, model: Tensor) -> Tensor:
    result.quantizer = model.quantizer if result.dtype.is_quantized else None
    return result


@kernel("aten::full_like", "aten::ones_like", shape=converted, device=Placement.FIRST)
def full_like(x: Tensor, /, dtype: int | None, memory_format: int | None, fill_value: complex = 1) -> Tensor:
    return fill_in_place(zeros_like(x, dtype, memory_format), fill_value)


def _new(x: TensorType, size: list[int], /, dtype: int | None) -> TensorType:
    return of_sizes(size, dtype, x.dtype)


@kernel("aten::new_empty", "aten::new_zeros", shape=_new, device=Placement.FIRST)
def new_zeros(x: Tensor, size: list[int], /, dtype: int | None) -> Tensor:
    return _quantized_like(Tensor.empty(size, chosen_type(dtype, x.dtype)), x)


@kernel("aten::new_full", "aten::new_ones", shape=_new, device=Placement.FIRST)
def new_full(x: Tensor, size: list[int], /, dtype: int | None, fill_value: complex = 1) -> Tensor:
    return fill_in_place(new_zeros(x, size, dtype), fill_value)


@kernel("aten::new_empty_strided", shape=_new, device=Placement.FIRST)
def new_strided(x: Tensor, size: list[int], stride: list[int], /, dtype: int | None) -> Tensor:
    return _quantized_like(empty_strided(size, stride, chosen_type(dtype, x.dtype).code), x)


@kernel("aten::scalar_tensor", shape=lambda dtype: of_sizes([], dtype))
def scalar_tensor(number: complex, /, dtype: int | None) -> Array:
    return rounded_element(number, chosen_type(dtype, DType.FLOAT32))


def _exact_type(number: complex) -> DType:
    return DType.from_numpy(np.asarray(number).dtype)


@kernel("prim::NumToTensor", shape=lambda number, /: TensorType(None if number is UNKNOWN else _exact_type(number), ()))
def number_to_tensor(number: complex, /) -> Array:
    """Unlike the other factories, this keeps a float's double precision."""
    return np.array(number)


def _literal(data: Any, /, dtype: int | None) -> TensorType:
    sizes = []
    while isinstance(data, list):
        sizes.append(len(data))
        data = data[0] if data else UNKNOWN
    # What is not known may be a list too.
    return TensorType(asked_type(dtype, _number_type(data)), None if data is UNKNOWN else tuple(sizes))


@kernel("aten::tensor", "aten::as_tensor", shape=_literal)
def tensor(data: Any, /, dtype: int | None) -> Array:
    array = np.array(data)
    if array.dtype.kind not in "bifc":
        raise ValueError("a tensor can only be made from numbers")
    return cast(array, chosen_type(dtype, DType.of_number(array.dtype.type(0).item())))


def _range_length(start: float, end: float, step: float) -> int:
    if not step or not math.isfinite(end - start) or (end - start) * step < 0:
        raise ValueError(f"steps of {step} do not lead from {start} to {end}")
    return int(-((start - end) // step)) if _all_ints(start, end, step) else math.ceil((end - start) / step)


def _all_ints(*numbers: float) -> bool:
    return all(isinstance(number, int) for number in numbers)


def _ranged(end: Any, dtype: int | None, start: Any = 0, step: Any = 1) -> TensorType:
    bounds = start, end, step
    default = DType.FLOAT32 if any(isinstance(bound, float) for bound in bounds) else DType.INT64
    if any(bound is UNKNOWN for bound in bounds):
        return of_sizes([UNKNOWN], dtype, default if default.is_floating else None)
    is_plain = dtype is None or _all_ints(*bounds)
    return of_sizes([_range_length(*bounds) if is_plain else UNKNOWN], dtype, default)


@kernel("aten::arange", shape=_ranged)
def arange(end: float, dtype: int | None, start: float = 0, step: float = 1) -> Array:
    chosen = chosen_type(dtype, DType.INT64 if _all_ints(start, end, step) else DType.FLOAT32)
    length = _range_length(start, end, step)
    if chosen.category == 1:
        start, step = int(start), int(step)
        length = _range_length(start, int(end), step) if chosen is DType.INT64 else length
    check_allocation([length], DType.INT64)
    return cast(np.arange(length) * step + start, chosen)


def _declare_spacing(name: str, finish: Callable[[Array, float], Array]) -> None:
    def rule(start: Any, end: Any, steps: int, dtype: int | None) -> TensorType:
        is_real = all(isinstance(bound, int | float) for bound in (start, end))
        return of_sizes([steps], dtype, DType.FLOAT32 if is_real else None)

    @kernel(name, shape=rule)
    def spaced(start: Operand, end: Operand, steps: int, dtype: int | None, base: float = 10.0) -> Array:
        start, end = item(start), item(end)
        chosen = chosen_type(dtype, floating(result_type(start, end)))
        start, end = (cast(np.asarray(bound), chosen).item() for bound in (start, end))
        check_allocation([steps], DType.FLOAT64)
        return cast(finish(np.linspace(start, end, steps), base), chosen)


_declare_spacing("aten::linspace", lambda points, base: points)
_declare_spacing("aten::logspace", lambda points, base: np.power(base, points))


@kernel("aten::eye", shape=lambda n, dtype, m=None: of_sizes([n, n if m is None else m], dtype))
def eye(n: int, dtype: int | None, m: int | None = None) -> Tensor:
    result = zeros([n, n if m is None else m], dtype)
    np.fill_diagonal(result.writable(), 1)
    return result


def _declare_triangle(name: str, indices: Callable[..., Any]) -> None:
    @kernel(name, shape=lambda dtype: of_sizes([2, UNKNOWN], dtype, DType.INT64))
    def triangle(row: int, col: int, offset: int, dtype: int | None) -> Array:
        check_allocation([2, row, col], DType.INT64)
        return cast(np.stack(indices(row, offset, col)), chosen_type(dtype, DType.INT64))


_declare_triangle("aten::tril_indices", np.tril_indices)
_declare_triangle("aten::triu_indices", np.triu_indices)


def _declare_window(name: str, formula: Callable[[Array, float, float], Array]) -> None:
    """`formula` takes the angles, which go once around the circle, and Hamming's two weights."""

    @kernel(f"aten::{name}_window", shape=lambda window_length, dtype: of_sizes([window_length], dtype))
    def window(
        window_length: int, dtype: int | None, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46
    ) -> Tensor:
        result = ones([window_length], dtype)
        if window_length > 1:
            angles = np.linspace(0, 2 * np.pi, window_length, endpoint=not periodic)
            result.writable()[...] = formula(angles, alpha, beta)
        return result


_declare_window("hann", lambda angles, *_: 0.5 - 0.5 * np.cos(angles))
_declare_window("hamming", lambda angles, alpha, beta: alpha - beta * np.cos(angles))
_declare_window("blackman", lambda angles, *_: 0.42 - 0.5 * np.cos(angles) + 0.08 * np.cos(2 * angles))
_declare_window("bartlett", lambda angles, *_: 1 - np.abs(angles / np.pi - 1))


@kernel("aten::kaiser_window", shape=lambda window_length, dtype: of_sizes([window_length], dtype))
def kaiser_window(window_length: int, dtype: int | None, periodic: bool = True, beta: float = 12.0) -> Tensor:
    result = ones([window_length], dtype)
    if window_length > 1:
        result.writable()[...] = np.kaiser(window_length + periodic, beta)[:window_length]
    return result


@kernel("aten::_dim_arange", shape=lambda: TensorType(DType.INT64, (None,)))
def arange_along(x: Tensor, dim: int, /) -> Array:
    return np.arange(x.sizes[dim])


@kernel("aten::_shape_as_tensor", shape=lambda x, /: TensorType(DType.INT64, (x.rank,)), device=Placement.CPU)
def shape_as_tensor(x: Tensor, /) -> Array:
    return np.array(x.sizes, np.int64)
