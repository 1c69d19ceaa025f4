"""The graph keeps most of the window: a panel takes room when it has something to say, and gives it back."""

import pytest
from PySide6.QtCore import QPoint, QSize, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QTabBar

from inspector.ui.shell.window import first_size
from inspector.workspace.engine.examples import example_named
from tests.ui.user import User

pytestmark = pytest.mark.usefixtures("worker_in_process")


def graph_share(user):
    user.look()
    graph = user.window.workbench.graph
    return graph.width() * graph.height() / (user.window.width() * user.window.height())


def test_the_graph_has_half_of_the_window_and_gets_it_back(classifier):
    user, workbench = classifier, classifier.window.workbench
    at_first = graph_share(user)
    assert at_first >= 0.5
    user.press("Ctrl+4")
    with_ir = graph_share(user)
    user.press("F2")
    assert graph_share(user) < with_ir < at_first
    user.press("Esc")
    assert graph_share(user) == with_ir
    for name in ("pair", "tensor", "module", "diff", "notices", "ir"):
        user.window.menus.actions[f"panel:{name}"].trigger()
        assert workbench.in_drawer == [name]
    assert graph_share(user) == with_ir and not [bar for bar in workbench.findChildren(QTabBar) if bar.isVisible()]
    user.click(user.window.panel_bar.buttons["ir"])
    assert graph_share(user) == at_first

    user.press("Ctrl+B")
    user.wait()
    assert "no step is to blame" in user.read("blame") and graph_share(user) > 0.47
    user.open(example_named("mlp").path)
    assert not user.panels["blame"].isVisible()


def test_a_height_that_was_dragged_is_kept(classifier):
    user, workbench = classifier, classifier.window.workbench
    dock = workbench.docks["ir"]
    user.press("Ctrl+4")
    before, grip = dock.height(), QPoint(dock.geometry().center().x(), dock.y() - 1)
    QTest.mousePress(workbench, Qt.MouseButton.LeftButton, pos=grip)
    QTest.mouseMove(workbench, grip - QPoint(0, 90))
    user.wait(lambda: dock.height() > before)
    QTest.mouseRelease(workbench, Qt.MouseButton.LeftButton, pos=grip - QPoint(0, 90))
    user.press("Ctrl+5", "Ctrl+4", "N")
    assert dock.height() == before + 90


def test_a_folds_weights_stay_in_sight_with_or_without_a_selection(classifier):
    user, step = classifier, classifier.panels["step"].browser
    user.press("N")
    assert not user.panels["selection"].isVisible() and step.verticalScrollBar().maximum() == 0
    user.click_link("step", "conv2d")
    assert user.panels["selection"].is_in_view and user.selected.kind == "aten::conv2d"
    assert step.cursorRect(step.document().find("mean", step.document().find("after:"))).bottom() < step.height()
    user.press("Esc")
    assert not user.panels["selection"].isVisible()


def test_a_panel_that_opens_late_shows_what_matters(user):
    user.open(example_named("devices").path)
    inputs = user.shown("inputs")
    user.wait()
    assert all(fields.shape.visibleRegion().boundingRect() == fields.shape.rect() for fields in inputs.fields.values())
    user.open(example_named("conv-bn").path)
    user.press("N")
    view = user.shown("ir").view
    first, rows = view.verticalScrollBar().value(), view.verticalScrollBar().pageStep()
    assert any(map(view.mark, range(first, first + rows)))


def test_the_edit_button_is_off_the_text(classifier):
    panel = classifier.shown("ir")
    assert not panel.isAncestorOf(panel.editable.start)
    classifier.click(panel.editable.start)
    assert panel.editable.text


def test_the_storage_strips_come_and_go_with_the_overlap_overlay(user):
    user.open(example_named("views").path, overlay="overlap")
    assert user.window.workbench.in_drawer == ["storage"]
    user.press("Alt+2")
    assert not user.window.workbench.in_drawer
    user.press("Alt+3")
    assert user.panels["storage"].is_in_view


def test_the_sides_give_way_when_the_window_shrinks_and_a_dragged_width_is_remembered(classifier, qtbot, tmp_path):
    user, workbench = classifier, classifier.window.workbench
    for size in ((1920, 1080), (1280, 720)):
        user.window.resize(*size)
        assert graph_share(user) >= 0.5
    dock = workbench.docks["passes"]
    before, grip = dock.width(), QPoint(dock.width(), 200)
    QTest.mousePress(workbench, Qt.MouseButton.LeftButton, pos=grip)
    QTest.mouseMove(workbench, grip + QPoint(40, 0))
    user.wait(lambda: dock.width() > before)
    QTest.mouseRelease(workbench, Qt.MouseButton.LeftButton, pos=grip + QPoint(40, 0))
    user.window.close()
    later = User(qtbot, tmp_path / "window.ini")
    later.open(example_named("mlp").path)
    assert later.window.workbench.docks["passes"].width() == before + 40


@pytest.mark.parametrize("width", [1280, 1100])
def test_search_stays_in_the_toolbar_of_a_narrow_window(user, width):
    user.open(example_named("devices").path)
    user.window.resize(width, 720)
    user.press("Ctrl+F")
    user.type("cuda")
    user.press("Return")
    assert user.window.search.field.hasFocus() and user.window.search.count.text().startswith("1 of ")


def test_the_window_opens_larger_on_a_larger_screen():
    assert first_size(QSize(1366, 768)) == QSize(1280, 720) and first_size(QSize(1920, 1080)) == QSize(1728, 972)
