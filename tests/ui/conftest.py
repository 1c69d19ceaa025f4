"""Every test here fails if it leaves a widget or a process behind. pytest-qt fails those that raise in a slot."""

import gc
import os

import pytest
from PySide6.QtCore import QEvent, QProcess, QSettings
from PySide6.QtWidgets import QApplication

from tests.ui.loopback import Loopback
from tests.ui.user import User


def _top_widgets():
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    return [widget for widget in QApplication.topLevelWidgets() if not widget.inherits("QTipLabel")]


def _is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.fixture(autouse=True)
def leaves_nothing_behind(qapp, qtbot, tmp_path, monkeypatch):
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "settings"))
    started, start = [], QProcess.start

    def noting_start(process, *arguments):
        start(process, *arguments)
        started.append(process.processId())

    monkeypatch.setattr(QProcess, "start", noting_start)
    before = len(_top_widgets())
    yield
    if len(_top_widgets()) > before:
        gc.collect()
    assert len(_top_widgets()) <= before, f"widgets are left: {_top_widgets()}"
    assert not [pid for pid in started if pid and _is_alive(pid)], "a process is left"


@pytest.fixture
def worker_in_process(monkeypatch):
    """For tests of what the window shows. The walk and the worker's own tests start the real process."""
    monkeypatch.setattr("inspector.ui.session.lane.QProcess", Loopback)


@pytest.fixture
def user(qtbot, tmp_path):
    """Someone in front of a window that shows the start page."""
    return User(qtbot, tmp_path / "window.ini")


@pytest.fixture
def classifier(user):
    """The same, with the first example open and its passes run."""
    user.click(user.window.start_page.cards["conv-bn"])
    user.wait()
    return user
