"""Small widgets that several views share. None of them takes text for rich text, as it may come from a file."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QBoxLayout, QLabel, QLayout, QPushButton, QSizePolicy, QWidget

from inspector.ui.widgets.wording import native_keys

Part = QWidget | QLayout | None
W = TypeVar("W", bound=QWidget)


def named(widget: W, name: str) -> W:
    """Give a widget that has no text of its own a name for screen readers."""
    widget.setAccessibleName(name)
    return widget


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("role", role)
    return widget


def link(text: str, act: Callable[[], object], hint: str = "") -> QPushButton:
    """A button that looks like a link."""
    button = QPushButton(text)
    button.setToolTip(native_keys(hint))
    button.setProperty("role", "link")
    button.clicked.connect(lambda: act())
    return button


class ElidedLabel(QLabel):
    """One line that gives way when there is no room, and never widens the window."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment() | Qt.AlignmentFlag.AlignVCenter, text)


def row(*parts: Part, spacing: int = 8) -> QBoxLayout:
    """Widgets side by side. `None` is room that stretches."""
    return _box(QBoxLayout.Direction.LeftToRight, parts, spacing)


def column(*parts: Part, spacing: int = 0) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, parts, spacing)


def _box(direction: QBoxLayout.Direction, parts: tuple[Part, ...], spacing: int) -> QBoxLayout:
    box = QBoxLayout(direction)
    box.setContentsMargins(0, 0, 0, 0)
    box.setSpacing(spacing)
    for part in parts:
        if part is None:
            box.addStretch(1)
        elif isinstance(part, QWidget):
            box.addWidget(part)
        else:
            box.addLayout(part)
    return box
