import pytest

from inspector.bundled import RESOURCES
from inspector.debug.check import check
from inspector.debug.reduction.reduce import reduce
from inspector.debug.reduction.step_pieces import pieces_of_step
from inspector.errors import InspectorError
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load
from inspector.formats.recording.file import Recipe
from inspector.ir.printer import print_graph
from inspector.ir.values import tensors_in, walk
from inspector.passes.catalogue import Pass
from inspector.passes.rules import Applied, rewrite
from inspector.passes.table import PASSES
from inspector.runtime.running import RunSettings
from tests.debug.programs import function, network, nodes, noise, optimized, stages, tensor


@pytest.fixture
def forget(monkeypatch):
    """Registers the pass `forget`, which takes an operator for the identity, in every function."""

    def register(kind):
        @rewrite(kind)
        def forget_operator(node, edit):
            edit.replace(node, node.inputs[0])
            return Applied("It does nothing.")

        def run(driver):
            graphs = driver.program.functions.values()
            driver.sweep(forget_operator, nodes=[node for graph in graphs for node in graph.walk()])

        monkeypatch.setitem(PASSES, "forget", Pass(run, "", edits_classes=True))

    return register


def reduced(program, arguments, *passes):
    journal = optimized(program, *passes)
    text = print_graph(journal.program.graph)
    reduction = reduce(journal, check(journal, arguments), Recipe(passes))
    assert print_graph(journal.program.graph) == text
    small = reduction.recording.journal
    assert check(small, small.program.samples).first_bad.pass_name == "forget"
    return reduction, small.program


def test_a_network_is_cut_down_to_the_guilty_operator_at_real_values(forget):
    forget("aten::tanh")
    reduction, program = reduced(network(4), [noise(1, 4, 5, 5)], "freeze", "forget", "dce")
    assert (reduction.operators_before, reduction.operators) == (32, 1)
    assert nodes(program, "aten::tanh") and reduction.recording.recipe.pipeline == ("forget",)
    assert [sample.sizes for sample in program.samples] == [(1, 4, 5, 5)]


def test_a_lost_write_keeps_what_makes_it_visible(forget):
    forget("aten::mul_")
    reduction, program = reduced(network(), [noise(1, 4, 5, 5)], "forget")
    assert reduction.operators <= 2 and nodes(program, "aten::mul_")


def test_branches_and_loops_are_opened(forget):
    forget("aten::neg")
    source = "for _ in range(n):\n    x = x.exp()\n    if n > 1:\n        x = x.sin().neg().cos() + x.neg()\nreturn x"
    reduction, _ = reduced(function(source, "x, n: int"), [tensor([0.5]), 2], "forget")
    assert reduction.operators == 1


def test_a_module_keeps_only_the_weights_that_are_used(forget):
    forget("aten::batch_norm")
    path = RESOURCES / "examples" / "conv-bn.pt"
    whole = load(path)
    reduction, program = reduced(whole, choose_inputs(whole, path, InputSpec()).values, "forget")
    assert reduction.operators == 1
    assert len([held for _, held in walk(program.root) if tensors_in(held)]) == 4


def test_a_good_program_has_nothing_to_reduce():
    journal = optimized(network())
    with pytest.raises(InspectorError, match="nothing to reduce"):
        reduce(journal, check(journal, [noise(1, 4, 5, 5)]), Recipe(("freeze",)))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y = x.sin(); y.add_(1); return y.cos()", "return (x.sin() + 1).cos()"),
        ("return x.sin().cos() + x.sin()", "y = x.sin(); return y.cos() + y"),
        ("y = x.exp() * 2; return (y * 3).sin() + y.dim()", "y = x.exp() * 6; return y.sin() + y.dim()"),
    ],
)
def test_cutting_out_a_sound_step_makes_no_failure_up(before, after):
    journal, arguments = stages(before, after), [noise(3)]
    pieces = list(pieces_of_step(journal, len(journal.steps), arguments, RunSettings()))
    assert len(pieces) > 1 and not any(check(each, each.program.samples).verdict.is_bad for each in pieces)
