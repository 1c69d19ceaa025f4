"""How a tensor's elements are spread. Heights are logarithmic, so that one outlier shows beside a million others."""

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from inspector.errors import counted
from inspector.ui.widgets.markup import number
from inspector.ui.widgets.theme import LIGHT, Theme, mix, text_font
from inspector.workspace.tensors.portrait import Histogram

_LINE, _SIDE, _THINNEST_MARK = 15, 5, 3
_LEFT, _RIGHT, _MIDDLE = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight, Qt.AlignmentFlag.AlignHCenter


class HistogramView(QWidget):
    pointed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.histogram: Histogram | None = None
        self._theme = LIGHT
        self.setFont(text_font(11))
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    def show_histogram(self, histogram: Histogram | None, theme: Theme) -> None:
        self.histogram, self._theme = histogram, theme
        self.update()

    def _area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(_SIDE, _LINE, -_SIDE, -_LINE)

    def _x(self, histogram: Histogram, value: float) -> float:
        span = histogram.high / 2 - histogram.low / 2
        return _SIDE + self._area().width() * ((value / 2 - histogram.low / 2) / span if span else 0.5)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.histogram is None:
            return
        with QPainter(self) as painter:
            self._draw_limits(painter, self.histogram)
            self._draw_bars(painter, self.histogram)
            self._draw_axis(painter, self.histogram)

    def _draw_limits(self, painter: QPainter, histogram: Histogram) -> None:
        """What the type cannot hold is hatched."""
        if histogram.limits is None:
            return
        area, color = self._area().adjusted(-_SIDE, 0, _SIDE, 0), QColor(self._theme.warning)
        for limit, edge in zip(histogram.limits, (area.left(), area.right()), strict=True):
            if histogram.low <= limit <= histogram.high:
                x = self._x(histogram, limit)
                beyond = QRectF(min(x, edge), area.top(), abs(edge - x), area.height())
                painter.fillRect(beyond, QBrush(mix(self._theme.base, color, 0.5), Qt.BrushStyle.FDiagPattern))
                painter.setPen(QPen(color, 1, Qt.PenStyle.DashLine))
                painter.drawLine(QLineF(x, area.top(), x, area.bottom()))

    def _draw_bars(self, painter: QPainter, histogram: Histogram) -> None:
        area, theme = self._area(), self._theme
        width, unit = area.width() / len(histogram.counts), area.height() / np.log1p(histogram.counts.max())
        for counts, color, thinnest in (
            (histogram.counts, theme.accent, 1),
            (histogram.clipped, theme.error, _THINNEST_MARK),
        ):
            for place in np.flatnonzero(counts).tolist():
                height, wide = max(np.log1p(counts[place]) * unit, 2), max(width - (width > 4), thinnest)
                bar = QRectF(area.left() + (place + 0.5) * width - wide / 2, area.bottom() - height, wide, height)
                painter.fillRect(bar, QColor(color))
                if counts is histogram.clipped:
                    painter.setPen(QColor(color))
                    painter.drawText(
                        QRectF(bar.center().x() - 9, max(bar.top() - _LINE, _LINE), 18, _LINE), _MIDDLE, "×"
                    )

    def _draw_axis(self, painter: QPainter, histogram: Histogram) -> None:
        area = self._area()
        painter.setPen(QColor(self._theme.faint))
        painter.drawLine(QLineF(area.bottomLeft(), area.bottomRight()))
        painter.setPen(QColor(self._theme.muted))
        title = f"{'Integers' if histogram.of_integers else 'Values'}, log count up to {histogram.counts.max():,.0f}"
        painter.drawText(QRectF(_SIDE, 0, area.width(), _LINE), _LEFT, title)
        below, pad = QRectF(_SIDE, area.bottom() + 2, area.width(), _LINE), histogram.is_whole / 2
        painter.drawText(below, _LEFT, _end_text(histogram.low + pad))
        painter.drawText(below, _RIGHT, _end_text(histogram.high - pad))
        if histogram.low < 0 < histogram.high and 55 < (zero := self._x(histogram, 0)) < self.width() - 55:
            painter.drawText(QRectF(zero - 10, below.top(), 20, _LINE), _MIDDLE, "0")

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (histogram := self.histogram) is None:
            return
        bins = len(histogram.counts)
        place = min(max(int((event.position().x() - _SIDE) / self._area().width() * bins), 0), bins - 1)
        low, high = (
            histogram.low * (1 - share) + histogram.high * share for share in (place / bins, (place + 1) / bins)
        )
        span = f"{low + 0.5:.0f}" if histogram.is_whole else f"{low:.4g} to {high:.4g}"
        marked = f", {histogram.clipped[place]:,.0f} at or past the limit" if histogram.clipped[place] else ""
        self.pointed.emit(f"{span}: {counted(int(histogram.counts[place]), 'element')}{marked}")


def _end_text(value: float) -> str:
    """65504 and 65532 must not read alike."""
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else number(value)
