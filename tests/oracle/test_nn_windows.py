"""Convolution and pooling against PyTorch."""

import pytest
import torch

from tests.oracle.layers import agree, randn

DIMS = pytest.mark.parametrize("dims", [1, 2, 3])
LAYOUTS = pytest.mark.parametrize("last", [False, True])
SPACE = (9, 8, 7)


@DIMS
@LAYOUTS
@pytest.mark.parametrize(("groups", "filters"), [(1, 6), (1, 2), (2, 6), (4, 4), (4, 8)])
@pytest.mark.parametrize(("size", "stride", "pad", "gap"), [(1, 1, 0, 1), (1, 2, 0, 1), (3, 2, 1, 1), (2, 1, 2, 3)])
def test_convolution(dims, last, groups, filters, size, stride, pad, gap):
    x, bias = randn(2, 4, *SPACE[:dims], last=last and dims > 1), randn(filters)
    weight = randn(filters, 4 // groups, *[size] * dims)
    stride, pad, gap = [stride] * dims, [pad] * dims, [gap] * dims
    strides = dims < 3 or not last  # In three dimensions, PyTorch's layout depends on the backend that it picks.
    agree(f"conv{dims}d", x, weight, bias, stride, pad, gap, groups, strides=strides)
    agree(f"conv{dims}d", x[0].contiguous(), weight, None, stride, pad, gap, groups)
    agree(f"conv{dims}d.padding", x, weight, None, [1], "same", gap, groups, strides=strides)
    weight, extra = randn(4, filters // groups, *[size] * dims), [stride[0] - 1] * dims
    agree("convolution", x, weight, bias, stride, pad, gap, True, extra, groups, strides=strides)
    name = f"conv_transpose{dims}d{'.input' * (dims > 1)}"
    agree(name, x[0].contiguous(), weight, bias, stride, pad, extra, groups, gap)


@LAYOUTS
@pytest.mark.parametrize("sizes", [(1, 64, 45, 41), (40, 64, 6, 5), (0, 64, 5, 5)])
@pytest.mark.parametrize("groups", [1, 64])
def test_convolution_in_several_blocks(last, sizes, groups):
    agree("conv2d", randn(*sizes, last=last), randn(64, 64 // groups, 3, 3), randn(64), [1, 1], [1, 1], groups=groups)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64, torch.int64])
def test_convolution_keeps_the_dtype(dtype):
    agree("conv2d", *(randn(*sizes, dtype=dtype) for sizes in [(1, 3, 5, 5), (2, 3, 3, 3), (2,)]))


@DIMS
@LAYOUTS
@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize(("size", "stride", "pad"), [(2, 0, 0), (3, 2, 1), (2, 3, 1), (1, 2, 0), (4, 3, 2)])
def test_pooling(dims, last, ceil_mode, size, stride, pad):
    x = randn(2, 3, *SPACE[:dims], last=last)
    settings = [size] * dims, [stride] * dims if stride else [], [pad] * dims
    for gap in (1, 2):
        agree(f"max_pool{dims}d", x, *settings, [gap] * dims, ceil_mode)
        agree(f"max_pool{dims}d_with_indices", x.round(), *settings, [gap] * dims, ceil_mode)
    for count_include_pad in (False, True):
        agree(f"avg_pool{dims}d", x, *settings, ceil_mode, count_include_pad)
    agree(f"avg_pool{dims}d", x[0].contiguous(), *settings, ceil_mode)


def test_max_pooling_of_nan_and_infinity():
    x = randn(1, 2, 6, 6)
    x[0, 0], x[0, 1, 2, 2:4] = -torch.inf, torch.nan
    agree("max_pool2d_with_indices", x, [3, 3], [2, 2], [1, 1])


@DIMS
@LAYOUTS
@pytest.mark.parametrize("size", [1, 3, 4, 11])
def test_adaptive_pooling(dims, last, size):
    x = randn(2, 3, *SPACE[:dims], last=last)
    agree(f"adaptive_avg_pool{dims}d", x, [size] * dims)
    agree(f"adaptive_max_pool{dims}d", x, [size] * dims)


def test_unpooling():
    values, indices = torch.nn.functional.max_pool2d(randn(2, 3, 6, 4), 2, return_indices=True)
    agree("max_unpool2d", values, indices, [6, 4])
