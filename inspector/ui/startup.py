"""What must be seen to before the window's modules are imported and Qt starts."""

import builtins
import os
import sys
from collections.abc import Callable

from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtGui import QGuiApplication


def import_quickly() -> None:
    """PySide reads the source of every later import to look for `from __feature__`, which nothing here uses."""
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)


def exit_in_place_of_abort(explain: Callable[[str], str]) -> None:
    """Qt aborts when it cannot reach a display. `explain` turns what it said first into a message for the user."""
    said: list[str] = []

    def handle(kind: QtMsgType, _: QMessageLogContext, text: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            print(f"inspector: {explain([*said, text][0].strip())}", file=sys.stderr, flush=True)
            os._exit(2)
        elif QGuiApplication.screens():
            # With no display, Qt remarks on each call that only a window manager would heed.
            if not text.startswith("This plugin does not support"):
                print(text, file=sys.stderr)
        else:
            said.append(text)

    qInstallMessageHandler(handle)
