"""Convolution and pooling against their definitions, written as plain loops."""

import numpy as np
import pytest

from inspector.errors import CannotRunError
from inspector.ir.dtypes import DType
from inspector.ir.types import TensorType
from inspector.runtime.kernels.nn import correlation
from inspector.runtime.unknown import UNKNOWN
from tests.runtime.nn.calling import call, channels_last, normal, predict


def by_definition(x, weight, stride, pad, groups):
    x, size = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)]), weight.shape[2]
    height, width = ((n - size) // stride + 1 for n in x.shape[2:])
    result = np.zeros((len(x), len(weight), height, width))
    for out, i, j in np.ndindex(len(weight), size, size):
        first = out // (len(weight) // groups) * weight.shape[1]
        seen = x[:, first : first + weight.shape[1], i::stride, j::stride][..., :height, :width]
        result[:, out] += np.einsum("nchw,c->nhw", seen, weight[out, :, i, j])
    return result


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("side", [7, 90])
@pytest.mark.parametrize(
    ("groups", "size", "stride"), [(1, 1, 1), (2, 1, 1), (1, 3, 1), (2, 3, 2), (4, 3, 1), (4, 5, 2)]
)
def test_each_path_computes_the_definition_and_keeps_the_layout(last, side, groups, size, stride):
    x, weight, bias = normal(2, 4, side, side + 1), normal(4, 4 // groups, size, size), normal(4)
    result = call("conv2d", channels_last(x) if last else x, weight, bias, [stride], [size // 2], [1], groups)
    expected = by_definition(x, weight, stride, size // 2, groups) + bias[:, None, None]
    np.testing.assert_allclose(result.array, expected, atol=1e-4)
    assert (result.strides[1] == 1) == last


@pytest.mark.parametrize(("size", "pad"), [(3, 0), (3, 1), (2, 3), (7, 4), (5, 2), (9, 4)])
def test_few_filters_over_many_channels(size, pad):
    x, weight = normal(2, 6, 3, 4), normal(2, 6, size, size)
    result = call("conv2d", x, weight, None, [1], [pad])
    np.testing.assert_allclose(result.array, by_definition(x, weight, 1, pad, 1), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(
    ("sizes", "window", "stride", "pad", "dilation"),
    [
        ((30, 41), (3, 5), [1, 3], [0, 2], [2, 1]),
        ((30, 41), (4, 1), [2, 2], [3, 0], [1, 1]),
        ((30, 41), (1, 3), [1, 4], [0, 1], [1, 5]),
        ((6, 9, 11), (3, 2, 3), [1, 1, 2], [1, 1, 1], [1, 2, 1]),
    ],
)
def test_a_depthwise_convolution_is_one_convolution_a_channel(monkeypatch, dtype, sizes, window, stride, pad, dilation):
    monkeypatch.setattr(correlation, "_BLOCK_ELEMENTS", 20_000)
    x, weight = ((normal(*shape) * 9).round().astype(dtype) for shape in ((2, 5, *sizes), (5, 1, *window)))
    name, settings = f"conv{len(sizes)}d", (None, stride, pad, dilation)
    expected = [call(name, x[:, [c]].copy(), weight[[c]], *settings).array for c in range(5)]
    assert np.array_equal(call(name, x, weight, *settings, 5).array, np.concatenate(expected, 1))


@pytest.mark.parametrize(("groups", "weight"), [(1, (2, 4, 3, 3)), (4, (4, 1, 3, 3))])
def test_a_nan_at_the_edge_does_not_wrap_around(groups, weight):
    x, weight = normal(1, 4, 12, 12), normal(*weight)
    x[0, 1, 0, -1] = x[0, 2, -1, 0] = np.nan
    result = call("conv2d", x, weight, None, [1], [1], [1], groups)
    np.testing.assert_allclose(result.array, by_definition(x, weight, 1, 1, groups), atol=1e-4)


def test_transposed_convolution_is_the_adjoint():
    x, weight, y = normal(1, 4, 7, 7), normal(6, 2, 3, 3), normal(1, 6, 4, 4)
    forward = call("conv2d", x, weight, None, [2], [1], groups=2).array
    backward = call("conv_transpose2d.input", y, weight, None, [2], [1], groups=2).array
    assert (forward * y).sum() == pytest.approx((backward * x).sum(), rel=1e-4)


def test_same_padding_puts_the_odd_element_after():
    x, weight = np.array([[1, 2, 3]], np.float32), np.array([[[1, 10]]], np.float32)
    assert call("conv1d.padding", x, weight, padding="same").array.tolist() == [[21, 32, 3]]


@pytest.mark.parametrize(
    ("x", "bias", "message"),
    [
        (normal(1, 4, 5, 5), None, "needs 3 input channels, but got 4"),
        (normal(5, 5), None, "rank 3 or 4"),
        (normal(1, 3, 2, 5), None, "does not fit"),
        (normal(1, 3, 5, 5), normal(3), r"bias must have sizes \[2\]"),
        (normal(1, 3, 5, 5).astype(np.float64), None, "float64 and float32"),
    ],
)
def test_wrong_arguments_are_named(x, bias, message):
    with pytest.raises(ValueError, match=message):
        call("conv2d", x, normal(2, 3, 3, 3), bias)


def test_an_enormous_padding_is_refused_before_it_is_allocated():
    with pytest.raises(CannotRunError, match="over the limit"):
        call("conv2d", normal(1, 1, 3, 3), normal(1, 1, 3, 3), None, [1], [10**6])


def test_only_the_batched_spelling_takes_its_rank_from_the_weight():
    weight = TensorType(DType.FLOAT16, (8, 3, 3, 3))
    assert predict("conv2d", TensorType(), weight) == TensorType(DType.FLOAT16)
    settings = None, [1], [0], [1], False, [0], 1
    assert predict("convolution", TensorType(), weight, *settings) == TensorType(DType.FLOAT16, (None, 8, None, None))
    assert predict("conv2d", TensorType(None, (3, 9, 9)), weight, None, [2, UNKNOWN]).sizes == (8, 4, None)


def test_ceil_mode_adds_a_partial_window_whose_overhang_is_not_counted():
    x = np.array([[1, 5, 2, 4, 9]], np.float32)
    values, indices = call("max_pool1d_with_indices", x, [2], ceil_mode=True)
    assert (values.array.tolist(), indices.array.tolist()) == ([[5, 4, 9]], [[1, 3, 4]])
    assert call("avg_pool1d", x, [2], ceil_mode=True).array.tolist() == [[3, 3, 9]]
    assert call("avg_pool1d", x, [2], [2], [1]).array.tolist() == [[0.5, 3.5, 6.5]]
    assert call("avg_pool1d", x, [2], [2], [1], count_include_pad=False).array.tolist() == [[1, 3.5, 6.5]]


def test_adaptive_bins_overlap_when_the_sizes_do_not_divide():
    x = np.array([[3, 6, 9, 0, 3]], np.float32)
    assert call("adaptive_avg_pool1d", x, [2]).array.tolist() == [[6, 4]]
    assert call("adaptive_max_pool1d", x, [2])[1].array.tolist() == [[2, 2]]
