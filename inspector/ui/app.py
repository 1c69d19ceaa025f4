"""Starting the window."""

from __future__ import annotations

import signal
import sys
import traceback
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import TracebackType
from typing import TYPE_CHECKING

import shiboken6
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from inspector.errors import InspectorError
from inspector.ui.session.preferences import Preferences
from inspector.ui.session.session import Notice
from inspector.ui.shell.window import Window
from inspector.workspace.engine.request import Request
from inspector.workspace.worker.garbage import collect_seldom
from inspector.workspace.worker.reading_ahead import ReadAhead

if TYPE_CHECKING:
    from inspector.workspace.lessons.lesson import Lesson

_IDLE_MS = 200


def run_window(
    request: Request, screenshot: Path | None = None, lesson: Lesson | None = None, ahead: ReadAhead | None = None
) -> int:
    """Show the window until it is closed, or until its picture is saved. Only the second raises for a bad file."""
    collect_seldom()
    application = QApplication.instance() or QApplication(["pass-inspector"])
    with ExitStack() as leaving:
        # A screenshot neither depends on the user's layout nor changes it.
        scratch = screenshot and Path(leaving.enter_context(TemporaryDirectory())) / "window.ini"
        window = Window(Preferences(scratch))
        leaving.callback(shiboken6.delete, window)
        leaving.callback(window.close)
        leaving.callback(setattr, sys, "excepthook", sys.excepthook)
        sys.excepthook = partial(show_unexpected, window)
        # Python's own handler would wait for an event that may never come. The worker tidies up.
        leaving.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_DFL))
        if screenshot:
            window.resize(1280, 720)
        window.show()
        window.session.ahead = ahead
        window.session.plugins, window.plugins.adds_passes = request.plugins, not (request.plugins and request.passes)
        is_open = window.tutor.begin(lesson) if lesson else not request.files or window.files.open(request)
        if not window.session.is_open:
            window.show_start_page()
        if screenshot is None:
            # The first picture seldom needs it, and the first step should not wait for it.
            QTimer.singleShot(_IDLE_MS, window, partial(import_module, "networkx"))
            return application.exec()
        if not is_open:
            raise InspectorError(window.session.notices[-1].text.removeprefix("Cannot open "))
        has_view = window.session.is_open and (lesson is not None or window.session.work.shows_own_steps)
        _save_picture(window, screenshot, wait=has_view or request.step is not None or request.overlay is not None)
        return 0


def _save_picture(window: Window, path: Path, wait: bool) -> None:
    while wait and not window.is_settled():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    # Panels refresh, and then lay themselves out, in later turns of the event loop.
    for _ in range(3):
        QApplication.processEvents()
    if not window.grab().save(str(path), None if path.suffix else "png"):
        raise InspectorError(f"{path}: the picture cannot be written there; name a .png file in a folder that exists")


def show_unexpected(
    window: Window, kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    """Qt carries on after an exception in a slot, so it must be seen."""
    details = "".join(traceback.format_exception(kind, error, trace))
    sys.stderr.write(details)
    text = f"Something went wrong in Pass Inspector itself ({kind.__name__}: {error}). Your file is untouched."
    # An error in painting would otherwise report itself for ever.
    if all(notice.details != details for notice in window.session.notices):
        window.session.tell(Notice(text, "error", details))
