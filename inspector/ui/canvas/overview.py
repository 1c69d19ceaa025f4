"""A scene from far away: flat rectangles in a few batches, and never many more of them than there are pixels."""

from collections.abc import Iterable

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF
from PySide6.QtGui import QPainter

from inspector.layout.items import Kind
from inspector.layout.nesting import Floats
from inspector.layout.scene import Indices, Rect, Scene, touching
from inspector.layout.wording import shortened
from inspector.ui.canvas import ink
from inspector.ui.canvas.card_painter import box_colors, hue_of
from inspector.ui.canvas.look import Look

_MOST_CARDS, _MOST_SEGMENTS, _MOST_NAMES, _NAME_HEIGHT, _NAME_ROOM, _INDENT = 900, 1200, 48, 16, 300, 12
_BAR = 24
"""No name goes above this, where the breadcrumbs would hide it."""


class Overview:
    """Paints the part `window` of a scene into `target`, in the painter's own pixels. The two may differ in shape."""

    def __init__(self, painter: QPainter, scene: Scene, look: Look, window: Rect, target: QRect) -> None:
        self.painter, self.scene, self.look, self.window = painter, scene, look, window
        self._scale = np.array(
            [target.width() / (window[2] - window[0]), target.height() / (window[3] - window[1])] * 2
        )
        self._offset = np.array([target.x(), target.y()] * 2) - np.array(window[:2] * 2) * self._scale

    def paint(self, wires: bool = True) -> None:
        scene, look = self.scene, self.look
        visible = touching(scene.rects, self.window)
        is_box = scene.is_box[visible]
        boxes = self._largest(scene.rects, visible[is_box], 8, _MOST_CARDS // 3)
        for index, area in zip(boxes.tolist(), self._areas(scene.rects[boxes]), strict=True):
            if scene.item(index).kind is not Kind.SECTION:
                outline, fill = box_colors(scene.item(index), scene.depth(index), look)
                self.painter.setPen(ink.pen(outline if wires else fill, 0))
                self.painter.setBrush(ink.brush(fill))
                self.painter.drawRect(area)
        if wires:
            segments = self._largest(scene.segments, touching(scene.segments, self.window), 1.5, _MOST_SEGMENTS)
            self._fill(ink.blend(look.theme.edge, look.theme.canvas, 0.25), self._areas(scene.segments[segments], True))
        cards = self._thinned(visible[~is_box])
        batches: dict[str, list[QRect]] = {}
        for index, area in zip(cards.tolist(), self._areas(scene.rects[cards]), strict=True):
            batches.setdefault(hue_of(scene.drawings[index], look), []).append(area)
        for hue, areas in batches.items():
            self._fill(ink.blend(look.theme.node, hue, 0.7), areas)
        self._standing_out()

    def write_names(self) -> list[tuple[QRectF, int]]:
        """Names in the margin, in letters of the usual size, and where each stands.

        Outer modules come first, and inner ones if they fit. In a graph that has none, some of the cards are named.
        """
        scene, theme, painter = self.scene, self.look.theme, self.painter
        visible = touching(scene.rects, self.window)
        largest = self._largest(scene.rects, visible, 2, 4 * _MOST_NAMES).tolist()
        named = [index for index in largest if scene.item(index).kind is Kind.MODULE]
        if not named:
            cards = visible[~scene.is_box[visible]]
            named = cards[:: len(cards) // _MOST_NAMES + 1].tolist()
        width = (self.window[2] - self.window[0]) * self._scale[0]
        margin = max(min((scene.bounds[2] - self.window[0]) * self._scale[0] + 14, width - _NAME_ROOM), 0)
        names: list[tuple[QRectF, int]] = []
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)

        def is_taken(y: float) -> bool:
            return any(abs(y - other.center().y()) < _NAME_HEIGHT for other, _ in names)

        for index, area in zip(named, self._areas(scene.rects[named]), strict=True):
            item, card = scene.item(index), scene.drawings[index].card
            y = max(area.top(), _BAR) + min(_NAME_HEIGHT, area.height()) / 2
            while is_taken(y) and y < max(area.top(), _BAR) + 3 * _NAME_HEIGHT:
                y += 4
            if y <= area.bottom() + 1 and not is_taken(y) and len(names) < _MOST_NAMES:
                is_module = item.kind is Kind.MODULE
                name, detail = (item.name, item.detail) if is_module else (card.title, card.caption)
                name, detail, x = (
                    shortened(name, 44),
                    shortened(detail),
                    margin + _INDENT * scene.depth(index) * is_module,
                )
                reach = ink.width_of(name, ink.STRONG) + 6 + ink.width_of(detail, ink.SMALL)
                names.append((QRectF(x - 2, y - _NAME_HEIGHT / 2, reach + 4, _NAME_HEIGHT), index))
                painter.setPen(ink.pen(theme.border))
                painter.drawLine(QPointF(min(area.right(), margin - 4), y + 0.5), QPointF(x - 4, y + 0.5))
                painter.fillRect(names[-1][0], ink.brush(theme.canvas))
                color = theme.accent if index == self.look.hovered else theme.text
                end = ink.write(painter, x, y, name, ink.STRONG, color)
                ink.write(painter, end + 6, y, detail, ink.SMALL, theme.muted)
        return names

    def _standing_out(self) -> None:
        look, theme = self.look, self.look.theme
        for change in look.marks.kinds():
            self._ring([index for index, own in look.changes.items() if own is change], look.color_of(change))
        self._ring([ghost.beside for ghost in look.marks.ghosts], look.hue(theme.removed))
        self._ring(look.stops, theme.error)
        self._ring(look.declined, look.hue(theme.warning))
        self._ring(look.highlighted | look.pinned, look.hue(theme.highlight))
        self._ring([*look.placed.at_work, *([] if look.selected is None else [look.selected])], theme.text)

    def _ring(self, indices: Iterable[int], color: str) -> None:
        chosen = np.array(sorted(indices), np.intp)
        chosen = self._thinned(chosen[touching(self.scene.rects[chosen], self.window)])
        if len(chosen):
            self.painter.setPen(ink.pen(color, 2))
            self.painter.setBrush(ink.NO_BRUSH)
            self.painter.drawRects([area.adjusted(-2, -2, 2, 2) for area in self._areas(self.scene.rects[chosen])])

    def _largest(self, rects: Floats, indices: Indices, smallest: float, most: int) -> Indices:
        width, height = (rects[:, 2] - rects[:, 0])[indices], (rects[:, 3] - rects[:, 1])[indices]
        size = np.minimum if rects is self.scene.rects else np.maximum
        sizes = size(width * self._scale[0], height * self._scale[1])
        indices, sizes = indices[sizes >= smallest], sizes[sizes >= smallest]
        return indices if len(indices) <= most else np.sort(indices[np.argpartition(-sizes, most)[:most]])

    def _thinned(self, indices: Indices) -> Indices:
        """One card for each cell of a grid that is as coarse as it has to be."""
        cell = 1.0
        while len(indices) > _MOST_CARDS:
            column, row = (
                ((self.scene.rects[:, axis][indices] - self.window[axis]).clip(0) * (self._scale[axis] / cell)).astype(
                    int
                )
                for axis in (0, 1)
            )
            cells = row * (column.max() + 1) + column
            grid = np.full(cells.max() + 1, -1)
            grid[cells] = indices
            indices, cell = grid[grid >= 0], cell * 1.5
        return indices

    def _areas(self, rects: Floats, are_lines: bool = False) -> list[QRect]:
        left, top, right, bottom = self.window
        margin = 4 / self._scale.min()
        rects = rects.clip([left - margin, top - margin] * 2, [right + margin, bottom + margin] * 2)
        pixels = np.floor(rects * self._scale + self._offset).astype(int)
        pixels[:, 2:] = np.maximum(pixels[:, 2:] - pixels[:, :2] + are_lines, 1)
        return [QRect(*row) for row in pixels.tolist()]

    def _fill(self, color: str, areas: list[QRect]) -> None:
        if areas:
            self.painter.setPen(ink.NO_PEN)
            self.painter.setBrush(ink.brush(color))
            self.painter.drawRects(areas)
