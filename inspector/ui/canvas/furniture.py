"""What floats over the graph and can be clicked: the minimap and the breadcrumbs."""

from PySide6.QtCore import QPointF, QRect, QRectF, QSize
from PySide6.QtGui import QPainter, QPixmap

from inspector.layout.items import Kind
from inspector.layout.problem import Point
from inspector.layout.scene import Rect, Scene, touching
from inspector.layout.wording import shortened
from inspector.ui.canvas import ink
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.overview import Overview

INSET = 10


class Minimap:
    """A strip down the right side. Graphs are far taller than wide, so it stretches them to fill it."""

    WIDTH = 58

    def __init__(self) -> None:
        self.area = QRect()
        self._picture: QPixmap | None = None

    def invalidate(self) -> None:
        self._picture = None

    def paint(self, painter: QPainter, scene: Scene, look: Look, window: Rect, view: QSize) -> None:
        left, top, right, bottom = scene.bounds
        is_needed = window[0] > left or window[1] > top or window[2] < right or window[3] < bottom
        if not is_needed or view.width() < 6 * self.WIDTH or view.height() < 100 or right <= left or bottom <= top:
            self.area = QRect()
            return
        height = min(view.height() - 2 * INSET - 8, max(60, round(self.WIDTH * (bottom - top) / (right - left))))
        self.area = QRect(view.width() - INSET - 4 - self.WIDTH, INSET + 4, self.WIDTH, height)
        ratio = painter.device().devicePixelRatioF()
        if self._picture is None or self._picture.size() != self.area.size() * ratio:
            self._picture = QPixmap(self.area.size() * ratio)
            self._picture.fill(look.theme.base)
            with QPainter(self._picture) as inner:
                Overview(inner, scene, look, scene.bounds, self._picture.rect()).paint(wires=False)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        frame = QRectF(self.area).adjusted(-3.5, -3.5, 3.5, 3.5)
        ink.rounded(painter, frame, 6, ink.pen(look.theme.border), ink.brush(look.theme.base))
        painter.drawPixmap(self.area, self._picture)
        across, down = self.area.width() / (right - left), height / (bottom - top)
        seen = ink.area_of(window).translated(-left, -top)
        seen = QRectF(seen.x() * across, seen.y() * down, seen.width() * across, max(seen.height() * down, 4))
        seen = seen.translated(self.area.topLeft()).intersected(frame.adjusted(1, 1, -1, -1))
        ink.rounded(painter, seen, 2, ink.pen(look.theme.accent, 1.2), ink.brush(f"#28{look.theme.accent[1:]}"))

    def to_scene(self, pixel: QPointF, bounds: Rect) -> Point:
        across = min(max((pixel.x() - self.area.x()) / max(self.area.width(), 1), 0), 1)
        down = min(max((pixel.y() - self.area.y()) / max(self.area.height(), 1), 0), 1)
        return bounds[0] + across * (bounds[2] - bounds[0]), bounds[1] + down * (bounds[3] - bounds[1])


class Breadcrumbs:
    """The boxes around the selection; with none in view, those that the view is in. A click on one selects it."""

    def __init__(self) -> None:
        self.crumbs: list[tuple[QRectF, str, int]] = []

    def paint(self, painter: QPainter, scene: Scene, look: Look, window: Rect, room: float) -> None:
        self.crumbs = []
        is_selected = look.selected is not None and len(touching(scene.rects[[look.selected]], window)) > 0
        subject = look.selected if is_selected else _box_in_view(scene, window)
        words = _words(scene, subject) if subject else []
        while len(words) > 1 and sum(ink.width_of(text, ink.STRONG) + 16 for text, _ in words) > room:
            del words[0]
        x = INSET + 9.0
        for text, index in words if len(words) > 1 or not is_selected else ():
            self.crumbs.append((QRectF(x - 6, INSET, ink.width_of(text, ink.STRONG) + 12, 24), text, index))
            x += ink.width_of(text, ink.STRONG) + 16
        if not self.crumbs:
            return
        theme = look.theme
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        plate = QRectF(INSET + 0.5, INSET + 0.5, round(x - INSET - 7), 24)
        ink.rounded(painter, plate, 6, ink.pen(theme.border), ink.brush(theme.base))
        for area, text, index in self.crumbs:
            is_last = index == words[-1][1] and text == words[-1][0]
            ink.write(painter, area.x() + 6, INSET + 12.5, text, ink.STRONG, theme.text if is_last else theme.muted)
            ink.write(painter, area.right(), INSET + 12, "" if is_last else "›", ink.SMALL, theme.faint)

    def at(self, pixel: QPointF) -> int | None:
        return next((index for area, _, index in self.crumbs if area.contains(pixel)), None)


def _box_in_view(scene: Scene, window: Rect) -> int | None:
    """The innermost box that has lost its header over the top of the view, and reaches well into it."""
    left, top, right, bottom = window
    boxes = touching(scene.rects, ((left + right) / 2, top + (bottom - top) / 5, (left + right) / 2, top))
    return next((i for i in boxes[::-1].tolist() if scene.is_box[i] and scene.item(i).kind is not Kind.SECTION), None)


def _words(scene: Scene, selected: int) -> list[tuple[str, int]]:
    """A module is named by what its path adds to that of the one around it."""
    words, depth = [], 0
    for index in [*reversed(list(scene.around(selected))), selected]:
        item = scene.item(index)
        if len(item.scope) > depth:
            words.append((shortened(".".join(item.scope[depth:])), index))
            depth = len(item.scope)
        if item.kind is not Kind.MODULE:
            words.append((scene.drawings[index].card.title, index))
    return words
