import shutil
import sys

import pytest
from PySide6.QtCore import QMimeData, QObject, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage
from PySide6.QtWidgets import QApplication, QFileDialog

from inspector.errors import InspectorError
from inspector.formats.inputs import InputSpec
from inspector.ui.app import run_window, show_unexpected
from inspector.ui.session.file_watcher import SaveWatcher
from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.request import Request
from tests.ui.user import User

pytestmark = pytest.mark.usefixtures("worker_in_process")

GRAPH = """graph(%x : Tensor):
  %dead : Tensor = aten::tanh(%x)
  %y : Tensor = aten::relu(%x)
  return (%y)
"""


def kinds(user):
    return [node.kind for node in user.work.program.graph.walk()]


@pytest.fixture
def graph_file(tmp_path):
    path = tmp_path / "graph.ir"
    path.write_text(GRAPH)
    return path


def test_a_bad_file_gets_one_message_and_the_open_graph_stays(classifier, tmp_path, monkeypatch):
    bad = tmp_path / "<b>cut.pt"
    bad.write_bytes(example_named("conv-bn").path.read_bytes()[:9000])
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(bad), ""))
    classifier.press("Down")
    work, position, notices = classifier.work, classifier.position, len(classifier.session.notices)
    classifier.press("Ctrl+O")
    assert classifier.banner.startswith(f"Cannot open {bad}: ") and len(classifier.session.notices) == notices + 1
    assert classifier.window.banner.text.textFormat() == Qt.TextFormat.PlainText
    assert QApplication.activeModalWidget() is None and classifier.window.preferences.recent == []
    classifier.press("Esc", "Right")
    assert classifier.work is work and classifier.position == position + 1 and not classifier.banner


def test_a_missing_file_leaves_the_start_page(user, tmp_path):
    user.open(tmp_path / "nothing.pt")
    assert "no such file" in user.banner and user.window.start_page.isVisible()
    user.press("Right", "F5", "Ctrl+F", "Ctrl+1", "P", "Esc")
    assert not user.session.is_open


def test_pasted_text_and_dropped_files_open(user, graph_file):
    QApplication.clipboard().setText(GRAPH.replace("relu", "sigmoid"))
    user.press("Ctrl+V")
    assert kinds(user) == ["aten::tanh", "aten::sigmoid"] and user.window.preferences.recent == []
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(graph_file))])
    gesture = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(user.window, QDragEnterEvent(QPointF(9, 9), *gesture))
    QApplication.sendEvent(user.window, QDropEvent(QPointF(9, 9), *gesture))
    assert kinds(user) == ["aten::tanh", "aten::relu"] and user.window.preferences.recent == [graph_file]


def test_several_files_are_stages_to_step_through_and_compare(user, graph_file):
    later = graph_file.with_name("later.ir")
    later.write_text(GRAPH.replace("relu", "neg"))
    user.window.files.open(Request((graph_file, later), inputs=InputSpec(shapes=((3,),))))
    user.wait()
    user.press("Right", "F5")
    user.wait()
    assert kinds(user) == ["aten::tanh", "aten::neg"] and "later.ir" in user.read("step")
    assert "Different at step 1" in user.read("compare")


def test_inputs_that_do_not_fit_are_told_of_and_the_graph_opens(user, graph_file):
    user.open(graph_file, inputs=InputSpec(shapes=((1,), (2,))))
    assert "has 2 entries" in user.banner and user.work.is_recorded
    user.click(user.window.banner.offer)
    assert "has 2 entries" in user.panels["inputs"].problem.text()


def test_a_changed_file_is_reloaded_unless_it_is_broken(user, graph_file):
    user.window.files.open(Request((graph_file,)))
    graph_file.write_text(GRAPH[:30])
    user.wait(lambda: "Cannot open" in user.banner)
    assert kinds(user) == ["aten::tanh", "aten::relu"]
    saved = graph_file.with_name("saved")
    saved.write_text(GRAPH.replace("relu", "neg"))
    saved.replace(graph_file)
    user.wait(lambda: "aten::neg" in kinds(user))
    assert not user.banner


@pytest.mark.parametrize("change", ["folder", "link"])
def test_the_watcher_hears_of_a_folder_made_again_and_a_link_repointed(qtbot, tmp_path, change):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.ir").write_text(name)
    (link := tmp_path / "latest").symlink_to("a")
    watcher = SaveWatcher(owner := QObject())
    watcher.watch([link / "model.ir"])
    with qtbot.waitSignal(watcher.saved):
        if change == "folder":
            shutil.rmtree(tmp_path / "a")
            (tmp_path / "b").rename(tmp_path / "a")
        else:
            link.unlink()
            link.symlink_to("b")
    with qtbot.waitSignal(watcher.saved):
        (link / "model.ir").write_text("again")
    owner.deleteLater()


def test_the_next_window_remembers_files_theme_and_docks(user, qtbot, graph_file, tmp_path):
    user.window.files.open(Request((graph_file,)))
    user.window.menus.actions["theme:dark"].trigger()
    user.window.workbench.docks["passes"].close()
    user.window.close()

    later = User(qtbot, tmp_path / "window.ini")
    later.click(later.window.start_page.recent[0])
    dock = later.window.workbench.docks["passes"]
    assert later.work.path == graph_file and later.session.theme.is_dark and not dock.isVisible()
    later.press("Ctrl+K")
    later.type("reset lay")
    later.press("Return")
    assert dock.isVisible()


def test_a_screenshot_is_saved_and_leaves_no_preferences(tmp_path, graph_file):
    picture = tmp_path / "window.png"
    assert run_window(Request((graph_file,), step=1), picture) == 0
    assert QImage(str(picture)).size().toTuple() == (1280, 720)
    assert not (tmp_path / "settings").exists()


def test_a_screenshot_of_a_bad_file_is_an_error_and_no_picture(tmp_path):
    with pytest.raises(InspectorError, match=r"nothing\.pt: there is no such file"):
        run_window(Request((tmp_path / "nothing.pt",)), tmp_path / "window.png")
    assert not (tmp_path / "window.png").exists()


def test_an_unexpected_error_is_shown_once(user, capsys):
    try:
        raise KeyError("lost")
    except KeyError:
        for _ in range(2):
            show_unexpected(user.window, *sys.exc_info())
    assert "KeyError: 'lost'" in user.banner and len(user.session.notices) == 1
    assert "Traceback" in capsys.readouterr().err
