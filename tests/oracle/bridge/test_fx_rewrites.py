"""FX passes as their authors write them, in single rewrites."""

import inspect
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch import fx, nn
from torch.export import ExportedProgram
from torch.fx import subgraph_rewriter
from torch.fx.passes.infra.pass_base import PassBase, PassResult
from torch.fx.passes.infra.pass_manager import PassManager
from torch.fx.passes.split_module import split_module

import inspector
from inspector.cli.main import main
from inspector.ir.journal import Status
from tests.oracle.bridge.models import operators, passes_with_steps

aten = torch.ops.aten


class Layer(nn.Module):
    def __init__(self, scale, divides=False):
        super().__init__()
        self.linear, self.scale, self.divides = nn.Linear(4, 4), scale, divides

    def forward(self, x):
        scores = self.linear(x) @ x
        return F.gelu((scores / 4 if self.divides else scores * self.scale).softmax(-1) + x)


@pytest.fixture(scope="module")
def exported():
    """Its third layer has another scale, and its last divides."""
    torch.manual_seed(0)
    model, x = nn.Sequential(Layer(0.25), Layer(0.25), Layer(0.5), Layer(0.25, divides=True)), torch.randn(4, 4)
    return torch.export.export(model, (x,)), x


def calls(module, target):
    return module.graph.find_nodes(op="call_function", target=target)


def blamed(timeline):
    """The first bad step and the module that it is in."""
    report, journal = timeline.check(), timeline._journal
    assert report.verdict == "different", str(report)
    return journal.step(report.step), timeline._checked[1].report.first_bad.modules


def line_of(function, words):
    lines, first = inspect.getsourcelines(function)
    return first + next(index for index, line in enumerate(lines) if words in line)


def pattern(a, b, scale):
    return aten.softmax.int(aten.mul.Tensor(aten.matmul.default(a, b), scale), -1)


def scale_first(module: fx.GraphModule):
    def replacement(a, b, scale):
        return aten.softmax.int(aten.matmul.default(aten.mul.Tensor(a, 0.25), b), -1)

    subgraph_rewriter.replace_pattern(module, pattern, replacement)


def test_a_pass_gets_a_copy_of_the_real_graph(exported):
    program, x = exported
    seen = []

    def on_module(module: fx.GraphModule):
        seen.append(
            [(node.name, len(node.args), node.meta["val"].shape) for node in calls(module, aten.linear.default)]
        )
        assert len(list(module.parameters())) == 8

    def on_program(given: ExportedProgram):
        assert given is not program and str(given.graph) == str(program.graph)
        given.state_dict["0.linear.bias"].data.add_(1)

    def on_graph(graph: fx.Graph):
        seen.append(type(graph))

    before = program.state_dict["0.linear.bias"].clone()
    timeline = inspector.load(program, x).run(on_module, on_graph, on_program)
    assert seen == [[(n.name, 3, (4, 4)) for n in calls(program, aten.linear.default)], fx.Graph]
    assert passes_with_steps(timeline) == ["on_program"] and blamed(timeline)[1] == ["0.linear"]
    assert torch.equal(program.state_dict["0.linear.bias"], before)


def test_replace_pattern_gives_a_step_a_match_and_says_where_a_near_match_stopped(exported):
    timeline = inspector.load(*exported).run(scale_first)
    step, modules = blamed(timeline)
    assert [each.title for each in timeline._journal.steps] == [f"softmax · {n}" for n in range(3)]
    assert (modules, step.rule) == (["2"], "scale_first: pattern")
    assert step.rule_source.line == line_of(scale_first, "replace_pattern")
    (refusal,) = timeline._journal.passes[-1].refusals
    assert (refusal.title, refusal.reason) == ("softmax · 3", "The pattern wants mul, finds div.")


def test_a_match_that_a_filter_or_another_use_stops_is_declined():
    def twice(x):
        inner = x.neg()
        return inner.relu() + inner + x.sin().neg().relu()

    def fuse(module: fx.GraphModule):
        subgraph_rewriter.replace_pattern_with_filters(
            module, lambda x: x.neg().relu(), lambda x: x, [lambda *_: False]
        )

    refusals = inspector.load(fx.symbolic_trace(twice), torch.ones(2)).run(fuse)._journal.passes[-1].refusals
    assert [each.reason for each in refusals] == [
        "Its neg is also used by add, outside the pattern.",
        "It matches, but a filter turned it down.",
    ]


def test_one_value_cannot_be_two_inputs_of_a_pattern():
    def swap(module: fx.GraphModule):
        subgraph_rewriter.replace_pattern(module, lambda a, b: a * b, lambda a, b: b * a)

    timeline = inspector.load(fx.symbolic_trace(lambda x: x * x), torch.ones(2)).run(swap)
    assert "finds x a second time" in timeline._journal.passes[-1].refusals[0].reason


def test_a_match_that_the_pass_then_mends_by_hand_is_not_accused(exported):
    def scale_first_and_mend(module: fx.GraphModule):
        scale_first(module)
        wrong = calls(module, aten.mul.Tensor)[2]
        wrong.args = (wrong.args[0], 0.5)

    timeline = inspector.load(*exported).run(scale_first_and_mend)
    assert len(timeline._journal.steps) == 3 and timeline.check().verdict == "same"


def test_a_replacement_may_bring_its_own_weights():
    class Halving(nn.Module):
        def __init__(self):
            super().__init__()
            self.half_ = nn.Parameter(torch.full((2,), 0.5))

        def forward(self, x):
            return x * self.half_

    def multiply(module: fx.GraphModule):
        subgraph_rewriter.replace_pattern(module, lambda x: x / 2, fx.symbolic_trace(Halving()))

    timeline = inspector.load(fx.symbolic_trace(lambda x: (x / 2).sin() / 2), torch.randn(2)).run(multiply)
    assert operators(timeline) == ["mul", "sin", "mul"] and len(timeline._journal.steps) == 2 and timeline.check()


@torch.library.custom_op("inspector_tests::scaled", mutates_args=())
def scaled(x: torch.Tensor, scale: float) -> torch.Tensor:
    return x * scale


@torch.library.custom_op("inspector_tests::scale_", mutates_args=("x",))
def scale_in_place(x: torch.Tensor, scale: float) -> None:
    x.mul_(scale)


def use_custom_scale(module: fx.GraphModule):
    for node in reversed(calls(module, aten.mul.Tensor)):
        with module.graph.inserting_before(node):
            new = module.graph.call_function(torch.ops.inspector_tests.scaled.default, (node.args[0], 0.25))
        node.replace_all_uses_with(new)
        module.graph.erase_node(node)


def test_a_loop_is_split_in_its_own_order_and_pytorch_runs_its_custom_operator(exported):
    timeline = inspector.load(*exported).run(use_custom_scale)
    step, modules = blamed(timeline)
    assert len(timeline._journal.steps) == 3 and step is timeline._journal.step(1) and modules == ["2"]
    assert step.rule_source.line == line_of(use_custom_scale, "call_function(")
    assert timeline._checked[1].report.first_bad.source.startswith("test_fx_rewrites.py:")


def test_a_rewrite_is_named_after_the_line_that_replaced_and_not_after_the_clean_up(exported):
    def tidy(module):
        module.graph.eliminate_dead_code()

    def drop_scales(module: fx.GraphModule):
        for node in calls(module, aten.mul.Tensor):
            node.replace_all_uses_with(node.args[0])
        tidy(module)

    step, _ = blamed(inspector.load(*exported).run(drop_scales))
    assert (step.rule, step.rule_source.line) == ("drop_scales", line_of(drop_scales, "replace_all_uses_with"))


def test_a_custom_operator_brings_its_writes_even_into_a_recording(tmp_path):
    def doubled(x):
        y = x + 1
        torch.ops.inspector_tests.scale_.default(y.view(-1), 2.0)
        torch.ops.inspector_tests.scaled.default(x, 3.0)
        return y

    timeline = inspector.load(fx.symbolic_trace(doubled), torch.ones(2, 2))
    timeline.save(tmp_path / "custom.recording")
    assert "agrees with eager" in str(timeline.run("dce").check())
    assert operators(timeline) == ["add", "view", "scale_"]
    script = "import sys, inspector; sys.modules['torch'] = None; print(inspector.load(sys.argv[1]).run('dce'))"
    text = subprocess.run([sys.executable, "-c", script, tmp_path / "custom.recording"], capture_output=True, text=True)
    assert "::scale_(" in text.stdout and "::scaled(" not in text.stdout, text.stderr
    assert inspector.check(tmp_path / "custom.recording", passes="dce").verdict == "same"


def rough_gelu(x, approximate="none"):
    return x * torch.sigmoid(x)


def test_each_decomposed_node_is_a_step_under_its_operators_name(exported):
    def decompose(program: ExportedProgram):
        return program.run_decompositions({**torch.export.default_decompositions(), aten.gelu.default: rough_gelu})

    timeline = inspector.load(*exported).run(decompose)
    step, modules = blamed(timeline)
    rules = [each.rule.removeprefix("decompose aten::") for each in timeline._journal.steps]
    assert rules == ["linear", "matmul", "softmax", "gelu"] * 4
    assert (modules, step.rule_source.line) == (["0"], line_of(rough_gelu, "def "))


def test_passes_on_modules_and_on_programs_take_turns(exported):
    def decompose(program: ExportedProgram):
        return program.run_decompositions()

    def sound(module: fx.GraphModule):
        for node in calls(module, aten.div.Tensor):
            node.target, node.args = aten.mul.Tensor, (node.args[0], 1 / node.args[1])

    timeline = inspector.load(*exported).run(sound, decompose, "cse", decompose, sound)
    assert "div" not in operators(timeline) and "addmm" in operators(timeline) and timeline.check().verdict == "same"


class DropSoftmax(PassBase):
    def call(self, module):
        for node in calls(module, aten.softmax.int)[1:2]:
            node.replace_all_uses_with(node.args[0])
        return PassResult(module, True)


def test_each_pass_of_a_manager_is_a_pass_of_the_timeline(exported):
    def tidy(module):
        return PassResult(module, module.graph.eliminate_dead_code())

    timeline = inspector.load(*exported).run(PassManager([DropSoftmax(), tidy]))
    step, modules = blamed(timeline)
    assert passes_with_steps(timeline) == ["DropSoftmax", "tidy"] and (step.rule, modules) == ("DropSoftmax", ["1"])


def test_the_recorder_gives_single_rewrites_of_the_callers_own_graph(exported):
    module = exported[0].module()
    recorder = inspector.Recorder(module, exported[1])
    assert recorder.apply(scale_first) is module and len(recorder.timeline._journal.steps) == 3
    assert blamed(recorder.timeline)[1] == ["2"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda module: calls(module, aten.matmul.default)[0].update_arg(1, torch.ones(3)), "the program raises"),
        (lambda module: calls(module, aten.matmul.default)[0].insert_arg(2, 1), "do not fit"),
        (lambda module: calls(module, aten.matmul.default)[0].prepend(calls(module, aten.gelu.default)[0]), "before"),
        (
            lambda module: module.graph.inserting_before().__enter__() or module.graph.placeholder("more"),
            "placeholders",
        ),
    ],
)
def test_a_pass_that_leaves_a_graph_which_cannot_run_is_broken(spoil, words, exported):
    report = inspector.check(*exported, spoil)
    assert report.verdict == "broken" and words in report.reason


def test_the_rewrites_before_a_pass_raises_are_kept(exported):
    def careless(module: fx.GraphModule):
        scale_first(module)
        raise KeyError("scale")

    steps = inspector.load(*exported).run(careless)._journal.steps
    assert [step.status for step in steps] == [Status.APPLIED] * 3 + [Status.FAILED] and "KeyError" in steps[-1].reason


def test_a_partition_keeps_its_nodes(exported):
    def partition(module: fx.GraphModule):
        nodes = list(module.graph.nodes)
        parts = split_module(module, module, lambda node: nodes.index(node) > 20)
        calls(parts.submod_True, aten.gelu.default)[-1].target = aten.relu.default
        parts.graph.set_codegen(module.graph._codegen)
        return parts

    timeline = inspector.load(*exported).run(partition)
    assert blamed(timeline)[1] == ["3"] and len(timeline._journal.steps) == 1


def test_a_pass_on_a_traced_module_is_placed_at_the_users_line():
    def spoil(module: fx.GraphModule):
        calls(module, F.gelu)[1].target = F.relu

    timeline = inspector.load(nn.Sequential(Layer(1), Layer(1)), torch.randn(4, 4), capture="fx").run(spoil)
    assert blamed(timeline)[1] == ["1"]
    assert timeline._checked[1].report.first_bad.source == f"test_fx_rewrites.py:{line_of(Layer, 'F.gelu')}"


def test_a_graph_that_is_made_from_a_file_has_names_modules_and_symbolic_sizes(tmp_path):
    class Rows(nn.Module):
        def forward(self, x):
            return x.view(x.size(0) * 2, 2)

    def look(module: fx.GraphModule):
        (view,) = calls(module, aten.view.default)
        seen.append((view.name, list(view.meta["nn_module_stack"])[-1], [*map(type, view.meta["val"].shape)]))

    sizes, seen = ({0: torch.export.Dim("rows", max=9)},), []
    torch.export.save(
        torch.export.export(nn.Sequential(Rows()), (torch.ones(3, 4),), dynamic_shapes=sizes), tmp_path / "a.pt2"
    )
    assert not inspector.load(tmp_path / "a.pt2").run(look)._journal.steps
    assert seen == [("view", "0", [torch.SymInt, int])]


PLUGIN = f"""
import torch
from torch import fx
from torch.fx import subgraph_rewriter
from inspector.plugin import fx_pass
TIME_LIMIT = 0
aten = torch.ops.aten
{inspect.getsource(pattern)}
{inspect.getsource(scale_first)}
@fx_pass
def fold(module):
    assert all(node.meta["val"].shape == (4, 4) for node in module.graph.nodes if node.op == "call_function")
    scale_first(module)
    for node in module.graph.find_nodes(op="call_function", target=aten.add.Tensor):
        node.args = node.args[::-1]
"""


def test_a_match_can_be_left_out_of_a_plugins_pass_on_a_file(exported, tmp_path):
    torch.export.save(exported[0], tmp_path / "layers.pt2")
    (tmp_path / "plugin.py").write_text(PLUGIN)
    command = ["check", str(tmp_path / "layers.pt2"), "--plugin", str(tmp_path / "plugin.py"), "-p", "fold"]
    assert [main([*command, *skip]) for skip in ([], ["--skip", "2"], ["--skip", "3"])] == [1, 1, 0]


def test_fxs_own_quantization_is_a_pass():
    from torch.ao.quantization import get_default_qconfig_mapping, quantize_fx

    def quantize(module: fx.GraphModule):
        prepared = quantize_fx.prepare_fx(module, get_default_qconfig_mapping("fbgemm"), (x,))
        prepared(x)
        return quantize_fx.convert_fx(prepared)

    x = torch.randn(8, 16)
    timeline = inspector.load(nn.Sequential(nn.Linear(16, 16), nn.ReLU()).eval(), x, capture="fx").run(quantize)
    assert "linear_relu" in operators(timeline) and timeline.check().verdict == "lossy"
