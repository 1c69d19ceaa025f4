"""The palette, and commands that have to wait."""

from pathlib import Path

import pytest
import shiboken6
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication, QInputDialog

import inspector.ui
from inspector.cli.main import main
from inspector.ui.shell.palette import ranked
from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.request import Request

pytestmark = pytest.mark.usefixtures("worker_in_process")


@pytest.mark.parametrize(
    "typed, name",
    [
        ("storage", "panel:storage"),
        ("stor", "panel:storage"),
        ("alias", "overlay:alias"),
        ("shared-output", "fault:shared-output-storage"),
        ("run", "run"),
        ("theme dark", "theme:dark"),
    ],
)
def test_the_palette_puts_the_best_fit_first(typed, name):
    assert ranked(typed)[0].name == name


def test_a_command_never_runs_inside_a_widget_that_it_could_delete(classifier, monkeypatch):
    """Opening a file runs an event loop. That once deleted the palette under its own key handler."""
    user, seen = classifier, []
    user.press("Ctrl+K")
    palette = QApplication.activePopupWidget()
    user.type("propagating")
    palette.field.returnPressed.connect(lambda: seen.append("key handled"))

    def begin(lesson):
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        seen.append((lesson.name, shiboken6.isValid(palette)))

    monkeypatch.setattr(user.window.tutor, "begin", begin)
    user.press("Return")
    assert seen == ["key handled", ("devices", True)]
    user.press("Ctrl+K", "Esc")
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not shiboken6.isValid(palette)


def test_no_popup_deletes_itself_when_it_closes():
    sources = Path(inspector.ui.__file__).parent.rglob("*.py")
    assert not [path.name for path in sources if "WidgetAttribute.WA_DeleteOnClose" in path.read_text("utf-8")]


def test_n_waits_for_the_fold_while_the_passes_run(user):
    user.window.files.open(Request((example_named("conv-bn").path,)))
    user.window.menus.actions["next-notable"].trigger()
    assert user.session.is_recording and user.position == 0
    user.wait()
    assert user.position == next(number for number, step in enumerate(user.work.journal.steps, 1) if step.tensors)


@pytest.mark.parametrize(
    "flags, passes, overlay",
    [([], ("propagate-device",), "device"), (["-p", "dce", "--overlay", "alias"], ("dce",), "alias")],
)
def test_an_example_opens_with_its_own_pipeline_and_overlay(monkeypatch, flags, passes, overlay):
    opened = []
    monkeypatch.setattr("inspector.ui.app.run_window", lambda request, *_: opened.append(request) or 0)
    monkeypatch.setattr("inspector.ui.startup.exit_in_place_of_abort", lambda explain: None)
    assert main(["example:devices", *flags]) == 0
    assert (opened[0].passes, opened[0].overlay) == (passes, overlay)
    assert flags or opened == [example_named("devices").request]


def test_another_function_of_the_file_can_be_chosen(user, tmp_path, monkeypatch):
    (path := tmp_path / "two.py").write_text("def first(x):\n    return x.neg()\ndef second(x):\n    return x.abs()\n")
    user.open(path)
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("first", True))
    user.window.menus.actions["entry"].trigger()
    assert [node.kind for node in user.work.program.graph.walk()] == ["aten::neg"]
