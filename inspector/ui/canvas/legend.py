"""The legend: what the overlay's colours and a step's marks mean."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter

from inspector.layout.wording import shortened
from inspector.ui.canvas import ink
from inspector.ui.canvas.look import Look
from inspector.workspace.overlays.overlay import Swatch

_ROW, _PADDING, _KEY, _MOST_SWATCHES, _NOTE_WIDTH = 18, 9, 22, 9, 210

_Key = Callable[[QPainter, float, float], None]


class _Entry(NamedTuple):
    key: _Key | None
    text: str
    face: ink.Face = ink.SMALL

    @property
    def width(self) -> float:
        return ink.width_of(self.text, self.face) + (_KEY if self.key else 0)


class Legend:
    """A row for each of the overlay's colours, and one for all of the step's marks."""

    def __init__(self, look: Look) -> None:
        self._look, overlay = look, look.overlay
        entries = []
        if overlay:
            entries.append(
                _Entry(None, shortened(overlay.title) + (" (updating…)" if look.pending else ""), ink.STRONG)
            )
            for swatch in overlay.legend[:_MOST_SWATCHES]:
                entries.append(_Entry(partial(self._swatch, swatch), shortened(swatch.label, 40)))
            if len(overlay.legend) > _MOST_SWATCHES:
                entries.append(_Entry(None, f"and {len(overlay.legend) - _MOST_SWATCHES:,} more"))
        if look.has_observed_labels:
            entries.append(_Entry(partial(self._sample, look.theme.accent), "seen in a run"))
        signs = [_Entry(partial(self._sign, c.value, look.color_of(c)), c.name.lower()) for c in look.marks.kinds()]
        if look.stops or look.stop_kinds:
            signs.append(_Entry(lambda painter, x, y: ink.paint_stop(painter, x + 7, y, look.theme), "breakpoint"))
        self._rows = [[entry] for entry in entries] + ([signs] if signs else [])
        self._note = shortened(overlay.note, 240) if overlay else ""
        widths = [sum(entry.width + _PADDING for entry in row) - _PADDING for row in self._rows]
        width = max([*widths, min(ink.width_of(self._note, ink.SMALL) + 1, _NOTE_WIDTH)])
        room = QRectF(0, 0, width, 1000)
        note = QFontMetricsF(ink.font(ink.SMALL)).boundingRect(room, Qt.TextFlag.TextWordWrap, self._note)
        height = len(self._rows) * _ROW + (note.height() + 4 if self._note else 0)
        self.size = QSizeF(round(width) + 2 * _PADDING, round(height) + _PADDING) if self._rows else QSizeF(0, 0)

    def paint(self, painter: QPainter, corner: QPointF) -> None:
        if not self._rows:
            return
        theme, area = self._look.theme, QRectF(corner + QPointF(0.5, 0.5), self.size)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        ink.rounded(painter, area, 6, ink.pen(theme.border), ink.brush(theme.base))
        left, y = area.left() + _PADDING, area.top() + (_PADDING + _ROW) // 2
        for row in self._rows:
            x = left
            for key, text, face in row:
                if key:
                    key(painter, x, y)
                x = ink.write(painter, x + (_KEY if key else 0), y, text, face, theme.text) + _PADDING
            y += _ROW
        painter.setFont(ink.font(ink.SMALL))
        painter.setPen(ink.pen(theme.muted))
        room = QRectF(left, y - _ROW / 2 + 2, area.width() - 2 * _PADDING + 1, area.height())
        painter.drawText(room, Qt.TextFlag.TextWordWrap, self._note)

    def _swatch(self, swatch: Swatch, painter: QPainter, x: float, y: float) -> None:
        theme, area = self._look.theme, QRectF(x, y - 6, 15, 12)
        color = ink.swatch_color(theme, swatch)
        ink.rounded(painter, area, 3, ink.pen(color), ink.brush(ink.blend(theme.node, color, 0.6)))
        ink.rounded(painter, area, 3, ink.NO_PEN, ink.brush(color, theme.pattern(swatch)))

    def _sign(self, sign: str, color: str, painter: QPainter, x: float, y: float) -> None:
        ink.tag(painter, x, y, sign, color, self._look.theme.base)

    def _sample(self, color: str, painter: QPainter, x: float, y: float) -> None:
        ink.write(painter, x - 1, y, "2×3", ink.SLANTED, color)
