"""Painting wires with their arrows, and the dashed routes of links and tethers."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QPainter, QPainterPath, QPen

from inspector.layout.frames import BACK
from inspector.layout.nesting import BORDER, Floats
from inspector.layout.problem import Point
from inspector.layout.routing import CORNER
from inspector.layout.scene import Rect, Scene, touching
from inspector.ui.canvas import ink
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.motion import Motion

_ARROW, _MOST_WIRES, _LIT_WIDTH = 6, 300, 2.6


class WirePainter:
    def __init__(self, painter: QPainter, scene: Scene, look: Look, window: Rect, motion: Motion | None) -> None:
        self.painter, self.scene, self.look, self.window, self.motion = painter, scene, look, window, motion
        self.detoured: list[tuple[float, float, float]] = []
        """The upright stretches of the detours that were painted: where across, from where and to where."""

    def paint(self) -> list[int]:
        """Of a crowd of wires, those that only pass through the view are plain lines. Returns the others."""
        scene = self.scene
        segments = touching(scene.segments, self.window)
        wires = np.flatnonzero(np.bincount(scene.segment_wires[segments]))
        if len(wires) > _MOST_WIRES:
            _, top, _, bottom = self.window
            lines = scene.segments[segments]
            is_upright = (lines[:, 0] == lines[:, 2]) & ((lines[:, 1] > top) | (lines[:, 3] < bottom))
            wires = np.flatnonzero(np.bincount(scene.segment_wires[segments[is_upright]]))[:_MOST_WIRES]
            self._lines(lines[~np.isin(scene.segment_wires[segments], wires)])
        painted: list[int] = wires.tolist()
        self._wires(painted)
        return painted

    def _lines(self, lines: Floats) -> None:
        lines = np.unique(lines.clip(self.window[:2] * 2, self.window[2:] * 2).round(), axis=0)
        self.painter.save()
        self.painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        self.painter.setPen(ink.pen(self.look.theme.edge, 0))
        self.painter.drawLines([QLineF(*line) for line in lines.tolist()])
        self.painter.restore()

    def _wires(self, wires: Sequence[int]) -> None:
        """Those that stand out are painted last, and whole. Under an overlay they keep its colour."""
        look, theme = self.look, self.look.theme
        lit = look.placed.deciding_wires | look.selected_wires | look.hovered_wires
        for wire in wires:
            if wire not in lit and wire not in look.highlighted_wires:
                self._wire(wire, self._pen(wire), whole=False)
        for chosen, color in (
            (look.highlighted_wires, look.hue(theme.highlight)),
            (lit, theme.text),
        ):
            for wire in sorted(chosen if len(chosen) < 64 else chosen.intersection(wires)):
                value = self.scene.wires[wire].value
                own = look.swatch_color(mark.swatch) if (mark := look.mark_on(value)) else color
                self._wire(wire, ink.pen(own, _LIT_WIDTH if mark else 2, value[-1] == BACK), whole=True)

    def _pen(self, wire: int) -> QPen:
        look, theme, value = self.look, self.look.theme, self.scene.wires[wire].value
        mark = look.mark_on(value)
        color, width = (look.swatch_color(mark.swatch), 1.4) if mark else (theme.edge, 1.2)
        if look.highlighted or not (
            mark or (look.carries_tensor(value) and not (look.overlay and look.overlay.dimmed))
        ):
            color, width = ink.blend(color, theme.canvas, 0.5), 1
        return ink.pen(color, width, value[-1] == BACK)

    def points(self, wire: int, whole: bool = True) -> list[Point]:
        """Where it is at this moment of a step's motion."""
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
        points = [(x, min(max(y, top), bottom)) for x, y in self.points(wire, whole)]
        if self.scene.wires[wire].value[-1] == BACK:
            points.reverse()
        if self.scene.stops_at_target(wire):
            is_level = len(points) > 2 and points[-1][1] == points[-2][1] and points[-1][0] != points[-2][0]
            across = math.copysign(is_level, points[-1][0] - points[-2][0])
            points[-1] = self._arrow(points[-1], across, math.copysign(not is_level, points[-1][1] - points[0][1]), pen)
        self.painter.strokePath(_rounded_path(points), pen)

    def detour(self, route: list[Point], color: str, has_arrow: bool = True) -> None:
        """A dashed line that ends at the side of a card. A pale band under it keeps it apart from the wires."""
        top, bottom = self.window[1] - 40, self.window[3] + 40
        points, pen = [(x, min(max(y, top), bottom)) for x, y in route], ink.pen(color, 1.4, True)
        self.detoured += [(x, min(y0, y1), max(y0, y1)) for (x, y0), (_, y1) in pairwise(route) if y0 != y1]
        if has_arrow:
            points[-1] = self._arrow(points[-1], math.copysign(1, points[-1][0] - points[-2][0]), 0, pen)
        path = _rounded_path(points)
        self.painter.strokePath(path, ink.pen(f"#28{color[1:]}", 5))
        self.painter.strokePath(path, pen)

    def _arrow(self, tip: Point, across: float, down: float, pen: QPen) -> Point:
        """Returns the middle of its base."""
        x, y, half = tip[0] - across * _ARROW, tip[1] - down * _ARROW, 2.4 + pen.widthF() * 0.7
        self.painter.setPen(ink.NO_PEN)
        self.painter.setBrush(pen.brush())
        corners = QPointF(x - down * half, y - across * half), QPointF(x + down * half, y + across * half)
        self.painter.drawConvexPolygon([QPointF(*tip), *corners])
        return x, y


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
