"""Quantized kernels on cases that can be checked by hand or in exact integer arithmetic."""

import pickle

import numpy as np
import pytest

from inspector.ir.dtypes import DType
from inspector.ir.tensor import PerTensor, Tensor
from inspector.runtime.context import Context
from inspector.runtime.kernels.quantized import accumulation, qparams
from inspector.runtime.kernels.quantized.accumulation import accumulate, weights_of
from tests.runtime.nn.calling import call, normal

ENGINES = pytest.mark.parametrize("engine", ["fbgemm", "qnnpack"])


def from_integers(values, scale=1.0, zero_point=0, dtype=np.uint8):
    return call("_make_per_tensor_quantized_tensor", np.array(values, dtype), scale, zero_point)


def test_quantizing_rounds_ties_to_even_and_saturates():
    x = np.array([0.25, 0.75, -9, 1e9, np.inf, -np.inf], np.float32)
    result = call("quantize_per_tensor", x, 0.5, 10, DType.QUINT8.code)
    assert result.array.tolist() == [10, 12, 0, 255, 255, 0]
    assert call("dequantize.self", result).array.tolist() == [0, 1, -5, 122.5, 122.5, -5]


def test_observers():
    assert qparams.min_max_per_tensor(-1, 126.5, DType.QUINT8) == PerTensor(0.5, 2)
    assert qparams.min_max_per_tensor(3, 127, DType.QUINT8, reduce_range=True) == PerTensor(1, 0)
    assert qparams.min_max_per_tensor(-255, 1, DType.QINT8, symmetric=True) == PerTensor(2, 0)
    assert qparams.min_max_per_tensor(np.inf, -np.inf, DType.QUINT8) == PerTensor(1, 0)
    scales, _ = qparams.min_max(np.array([-1, 0]), np.array([127.5, 0]), (-128, 127), symmetric=True)
    assert scales.tolist() == [1, 2**-23]


def test_dynamic_parameters():
    assert qparams.dynamic(np.zeros(3, np.float32)) == PerTensor(0.1, 0)
    assert qparams.dynamic(np.array([-27, 100], np.float32), reduce_range=True) == PerTensor(1, 27)
    with pytest.raises(ValueError, match="NaN"):
        qparams.dynamic(np.array([1, np.nan], np.float32))


@pytest.mark.parametrize("divisible", [False, True])
def test_sums_beyond_float32_are_still_exact(divisible):
    numbers = np.random.default_rng(0)
    x, weight = numbers.integers(200, 256, (3, 5001)), numbers.integers(100, 128, (4, 5001))
    weights = weights_of(call("quantized::linear_prepack", from_integers(weight, dtype=np.int8)))
    sums = accumulate(x.astype(np.float32), weights, lambda a, b: a @ b.T, divisible)
    assert np.array_equal(sums, x @ weight.T)
    assert not np.array_equal(x.astype(np.float32) @ weight.astype(np.float32).T, x @ weight.T)


@pytest.mark.parametrize("inputs", [7, 5001])
def test_a_large_weight_is_taken_some_outputs_at_a_time(monkeypatch, inputs):
    monkeypatch.setattr(accumulation, "_BLOCK_WEIGHTS", 2 * inputs)
    numbers = np.random.default_rng(0)
    x, weight = numbers.integers(200, 256, (3, inputs)), numbers.integers(0, 128, (5, inputs), np.int8)
    weight[:4] //= 16  # Only the last block needs pieces.
    zero_points = np.array([1, 0, -2, 3, -100])
    integers = call("_make_per_channel_quantized_tensor", weight, np.ones(5), zero_points, 0)
    weights = weights_of(call("quantized::linear_prepack", integers))
    sums = accumulate(x.astype(np.float32), weights, lambda a, b: a @ b.T)
    assert len(weights.blocks()) == 3
    assert np.array_equal(sums, x @ (weight - zero_points[:, None]).T)


def test_each_group_of_a_convolution_reads_its_own_channels():
    packed = call("quantized::conv1d_prepack", from_integers([[[2]], [[3]]], dtype=np.int8), None, [1], [0], [1], 2)
    result = call("quantized::conv1d", from_integers([[[1, 2], [10, 20]]]), packed, 1.0, 0, context=Context())
    assert result.array.tolist() == [[[2, 4], [30, 60]]]


@ENGINES
def test_convolution_pads_with_the_zero_point_and_relu_stops_there(engine):
    weight = from_integers([[[1, 1, 1]], [[0, -4, 0]]], 0.5, dtype=np.int8)
    packed = call("quantized::conv1d_prepack", weight, np.array([1, 0], np.float32), [1], [1], [1], 1)
    x, context = from_integers([[[101, 102, 103]]], 2.0, 100), Context(engine)
    assert call("quantized::conv1d", x, packed, 1.0, 50, context=context).array.tolist() == [
        [[54, 57, 56], [46, 42, 38]]
    ]
    assert call("quantized::conv1d_relu", x, packed, 1.0, 50, context=context).array[0, 1].tolist() == [50] * 3


def test_the_engines_round_a_bias_at_different_moments():
    packed = call("quantized::linear_prepack", from_integers([[1]], dtype=np.int8), np.array([0.4], np.float32))
    results = [
        call("quantized::linear", from_integers([[1]]), packed, 0.1, 0, context=Context(e))
        for e in ("fbgemm", "qnnpack")
    ]
    assert [result.array.item() for result in results] == [14, 10]


@pytest.mark.parametrize(("engine", "expected"), [("fbgemm", [0, 2]), ("qnnpack", [1, 2])])
def test_the_engines_round_the_ties_of_add_differently(engine, expected):
    result = call("quantized::add", from_integers([1, 3]), from_integers([0, 0]), 2.0, 0, context=Context(engine))
    assert result.array.tolist() == expected


@ENGINES
def test_dynamic_linear_is_close_to_the_float_layer(engine):
    x, weight = normal(5, 64), call("quantize_per_tensor", normal(7, 64), 0.03, 0, DType.QINT8.code)
    result = call("quantized::linear_dynamic", x, call("quantized::linear_prepack", weight), context=Context(engine))
    np.testing.assert_allclose(result.array, x @ weight.to_numpy().T, atol=0.25)


def test_saturating_reports_and_leaves_its_input_alone():
    weight, context = Tensor.of(np.array([[1e6, -np.inf, 0.1]], np.float32)), Context()
    result = call("_saturate_weight_to_fp16", weight, context=context)
    assert result.array.tolist() == [[65504, -65504, np.float32(0.1)]]
    assert weight.array[0, 0] == 1e6
    assert context.messages == ["clamped 2 weights to ±65504, the range of float16"]
    unpacked, _ = call("quantized::linear_unpack_fp16", call("quantized::linear_prepack_fp16", weight))
    assert unpacked.array[0, 2] == np.float16(0.1)


def test_no_write_reaches_a_packed_weight():
    weight, bias = from_integers([[1, 2]], dtype=np.int8), Tensor.of(np.ones(1, np.float32))
    packed = call("quantized::linear_prepack", weight, bias)
    for tensor in (weight, bias, *call("quantized::linear_unpack", packed)):
        tensor.writable()[...] = 9
    assert [each.array.tolist() for each in call("quantized::linear_unpack", packed)] == [[[1, 2]], [1]]


def test_a_packed_weight_survives_pickling_and_serves_both_engines():
    packed = call("quantized::conv2d_prepack", from_integers([[[[2]]]], dtype=np.int8), None, [1], [0], [1], 1)
    copy = pickle.loads(pickle.dumps(packed))
    assert copy.class_name == "__torch__.torch.classes.quantized.Conv2dPackedParamsBase"
    for engine in ("fbgemm", "qnnpack"):
        assert call("quantized::conv2d.new", from_integers([[[[3]]]]), copy, 1.0, 0, context=Context(engine)).array == 6


def test_relu_in_place_keeps_the_parameters():
    x = from_integers([3, 200], 0.5, 100)
    assert call("relu_", x) is x
    assert (x.array.tolist(), x.quantizer) == ([100, 200], PerTensor(0.5, 100))


def test_wrong_arguments_are_named():
    packed = call("quantized::linear_prepack", from_integers([[1, 2]], dtype=np.int8))
    with pytest.raises(ValueError, match="quantized per tensor is needed, not a float32 one"):
        call("quantized::linear", normal(1, 2), packed, 1.0, 0)
    with pytest.raises(ValueError, match="cannot be multiplied"):
        call("quantized::linear", from_integers([[1, 2, 3]]), packed, 1.0, 0)
    with pytest.raises(ValueError, match="must be qint8"):
        call("quantized::linear_prepack", normal(1, 2))
    with pytest.raises(ValueError, match="zero point 300 is outside"):
        call("quantize_per_tensor", normal(2), 1.0, 300, DType.QUINT8.code)
