"""Convolutions in one to three dimensions: plain and transposed, grouped and dilated."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.correlation import Correlation, Shape, correlate_transposed, correlation
from inspector.runtime.kernels.nn.operands import (
    along_channels,
    batched,
    check_rank,
    finished,
    finished_as_2d,
    operand,
    unbatched,
)
from inspector.runtime.kernels.nn.rules import decided, setting, size_at, spatial_sizes
from inspector.runtime.kernels.nn.windows import Ints, Window, frozen, make_windows, per_axis
from inspector.runtime.layouts import CONTIGUOUS, suggested_format
from inspector.runtime.placement import LAYER
from inspector.runtime.unknown import Undecided


def convolve(
    x: Array,
    weight: Array,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    groups: int,
    output_padding: Ints | None,
    channels_last: bool,
) -> Array:
    """Check the arguments and convolve a batch, without bias. Only a transposed one has an `output_padding`."""
    stride, padding, dilation = (
        frozen(stride),
        padding if isinstance(padding, str) else frozen(padding),
        frozen(dilation),
    )
    if output_padding is None:
        return _checked_correlation(x.shape, weight.shape, stride, padding, dilation, groups, channels_last)(x, weight)
    _check_sizes(x.shape, weight.shape, groups, transposed=True)
    windows = _windows(weight.shape[2:], stride, padding, dilation)
    sizes = []
    for window, length, extra in zip(
        windows, x.shape[2:], per_axis("output padding", output_padding, len(windows)), strict=True
    ):
        if not 0 <= extra < max(window.stride, window.dilation):
            raise ValueError(f"the output padding {extra} must be smaller than the stride or the dilation")
        sizes.append(window.reach(length) - window.before - window.after + extra)
    if min(sizes) < 1:
        raise ValueError(f"the padding leaves an output of {sizes}, which is too small")
    return correlate_transposed(x, weight, windows, groups, sizes)


@lru_cache(maxsize=1024)
def _checked_correlation(
    x: Shape, weight: Shape, stride: Ints, padding: Ints | str, dilation: Ints, groups: int, channels_last: bool
) -> Correlation:
    _check_sizes(x, weight, groups, transposed=False)
    return correlation(x, weight, _windows(weight[2:], stride, padding, dilation), groups, channels_last)


def _check_sizes(x: Sequence[int], weight: Sequence[int], groups: int, transposed: bool) -> None:
    if len(x) != len(weight) or len(weight) not in (3, 4, 5):
        raise ValueError(f"a weight of sizes {list(weight)} cannot convolve an input of sizes {list(x)}")
    if groups < 1 or weight[0] < groups or weight[0] % groups:
        raise ValueError(f"a weight of sizes {list(weight)} cannot be cut into {groups} groups")
    channels = weight[0] if transposed else weight[1] * groups
    if x[1] != channels:
        raise ValueError(
            f"with groups={groups}, a weight of sizes {list(weight)} needs {channels} input channels, but got {x[1]}"
        )


def _windows(kernel_size: Sequence[int], stride: Ints, padding: Ints | str, dilation: Ints) -> list[Window]:
    windows = make_windows(len(kernel_size), kernel_size, stride, 0 if isinstance(padding, str) else padding, dilation)
    if not isinstance(padding, str) or padding == "valid":
        return windows
    if padding != "same":
        raise ValueError(f"the padding must be 'valid' or 'same', not {padding!r}")
    if any(window.stride != 1 for window in windows):
        raise ValueError("padding='same' needs a stride of 1")
    return [replace(window, before=(window.span - 1) // 2, after=window.span // 2) for window in windows]


def convolved_type(
    x: TensorType,
    weight: TensorType,
    dims: int,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    groups: int,
    output_padding: Ints | None,
) -> TensorType:
    """The rank is that of `x`, which may lack the batch axis."""

    def length(axis: int) -> int:
        if padding == "same":
            return size_at(x, axis)
        pad = 0 if isinstance(padding, str) else setting(padding, axis)
        window = Window(size_at(weight, axis), setting(stride, axis), pad, pad, setting(dilation, axis))
        if output_padding is None:
            return window.count(size_at(x, axis))
        return window.reach(size_at(x, axis)) - 2 * pad + setting(output_padding, axis)

    if x.sizes is None:
        return TensorType(weight.dtype or x.dtype)
    channels = decided(lambda: size_at(weight, 0) if output_padding is None else size_at(weight, 1) * groups)
    return TensorType(weight.dtype or x.dtype, (*x.sizes[: -dims - 1], channels, *spatial_sizes(dims, length)))


def convolution_shape(
    x: TensorType,
    weight: TensorType,
    /,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    groups: int,
    transposed: bool = False,
    output_padding: Ints = 0,
) -> TensorType:
    rank = weight.rank or x.rank
    if rank is None:
        return TensorType(weight.dtype or x.dtype)
    x = TensorType(x.dtype, x.sizes or (None,) * rank)
    try:
        extra = output_padding if transposed else None
    except Undecided:
        return TensorType(weight.dtype or x.dtype, (None,) * rank)
    return convolved_type(x, weight, rank - 2, stride, padding, dilation, groups, extra)


@kernel("aten::convolution", "aten::_convolution", "aten::_convolution_mode", shape=convolution_shape, device=LAYER)
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    /,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    groups: int,
    transposed: bool = False,
    output_padding: Ints = 0,
) -> Tensor:
    layout = suggested_format(x) or suggested_format(weight)
    extra = output_padding if transposed else None
    result = convolve(operand(x), operand(weight, x), stride, padding, dilation, groups, extra, layout != CONTIGUOUS)
    if bias is not None:
        if bias.sizes != result.shape[1:2]:
            raise ValueError(f"the bias must have sizes [{result.shape[1]}], but has {list(bias.sizes)}")
        result += along_channels(operand(bias, x), x.rank)
    if x.rank == 3:
        return finished_as_2d(result, x.dtype, weight)
    return finished(result, x, CONTIGUOUS if transposed and x.rank == 5 else layout)


def _declare(dims: int) -> None:
    """`conv2d` and its kin, which also take a single sample without a batch axis."""

    def shape(
        x: TensorType,
        weight: TensorType,
        /,
        stride: Ints,
        padding: Ints | str,
        dilation: Ints,
        groups: int,
        output_padding: Ints | None = None,
    ) -> TensorType:
        return convolved_type(x, weight, dims, stride, padding, dilation, groups, output_padding)

    @kernel(f"aten::conv{dims}d", f"aten::conv_transpose{dims}d", shape=shape, device=LAYER)
    def conv(
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        /,
        stride: Ints,
        padding: Ints | str,
        dilation: Ints,
        groups: int,
        output_padding: Ints | None = None,
    ) -> Tensor:
        check_rank(x, dims + 1, dims + 2)
        batch = x if x.rank == dims + 2 else batched(x)
        transposed = output_padding is not None
        result = convolution(batch, weight, bias, stride, padding, dilation, groups, transposed, output_padding or 0)
        return result if batch is x else unbatched(result)


for _dims in (1, 2, 3):
    _declare(_dims)
