"""Waiting for work whose result must live in the window's own process, such as a program read from a file."""

import gc
import sys
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from threading import Thread
from typing import TypeVar

from PySide6.QtCore import QEventLoop, QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication, QProgressDialog, QWidget

from inspector.ui.widgets.basic import label
from inspector.workspace.worker.garbage import skip_young_collections

T = TypeVar("T")

_UNNOTICED_SECONDS, _DIALOG_AFTER_SECONDS, _TURN_SECONDS, _TURN_MS = 0.03, 0.5, 0.015, 15
_SWITCH_SECONDS = 0.0002
"""Qt takes Python's lock anew for each event, and would otherwise wait 5 ms for it every time."""

_threads: set[Thread] = set()


def wait_for(window: QObject | None, title: str, work: Callable[[], T]) -> T:
    """Do `work` on a thread while the window goes on painting. It may touch neither Qt nor what the window holds.

    Until it is done the only input is Cancel, which raises `CancelledError` and leaves the thread to end unheeded.
    """
    outcome: Future[T] = Future()

    def carry_out() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = _start(carry_out)
    thread.join(_UNNOTICED_SECONDS)
    deadline = time.monotonic() + _DIALOG_AFTER_SECONDS
    while thread.is_alive() and time.monotonic() < deadline:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        thread.join(_TURN_SECONDS)
    is_wanted = not thread.is_alive() or _show_progress(window if isinstance(window, QWidget) else None, title, thread)
    _tidy_up()
    if not is_wanted:
        raise CancelledError
    return outcome.result()


def _show_progress(window: QWidget | None, title: str, thread: Thread) -> bool:
    """Whether the user waited to the end."""
    dialog = QProgressDialog(window, maximum=0)
    dialog.setMinimumWidth(340)
    dialog.setWindowTitle("Pass Inspector")
    dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
    dialog.setLabel(label(title))
    poll = QTimer(dialog, interval=_TURN_MS)
    poll.timeout.connect(lambda: None if thread.is_alive() else dialog.accept())
    poll.start()
    had_focus = QApplication.activeWindow() is not None
    is_accepted = bool(dialog.exec())
    poll.stop()
    dialog.deleteLater()
    if window and had_focus:
        # With no window manager, nothing else hands the focus back.
        window.activateWindow()
    return is_accepted


def _start(target: Callable[[], None]) -> Thread:
    # A collection on another thread could destroy Qt's objects there.
    gc.disable()
    sys.setswitchinterval(_SWITCH_SECONDS)
    thread = Thread(target=target, daemon=True)
    _threads.add(thread)
    thread.start()
    return thread


def _tidy_up() -> None:
    """Undo what `_start` did, once the last thread has ended."""
    _threads.difference_update([thread for thread in _threads if not thread.is_alive()])
    if _threads:
        QTimer.singleShot(100, _tidy_up)
    else:
        sys.setswitchinterval(0.005)
        skip_young_collections()
        gc.enable()
