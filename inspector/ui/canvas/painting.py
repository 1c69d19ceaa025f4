"""One frame of a scene. Only what is in view is painted, and with less detail from further away."""

import numpy as np
from PySide6.QtCore import QPointF, QRect
from PySide6.QtGui import QPainter

from inspector.layout.items import Kind
from inspector.layout.scene import Rect, Scene, touching
from inspector.ui.canvas import ink
from inspector.ui.canvas.card_painter import CardPainter
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.motion import Motion
from inspector.ui.canvas.overview import Overview
from inspector.ui.canvas.wire_painter import WirePainter

READABLE_ZOOM, _FINE_ZOOM = 0.36, 0.55
_LABEL_REACH, _MOST_LINKS = 120, 100


def paint_scene(
    painter: QPainter, scene: Scene, look: Look, window: Rect, zoom: float, motion: Motion | None = None
) -> None:
    """Paint the part `window` of a scene, with its top left corner at the painter's origin."""
    painter.save()
    if zoom < READABLE_ZOOM:
        target = QRect(
            0, 0, max(1, round((window[2] - window[0]) * zoom)), max(1, round((window[3] - window[1]) * zoom))
        )
        overview = Overview(painter, scene, look, window, target)
        overview.paint()
        overview.name_boxes()
    else:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        # Half a pixel puts hairlines on pixels, and not between them.
        half = 0.5 / painter.device().devicePixelRatioF() * (round(zoom * painter.device().devicePixelRatioF()) % 2)
        painter.translate(half - round(window[0] * zoom), half - round(window[1] * zoom))
        painter.scale(zoom, zoom)
        _Frame(painter, scene, look, window, zoom >= _FINE_ZOOM, motion).paint()
    painter.restore()


class _Frame:
    def __init__(
        self, painter: QPainter, scene: Scene, look: Look, window: Rect, fine: bool, motion: Motion | None
    ) -> None:
        self.painter, self.scene, self.look, self.motion = painter, scene, look, motion
        self.window: Rect = window[0] - _LABEL_REACH, window[1] - 12, window[2] + _LABEL_REACH, window[3] + 12
        self.cards = CardPainter(painter, look, fine)
        self.wires = WirePainter(painter, scene, look, self.window, motion)

    def paint(self) -> None:
        scene, cards = self.scene, self.cards
        visible = [i for i in touching(scene.rects, self.window).tolist() if scene.item(i).kind is not Kind.SECTION]
        boxes = {index: scene.depth(index) for index in visible if scene.is_box[index]}
        for index, depth in boxes.items():
            cards.box(scene.drawings[index], self._place(index), depth, self.window)
        self.painter.setOpacity(1)
        self.wires.paint(labelled=cards.fine)
        for index in visible:
            rect = self._place(index)
            if index not in boxes:
                cards.card(scene.drawings[index], rect)
            elif rect[1] + scene.drawings[index].card.height > self.window[1]:
                cards.box_header(scene.drawings[index], rect, boxes[index])
            self._marks(index, rect)
            if self.look.overlay and index not in boxes:
                cards.badge(scene.item(index), rect)
        self.painter.setOpacity(1)
        self._links()
        self._ghosts()

    def _place(self, index: int) -> Rect:
        if self.motion is None:
            return self.scene.rect(index)
        self.painter.setOpacity(self.motion.opacity(index))
        return self.motion.rect(index)

    def _marks(self, index: int, rect: Rect) -> None:
        look, theme, cards, item = self.look, self.look.theme, self.cards, self.scene.item(index)
        if self.scene.is_box[index]:
            rect = rect[0], max(rect[1], self.window[1] - 30), rect[2], min(rect[3], self.window[3] + 30)
        if index == look.hovered:
            cards.ring(item, rect, ink.blend(theme.node_border, theme.accent, 0.7), 1.2)
        if index in look.highlighted or index in look.pinned:
            cards.ring(item, rect, theme.highlight, 2, 3, dashed=index not in look.highlighted)
        if look.has_stop(index, item):
            ink.paint_stop(self.painter, rect[0] - 12, rect[1] + 13, theme)
        change = look.marks.changes.get(index)
        if index == look.selected:
            cards.ring(item, rect, theme.accent, 2, 3 if change else 0)
        if change:
            cards.ring(item, rect, look.color_of(change), 2)
            count = look.marks.inside.get(index, 0)
            cards.sign(rect, change.value + (str(count) if count > 1 else ""), look.color_of(change))

    def _links(self) -> None:
        top, bottom, rects = self.window[1], self.window[3], self.scene.rects
        if not self.look.links:
            return
        tops = rects[:, 1][self.look.link_ends]
        for at in np.flatnonzero(((tops > top - 100) & (tops < bottom)).any(axis=1))[:_MOST_LINKS].tolist():
            source, target, link = self.look.links[at]
            self.wires.link(self.scene.rect(source), self.scene.rect(target), link.label if self.cards.fine else "")

    def _ghosts(self) -> None:
        for ghost in self.look.marks.ghosts:
            rect, beside = ghost.rect, self.scene.rect(ghost.beside)
            if self.motion:
                rect = self.motion.between(self.motion.old.by_key.get(ghost.key), rect)
            self.painter.setPen(ink.pen(self.look.theme.removed, 1, True))
            if rect[0] > beside[2]:
                self.painter.drawLine(QPointF(beside[2], beside[3] - 8), QPointF(rect[0], rect[1] + 12))
            self.cards.ghost(ghost.card, rect)
