"""One frame of a scene. Only what is in view is painted, and with less detail from further away."""

from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QPainter

from inspector.layout.items import Kind
from inspector.layout.scene import Rect, Scene, touching
from inspector.ui.canvas import ink
from inspector.ui.canvas.card_painter import CardPainter
from inspector.ui.canvas.label_painter import LabelPainter
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.motion import Motion
from inspector.ui.canvas.overview import Overview
from inspector.ui.canvas.wire_painter import WirePainter

READABLE_ZOOM, _FINE_ZOOM = 0.36, 0.55
_LABEL_REACH, _MOST_TURNS = 160, 3
AT_WORK, DECLINED = "▸", "⊘"
_MOST_WORDED = 4
"""With more declined nodes than this, each has the sign alone."""


def paint_scene(
    painter: QPainter, scene: Scene, look: Look, window: Rect, zoom: float, motion: Motion | None = None
) -> list[tuple[QRectF, int]]:
    """Paint the part `window` of a scene from the painter's origin. Returns the names in the margin, if any."""
    painter.save()
    names = []
    if zoom < READABLE_ZOOM:
        target = QRect(
            0, 0, max(1, round((window[2] - window[0]) * zoom)), max(1, round((window[3] - window[1]) * zoom))
        )
        overview = Overview(painter, scene, look, window, target)
        overview.paint()
        names = overview.write_names()
    else:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        # Half a pixel puts hairlines on pixels, and not between them.
        half = 0.5 / painter.device().devicePixelRatioF() * (round(zoom * painter.device().devicePixelRatioF()) % 2)
        painter.translate(half - round(window[0] * zoom), half - round(window[1] * zoom))
        painter.scale(zoom, zoom)
        _Frame(painter, scene, look, window, zoom, motion).paint()
    painter.restore()
    return names


def declined_tag(card: Rect, look: Look, has_ports: bool) -> tuple[Rect, str]:
    """The tag of a node that a pass declined, on its top right corner. Under names of ports only the sign has room."""
    text = DECLINED if has_ports or len(look.declined) > _MOST_WORDED else f"{DECLINED} declined"
    right, top = (card[2] + 14, card[1] - 1) if has_ports else (card[2] + 8, card[1] - 9)
    return (right - ink.tag_width(text), top, right, top + 14), text


class _Frame:
    def __init__(
        self, painter: QPainter, scene: Scene, look: Look, window: Rect, zoom: float, motion: Motion | None
    ) -> None:
        self.painter, self.scene, self.look, self.zoom, self.motion = painter, scene, look, zoom, motion
        self.window: Rect = window[0] - _LABEL_REACH, window[1] - 24, window[2] + _LABEL_REACH, window[3] + 16
        self.cards = CardPainter(painter, look, zoom >= _FINE_ZOOM)
        self.wires = WirePainter(painter, scene, look, self.window, motion)

    def paint(self) -> None:
        scene, look, cards = self.scene, self.look, self.cards
        visible = [i for i in touching(scene.rects, self.window).tolist() if scene.item(i).kind is not Kind.SECTION]
        boxes = {index: scene.depth(index) for index in visible if scene.is_box[index]}
        for index, depth in boxes.items():
            cards.box(scene.drawings[index], self._place(index), depth, self.window)
        self.painter.setOpacity(1)
        wires = self.wires.paint()
        for route, link in look.placed.routes(scene, self.window) if self.motion is None else ():
            self.wires.detour(route, look.swatch_color(link.swatch))
        if cards.fine:
            LabelPainter(self.wires, self.zoom).paint(visible, wires)
        for index in visible:
            rect = self._place(index)
            if index not in boxes:
                self.painter.setOpacity(self.painter.opacity() * ink.DIMMED ** look.is_dimmed(index, scene.item(index)))
                cards.card(scene.drawings[index], rect)
            elif rect[1] + scene.drawings[index].card.height > self.window[1]:
                cards.box_header(scene.drawings[index], rect, boxes[index], look.placed.captions.get(index))
            self._marks(index, self._place(index))
        self.painter.setOpacity(1)
        self._ghosts()

    def _place(self, index: int) -> Rect:
        self.painter.setOpacity(self.motion.opacity(index) if self.motion else 1)
        return self.motion.rect(index) if self.motion else self.scene.rect(index)

    def _marks(self, index: int, rect: Rect) -> None:
        look, theme, cards, item = self.look, self.look.theme, self.cards, self.scene.item(index)
        if self.scene.is_box[index]:
            rect = rect[0], max(rect[1], self.window[1] - 30), rect[2], min(rect[3], self.window[3] + 30)
        if index == look.hovered:
            cards.ring(item, rect, theme.muted, 1.2)
        if index in look.highlighted or index in look.pinned:
            is_pin = index not in look.highlighted
            cards.ring(item, rect, look.hue(theme.highlight), 1.5, 6 if index == look.selected else 3, dashed=is_pin)
        if index in look.placed.deciding:
            cards.ring(item, rect, theme.text, 1.1, 2.5)
        if look.has_stop(index, item):
            ink.paint_stop(self.painter, rect[0] - 14, rect[1] + 13, theme)
        if index == look.selected:
            cards.ring(item, rect, theme.text, 2.2, 3.5)
        if index in look.placed.at_work:
            cards.ring(item, rect, theme.text, 2.2)
            cards.sign(rect, AT_WORK, theme.text)
        elif change := look.changes.get(index):
            cards.ring(item, rect, look.color_of(change), 2)
            count = look.marks.inside.get(index, 0)
            cards.sign(rect, change.value + (str(count) if count > 1 else ""), look.color_of(change))
        self._tags(index, rect)

    def _tags(self, index: int, rect: Rect) -> None:
        """Down the card's right edge, and below the names of its ports."""
        look, has_ports = self.look, bool(self.scene.drawings[index].card.ports)
        y = rect[1] + (5 if has_ports else -2)
        if index in look.declined:
            (left, top, _, bottom), text = declined_tag(rect, look, has_ports)
            y = bottom + 8
            ink.tag(self.painter, left, (top + bottom) / 2, text, look.hue(look.theme.warning), look.theme.node)
        for row, turn in enumerate(look.placed.turns.get(index, [])[:_MOST_TURNS] if self.cards.fine else ()):
            x, color = rect[2] + 12 - ink.tag_width(turn.badge), look.swatch_color(turn.swatch)
            ink.tag(self.painter, x, y + 15 * row, turn.badge, color, look.theme.node, turn.hollow, dashed=False)

    def _ghosts(self) -> None:
        color = self.look.hue(self.look.theme.removed)
        for ghost in self.look.marks.ghosts:
            rect = ghost.rect
            if self.motion:
                rect = self.motion.between(self.motion.old.by_key.get(ghost.key), rect)
            elif ghost.tether:
                self.wires.detour(ghost.tether, color, has_arrow=ghost.has_heir)
            self.cards.ghost(ghost.card, rect, ghost.fate)
