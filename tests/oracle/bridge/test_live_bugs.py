"""Miscompiles that PyTorch 2.13 has. Each is seen in PyTorch itself, blamed on its own pass, and absent from ours."""

import pytest
import torch
from torch import fx, nn
from torch.fx.experimental.optimization import fuse

import inspector
from inspector.cli.main import main
from tests.oracle.bridge.models import trained


def assert_blamed(model, inputs, passes, culprit, ours="freeze"):
    report = inspector.check(model, inputs, passes)
    assert (report.verdict, report.pass_name) == ("different", culprit), str(report)
    assert inspector.check(model, inputs, ours).verdict == "same"
    return report


def after_pass(function, name, *arguments):
    graph = torch.jit.script(function).graph.copy()
    getattr(torch._C, f"_jit_pass_{name}")(graph)
    with torch.jit.optimized_execution(False):
        return torch._C._create_function_from_graph("after", graph)(*arguments)


def test_linear_and_batch_norm_are_folded_along_the_wrong_axis_of_a_3d_input():
    model, x = trained(nn.Sequential(nn.Linear(5, 4), nn.BatchNorm1d(4))), torch.randn(2, 4, 5)
    assert not torch.allclose(torch.jit.freeze(torch.jit.script(model))(x), model(x), atol=1e-3)
    assert_blamed(model, x, "torch:freeze", "torch:fold_frozen_linear_bn")
    assert inspector.check(model, torch.randn(3, 5), "torch:freeze").verdict == "same"


class Shifted(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.shift = nn.Conv2d(2, 3, 1), nn.Parameter(torch.randn(1, 3))

    def forward(self, x):
        return self.conv(x) + self.shift


def test_a_row_is_folded_into_a_convolution_as_if_it_were_per_channel():
    model, x = Shifted().eval(), torch.randn(1, 2, 4, 3)
    assert not torch.allclose(torch.jit.freeze(torch.jit.script(model))(x), model(x), atol=1e-3)
    assert_blamed(model, x, "torch:freeze", "torch:fold_frozen_conv_add_or_sub")


def rotating(x: torch.Tensor, trips: int):
    now, later = x + 1, x + 2
    second, third = x * 3, x * 3
    for _ in range(trips):
        now.add_(1)
        now, later, second = later, second, now
    return third


def test_cse_merges_a_tensor_that_a_loop_rotates_into_a_written_place():
    x = torch.randn(3)
    assert not torch.equal(after_pass(rotating, "cse", x, 3), rotating(x, 3))
    assert_blamed(rotating, (x, 3), "torch:optimize", "torch:cse", ours="optimize")


def counting(x: torch.Tensor):
    return (x > 0) * 1


def test_peephole_drops_the_multiplication_that_makes_a_bool_a_number():
    x = torch.randn(3)
    assert after_pass(counting, "peephole", x).dtype != counting(x).dtype
    report = assert_blamed(counting, x, "torch:optimize", "torch:peephole", ours="optimize")
    assert "is bool 3 on cpu, not int64" in report.reason


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2)

    def forward(self, x):
        return self.norm(self.conv(x)) + self.conv(-x)


@pytest.mark.parametrize(("passes", "culprit"), [(fuse, "fuse"), ("fx:optimize", "fx:fuse")])
def test_fx_fuses_a_batch_norm_into_a_convolution_that_is_called_twice(passes, culprit):
    model, x = trained(Twice()), torch.randn(1, 2, 3, 3)
    assert not torch.allclose(fuse(fx.symbolic_trace(model))(x), model(x), atol=1e-3)
    assert_blamed(model, x, passes, culprit)


@pytest.mark.parametrize("form", ["script", "export"])
def test_the_command_blames_fx_fusion_on_a_saved_model(form, tmp_path, capsys):
    model, path = trained(Twice()), tmp_path / "twice.pt2"
    if form == "script":
        torch.jit.script(model).save(path)
    else:
        torch.export.save(torch.export.export(model, (torch.randn(1, 2, 3, 3),)), path)
    assert main(["check", str(path), "-p", "fx:optimize", "--shapes", "1x2x3x3", "--json"]) == 1
    assert '"pass": "fx:fuse"' in capsys.readouterr().out
