"""The operators that OpInfo has no samples for: Inductor's primitives and the fused layers of CPU back ends."""

import re

import pytest
import torch
from torch import nn

from inspector import load
from inspector.ir.device import MKLDNN
from inspector.ir.parser import parse_ir
from inspector.ir.schema_table import schema_named
from inspector.ir.values import tensors_in
from inspector.runtime.context import Context
from inspector.runtime.operators import operator_for
from inspector.runtime.running import run
from tests.oracle.opinfo.comparing import differences, value_difference
from tests.oracle.opinfo.conversion import Converter, all_arguments
from tests.oracle.opinfo.replaying import Replay
from tests.runtime.rule_audit import audit, described

pytest.importorskip("torch._inductor.inductor_prims")
prims, mkldnn, onednn = torch.ops.prims, torch.ops.mkldnn, torch.ops.onednn
ACTIVATIONS = [
    *((name, [], "") for name in ("none", "relu", "sigmoid", "tanh", "swish", "hardswish", "hardsigmoid")),
    *[("leaky_relu", [0.2], ""), ("hardtanh", [-0.5, 0.7], ""), ("gelu", [], "none"), ("gelu", [], "tanh")],
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def ours(function, *args):
    schema = schema_named(f"{function._schema.name}.{function._overloadname}")
    dense = [x.to_dense() if torch.is_tensor(x) else x for x in args]
    arguments = Converter()(all_arguments(schema, dense, {}))
    for theirs, converted in zip(args, arguments, strict=False):
        if torch.is_tensor(theirs) and theirs.is_mkldnn:
            converted.device = MKLDNN
    known, result = described(arguments), operator_for(schema)(arguments, Context())
    assert audit(operator_for(schema), known, result) is None
    return result, arguments


def agrees(function, *args):
    result, arguments = ours(function, *args)
    expected, convert = function(*args), Converter()
    theirs = convert([x.to_dense() if torch.is_tensor(x) else x for x in args])
    assert list(differences(result, convert(expected), arguments, theirs, True)) == []
    assert not any(map(value_difference, tensors_in(arguments), tensors_in(theirs)))


def packs(function, *args):
    """PyTorch's packed weight, once ours is known to hold the same."""
    packed, result = function(*args), ours(function, *args)[0]
    assert result.device == MKLDNN and value_difference(result, Converter()(packed.to_dense())) is None
    return packed


@pytest.mark.parametrize(
    ("sizes", "settings"),
    [((2, 3, 9, 8), ([3, 2], [2, 1], [1, 0], [1, 2])), ((3, 5, 6, 7), ([2, 3, 2], [2, 2, 1], [1, 1, 0], [1, 1, 2]))],
)
@pytest.mark.parametrize("ceil_mode", [False, True])
def test_max_pool_with_offsets(sizes, settings, ceil_mode):
    x, pool = torch.randn(sizes), prims._low_memory_max_pool_with_offsets.default
    agrees(pool, x, *settings, ceil_mode)
    offsets, (kernel_size, *rest) = pool(x, *settings, ceil_mode)[1], settings
    agrees(prims._low_memory_max_pool_offsets_to_indices.default, offsets, kernel_size, sizes[-len(rest[0]) :], *rest)


def test_inductors_other_primitives():
    x = torch.randn(3, 4)
    agrees(prims.fma.default, x, x[0], x.flip(0))
    agrees(prims.prepare_softmax_online.default, x, -1)
    agrees(prims.inductor_force_stride_order.default, x, [1, 3])
    agrees(prims.inductor_cvt_e8m0_rceil.default, torch.tensor([0.0, 1.0, 1.1, -3.0, 3e38, float("inf")]))
    agrees(prims.inductor_lookup_seed.default, torch.tensor([5, 6]), 1)
    agrees(prims._unsafe_index_put_.default, x, [torch.tensor([0, 2])], torch.ones(4), False)
    agrees(torch.ops.inductor._reinterpret_tensor.default, x[1:], [2, 2], [1, 4], 1)


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_layers_with_an_activation(activation):
    x, settings = torch.randn(2, 4, 7, 6), ([1, 0], [2, 1], [1, 2], 2)
    weight = packs(mkldnn._reorder_convolution_weight.default, torch.randn(6, 2, 3, 2), *settings)
    agrees(mkldnn._convolution_pointwise.default, x, weight, torch.randn(6), *settings, *activation)
    agrees(
        mkldnn._linear_pointwise.default, x, packs(mkldnn._reorder_linear_weight.default, x[0, 0]), None, *activation
    )
    settings = [1, 0], [1, 0], [2, 1], [1, 2], 1
    weight = packs(mkldnn._reorder_convolution_transpose_weight.default, torch.randn(4, 3, 3, 2), *settings)
    agrees(mkldnn._convolution_transpose_pointwise.default, x, weight, torch.randn(3), *settings, *activation)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
def test_layers_with_another_operand(name):
    x, other = (torch.rand(2, 4, 5, 5).add(1).contiguous(memory_format=torch.channels_last) for _ in range(2))
    rest = torch.randn(4, 4, 3, 3), torch.randn(4), [1, 1], [1, 1], [1, 1], 1, name, None, "relu", [], None
    agrees(mkldnn._convolution_pointwise.binary, x, other, *rest)
    agrees(mkldnn._linear_pointwise.binary, x.contiguous(), other.contiguous(), torch.randn(5, 5), None, name)
    if name == "add":
        agrees(mkldnn._convolution_pointwise_.binary, other, x, *rest)


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="it needs MKL")
def test_mkl_linear():
    weight = torch.randn(5, 3)
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, 2)
    agrees(torch.ops.mkl._mkl_linear.default, torch.randn(2, 3), packed, weight, torch.randn(5), 2)


@pytest.mark.parametrize(("dtype", "scale", "zero_point"), [(torch.float32, 1.0, 0), (None, 0.37, 100)])
def test_int8_layers(dtype, scale, zero_point):
    # Seven bits, so that no sum of two products saturates on a processor without VNNI.
    x, other = (torch.randint(0, 128, (2, 4, 5, 4), dtype=torch.uint8) for _ in range(2))
    scales, zeros, bias = torch.rand(4) / 50, torch.zeros(4, dtype=torch.int64), torch.randn(4)
    weight, settings = torch.randint(-127, 128, (4, 4, 3, 3), dtype=torch.int8), ([1, 1], [1, 1], [1, 1], 1)
    linear = x, 0.1, 60, packs(onednn.qlinear_prepack.default, weight[..., 0, 0].contiguous(), None), scales, zeros
    agrees(onednn.qlinear_pointwise.default, *linear, bias, scale, zero_point, dtype, "relu", [], "")
    added = bias, scale, zero_point, dtype, 1.0, 0, "add", 1.0, "none", [], ""
    agrees(onednn.qlinear_pointwise.binary, *linear, other.float(), *added)
    conv = x, 0.1, 60, packs(onednn.qconv_prepack.default, weight, scales, 0.1, 60, *settings), scales, zeros
    agrees(onednn.qconv_pointwise.default, *conv, bias, *settings, scale, zero_point, dtype, "hardswish", [], "")
    total = other.to(dtype or torch.uint8, memory_format=torch.channels_last)
    summed = scale, zero_point, dtype, 1.0 if dtype else 0.2, 0 if dtype else 3, "sum", 1.0, "relu", [], ""
    agrees(onednn.qconv2d_pointwise.binary, *conv, total, bias, *settings, *summed)


def is_workspace(fault):
    """oneDNN keeps its gates in a run of bytes of its own, which it writes to again for the gradient."""
    return re.match(r"Tensor\(uint8, 0, cpu\) for|an argument ends as \[[\d ]+\] for", fault.detail)


@pytest.mark.parametrize("bias", [False, True])
def test_the_lstm_layer_and_its_gradient(bias):
    lstm, mode = nn.LSTM(3, 4, 2, bias=bias, bidirectional=True), Replay(only="mkldnn_rnn_layer")
    with mode:
        output, (hidden, memory) = lstm(torch.randn(5, 2, 3, requires_grad=True))
        (output.square().sum() + hidden.sum() + memory.exp().sum()).backward()
    assert mode.calls == {"mkldnn_rnn_layer.default": 4, "mkldnn_rnn_layer_backward.default": 4}
    assert [str(fault) for fault in mode.faults if not is_workspace(fault)] == []


class Inferred(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.norm = nn.Conv2d(4, 4, 1), nn.Conv2d(4, 4, 1, groups=2), nn.BatchNorm2d(4)
        self.gate = nn.Parameter(torch.randn(1, 4, 1, 1))

    def forward(self, x):
        a = nn.functional.hardswish(self.first(x))
        b = nn.functional.hardtanh(self.second(a), -0.1, 0.2)
        c = self.norm(torch.clamp(self.first(a + b), -0.3, 0.1) * 2.0)
        return nn.functional.hardsigmoid(nn.functional.max_pool2d(c * self.gate, 2)) * self.gate


def test_what_optimize_for_inference_makes_runs():
    model, x = Inferred().eval(), torch.randn(1, 4, 6, 6)
    program = load(torch.jit.optimize_for_inference(torch.jit.script(model)), (x,))._work.program
    kinds = {node.kind for node in program.graph.walk()}
    assert {"prim::mkldnn_convolution", "prim::MKLDNNHardTanh_", "prim::BroadcastMKLDNNTensors"} <= kinds
    (result,) = tensors_in(run(program, [Converter()(x)]).last.results)
    assert value_difference(result, Converter()(model(x).detach())) is None


@pytest.mark.parametrize("name", ["flash", "efficient", "cudnn"])
@pytest.mark.parametrize("is_causal", [False, True])
def test_the_attention_kernels_of_a_gpu(name, is_causal):
    """The values are those of attention on the CPU, and the sizes, dtypes and strides those on `meta`."""
    grad, *operands = (torch.randn(2, 5, 3, 8).transpose(1, 2).requires_grad_() for _ in range(4))
    bias = None if name == "flash" or is_causal else torch.randn(2, 3, 5, 5, requires_grad=True)
    expected = nn.functional.scaled_dot_product_attention(*operands, bias, is_causal=is_causal)
    gradients = torch.autograd.grad(expected, operands + [bias] * (bias is not None and name == "efficient"), grad)

    def call(suffix, *args):
        function = getattr(torch.ops.aten, f"_scaled_dot_product_{name}_attention{suffix}").default
        found = ours(function, *(x.detach() if torch.is_tensor(x) else x for x in args))[0]
        theirs = function(*(x.detach().to("meta") if torch.is_tensor(x) else x for x in args))
        for a, b in zip(found, theirs, strict=True):
            assert (a.sizes, str(a.dtype)) == (b.shape, str(b.dtype)[6:]) if torch.is_tensor(b) else a == b
        assert found[0].strides == theirs[0].stride()
        return [torch.tensor(x.to_numpy()) if hasattr(x, "to_numpy") else x for x in found]

    result, sums, *rest = call("", *operands, *([] if name == "flash" else [bias, True]), 0.0, is_causal)
    others = {
        "flash": [result, sums, *rest[:4], 0.0, is_causal, *rest[4:6]],
        "efficient": [bias, result, sums, *rest, 0.0, [True] * 4, is_causal],
        "cudnn": [result, sums, *rest[4:6], bias, *rest[:4], 0.0, is_causal],
    }
    found = call("_backward", grad, *operands, *others[name])
    torch.testing.assert_close([result, *found[: len(gradients)]], [expected, *gradients])


@pytest.mark.parametrize("per_row", [False, True])
def test_the_observer_of_quantization_aware_training(per_row):
    count, on = 3 if per_row else 1, torch.ones(1, dtype=torch.int64)
    state = -torch.rand(count), torch.rand(count), torch.ones(count), torch.zeros(count, dtype=torch.int32)
    function = torch.ops.aten._fused_moving_avg_obs_fq_helper_functional.default
    agrees(function, torch.randn(3, 8), on, on, *state, 0.1, 0, 15, 0, per_row, False)


def chunks(x):
    a, b, c = x.chunk(3, 1)
    return a * b + c


def product_tree(x):
    return (x.mm(x + 1) + x.t().mm(x)) + ((x * 2).mm(x) + x.mm(x.sin()))


def shared_factor(x):
    a, b, c, d, e, f, g, h = x + 1, x + 2, x + 3, x + 4, x.sin(), x.cos(), x.exp(), x.t() * 2
    left = [x.mm(a), x.mm(b), x.mm(c), x.mm(d), x.mm(e), x.mm(f), x.mm(g), x.mm(h)]
    y = x.flip(0)
    return left, [a.mm(y), b.mm(y), c.mm(y), d.mm(y), e.mm(y), f.mm(y), g.mm(y), h.mm(y)]


@pytest.mark.parametrize(
    ("function", "name", "kind"),
    [
        (chunks, "canonicalize_graph_fuser_ops", "prim::ConstantChunk"),
        (product_tree, "batch_mm", "prim::MMTreeReduce"),
        (shared_factor, "batch_mm", "prim::MMBatchSide"),
    ],
)
def test_what_torchscripts_passes_make_runs(function, name, kind):
    x, graph = torch.rand(6, 6), torch.jit.script(function).graph.copy()
    torch._C._jit_pass_constant_propagation(graph)
    getattr(torch._C, f"_jit_pass_{name}")(graph)
    assert kind in str(graph)
    found = tensors_in(run(parse_ir(str(graph)), [Converter()(x)]).last.results)
    expected = tensors_in(Converter()([function(x)]))
    assert len(found) == len(expected) and not any(map(value_difference, found, expected))
