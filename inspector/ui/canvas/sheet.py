"""A whole diagram on one page, with its legend, as PNG, SVG or Graphviz text."""

import math

from PySide6.QtCore import QBuffer, QPointF, QRect, QSize
from PySide6.QtGui import QGuiApplication, QImage, QImageWriter, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QApplication

from inspector.ir.graph import Site
from inspector.ir.journal import Step
from inspector.layout.diagram import Diagram
from inspector.layout.export import to_dot
from inspector.layout.scene import Rect
from inspector.ui.canvas import ink
from inspector.ui.canvas.changes import StepView
from inspector.ui.canvas.graphviz import styling
from inspector.ui.canvas.legend import Legend
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.painting import paint_scene
from inspector.ui.widgets.theme import THEMES
from inspector.workspace.overlays.overlay import EdgeLabel, Overlay

_MARGIN, _LABEL_ROOM = 24, 60
_LONGEST_SIDE, _MOST_PIXELS, _MOST_IN_SVG = 30_000, 32_000_000, 20_000


class Sheet:
    def __init__(
        self, diagram: Diagram, theme: str, overlay: Overlay | None, labels: dict[Site, EdgeLabel], step: Step | None
    ) -> None:
        if QGuiApplication.instance() is None:
            # Fonts need an application, and PySide keeps it alive.
            QApplication(["inspector", "-platform", "offscreen"])
        self.look = Look(diagram.program, THEMES[theme], overlay)
        self.look.set_labels(labels)
        if step:
            self.look.marks = StepView(diagram, step).marks()
        self.look.place_links(diagram)
        self.scene, self.legend = diagram.scene, Legend(self.look)
        rects = [self.scene.bounds, *(ghost.rect for ghost in self.look.marks.ghosts)]
        left, top, right, bottom = zip(*rects, strict=True)
        beside = _LABEL_ROOM * (3 if self.look.links else 1)
        self.window: Rect = min(left) - beside, min(top) - _MARGIN, max(right) + _LABEL_ROOM, max(bottom) + _MARGIN
        self._indent = round(self.legend.size.width()) + _MARGIN if self.legend.size.width() else 0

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
        zoom, ratio = min(scale, 1), max(scale, 1)
        image = QImage(self._size(zoom) * ratio, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(ratio)
        self._paint(image, zoom)
        buffer = QBuffer()
        writer = QImageWriter(buffer, b"png")
        writer.setCompression(25)
        writer.write(image)
        return bytes(buffer.data().data())

    def svg(self) -> bytes:
        is_huge = len(self.scene.drawings) > _MOST_IN_SVG
        zoom = min(1, _LONGEST_SIDE / max(self._size(1).width(), self._size(1).height())) if is_huge else 1
        buffer, generator = QBuffer(), QSvgGenerator()
        generator.setOutputDevice(buffer)
        generator.setResolution(96)
        generator.setSize(self._size(zoom))
        generator.setViewBox(QRect(0, 0, self._size(zoom).width(), self._size(zoom).height()))
        generator.setTitle("Pass Inspector graph")
        self._paint(generator, zoom)
        return bytes(buffer.data().data())

    def _size(self, zoom: float) -> QSize:
        left, top, right, bottom = self.window
        height = max((bottom - top) * zoom, self.legend.size.height() + 2 * _MARGIN)
        return QSize(max(math.ceil((right - left) * zoom), 16) + self._indent, math.ceil(height))

    def _paint(self, device: QPaintDevice, zoom: float) -> None:
        with QPainter(device) as painter:
            size = self._size(zoom)
            painter.fillRect(QRect(0, 0, size.width() + 1, size.height() + 1), ink.brush(self.look.theme.canvas))
            self.legend.paint(painter, QPointF(_MARGIN, _MARGIN))
            painter.translate(self._indent, 0)
            paint_scene(painter, self.scene, self.look, self.window, zoom)
