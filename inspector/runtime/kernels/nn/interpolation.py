"""Resizing images and volumes, one axis at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn import resampling
from inspector.runtime.kernels.nn.adaptive_pooling import adaptive_average
from inspector.runtime.kernels.nn.operands import check_rank, floats, rearranged
from inspector.runtime.kernels.nn.resampling import Resize, Taps
from inspector.runtime.kernels.nn.rules import respaced, setting, size_at
from inspector.runtime.kernels.nn.windows import Ints, per_axis
from inspector.runtime.layouts import check_allocation, suggested_format

Factors = float | Sequence[float | None] | None
Method = Callable[[Tensor, Sequence[Resize]], Tensor]


def _nearest(offset: float) -> Method:
    def method(x: Tensor, resizes: Sequence[Resize]) -> Tensor:
        values = x.array
        for axis, resize in enumerate(resizes, 2):
            # In images and volumes, PyTorch ignores the factor of an axis that keeps or doubles its length.
            if not offset and x.rank > 3 and resize.target in (resize.length, 2 * resize.length):
                resize = replace(resize, factor=None)
            values = values.take(resize.inside(resize.positions(offset)), axis)
        return rearranged(values, x, suggested_format(x))

    return method


def _blend(values: Array, axis: int, resize: Resize, taps: Taps) -> Array:
    along = (-1, *[1] * (values.ndim - axis - 1))
    terms = (values.take(resize.inside(indices), axis) * weights.reshape(along) for indices, weights in taps)
    total: Array = next(terms)
    for term in terms:
        total += term
    return total


def _blend_pixels(values: Array, axis: int, resize: Resize, taps: Taps) -> Array:
    """PyTorch resizes uint8 with 16-bit fixed-point weights, and rounds after each axis."""
    largest = max(weights.max() for _, weights in taps)
    unit = max(2**bits for bits in range(23) if largest * 2**bits + 0.5 < 2**15)
    fixed = [(indices, np.trunc(weights * unit + np.copysign(0.5, weights))) for indices, weights in taps]
    return np.asarray(np.floor(_blend(values, axis, resize, fixed) / unit + 0.5).clip(0, 255))


def _blended(choose: Callable[[Resize], Taps | None]) -> Method:
    def method(x: Tensor, resizes: Sequence[Resize]) -> Tensor:
        # The weights add up to 1, so quantized integers can be blended as they are.
        pixels = x.dtype is DType.UINT8
        values = x.array.astype(np.float32) if pixels or x.quantizer else floats(x)
        for axis, resize in reversed(list(enumerate(resizes, 2))):
            if taps := choose(replace(resize, real=np.float64) if pixels else resize):
                values = (_blend_pixels if pixels else _blend)(values, axis, resize, taps)
        if x.quantizer:
            limits = np.iinfo(x.dtype.numpy)
            values = np.rint(values).clip(limits.min, limits.max)
        return rearranged(values.astype(x.dtype.numpy, copy=False), x, suggested_format(x))

    return method


_NEAREST, _NEAREST_EXACT = _nearest(0), _nearest(0.5)
_LINEAR, _CUBIC = _blended(resampling.linear), _blended(resampling.cubic)

METHODS: dict[tuple[str, bool], tuple[Method, dict[int, str]]] = {
    ("nearest", False): (_NEAREST, {dims: f"upsample_nearest{dims}d" for dims in (1, 2, 3)}),
    ("nearest-exact", False): (_NEAREST_EXACT, {dims: f"_upsample_nearest_exact{dims}d" for dims in (1, 2, 3)}),
    ("linear", False): (_LINEAR, {1: "upsample_linear1d"}),
    ("bilinear", False): (_LINEAR, {2: "upsample_bilinear2d"}),
    ("trilinear", False): (_LINEAR, {3: "upsample_trilinear3d"}),
    ("bicubic", False): (_CUBIC, {2: "upsample_bicubic2d"}),
    ("bilinear", True): (_blended(resampling.smooth_linear), {2: "_upsample_bilinear2d_aa"}),
    ("bicubic", True): (_blended(resampling.smooth_cubic), {2: "_upsample_bicubic2d_aa"}),
    ("lanczos", True): (_blended(resampling.smooth_lanczos), {2: "_upsample_lanczos2d_aa"}),
}
"""By mode and antialiasing: the method, and its operator for each number of spatial axes."""


def plan(x: Tensor, size: Ints | None, factors: Factors, align_corners: bool | None) -> list[Resize]:
    lengths = x.sizes[2:]
    each = factors if isinstance(factors, Sequence) else [factors] * len(lengths)
    if len(each) != len(lengths):
        raise ValueError(f"{len(each)} scale factors do not suit an input of sizes {list(x.sizes)}")
    if size is None:
        size = [math.floor(length * (factor or 0)) for length, factor in zip(lengths, each, strict=True)]
    targets = per_axis("the size", size, len(lengths))
    if min(*lengths, *targets) < 1:
        raise ValueError(f"the sizes must be positive, but {list(lengths)} is to become {list(targets)}")
    check_allocation((*x.sizes[:2], *targets), x.dtype)
    real = np.float64 if x.dtype is DType.FLOAT64 else np.float32
    return [Resize(*axis, bool(align_corners), real) for axis in zip(lengths, targets, each, strict=True)]


def _check_one_of(size: object, factors: object) -> None:
    if (size is None) == (factors is None):
        raise ValueError("give either the size or the scale factor")


def _resized_type(x: TensorType, dims: int, size: Ints | None, factors: Any) -> TensorType:
    _check_one_of(size, factors)

    def length(axis: int) -> int:
        if size is not None:
            return setting(size, axis)
        return math.floor(size_at(x, axis) * (factors if isinstance(factors, int | float) else setting(factors, axis)))

    return respaced(TensorType(x.dtype, x.sizes or (None,) * (dims + 2)), dims, length)


def _declare(name: str, dims: int, method: Method) -> None:
    def shape(x: TensorType, /, output_size: Ints | None, scale_factors: Factors = None) -> TensorType:
        return _resized_type(x, dims, output_size, scale_factors)

    @kernel(f"aten::{name}", shape=shape)
    def upsample(
        x: Tensor,
        /,
        output_size: Ints | None,
        align_corners: bool = False,
        scale_factors: Factors = None,
        scales: float | None = None,
        scales_d: float | None = None,
        scales_h: float | None = None,
        scales_w: float | None = None,
    ) -> Tensor:
        check_rank(x, dims + 2)
        _check_one_of(output_size, scale_factors)
        factors = scale_factors or [scales_d, scales_h, scales_w or scales][-dims:]
        return method(x, plan(x, output_size, factors, align_corners))


for _method, _names in METHODS.values():
    for _dims, _name in _names.items():
        _declare(_name, _dims, _method)


def _interpolate_shape(x: TensorType, /, size: Ints | None, scale_factor: Factors) -> TensorType:
    return TensorType(x.dtype) if x.rank is None else _resized_type(x, x.rank - 2, size, scale_factor)


@kernel("aten::__interpolate", "aten::__upsample", "aten::__upsample_nearest", shape=_interpolate_shape)
def interpolate(
    x: Tensor,
    /,
    size: Ints | None,
    scale_factor: Factors,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """`torch.nn.functional.interpolate`."""
    check_rank(x, 3, 4, 5)
    _check_one_of(size, scale_factor)
    if align_corners is not None and mode in ("nearest", "nearest-exact", "area"):
        raise ValueError(f"align_corners cannot be set with the mode {mode!r}")
    resizes = plan(x, size, scale_factor, align_corners)
    if mode == "area":
        return adaptive_average(x, x.rank - 2, [resize.target for resize in resizes])
    method, names = METHODS.get((mode, antialias), (None, {}))
    if method is None or x.rank - 2 not in names:
        raise ValueError(f"the mode {mode!r}{' with antialiasing' * antialias} does not take an input of rank {x.rank}")
    return method(x, [replace(resize, factor=None) for resize in resizes] if recompute_scale_factor else resizes)


@kernel("aten::__upsample_bilinear", shape=_interpolate_shape)
def upsample_bilinear(x: Tensor, /, size: Ints | None, scale_factor: Factors) -> Tensor:
    return interpolate(x, size, scale_factor, "bilinear", align_corners=True)
