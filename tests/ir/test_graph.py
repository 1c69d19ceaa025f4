"""Editing, undoing, copying and verifying graphs."""

from itertools import pairwise

import pytest

from inspector.ir import types
from inspector.ir.copying import flatten
from inspector.ir.editor import Editor
from inspector.ir.printer import print_graph
from inspector.ir.provenance import follow_node
from inspector.ir.verifier import verify
from tests.pipelines import journal_of, program_of

BRANCH = """
    graph(%x : Tensor, %c : bool):
      %a : Tensor = aten::relu(%x)
      %y : Tensor = prim::If(%c)
        block0():
          %b : Tensor = aten::neg(%a)
          -> (%b)
        block1():
          -> (%x)
      return (%y)
"""


@pytest.fixture
def program():
    return program_of(BRANCH)


def test_removing_a_node_drops_the_uses_inside_it_until_undone(program):
    relu, branch, neg = program.graph.walk()
    before, editor = print_graph(program.graph), Editor(program)
    editor.replace(branch, program.arguments[0])
    assert (relu.output.users, neg.alive) == ([], False)
    editor.roll_back()
    assert (relu.output.users, neg.alive) == ([neg], True)
    assert print_graph(program.graph) == before


def test_a_value_in_use_cannot_be_removed(program):
    with pytest.raises(ValueError, match="aten::neg still uses it"):
        Editor(program).remove(program.graph.block.nodes[0])


def test_order_survives_many_insertions_at_one_place(program):
    relu, branch, neg = program.graph.walk()
    editor = Editor(program)
    for _ in range(100):
        editor.cursor = relu.next
        editor.constant(0)
    nodes = program.graph.block.nodes
    assert all(a.dominates(b) and not b.dominates(a) for a, b in pairwise(nodes))
    assert relu.dominates(neg)
    assert not branch.dominates(neg)


def test_call_finds_the_overload_and_fills_in_defaults(program):
    editor = Editor(program)
    editor.cursor = program.graph.block.tail
    node = editor.call("aten::add", program.arguments[0], 2.0)
    assert (node.schema.full_name, node.constant("alpha")) == ("aten::add.Scalar", 1)


@pytest.mark.parametrize(
    ("damage", "flaw"),
    [
        (lambda edit, relu, branch, neg: edit.move(relu, branch.next), "%a is used where it is not defined"),
        (lambda edit, relu, branch, neg: edit.set_input(branch.next, 0, neg.output), "%b is used where"),
        (lambda edit, relu, branch, neg: edit.set_results(neg.block, []), "must be 1, not 0"),
        (lambda edit, relu, branch, neg: edit.set_type(relu.output, types.INT), "it returns Tensor"),
        (lambda edit, relu, branch, neg: edit.set_input(branch, 0, relu.output), "where bool is needed"),
        (lambda edit, relu, branch, neg: relu.output.uses.clear(), "use list"),
    ],
)
def test_the_verifier_names_the_flaw(program, damage, flaw):
    assert verify(program) is None
    damage(Editor(program), *program.graph.walk())
    assert flaw in str(verify(program))


CALLS = "def inner(a): return a.tanh()\ndef forward(x): return inner(x) + inner(x)"


def test_flatten_leaves_the_program_alone_and_maps_each_call_apart():
    program = program_of(CALLS)
    before = print_graph(program.graph)
    flat = flatten(program)
    assert print_graph(program.graph) == before
    assert verify(flat.program) is None
    assert len({node for site, node in flat.nodes.items() if node.kind == "aten::tanh" and len(site) == 2}) == 2


def test_provenance_follows_a_node_through_inlining_and_cse_and_back():
    program = program_of(CALLS)
    flat = flatten(program)
    first, second = (site for site, node in flat.nodes.items() if node.kind == "aten::tanh")
    journal = journal_of(program, "optimize")
    end = len(journal.steps)
    (tanh,) = (node for node in program.graph.walk() if node.kind == "aten::tanh")
    assert follow_node(journal, second, 0, end) == (tanh.id,)
    assert follow_node(journal, (tanh.id,), end, 0) == first
