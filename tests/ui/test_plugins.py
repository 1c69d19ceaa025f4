"""These start the real worker, as the point is what happens in which process."""

import os

from inspector.ir.journal import Status
from inspector.ui.controllers.blame import blamed, checked
from inspector.workspace.engine.examples import example_named
from tests.plugins.writing import CRASH, EXAMPLE, HANG, WRONG, example_that, write

WASTEFUL = example_named("wasteful").path


def save(user, path, text):
    """As an editor does it, and then wait for the passes to run again."""
    recording = user.session.recording
    write(path.parent, text, "saving").replace(path)
    user.wait(lambda: user.session.recording is not recording and user.window.is_settled())


def test_a_wrong_pass_is_blamed_and_mended_with_the_view_kept(user, tmp_path):
    plugin = write(tmp_path, f"{WRONG}\nimport os\nassert os.getpid() != {os.getpid()}")
    user.open(WASTEFUL, plugins=(plugin,), overlay="readers")
    user.press("Ctrl+B")
    user.wait()
    assert blamed(user.session).pass_name == "collect-terms"
    user.session.select((next(node.id for node in user.work.program.graph.walk() if node.kind == "aten::sqrt"),))
    canvas = user.window.workbench.graph.canvas
    canvas.look_at(10, sum(canvas.scene.bounds[1::2]) / 2, 1.7)
    before = user.position, user.work.selection.site, canvas.camera.x, canvas.camera.y, canvas.camera.zoom

    save(user, plugin, EXAMPLE)
    canvas.settle()
    assert checked(user.session).report.verdict.name == "SAME"
    assert (user.position, user.work.selection.site, canvas.camera.x, canvas.camera.y, canvas.camera.zoom) == before
    assert canvas.look.overlay.title == "Readers" and canvas.updatesEnabled()


def test_a_hang_and_a_crash_are_failed_steps_and_the_window_lives(user, tmp_path):
    plugin = write(tmp_path, example_that(HANG, 0.5))
    user.open(WASTEFUL, plugins=(plugin,))
    user.press("End")
    assert user.work.step.status is Status.FAILED and HANG in user.read("step") and user.position == 17
    save(user, plugin, example_that(CRASH))
    assert CRASH in user.read("step") and "crashed" in user.read("step")
    user.press("Left", "A")
    user.wait()
    assert user.panels["passes"].next_pass.actions()[0].text() == "collect-terms\tfails"
    user.press("Esc")


def test_a_new_plugin_is_edited_in_the_window(user, tmp_path, monkeypatch):
    path = tmp_path / "new.py"
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (str(path), ""))
    user.open(WASTEFUL, passes=("optimize",))
    user.press("F5")
    user.wait()
    user.window.menus.actions["plugin-new"].trigger()
    user.wait()
    assert user.panels["source"].is_in_view
    assert user.work.request.passes == ("optimize", "collect-terms")
    editor = user.panels["source"].editable.editor
    assert editor.find("def collect_terms")
    user.type("def renamed(")
    user.wait(lambda: bool(editor.mistaken_line))
    assert "renamed" not in path.read_text()

    user.press("Ctrl+S")
    user.wait(lambda: "Cannot load new.py, line" in user.banner)
    assert len(user.work.journal.steps) == 17
    user.press("Backspace", "Ctrl+S")
    user.wait(lambda: user.work.request.passes == ("optimize", "renamed") and user.window.is_settled())
    assert user.work.journal.steps[-1].rule == "renamed"

    user.window.menus.actions["plugin-unload"].trigger()
    user.wait()
    assert (user.work.request.passes, user.work.request.plugins) == (("optimize",), ())
