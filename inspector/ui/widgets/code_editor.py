"""Editable highlighted text with a mistake marked in place. As in `CodeView`, only the lines in view are lexed."""

from collections.abc import Iterator

from pygments.lexer import Lexer
from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
    QTextFormat,
    QTextLayout,
)
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QTextEdit, QWidget

from inspector.ui.widgets.code_view import LONGEST_LINE, spans
from inspector.ui.widgets.theme import LIGHT, code_font

_INDENT = "    "
_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)


class CodeEditor(QPlainTextEdit):
    """A plain text editor with highlighting, line numbers and a mark for one mistake."""

    confirmed = Signal()
    """Ctrl+Enter or Ctrl+S."""
    left = Signal()
    """Escape, which is the keyboard's way out, since Tab indents."""

    def __init__(self, lexer: type[Lexer]) -> None:
        super().__init__(lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self.lexer, self.theme = lexer, LIGHT
        self.mistaken_line: int | None = None
        self.setFont(code_font())
        self.setFrameShape(QFrame.Shape.NoFrame)
        self._margin = _Margin(self)
        self.blockCountChanged.connect(self._fit_margin)
        self.updateRequest.connect(self._update_margin)

    def go_to(self, line: int) -> None:
        """Lines count from 1."""
        self.setTextCursor(QTextCursor(self._block(line)))
        self.centerCursor()

    def mark_mistake(self, line: int | None, column: int = 1) -> None:
        """Wash the line, and underline the word at the column. With no line, take the mark away."""
        marks = []
        self.mistaken_line = None if line is None else self._block(line).blockNumber() + 1
        if line is not None:
            block, wash, word = self._block(line), QTextEdit.ExtraSelection(), QTextEdit.ExtraSelection()
            text = block.text()
            start = max(min(column, len(text)) - 1, 0)
            end = next((at for at in range(start + 1, len(text)) if text[at] in " ,()[]"), len(text))
            wash.cursor, word.cursor = QTextCursor(block), QTextCursor(block)
            wash.format.setBackground(self.theme.tint(self.theme.error))
            wash.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
            word.cursor.setPosition(block.position() + start)
            word.cursor.setPosition(block.position() + end, QTextCursor.MoveMode.KeepAnchor)
            word.format.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
            word.format.setUnderlineColor(QColor(self.theme.error))
            marks = [wash, word]
        self.setExtraSelections(marks)
        self._margin.update()

    def _block(self, line: int) -> QTextBlock:
        return self.document().findBlockByNumber(min(max(line, 1), self.blockCount()) - 1)

    def blocks_in_view(self) -> Iterator[tuple[QTextBlock, QRect]]:
        block = self.firstVisibleBlock()
        while block.isValid():
            box = self.blockBoundingGeometry(block).translated(self.contentOffset()).toRect()
            if box.top() > self.viewport().height():
                return
            yield block, box
            block = block.next()

    def paintEvent(self, event: QPaintEvent) -> None:
        for block, _ in self.blocks_in_view():
            state = hash((block.text(), self.theme.base)) & 0x7FFFFFFF
            if block.userState() != state:
                block.setUserState(state)
                block.layout().setFormats(list(self._formats(block.text())))
        super().paintEvent(event)

    def _formats(self, line: str) -> Iterator[QTextLayout.FormatRange]:
        for start, text, kind in spans(self.lexer, line[:LONGEST_LINE]):
            run = QTextLayout.FormatRange()
            run.start, run.length = start, len(text)
            run.format.setForeground(QColor(self.theme.syntax[kind]))
            yield run

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_margin()

    def _fit_margin(self) -> None:
        width = self.fontMetrics().horizontalAdvance("0") * (len(str(self.blockCount())) + 4)
        self.setViewportMargins(width, 0, 0, 0)
        self._margin.setGeometry(0, 0, width, self.height())

    def _update_margin(self) -> None:
        self._margin.update()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent) and self._is_own(event):
            event.accept()
            return True
        return super().event(event)

    def _is_own(self, event: QKeyEvent) -> bool:
        return event.key() == Qt.Key.Key_Escape or event.matches(QKeySequence.StandardKey.Save)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter, cursor = event.key() in _ENTER, self.textCursor()
        if event.key() == Qt.Key.Key_Escape:
            self.left.emit()
        elif self._is_own(event) or (is_enter and event.modifiers() & Qt.KeyboardModifier.ControlModifier):
            self.confirmed.emit()
        elif is_enter:
            line = cursor.block().text()[: cursor.positionInBlock()]
            self.insertPlainText("\n" + line[: len(line) - len(line.lstrip())] + _INDENT * line.endswith(":"))
            self.ensureCursorVisible()
        elif event.key() == Qt.Key.Key_Tab:
            self.insertPlainText(_INDENT)
        else:
            super().keyPressEvent(event)


class _Margin(QWidget):
    def __init__(self, editor: CodeEditor) -> None:
        super().__init__(editor)
        self._editor = editor

    def paintEvent(self, event: QPaintEvent) -> None:
        editor, theme = self._editor, self._editor.theme
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.base))
            painter.setFont(editor.font())
            for block, box in editor.blocks_in_view():
                line = block.blockNumber() + 1
                is_mistaken = line == editor.mistaken_line
                painter.setPen(QColor(theme.error if is_mistaken else theme.faint))
                area = QRect(0, box.top(), self.width(), box.height())
                painter.drawText(area, Qt.AlignmentFlag.AlignRight, f"{line} {'!' if is_mistaken else ' '} ")
