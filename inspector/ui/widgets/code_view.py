"""Read-only highlighted text. Only the lines in view are lexed and painted, so its length costs nothing."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from pygments.lexer import Lexer
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFontMetricsF,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from inspector.ui.widgets.theme import LIGHT, code_font

_SYNTAX: tuple[tuple[Any, str], ...] = (
    (Comment, "comment"),
    (String, "string"),
    (Number, "number"),
    (Keyword, "keyword"),
    (Operator.Word, "keyword"),
    (Name.Function, "operator"),
    (Name.Class, "type"),
    (Name.Builtin, "type"),
    (Name.Attribute, "attribute"),
    (Name.Decorator, "attribute"),
    (Punctuation, "punctuation"),
    (Operator, "punctuation"),
)
LONGEST_LINE = 2000
"""Characters painted of one line. Copying takes all of it."""

LineMark = tuple[str, str]
"""A sign for the margin, and its colour, which also washes the line."""


@lru_cache(maxsize=2048)
def spans(lexer: type[Lexer], line: str) -> list[tuple[int, str, str]]:
    """Each run of a line with its column and the theme's name for its kind."""
    return [
        (start, text, next((name for kind, name in _SYNTAX if token in kind), "value"))
        for start, token, text in lexer().get_tokens_unprocessed(line + "\n")
        if not text.isspace()
    ]


class CodeView(QAbstractScrollArea):
    """Whole lines are selected, by clicking or dragging, and copied with the usual key."""

    line_clicked = Signal(int)

    def __init__(self, lexer: type[Lexer]) -> None:
        super().__init__()
        self.lexer, self.theme = lexer, LIGHT
        self.lines: Sequence[str] = ()
        self.chosen = range(0)
        self.placeholder = ""
        self.mark: Callable[[int], LineMark | None] = lambda line: None
        self._anchor = self._columns = 0
        self._font = code_font()
        self._metrics = QFontMetricsF(self._font)
        self._advance, self.line_height = self._metrics.horizontalAdvance("0"), round(self._metrics.height()) + 3
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.horizontalScrollBar().setSingleStep(24)

    def set_lines(self, lines: Sequence[str]) -> None:
        self.lines, self.chosen = lines, range(0)
        self._columns = min(max(map(len, lines), default=0), LONGEST_LINE)
        self._fit_scroll_bars()
        self.viewport().update()

    def choose(self, line: int | None) -> None:
        self.chosen = range(0) if line is None else range(line, line + 1)
        self.viewport().update()

    def reveal(self, line: int) -> None:
        bar = self.verticalScrollBar()
        if not bar.value() <= line < bar.value() + bar.pageStep() - 1:  # The line after it should show too.
            bar.setValue(line - bar.pageStep() // 2)

    @property
    def _margin(self) -> float:
        return (len(str(len(self.lines))) + 4) * self._advance

    def _fit_scroll_bars(self) -> None:
        rows, width = max(self.viewport().height() // self.line_height, 1), self.viewport().width()
        self.verticalScrollBar().setRange(0, max(len(self.lines) - rows, 0))
        self.verticalScrollBar().setPageStep(rows)
        self.horizontalScrollBar().setRange(
            0, max(round(self._margin + (self._columns + 1) * self._advance) - width, 0)
        )
        self.horizontalScrollBar().setPageStep(width)

    def resizeEvent(self, event: QResizeEvent) -> None:
        bar = self.verticalScrollBar()
        was_in_view = self.chosen and bar.value() <= self.chosen.start < bar.value() + bar.pageStep()
        self._fit_scroll_bars()
        if was_in_view:
            self.reveal(self.chosen.start)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            area = self.viewport().rect()
            painter.fillRect(area, QColor(self.theme.base))
            if not self.lines:
                painter.setPen(QColor(self.theme.muted))
                centred = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(area.adjusted(24, 0, -24, 0), centred, self.placeholder)
            painter.setFont(self._font)
            first = self.verticalScrollBar().value()
            for line in range(first, min(first + area.height() // self.line_height + 1, len(self.lines))):
                self._paint_line(
                    painter, line, QRectF(0, (line - first) * self.line_height, area.width(), self.line_height)
                )

    def _paint_line(self, painter: QPainter, line: int, box: QRectF) -> None:
        theme, margin, baseline = self.theme, self._margin, box.top() + self._metrics.ascent() + 1.5
        sign, color = self.mark(line) or ("", "")
        if line in self.chosen or sign:
            painter.fillRect(box, QColor(theme.selection) if line in self.chosen else theme.tint(color))
        if sign:
            painter.setPen(QColor(color))
            painter.drawText(QPointF(margin - 2 * self._advance, baseline), sign)
        painter.setPen(QColor(theme.faint))
        painter.drawText(QPointF(margin - (len(str(line + 1)) + 3) * self._advance, baseline), str(line + 1))
        painter.setClipRect(box.adjusted(margin, 0, 0, 0))
        left = margin - self.horizontalScrollBar().value()
        for start, text, kind in spans(self.lexer, self.lines[line][:LONGEST_LINE]):
            painter.setPen(QColor(theme.syntax[kind]))
            painter.drawText(QPointF(left + start * self._advance, baseline), text)
        painter.setClipping(False)

    def _line_at(self, event: QMouseEvent) -> int:
        return self.verticalScrollBar().value() + int(event.position().y() // self.line_height)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        line = self._line_at(event)
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.mouseMoveEvent(event)
        elif 0 <= line < len(self.lines):
            self._anchor = line
            self.line_clicked.emit(line)
            self.choose(line)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.lines:
            line = max(0, min(self._line_at(event), len(self.lines) - 1))
            self.chosen = range(min(self._anchor, line), max(self._anchor, line) + 1)
            self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.SelectAll):
            self.chosen = range(len(self.lines))
            self.viewport().update()
        elif event.matches(QKeySequence.StandardKey.Copy):
            QGuiApplication.clipboard().setText(
                "".join(f"{line}\n" for line in self.lines[self.chosen.start : self.chosen.stop])
            )
        else:
            super().keyPressEvent(event)
