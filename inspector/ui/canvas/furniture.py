"""The bars around the graph that can be clicked: the minimap down its right side, and the breadcrumbs above it."""

from PySide6.QtCore import QLineF, QPointF, QRect, QRectF
from PySide6.QtGui import QPainter, QPixmap

from inspector.layout.items import Item, Kind
from inspector.layout.problem import Point
from inspector.layout.scene import Rect, Scene, touching
from inspector.layout.wording import shortened
from inspector.ui.canvas import ink
from inspector.ui.canvas.camera import GUTTER, Camera
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.overview import Overview

_INSET = 5


class Minimap:
    """Graphs are far taller than wide, so it stretches them to fill its gutter."""

    WIDTH = GUTTER - 2 * _INSET

    def __init__(self) -> None:
        self.area, self.gutter = QRect(), QRect()
        self._picture: QPixmap | None = None

    def invalidate(self) -> None:
        self._picture = None

    def paint(self, painter: QPainter, scene: Scene, look: Look, camera: Camera) -> None:
        (left, top, right, bottom), theme = scene.bounds, look.theme
        room = round(camera.height - camera.top - camera.bottom)
        if not camera.gutter or camera.shows(scene.bounds, scene.bounds) or room < 40 or right <= left or bottom <= top:
            self.area, self.gutter = QRect(), QRect()
            return
        self.gutter = gutter = QRect(round(camera.width) - GUTTER, round(camera.top), GUTTER, room)
        height = min(room - 2 * _INSET, max(60, round(self.WIDTH * (bottom - top) / (right - left))))
        self.area = QRect(gutter.x() + _INSET + 1, gutter.y() + _INSET, self.WIDTH, height)
        ratio = painter.device().devicePixelRatioF()
        if self._picture is None or self._picture.size() != self.area.size() * ratio:
            self._picture = QPixmap(self.area.size() * ratio)
            self._picture.fill(theme.base)
            with QPainter(self._picture) as inner:
                Overview(inner, scene, look, scene.bounds, self._picture.rect()).paint(wires=False)
        ink.bar(painter, QRectF(gutter), QLineF(gutter.topLeft(), gutter.bottomLeft()), theme)
        painter.drawPixmap(self.area, self._picture)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        across, down = self.area.width() / (right - left), height / (bottom - top)
        seen = ink.area_of(camera.clear_window(scene.bounds)).translated(-left, -top)
        seen = QRectF(seen.x() * across, seen.y() * down, seen.width() * across, max(seen.height() * down, 4))
        seen = seen.translated(self.area.topLeft()).intersected(QRectF(self.area).adjusted(-2.5, -2.5, 2.5, 2.5))
        ink.rounded(painter, seen, 2, ink.pen(theme.muted, 1.2), ink.brush(f"#20{theme.muted[1:]}"))

    def to_scene(self, pixel: QPointF, bounds: Rect) -> Point:
        across = min(max((pixel.x() - self.area.x()) / max(self.area.width(), 1), 0), 1)
        down = min(max((pixel.y() - self.area.y()) / max(self.area.height(), 1), 0), 1)
        return bounds[0] + across * (bounds[2] - bounds[0]), bounds[1] + down * (bounds[3] - bounds[1])


class Breadcrumbs:
    """The whole graph, which is index 0, and the boxes around the selection or, with none in view, around the view."""

    HEIGHT = 24

    def __init__(self) -> None:
        self.crumbs: list[tuple[QRectF, str, int]] = []

    def paint(self, painter: QPainter, scene: Scene, look: Look, camera: Camera, alone: Item | None) -> None:
        self.crumbs, theme, window = [], look.theme, camera.clear_window(scene.bounds)
        if not camera.top:
            return
        is_selected = look.selected is not None and len(touching(scene.rects[[look.selected]], window)) > 0
        subject = look.selected if is_selected else _box_in_view(scene, window)
        words = [("← Whole graph", 0), (".".join(alone.scope) or alone.name, -1)] if alone else [("Whole graph", 0)]
        words += _words(scene, subject, len(alone.scope) if alone else 0) if subject else []
        while len(words) > 2 and sum(ink.width_of(text, ink.STRONG) + 18 for text, _ in words) > camera.width - 10:
            del words[1]
        bottom = self.HEIGHT - 1
        ink.bar(painter, QRectF(0, 0, camera.width, self.HEIGHT), QLineF(0, bottom, camera.width, bottom), theme)
        x, middle = 10.0, self.HEIGHT / 2 - 0.5
        for rank, (text, index) in enumerate(words, 1):
            is_last = rank == len(words) > 1
            color = theme.accent if alone and not index else theme.text if is_last else theme.muted
            end = ink.write(painter, x, middle, text, ink.STRONG, color)
            ink.write(painter, end + 7, middle - 0.5, "›" * (rank < len(words)), ink.SMALL, theme.faint)
            self.crumbs += [(QRectF(x - 6, 0, end - x + 12, self.HEIGHT), text, index)] * (index >= 0)
            x = end + 18

    def at(self, pixel: QPointF) -> int | None:
        return next((index for area, _, index in self.crumbs if area.contains(pixel)), None)


def _box_in_view(scene: Scene, window: Rect) -> int | None:
    """The innermost box that has lost its header over the top of the view, and reaches well into it."""
    left, top, right, bottom = window
    boxes = touching(scene.rects, ((left + right) / 2, top + (bottom - top) / 5, (left + right) / 2, top))
    return next((i for i in boxes[::-1].tolist() if scene.is_box[i] and scene.item(i).kind is not Kind.SECTION), None)


def _words(scene: Scene, selected: int, depth: int) -> list[tuple[str, int]]:
    """A module is named by what its path adds to that of the one around it."""
    words = []
    for index in [*reversed(list(scene.around(selected))), selected]:
        item = scene.item(index)
        if len(item.scope) > depth:
            words.append((shortened(".".join(item.scope[depth:])), index))
            depth = len(item.scope)
        if item.kind is not Kind.MODULE:
            words.append((scene.drawings[index].card.title, index))
    return words
