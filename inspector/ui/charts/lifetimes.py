"""A memory plan: each tensor is a box, as wide as its lifetime and as high as its bytes. Offset 0 is lowest."""

from bisect import bisect_left
from collections.abc import Collection

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QPainter, QPen

from inspector.analysis.memory_map import Managed, MemoryMap
from inspector.ui.charts.chart import Chart
from inspector.ui.widgets.markup import byte_size

_AXIS, _FOOT, _HEAD = 62, 16, 14
_MOST_BOXES = 3000
"""With more in view only the biggest are drawn: the rest are specks."""


class LifetimeChart(Chart):
    pointed = Signal(object)
    picked = Signal(object)
    """Each with a `Managed`, or None."""

    def __init__(self) -> None:
        super().__init__()
        self.plan = MemoryMap((), (), 0, 0, 0, ())
        self._times: list[int] = []
        self._boxes = np.zeros((0, 4))
        self._node: int | None = None
        self._read: Collection[int] = ()
        self._cursor = -1

    def show_plan(self, plan: MemoryMap) -> None:
        """Time counts only the nodes at which a lifetime starts or ends, as constants would fill most of it."""
        self.plan = plan
        self._times = sorted({time for it in plan.managed for time in (it.first, it.last)})
        columns = {time: column for column, time in enumerate(self._times)}
        self._boxes = np.array(
            [
                (columns[it.first], self._top - it.offset - it.size, columns[it.last] + 1, self._top - it.offset)
                for it in plan.managed
            ],
            np.float64,
        ).reshape(-1, 4)
        self.update()

    def mark(self, node: int | None, read: Collection[int]) -> None:
        """The selected node, and the values that it reads."""
        is_new, self._node, self._read = node != self._node, node, read
        own = [index for index, it in enumerate(self.plan.managed) if it.node == node]
        if own and is_new:
            self._cursor = self._cursor if self._cursor in own else own[0]
            self.reveal(self.box(own[0]))
        self.update()

    @property
    def _top(self) -> int:
        return max(self.plan.peak, self.plan.lower_bound, 1)

    def box(self, index: int) -> QRectF:
        left, top, right, bottom = self._boxes[index].tolist()
        return QRectF(left, top, right - left, bottom - top)

    def whole(self) -> QSizeF:
        return QSizeF(max(len(self._times), 1), self._top)

    def least(self) -> QSizeF:
        return QSizeF(8, 4 * min((it.size for it in self.plan.managed), default=1))

    def area(self, near: QPointF | None = None) -> QRectF:
        return QRectF(_AXIS, _HEAD, max(self.width() - _AXIS - 4, 1), max(self.height() - _FOOT - _HEAD, 1))

    def interest(self) -> QPointF:
        return self.box(self._cursor).center() if 0 <= self._cursor < len(self._boxes) else self.view.center()

    def _meeting(self, place: QRectF) -> list[int]:
        left, top, right, bottom = self._boxes.T
        meets = (left <= place.right()) & (right > place.left()) & (top <= place.bottom()) & (bottom >= place.top())
        return list(np.flatnonzero(meets).tolist())

    def point_at(self, place: QPointF, clicked: bool) -> None:
        # A box may be thinner than a pixel, so one nearby will do.
        slack = 3 * self.view.height() / self.area().height()
        hits = self._meeting(QRectF(place, QSizeF())) or self._meeting(
            QRectF(place.x(), place.y() - slack, 0, 2 * slack)
        )
        index = min(hits, key=lambda hit: self.plan.managed[hit].size, default=None)
        if clicked and index is not None:
            self._cursor = index
        (self.picked if clicked else self.pointed).emit(None if index is None else self.plan.managed[index])

    def move_cursor(self, right: int, down: int) -> None:
        if self.plan.managed:
            self._cursor = max(min(self._cursor + right + down, len(self.plan.managed) - 1), 0)
            self.picked.emit(self.plan.managed[self._cursor])

    def draw(self, painter: QPainter) -> None:
        self._draw_axes(painter)
        painter.setClipRect(self.area().adjusted(0, -1, 1, 1))
        visible = sorted(self._meeting(self.view), key=lambda index: -self.plan.managed[index].size)[:_MOST_BOXES]
        for index in sorted(visible, key=lambda index: self.plan.managed[index].node == self._node):
            self._draw_box(painter, self.plan.managed[index], self.to_pixels(self.box(index)))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        self._draw_violations(painter)
        self._draw_lines(painter)

    def _draw_box(self, painter: QPainter, managed: Managed, box: QRectF) -> None:
        theme, is_made, is_read = self.theme, managed.node == self._node, managed.value in self._read
        color = theme.warning if managed.outgrown_to else theme.accent if is_made or is_read else theme.categories[4]
        style = Qt.PenStyle.DashLine if is_read else Qt.PenStyle.SolidLine
        painter.setPen(QPen(QColor(color), 2 if is_made or is_read else 1, style))
        # Boxes that wrongly share bytes show through each other.
        (fill := QColor(color)).setAlphaF(0.55 if is_made else 0.3)
        painter.setBrush(fill)
        painter.drawRect(box)
        inside = box.intersected(self.area())
        if inside.height() >= 12 and inside.width() > self.fontMetrics().horizontalAdvance(managed.name) + 2:
            painter.setPen(QColor(theme.text))
            painter.drawText(inside, Qt.AlignmentFlag.AlignCenter, managed.name)

    def _column(self, node: int | None) -> float | None:
        """The middle of a node's column, or the line between two if it has none."""
        if node not in self.plan.timeline:
            return None
        column = bisect_left(self._times, time := self.plan.timeline.index(node))
        return column + 0.5 * (self._times[column : column + 1] == [time])

    def _draw_violations(self, painter: QPainter) -> None:
        """All the time that two tensors share bytes is hatched, and the nodes at which a run found it are framed."""
        color = QColor(self.theme.error)
        for box in self.hatched():
            painter.fillRect(self.to_pixels(box), QBrush(color, Qt.BrushStyle.DiagCrossPattern))
        painter.setPen(QPen(color, 2))
        for violation in self.plan.violations:
            if (column := self._column(violation.node)) is not None:
                box = QRectF(column - 0.5, self._top - violation.shared.end, 1, violation.shared.size)
                painter.drawRect(self.to_pixels(box).adjusted(-1, -1, 1, 1))

    def hatched(self) -> list[QRectF]:
        spans = [
            (bisect_left(self._times, it.first), bisect_left(self._times, it.last), it) for it in self.plan.clashes
        ]
        return [QRectF(first, self._top - it.shared.end, last + 1 - first, it.shared.size) for first, last, it in spans]

    def _draw_lines(self, painter: QPainter) -> None:
        area = self.area()
        if (column := self._column(self._node)) is not None:
            x = self.to_pixels(QRectF(column, 0, 0, 0)).x()
            painter.setPen(QPen(QColor(self.theme.accent), 1, Qt.PenStyle.DotLine))
            painter.drawLine(QLineF(x, area.top(), x, area.bottom()))
        y = self.to_pixels(QRectF(0, self._top - self.plan.lower_bound, 0, 0)).y()
        if area.top() - 1 <= y <= area.bottom():
            painter.setClipping(False)
            painter.setPen(QPen(QColor(self.theme.good), 1, Qt.PenStyle.DashLine))
            painter.drawLine(QLineF(area.left(), y, area.right(), y))
            painter.drawText(
                QRectF(area.left(), y - _HEAD, area.width(), _HEAD), Qt.AlignmentFlag.AlignRight, "lower bound"
            )

    def _draw_axes(self, painter: QPainter) -> None:
        area, view = self.area(), self.view
        for share in (0, 0.5, 1):
            y = area.top() + share * area.height()
            painter.setPen(QColor(self.theme.border))
            painter.drawLine(QLineF(area.left() - 3, y, area.right(), y))
            painter.setPen(QColor(self.theme.muted))
            offset = byte_size(round(self._top - view.top() - share * view.height()))
            painter.drawText(QRectF(0, y - 7, _AXIS - 6, 14), Qt.AlignmentFlag.AlignRight, offset)
        foot = QRectF(area.left(), area.bottom() + 2, area.width(), _FOOT)
        painter.drawText(foot, Qt.AlignmentFlag.AlignHCenter, "the order of execution →")
