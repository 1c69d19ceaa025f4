"""Fuzzing FX functions and PyTorch's own passes."""

import operator
import subprocess
import sys

import pytest
import torch
from torch import fx, nn

import inspector

aten = torch.ops.aten


class Terms(nn.Module):
    def forward(self, x):
        return torch.add(x * 3.0, x).view(2, -1).relu()


def gather_terms(add, mul):
    def gather(module: fx.GraphModule):
        for node in module.graph.find_nodes(op="call_function", target=add):
            product, x = node.args[:2]
            if getattr(product, "target", None) is mul and product.args[0] is x and type(product.args[1]) is float:
                node.target, node.args, node.kwargs = mul, (x, product.args[1] + 1), {}

    return gather


@pytest.mark.parametrize(
    ("capture", "add", "mul"), [("export", aten.add.Tensor, aten.mul.Tensor), ("fx", torch.add, operator.mul)]
)
def test_an_fx_pass_gets_variants_in_the_spelling_that_it_looks_for(capture, add, mul, tmp_path):
    found = inspector.fuzz(Terms(), torch.randn(2, 4), gather_terms(add, mul), 150, save_to=tmp_path, capture=capture)
    assert found.fired > 75, found
    (report,) = (each for each in found if "wrong when alpha is not 1" in each.reason)
    assert inspector.check(report.path).verdict == "different"


def fold_norms(module: fx.GraphModule):
    """It forgets the convolution's other users."""
    for node in module.graph.find_nodes(op="call_module"):
        before, norm = node.args[0], module.get_submodule(node.target)
        if isinstance(norm, nn.BatchNorm2d) and before.op == "call_module":
            conv = module.get_submodule(before.target)
            if isinstance(conv, nn.Conv2d) and conv.weight.dtype == torch.float32:
                module.add_submodule(before.target, nn.utils.fuse_conv_bn_eval(conv, norm))
                node.replace_all_uses_with(before)
                module.graph.erase_node(node)


def test_a_pass_on_layers_gets_layers():
    model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU()).eval()
    model[1].running_mean.normal_()
    found = inspector.fuzz(model, torch.randn(2, 2, 5, 5), fold_norms, 100)
    assert found.fired > 50 and any("the result of conv2d is" in each.reason for each in found), found


def test_a_fault_in_one_of_our_kernels_is_not_held_against_the_pass(tmp_path):
    (tmp_path / "net.py").write_text("def f(x: Tensor):\n    return x.neg().neg().tanh()\n")
    (tmp_path / "mine.py").write_text(
        "from inspector.plugin import *\n"
        "@graph_pass\n@pattern('tanh(neg(neg(x)))')\ndef cancel(node, edit, x):\n"
        "    edit.set_input(node, 0, x)\n    return Applied('Two negations cancel.')\n"
        "@kernel('aten::neg')\ndef wrong(x):\n    return 1 - x.to_numpy() * 2\n"
    )
    flags = "--shapes", "3", "-p", "cancel", "--plugin", str(tmp_path / "mine.py"), "--programs", "1"
    done = subprocess.run(
        [sys.executable, "-m", "inspector", "fuzz", tmp_path / "net.py", *flags], capture_output=True, text=True
    )
    assert done.returncode == 0 and "eager PyTorch does not agree with our run of the reference" in done.stdout


def drop_dropout(module: fx.GraphModule):
    """It forgets the flag."""
    for node in module.graph.find_nodes(op="call_function", target=aten.dropout.default):
        node.replace_all_uses_with(node.args[0])
        module.graph.erase_node(node)


def test_a_failure_with_random_numbers_counts():
    model, x = nn.Sequential(nn.Dropout(), nn.Tanh()).eval(), torch.randn(4, 8)
    found = inspector.fuzz(model, x, drop_dropout, 60, capture="export")
    assert any("train of dropout is True" in each.reason for each in found), found


def test_what_dynamo_would_have_resolved_is_not_held_against_inductor(tmp_path):
    (path := tmp_path / "net.py").write_text("def f(x: Tensor, n: int):\n    return x.chunk(2)[n] + 1\n")
    with pytest.raises(inspector.InspectorError, match="takes straight-line code"):
        inspector.check(path, (torch.randn(4), 1), "torch:compile{graphs-only}")


def test_arguments_of_one_name_reach_an_fx_pass(tmp_path):
    (path := tmp_path / "graph.ir").write_text("graph(%0, %1):\n  %2 : Tensor = aten::mul(%0, %1)\n  return (%2)\n")
    assert inspector.check(path, (torch.randn(4), torch.randn(4)), "fx:cse").verdict == "same"


@pytest.mark.skipif(torch.__version__ < "2.13", reason="older releases do not show which pattern fired")
def test_inductor_gets_fixed_sizes_so_that_its_patterns_fire(tmp_path):
    body = "(q @ k.transpose(-2, -1)).div(4.0).softmax(-1) @ v"
    (path := tmp_path / "net.py").write_text(f"def f(q: Tensor, k: Tensor, v: Tensor):\n    return {body}\n")
    timeline = inspector.load(path, tuple(torch.randn(2, 2, 8, 16) for _ in "qkv")).run("torch:compile{graphs-only}")
    assert any("_sfdp_pattern" in step.rule for step in timeline._journal.steps)
