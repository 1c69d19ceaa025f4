"""The legend: what the overlay's colours and a step's marks mean. It is a bar of its own, and covers nothing."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainter

from inspector.layout.wording import shortened
from inspector.ui.canvas import ink
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.painting import AT_WORK, DECLINED
from inspector.workspace.overlays.overlay import Overlay, Swatch

_ROW, _PADDING, _GAP, _KEY, _MOST_SWATCHES = 18, 10, 14, 20, 9

_Key = Callable[[QPainter, float, float], None]


class _Entry(NamedTuple):
    key: _Key | None
    text: str
    face: ink.Face = ink.SMALL
    is_note: bool = False

    @property
    def width(self) -> float:
        return ink.width_of(self.text, self.face) + (_KEY if self.key else 0)


class Legend:
    """Its entries flow from left to right, over as many rows as they need. With none it has no height."""

    def __init__(self, look: Look, width: float) -> None:
        self._look, self._width = look, width
        self._placed: list[tuple[float, int, _Entry]] = []
        x, row, room = 0.0, 0, width - 2 * _PADDING
        notes = _wrapped(shortened(look.overlay.note, 240), room) if look.overlay else []
        for entry in (*self._entries(), *(_Entry(None, line, is_note=True) for line in notes)):
            x, row = (0, row + 1) if x and x + entry.width > room else (x, row)
            self._placed.append((x, row, entry))
            x += entry.width + _GAP
        self.height = (row + 1) * _ROW + 6 if self._placed else 0

    def _entries(self) -> Iterator[_Entry]:
        look, theme = self._look, self._look.theme
        if look.overlay:
            yield from self._overlay_entries(look.overlay)
        if look.placed.at_work:
            yield _Entry(partial(self._sign, AT_WORK, theme.text), "at work")
        if look.placed.deciding:
            yield _Entry(partial(self._outline, theme.text, False), "decides it")
        for change in () if look.placed.at_work else look.marks.kinds():
            yield _Entry(partial(self._sign, change.value, look.color_of(change)), change.name.lower())
        if look.declined:
            yield _Entry(partial(self._sign, DECLINED, look.hue(theme.warning)), "not rewritten: click for why")
        if look.stops or look.stop_kinds:
            yield _Entry(lambda painter, x, y: ink.paint_stop(painter, x + 7, y, theme), "breakpoint")
        if look.has_observed_labels:
            yield _Entry(None, "italics: seen in a run", ink.SLANTED, is_note=True)

    def _overlay_entries(self, overlay: Overlay) -> Iterator[_Entry]:
        theme = self._look.theme
        yield _Entry(None, shortened(overlay.title, 40) + " (updating…)" * self._look.pending, ink.STRONG)
        for swatch in overlay.legend[:_MOST_SWATCHES]:
            yield _Entry(partial(self._swatch, swatch), shortened(swatch.label, 40))
        if len(overlay.legend) > _MOST_SWATCHES:
            yield _Entry(None, f"and {len(overlay.legend) - _MOST_SWATCHES:,} more")
        if overlay.hollow:
            yield _Entry(partial(self._outline, theme.muted, True), overlay.hollow)
        if overlay.dimmed:
            yield _Entry(partial(self._outline, ink.blend(theme.base, theme.node_border, 0.7), False), overlay.dimmed)
        if labels := sorted({link.label for link in overlay.links}, reverse=True):
            yield _Entry(self._arrow, shortened(" or ".join(labels), 40))

    def paint(self, painter: QPainter, top: float, is_bar: bool = True) -> None:
        """In a picture it stands on the page itself, and not on a bar."""
        theme = self._look.theme
        if is_bar and self._placed:
            ink.bar(painter, QRectF(0, top, self._width, self.height), QLineF(0, top, self._width, top), theme)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for x, row, (key, text, face, is_note) in self._placed:
            left, y = _PADDING + round(x) + 0.5, top + 3.5 + (row + 0.5) * _ROW
            if key:
                key(painter, left, y)
            ink.write(painter, left + (_KEY if key else 0), y, text, face, theme.muted if is_note else theme.text)

    def _swatch(self, swatch: Swatch, painter: QPainter, x: float, y: float) -> None:
        theme, area = self._look.theme, QRectF(x, y - 6, 15, 12)
        color = ink.swatch_color(theme, swatch)
        ink.rounded(painter, area, 3, ink.pen(color), ink.brush(ink.blend(theme.node, color, 0.6)))
        ink.rounded(painter, area, 3, ink.NO_PEN, ink.brush(color, theme.pattern(swatch)))

    def _outline(self, color: str, dashed: bool, painter: QPainter, x: float, y: float) -> None:
        ink.rounded(painter, QRectF(x, y - 6, 15, 12), 3, ink.pen(color, 1, dashed), ink.NO_BRUSH)

    def _sign(self, sign: str, color: str, painter: QPainter, x: float, y: float) -> None:
        ink.tag(painter, x, y, sign, color, self._look.theme.base)

    def _arrow(self, painter: QPainter, x: float, y: float) -> None:
        color = self._look.theme.muted
        painter.setPen(ink.pen(color, 1.2, True))
        painter.drawLine(QLineF(x - 3, y, x + 10, y))
        painter.setPen(ink.NO_PEN)
        painter.setBrush(ink.brush(color))
        painter.drawConvexPolygon([QPointF(x + 16, y), QPointF(x + 10, y - 3.4), QPointF(x + 10, y + 3.4)])


def _wrapped(text: str, room: float) -> list[str]:
    lines: list[str] = []
    for word in text.split():
        if lines and ink.width_of(f"{lines[-1]} {word}", ink.SMALL) <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
