"""Two handles on the timeline, the merged graph and the Diff panel."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from inspector.formats.loading import load
from inspector.formats.recording.file import Recording, write_recording
from inspector.ir.journal import Journal
from inspector.ir.tensor import Tensor
from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.request import Request

pytestmark = pytest.mark.usefixtures("worker_in_process")


def marked(user):
    caption = user.window.workbench.diff.caption
    user.wait(lambda: caption.text().startswith("From step {} to step {}".format(*user.work.span)))
    user.wait(lambda: "…" not in caption.text())
    canvas = user.window.workbench.canvas
    items = {canvas.scene.item(index): change for index, change in canvas.look.marks.changes.items()}
    return sorted(change.value + item.node.kind for item, change in items.items() if item.node)


def test_the_panel_shows_the_step_against_the_one_before(user):
    user.open(example_named("views").path, passes=("dce",), step=1)
    user.session.show_panel("diff")
    user.look()
    user.wait()
    assert user.panels["diff"].caption.text() == "From step 0 to step 1: 0 lines added, 1 removed"
    user.click_line("diff", "aten::zero_")
    assert user.selected.kind == "aten::zero_"


def test_keys_move_both_handles(user):
    user.open(example_named("views").path, passes=("dce",), step=2)
    user.press("D")
    assert marked(user) == ["−aten::select"]
    user.press("[", "Right")
    assert marked(user) == ["−aten::clone", "−aten::select", "−aten::zero_"]
    user.press("Shift+D")
    assert user.selected.kind == "aten::clone"
    user.press("Esc")
    assert user.window.workbench.canvas is user.window.workbench.graph.canvas and user.position == 3


def test_the_second_handle_is_set_and_dragged_with_the_mouse(user):
    user.open(example_named("views").path, passes=("dce",), step=1)
    timeline, left = user.window.workbench.timeline, Qt.MouseButton.LeftButton
    at_2, at_3 = (QPoint(round(timeline.x_of(step)), 25) for step in (2, 3))
    QTest.mouseClick(timeline, left, Qt.KeyboardModifier.ShiftModifier, at_3)
    assert user.work.span == (1, 3)
    QTest.mousePress(timeline, left, pos=at_3)
    QTest.mouseMove(timeline, at_2)
    QTest.mouseRelease(timeline, left, pos=at_2)
    user.look()
    assert (user.position, user.work.anchor) == (1, 2) and marked(user) == ["−aten::select"]


def test_inlining_does_not_drown_what_a_whole_pipeline_did(classifier):
    classifier.press("D")
    assert "Δaten::conv2d" in marked(classifier)
    caption = classifier.window.workbench.diff.caption.text()
    assert (
        caption.startswith(f"From step 0 to step {len(classifier.work.journal.steps)}") and "inlining aside" in caption
    )


def test_between_files_an_argument_alone_is_a_change(user, tmp_path):
    for name, axis in (("a", 0), ("b", 1)):
        (tmp_path / f"{name}.py").write_text(f"def f(x):\n    return torch.softmax(x.sin(), {axis}).cos()\n")
    user.window.files.open(Request((tmp_path / "a.py", tmp_path / "b.py")))
    user.wait()
    user.press("D")
    assert marked(user) == ["Δaten::softmax"]


def test_between_files_a_weight_alone_is_a_change(user, tmp_path):
    path = example_named("conv-bn").path
    program = load(path)
    slots = program.root.slots["stem"].slots["conv"].slots
    slots["weight"] = Tensor.of(np.flip(slots["weight"].array, 0).copy())
    write_recording(Recording(Journal(program)), tmp_path / "other")
    user.window.files.open(Request((path, tmp_path / "other")))
    user.wait()
    user.press("D")
    assert marked(user) == ["Δaten::conv2d"]
    user.session.show_panel("diff")
    user.look()
    user.wait()
    assert "stem.conv.weight has another value" in user.panels["diff"].view.lines
