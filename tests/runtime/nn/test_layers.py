"""Norms, dropout, attention, recurrent layers and resizing, on cases that can be checked by hand."""

import numpy as np
import pytest

from inspector.errors import CannotRunError
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.runtime.context import Context
from tests.runtime.nn.calling import call, normal


def floats(*values):
    return np.array(values, np.float32)


def test_batch_norm_writes_its_statistics_only_in_training():
    x, mean, variance = floats([1], [3]), Tensor.of(floats(0)), Tensor.of(floats(4))
    assert call("batch_norm", x, None, floats(1), mean, variance, False, 0.5, 0.0, False).array.tolist() == [
        [1.5],
        [2.5],
    ]
    assert (mean.array[0], variance.array[0]) == (0, 4)
    assert call("batch_norm", x, None, None, mean, variance, True, 0.5, 0.0, False).array.tolist() == [[-1], [1]]
    assert (mean.array[0], variance.array[0]) == (1, 3)


def test_functional_batch_norm_returns_the_new_statistics_and_keeps_the_old():
    mean, variance = Tensor.of(floats(0)), Tensor.of(floats(4))
    results = call("_native_batch_norm_legit_functional", floats([1], [3]), None, None, mean, variance, True, 0.5, 0.0)
    assert [each.array[0] for each in (mean, variance, *results[3:])] == [0, 4, 1, 3]


@pytest.mark.parametrize("channels", [1, 4])
def test_batch_norm_never_broadcasts_over_channels(channels):
    with pytest.raises(ValueError, match="running_mean should contain 3 elements"):
        call("batch_norm", normal(2, 3, 4), None, None, normal(channels), normal(channels), False, 0.1, 1e-5, False)


def test_half_is_summed_in_float32():
    ones = np.ones((1, 4098), np.float16)
    result = call("linear", ones, ones, np.array([-4000], np.float16))
    assert (result.dtype, result.array.item()) == (DType.FLOAT16, 98)


def test_layer_norm_is_accurate_far_from_zero():
    np.testing.assert_allclose(call("layer_norm", floats(9999, 10001), [2]).array, [-1, 1], atol=1e-4)


@pytest.mark.parametrize("name", ["dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout", "dropout_"])
def test_dropout_outside_training_returns_its_input_itself(name):
    x = Tensor.of(normal(2, 3))
    assert call(name, x, 0.5, False) is x


def test_dropout_in_training_is_seeded_and_keeps_the_mean():
    first, again, other = (
        call("dropout", np.ones(4000, np.float32), 0.75, True, context=Context(seed=s)) for s in (1, 1, 2)
    )
    assert set(first.array) == {0, 4}
    assert first.array.mean() == pytest.approx(1, abs=0.1)
    assert np.array_equal(first.array, again.array)
    assert not np.array_equal(first.array, other.array)


def test_attention_averages_what_the_mask_allows():
    zeros, values = np.zeros((3, 1), np.float32), floats([2], [4], [9])
    causal = call("scaled_dot_product_attention", zeros, zeros, values, is_causal=True)
    np.testing.assert_allclose(causal.array, [[2], [3], [5]], rtol=1e-6)
    mask = np.array([[0, 1, 1], [0, 0, 0], [1, 0, 0]], bool)
    assert call("scaled_dot_product_attention", zeros, zeros, values, mask).array.tolist() == [[6.5], [0], [2]]


def test_a_packed_sequence_runs_backwards_from_its_own_end():
    """With weights of 1 and relu, the state is a running sum."""
    data, batch_sizes = call("_pack_padded_sequence", floats([[1], [10]], [[2], [-1]]), np.array([2, 1]), False)
    settings = np.zeros((2, 2, 1), np.float32), [floats([1])] * 4, False, 1, 0.0, False, True
    output, last = call("rnn_relu.data", data, batch_sizes, *settings)
    padded, lengths = call("_pad_packed_sequence", output, batch_sizes, True, 0.0, 0)
    assert padded.array.tolist() == [[[1, 3], [3, 2]], [[10, 10], [0, 0]]]
    assert (last.array.ravel().tolist(), lengths.array.tolist()) == ([3, 10, 3, 10], [2, 1])


@pytest.mark.parametrize("index", [-1, 3])
def test_embedding_refuses_an_index_outside_the_table(index):
    with pytest.raises(IndexError, match=f"index {index} is out of range for a table of 3 rows"):
        call("embedding", normal(3, 2), np.array([0, index]))


@pytest.mark.parametrize(
    ("mode", "corners", "expected"),
    [("nearest", None, [0, 0, 12, 12]), ("linear", False, [0, 3, 9, 12]), ("linear", True, [0, 4, 8, 12])],
)
def test_interpolation(mode, corners, expected):
    np.testing.assert_allclose(call("__interpolate", floats([[0, 12]]), None, 2.0, mode, corners).array[0, 0], expected)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("reflect", [3, 2, 1, 2, 3, 2]), ("replicate", [1, 1, 1, 2, 3, 3]), ("circular", [2, 3, 1, 2, 3, 1])],
)
def test_padding(mode, expected):
    assert call("pad", floats([1, 2, 3]), [2, 1], mode).array.tolist() == [expected]


def test_einsum_that_only_permutes_returns_a_view():
    x = Tensor.of(normal(2, 3))
    result = call("einsum", "ij->ji", [x])
    assert result.storage is x.storage
    assert np.array_equal(result.array, x.array.T)


def test_a_float_layer_does_not_compute_on_quantized_integers():
    with pytest.raises(CannotRunError, match="no kernel for quantized tensors"):
        call("silu", call("quantize_per_tensor", normal(3), 0.1, 0, DType.QINT8.code))


@pytest.mark.parametrize("rows", [(1,), (3,), (2, 5), (65,)])
def test_a_large_linear_layer_gives_a_contiguous_result_for_any_number_of_rows(rows):
    x, weight = normal(*rows, 512), normal(513, 512)
    result = call("linear", x, weight, None)
    np.testing.assert_allclose(result.array, x.astype(np.float64) @ weight.T, atol=1e-3)
    assert result.is_contiguous()
