import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

from inspector.formats.loading import load_with_history
from inspector.ir.printer import print_graph
from inspector.ui.widgets.theme import DARK
from inspector.workspace.engine.examples import example_named
from tests.formats.recording.everything import RULE
from tests.formats.recording.test_version_1 import KEPT

Button = QMessageBox.StandardButton
MLP = example_named("mlp").path


@pytest.fixture
def naming(monkeypatch, tmp_path):
    """Say what the user will type into the next file dialog."""
    names = []
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (names.pop(), ""))

    def name(text):
        names.append(text and str(tmp_path / text))
        return tmp_path / text

    return name


def answering(user, button):
    def click():
        box = QApplication.activeModalWidget()
        user.click(box.button(button))

    QTimer.singleShot(0, click)


def standing(user):
    canvas = user.window.workbench.graph.canvas
    canvas.settle()
    camera = [round(number, 3) for number in (canvas.camera.x, canvas.camera.window[1], canvas.camera.zoom)]
    shown = [drawing.item.key for drawing in canvas.scene.drawings]
    return user.position, user.work.selection.site, user.work.request.overlay, canvas.pins, camera, shown


def choose_pipeline(user, text):
    box = user.window.toolbar.pipeline
    box.setCurrentText(text)
    box.activated.emit(box.currentIndex())
    user.wait()


def test_a_saved_investigation_comes_back_as_it_stood(classifier, naming):
    user, canvas = classifier, classifier.window.workbench.graph.canvas
    user.press("Ctrl+B")
    user.wait()
    user.press("Home", "N", "F5", "Alt+2")
    user.session.select(next((node.id,) for node in user.work.program.graph.walk() if node.kind == "aten::linear"))
    user.press("Ctrl+D")
    canvas.close_all()
    canvas.zoom_in()
    user.wait()
    before, steps, text = standing(user), len(user.work.journal.steps), print_graph(user.work.program.graph)
    path = naming("case").with_suffix(".recording")
    user.press("Ctrl+S")
    user.wait()
    assert user.banner == f"Saved {path}."

    user.open(MLP)
    user.open(path)
    assert standing(user) == before and before[3] and print_graph(user.work.program.graph) == text
    assert len(user.work.journal.steps) == steps and user.session.results.check.answer.report.first_bad is None
    assert user.session.results.comparison.answer.comparison.position == user.position


def test_the_saved_steps_stay_within_reach(worker_in_process, user):
    user.open(KEPT)
    assert user.position == 2 and user.window.toolbar.pipeline.currentText() == "the saved steps"
    assert "guilty" in user.read("blame")
    user.session.show_rule()
    user.look()
    assert user.panels["source"].view.lines == RULE.split("\n")
    choose_pipeline(user, "optimize")
    assert (
        "guilty" not in [step.title for step in user.work.journal.steps] and not user.session.results.check.has_outcome
    )
    choose_pipeline(user, "the saved steps")
    assert [step.title for step in user.work.journal.steps] == ["harmless", "guilty", "skipped", "failed"]
    assert user.session.results.check.answer.report.first_bad.step == 2


@pytest.mark.parametrize("largest_copy", [1 << 30, 0])
def test_saving_over_the_open_recording_is_safe(user, tmp_path, monkeypatch, largest_copy):
    monkeypatch.setattr("inspector.workspace.engine.copies._LARGEST_COPY", largest_copy)
    user.open(path := tmp_path.joinpath(shutil.copy(KEPT, tmp_path)))
    choose_pipeline(user, "optimize")
    user.press("End", "Ctrl+S")
    steps = user.position
    user.wait()
    user.wait()
    user.session.cancel()
    user.press("F5")
    user.wait()
    assert user.position == user.session.results.comparison.answer.comparison.position == steps
    assert len(load_with_history(path).journal.steps) == steps


def test_unsaved_edits_are_asked_about(worker_in_process, classifier, naming):
    user = classifier
    user.session.has_unsaved_edits = True
    answering(user, Button.Cancel)
    assert not user.window.close()
    answering(user, Button.Save)
    naming("")
    user.open(MLP)
    assert user.work.path.name == "conv-bn.pt" and user.session.has_unsaved_edits

    answering(user, Button.Save)
    path = naming("kept.recording")
    user.open(MLP)
    user.wait(lambda: user.work.path == MLP)
    assert load_with_history(path).journal.steps and not user.session.has_unsaved_edits
    user.session.has_unsaved_edits = True
    answering(user, Button.Discard)
    assert user.window.close()


def test_a_save_that_fails_or_is_cancelled_keeps_the_window_and_says_so(classifier, naming):
    user = classifier
    user.session.has_unsaved_edits = True
    answering(user, Button.Save)
    naming("absent/case.recording")
    user.window.close()
    user.wait()
    assert user.window.isVisible() and "cannot be written" in user.banner and user.session.has_unsaved_edits
    user.window.saving.save_to(naming("case.recording"))
    user.session.cancel()
    user.wait(lambda: "was not saved" in user.banner)
    user.session.has_unsaved_edits = False


def test_the_graph_is_exported_as_it_is_shown(worker_in_process, classifier, naming):
    user = classifier
    user.window.choose_theme("dark")
    user.press("N", "Alt+1")
    user.wait()

    def exported(kind, name):
        path = naming(name)
        user.window.menus.actions[f"export:{kind}"].trigger()
        user.wait()
        assert user.banner == f"Saved {path}."
        return path

    assert QImage(exported("png", "g.png")).pixelColor(0, 0).name() == DARK.canvas
    words = " ".join(ElementTree.parse(exported("svg", "g.svg")).getroot().itertext())
    assert all(word in words for word in ("conv2d", "cpu", "removed"))
    dot = exported("dot", "g.dot").read_text()
    assert all(part in dot for part in (DARK.canvas, "[cpu]", "Δ changed", "− batch_norm"))
    if shutil.which("dot"):
        subprocess.run(["dot", "-Tcanon"], input=dot.encode(), check=True, capture_output=True)
    user.window.workbench.graph.canvas.close_all()
    assert "relu" in dot and "relu" not in exported("dot", "closed.dot").read_text()
    assert "✓ same" in exported("report", "check.html").read_text()
