"""Memory planning: who is managed, for how long, and that runs really use the buffer."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.analysis.audit import Severity
from inspector.analysis.lifetimes import Lifetime, most_live
from inspector.analysis.memory_map import memory_map
from inspector.analysis.survey import Survey
from inspector.debug.check import check
from inspector.debug.verdicts import Verdict
from inspector.errors import InspectorError, RunError
from inspector.ir.editor import Editor
from inspector.ir.printer import print_graph
from inspector.passes.planning.policies import Need, by_size, most_recently_freed
from inspector.runtime.planned import Slot, attributes_with, plan_of
from tests.pipelines import assert_same_outputs, journal_of, outputs, program_of, refusals, tensor

X = tensor(4, 16)
BYTES = 4 * 16 * 4

CHAIN = """
def forward(x):
    a = x.sin()
    b = a.cos()
    c = b.exp()
    d = c.tanh()
    return d + 1
"""
TWO_OUTPUTS = """
def forward(x):
    spread, centre = torch.var_mean(x * 2, [1])
    return spread * 3 - centre
"""
PROGRAMS = {
    "view": "a = x.sin()\nv = a.t()\nb = x.cos().exp().tanh()\nreturn v.t() + b",
    "write through a view": "a = x.sin()\nv = a[0]\nb = x.cos().exp()\nv.add_(b[1])\nreturn a * b.tanh()",
    "list": "kept = [x.sin()]\nkept.append(x.cos())\nb = x.exp().tanh().abs()\nreturn torch.cat(kept) + b.sum()",
    "dict": "kept = {'a': x.sin()}\nkept['b'] = x.exp().tanh().abs()\nreturn kept['a'] + kept['b'].cos().sin()",
    "branch": "a = x.sin()\nif x.sum() > 0:\n    b = a.cos()\nelse:\n    b = a\nreturn x.exp().tanh().abs() + b",
    "read in a loop": "a = x.sin()\ny = x\nfor i in range(x.size(0)):\n    y = (y + a).cos().exp().sin()\nreturn y + 1",
    "carried": "a, b = x, x\nfor i in range(x.size(0)):\n    a, b = (a + b).sin(), a\nreturn a - b",
    "collected": "ys = [x]\nfor i in range(x.size(0)):\n    ys.append((x + i).sin())\nreturn torch.stack(ys).sum(0)",
    "nested": "y = x\nfor i in range(x.size(0)):\n    a = y.sin()\n    for j in range(i):\n"
    "        y = (y * a).cos().exp()\nreturn y + 1",
    "strides": "a = x.t().sin()\nreturn a.t().view(-1) + a.stride(1)",
    "storage offset": "a = x.sin()\nb = a.cos()\nreturn b.as_strided([2, 2], [1, 1], 3) + a.sum() + b.storage_offset()",
    "resized": "a = x.sin()\nb = x.cos()\ntorch.cat([b, b], out=a)\nreturn a + b.sum()",
    "data-dependent": "a = x[x > 0].sin()\nb = a.cos()\nreturn (a + b).exp()",
}


def planned(text, passes="plan-memory", arguments=(X,), **options):
    return journal_of(text, passes, inputs=lambda: arguments, **options)


def slots(journal):
    return {value.base_name: slot for value, slot in plan_of(journal.program).items()}


@pytest.mark.parametrize("passes", ["plan-memory", "plan-memory-pytorch", "static-runtime"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_results_stay_the_same_on_any_input(name, passes):
    text = "def forward(x):\n    " + PROGRAMS[name].replace("\n", "\n    ")
    program = planned(text, passes).program
    assert plan_of(program)
    for x in (X, tensor(4, 16, seed=5), tensor(3, 8), tensor(9, 40)):
        assert_same_outputs(outputs(program, [x]), outputs(program_of(text), [x]))
    survey = Survey(program)
    survey.run([X])
    assert [finding.message for finding in survey.findings() if finding.severity is Severity.ERROR] == []


def test_a_chain_needs_two_slots_and_the_result_none():
    journal = planned(CHAIN)
    low, high = Slot(0, BYTES), Slot(BYTES, BYTES)
    assert slots(journal) == {"a": low, "b": high, "c": low, "d": high}
    assert len(journal.steps) == 4
    assert "may be returned" in refusals(journal)
    journal.seek(0)
    assert not plan_of(journal.program)


def test_a_value_that_outlives_its_trip_is_unmanaged():
    journal = planned("def forward(x):\n    " + PROGRAMS["collected"].replace("\n", "\n    "))
    assert "outlives its trip of the loop through %ys" in refusals(journal)


def test_a_bad_plan_gives_bad_numbers():
    text = "def forward(x):\n    a = x.sin()\n    b = x.cos()\n    return a - b"
    program = planned(text).program
    _, b = plan_of(program)
    Editor(program).set_attributes(b.node, attributes_with(b.node, {b: Slot(0, BYTES)}))
    assert not outputs(program, [X])["output_0"].any()


def test_an_output_over_an_input_is_a_violation():
    program = planned(CHAIN).program
    b = list(plan_of(program))[1]
    Editor(program).set_attributes(b.node, attributes_with(b.node, {b: Slot(64, BYTES)}))
    with pytest.raises(RunError, match=r"output %b\S* overlap the input %a\S*, in bytes 64 to 256"):
        outputs(program, [X])
    assert len(memory_map(program, [X]).violations) == 2


def test_shared_output_storage_is_caught_and_blamed():
    assert check(planned(TWO_OUTPUTS, "static-runtime"), [X]).verdict is Verdict.SAME
    journal = planned(TWO_OUTPUTS, "static-runtime", faults=frozenset({"shared-output-storage"}))
    report = check(journal, [X])
    assert (report.verdict, report.first_bad.pass_name) == (Verdict.BROKEN, "plan-memory")
    assert "%centre" in journal.step(report.first_bad.step).reason
    survey = Survey(journal.program)
    survey.run([X])
    (finding,) = survey.findings()
    assert (finding.severity, finding.node.kind) == (Severity.ERROR, "aten::var_mean")


def test_the_map_is_plain_data():
    program = planned(CHAIN).program
    found = pickle.loads(pickle.dumps(memory_map(program, [tensor(8, 16)])))
    assert (found.peak, found.lower_bound, found.without_reuse) == (2 * BYTES, 2 * BYTES, 4 * BYTES)
    assert [row.outgrown_to for row in found.managed] == [2 * BYTES] * 4
    assert [found.timeline[row.last] for row in found.managed[:-1]] == [row.node for row in found.managed[1:]]


def test_a_plan_survives_printing_but_not_another_pass():
    program = planned(CHAIN).program
    assert list(plan_of(program_of(print_graph(program.graph))).values()) == list(plan_of(program).values())
    assert not plan_of(planned(CHAIN, "plan-memory,cse").program)
    assert slots(planned(CHAIN, "plan-memory-pytorch,plan-memory")) == slots(planned(CHAIN))


def test_a_malformed_plan_is_refused():
    text = print_graph(planned(CHAIN).program.graph).replace("offsets=[0]", "offsets=[-8]")
    with pytest.raises(InspectorError, match="one whole number"):
        outputs(program_of(text), [X])


def test_a_graph_without_weights_is_planned_from_shapes():
    text = """
    graph(%x : Tensor):
      %w : Float(32, 16) = prim::Constant[value=<Tensor>]()
      %none : NoneType = prim::Constant()
      %a : Tensor = aten::linear(%x, %w, %none)
      %b : Tensor = aten::relu(%a)
      return (%b)
    """
    assert slots(planned(text)) == {"a": Slot(0, 4 * 32 * 4)}


def test_missing_inputs_are_named():
    with pytest.raises(InspectorError, match="memory planning needs inputs"):
        journal_of(CHAIN, "static-runtime")


def test_pytorch_policy_is_blind_to_size():
    needs = [Need(Lifetime(first, first + 1, None), size) for first, size in enumerate([640, 64, 64, 640])]
    assert [place.offset for place in most_recently_freed(needs)] == [0, 640, 0, 640]
    assert max(place.offset + need.size for place, need in zip(by_size(needs), needs, strict=True)) == 704


@pytest.mark.parametrize("policy", [by_size, most_recently_freed])
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 5), st.integers(1, 9)), max_size=14))
def test_no_two_live_tensors_share_bytes(policy, rows):
    needs = [Need(Lifetime(first, first + length, None), size) for first, length, size in sorted(rows)]
    owners = np.zeros((20, 9 * 14), int)
    for (lifetime, size), place in zip(needs, policy(needs), strict=True):
        owners[lifetime.first : lifetime.last + 1, place.offset : place.offset + size] += 1
    assert owners.max() <= 1
    assert owners.sum(1).max() == most_live(needs)


def test_the_guilty_step_of_a_shared_output_names_what_it_places_and_says_why():
    journal = planned(TWO_OUTPUTS, "static-runtime", faults=frozenset({"shared-output-storage"}))
    step = journal.step(check(journal, [X]).first_bad.step)
    first, second = journal.program.nodes[step.subject].outputs
    assert step.title == f"var_mean · {second!r}" and step.reason.startswith(f"{second!r} gets")
    assert f"starts where {first!r} does" in step.reason and "lowest gap" not in step.reason


def test_the_map_has_clashes_that_no_single_node_shows():
    source = """
        def forward(x: Tensor):
            flat = x.reshape(-1) * 2
            kept = flat.sum()
            values, order = torch.sort(flat)
            return values.sum() + order.sum() + kept.sum()
    """
    assert not memory_map(planned(source, "plan-memory").program).clashes
    found = memory_map(planned(source, "plan-memory", faults=frozenset({"shared-output-storage"})).program, [X])
    wrong = {
        frozenset((a.value, b.value))
        for a, b in itertools.combinations(found.managed, 2)
        if max(a.first, b.first) <= min(a.last, b.last)
        and max(a.offset, b.offset) < min(a.offset + a.size, b.offset + b.size)
    }
    assert {frozenset(each.value for each in clash.pair) for clash in found.clashes} == wrong
    assert wrong > {frozenset(violation.values) for violation in found.violations}
