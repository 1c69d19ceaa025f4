import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from PySide6.QtGui import QImage

from inspector.errors import InspectorError
from inspector.ui.export.pictures import render
from inspector.workspace.engine.examples import example_named
from inspector.workspace.overlays.overlay import Mark, Overlay, Swatch, Tone
from tests.layout.drawings import example, long_graph
from tests.pipelines import program_of

MARKUP = """
graph(%x : Tensor):
  %s : str = prim::Constant[value="<b>a & \\"b\\"</b>"]()
  %y : Tensor = custom::op(%x, %s)
  return (%y)
"""


def words_of(svg):
    return [element.text.strip() for element in ElementTree.parse(svg).iter() if element.tag.endswith("}text")]


def test_json_keeps_ids_from_step_to_step(tmp_path):
    def nodes(position):
        journal.seek(position)
        render(journal.program, tmp_path / "graph.json", len(journal.steps))
        layout = json.loads((tmp_path / "graph.json").read_text())
        assert layout["steps"] == len(journal.steps)
        found = {node["id"]: node["op"] for node in layout["nodes"]}
        assert {node["parent"] for node in layout["nodes"]} <= {None, *found}
        return found

    journal = example()
    fold = max(number for number, step in enumerate(journal.steps) if step.formula)
    before, after = nodes(fold), nodes(fold + 1)
    assert [op for id_, op in before.items() if id_ not in after and op != "module"] == ["aten::batch_norm"]
    assert after.items() <= before.items()


def test_json_is_the_same_in_every_run_and_needs_no_qt(tmp_path):
    script = (
        "import sys; from pathlib import Path; from inspector.formats.loading import load;"
        "from inspector.ui.export.pictures import render; render(load(Path(sys.argv[1])), Path(sys.argv[2]), 0);"
        "assert 'PySide6' not in sys.modules"
    )
    for seed in "12":
        command = [sys.executable, "-c", script, example_named("conv-bn").path, tmp_path / f"{seed}.json"]
        subprocess.run(command, check=True, env={**os.environ, "PYTHONHASHSEED": seed})
    assert (tmp_path / "1.json").read_bytes() == (tmp_path / "2.json").read_bytes()


def test_text_from_a_file_stays_text_in_svg(tmp_path):
    render(program_of(MARKUP), tmp_path / "graph.svg", 0)
    assert '"<b>a & "b"</b>"' in words_of(tmp_path / "graph.svg")


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_reads_the_dot_file(tmp_path):
    render(program_of(MARKUP), tmp_path / "graph.dot", 0)
    subprocess.run(["dot", "-Tsvg", "-O", tmp_path / "graph.dot"], check=True)
    assert '"<b>a & "b"</b>"' in words_of(tmp_path / "graph.dot.svg")


def test_a_picture_has_the_overlay_the_step_and_their_legend(tmp_path):
    journal = example()
    fold = next(number for number, step in enumerate(journal.steps, 1) if step.formula)
    journal.seek(fold)
    swatch = Swatch("on the card", Tone.CATEGORY)
    overlay = Overlay("Device", [swatch], {(journal.program.arguments[0].id,): Mark(swatch, "cuda:1")})
    render(journal.program, tmp_path / "graph.svg", fold, overlay, step=journal.step(fold))
    assert {"Device", "on the card", "cuda:1", "changed", "removed"} <= set(words_of(tmp_path / "graph.svg"))


def test_a_huge_graph_is_scaled_down(tmp_path):
    render(long_graph(3000), tmp_path / "graph.png", 0)
    image = QImage(str(tmp_path / "graph.png"))
    assert 10_000 < image.height() < 32_768
    assert len({image.pixel(x, y) for x in range(image.width()) for y in range(5000, 5030)}) > 1


@pytest.mark.parametrize(
    ("name", "message"), [("graph.bmp", r"\.png, \.svg"), ("absent/graph.png", "cannot be written")]
)
def test_a_bad_path_gets_a_message_and_leaves_no_file(tmp_path, name, message):
    with pytest.raises(InspectorError, match=message):
        render(program_of(MARKUP), tmp_path / name, 0)
    assert list(tmp_path.iterdir()) == []
