"""Quantized kernels against PyTorch under both engines: bit for bit, or within one step where that is said."""

import numpy as np
import pytest
import torch
from torch.ao.quantization import MinMaxObserver, PerChannelMinMaxObserver

from inspector.ir.tensor import PerTensor
from inspector.runtime.context import Context
from inspector.runtime.kernels.quantized import qparams
from tests.oracle.layers import assert_close, assert_like, both, our_dtype, ours, randn, torch_operator
from tests.runtime.nn.calling import call

pytestmark = pytest.mark.filterwarnings("ignore")
PER_CHANNEL = pytest.mark.parametrize("per_channel", [False, True])
RELU = pytest.mark.parametrize("relu", ["", "_relu"])
LAYOUTS = pytest.mark.parametrize("last", [False, True])


@pytest.fixture(params=["fbgemm", "qnnpack"])
def context(request):
    before, torch.backends.quantized.engine = torch.backends.quantized.engine, request.param
    yield Context(engine=request.param)
    torch.backends.quantized.engine = before


def activations(*sizes, last=False, scale=0.0437, zero_point=61):
    """They stay within 0..127, where fbgemm is exact on every processor."""
    values = randn(*sizes, last=last).clamp(-zero_point * scale, (127 - zero_point) * scale)
    return torch.quantize_per_tensor(values, scale, zero_point, torch.quint8)


def weights(*sizes, per_channel=False):
    if not per_channel:
        return torch.quantize_per_tensor(randn(*sizes), 0.0231, 0, torch.qint8)
    scales = randn(sizes[0]).abs().double() / 100 + 0.02
    return torch.quantize_per_channel(randn(*sizes), scales, torch.zeros(sizes[0], dtype=torch.long), 0, torch.qint8)


def assert_steps(result, expected, steps=0, strides=True):
    assert_like(result, expected, strides)
    wanted = ours(expected)
    if isinstance(wanted.quantizer, PerTensor):
        assert result.quantizer == wanted.quantizer
    np.testing.assert_allclose(result.array.astype(np.float64), wanted.array.astype(np.float64), rtol=0, atol=steps)


def same(name, *given, context=None, steps=0, strides=True, **named):
    assert_steps(*both(name, *given, context=context, **named), steps, strides)


def same_packed(name, x, packed, *rest, context, strides=True):
    result = call(f"quantized::{name}", ours(x), packed[0], *rest, context=context)
    assert_steps(result, torch_operator(f"quantized::{name}")(x, packed[1], *rest), strides=strides)


@pytest.mark.parametrize("dtype", [torch.quint8, torch.qint8])
@LAYOUTS
def test_quantize_and_dequantize(dtype, last):
    near_ties = ((randn(4, 6, 20, 20, last=last) * 60).round() + 0.5) * 0.0371
    near_ties[0, 0, 0, :2] = torch.tensor([torch.inf, -torch.inf])
    same("quantize_per_tensor", near_ties, 0.0371, 17, dtype)
    channels = torch.full((6,), 0.0371, dtype=torch.double), torch.arange(6) * 9, 1, dtype
    same("quantize_per_channel", near_ties, *channels)
    for q in (
        torch.quantize_per_tensor(near_ties, 0.0371, 17, dtype),
        torch.quantize_per_channel(near_ties, *channels),
    ):
        same("dequantize.self", q)
        same("int_repr", q)


@pytest.mark.parametrize("reduce_range", [False, True])
def test_choosing_parameters(reduce_range, context):
    for size in (0, 1e-42, 1e-5, 1e-3, 1, 1e4):
        for x in (randn(9) * size, randn(9).abs() * size, -randn(9).abs() * size):
            mine, theirs = both("_choose_qparams_per_tensor", x, reduce_range, context=context)
            assert mine == theirs
            same("quantize_per_tensor_dynamic", x, torch.quint8, reduce_range, context=context)


@pytest.mark.parametrize(("dtype", "symmetric", "reduce_range"), [
    (torch.quint8, False, False), (torch.quint8, False, True), (torch.quint8, True, False),
    (torch.qint8, False, False), (torch.qint8, True, False), (torch.qint8, True, True),
])  # fmt: skip
def test_observers(dtype, symmetric, reduce_range):
    kind = "symmetric" if symmetric else "affine"
    x = (randn(50, 7) + randn(50, 1)) * randn(50, 1).mul(5).exp()
    observer = PerChannelMinMaxObserver(0, dtype, getattr(torch, f"per_channel_{kind}"), reduce_range)
    observer(x)
    integers = qparams.integer_range(our_dtype(dtype), reduce_range)
    scales, zero_points = qparams.min_max(x.numpy().min(1), x.numpy().max(1), integers, symmetric)
    zero_points += 128 if symmetric and dtype is torch.quint8 else 0  # `min_max` centres a signed type.
    assert [scales.tolist(), zero_points.tolist()] == [each.tolist() for each in observer.calculate_qparams()]
    for row in x:
        observer = MinMaxObserver(dtype, getattr(torch, f"per_tensor_{kind}"), reduce_range)
        observer(row)
        mine = qparams.min_max_per_tensor(row.min().item(), row.max().item(), our_dtype(dtype), symmetric, reduce_range)
        assert mine == PerTensor(*(each.item() for each in observer.calculate_qparams()))


@PER_CHANNEL
@RELU
@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize(("groups", "size", "stride", "gap"), [(1, 1, 1, 1), (1, 3, 2, 1), (2, 3, 1, 2), (16, 3, 1, 1)])
def test_convolution(context, per_channel, relu, dims, groups, size, stride, gap):
    weight = weights(16, 16 // groups, *[size] * dims, per_channel=per_channel)
    settings = [stride] * dims, [size // 2] * dims, [gap] * dims, groups
    packed = both(f"quantized::conv{dims}d_prepack", weight, randn(16), *settings)
    name = f"conv{dims}d{relu}{'.new' * (dims > 1)}"
    same_packed(name, activations(2, 16, *(12, 9, 7)[:dims]), packed, 0.173, 120, context=context)
    unpack = f"quantized::conv{dims}d_unpack"
    assert_steps(call(unpack, packed[0])[0], weight)


@pytest.mark.parametrize("dims", [1, 2])
@pytest.mark.parametrize("groups", [1, 2])
def test_transposed_convolution(context, dims, groups):
    settings = [2] * dims, [1] * dims, [1] * dims, [1] * dims, groups
    weight = weights(4, 6 // groups, *[3] * dims)
    packed = both(f"quantized::conv_transpose{dims}d_prepack", weight, randn(6), *settings)
    same_packed(f"conv_transpose{dims}d", activations(2, 4, *(6, 5)[:dims]), packed, 0.173, 120, context=context)


@PER_CHANNEL
@RELU
@pytest.mark.parametrize("features", [33, 40_000])
def test_linear(context, per_channel, relu, features):
    packed = both("quantized::linear_prepack", weights(20, features, per_channel=per_channel), randn(20))
    same_packed(f"linear{relu}", activations(3, 9, features), packed, features**0.5 / 41, 120, context=context)
    same_packed(f"linear{relu}_dynamic", randn(3, 9, features), packed, True, context=context)


@RELU
@pytest.mark.parametrize("context", ["fbgemm"], indirect=True)
def test_float16_linear(context, relu):
    weight, x = randn(5, 30), randn(4, 30)
    weight[0, :2] = torch.tensor([1e6, -torch.inf])
    same("_saturate_weight_to_fp16", weight.clone())
    mine, theirs = both("quantized::linear_prepack_fp16", weight, randn(5))
    assert_steps(call("quantized::linear_unpack_fp16", mine)[0], torch.ops.quantized.linear_unpack_fp16(theirs)[0])
    name = f"quantized::linear{relu}_dynamic_fp16"
    assert_close(call(name, ours(x), mine), torch_operator(name)(x, theirs))


@RELU
@LAYOUTS
@pytest.mark.parametrize("scales", [(0.0437, 0.0291, 0.0613), (0.05, 0.05, 0.1)])
def test_add_and_mul(context, relu, last, scales):
    a, b = activations(2, 7, 19, 13, last=last, scale=scales[0]), activations(2, 7, 19, 13, last=last, scale=scales[1])
    same(f"quantized::add{relu}", a, b, scales[2], 77, context=context)
    for other in (b.contiguous(), activations(2, 7, 1, 1), activations(13)):
        same(f"quantized::add{relu}", a, other, scales[2], 77, context=context, steps=1, strides=False)
        same(f"quantized::mul{relu}", a, other, scales[2], 77, context=context, strides=False)
    for number in (0, 0.7, -1.3, 3, -12.5):
        same(f"quantized::add{relu}.Scalar", a, number, context=context)
        same(f"quantized::mul{relu}.Scalar", a, number, context=context)


@LAYOUTS
@pytest.mark.parametrize("dim", [1, 2])
def test_cat(last, dim):
    parts = [activations(2, 40, 3, 5, last=last, scale=scale) for scale in (0.0437, 0.0291)]
    same("quantized::cat", parts, dim, 0.0331, 90, steps=int(last and dim == 1))
    same("quantized::cat_relu", parts, dim, None, None, steps=int(last and dim == 1))
    same("cat", [parts[0], parts[0]], dim)


@LAYOUTS
@pytest.mark.parametrize("channels", [3, 37])
def test_pooling(context, last, channels):
    x = activations(2, channels, 12, 12, last=last)
    same("max_pool2d", x, [3, 3], [2, 2], [1, 1], context=context)
    same("quantized::max_pool2d", x, [3, 3], [2, 2], [0, 0], [1, 1], True, context=context)
    same("avg_pool2d", x, [2, 2], context=context)
    same("avg_pool2d", x, [3, 3], [2, 2], [1, 1], context=context)
    same("avg_pool2d", x, [3, 3], [2, 2], [1, 1], False, False, context=context, steps=1)
    same("avg_pool2d", x, [3, 3], [2, 2], [0, 0], True, context=context, steps=1)
    for size in (1, 6, 12):
        same("adaptive_avg_pool2d", x, [size, size], context=context)
    same("adaptive_avg_pool2d", x, [5, 7], context=context, steps=1)
    same("mean.dim", x, [2, 3], context=context)


@LAYOUTS
@pytest.mark.parametrize("dtype", [torch.quint8, torch.qint8])
def test_activations(context, last, dtype):
    x = torch.quantize_per_tensor(randn(2, 8, 16, 16, last=last) * 4, 73 / 1024, 100 * (dtype is torch.quint8), dtype)
    for name, *rest in (["relu"], ["sigmoid"], ["hardsigmoid"], ["tanh"], ["gelu"]):
        same(name, x, *rest, context=context)
    same("leaky_relu", x, 0.13, context=context)
    same("threshold", x, 0.5, -2, context=context)
    same("quantized::hardswish", x, 0.031, 40, context=context)
    same("quantized::leaky_relu", x, 0.13, False, 0.031, 40, context=context)
    for name in ("quantized::elu", "quantized::celu"):
        same(name, x, 0.031, 40, context=context, steps=int(last), strides=False)
    for name, *rest in (["relu6"], ["quantized::relu6"], ["hardtanh", -1.0, 2.3], ["clamp", -3, 0.4]):
        # Given channels-last, qnnpack's clamp returns the elements in the wrong places.
        expected = torch_operator(name)(x.contiguous(), *rest)
        assert_steps(call(name, ours(x), *rest, context=context), expected, strides=False)


@LAYOUTS
def test_layers_that_compute_in_float(last):
    x, output = activations(2, 6, 5, 4, last=last), (0.031, 100)
    same("quantized::batch_norm2d_relu", x, randn(6), randn(6), randn(6), randn(6).abs(), 1e-5, *output, steps=1)
    same("quantized::layer_norm", x, [5, 4], randn(5, 4), randn(5, 4), 1e-5, *output, steps=1, strides=False)
    same("quantized::group_norm", x, 2, randn(6), randn(6), 1e-5, *output, steps=1)
    same("quantized::instance_norm", x, randn(6), randn(6), 1e-5, *output, steps=1)
    same("quantized::softmax", x, 1, 1 / 256, 0, steps=1, strides=False)
    same("quantized::prelu", x, activations(6), *output, steps=1)
    same("quantized::matmul", x, activations(2, 6, 4, 3), *output, steps=1)
    same("upsample_nearest2d.vec", x, None, [2.0, 1.5])
    same("upsample_bilinear2d.vec", x, [7, 9], False, None, steps=1)
    same("channel_shuffle", x, 2, strides=False)
    same("pad", x, [1, 2, 2, 1], "reflect", strides=False)
    same("pad", x, [1, 2, 2, 1], "constant", 0.5)


@pytest.mark.parametrize(("name", "gates"), [("lstm", 4), ("gru", 3)])
def test_dynamic_recurrent_layers(context, name, gates):
    cells = []
    for _ in range(2):
        biases = randn(gates * 4), randn(gates * 4)
        sides = [
            both("quantized::linear_prepack", weights(gates * 4, n), bias)
            for n, bias in zip((5, 4), biases, strict=True)
        ]
        make = "quantized::make_quantized_cell_params_dynamic"
        cells.append(
            (
                call(make, sides[0][0], sides[1][0], *ours(biases), True),
                torch_operator(make)(sides[0][1], sides[1][1], *biases, True),
            )
        )
    x, state = randn(6, 3, 5), [randn(2, 3, 4), randn(2, 3, 4)] if name == "lstm" else randn(2, 3, 4)
    settings, options = (True, 1, 0.0, False, True, False), {"use_dynamic": True} if name == "lstm" else {}
    mine, theirs = map(list, zip(*cells, strict=True))
    result = call(f"quantized_{name}.input", ours(x), ours(state), mine, *settings, context=context, **options)
    expected = torch_operator(f"quantized_{name}.input")(x, state, theirs, *settings, **options)
    for part, wanted in zip(result, expected, strict=True):
        assert_steps(part, wanted, steps=0.05)  # A last bit of tanh can move the next step's input by one integer.


def test_embeddings():
    table = torch.quantize_per_channel(randn(7, 8), randn(7).abs() / 50 + 0.02, randn(7) * 9 + 120, 0, torch.quint8)
    mine, theirs = both("quantized::embedding_bag_prepack", table)
    indices, offsets = torch.tensor([3, 0, 6, 6, 1]), torch.tensor([0, 2])
    for name, rest in (("quantized::embedding_byte", [indices]), ("quantized::embedding_bag_byte", [indices, offsets])):
        assert_close(call(name, mine, *ours(rest)), torch_operator(name)(theirs, *rest))


def test_moving_elements_keeps_the_parameters():
    x = activations(2, 6, 5, 4, last=True)
    for name, *rest in (
        ["contiguous"],
        ["clone"],
        ["flatten.using_ints", 1],
        ["reshape", [12, 20]],
        ["permute", [0, 2, 3, 1]],
    ):
        same(name, x, *rest)
    same("stack", [x, x], 1, strides=False)
    same("repeat", x, [1, 2, 1, 1])
    same("dropout", x, 0.5, False)
    same("pixel_shuffle", activations(1, 8, 2, 3), 2)
    same("constant_pad_nd", x, [1, 0, 2, -1], 0.3)
