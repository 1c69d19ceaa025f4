"""Choosing a scale and a zero point for a range of values, as PyTorch's observers and dynamic kernels do."""

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, PerTensor
from inspector.runtime.kernels.quantized.rounding import bounds

_EPSILON = np.finfo(np.float32).eps
_SMALLEST_DYNAMIC_SCALE = np.float32(6.1e-5)


def integer_range(dtype: DType, reduce_range: bool = False) -> tuple[int, int]:
    """`reduce_range` gives up one bit, so that fbgemm's 16-bit sums of pairs cannot saturate."""
    low, high = bounds(dtype)
    return (low // 2, high // 2) if reduce_range else (low, high)


def min_max_per_tensor(
    low: float, high: float, dtype: DType, symmetric: bool = False, reduce_range: bool = False
) -> PerTensor:
    """What `MinMaxObserver` chooses after seeing these extremes. If it saw nothing, `low` is above `high`."""
    if low > high:
        return PerTensor(1.0, 0)
    scale, zero_point = min_max(np.asarray(low), np.asarray(high), integer_range(dtype, reduce_range), symmetric)
    return PerTensor(float(scale), (sum(bounds(dtype)) + 1) // 2 if symmetric else int(zero_point))


def min_max(
    low: Array, high: Array, integers: tuple[int, int], symmetric: bool, eps: float = float(_EPSILON)
) -> tuple[Array, Array]:
    """The observers' float32 arithmetic. The range is widened to hold 0, which must have an exact integer."""
    (least, most), low, high = integers, np.minimum(low, 0).astype(np.float32), np.maximum(high, 0).astype(np.float32)
    width = np.maximum(-low, high) / ((most - least) / 2) if symmetric else (high - low) / (most - least)
    scale = np.maximum(width, eps)
    zero_point = np.zeros_like(scale) if symmetric else np.clip(least - np.rint(low / scale), least, most)
    return scale.astype(np.float64), zero_point.astype(np.int64)


def dynamic(x: Array, dtype: DType = DType.QUINT8, reduce_range: bool = False) -> PerTensor:
    """What a dynamic kernel chooses for its input."""
    return for_range(x.min(initial=0), x.max(initial=0), integer_range(dtype, reduce_range))


def for_range(low: np.floating, high: np.floating, integers: tuple[int, int], symmetric: bool = False) -> PerTensor:
    """fbgemm's arithmetic, mostly float64. `symmetric` centres the zero point if the range holds both signs."""
    if np.isnan(low):
        raise ValueError("a tensor that holds NaN has no range to quantize")
    (least, most), low, high = integers, np.minimum(low, 0), np.maximum(high, 0)
    steps = most - least
    if symmetric := symmetric and bool(low < 0 < high):
        down, up = -(steps // 2 + 1), steps // 2
        unit = float(max(low / down, high / up))
        low, high = np.float32(unit * down), np.float32(unit * up)
    scale = (float(high) - float(low)) / steps
    with np.errstate(all="ignore"):
        if np.isinf(1 / np.float32(scale)):
            scale = 0.1
    if scale < float(_SMALLEST_DYNAMIC_SCALE):
        if low == 0:
            high = _SMALLEST_DYNAMIC_SCALE * steps
        elif high == 0:
            low = -_SMALLEST_DYNAMIC_SCALE * steps
        else:
            stretch = _SMALLEST_DYNAMIC_SCALE / np.float32(scale)
            low, high = low * stretch, high * stretch
        scale = float(_SMALLEST_DYNAMIC_SCALE)
    if symmetric:
        return PerTensor(scale, round((least + most) / 2))
    # Either end of the range gives the zero point; the one with the smaller terms has the smaller error.
    below, above = float(low) / scale, float(high) / scale
    zero_point = least - below if abs(least) - abs(below) < abs(most) - abs(above) else most - above
    return PerTensor(scale, round(max(least, min(zero_point, most))))
