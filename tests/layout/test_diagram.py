import random
from collections import Counter
from pathlib import Path

import pytest

from inspector.debug.fuzzing.generator import random_source
from inspector.formats.loading import load
from inspector.ir.graph import Origin
from inspector.layout import grouping, outline
from inspector.layout.diagram import Diagram
from inspector.layout.folding import Folding
from inspector.layout.items import Kind
from inspector.layout.walking import neighbourhood
from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.sites import every_site
from tests.layout.drawings import assert_tidy, example, geometry, index_titled, long_graph, move, opened, titles
from tests.pipelines import journal_of, program_of

FIXTURES = Path(__file__).parents[1] / "formats/torchscript/fixtures"


def assert_follows(journal, positions):
    diagram = opened(journal.program)
    for position in positions:
        diagram.follow(move(journal, position))
        diagram.arrange()
        anew = opened(journal.program)
        fresh = anew.scene
        sites = [site for site, _, _ in every_site(journal.program)]
        assert list(map(diagram.locate, sites)) == list(map(anew.locate, sites)), position
        assert geometry(diagram.scene) == geometry(fresh), position
        assert [d.card for d in diagram.scene.drawings] == [d.card for d in fresh.drawings], position


@pytest.mark.parametrize("passes", ["freeze", "mobile"])
def test_following_a_model_gives_what_starting_afresh_does(passes):
    journal, chance = journal_of(example().program, passes), random.Random(0)
    starts = [chance.randrange(len(journal.steps)) for _ in range(8)]
    assert_follows(journal, [position for start in starts for position in (start, start + 1, start)])


@pytest.mark.parametrize("seed", range(6))
def test_following_a_random_program_gives_what_starting_afresh_does(seed):
    journal = journal_of(random_source(seed), "optimize")
    count = len(journal.steps)
    assert_follows(journal, [*range(count, -1, -1), *range(0, count, 3)])


def test_a_model_with_its_boxes_closed_follows_steps_and_finds_nodes_in_them():
    journal, chance = example(), random.Random(1)
    diagram = Diagram(journal.program, Folding(0))
    for position in (start + by for start in chance.sample(range(len(journal.steps) - 1), 8) for by in (0, 1, 2)):
        diagram.follow(move(journal, position))
        diagram.arrange()
        anew = Diagram(journal.program, Folding(0))
        assert [it.card for it in diagram.scene.drawings] == [it.card for it in anew.scene.drawings]
        for site, _, _ in chance.sample(list(every_site(journal.program)), 10):
            ways = [
                [box.key for item in it.hosts(site) for box in (item, *it.boxes_around(item))] for it in (diagram, anew)
            ]
            assert ways[0] == ways[1]


def test_inlining_leaves_the_layers_in_line():
    def layers():
        scene = diagram.scene
        found = [i for i, title in enumerate(titles(scene), 1) if title in ("conv2d", "BatchNorm2d")]
        return sorted((scene.anchor(i)[::-1], scene.item(i).scope, scene.drawings[i].card.title) for i in found)

    journal = example()
    diagram = Diagram(journal.program)
    before = layers()
    diagram.follow(move(journal, journal.passes[0].end))
    diagram.arrange()
    assert layers() == before and len(before) > 3


def test_a_step_in_a_long_graph_lays_out_only_its_own_section():
    journal = journal_of(long_graph(1500), "dce")
    journal.seek(10)
    diagram = opened(journal.program)
    before = set(diagram.scene.drawings)
    diagram.follow(move(journal, 11))
    diagram.arrange()
    sections = [drawing for drawing in diagram.scene.drawings[1:] if drawing.item.kind is Kind.SECTION]
    assert len(sections) > 10 and len(set(sections) - before) <= 2


def test_sections_lose_no_edge(monkeypatch):
    def edges():
        return sorted((edge["from"], edge["to"]) for edge in geometry(opened(program).scene)["edges"])

    program = long_graph(320)
    cut = edges()
    assert_tidy(opened(program).scene)
    monkeypatch.setattr(grouping, "_LONGEST_UNCUT", 10_000)
    assert cut == edges()


def test_a_closed_module_stays_closed_when_it_is_inlined():
    journal = example()
    diagram = Diagram(journal.program)
    box = next(d.item for d in diagram.scene.drawings if d.inside and d.item.kind is Kind.MODULE)
    diagram.folding.choose(box, False)
    diagram.follow(move(journal, len(journal.steps)))
    diagram.arrange()
    inside = [d.item.scope for d in diagram.scene.drawings if d.item.scope[: len(box.scope)] == box.scope]
    assert inside == [box.scope]


def test_a_node_in_a_closed_box_is_found_at_that_box():
    program = example().program
    everything = opened(program).scene
    site = everything.item(index_titled(everything, "batch_norm")).site
    diagram = Diagram(program, Folding(depth=0))
    assert diagram.scene.item(diagram.locate(site)).kind is Kind.MODULE
    assert not diagram.scene.is_box[diagram.locate(site)]


def test_a_neighbourhood_keeps_only_the_cards_and_edges_near_its_centre():
    diagram = Diagram(example().program)
    diagram.only = neighbourhood(diagram.scene, [index_titled(diagram.scene, "BatchNorm2d")], 1)
    diagram.arrange()
    assert (~diagram.scene.is_box).sum() == 3 and len(list(diagram.scene.edges())) == 2
    assert_tidy(diagram.scene)


def models():
    """Scripted models with their calls and inlined, and random programs that are put in a module."""
    for path in [example_named("conv-bn").path, *sorted(FIXTURES.glob("*.pt"))]:
        yield load(path)
        yield journal_of(load(path), "inline").program
    for seed in range(10):
        program = program_of(random_source(seed))
        for node in program.nodes.values():
            node.origin = Origin("layer")
        yield program


def outside_of(item):
    return (
        item.key,
        item.kind,
        set(item.inputs),
        item.outputs,
        item.results,
        set(item.writes),
        item.weight,
        item.is_aside,
        item.operators(),
    )


def test_a_box_whose_contents_wait_is_as_it_would_be_with_them(monkeypatch):
    waited = Counter()
    for program in models():
        lazy = Diagram(program, Folding(0))
        waited.update(item.kind for item in Diagram(program, Folding(0)).root.walk() if not item.has_contents)
        with monkeypatch.context() as patch:
            patch.setattr(outline, "_LARGEST_UNOPENED", 0)
            patch.setattr(outline, "_way_to_call", lambda arguments, scope: None)
            eager = Diagram(program, Folding(0))
        assert all(item.has_contents for item in eager.root.walk())
        assert [it.card for it in lazy.scene.drawings] == [it.card for it in eager.scene.drawings]
        for site, _, _ in reversed(list(every_site(program))):
            assert [item.key for item in lazy.hosts(site)] == [item.key for item in eager.hosts(site)]
            assert lazy.locate(site) == eager.locate(site)
        assert list(map(outside_of, lazy.root.walk())) == list(map(outside_of, eager.root.walk()))
    assert waited[Kind.CHECK] and waited[Kind.CONTROL] and waited[Kind.MODULE] and waited[Kind.CALL]
