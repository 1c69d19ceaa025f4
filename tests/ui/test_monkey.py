"""Random actions must never raise or leak. MONKEY_ACTIONS asks for a longer run."""

import os
import random
import re

import pytest
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtWidgets import QApplication, QMessageBox, QProgressDialog

from inspector.ir.printer import print_graph
from inspector.ui.panels.table import PANELS
from inspector.ui.shell.actions import ACTIONS
from inspector.workspace.engine.examples import EXAMPLES
from tests.formats.recording.test_version_1 import KEPT

# These wait in a dialog, or end the run.
AVOIDED = (
    "open",
    "entry",
    "save",
    "save-as",
    "numbers",
    "break-chosen",
    "plugin-new",
    "plugin-load",
    "lesson-open",
    "quit",
    "palette",
    "shortcuts",
)
RESTARTING = (
    "example:",
    "lesson",
    "stop-reset",
    "fault:",
    "reload",
    "training",
    "rerun",
    "skip",
    "paste",
    "cancel",
    "theme:",
    "reset-layout",
)


def cancel_any_question():
    """A command that asks in a dialog would wait for ever."""
    dialog = QApplication.activeModalWidget()
    if dialog and not isinstance(dialog, QProgressDialog):
        dialog.close()


def run_from_the_palette(user, text, allowed):
    while popup := QApplication.activePopupWidget():
        popup.close()
    user.window.menus.actions["palette"].trigger()
    user.type(" ".join(re.findall("[A-Za-z]+", text)))
    chosen = QApplication.activePopupWidget().choices.currentItem()
    user.press("Return" if chosen and chosen.data(0, Qt.ItemDataRole.UserRole) in allowed else "Esc")


@pytest.mark.parametrize("has_real_worker", [False, True])
def test_a_monkey_at_the_window(has_real_worker, request, monkeypatch, tmp_path):
    """Only the real worker can be cancelled in the middle of a job; the other gets through more jobs."""
    if not has_real_worker:
        request.getfixturevalue("worker_in_process")
    classifier = request.getfixturevalue("classifier")
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getSaveFileName", lambda *_: ("", ""))
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getOpenFileName", lambda *_: ("", ""))
    monkeypatch.setattr("inspector.ui.controllers.saving.Saving._ask", lambda _: QMessageBox.StandardButton.Discard)
    user, window, dice = classifier, classifier.window, random.Random(int(os.environ.get("MONKEY_SEED", 0)))
    impatience = QTimer(window, interval=200, timeout=cancel_any_question)
    impatience.start()
    names = [action.name for action in ACTIONS if action.name not in AVOIDED and "export:" not in action.name]
    weights = [0.1 if name.startswith(RESTARTING) else 4 if name.startswith("next") else 1 for name in names]
    targets = [window.workbench.timeline, window.workbench.graph.canvas, *(user.panels[row.name] for row in PANELS)]
    QApplication.clipboard().setText("graph(%x : Tensor):\n  return (%y)")
    positions, recordings = set(), [KEPT]
    texts = {action.name: action.text for action in ACTIONS}

    actions = int(os.environ.get("MONKEY_ACTIONS", 150))
    for done in range(4 * actions):
        if done >= actions and len(positions) > 5:  # On a slow machine it often finds the passes still running.
            break
        chance, target = dice.random(), dice.choice(targets)
        if chance < 0.015:
            recordings.append(tmp_path / f"{len(recordings)}.recording")
            window.saving.save_to(recordings[-1])
            user.wait(lambda: not window.saving.is_writing)
        elif chance < 0.03:
            user.open(dice.choice(recordings))
        elif chance < 0.13:
            run_from_the_palette(user, texts[dice.choices(names, weights)[0]], names)
        elif chance < 0.55:
            window.menus.actions[dice.choices(names, weights)[0]].trigger()
        elif chance < 0.56:
            user.wait(lambda: not window.session.worker.tasks)
        elif target.isVisible() and target is not user.panels["inputs"]:
            point = QPoint(dice.randrange(target.width()), dice.randrange(target.height()))
            child = target.childAt(point) or target
            user.click(child, child.mapFrom(target, point))
        window.activateWindow()  # With no window manager, nothing else gives it the keyboard back after a dialog.
        user.look()
        positions.add(user.position)

    assert len(positions) > 5
    assert not [notice for notice in user.session.notices if notice.details]
    while popup := QApplication.activePopupWidget():
        popup.close()
    user.open(EXAMPLES[2].path, passes=("optimize",))
    user.press("Ctrl+4", "End")
    assert user.panels["ir"].view.lines == print_graph(user.work.program.graph).splitlines()
