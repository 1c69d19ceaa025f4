import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox

from inspector.passes.notation import spell
from inspector.workspace.engine.examples import example_named

pytestmark = pytest.mark.usefixtures("worker_in_process")


@pytest.fixture(autouse=True)
def drops_edits_on_closing(monkeypatch):
    monkeypatch.setattr("inspector.ui.controllers.saving.Saving._ask", lambda _: QMessageBox.StandardButton.Discard)


def kinds(user):
    return [node.kind for node in user.work.program.graph.walk()]


def passes_run(user):
    return list(dict.fromkeys(run.name for run in user.work.journal.passes))


def retype(user, panel, old, new):
    editor = user.panels[panel].editable.editor
    editor.moveCursor(editor.textCursor().MoveOperation.Start)
    assert editor.hasFocus() and editor.find(old)
    user.type(new)
    return editor


def test_the_pipeline_is_edited_by_keyboard(user):
    user.open(example_named("wasteful").path, passes=("inline", "cse", "dce"))
    user.press("End", "Ctrl+E", "Down", "Space")
    user.wait()
    assert passes_run(user) == ["inline", "dce"] and user.session.has_unsaved_edits
    assert user.position == len(user.work.journal.steps) > 0
    user.press("Space", "Alt+Down")
    user.wait()
    assert passes_run(user) == ["inline", "dce", "cse"]
    user.press("Up", "Del", "Ins", "Down", "Right", "Return")
    user.wait()
    assert user.work.request.passes == ("inline", "cse", "inline")


def test_apply_next_offers_what_would_change_the_step_on_show(user):
    user.open(example_named("wasteful").path, passes=("optimize",))
    user.press("Right", "A")
    user.wait()
    menu = QApplication.activePopupWidget()
    offered = {action.text().partition("\t")[0]: action for action in menu.actions()}
    assert offered["inline"].text() == "inline\t1 rewrite" and "remove-dropout" not in offered
    QTest.mouseClick(menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(offered["dce"]).center())
    user.wait()
    assert spell(user.work.pipeline) == ("inline@1", "dce") and user.position == len(user.work.journal.steps) > 1


def test_the_graph_follows_the_ir_and_a_mistake_is_marked_in_place(user, tmp_path):
    shutil.copy(example_named("mlp").path, tmp_path / "mlp.pt")
    shutil.copy(example_named("mlp").path.with_suffix(".in.npz"), tmp_path)
    user.open(tmp_path / "mlp.pt")
    user.press("End", "F2")
    before, editable = user.work, user.panels["ir"].editable
    editor = retype(user, "ir", "aten::relu(", "aten::tanh(%lost, ")
    user.wait(lambda: bool(editor.mistaken_line))
    assert editor.mistaken_line == editor.textCursor().blockNumber() + 1 and "%lost" in editable.status.text()
    assert user.work is before
    retype(user, "ir", "%lost, ", " ")
    user.wait(lambda: "aten::tanh" in kinds(user))
    user.press("Esc", "F5")
    user.wait()
    assert editable.text is None and user.session.has_unsaved_edits
    assert user.session.results.comparison.answer.comparison.verdict.name == "SAME"
    assert (tmp_path / "mlp.pt").read_bytes() == example_named("mlp").path.read_bytes()

    user.press("F2")
    user.click(editable.revert)
    user.wait()
    assert "prim::CallMethod" in kinds(user) and not user.session.has_unsaved_edits


def test_save_after_an_edit_asks_for_a_name(user, tmp_path, monkeypatch):
    shutil.copy(example_named("wasteful").path, tmp_path / "mine.py")
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (str(tmp_path / "kept"), ""))
    user.open(tmp_path / "mine.py")
    user.press("Ctrl+5", "F2")
    editor = retype(user, "source", "tanh(x)", "tanh(z)")
    user.press("Ctrl+Return")
    assert editor.mistaken_line == 14
    retype(user, "source", "tanh(z)", "sigmoid(x)")
    user.press("Esc", "Ctrl+S")
    user.wait()
    assert "aten::sigmoid" in kinds(user) and (tmp_path / "kept.recording").exists()
    assert (tmp_path / "mine.py").read_text() == example_named("wasteful").path.read_text()
