"""Refusals are easy to find, names are links, and no message speaks of a flag."""

import ast
import re
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint

import inspector
from inspector.bundled import RESOURCES
from inspector.formats.inputs import InputSpec
from inspector.layout.items import Kind
from inspector.ui.widgets.wording import native_keys, without_flags

pytestmark = pytest.mark.usefixtures("worker_in_process")

ROUTE = """
def route(x: Tensor, fast: bool, n: int, gain: float):
    for i in range(n):
        x = x * gain
    return x if fast else -x
"""


def select(user, kind):
    user.session.select(next((node.id,) for node in user.work.program.graph.walk() if node.kind == kind))
    user.wait()


def test_a_declined_fold_shows_in_its_nodes_history_its_passs_row_and_the_timeline(user):
    user.open(RESOURCES / "lessons" / "tapped_conv.py", inputs=InputSpec(shapes=((1, 2, 6, 6),)))
    row = next(row for row in user.panels["passes"].model.root.children if row.text == "fold-frozen-conv-bn")
    assert row.declined == 1 and "fold-frozen-conv-bn declined batch_norm" in user.read("step")
    select(user, "aten::batch_norm")
    assert "WHY WAS THIS NOT REWRITTEN?" in user.read("selection") and "also uses" in user.read("selection")
    user.click_link("selection", "fold-frozen-conv-bn", after="HISTORY")
    assert "Declined by fold-frozen-conv-bn" in user.read("step")

    timeline, refusal = user.window.workbench.timeline, user.work.refusal
    user.press("Esc", "Home")
    user.click(timeline, QPoint(round(timeline.x_of(refusal.position)), 7))
    assert user.work.refusal == refusal and user.selected.kind == "aten::batch_norm"
    assert user.panels["passes"].tree.currentIndex().data() == refusal.title


def test_a_name_leads_to_its_node_even_if_the_step_removed_it(user, tmp_path):
    (path := tmp_path / "dead.ir").write_text("graph(%x : Tensor):\n  %y : Tensor = aten::neg(%x)\n  return (%x)\n")
    user.open(path, passes=("dce",))
    user.press("End")
    user.click_link("step", "%y")
    assert (user.position, user.selected.kind) == (0, "aten::neg")


def test_a_modules_name_in_a_step_is_a_link(classifier):
    classifier.press("N")
    fold = classifier.position
    classifier.click_link("step", "stem.norm")
    assert (classifier.position, classifier.selected.kind) == (fold - 1, "aten::batch_norm")


def test_a_box_has_a_selection_of_its_own(classifier):
    user, canvas = classifier, classifier.window.workbench.graph.canvas
    user.press("N", "Left")
    canvas.pick(
        next(
            index
            for index, drawing in enumerate(canvas.scene.drawings)
            if drawing.item.kind is Kind.MODULE and drawing.item.scope == ("down",)
        )
    )
    user.wait()
    page = user.read("selection")
    assert page.startswith("down") and all(
        part in page for part in ("ConvBlock", "1 conv2d", "4x8x24x24", "4x16x12x12")
    )
    user.click_link("selection", "conv2d", after="OPERATORS")  # The very node that stood for the box.
    assert user.read("selection").startswith("aten::conv2d") and canvas.selected_box is None


def test_numbers_and_flags_have_fields_and_every_argument_is_in_view(user, tmp_path):
    (path := tmp_path / "route.py").write_text(ROUTE)
    user.open(path, passes=("optimize",))
    panel = user.shown("inputs")
    user.wait()
    assert "Inputs panel" in panel.problem.text() and "--" not in panel.problem.text()
    assert all(
        field.visibleRegion().boundingRect() == field.rect()
        for field in (panel.fields[0].shape, *panel.scalars.values())
    )
    for field, text in ((panel.fields[0].shape, "2"), (panel.scalars[2].editor, "3"), (panel.scalars[3].editor, "-2")):
        user.click(field)
        user.type(text)
        user.press("Return")
    user.click(panel.scalars[1].editor)
    user.press("Down", "Down", "Return")
    user.wait()
    assert user.work.inputs().values[1:] == [False, 3, -2.0] and "fast: False, n: 3, gain: -2.0" in panel.summary.text()
    user.click(panel.scalars[2].editor)
    user.type(".5")
    user.press("Return")
    assert "takes a whole number" in panel.problem.text() and user.work.inputs().values[2] == 3


def test_no_message_about_a_file_or_its_inputs_names_a_flag_in_the_window():
    root, flag = Path(inspector.__file__).parent, re.compile(r"(?<![\w-])--(inputs|shapes|dtypes|entry|training)\b")
    trees = [
        ast.parse(path.read_text("utf-8")) for part in ("formats", "passes") for path in (root / part).rglob("*.py")
    ]
    texts = [node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    messages = [text for text in texts if isinstance(text, str) and flag.search(text)]
    assert len(messages) > 5 and not [text for text in map(without_flags, messages) if flag.search(text)]
    assert without_flags("so it has no range; give finite --inputs").endswith(
        "choose finite inputs in the Inputs panel"
    )
    assert without_flags("a -- b, x--y") == "a -- b, x--y"


def test_keys_are_spelled_as_a_mac_has_them(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    assert native_keys("Save (Ctrl+Shift+S), or Alt+Up") == "Save (⌘⇧S), or ⌥Up"
