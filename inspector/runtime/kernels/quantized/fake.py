"""Fake quantization: floats that have been through integers and back."""

from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime import layouts
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import finished, floats
from inspector.runtime.kernels.quantized import qparams
from inspector.runtime.kernels.quantized.conversion import Number, along, number
from inspector.runtime.kernels.quantized.rounding import inverse
from inspector.runtime.kernels.transfers import clone
from inspector.runtime.promotion import cast
from inspector.runtime.shapes import same_shape
from inspector.runtime.storing import store_out


def _fake(x: Tensor, scale: Any, zero_point: Any, low: int, high: int) -> tuple[Tensor, Tensor]:
    """The values after a round trip through integers, and the mask of those that were not clamped."""
    if low > high:
        raise ValueError(f"quant_min {low} must not be above quant_max {high}")
    steps = np.rint(floats(x) * inverse(scale)) + np.float32(zero_point)
    kept = np.fmin(np.fmax(steps, low), high)
    values = (kept - np.float32(zero_point)) * np.float32(scale)
    return layouts.like(cast(values, x.dtype), x), layouts.like(steps == kept, x)


def _with_mask(x: TensorType, /) -> tuple[TensorType, TensorType]:
    return same_shape(x), TensorType(DType.BOOL, x.sizes)


@kernel(
    "aten::fake_quantize_per_tensor_affine_cachemask",
    "aten::_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
    shape=_with_mask,
)
def fake_per_tensor(
    x: Tensor, /, scale: Number, zero_point: Number, quant_min: int, quant_max: int, fake_quant_enabled: Number = 1
) -> tuple[Tensor | Array, Tensor | Array]:
    if not int(number(fake_quant_enabled)):
        return x.array, np.ones(x.sizes, bool)
    return _fake(x, number(scale), number(zero_point), quant_min, quant_max)


@kernel("aten::fake_quantize_per_channel_affine_cachemask", shape=_with_mask)
def fake_per_channel(
    x: Tensor, scale: Tensor, zero_point: Tensor, axis: int, low: int, high: int, /
) -> tuple[Tensor, Tensor]:
    return _fake(x, along(scale.array, axis, x), along(zero_point.array, axis, x), low, high)


kernel("aten::fake_quantize_per_tensor_affine", shape=same_shape)(lambda *given: fake_per_tensor(*given)[0])
kernel("aten::fake_quantize_per_channel_affine", "quantized_decomposed::fake_quant_per_channel", shape=same_shape)(
    lambda *given: fake_per_channel(*given)[0]
)


@kernel("aten::_fused_moving_avg_obs_fq_helper", shape=_with_mask)
def observe_and_fake(
    x: Tensor,
    observer_on: Tensor,
    fake_quant_on: Tensor,
    /,
    running_min: Tensor,
    running_max: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    averaging_const: float,
    quant_min: int,
    quant_max: int,
    ch_axis: int,
    per_row_fake_quant: bool,
    symmetric_quant: bool,
) -> tuple[Tensor | Array, Tensor | Array]:
    """The layer of quantization-aware training. It moves its range towards that of `x`, and writes its parameters."""
    others = tuple(dim for dim in range(x.rank) if not per_row_fake_quant or dim != ch_axis)
    if number(observer_on):
        for running, seen in ((running_min, floats(x).min(others)), (running_max, floats(x).max(others))):
            before = running.array if running.numel else np.asarray(np.inf)
            moved = np.where(np.isinf(before), seen, before + np.float32(averaging_const) * (seen - before))
            store_out(running, finished(moved, running))
    if not number(fake_quant_on):
        return x.array, np.ones(x.sizes, bool)
    ranges = zip(running_min.array.ravel(), running_max.array.ravel(), strict=True)
    chosen = [qparams.for_range(*extremes, (quant_min, quant_max), symmetric_quant) for extremes in ranges]
    store_out(scale, finished(np.array([params.scale for params in chosen]), scale))
    store_out(zero_point, finished(np.array([params.zero_point for params in chosen]), zero_point))
    if per_row_fake_quant:
        return fake_per_channel(x, scale, zero_point, ch_axis, quant_min, quant_max)
    return fake_per_tensor(x, scale, zero_point, quant_min, quant_max)


kernel("aten::fused_moving_avg_obs_fake_quant", shape=same_shape)(lambda *given: observe_and_fake(*given)[0])


@kernel("aten::_fused_moving_avg_obs_fq_helper_functional")
def observe_copies(*arguments: Any) -> tuple[Tensor | Array, ...]:
    """The new range and parameters are results, and the old ones stay as they are."""
    state = list(map(clone, arguments[3:7]))
    return *observe_and_fake(*arguments[:3], *state, *arguments[7:]), *state
