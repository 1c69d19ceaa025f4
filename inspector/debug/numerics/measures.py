"""How far apart two values are."""

import math
from typing import Any, NamedTuple

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor, format_sizes
from inspector.ir.types import type_of
from inspector.ir.values import Object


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
    if not isinstance(value, Tensor):
        return math.ulp(1.0)
    if value.dtype is DType.BFLOAT16:
        return 2.0**-7
    return float(np.finfo(np.float32 if value.dtype.is_quantized else value.dtype.numpy).eps)


def few_ulps(value: Any) -> float:
    """A relative error this small is rounding, with no need to look. Half precision has no digits to spare."""
    spacing = epsilon(value)
    return spacing * (16 if spacing < 1e-6 else 2)


def shape(value: Any) -> tuple[int, ...]:
    return value.sizes if isinstance(value, Tensor) else ()


def describe(value: Any) -> str:
    """What must agree before two values are compared: `float32 1x10 on cpu`, `int`."""
    if isinstance(value, Tensor):
        return f"{value.dtype} {format_sizes(value.sizes)} on {value.device.resolved()}"
    return "an object" if isinstance(value, Object) else str(type_of(value))


def identical(a: Any, b: Any) -> bool:
    """Equal in type and in every element, with NaN equal to NaN."""
    if describe(a) != describe(b):
        return False
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(identical, a, b))
    if not isinstance(a, Tensor):
        return bool(isinstance(a, Object) or a == b or (a != a and b != b))
    if a.quantizer is b.quantizer and a.array.__array_interface__ == b.array.__array_interface__:
        return True
    return bool(np.array_equal(a.to_numpy(), b.to_numpy(), equal_nan=is_inexact(a)))


def distance(expected: Any, actual: Any) -> Array:
    """Element by element; 0 where both hold the same infinity or NaN, and infinite where only one does."""
    want, got = numbers(expected), numbers(actual)
    with np.errstate(all="ignore"):
        gap = np.abs(got - want)
    if not is_inexact(expected) and not is_inexact(actual):
        # Doubles cannot tell all 64-bit integers apart.
        raw = [value.array if isinstance(value, Tensor) else value for value in (expected, actual)]
        return np.asarray(np.maximum(gap, raw[0] != raw[1]))
    if np.isfinite(gap).all():
        return np.asarray(gap)
    agree = (want == got) | (np.isnan(want) & np.isnan(got))
    return np.where(agree, 0.0, np.where(np.isnan(gap), np.inf, gap))


def magnitudes(value: Any) -> Array:
    """Absolute values, with 0 for an infinity or a NaN."""
    return np.asarray(np.nan_to_num(np.abs(numbers(value)), nan=0.0, posinf=0.0))


def largest_finite(array: Array) -> float:
    return float(array.max(initial=0, where=np.isfinite(array)))


def measure(expected: Any, actual: Any) -> Error:
    """The error of `actual`. Dtypes may differ, so a quantized value can be held against its float original."""
    if identical(expected, actual):
        return EXACT
    if not is_numeric(expected) or not is_numeric(actual) or shape(expected) != shape(actual):
        return UNLIKE
    gap = distance(expected, actual)
    worst = float(gap.max(initial=0))
    if worst in (0, math.inf):
        return UNLIKE if worst else EXACT
    with np.errstate(all="ignore"):
        ratio = np.square(magnitudes(expected) / worst).sum() / np.square(gap / worst).sum()
        return Error(worst, float(10 * np.log10(ratio)))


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
