from dataclasses import replace

import pytest

from inspector.debug.fuzzing.generator import random_source
from inspector.ir.graph import Origin
from inspector.layout.diagram import Diagram
from inspector.layout.folding import Folding
from inspector.layout.items import Kind
from tests.layout.drawings import assert_tidy, example, geometry, index_titled, opened, titles, words_on
from tests.pipelines import program_of

CHAIN = """
graph(%x : Tensor):
  %a : Tensor = aten::relu(%x)
  %b : Tensor = aten::tanh(%a)
  %c : Tensor = aten::neg(%b)
  %d : Tensor = aten::exp(%c)
  %e : Tensor = aten::sin(%d)
  return (%e)
"""


def scoped(*scopes):
    program = program_of(CHAIN)
    for node, scope in zip(program.graph.walk(), scopes, strict=True):
        node.origin = Origin(scope)
    return opened(program).scene


def test_literals_are_written_in_their_user_by_name_and_defaults_are_left_out():
    scene = opened("""
        def forward(x: Tensor, w: Tensor):
            return torch.conv2d(x, w, None, [2, 2], [0, 0])
    """).scene
    assert titles(scene) == ["x", "w", "conv2d", "output"]
    assert words_on(scene, "conv2d") == ["stride [2, 2]"]


def test_a_list_that_is_written_to_is_a_node():
    scene = opened("""
        def forward(x: Tensor):
            sizes = [2]
            sizes.append(3)
            return x.view(sizes)
    """).scene
    assert words_on(scene, "ListConstruct") == ["[2]"] and words_on(scene, "view") == []
    assert scene.rect(index_titled(scene, "view"))[1] > scene.rect(index_titled(scene, "append"))[3]


def test_a_scripted_model_shows_its_layers_before_anything_is_inlined():
    scene = Diagram(example().program).scene
    assert {"conv2d", "BatchNorm2d"} <= set(titles(scene))
    assert words_on(scene, "conv2d")[0].startswith("weight ") and words_on(scene, "conv2d")[0].endswith("×3×3")
    assert len(scene.item(index_titled(scene, "conv2d")).site) > 1
    assert_tidy(scene)


def test_a_literal_reaches_into_a_callee_and_is_found_there():
    diagram = opened("""
        def scaled(x: Tensor, by: float):
            return torch.relu(x) * by
        def forward(x: Tensor):
            return scaled(x, 2.5)
    """)
    assert diagram.scene.drawings[index_titled(diagram.scene, "mul")].card.caption == "× 2.5"
    constant = next(node for node in diagram.program.graph.walk() if node.attributes.get("value") == 2.5)
    assert diagram.locate((constant.id,)) == index_titled(diagram.scene, "mul")


def test_a_module_that_is_entered_twice_gets_two_boxes():
    scene = scoped("a", "a", "", "a", "a")
    assert titles(scene).count("a") == 2
    assert_tidy(scene)


def test_a_tower_of_modules_is_one_box_and_a_lone_operator_needs_none():
    scene = scoped("a.b.c", "a.b.c", "", "d.e", "")
    assert [d.card.title for d in scene.drawings if d.item.kind is Kind.MODULE] == ["a.b.c"]
    assert scene.drawings[index_titled(scene, "exp")].card.caption == "e"


def test_a_check_starts_as_a_chip():
    program = program_of("""
        def forward(x: Tensor):
            if x.dim() != 4:
                raise ValueError("wrong rank")
            return x
    """)
    assert "check" in titles(Diagram(program).scene) and "RaiseException" not in titles(Diagram(program).scene)
    assert "RaiseException" in titles(opened(program).scene)


def test_branches_lie_side_by_side_and_both_reach_the_user():
    scene = opened("""
        def forward(x: Tensor, flag: bool):
            if flag:
                y = x.relu()
            else:
                y = x.tanh().exp().sin()
            return y.neg()
    """).scene
    assert scene.rect(index_titled(scene, "then"))[2] < scene.rect(index_titled(scene, "else"))[0]
    makers = {edge.source for edge in scene.edges_into(index_titled(scene, "neg"))}
    assert makers == {index_titled(scene, "relu"), index_titled(scene, "sin")}


def test_a_loop_names_what_it_carries():
    scene = opened("""
        def forward(x: Tensor, n: int):
            total = x
            for i in range(n):
                total = total + i
            return total
    """).scene
    assert {"for i in range(n)", "i", "total", "next total"} <= set(titles(scene))
    assert_tidy(scene)


def test_a_recursive_call_is_a_plain_node():
    program = program_of("""
        def again(x: Tensor):
            return x.relu()
        def forward(x: Tensor):
            return again(x)
    """)
    name = next(name for name in program.functions if name.endswith("again"))
    program.functions[name] = replace(program.graph, name=name)
    assert titles(opened(program).scene) == ["x", "CallFunction", "output"]


@pytest.mark.parametrize("text", ["graph():\n  return ()", "graph(%x : Tensor):\n  return (%x, %x)"])
def test_a_graph_with_no_nodes_can_be_drawn(text):
    assert len(geometry(opened(text).scene)["edges"]) == text.count("%x") * 2 // 3


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_are_tidy_open_and_closed(seed):
    program = program_of(random_source(seed))
    assert_tidy(opened(program).scene)
    assert_tidy(Diagram(program, Folding(depth=0)).scene)
