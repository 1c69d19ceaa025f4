import itertools
import pickle
import re

import pytest

from inspector.bundled import RESOURCES
from inspector.debug.graph_diff.diff import diff_graphs, diff_lines
from inspector.debug.graph_diff.stages import without_calls
from inspector.debug.values.pairing import pair_values
from inspector.errors import InspectorError
from inspector.formats.loading import load
from inspector.ir.printer import print_graph
from inspector.ir.verifier import verify
from tests.debug.programs import Builder, function, network, nodes, noise, optimized, stages, tensor
from tests.pipelines import journal_of_stages

CONV_BN = RESOURCES / "examples" / "conv-bn.pt"
BODIES = [
    "return x.sin() + x.cos()",
    "a = x.cos(); b = x.sin(); return a + b, a",
    "if x.sum() > 0:\n    x = x.sin()\nelse:\n    x = x.cos() + 1\nreturn x",
    "for _ in range(3):\n    if x.sum() > 0:\n        x = x.sin()\nreturn x",
    "if x.sum() > 0:\n    for _ in range(3):\n        x = x.sin()\nreturn x",
    "return x",
]


def nameless(program):
    names = {}
    return re.sub(r"%[\w.]+", lambda name: f"%{names.setdefault(name[0], len(names))}", print_graph(program.graph))


def kinds(program, sites):
    return sorted(kind for site in sites if (kind := program.nodes[site[-1]].kind).startswith("aten::"))


@pytest.mark.parametrize(("a", "b"), list(itertools.permutations(BODIES, 2)))
def test_a_step_turns_any_graph_into_any_other_and_back(a, b):
    journal = stages(a, b)
    for position, body in ((end := len(journal.steps), b), (0, a), (end, b)):
        journal.seek(position)
        assert verify(journal.program) is None
        assert nameless(journal.program) == nameless(function(body))
    assert print_graph(diff_graphs(journal, 0, end).merged.graph)


def test_a_module_and_a_bare_graph_can_follow_each_other():
    programs = [load(CONV_BN), network(), optimized(load(CONV_BN)).program]
    wanted = [nameless(without_calls(program)) for program in programs]
    journal = journal_of_stages([(str(index), program) for index, program in enumerate(programs)])
    for position in (2, 1, 0):
        journal.seek(journal.passes[position].end)
        assert verify(journal.program) is None and nameless(journal.program) == wanted[position]


def test_folded_convolutions_keep_their_ids_and_stand_for_the_batch_norms():
    journal = journal_of_stages([("a", network()), ("b", optimized(network()).program)])
    diff = diff_graphs(journal, 0, len(journal.steps))
    assert (kinds(diff.merged, diff.added), kinds(diff.merged, diff.removed)) == ([], ["aten::batch_norm"] * 3)
    assert kinds(diff.merged, diff.changed).count("aten::conv2d") == 3
    pairing = pair_values(journal, len(journal.steps), [noise(1, 4, 5, 5)])
    assert pairing.first_divergence is None and not pairing.unpaired


def scaled(factor):
    build = Builder(slots={"w": tensor([factor])})
    return build.returning(build("relu", build("mul", build.x, build.attribute("w"))))


def test_a_change_to_weights_or_arguments_alone_is_a_change():
    for journal in (
        journal_of_stages([("a", scaled(1)), ("b", scaled(2))]),
        stages("return (x * 1).relu()", "return (x * 1.0).relu()"),
    ):
        diff = diff_graphs(journal, 0, 1)
        assert kinds(diff.merged, diff.changed | diff.added) == ["aten::mul"]


def test_an_equal_stage_touches_no_node():
    assert not any(journal_of_stages([("a", network()), ("b", network())]).step(1).touched())


def test_stages_must_take_the_same_arguments():
    with pytest.raises(InspectorError, match="not stages of one program"):
        journal_of_stages([("a", function("return x")), ("b", function("return x", "x, y"))])


def test_a_removed_node_is_put_back_in_its_place():
    diff = diff_graphs(stages("return x.sin().neg().cos()", "return x.sin().cos().exp()"), 0, 1)
    assert [node.kind[6:] for node in diff.merged.graph.walk()] == ["sin", "neg", "cos", "exp"]
    assert [kinds(diff.merged, sites) for sites in (diff.added, diff.removed)] == [["aten::exp"], ["aten::neg"]]


def test_any_two_positions_of_a_pipeline_can_be_diffed_in_either_order():
    journal = optimized(load(CONV_BN), "mobile")
    positions = [0, 1, *range(7, len(journal.steps), len(journal.steps) // 2), len(journal.steps)]
    for start, end in itertools.permutations(positions, 2):
        diff = diff_graphs(journal, start, end)
        assert diff.added | diff.changed | diff.removed
        assert all(diff.merged.nodes[site[-1]].alive for site in diff.added | diff.changed | diff.removed)
    assert journal.position == len(journal.steps)
    assert print_graph(pickle.loads(pickle.dumps(diff)).merged.graph) == print_graph(diff.merged.graph)


def test_the_diff_of_a_long_graph_crosses_to_another_process():
    body = "\n".join(["x = x.sin()"] * 600)
    diff = pickle.loads(pickle.dumps(diff_graphs(stages(f"{body}\nreturn x.neg()", f"{body}\nreturn x"), 0, 1)))
    assert kinds(diff.merged, diff.removed) == ["aten::neg"] and len(diff.merged.graph.block.nodes) == 601


def diff_text(journal, start, end):
    return "".join(f"{line.sign} {line.text}\n" for line in diff_lines(journal, start, end))


def test_the_text_shows_lines_and_weights_that_changed():
    text = diff_text(stages("return x.sin().cos()", "return x.cos()"), 0, 1)
    assert re.search(r"^-.*aten::sin", text, re.M) and re.search(r"^\+.*aten::cos", text, re.M)
    journal = optimized(load(CONV_BN), "fold-conv-bn")
    assert re.search(r"^! .*weight has another value", diff_text(journal, 0, journal.position), re.M)
    assert diff_text(journal, 1, 1) == "" and nodes(journal.program, "prim::CallMethod")
