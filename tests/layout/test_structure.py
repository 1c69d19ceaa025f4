"""Big models by their structure, and what is laid over a finished scene."""

import itertools
import random

import numpy as np
import pytest

from inspector.debug.fuzzing.generator import random_source
from inspector.ir.graph import Origin
from inspector.layout.detours import Detours
from inspector.layout.diagram import Diagram
from inspector.layout.folding import Folding
from inspector.layout.frames import BACK
from inspector.layout.items import Kind
from inspector.layout.scene import touching
from tests.graph_programs import SCRATCH, transformer
from tests.layout.drawings import assert_tidy, geometry, index_titled, move, opened, titles
from tests.pipelines import journal_of, program_of


def cards(scene):
    return [title for index, title in enumerate(titles(scene), 1) if not scene.is_box[index]]


@pytest.mark.parametrize("mask_scope", ["model", ""])
def test_a_transformer_opens_as_its_embedding_its_layers_and_its_head(mask_scope):
    scene = Diagram(transformer(6, mask_scope)).scene
    assert sorted(cards(scene)) == [
        "6 × Layer",
        "embedding",
        "linear",
        "masks and indices",
        "output",
        "table",
        "tokens",
    ]


def test_no_ops_are_drawn_only_when_everything_is_open():
    diagram = Diagram(transformer(1), Folding())
    assert not {"to", "_assert_tensor_metadata"} & set(titles(diagram.scene))
    assert_tidy(diagram.scene)
    for node in diagram.program.graph.walk():
        if node.kind in ("aten::to", "aten::_assert_tensor_metadata"):
            assert diagram.locate((node.id,)) == index_titled(diagram.scene, "embedding")
    diagram.folding = Folding(everything=True)
    diagram.arrange()
    assert {"to", "_assert_tensor_metadata"} <= set(titles(diagram.scene))


@pytest.mark.parametrize(
    ("before", "after", "dtype", "copy"),
    [("Float(2)", "Half(2)", 5, 0), ("Float(2)", "Float(2)", 6, 1), ("Tensor", "Float(2)", 6, 0)],
)
def test_a_cast_that_may_do_something_stays(before, after, dtype, copy):
    program = program_of(f"""
        graph(%x : {before}):
          %dtype : int = prim::Constant[value={dtype}]()
          %copy : bool = prim::Constant[value={copy}]()
          %none : NoneType = prim::Constant()
          %y : {after} = aten::to(%x, %dtype, %copy, %copy, %none)
          return (%y)
    """)
    assert "to" in titles(Diagram(program).scene)


def test_a_residual_leaves_before_the_norm():
    scene = Diagram(transformer(1), Folding()).scene
    sources = {scene.drawings[edge.source].card.title for edge in scene.edges_into(index_titled(scene, "add"))}
    assert sources == {"embedding", "linear"}


def test_reshapes_in_a_row_are_one_card_and_ports_have_names():
    scene = Diagram(transformer(1), Folding()).scene
    assert cards(scene).count("unsqueeze · transpose") == 3
    attention = index_titled(scene, "scaled_dot_product_attention")
    assert scene.drawings[attention].card.ports == ("query", "key", "value", "mask")
    ends = sorted(scene.points(edge.wires[-1])[-1][0] for edge in scene.edges_into(attention))
    assert min(b - a for a, b in itertools.pairwise(ends)) > 36
    assert scene.rect(attention)[0] < ends[0] and ends[-1] < scene.rect(attention)[2]


def test_following_steps_keeps_a_tidy_drawing_as_a_fresh_one_is():
    journal = journal_of(transformer(2), "optimize")
    diagram = Diagram(journal.program, Folding())
    assert any(journal.program.nodes[step.subject].kind == "aten::to" for step in journal.steps)
    for position in [*range(len(journal.steps), -1, -1), len(journal.steps)]:
        diagram.follow(move(journal, position))
        diagram.arrange()
        assert geometry(diagram.scene) == geometry(Diagram(journal.program, Folding()).scene), position


def test_a_module_alone_has_a_pill_for_each_value_that_comes_and_goes():
    diagram = Diagram(transformer(3), Folding())
    diagram.alone = "model.layers.1.attn"
    diagram.arrange()
    kinds = [drawing.item.kind for drawing in diagram.scene.drawings]
    assert (kinds.count(Kind.INPUT), kinds.count(Kind.OUTPUT), cards(diagram.scene).count("linear")) == (3, 1, 4)
    assert_tidy(diagram.scene)


def test_a_write_lies_between_the_reads_of_its_memory_before_and_after_it():
    scene = opened(SCRATCH).scene
    tops = [scene.rect(index_titled(scene, title))[1] for title in ("mul_", "max", "copy_")]
    assert min(scene.rect(i)[1] for i, title in enumerate(titles(scene), 1) if title == "sum") < tops[0] < min(tops[1:])


def test_indexing_is_written_as_in_python():
    captions = {drawing.card.caption for drawing in opened(SCRATCH).scene.drawings}
    assert {"[0]", "[:, 1]", "[:]"} <= captions


@pytest.mark.parametrize("seed", range(8))
def test_detours_go_around_cards_and_extra_cards_cover_nothing(seed):
    scene, chance = opened(random_source(seed)).scene, random.Random(seed)
    rects, detours = scene.rects[~scene.is_box], Detours(scene)
    for _ in range(6):
        source, target = map(tuple, chance.sample(rects.tolist(), 2))
        route = detours.route(source, target)
        assert route[0][0] in source[::2] and route[-1][0] in target[::2] and target[1] < route[-1][1] < target[3]
        for (x0, y0), (x1, y1) in itertools.pairwise(route):
            assert x0 == x1 or y0 == y1
            assert not len(
                touching(rects + np.array([1, 1, -1, -1]), (min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)))
            )
    for _ in range(4):
        place = detours.place(150, 48, tuple(chance.choice(rects.tolist())))
        assert not len(touching(rects, place)) and not len(touching(scene.segments, place))


@pytest.mark.parametrize(("result", "is_folded"), [("y", True), ("y + turned", False)])
def test_a_rotary_embedding_is_one_card_unless_a_part_of_it_is_used_again(result, is_folded):
    program = program_of(f"""
        def forward(x: Tensor, cos: Tensor, sin: Tensor):
            plain = x * cos
            first, second = x.chunk(2, -1)
            turned = torch.cat([-second, first], -1)
            y = plain + turned * sin
            return torch.softmax({result}, 0)
    """)
    for node in program.graph.walk():
        node.origin = Origin("attention")
    assert ("rotary embedding" in cards(Diagram(program).scene)) == is_folded


def test_a_back_edge_meets_its_pills_at_their_sides():
    scene = opened("""
        def forward(x: Tensor, n: int):
            for _ in range(n):
                x = x.relu()
            return x
    """).scene
    (back,) = (wire for wire, it in enumerate(scene.wires) if it.value[-1] == BACK)
    for (x, y), pill in zip(scene.points(back)[::3], scene.ends(back), strict=True):
        left, top, right, bottom = scene.rect(pill)
        assert x in (left, right) and top < y < bottom


@pytest.mark.parametrize("copy", ["cuda", "cpu", "contiguous"])
def test_what_may_copy_a_tensor_lies_below_the_writes_before_it(copy):
    scene = opened(f"def f(x):\n    y = x.sin()\n    y[0].add_(x.cos().exp().sum())\n    return y.{copy}()\n").scene
    assert scene.rect(index_titled(scene, "add_"))[1] < scene.rect(index_titled(scene, copy))[1]
