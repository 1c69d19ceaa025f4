"""How far apart two values are."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor, format_sizes
from inspector.ir.types import type_of
from inspector.ir.values import Object
from inspector.runtime.promotion import float_facts


class Error(NamedTuple):
    max_error: float
    """Infinite where the two cannot be subtracted, or disagree about an infinity or a NaN."""
    snr: float
    """The signal-to-noise ratio in decibels; infinite for equal values."""


EXACT = Error(0.0, math.inf)
UNLIKE = Error(math.inf, -math.inf)


def is_numeric(value: Any) -> bool:
    return isinstance(value, Tensor | int | float | complex)


def is_inexact(value: Any) -> bool:
    """Whether rounding can reach the value."""
    if isinstance(value, Tensor):
        return value.dtype.category >= 2 or value.dtype.is_quantized
    return isinstance(value, float | complex)


def numbers(value: Any) -> Array:
    """A tensor or number in double precision, dequantized."""
    array = value.to_numpy() if isinstance(value, Tensor) else np.asarray(value)
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def epsilon(value: Any) -> float:
    """The relative spacing of the value's numbers; 0 for integers."""
    if not is_inexact(value):
        return 0.0
    return spacing(value.dtype) if isinstance(value, Tensor) else math.ulp(1.0)


@cache
def spacing(dtype: DType) -> float:
    """The relative spacing of a type's numbers; 0 for integers. A quantized tensor stands for float32 ones."""
    if dtype.category < 2 and not dtype.is_quantized:
        return 0.0
    return float(float_facts(DType.FLOAT32 if dtype.is_quantized else dtype).eps)


def is_coarse(value: Any) -> bool:
    """Whether it has fewer digits than float32."""
    return epsilon(value) > 1e-6


def few_ulps(value: Any) -> float:
    """A relative error this small is rounding, with no need to look. Half precision has no digits to spare."""
    return epsilon(value) * (2 if is_coarse(value) else 16)


def shape(value: Any) -> tuple[int, ...]:
    return value.sizes if isinstance(value, Tensor) else ()


def describe(value: Any) -> str:
    """What must agree before two values are compared: `float32 1x10 on cpu`, `int`."""
    if isinstance(value, Tensor):
        return f"{value.dtype} {format_sizes(value.sizes)} on {value.device.resolved()}"
    return "an object" if isinstance(value, Object) else str(type_of(value))


def address_of(tensor: Tensor) -> tuple[object, ...]:
    """Equal for two tensors that are the same view of the same bytes."""
    start = tensor.storage.data.__array_interface__["data"][0]
    return start, tensor.offset, tensor.sizes, tensor.strides, tensor.dtype, tensor.device, tensor.quantizer


def identical(a: Any, b: Any) -> bool:
    """Equal in type and in every element, with NaN equal to NaN."""
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        if address_of(a) == address_of(b):
            return True
    elif a is b:
        return True
    if describe(a) != describe(b):
        return False
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(identical, a, b))
    if not isinstance(a, Tensor):
        return bool(isinstance(a, Object) or a == b or (a != a and b != b))
    return bool(np.array_equal(a.to_numpy(), b.to_numpy(), equal_nan=is_inexact(a)))


def array_of(value: Any) -> Array:
    """A tensor, number or array as an array of rank 1 or more: dequantized, and with half precision widened."""
    array = np.atleast_1d(value.to_numpy() if isinstance(value, Tensor) else value)
    return array.astype(np.float32) if array.dtype == np.float16 else array


def gaps(expected: Array, actual: Array) -> Array:
    """Element by element; 0 where both hold the same infinity or NaN, and infinite where only one does."""
    if expected.dtype.kind not in "fc" and actual.dtype.kind not in "fc":
        # Doubles cannot tell all 64-bit integers apart.
        return np.asarray(np.maximum(np.abs(actual.astype(np.float64) - expected), actual != expected))
    with np.errstate(all="ignore"):
        gap = np.asarray(actual - expected)
        gap = np.abs(gap, out=gap if gap.dtype.kind == "f" else None)
    if np.isfinite(gap.max(initial=0)):
        return np.asarray(gap)
    agree = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    return np.where(agree, 0, np.where(np.isnan(gap), np.inf, gap))


def sizes_of(array: Array) -> Array:
    """Absolute values, with 0 for an infinity or a NaN."""
    size = np.abs(array if array.dtype.kind in "fc" else array.astype(np.float64))
    return np.asarray(size if np.isfinite(size.max(initial=0)) else np.nan_to_num(size, nan=0.0, posinf=0.0))


def distance(expected: Any, actual: Any) -> Array:
    """The `gaps` between two values, in double precision."""
    convert = numbers if is_inexact(expected) or is_inexact(actual) else array_of
    return gaps(convert(expected), convert(actual)).reshape(shape(expected))


def magnitudes(value: Any) -> Array:
    return sizes_of(numbers(value))


def decibels(ratio: float) -> float:
    """Of a ratio of amplitudes."""
    return 20 * math.log10(ratio) if ratio > 0 else -math.inf


def largest_finite(array: Array) -> float:
    return float(array.max(initial=0, where=np.isfinite(array)))


def measure(expected: Any, actual: Any) -> Error:
    """The error of `actual`. Dtypes may differ, so a quantized value can be held against its float original."""
    if not isinstance(expected, Tensor) and identical(expected, actual):
        return EXACT
    if not is_numeric(expected) or not is_numeric(actual) or shape(expected) != shape(actual):
        return UNLIKE
    return measure_arrays(array_of(expected), array_of(actual))


def measure_arrays(expected: Array, actual: Array) -> Error:
    """A block at a time, which stays in the cache."""
    worst = signal = noise = 0.0
    for ours, theirs in np.nditer([expected, actual], ["external_loop", "buffered", "zerosize_ok"], buffersize=1 << 16):
        gap = gaps(ours, theirs)
        if (worst := max(worst, float(gap.max()))) == math.inf:
            return UNLIKE
        signal, noise = math.hypot(signal, _norm(sizes_of(ours))), math.hypot(noise, _norm(gap))
    return Error(worst, decibels(signal / noise)) if worst else EXACT


def error_of(gap: Array, size: Array) -> Error:
    worst = float(gap.max(initial=0))
    if worst in (0, math.inf):
        return UNLIKE if worst else EXACT
    return Error(worst, decibels(_norm(size) / _norm(gap)))


def _norm(sizes: Array) -> float:
    flat = sizes.ravel("K")
    with np.errstate(all="ignore"):
        if 1e-25 < (square := float(flat @ flat)) < math.inf:
            return math.sqrt(square)
        largest = float(flat.max(initial=0))
        return largest and largest * math.sqrt(np.square(flat.astype(np.float64) / largest).sum())


def snapshot(value: Any) -> Any:
    """The value as it is now, safe from later writes. Read-only bytes, such as weights, are not copied."""
    if isinstance(value, Tensor):
        if value.storage.data.flags.writeable:
            copy = Tensor.of(value.array.copy(order="K"), value.device)
            copy.dtype, copy.quantizer = value.dtype, value.quantizer
            return copy
        view = value.strided(value.sizes, value.strides)
        view.storage = value.storage.fork()
        return view
    if isinstance(value, dict):
        return {key: snapshot(item) for key, item in value.items()}
    return type(value)(map(snapshot, value)) if isinstance(value, list | tuple) else value
