"""Menus and dialogs that are made anew each time that they are shown.

`WA_DeleteOnClose` must not be used for these. A command may open a dialog or wait for a file, the event loop that runs
meanwhile deletes the closed popup, and Qt then returns into the key handler of a widget that is gone.
"""

from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

W = TypeVar("W", bound=QWidget)

_NAME = "transient"


def transient(popup: W) -> W:
    """Keep a popup until its parent makes the next one, by when none of its handlers can be running."""
    if parent := popup.parentWidget():
        for older in parent.findChildren(QWidget, _NAME, Qt.FindChildOption.FindDirectChildrenOnly):
            if older.isHidden():
                older.deleteLater()
    popup.setObjectName(_NAME)
    return popup
