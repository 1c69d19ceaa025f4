"""Capture that does not give up, and gradients."""

import dataclasses

import pytest
import torch
from torch import fx, nn

import inspector
from inspector.bridge.copying import reloaded
from inspector.cli.main import main
from tests.oracle.bridge.models import Block, picture, trained

aten = torch.ops.aten


@dataclasses.dataclass
class Pair:
    first: torch.Tensor
    second: torch.Tensor
    note: str = "both"


class Cache:
    def __init__(self, keys):
        self.layers = [{"keys": keys}]


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.layer = function, nn.Linear(4, 4)

    def forward(self, *inputs):
        return self.function(self.layer, *inputs)


MODELS = {
    "named results": lambda: Function(lambda layer, x: layer(x).topk(2)),
    "dataclass": lambda: Function(lambda layer, x: Pair(layer(x), x.sin())),
    "other class": lambda: Function(lambda layer, x: {"y": layer(x), "cache": Cache(x * 2)}),
    "weight_norm": lambda: nn.Sequential(nn.utils.weight_norm(nn.Linear(4, 2))),
    "parametrized": lambda: nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Linear(4, 2))),
    "branch on data": lambda: Function(lambda layer, x: layer(x) if x.sum() > 0 else x),
}


@pytest.mark.parametrize("name", MODELS)
def test_an_ordinary_model_is_captured(name):
    report = inspector.check(MODELS[name]().eval(), torch.rand(3, 4))
    assert report.verdict == "same" and "agrees with eager" in str(report) and "file" not in str(report), str(report)


def test_a_dataclass_may_be_an_argument():
    model = Function(lambda layer, pair: layer(pair.first) + pair.second)
    report = inspector.check(model, (Pair(torch.randn(4), torch.randn(4)),), hunt=True)
    assert report.verdict == "same" and "agrees with eager" in str(report)


def test_named_inputs_may_come_in_any_order():
    class Named(nn.Module):
        def forward(self, a, b):
            return a - b

    a, b = torch.ones(2), torch.zeros(2)
    timeline = inspector.load(torch.export.export(Named(), (), {"a": a, "b": b}), {"b": b, "a": a})
    assert [sample.to_numpy()[0] for sample in timeline._journal.program.samples] == [1, 0]


def seven_over(x):
    return 7 // x


def test_a_capture_that_raises_gives_way_to_the_next_or_else_is_blamed(tmp_path):
    x = torch.tensor(2.0)
    try:
        torch.jit.script(seven_over)(x)
    except RuntimeError:
        pass
    else:
        pytest.skip("this PyTorch scripts it rightly")
    text = str(inspector.check(seven_over, x))
    assert "torch.jit.script did not serve" in text and "Captured with torch.export" in text
    timeline = inspector.load(seven_over, x, capture="script").run("freeze")
    timeline.save(tmp_path / "saved")
    for report in (timeline.check(), inspector.check(tmp_path / "saved")):
        assert (report.verdict, report.pass_name) == ("different", "capture") and "raises" in report.reason


def test_hunted_inputs_are_held_to_eager(tmp_path):
    model, x = MODELS["branch on data"](), torch.rand(3, 4)
    timeline = inspector.load(model, x, capture="trace").run("freeze")
    report = timeline.check(hunt=True)
    assert (report.verdict, report.pass_name) == ("different", "capture") and "agrees with eager" not in str(report)
    timeline.save(tmp_path / "saved")
    assert inspector.check(tmp_path / "saved").pass_name == "capture" and timeline.check().verdict == "same"


def test_a_pass_is_not_blamed_on_inputs_that_the_model_refuses():
    def checked(layer, x):
        if not torch.jit.is_tracing() and not (x >= 0).all():
            raise ValueError("negative")
        return x.abs() + 1

    timeline = inspector.load(Function(checked), torch.rand(4), capture="trace").run(drop(aten.abs.default))
    report = timeline.check(hunt=True)
    assert report.verdict == "same" and "negative values, on which the model raises" in str(report)


def test_the_first_line_says_if_eager_could_not_be_compared():
    report = inspector.check(nn.Dropout(), torch.ones(4))
    assert "could not be held to eager" in report.reason and "agrees with eager" not in str(report)


def test_a_wrong_pass_is_not_said_to_agree_with_eager():
    def spoil(module: fx.GraphModule):
        module.head.bias.data.add_(1)

    report = inspector.check(trained(Block()), picture(), spoil)
    assert report.verdict == "different" and "agrees with eager" not in str(report)


@pytest.mark.parametrize(
    ("model", "inputs", "words"),
    [
        (nn.Linear(4, 4), torch.ones(3), "raises"),
        (nn.Linear(4, 4), object(), "cannot be captured"),
        (nn.Linear(4, 4), None, "inputs"),
        (nn.Linear(4, 4, device="meta"), torch.ones(4), "meta"),
        (fx.symbolic_trace(nn.ReLU()), (torch.ones(1), torch.ones(1)), "takes"),
        (fx.symbolic_trace(nn.ReLU()), torch.eye(2).to_sparse(), "sparse"),
        (nn.Linear, torch.ones(4), "cannot be captured"),
    ],
)
def test_only_our_error_comes_out(model, inputs, words):
    with pytest.raises(inspector.InspectorError, match=words) as caught:
        inspector.check(model, inputs)
    assert "file" not in str(caught.value) and "--" not in str(caught.value)


def drop(target):
    def drop_nodes(module: fx.GraphModule):
        for node in module.graph.find_nodes(op="call_function", target=target):
            node.replace_all_uses_with(node.args[0])
            module.graph.erase_node(node)

    return drop_nodes


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropping_a_detach_changes_only_the_gradient(dtype, tmp_path):
    layers = [Function(lambda layer, x: layer(x.clone()).relu()), Function(lambda layer, x: layer(x) + x.detach() / 8)]
    model, x = nn.Sequential(*layers).to(dtype), torch.randn(3, 4, dtype=dtype)
    timeline = inspector.load(model, x, capture="export").run(drop(aten.clone.default))
    assert "5 gradients" in str(timeline.check(backward=True))
    assert timeline.run(drop(aten.detach.default)).check().verdict == "same"
    report = timeline.check(backward=True)
    assert (report.verdict, report.step) == ("different", 2) and "gradient of" in report.reason
    timeline.save(tmp_path / "saved")
    assert inspector.check(tmp_path / "saved").step == 2 and main(["check", str(tmp_path / "saved")]) == 1


def test_gradients_are_compared_through_branches_and_our_own_passes():
    report = inspector.check(Block(), picture(), backward=True)
    assert report.verdict == "same" and "7 gradients" in str(report), str(report)
    assert "no longer has a gradient" in inspector.check(trained(Block()), picture(), "freeze", backward=True).reason


def test_a_parameter_that_a_pass_replaces_is_not_compared():
    def transpose(module: fx.GraphModule):
        module.turned = nn.Parameter(module.weight.detach().t().clone())
        (node,) = module.graph.find_nodes(op="call_function", target=aten.linear.default)
        with module.graph.inserting_before(node):
            node.target, node.args = aten.addmm.default, (node.args[2], node.args[0], module.graph.get_attr("turned"))

    report = inspector.check(nn.Linear(4, 2), torch.randn(3, 4), transpose, capture="export", backward=True)
    assert report.verdict == "same" and "1 parameter that the passes replaced, such as weight" in str(report)


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.round()

    @staticmethod
    def backward(context, gradient):
        return gradient


def test_a_capture_that_loses_a_custom_backward_is_blamed():
    model = Function(lambda layer, x: StraightThrough.apply(layer(x)))
    report = inspector.check(model, torch.randn(4), capture="export", backward=True)
    assert (report.verdict, report.pass_name) == ("different", "capture") and "gradients" in report.reason


def _inner(x):
    return x.sin()


def _outer(x):
    return _inner(x) + 1


class CallsTwoDeep(nn.Module):
    def forward(self, x):
        return _outer(x)


def test_checking_a_model_leaves_its_scripted_functions_fit_to_be_inlined():
    assert inspector.check(CallsTwoDeep(), torch.randn(3), "freeze", capture="script").verdict == "same"
    assert not torch.jit.script(CallsTwoDeep()).inlined_graph.findAllNodes("prim::CallFunction")


def test_a_tensor_subclass_is_never_saved_as_that_would_crash():
    from torch.testing._internal.two_tensor import TwoTensor

    layer, x, weight = nn.Linear(3, 3), torch.randn(2, 3), TwoTensor(torch.randn(3, 3), torch.randn(3, 3))
    assert reloaded(torch.jit.script(layer)) is not None
    layer.weight = nn.Parameter(weight, requires_grad=False)
    assert reloaded(torch.jit.script(layer)) is None
    assert reloaded(torch.jit.trace(lambda x: x @ weight, x, check_trace=False)) is None
