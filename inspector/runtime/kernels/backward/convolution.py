"""Gradients of convolution."""

import math
from collections.abc import Sequence
from typing import Any

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.backward.gradients import check_sizes, masked, masked_types
from inspector.runtime.kernels.nn.convolution import convolved_type
from inspector.runtime.kernels.nn.correlation import correlate_transposed, correlation
from inspector.runtime.kernels.nn.operands import finished, finished_as_2d, operand, zeros
from inspector.runtime.kernels.nn.windows import Ints, Window, last_axes, make_windows, patches
from inspector.runtime.layouts import suggested_format
from inspector.runtime.shapes import same_shape


def _of_weight(wide: Array, narrow: Array, windows: Sequence[Window], groups: int) -> Array:
    """The windows slide over `wide`, and `narrow` has one element for each of their places."""
    places, taps = math.prod(narrow.shape[2:]), [window.size for window in windows]
    filters, depth = narrow.shape[1] // groups, wide.shape[1] // groups
    seen = patches(wide, windows)[last_axes(*map(slice, narrow.shape[2:]))]
    total = zeros((groups, filters, depth * math.prod(taps)), wide)
    for columns, rows in zip(seen, narrow, strict=True):
        total += rows.reshape(groups, filters, places) @ columns.reshape(groups, total.shape[2], places).mT
    return total.reshape(groups * filters, depth, *taps)


def _shape(grad: TensorType, x: TensorType, weight: TensorType, /, output_mask: list[bool]) -> tuple[Any, ...]:
    return masked_types(output_mask, same_shape(x), same_shape(weight), TensorType(grad.dtype, (None,)))


@kernel("aten::convolution_backward", shape=_shape)
def convolution(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    /,
    bias_sizes: list[int] | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    output_mask: list[bool],
) -> tuple[Tensor | None, ...]:
    """Each of a convolution and its transpose is the other's gradient."""
    dims, extra = x.rank - 2, output_padding if transposed else None
    types = TensorType(x.dtype, x.sizes), TensorType(weight.dtype, weight.sizes)
    check_sizes(grad, convolved_type(*types, dims, stride, padding, dilation, groups, extra).sizes)  # type: ignore[arg-type]
    windows = make_windows(dims, weight.sizes[2:], stride, padding, dilation)
    layout = suggested_format(x) or suggested_format(weight)
    upstream, values, filters = operand(grad, x), operand(x), operand(weight, x)

    def finish(result: Array) -> Tensor:
        if dims == 1:
            return finished_as_2d(result, x.dtype, weight)
        return finished(result, x, layout)

    def of_input() -> Tensor:
        if not transposed:
            return finish(correlate_transposed(upstream, filters, windows, groups, x.sizes[2:]))
        correlate = correlation(upstream.shape, filters.shape, windows, groups, channels_last=False)
        return finish(correlate(upstream, filters)[last_axes(*map(slice, x.sizes[2:]))])

    wide, narrow = (upstream, values) if transposed else (values, upstream)
    return masked(
        output_mask,
        of_input,
        lambda: finish(_of_weight(wide, narrow, windows, groups)),
        lambda: finished(upstream.sum((0, *range(2, x.rank)), float), x),
    )
