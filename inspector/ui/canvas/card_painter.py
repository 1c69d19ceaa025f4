"""Painting cards, open boxes and the marks on them."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter

from inspector.layout.cards import BOX_HEADER, CHEVRON, FIELD_GAP, HEADER, LINE, MARGIN, PILL_HEIGHT, Card
from inspector.layout.items import Item, Kind
from inspector.layout.nesting import Drawing
from inspector.layout.scene import Rect
from inspector.ui.canvas import ink
from inspector.ui.canvas.changes import Change
from inspector.ui.canvas.ink import NO_BRUSH, NO_PEN, blend, brush, pen, rounded, write
from inspector.ui.canvas.look import Look

_RADIUS, _BOX_RADIUS = 5, 8
_PILLS = (Kind.INPUT, Kind.OUTPUT, Kind.PILL, Kind.CHECK)


def hue_of(drawing: Drawing, look: Look) -> str:
    """Under an overlay only the overlay has colour."""
    if look.overlay is None:
        is_end = drawing.item.kind in (Kind.INPUT, Kind.OUTPUT)
        return look.theme.text if is_end else look.theme.families[drawing.card.family]
    swatch = look.swatch_of(drawing.item)
    return look.swatch_color(swatch) if swatch else look.theme.node_border


def box_colors(item: Item, depth: int, look: Look) -> tuple[str, str]:
    """The outline and the fill of an open box. Fills alternate, so that deep nesting does not grow dark."""
    theme = look.theme
    if item.kind is Kind.BRANCH:
        return blend(theme.canvas, theme.families["control"], 0.3), theme.canvas
    if item.kind in (Kind.CONTROL, Kind.CHECK):
        return blend(theme.canvas, theme.families["control"], 0.7), blend(theme.canvas, theme.families["control"], 0.1)
    hue = theme.families["module"]
    return blend(theme.canvas, hue, 0.36), blend(theme.canvas, hue, 0.03 if depth % 2 else 0.075)


class CardPainter:
    """With `fine` off, the small print is left out, as it could not be read, and titles are larger."""

    def __init__(self, painter: QPainter, look: Look, fine: bool) -> None:
        self.painter, self.look, self.theme, self.fine = painter, look, look.theme, fine

    def box(self, drawing: Drawing, rect: Rect, depth: int, window: Rect) -> None:
        outline, fill = box_colors(drawing.item, depth, self.look)
        # A box may be a thousand screens tall, and dashes are worked out along all of it.
        area = ink.area_of((rect[0], max(rect[1], window[1] - 20), rect[2], min(rect[3], window[3] + 20)))
        is_call = drawing.item.node is not None and drawing.item.kind in (Kind.MODULE, Kind.CALL)
        rounded(self.painter, area, _BOX_RADIUS, pen(outline, 1, is_call), brush(fill))

    def box_header(self, drawing: Drawing, rect: Rect, depth: int, note: str | None) -> None:
        """It is painted over the wires, on a patch of the box's own fill."""
        painter, card, item = self.painter, drawing.card, drawing.item
        x, middle = rect[0] + MARGIN - 2, rect[1] + BOX_HEADER / 2 + 1
        fill = brush(box_colors(item, depth, self.look)[1])
        if item.is_foldable:
            self._chevron(x, middle, is_open=True)
            x += CHEVRON
        painter.fillRect(QRectF(x - 2, middle - 7, ink.width_of(card.title, ink.STRONG) + 4, 14), fill)
        color = self.theme.muted if item.kind is Kind.BRANCH else self.theme.text
        x = write(painter, x, middle, card.title, ink.STRONG, color)
        if (note or card.caption) and self.fine:
            face, color = (ink.STRONG, self.theme.text) if note else (ink.SMALL, self.theme.muted)
            caption = ink.fitted(note or card.caption, face, round(rect[2] - x - 2 * MARGIN))
            start = rect[2] - MARGIN - ink.width_of(caption, face)
            painter.fillRect(QRectF(start - 2, middle - 7, rect[2] - start - 6, 14), fill)
            write(painter, start, middle, caption, face, color)

    def card(self, drawing: Drawing, rect: Rect) -> None:
        painter, theme, card, item = self.painter, self.theme, drawing.card, drawing.item
        area, hue, mark = ink.area_of(rect), hue_of(drawing, self.look), self.look.summary_of(item)
        radius = _radius(item, area)
        is_hollow = mark is not None and mark.hollow
        outline = pen(blend(theme.node_border, hue, 0.9 if mark else 0.55), 1.4 if is_hollow else 1, is_hollow)
        band = blend(
            ink.grey(theme.node) if self.look.overlay else theme.node,
            hue,
            0.34 if mark and not is_hollow else 0.1 if mark or radius > _RADIUS else 0.2,
        )
        if item.calls or (item.node and item.children and item.kind in (Kind.MODULE, Kind.CALL)):
            # A second sheet behind a card says that it is still a call.
            rounded(painter, area.translated(3, 3), radius, pen(blend(theme.canvas, hue, 0.4)), brush(theme.canvas))
        rounded(painter, area, radius, outline, brush(band))
        swatch = self.look.swatch_of(item) if self.look.overlay else None
        if swatch and (pattern := theme.pattern(swatch)) is not Qt.BrushStyle.NoBrush:
            rounded(painter, area, radius, NO_PEN, brush(blend(band, hue, 0.25), pattern))
        if card.lines and self.fine:
            body = area.adjusted(0.5, HEADER - 2, -0.5, -0.5)
            rounded(painter, body, radius - 0.5, NO_PEN, brush(theme.node))
            painter.fillRect(QRectF(body.x(), body.y(), body.width(), radius), brush(theme.node))
        self._words(card, rect, item.is_foldable, radius > _RADIUS, theme.text)
        if self.look.overlay and item.children:
            self._shares(item, area)

    def ghost(self, card: Card, rect: Rect, fate: str) -> None:
        theme, color = self.theme, self.look.hue(self.theme.removed)
        rounded(
            self.painter, ink.area_of(rect), _RADIUS, pen(color, 1.2, True), brush(blend(theme.canvas, color, 0.07))
        )
        start, end = self._words(card, rect, False, False, theme.muted)
        self.painter.setPen(pen(color))
        self.painter.drawLine(QPointF(start.x() - 1, start.y() + 1), QPointF(end + 1, start.y() + 1))
        self.sign(rect, f"{Change.REMOVED.value} {fate}".strip(), color)

    def ring(self, item: Item, rect: Rect, color: str, width: float, gap: float = 0, dashed: bool = False) -> None:
        area = ink.area_of(rect).adjusted(-gap, -gap, gap, gap)
        radius = _BOX_RADIUS if area.height() > 4 * HEADER else _radius(item, ink.area_of(rect))
        rounded(self.painter, area, radius + gap, pen(color, width, dashed), NO_BRUSH)

    def sign(self, rect: Rect, text: str, color: str) -> None:
        ink.tag(self.painter, rect[0] - 7, rect[1] - (1 if len(text) < 4 else 4), text, color, self.theme.node)

    def _words(self, card: Card, rect: Rect, folds: bool, is_pill: bool, color: str) -> tuple[QPointF, float]:
        """Returns where the title starts and ends."""
        painter, theme = self.painter, self.theme
        left, right = rect[0] + MARGIN, rect[2] - MARGIN
        if not self.fine and not is_pill and (width := ink.width_of(card.title, ink.LARGE)) < right - left + MARGIN:
            start = QPointF((left + right - width) / 2, (rect[1] + rect[3]) / 2)
            return start, write(painter, start.x(), start.y(), card.title, ink.LARGE, color)
        middle = rect[1] + (HEADER - 1 if card.lines else card.height) / 2
        indent = CHEVRON if folds else 0
        title = ink.fitted(card.title, ink.TITLE, round(right - left - indent + 4))
        caption = card.caption if self.fine or is_pill else ""
        spare = right - left - indent - ink.width_of(title, ink.TITLE)
        caption = caption and ink.fitted(caption, ink.SMALL, round(spare - (4 if title else -4)))
        caption_width = ink.width_of(caption, ink.SMALL)
        x = left
        if is_pill or not (card.lines or card.caption):
            used = caption_width + (4 if caption and title else 0)
            x += (spare - used) / 2
            right -= (spare - used) / 2
        if folds:
            self._chevron(x - 1, middle, is_open=False)
        end = write(painter, x + indent, middle, title, ink.TITLE, color)
        write(painter, right - caption_width, middle + 0.5, caption, ink.SMALL, theme.muted if title else color)
        for row, line in enumerate(card.lines if self.fine else ()):
            at, y = left, rect[1] + HEADER + 2 + LINE * (row + 0.5)
            for name, text in line:
                at = write(painter, at, y, name, ink.SMALL, theme.muted) + (3.5 if name and text else 0)
                at = write(painter, at, y, ink.fitted(text, ink.SMALL, round(rect[2] - 3 - at)), ink.SMALL, color)
                at += FIELD_GAP - 1
        return QPointF(x + indent, middle), end

    def _shares(self, box: Item, area: QRectF) -> None:
        """A bar along the bottom of a closed box, divided as its contents are coloured."""
        shares = self.look.shares(box)
        x, unit = area.left() + _RADIUS, (area.width() - 2 * _RADIUS) / max(1, sum(count for _, count in shares))
        for swatch, count in shares if len(shares) > 1 else ():
            color = ink.swatch_color(self.theme, swatch)
            self.painter.fillRect(QRectF(x, area.bottom() - 4, max(unit * count - 1, 1), 3), brush(color))
            x += unit * count

    def _chevron(self, x: float, middle: float, is_open: bool) -> None:
        corners = ((0.5, -2), (4, 1.8), (7.5, -2)) if is_open else ((2, -3.5), (5.8, 0), (2, 3.5))
        self.painter.setPen(pen(self.theme.muted, 1.4))
        self.painter.drawPolyline([QPointF(x + dx, middle + dy) for dx, dy in corners])


def _radius(item: Item, area: QRectF) -> float:
    return 11 if item.kind in _PILLS or round(area.height()) == PILL_HEIGHT else _RADIUS
