import numpy as np
import pytest

from inspector.debug.check import CheckOptions, check
from inspector.debug.hunting import edge_case_inputs
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load
from inspector.ir.tensor import Tensor
from inspector.workspace.engine.examples import example_named
from tests.formats.making import exported, opened
from tests.pipelines import journal_of, journal_of_stages, program_of, tensor

ONES, COUNTS = Tensor.of(np.ones((4, 4), np.int64)), Tensor.of(np.arange(16).reshape(4, 4))


def hunted(before, after, second):
    programs = [program_of(f"def forward(x: Tensor, y: Tensor):\n    return {body}") for body in (before, after)]
    journal, arguments = journal_of_stages(list(zip("ab", programs, strict=True))), [tensor(4, 4), second]
    assert not check(journal, arguments).verdict.is_bad
    return check(journal, arguments, options=CheckOptions(hunt=True))


@pytest.mark.parametrize(
    ("before", "after", "second", "found_by"),
    [
        ("x + y * 0", "x + torch.zeros_like(y)", tensor(4, 4, seed=1), "NaN in y"),
        ("torch.relu(y)", "torch.where(y > 0, y, 0.0)", tensor(4, 4), "NaN in y"),
        ("y.isfinite()", "y == y", tensor(4, 4), "an infinity"),
        ("y.clamp(min=-1e30)", "y.clone()", tensor(4, 4), "a negative infinity"),
        ("torch.div(y, 2, rounding_mode='trunc')", "torch.floor_divide(y, 2)", COUNTS, "negative integers in y"),
        ("x * (y != 0) * y.max().abs().sign()", "x * (y.abs().max() != 0)", ONES, "y as a mask with padding"),
        ("(y != 0).cummin(1)[0]", "y != 0", ONES, "y as a mask with holes"),
        ("x.sum(0) / x.size(0)", "x.sum(0) / 4", ONES, "of shape 5x4"),
        ("x.sum(0) / x.size(0)", "x.sum(0) / x.size(1)", ONES, "of shape 5x4"),
        ("x.squeeze(0) + 1", "x + 1", ONES, "of shape 1x4"),
    ],
)
def test_each_kind_of_input_finds_its_fault(before, after, second, found_by):
    report = hunted(before, after, second)
    assert report.verdict.is_bad and found_by in report.inputs


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x * -3.0 + x", "x * -2.0"),
        ("(x @ y + x @ y.t()).relu()", "(x @ (y + y.t())).relu()"),
        ("x.softmax(-1)", "(x - x.amax(-1, True)).exp() / (x - x.amax(-1, True)).exp().sum(-1, True)"),
        ("x.mean(0) + y.sigmoid()", "x.sum(0) / x.size(0) + ((y * 0.5).tanh() + 1) * 0.5"),
    ],
)
def test_sound_algebra_is_not_accused(before, after):
    report = hunted(before, after, tensor(4, 4, seed=1))
    assert not report.verdict.is_bad, (report.inputs, report.deciding.reason)
    assert "NaN in x" in report.coverage.inputs


@pytest.mark.parametrize("name", ["conv-bn", "mlp"])
def test_our_freezing_is_not_accused(name):
    program = load(path := example_named(name).path)
    arguments = choose_inputs(program, path, InputSpec()).values
    report = check(journal_of(program, "freeze"), arguments, options=CheckOptions(hunt=True, final=True))
    assert not report.verdict.is_bad and any("of shape" in each for each in report.coverage.inputs)


def sizes_tried(program):
    return {values[0].sizes for _, values in edge_case_inputs(program, program.samples)}


def test_sizes_follow_the_ranges_and_guards_and_fixed_ones_stay(tmp_path):
    def guarded(content):
        content["guards_code"] = ["L['x'].size()[0] % 5 == 0"]
        next(iter(content["range_constraints"].values()))["max_val"] = 12

    assert sizes_tried(opened(tmp_path, exported("sizes", guarded))) == {(5, 4), (10, 4)}
    assert sizes_tried(opened(tmp_path, exported("named"))) == {(3, 2)}


def test_other_sizes_end_at_a_stage_that_declares_them():
    graph = "graph(%x : {}):\n  %y : {} = aten::neg(%x)\n  return (%y)"
    programs = [program_of(graph.format(each, each)) for each in ("Float(*)", "Float(3)")]
    report = check(
        journal_of_stages(list(zip("ab", programs, strict=True))), [tensor(3)], None, CheckOptions(hunt=True)
    )
    assert not report.verdict.is_bad and "stop admitting" in " ".join(report.coverage.left_out)
