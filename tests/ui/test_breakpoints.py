import pytest
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication, QInputDialog

from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.request import Request
from inspector.workspace.models.search import search
from tests.ui.pixels import in_view

pytestmark = pytest.mark.usefixtures("worker_in_process")


def folds(user):
    return [number for number, step in enumerate(user.work.journal.steps, 1) if step.tensors]


def right_click(user, widget, point):
    """The menu's entries by their text."""
    QApplication.sendEvent(widget, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, widget.mapToGlobal(point)))
    return {action.text().partition("\t")[0]: action for action in QApplication.activePopupWidget().actions()}


def choose(user, action):
    menu = QApplication.activePopupWidget()
    user.click(menu, menu.actionGeometry(action).center())
    # With no window manager, nothing hands the focus back.
    user.window.activateWindow()
    user.wait(user.window.isActiveWindow)


def test_continue_stops_at_the_first_step_of_a_pass_chosen_in_the_list(classifier):
    user, panel = classifier, classifier.panels["passes"]
    first = folds(user)[0]
    row = next(panel.model.root.trail(first))
    panel.tree.scrollTo(index := panel.model.index_of(row))
    before = panel.grab().toImage()
    choose(
        user, right_click(user, panel.tree.viewport(), panel.tree.visualRect(index).center())[f"Break on {row.text}"]
    )
    assert panel.grab().toImage() != before
    user.press("F8")
    assert user.position == row.positions[0]
    user.press("Ctrl+F9", "Home", "F8")
    assert user.position == len(user.work.journal.steps) and not user.session.breakpoints


def test_a_node_keeps_its_breakpoint_through_inlining_and_a_rerun(classifier):
    user, canvas = classifier, classifier.window.workbench.graph.canvas
    user.session.select(search(user.work.program, "^conv2d$ stem")[0])
    touches = sorted({event.step for event in user.work.selection.history()})
    user.press("F9", "Esc", "Esc")
    assert len(canvas.look.stops) == 1 and folds(user)[0] in touches
    user.session.rerun()
    user.wait()
    for number in touches:
        user.press("C")
        assert user.position == number
    user.press("Shift+C")
    assert user.position == touches[-2] and len(canvas.look.stops) == 1
    user.press("C", "C")
    assert user.position == len(user.work.journal.steps) and "No breakpoint" in user.banner


def test_play_pauses_at_an_operator_chosen_on_the_graph(classifier):
    user, canvas = classifier, classifier.window.workbench.graph.canvas
    first = folds(user)[0]
    user.session.seek(first - 2)
    user.session.select(search(user.work.program, "^batch_norm$")[0])
    canvas.settle()
    x, y = canvas.scene.anchor(canvas.look.selected)
    entries = right_click(user, canvas, in_view(canvas.camera, x, y + 8).toPoint())
    choose(user, entries["Break on every aten::batch_norm"])
    assert set(folds(user)) <= set(user.session.breakpoints.stops())
    user.session.seek(first - 1)
    user.press("P")
    user.wait(lambda: not user.window.player.is_playing)
    assert user.position == first


def test_continue_waits_for_steps_that_are_not_made_yet(user, monkeypatch):
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_: ("batch_norm", True))
    user.window.files.open(Request((example_named("conv-bn").path,)))
    user.window.breaks.choose_operator()
    assert not user.work.journal.steps
    user.window.breaks.go_on()
    user.wait()
    assert 0 < user.position == user.session.breakpoints.stops()[0] <= folds(user)[0]
