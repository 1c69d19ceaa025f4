import pytest
import torch
from executorch.backends.xnnpack._passes.fuse_activation_pass import FuseActivationPass
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeProgramManager, to_edge, to_edge_transform_and_lower
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass
from torch import nn
from torch.fx.passes.infra.pass_base import PassBase

import inspector
from inspector.analysis.memory_map import memory_map
from inspector.cli.main import main
from inspector.ir.graph import DELEGATE
from tests.oracle.stacks.models import convnet, steps


def lower(program):
    return to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])


def recorded(model, inputs, *functions, **options):
    recorder = inspector.Recorder(torch.export.export(model, inputs, **options), inputs)
    for function in functions:
        recorder.apply(function)
    return recorder


def kinds(recorder):
    return [node.kind for node in recorder.timeline._journal.program.graph.walk() if node.schema]


class Clamp(ExportPass):
    def call_operator(self, operator, args, kwargs, meta):
        if operator == ops.edge.aten.relu.default:
            return super().call_operator(ops.edge.aten.hardtanh.default, (args[0], 0.0, 50.0), {}, meta)
        return super().call_operator(operator, args, kwargs, meta)


@pytest.mark.parametrize("gain", [1, 100])
def test_an_edge_pass_in_single_rewrites(gain):
    (model, inputs), before = convnet(), PassBase.__call__
    model.second[1].weight.data *= gain
    recorder = recorded(model, inputs, to_edge, lambda edge: edge.transform([Clamp()]))
    report = recorder.timeline.check()
    assert [step.rule for step in steps(recorder.timeline, "by hardtanh")] == ["Clamp"] * 2
    assert recorder.timeline._journal.passes[0].name == "to_edge" and PassBase.__call__ is before
    assert (report.verdict, list(report.modules)) == (("same", []) if gain == 1 else ("different", ["second.2"]))
    assert all(kind.startswith("aten::") for kind in kinds(recorder))


class Odd(nn.Module):
    """It has several results, a list of them, a cast, a factory, a written buffer and an operator for no delegate."""

    def __init__(self):
        super().__init__()
        self.linear, self.total = nn.Linear(8, 8), nn.Buffer(torch.zeros(8))

    def forward(self, x):
        self.total += x.sum(0)
        a, b = self.linear(x).topk(4)[0].split(2, 1)
        return {"sum": (a * b).cumsum(0) + torch.arange(2).float(), "wide": (x + self.total).double().view(-1)}


@pytest.mark.parametrize("first", [to_edge, lower])
def test_odd_operators_all_the_way(first):
    options = {"dynamic_shapes": ({0: torch.export.Dim("rows", min=2, max=6)},)}
    recorder = recorded(Odd(), (torch.randn(3, 8),), first, EdgeProgramManager.to_executorch, **options)
    assert all(kind.startswith(("aten::", "prim::")) for kind in kinds(recorder))
    report = recorder.timeline.check()
    assert report.verdict == "same" and not recorder.timeline._journal.steps[-1].real.why_not, str(report)
    recorder.timeline.save("a.recording")
    assert main(["check", "a.recording", "--scan"]) == 0


def test_a_delegate_holds_its_nodes_and_those_left_outside_say_why():
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.AvgPool2d(2, ceil_mode=True), nn.Softplus()).eval()
    recorder = recorded(model, inputs := (torch.randn(1, 3, 7, 7),), lower)
    journal = recorder.timeline._journal
    delegate = next(node for node in journal.program.graph.walk() if node.kind == DELEGATE)
    assert [node.kind for node in delegate.blocks[0].nodes] == ["aten::convolution", "aten::relu"]
    reasons = {refusal.title: refusal.reason for refusal in journal.passes[0].refusals}
    assert "ceil" in reasons["avg_pool2d · 2"] and "no rule" in reasons["log1p · 3"]
    assert inspector.check(recorder.model, inputs, "dce").verdict == "same"
    (fusion,) = [step for step in journal.steps if step.rule == "FuseActivationPass"]
    assert fusion.opaque and fusion.subject == delegate.id and "-aten_relu_default" in fusion.listing


def test_a_bug_inside_a_back_end_shows_in_the_real_run(monkeypatch):
    monkeypatch.setattr(FuseActivationPass, "get_fused_activation", staticmethod(lambda node: None))
    recorder = recorded(*convnet(), lower, lambda edge: edge.to_executorch())
    report = recorder.timeline.check()
    assert (report.verdict, report.rule) == ("different", "runtime")


def test_the_real_plan_is_run_and_a_bad_one_is_drawn():
    def share(program):
        for node in program.exported_program().graph.nodes:
            if node.op == "call_function" and getattr(node.meta.get("spec"), "mem_offset", None):
                node.meta["spec"].mem_offset = 0

    recorder = recorded(*convnet(), to_edge, lambda edge: edge.to_executorch())
    program, sizes = recorder.timeline._journal.program, recorder.model.executorch_program.execution_plan[0]
    found = memory_map(program, program.samples)
    assert found.lower_bound <= found.peak == sizes.non_const_buffer_sizes[1] and not found.violations
    assert recorder.timeline.check().verdict == "same"
    recorder.apply(share)
    report = recorder.timeline.check()
    assert (report.verdict, report.pass_name) == ("broken", "share") and memory_map(program, program.samples).violations
