"""Turning the mouse into pans, zooms, hovers and clicks."""

from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import (
    QHelpEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from inspector.ir.journal import Refusal
from inspector.layout.cards import BOX_HEADER
from inspector.ui.canvas import ink
from inspector.ui.canvas.painting import READABLE_ZOOM, declined_tag
from inspector.ui.canvas.tooltips import tooltip, wire_tooltip
from inspector.ui.canvas.viewport import ZOOM_STEP, Viewport

_WIRE_REACH = 5


class PointerViewport(Viewport):
    """A viewport that knows what is under the pointer, and says what was clicked."""

    picked = Signal(object)
    """The index of what was clicked, or None for the background."""
    wire_picked = Signal(int)
    crumb_picked = Signal(int)
    name_picked = Signal(int)
    """A name in the margin of the overview was clicked."""
    refusal_picked = Signal(object)
    toggled = Signal(int)

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._pressed: QPointF | None = None
        self._is_dragging = self._is_on_minimap = False
        self.setMouseTracking(True)

    def index_at(self, pixel: QPointF) -> int | None:
        """What is at a pixel. An open box counts only by its header, so that its inside can be dragged."""
        if self.scene is None or not self._is_on_graph(pixel):
            return None
        x, y = self.camera.to_scene(pixel)
        index = self.scene.at(x, y)
        return None if index and self.scene.is_box[index] and y > self.scene.rects[index, 1] + BOX_HEADER else index

    def wire_at(self, pixel: QPointF) -> int | None:
        if self.scene is None or not self._is_on_graph(pixel) or self.camera.zoom < READABLE_ZOOM:
            return None
        return self.scene.wire_at(*self.camera.to_scene(pixel), _WIRE_REACH / self.camera.zoom)

    def _is_on_graph(self, pixel: QPointF) -> bool:
        is_between_bars = self.camera.top <= pixel.y() < self.height() - self.camera.bottom
        return is_between_bars and not self.minimap.gutter.contains(pixel.toPoint())

    def _name_at(self, pixel: QPointF) -> int | None:
        return next((index for area, index in self.margin_names if area.contains(pixel)), None)

    def _refusals_at(self, pixel: QPointF) -> list[Refusal]:
        point, scene = QPointF(*self.camera.to_scene(pixel)), self.scene
        for index, refusals in self.look.declined.items() if scene and self._is_on_graph(pixel) else ():
            assert scene
            tag, _ = declined_tag(scene.rect(index), self.look, bool(scene.drawings[index].card.ports))
            if ink.area_of(tag).contains(point):
                return refusals
        return []

    def wheelEvent(self, event: QWheelEvent) -> None:
        is_smooth = not event.pixelDelta().isNull()
        delta = QPointF(event.pixelDelta()) if is_smooth else QPointF(event.angleDelta()) * 0.8
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(ZOOM_STEP ** (delta.y() / 96), event.position())
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier and not delta.x():
            self.pan_by(QPointF(delta.y(), 0))
        else:
            self.pan_by(delta)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() in (Qt.MouseButton.LeftButton, Qt.MouseButton.MiddleButton):
            self._pressed, self._is_dragging = event.position(), False
            self._is_on_minimap = self.minimap.area.contains(event.position().toPoint())
            if self._is_on_minimap:
                self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at = event.position()
        if self._pressed is None or self.scene is None:
            self._hover(at)
        elif self._is_on_minimap:
            self._centre_on(*self.minimap.to_scene(at, self.scene.bounds))
        elif self._is_dragging or (at - self._pressed).manhattanLength() >= QApplication.startDragDistance() / 2:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.pan_by(at - self._pressed)
            self._pressed, self._is_dragging = at, True

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = self._pressed is not None and not self._is_dragging and not self._is_on_minimap
        self._pressed = None
        self.unsetCursor()
        if is_click and event.button() == Qt.MouseButton.LeftButton:
            self._click(event.position())

    def _click(self, at: QPointF) -> None:
        if (crumb := self.breadcrumbs.at(at)) is not None:
            self.crumb_picked.emit(crumb)
        elif not self._is_on_graph(at):
            return
        elif named := self._name_at(at):
            self.name_picked.emit(named)
        elif refusals := self._refusals_at(at):
            self.refusal_picked.emit(refusals[-1])
        elif (index := self.index_at(at)) or (wire := self.wire_at(at)) is None:
            self.picked.emit(index)
        else:
            self.wire_picked.emit(wire)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.scene is None or not self._is_on_graph(event.position()):
            return self.mousePressEvent(event)
        index = self.scene.at(*self.camera.to_scene(event.position()))
        if index and event.button() == Qt.MouseButton.LeftButton:
            self.toggled.emit(index)
        return None

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(QPointF(-1, -1))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            QToolTip.showText(event.globalPos(), self.tooltip_at(QPointF(event.pos())), self)
            return True
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self.zoom_by(1 + event.value(), event.position())
            return True
        return super().event(event)

    def tooltip_at(self, pixel: QPointF) -> str:
        if self.scene and (index := self.index_at(pixel)):
            return tooltip(self.scene.item(index), self.look, self.look.declined.get(index, ()))
        wire = self.wire_at(pixel)
        return "" if self.scene is None or wire is None else wire_tooltip(self.scene, wire, self.look)

    def _hover(self, pixel: QPointF) -> None:
        """An edge lights up from its producer to all its users."""
        look, index = self.look, self._name_at(pixel) or self.index_at(pixel)
        wire = None if index else self.wire_at(pixel)
        edges = self.scene.net(wire) if self.scene and wire is not None else []
        wires = {each for edge in edges for each in edge.wires}
        is_link = self._name_at(pixel) or self.breadcrumbs.at(pixel) is not None or self._refusals_at(pixel)
        self.setCursor(Qt.CursorShape.PointingHandCursor if is_link else Qt.CursorShape.ArrowCursor)
        if (index, wires) != (look.hovered, look.hovered_wires):
            look.hovered, look.hovered_wires = index, wires
            self.update()
