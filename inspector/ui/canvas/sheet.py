"""A whole diagram on one page, under its legend, as PNG, SVG or Graphviz text."""

import math
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QBuffer, QPoint, QRect, QSize
from PySide6.QtGui import QGuiApplication, QImage, QImageWriter, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QApplication

from inspector.ir.graph import Site
from inspector.layout.diagram import Diagram
from inspector.layout.export import to_dot
from inspector.layout.scene import Rect, Scene
from inspector.ui.canvas import ink
from inspector.ui.canvas.changes import Marks
from inspector.ui.canvas.graphviz import styling
from inspector.ui.canvas.legend import Legend
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.painting import paint_scene
from inspector.ui.widgets.theme import THEMES
from inspector.workspace.overlays.overlay import EdgeLabel, Overlay

_MARGIN, _LABEL_ROOM, _NARROWEST_LEGEND = 24, 60, 320
_LONGEST_SIDE, _MOST_PIXELS, _MOST_IN_SVG = 30_000, 32_000_000, 20_000


def look_of(
    diagram: Diagram, theme: str, overlay: Overlay | None, labels: dict[Site, EdgeLabel], marks: Marks | None
) -> Look:
    """A diagram's look in a picture, which has no selection and no pointer."""
    if QGuiApplication.instance() is None:
        # Fonts need an application, and PySide keeps it alive.
        QApplication(["inspector", "-platform", "offscreen"])
    look = Look(diagram.program, THEMES[theme], overlay)
    look.set_labels(labels)
    look.place_overlay(diagram)
    look.marks = marks or Marks()
    return look


class Sheet:
    """A picture that is as large as its graph."""

    def __init__(self, scene: Scene, look: Look) -> None:
        self.scene, self.look, self.window = scene, look, self.extent(scene, look)

    @staticmethod
    def extent(scene: Scene, look: Look) -> Rect:
        """Around the scene, its ghosts and its labels."""
        left, top, right, bottom = zip(scene.bounds, *(ghost.rect for ghost in look.marks.ghosts), strict=True)
        return min(left) - _LABEL_ROOM, min(top) - _MARGIN, max(right) + _LABEL_ROOM, max(bottom) + _MARGIN

    @property
    def width(self) -> int:
        return self._size(1).width()

    def dot(self) -> bytes:
        return to_dot(self.scene, styling(self.scene, self.look)).encode(errors="replace")

    def png(self) -> bytes:
        """At twice the size where that is not too large."""
        size = self._size(1)
        pixels = size.width() * size.height()
        scale = min(2, _LONGEST_SIDE / max(size.width(), size.height()), math.sqrt(_MOST_PIXELS / pixels))
        return as_png(self._size(min(scale, 1)), max(scale, 1), partial(self._paint, min(scale, 1)))

    def svg(self) -> bytes:
        is_huge = len(self.scene.drawings) > _MOST_IN_SVG
        zoom = min(1, _LONGEST_SIDE / max(self._size(1).width(), self._size(1).height())) if is_huge else 1
        return as_svg(self._size(zoom), "Pass Inspector graph", partial(self._paint, zoom))

    def _size(self, zoom: float) -> QSize:
        left, top, right, bottom = self.window
        width = max(math.ceil((right - left) * zoom), _NARROWEST_LEGEND)
        return QSize(width, math.ceil((bottom - top) * zoom + Legend(self.look, width).height))

    def _paint(self, zoom: float, device: QPaintDevice) -> None:
        size, (left, top, right, bottom) = self._size(zoom), self.window
        legend, spare = Legend(self.look, size.width()), (size.width() / zoom - right + left) / 2
        with QPainter(device) as painter:
            painter.fillRect(QRect(0, 0, size.width() + 1, size.height() + 1), ink.brush(self.look.theme.canvas))
            legend.paint(painter, 4, is_bar=False)
            painter.translate(0, legend.height)
            paint_scene(painter, self.scene, self.look, (left - spare, top, right + spare, bottom), zoom)


def as_png(size: QSize, ratio: float, paint: Callable[[QPaintDevice], None]) -> bytes:
    image = QImage(size * ratio, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(ratio)
    paint(image)
    buffer = QBuffer()
    writer = QImageWriter(buffer, b"png")
    writer.setCompression(25)
    writer.write(image)
    return bytes(buffer.data().data())


def as_svg(size: QSize, title: str, paint: Callable[[QPaintDevice], None]) -> bytes:
    buffer, generator = QBuffer(), QSvgGenerator()
    generator.setOutputDevice(buffer)
    generator.setResolution(96)
    generator.setSize(size)
    generator.setViewBox(QRect(QPoint(), size))
    generator.setTitle(title)
    paint(generator)
    return bytes(buffer.data().data())
