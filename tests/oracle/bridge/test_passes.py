"""PyTorch's passes as steps, and the conversions that they rest on."""

import operator
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import fx, nn

import inspector
from inspector.bridge.fx.exporter import graph_module_of
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import form_of
from inspector.bridge.table import COUNTERPARTS, PYTORCH
from inspector.bridge.torchscript.exporter import script_of
from inspector.bridge.torchscript.importer import program_of_script
from inspector.bridge.values import Exchange
from inspector.cli.main import main
from inspector.ir.printer import print_graph
from inspector.passes.table import BUILT_IN
from inspector.workspace.engine.examples import example_named
from tests.oracle.bridge.models import Block, Gate, operators, passes_with_steps, picture, trained
from tests.pipelines import assert_same_outputs, normalized, outputs

CASES = {"block": lambda: (trained(Block()), (picture(),)), "gate": lambda: (Gate().eval(), (torch.randn(2, 4), 3))}


def test_tensors_keep_their_layout_and_sharing_and_come_back_as_themselves():
    base, exchange = torch.arange(12.0).to(torch.bfloat16), Exchange()
    column, row = exchange.ours([base.view(3, 4)[:, 1], base[4:8]])
    assert (column.storage is row.storage, column.offset, column.strides) == (True, 1, (4,))
    exchange.next_stage()
    lent_column, lent_row = exchange.theirs([column, row])
    exchange.next_stage()
    assert exchange.ours(lent_row) is row
    lent_row.zero_()
    exchange.next_stage()
    assert exchange.ours(lent_column).to_numpy().tolist() == [1, 0, 9]
    assert column.to_numpy().tolist() == [1, 5, 9]


def test_equal_weights_are_held_once_but_do_not_alias():
    a, b = Exchange().ours([torch.ones(64), torch.ones(64)])
    assert a.storage is not b.storage and np.shares_memory(a.array, b.array)


@pytest.mark.parametrize("case", CASES)
def test_a_program_goes_to_torchscript_and_back(case):
    model, inputs = CASES[case]()
    program = inspector.load(torch.jit.script(model), inputs)._journal.program
    script = script_of(program, Exchange())
    torch.testing.assert_close(script.entry(*inputs), model(*inputs))
    back = program_of_script(script.holder, Exchange())
    assert_same_outputs(outputs(back, program.samples), outputs(program, program.samples))


@pytest.mark.parametrize("case", CASES)
def test_a_program_goes_to_fx_and_back(case):
    model, inputs = CASES[case]()
    program = inspector.load(model, inputs).run("inline,freeze-flags,constant-propagation")._journal.program
    module = graph_module_of(program, Exchange())
    torch.testing.assert_close(module(*inputs), model(*inputs))
    back = Follower.read(form_of(module), inputs).program
    assert_same_outputs(outputs(back, program.samples), outputs(program, program.samples))


def test_a_live_graph_is_read_as_it_stands():
    function = torch.jit.CompilationUnit("def f(x):\n  return x.relu() + x.relu()\n").f
    dead = function.graph.create("aten::neg", [next(function.graph.inputs())])
    function.graph.prependNode(dead)
    assert operators(inspector.load(function)) == ["neg", "relu", "relu", "add"]


def test_the_stages_of_freezing_end_where_torch_jit_freeze_does():
    scripted = torch.jit.script(trained(Block()))
    staged = inspector.load(scripted, picture()).run("torch:freeze")
    whole = inspector.load(torch.jit.freeze(scripted))
    assert operators(staged) == operators(whole) and "batch_norm" not in operators(whole)
    assert passes_with_steps(staged) == ["torch:freeze_module", "torch:remove_dropout", "torch:fold_frozen_conv_bn"]
    samples = staged._journal.program.samples
    assert_same_outputs(*(outputs(each._journal.program, samples) for each in (staged, whole)))


def test_a_module_pass_sees_the_modules_of_a_file():
    timeline = inspector.load(example_named("conv-bn").path).run("torch:fold_convbn")
    assert "batch_norm" not in operators(timeline) and timeline.check().verdict == "same"


@pytest.mark.parametrize(
    "name", [*PYTORCH.passes, *PYTORCH.pipelines, "torch:canonicalize", "torch:optimize_frozen_graph"]
)
def test_every_listed_pass_keeps_a_sound_model_and_leaves_the_callers_alone(name):
    scripted = torch.jit.script(trained(Block()))
    before = str(scripted.graph)
    assert inspector.check(scripted, picture(), name).verdict == "same"
    assert str(scripted.graph) == before


def test_counterparts_name_passes_that_exist():
    assert all(
        ours in BUILT_IN and all(name in PYTORCH.passes or name in PYTORCH.pipelines for name in theirs)
        for ours, theirs in COUNTERPARTS.items()
    )


def test_our_passes_and_pytorchs_take_turns():
    timeline = inspector.load(Gate().eval(), torch.randn(2, 4)).run(
        "torch:inline,freeze-attributes,fx:cse,torch:dce,dce"
    )
    assert operators(timeline).count("sin") == 1 and timeline.check().verdict == "same"


def test_packed_weights_cross_both_ways():
    timeline = inspector.load(trained(Block()), picture()).run("quantize-static", "torch:freeze_module", "torch:cse")
    assert "conv2d" in operators(timeline) and timeline.check().verdict == "lossy"


def test_a_skipped_step_is_not_in_what_the_next_pass_gets(capsys, tmp_path):
    path = str(tmp_path / "twice.py")
    Path(path).write_text("def forward(x: Tensor):\n    return torch.relu(x) + torch.relu(x)\n")
    assert main(["opt", path, "-p", "torch:cse,torch:constant_pooling", "--skip", "1"]) == 0
    skipped = capsys.readouterr().out
    assert main(["opt", path, "-p", "torch:constant_pooling"]) == 0
    assert normalized(skipped) == normalized(capsys.readouterr().out) and skipped.count("relu") == 2


@pytest.mark.parametrize(
    ("name", "message"), [("torch:peepole", "did you mean torch:peephole"), ("torch:insert_observers", "Recorder")]
)
def test_a_pass_that_cannot_be_run_says_why(name, message):
    with pytest.raises(inspector.InspectorError, match=message):
        inspector.load(example_named("wasteful").path).run(name)


def swap_relu(module: fx.GraphModule):
    for node in module.graph.nodes:
        if node.target in (torch.relu, torch.ops.aten.relu.default):
            node.target = torch.tanh


def double_by_adding(module: fx.GraphModule):
    for node in module.graph.nodes:
        if node.target is torch.ops.aten.mul.Tensor and node.args[1] == 2:
            node.target, node.args = operator.add, (node.args[0],) * 2
    return module


@pytest.mark.parametrize("capture", ["fx", "export", "script", "trace"])
def test_a_wrong_fx_pass_is_blamed_on_every_form(capture):
    report = inspector.check(trained(Block()), picture(), [swap_relu], capture=capture)
    assert (report.verdict, report.pass_name) == ("different", "swap_relu") and "test_passes.py" in str(report)


def test_an_fx_pass_may_add_python_calls_to_an_aten_graph():
    timeline = inspector.load(lambda x: x.sin() * 2, torch.randn(3), capture="export").run(double_by_adding)
    assert operators(timeline) == ["sin", "add"] and timeline.check()
    assert "%sin" in print_graph(timeline._journal.program.graph) and ": Float(3) = aten::add" in str(timeline)


def test_fx_folds_constants_and_removes_dead_nodes():
    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.randn(3))

        def forward(self, x):
            x.cos()
            return x * self.weight.exp()

    timeline = inspector.load(fx.symbolic_trace(Scaled()), torch.randn(3))
    assert operators(timeline) == ["cos", "exp", "mul"]
    assert operators(timeline.run("fx:optimize")) == ["mul"] and timeline.check()


def test_a_pass_that_raises_is_a_failed_step():
    def careless(graph: torch.Graph):
        graph.findNode("aten::missing").destroy()

    report = inspector.check(torch.jit.script(trained(Block())), picture(), careless)
    assert (report.verdict, report.pass_name) == ("broken", "careless") and "AttributeError" in report.reason
