"""Painting wires with their arrows and labels, and an overlay's own links."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QPainter, QPainterPath, QPen

from inspector.layout.items import BACK, Kind
from inspector.layout.nesting import BORDER, Floats
from inspector.layout.problem import Point
from inspector.layout.routing import CORNER
from inspector.layout.scene import Rect, Scene, touching
from inspector.layout.wording import shortened
from inspector.ui.canvas import ink
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.motion import Motion

_ARROW, _MOST_NUMBERED, _MOST_WIRES = 6, 6, 300
_COMMUTATIVE = ("aten::add", "aten::mul", "aten::eq", "aten::ne")


class WirePainter:
    def __init__(self, painter: QPainter, scene: Scene, look: Look, window: Rect, motion: Motion | None) -> None:
        self.painter, self.scene, self.look, self.window, self.motion = painter, scene, look, window, motion

    def paint(self, labelled: bool) -> None:
        """Of a crowd of wires, those that only pass through the view are plain lines."""
        scene = self.scene
        segments = touching(scene.segments, self.window)
        wires = np.flatnonzero(np.bincount(scene.segment_wires[segments]))
        if len(wires) > _MOST_WIRES:
            _, top, _, bottom = self.window
            lines = scene.segments[segments]
            is_upright = (lines[:, 0] == lines[:, 2]) & ((lines[:, 1] > top) | (lines[:, 3] < bottom))
            wires = np.flatnonzero(np.bincount(scene.segment_wires[segments[is_upright]]))[:_MOST_WIRES]
            self._lines(lines[~np.isin(scene.segment_wires[segments], wires)])
        self._wires(wires.tolist())
        if labelled:
            self._labels(wires.tolist())

    def _lines(self, lines: Floats) -> None:
        lines = np.unique(lines.clip(self.window[:2] * 2, self.window[2:] * 2).round(), axis=0)
        self.painter.save()
        self.painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        self.painter.setPen(ink.pen(self.look.theme.edge, 0))
        self.painter.drawLines([QLineF(*line) for line in lines.tolist()])
        self.painter.restore()

    def _wires(self, wires: Sequence[int]) -> None:
        """Those that stand out are painted last, and whole."""
        look = self.look
        for wire in wires:
            self._wire(wire, self._pen(wire), whole=False)
        for chosen, color in ((look.highlighted_wires, look.theme.highlight), (look.selected_wires, look.theme.accent)):
            for wire in sorted(chosen if len(chosen) < 64 else chosen.intersection(wires)):
                self._wire(wire, ink.pen(color, 2.2, self.scene.wires[wire].value[-1] == BACK), whole=True)

    def _pen(self, wire: int) -> QPen:
        look, value = self.look, self.scene.wires[wire].value
        if value[-1] == BACK:
            return ink.pen(look.theme.families["control"], 1, True)
        if look.overlay and (mark := look.overlay.marks.get(value)) and not look.pending:
            return ink.pen(ink.swatch_color(look.theme, mark.swatch), 1.4)
        if look.carries_tensor(value):
            return ink.pen(look.theme.edge, 1.2)
        return ink.pen(ink.blend(look.theme.edge, look.theme.canvas, 0.42))

    def _points(self, wire: int, whole: bool) -> list[Point]:
        points = self.scene.points(wire, whole or self.motion is not None)
        if self.motion:
            (source, target), ends = self.scene.ends(wire), self.scene.wires[wire]
            start = self.motion.lag(source, 1 if ends.source == BORDER else 3)
            end = self.motion.lag(target, 3 if ends.target == BORDER else 1)
            # All goes with the source, but for the last bend and what follows it.
            lags = [start, end] if len(points) == 2 else [*[start] * (len(points) - 2), (end[0], start[1]), end]
            points = [(x + dx, y + dy) for (x, y), (dx, dy) in zip(points, lags, strict=True)]
            self.painter.setOpacity(min(self.motion.opacity(source), self.motion.opacity(target)))
        return points

    def _wire(self, wire: int, pen: QPen, whole: bool) -> None:
        top, bottom = self.window[1] - 40, self.window[3] + 40
        points = [(x, min(max(y, top), bottom)) for x, y in self._points(wire, whole)]
        if self.scene.wires[wire].value[-1] == BACK:
            points.reverse()
        if self.scene.stops_at_target(wire):
            (x, y), back = points[-1], math.copysign(_ARROW, points[-1][1] - points[0][1])
            points[-1] = x, y - back
            self.painter.setPen(ink.NO_PEN)
            self.painter.setBrush(pen.brush())
            self.painter.drawConvexPolygon([QPointF(x, y), QPointF(x - 3.2, y - back), QPointF(x + 3.2, y - back)])
        self.painter.strokePath(_rounded_path(points), pen)

    def _labels(self, wires: Sequence[int]) -> None:
        """Under a card, beside the wire. Of several outputs there is room for the outer two."""
        leaving: dict[int, dict[float, int]] = {}
        for wire in wires:
            source, target = self.scene.ends(wire)
            self._operand_number(wire, target)
            if not self.scene.is_box[source] and self.scene.item(source).kind is not Kind.PILL:
                leaving.setdefault(source, {})[self.scene.wires[wire].route.points[0][0]] = wire
        for source, exits in leaving.items():
            if self.window[1] - 20 < self.scene.rects[source, 3] < self.window[3]:
                self._label(exits[max(exits)], to_left=False)
                if len(exits) > 1:
                    self._label(exits[min(exits)], to_left=True)

    def _operand_number(self, wire: int, target: int) -> None:
        """Wires arrive in whatever order crosses least, so where the order matters each says which operand it is."""
        item = self.scene.item(target)
        if item.kind is Kind.OPERATOR and 1 < len(item.inputs) <= _MOST_NUMBERED and item.node and item.frame:
            if (
                item.node.kind.rstrip("_") in _COMMUTATIVE
                or not self.window[1] < self.scene.rects[target, 1] < self.window[3]
            ):
                return
            found = [item.frame.resolve(value) for value in item.node.inputs]
            x, y = self._points(wire, whole=True)[-1]
            number = str(found.index(self.scene.wires[wire].value))
            ink.write(self.painter, x + 4.5, y - 6, number, ink.MINUTE, self.look.theme.muted)

    def _label(self, wire: int, to_left: bool) -> None:
        look, value = self.look, self.scene.wires[wire].value
        label, flag = look.label_of(value), look.overlay and look.overlay.flags.get(value)
        if not label and not flag:
            return
        x, y = self._points(wire, whole=True)[0]
        if label:
            face, color = (ink.SLANTED, look.theme.accent) if label.observed else (ink.SMALL, look.theme.muted)
            text = shortened(label.text)
            ink.write(self.painter, x - 6 - ink.width_of(text, face) if to_left else x + 6, y + 10, text, face, color)
        if flag:
            text = shortened(flag)
            ink.tag(self.painter, x - 6 - ink.tag_width(text), y + 11, text, look.theme.warning, look.theme.node)

    def link(self, source: Rect, target: Rect, label: str) -> None:
        """A dashed bow from the side of one card to the side of another, clear of the wires between."""
        color = self.look.theme.highlight
        start = QPointF(source[0], (source[1] + source[3]) / 2 - 3)
        end = QPointF(target[0] - _ARROW, (target[1] + target[3]) / 2 + 3)
        bulge = min(start.x(), end.x()) - min(24 + abs(end.y() - start.y()) / 8, 110)
        path = QPainterPath(start)
        path.cubicTo(QPointF(bulge, start.y()), QPointF(bulge, end.y()), end)
        self.painter.strokePath(path, ink.pen(color, 1.2, abs(end.y() - start.y()) < 4000))
        self.painter.setPen(ink.NO_PEN)
        self.painter.setBrush(ink.brush(color))
        self.painter.drawConvexPolygon([end + QPointF(_ARROW, 0), end + QPointF(0, -3.2), end + QPointF(0, 3.2)])
        if text := shortened(label):
            middle = path.pointAtPercent(0.5)
            ink.tag(
                self.painter, middle.x() - ink.tag_width(text) + 6, middle.y(), text, color, self.look.theme.node, True
            )


def _rounded_path(points: list[Point]) -> QPainterPath:
    path = QPainterPath(QPointF(*points[0]))
    for (x0, y0), (x, y), (x1, y1) in zip(points, points[1:], points[2:], strict=False):
        before, after = math.hypot(x - x0, y - y0), math.hypot(x1 - x, y1 - y)
        if before and after:
            # A level stretch has a corner at each end, and each may take half of it.
            radius = min(CORNER, before / (1 + (y == y0)), after / (1 + (y == y1)))
            path.lineTo(x - (x - x0) * radius / before, y - (y - y0) * radius / before)
            path.quadTo(x, y, x + (x1 - x) * radius / after, y + (y1 - y) * radius / after)
        else:
            path.lineTo(x, y)
    path.lineTo(*points[-1])
    return path
