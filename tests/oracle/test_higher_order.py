"""Higher-order operators, expanded on reading, run on our own kernels and compared with eager PyTorch."""

import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from inspector.bridge.executor import TORCH
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import form_of
from inspector.formats.loading import load
from inspector.ir.verifier import verify
from inspector.runtime.executor import Executor
from inspector.runtime.running import RunSettings, leaves, run
from tests.oracle.opinfo.comparing import value_difference
from tests.oracle.opinfo.conversion import Converter

higher_order, aten = torch.ops.higher_order, torch.ops.aten


@torch.library.custom_op("higher_order_test::scale", mutates_args=("x", "others"))
def scale(x: torch.Tensor, others: list[torch.Tensor], factor: float) -> torch.Tensor:
    for each in (x, *others):
        each.mul_(factor)
    return x.sum()


scale.register_fake(lambda x, others, factor: x.sum())


def our_scale(x, others, factor):
    for each in (x, *others):
        each.writable()[...] *= factor
    return x.array.sum()


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.register_buffer("table", torch.randn(4, 8))

    def forward(self, *inputs):
        return self.function(self, *inputs)


def agrees(program, inputs, expected, fallback=None):
    assert not verify(program)
    settings = RunSettings(executor=Executor({"higher_order_test::scale": our_scale}, fallback))
    found = leaves(run(program, Converter()(inputs), settings).last.results)
    for ours, theirs in zip(found, leaves(Converter()(expected)), strict=True):
        assert (ours.sizes, ours.dtype) == (theirs.sizes, theirs.dtype) and not value_difference(ours, theirs)


def read(live, inputs):
    return Follower.read(form_of(live), inputs).program


def exported(function, inputs):
    model = Lambda(function)
    return torch.export.export(model, inputs), model(*inputs)


def causal(b, h, q, k):
    return q > k  # The first row is masked out entirely.


FLEX = {
    "plain": lambda s: {},
    "a score's function": lambda s: {"score_mod": lambda x, b, h, q, k: (x / 2).tanh() + (q - k).abs() // 2 * (h + b)},
    "a captured table": lambda s: {"score_mod": lambda x, b, h, q, k: x + s.table[h][k] * s.table[0, q]},
    "a mask": lambda s, mask=create_block_mask(causal, None, None, 6, 8, "cpu"): {"block_mask": mask},  # noqa: B008
}


@pytest.mark.parametrize("options", FLEX.values(), ids=FLEX)
def test_flex_attention(options):
    def attend(s, query, key):
        result = flex_attention(query.transpose(1, 2), key, key * 2, enable_gqa=True, **options(s))
        return result.transpose(1, 2).view(2, 6, 16)

    inputs = torch.randn(2, 6, 4, 4), torch.randn(2, 2, 8, 4)
    program, expected = exported(attend, inputs)
    agrees(read(program, inputs), inputs, expected)


def test_flex_attention_that_is_not_pointwise_is_left_to_pytorch():
    def attend(s, x):
        return flex_attention(x, x, x, lambda score, b, h, q, k: score + s.table[h].sum())

    inputs = (torch.randn(1, 2, 8, 4),)
    live, expected = exported(attend, inputs)
    program = read(live, inputs)
    agrees(program, inputs, expected, TORCH)
    assert "aten::matmul" not in {node.kind for node in program.graph.walk()}


@pytest.mark.parametrize("is_second_version", [False, True])
def test_an_operator_that_writes(is_second_version):
    def write(s, x):
        y, z = x + 1, x * 2
        total = scale(y[1:, 1], [z[1:], y[0]] if is_second_version else [z], 3.0)
        return y, z, total

    inputs = (torch.randn(3, 4),)
    program, expected = exported(write, inputs)
    with torch._export.config.patch(enable_auto_functionalized_v2_for_export=is_second_version):
        program = program.run_decompositions({})
    assert f"auto_functionalized{'_v2' * is_second_version}(" in program.graph_module.code
    agrees(read(program, inputs), inputs, expected)


SAVED = {
    "out_dtype": lambda s, x: higher_order.out_dtype(aten.mm.default, torch.int32, x, x.T),
    "out_dtype by a number": lambda s, x: higher_order.out_dtype(aten.mul.Scalar, torch.int32, x, 2.5),
    "hints_wrapper": lambda s, x: higher_order.hints_wrapper(lambda a, b: a * b, (x, x + 1), {}, hints={"a": True}),
}


@pytest.mark.parametrize("function", SAVED.values(), ids=SAVED)
def test_live_and_saved(function, tmp_path):
    inputs = (torch.randint(-128, 128, (3, 40), dtype=torch.int8),)
    program, expected = exported(function, inputs)
    torch.export.save(program, tmp_path / "a.pt2")
    for ours in (read(program, inputs), load(tmp_path / "a.pt2")):
        agrees(ours, inputs, expected)


@pytest.mark.parametrize("length", [1, 5])
def test_associative_scan(length):
    def scan(gates, values):
        return higher_order.associative_scan(lambda g, v, h, w: [g * h, h * v + w], [gates, values], ())

    inputs = torch.rand(length, 3), torch.randn(length, 3)
    agrees(read(make_fx(scan)(*inputs), inputs), inputs, scan(*inputs))
