import numpy as np
import pytest

from inspector.analysis.explanation import label
from inspector.ir.tensor import Tensor
from inspector.runtime.running import RunSettings
from inspector.workspace.tensors import moments
from inspector.workspace.tensors.trace import Trace
from tests.pipelines import journal_of, program_of

NESTED = """
def double(x: Tensor):
    return x * 2

def forward(x: Tensor):
    for i in range(2):
        if i == 0:
            x = double(x)
        else:
            x = x.neg()
    return x.abs()
"""


class Stepper:
    def __init__(self, source, passes="", **settings):
        self.program, arguments = program_of(source), [Tensor.of(np.array([[1, 2], [3, 4]], np.float32))]
        if passes:
            journal_of(self.program, passes, inputs=lambda: arguments)
        self.trace, self.index = Trace(self.program, arguments, RunSettings(**settings)), 0

    def go(self, *moves):
        return [self._go(move) for move in moves]

    def _go(self, move):
        self.index = self.trace.moved(self.index, move)
        return label(self.program.nodes[self.trace.sites[self.index][-1]])

    def to(self, kind):
        self.go(next(site for site in self.trace.sites if self.program.nodes[site[-1]].kind == kind))
        return self.trace.moment(self.index)


def values(moment, start, side="value"):
    return next(getattr(entry, side).array.tolist() for entry in moment.entries if entry.name.startswith(start))


def test_stepping_enters_loops_branches_and_calls_and_comes_back():
    stepper = Stepper(NESTED)
    first = ["Param", "eq", "Param", "Param", "mul", "CallFunction", "If"]
    forward = [*first, "Param", "eq", "Param", "neg", "If", "Loop", "abs", "Return"]
    assert stepper.go(*["next"] * 16) == [*forward, "Return"]
    assert stepper.go(*["previous"] * 16) == [*forward[-2::-1], "Param", "Param"]
    assert stepper.go("over", "over") == ["Loop", "abs"]
    stepper.to("aten::mul")
    assert stepper.go("out", "out", "out") == ["CallFunction", "If", "Loop"]


@pytest.mark.parametrize("kept_bytes", [1, 1 << 20])
def test_each_trip_has_its_own_values_however_few_are_kept(kept_bytes, monkeypatch):
    monkeypatch.setattr(moments, "_KEPT_BYTES", kept_bytes)
    stepper = Stepper("def forward(x: Tensor):\n  for i in range(500):\n    x.add_(1)\n  return x")
    stepper.to("aten::add_")
    visits = stepper.trace.visits(stepper.trace.sites[stepper.index])
    for trip in (499, 0, 250, 249):
        moment = stepper.trace.moment(visits[trip])
        assert moment.trips == (trip,)
        assert (values(moment, "argument self")[0][0], values(moment, "result")[0][0]) == (trip + 1, trip + 2)


def test_a_write_through_a_view_shows_in_its_base_and_not_in_the_past():
    stepper = Stepper("def forward(x: Tensor):\n  y = x * 1\n  top = y[0]\n  y[1].zero_()\n  return y, top")
    write = stepper.to("aten::zero_")
    assert [entry.name.partition(".")[0] for entry in write.entries if entry.name.startswith("written")] == [
        "written %y"
    ]
    assert values(write, "written") == [[1, 2], [0, 0]]
    assert values(write, "written", "before") == [[1, 2], [3, 4]]
    assert values(write, "result", "before") == values(write, "argument self") == [3, 4]
    assert values(stepper.to("aten::mul"), "result") == [[1, 2], [3, 4]]


def test_a_planned_value_outlives_the_reuse_of_its_bytes():
    stepper = Stepper("def forward(x: Tensor):\n  return x.neg().exp().sin().cos().abs()", "static-runtime")
    assert values(stepper.to("aten::neg"), "result") == [[-1, -2], [-3, -4]]


def test_a_node_that_raises_ends_the_run_with_its_arguments():
    stepper = Stepper("def forward(x: Tensor):\n  return x.neg().reshape(3).abs()")
    assert stepper.go("next", "next", "next") == ["neg", "reshape", "reshape"]
    assert "do not suit" in stepper.trace.failure
    assert values(stepper.trace.moment(stepper.index), "argument self") == [[-1, -2], [-3, -4]]


def test_random_values_are_the_same_each_time_that_they_are_looked_at(monkeypatch):
    monkeypatch.setattr(moments, "_KEPT_BYTES", 1)
    stepper = Stepper("def forward(x: Tensor):\n  return torch.rand_like(x).neg()")
    assert values(stepper.to("aten::neg"), "argument") == values(stepper.to("aten::rand_like"), "result")
