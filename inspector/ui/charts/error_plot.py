"""The error of each judged step, plotted above the timeline."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import TYPE_CHECKING

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from inspector.ui.widgets.markup import number
from inspector.ui.widgets.theme import Theme, text_font

if TYPE_CHECKING:
    from inspector.debug.check import Point

HEIGHT = 34
_FLOOR_DB = 160
"""The ratio at the foot of the plot. At its top, the noise is as large as the signal."""
_MARK = 2.5
_KEY = "error: • same  ○ lossy  × bad"


def _level(point: Point) -> float:
    from inspector.debug.verdicts import Verdict

    return 1 if point.verdict is Verdict.BROKEN else min(max(1 - point.snr / _FLOOR_DB, 0), 1)


def paint_errors(
    painter: QPainter, area: QRectF, points: Iterable[Point], x_of: Callable[[int], float], theme: Theme
) -> None:
    """A stem for the worst step on each pixel. Its head is a cross if that is bad, a ring if lossy, and else a dot."""
    painter.setFont(text_font(10))
    painter.setPen(QColor(theme.muted))
    ranked = sorted(points, key=lambda point: (point.verdict, _level(point)))
    worst = {round(x_of(point.position)): point for point in ranked}
    tall = sorted(x for x, point in worst.items() if _level(point) > 0.5)
    width = painter.fontMetrics().horizontalAdvance(_KEY)
    for left, right in pairwise([area.left() - 8, *tall, area.right()]):  # The key goes where no stem crosses it.
        if right - left > width + 16:
            painter.drawText(area.adjusted(left + 8 - area.left(), 0, 0, 0), Qt.AlignmentFlag.AlignTop, _KEY)
            break
    for x, point in worst.items():
        color = QColor(theme.error if point.verdict.is_bad else theme.warning if point.verdict else theme.good)
        head = QPointF(x, area.bottom() - _MARK - _level(point) * (area.height() - 2 * _MARK))
        painter.setPen(QPen(theme.tint(color, 0.45), 1))
        painter.drawLine(head, QPointF(x, area.bottom()))
        painter.setPen(QPen(color, 1.4))
        if point.verdict.is_bad:
            for slope in (_MARK, -_MARK):
                painter.drawLine(QLineF(-_MARK, -slope, _MARK, slope).translated(head))
        else:
            radius = _MARK if point.verdict else 1.2
            painter.setBrush(QColor(theme.window) if point.verdict else color)
            painter.drawEllipse(head, radius, radius)


def describe(point: Point) -> str:
    from inspector.workspace.overlays.divergence import decibels

    figures = f": error at most {number(point.max_error)}, {decibels(point.snr)}"
    return f"Judged {point.verdict}{figures * bool(point.max_error)}"
