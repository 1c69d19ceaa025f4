"""One view of a graph, or two side by side, under a title and at the size of a slide."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QLineF, QRectF, QSize
from PySide6.QtGui import QPaintDevice, QPainter

from inspector.layout.problem import Point
from inspector.layout.scene import Rect, Scene, around
from inspector.ui.canvas import ink
from inspector.ui.canvas.before import joint_area
from inspector.ui.canvas.camera import Camera
from inspector.ui.canvas.legend import Legend
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.painting import paint_scene
from inspector.ui.canvas.sheet import Sheet, as_png, as_svg

SIZE, RATIO = QSize(1280, 720), 1.5
"""So a PNG has 1920 by 1080 pixels."""
_TITLE: ink.Face = 26, True, False
_SUBTITLE: ink.Face = 15, False, False
_CAPTION: ink.Face = 15, True, False
_SIDE, _HEADER, _LEGEND_SCALE, _CONTEXT = 36, 88, 1.25, 110
_CLOSEST, _WHOLE = 1.5, 0.68
"""A graph that fits at the second zoom is shown whole."""


class Pane(NamedTuple):
    """`offset` carries a point of the last pane's scene to the same spot in this one's."""

    scene: Scene
    look: Look
    caption: str = ""
    offset: Point = (0, 0)


class Slide:
    def __init__(self, panes: Sequence[Pane], title: str, subtitle: str, window: Rect | None) -> None:
        """Without a window it shows the whole graph if that can be read, and else the step or the graph's top."""
        self._panes, self._title, self._subtitle, self._window = panes, title, subtitle, window

    def png(self) -> bytes:
        return as_png(SIZE, RATIO, self._paint)

    def svg(self) -> bytes:
        return as_svg(SIZE, self._title, self._paint)

    def _camera(self, width: float, height: float) -> Camera:
        camera, (scene, look, _, _) = Camera(width=width, height=height, gutter=0), self._panes[-1]
        whole = Sheet.extent(scene, look)
        camera.fit(self._window or whole, whole, _CLOSEST)
        area = joint_area([(pane.scene, pane.look.marks, pane.offset) for pane in self._panes], height / 2)
        if self._window is None and area and camera.zoom < _WHOLE:
            area = around([area, *map(scene.rect, look.placed.deciding)]) or area
            camera.fit(
                (area[0] - _CONTEXT, area[1] - _CONTEXT, area[2] + _CONTEXT, area[3] + _CONTEXT), whole, _CLOSEST
            )
            camera.stay_within(whole)
        elif self._window is None and camera.zoom < _WHOLE:
            camera.start(whole)
        return camera

    def _paint(self, device: QPaintDevice) -> None:
        look, width = self._panes[-1].look, SIZE.width()
        theme, legend = look.theme, Legend(look, (width - 2 * _SIDE) / _LEGEND_SCALE)
        top = _HEADER + 30 * (len(self._panes) > 1)
        bottom = SIZE.height() - 12 - round(legend.height * _LEGEND_SCALE)
        camera = self._camera(width / len(self._panes), bottom - top)
        with QPainter(device) as painter:
            painter.fillRect(QRectF(0, 0, width, SIZE.height()), ink.brush(theme.canvas))
            for place, (scene, own, caption, (dx, dy)) in enumerate(self._panes):
                left, window = place * camera.width, camera.window
                ink.write(painter, left + _SIDE, top - 14, caption, _CAPTION, theme.text)
                painter.save()
                painter.translate(left, top)
                painter.setClipRect(QRectF(0, 0, camera.width, camera.height))
                paint_scene(
                    painter, scene, own, (window[0] + dx, window[1] + dy, window[2] + dx, window[3] + dy), camera.zoom
                )
                painter.restore()
                painter.setPen(ink.pen(theme.border))
                painter.drawLines(
                    [QLineF(left, _HEADER, left, bottom)] * bool(place) + [QLineF(0, _HEADER, width, _HEADER)]
                )
            ink.write(painter, _SIDE, 34, ink.fitted(self._title, _TITLE, width - 2 * _SIDE), _TITLE, theme.text)
            ink.write(
                painter, _SIDE, 66, ink.fitted(self._subtitle, _SUBTITLE, width - 2 * _SIDE), _SUBTITLE, theme.muted
            )
            painter.translate(_SIDE - 12, bottom + 6)
            painter.scale(_LEGEND_SCALE, _LEGEND_SCALE)
            legend.paint(painter, 0, is_bar=False)
