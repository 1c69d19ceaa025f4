"""Programs to draw, and questions to ask of a scene."""

import itertools
import json
import random

from inspector.formats.loading import load
from inspector.layout.diagram import Diagram
from inspector.layout.export import to_json
from inspector.layout.folding import Folding
from inspector.workspace.engine.examples import example_named
from tests.pipelines import journal_of, program_of


def example(name="conv-bn"):
    """The journal of a bundled example, at its start."""
    found = example_named(name)
    journal = journal_of(load(found.path), found.pipeline)
    journal.seek(0)
    return journal


def long_graph(size, seed=0):
    """A flat graph with skip connections, and some dead nodes."""
    chance, lines = random.Random(seed), ["graph(%v0 : Tensor):"]
    for index in range(1, size + 1):
        far = max(0, index - 1 - chance.randrange(6))
        lines.append(f"  %v{index} : Tensor = aten::mul(%v{index - 1}, %v{far})")
        if index % 50 == 0:
            lines.append(f"  %dead{index} : Tensor = aten::neg(%v{index})")
    return program_of("\n".join([*lines, f"  return (%v{size})"]))


def opened(program):
    return Diagram(program_of(program) if isinstance(program, str) else program, Folding(everything=True))


def move(journal, position):
    """Seek, and return the steps that were passed."""
    low, high = sorted((journal.position, position))
    journal.seek(position)
    return journal.steps[low:high]


def titles(scene):
    return [drawing.card.title for drawing in scene.drawings[1:]]


def index_titled(scene, title):
    return titles(scene).index(title) + 1


def words_on(scene, title):
    return [" ".join(field).strip() for line in scene.drawings[index_titled(scene, title)].card.lines for field in line]


def geometry(scene):
    return json.loads(to_json(scene, 0))


def assert_tidy(scene):
    """Siblings stay apart and inside their box, and edges run square, from end to end, around all other cards."""
    layout = geometry(scene)
    boxes = {n["id"]: (n["x"], n["y"], n["x"] + n["w"], n["y"] + n["h"]) for n in layout["nodes"]}
    assert len(boxes) == len(layout["nodes"])
    for a, b in itertools.combinations(layout["nodes"], 2):
        assert a["parent"] != b["parent"] or not _meet(boxes[a["id"]], boxes[b["id"]])
    for node in layout["nodes"]:
        inner, outer = boxes[node["id"]], boxes.get(node["parent"], scene.bounds)
        assert outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]
    cards = boxes.keys() - {node["parent"] for node in layout["nodes"]}
    for edge in layout["edges"]:
        assert edge["points"][0][1] == boxes[edge["from"]][3] and edge["points"][-1][1] == boxes[edge["to"]][1]
        for (x0, y0), (x1, y1) in itertools.pairwise(edge["points"]):
            assert (abs(x0 - x1) < 1e-6 or y0 == y1) and y0 <= y1
            assert not any(_meet((min(x0, x1), y0, max(x0, x1), y1), boxes[card]) for card in cards)


def _meet(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
