"""One slice of some arrays, side by side, with one zoom and one cursor. Cells that have room show their numbers."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from inspector.ir.tensor import Array
from inspector.ui.charts.chart import Chart
from inspector.ui.charts.thumbnail import colored
from inspector.workspace.tensors.slicing import Index, Slice, pooled

_GAP, _TITLE, _ROW = 6, 15, 17
_MOST_SAMPLES = 1 << 20
_MARK = 7


class Pane(NamedTuple):
    title: str
    values: Array
    """Of any rank and numeric dtype. Complex ones are coloured by magnitude."""
    magnitude: float
    """Where the colour is at full strength."""
    positive: str = ""
    """A colour in place of orange."""
    marked: Array | None = None
    """Elements to cross out."""
    numbers: Array | None = None
    """What the cells read, in place of the values."""
    remark: Callable[[Index], str] | None = None
    """More for the readout."""


def element_text(element: Any, digits: int = 7) -> str:
    return f"{element.item():.{digits}g}" if element.dtype.kind in "fc" else str(element.item())


class HeatMaps(Chart):
    pointed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.panes: Sequence[Pane] = ()
        self.slice = Slice((0,), (None,))
        self.cell: tuple[int, int] | None = None
        self._pictures: tuple[object, list[tuple[QImage, Array]]] = (None, [])

    def show_slice(self, panes: Sequence[Pane], chosen: Slice) -> None:
        if chosen.shape != self.slice.shape:
            self.cell = None
            self.set_view(None)
        self.panes, self.slice, self._pictures = panes, chosen, (None, [])
        self.update()

    def _areas(self) -> list[QRectF]:
        count, top = max(len(self.panes), 1), 1 + _TITLE * (len(self.panes) > 1)
        width, height = max((self.width() - 2 + _GAP) / count - _GAP, 1), max(self.height() - top - 1, 1)
        return [QRectF(1 + place * (width + _GAP), top, width, height) for place in range(count)]

    def area(self, near: QPointF | None = None) -> QRectF:
        return min(self._areas(), key=lambda area: abs(area.center().x() - (near.x() if near else 0)))

    @property
    def _text_width(self) -> int:
        shown = [pane.values if pane.numbers is None else pane.numbers for pane in self.panes]
        return max((104 if each.dtype.kind == "c" else 40 if each.itemsize == 1 else 58 for each in shown), default=58)

    def whole(self) -> QSizeF:
        """A plane keeps square cells, unless they would be too thin to see or could hold their numbers."""
        (rows, columns), area = (max(size, 1) for size in self.slice.shape), self.area()
        tall = min(area.height() / rows, 3 * _ROW)
        wide = max(tall, self._text_width * 1.2) if tall >= _ROW - 4 else max(tall, area.height() / columns)
        return QSizeF(max(columns, area.width() / wide), area.height() / tall)

    def least(self) -> QSizeF:
        return QSizeF(self.area().width() / self._text_width, self.area().height() / _ROW)

    @property
    def shows_numbers(self) -> bool:
        cell = self.to_pixels(QRectF(0, 0, 1, 1))
        return cell.width() >= self._text_width - 6 and cell.height() >= _ROW - 5

    def interest(self) -> QPointF:
        return QPointF(self.cell[1] + 0.5, self.cell[0] + 0.5) if self.cell else self.view.topLeft()

    def point_at(self, place: QPointF, clicked: bool) -> None:
        rows, columns = self.slice.shape
        if 0 <= place.y() < rows and 0 <= place.x() < columns:
            self._set_cell(int(place.y()), int(place.x()))

    def move_cursor(self, right: int, down: int) -> None:
        self.go_to(*((self.cell[0] + down, self.cell[1] + right) if self.cell else (0, 0)))

    def go_to(self, row: int, column: int) -> None:
        rows, columns = self.slice.shape
        if 0 <= row < rows and 0 <= column < columns:
            self._set_cell(row, column)
            self.reveal(QRectF(column, row, 1, 1))

    def _set_cell(self, row: int, column: int) -> None:
        self.cell = row, column
        self.pointed.emit()
        self.update()

    def _visible(self) -> tuple[range, range]:
        (rows, columns), view = self.slice.shape, self.view
        return (
            range(int(view.top()), min(math.ceil(view.bottom()), rows)),
            range(int(view.left()), min(math.ceil(view.right()), columns)),
        )

    def draw(self, painter: QPainter) -> None:
        rows, columns = self._visible()
        if not (self.panes and rows and columns):
            return
        cells = QRectF(columns.start, rows.start, len(columns), len(rows))
        size = (self.to_pixels(cells).size() * self.devicePixelRatioF()).toSize()
        key = rows, columns, size, self.theme
        if self._pictures[0] != key:
            width, height = max(min(len(columns), size.width()), 1), max(min(len(rows), size.height()), 1)
            self._pictures = key, [self._picture(pane, rows, columns, width, height) for pane in self.panes]
        for pane, area, (image, marks) in zip(self.panes, self._areas(), self._pictures[1], strict=True):
            painter.setClipping(False)
            if len(self.panes) > 1:
                painter.setPen(QColor(self.theme.muted))
                painter.drawText(QRectF(area.x(), 0, area.width(), _TITLE), Qt.AlignmentFlag.AlignVCenter, pane.title)
            painter.setClipRect(area)
            target = self.to_pixels(cells, area)
            painter.drawImage(target, image)
            painter.setPen(QColor(self.theme.border))
            painter.drawRect(target.intersected(area).adjusted(0, 0, -1, -1))
            self._draw_marks(painter, marks, target)
            if self.shows_numbers:
                self._draw_numbers(painter, pane, area, image)
            if self.cell:
                painter.setPen(QPen(QColor(self.theme.text), 2))
                painter.drawRect(_at_least(self.to_pixels(QRectF(self.cell[1], self.cell[0], 1, 1), area), _MARK))

    def _picture(self, pane: Pane, rows: range, columns: range, width: int, height: int) -> tuple[QImage, Array]:
        """Beyond a million cells in view, only some are read. Zooming in finds the rest."""
        down = min(len(rows), max(_MOST_SAMPLES // len(columns), 1024))
        across = min(len(columns), _MOST_SAMPLES // down)
        places = [span.start + np.arange(n) * len(span) // n for span, n in ((rows, down), (columns, across))]
        grid = self.slice.take(pane.values, *places)
        grid = (np.abs(grid) if grid.dtype.kind == "c" else grid).astype(np.float64)
        marked = ~np.isfinite(grid)
        if pane.marked is not None:
            marked |= self.slice.take(pane.marked, *places)
        grid = pooled(grid, height, width)
        image = colored(grid, pane.magnitude, self.theme, pane.positive)
        ratio = self.to_pixels(QRectF(0, 0, len(columns), len(rows))).size() / _MARK
        return image, pooled(marked, max(int(ratio.height()), 1), max(int(ratio.width()), 1))

    def _draw_marks(self, painter: QPainter, marks: Array, target: QRectF) -> None:
        width, height = target.width() / marks.shape[1], target.height() / marks.shape[0]
        painter.setPen(QColor(self.theme.text))
        side = min(width, height, _MARK + 1) - 2
        for row, column in np.argwhere(marks).tolist():
            cross = QRectF(target.x() + column * width + 1, target.y() + row * height + 1, side, side)
            painter.drawLine(cross.topLeft(), cross.bottomRight())
            painter.drawLine(cross.topRight(), cross.bottomLeft())

    def _draw_numbers(self, painter: QPainter, pane: Pane, area: QRectF, image: QImage) -> None:
        rows, columns = self._visible()
        numbers = self.slice.take(
            pane.values if pane.numbers is None else pane.numbers, *map(np.array, (rows, columns))
        )
        for (down, across), element in np.ndenumerate(numbers):
            is_dark = image.pixelColor(across, down).lightnessF() < 0.5
            painter.setPen(QColor(Qt.GlobalColor.white if is_dark else Qt.GlobalColor.black))
            cell = self.to_pixels(QRectF(columns[across], rows[down], 1, 1), area)
            painter.drawText(cell, Qt.AlignmentFlag.AlignCenter, element_text(element, 3))


def _at_least(box: QRectF, side: float) -> QRectF:
    across, down = max(side - box.width(), 0) / 2, max(side - box.height(), 0) / 2
    return box.adjusted(-across, -down, across, down)
