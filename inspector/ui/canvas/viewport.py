"""The widget's lower half: it paints a scene through a camera, and turns the mouse into pans, zooms and clicks."""

from PySide6.QtCore import QEasingCurve, QEvent, QPointF, Qt, QTimer, QVariantAnimation, Signal
from PySide6.QtGui import (
    QHelpEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from inspector.ir.program import Program
from inspector.layout.cards import BOX_HEADER
from inspector.layout.problem import Point
from inspector.layout.scene import Rect, Scene
from inspector.ui.canvas import ink
from inspector.ui.canvas.camera import Camera
from inspector.ui.canvas.furniture import INSET, Breadcrumbs, Minimap
from inspector.ui.canvas.legend import Legend
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.motion import Motion
from inspector.ui.canvas.painting import paint_scene
from inspector.ui.canvas.tooltips import tooltip
from inspector.ui.widgets.theme import LIGHT

_MOVE_MILLISECONDS, _ZOOM_STEP, _FEW_CARDS = 220, 1.25, 200


class Viewport(QWidget):
    picked = Signal(object)
    """The index of what was clicked, or None for the background."""
    toggled = Signal(int)

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.scene: Scene | None = None
        self.look = Look(Program(), LIGHT)
        self.camera = Camera()
        self.minimap, self.breadcrumbs = Minimap(), Breadcrumbs()
        self.animated = True
        self.placeholder = "Open a model to see its graph."
        self._is_untouched = True
        """The view is still the first one, and is worked out again when the size changes."""
        self._pressed: QPointF | None = None
        self._is_dragging = self._is_on_minimap = False
        self._motion: Motion | None = None
        self._glide: tuple[Point, Point] | None = None
        self._animation = QVariantAnimation(self)
        self._animation.setStartValue(0.0)
        self._animation.setEndValue(1.0)
        self._animation.setDuration(_MOVE_MILLISECONDS)
        self._animation.setEasingCurve(QEasingCurve.Type.OutCubic)
        self._animation.valueChanged.connect(self._advance)
        self._minimap_pause = QTimer(self, singleShot=True, interval=_MOVE_MILLISECONDS + 30)
        self._minimap_pause.timeout.connect(self._repaint_minimap)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(200, 120)

    # The view

    def fit(self) -> None:
        if self.scene:
            self._take_over()
            self.camera.fit(self.scene.bounds)

    def zoom_in(self) -> None:
        self.zoom_by(_ZOOM_STEP)

    def zoom_out(self) -> None:
        self.zoom_by(1 / _ZOOM_STEP)

    def reset_zoom(self) -> None:
        self.zoom_by(1 / self.camera.zoom)

    def zoom_by(self, factor: float, pixel: QPointF | None = None) -> None:
        if self.scene:
            self._take_over()
            self.camera.zoom_by(factor, pixel or QPointF(self.width() / 2, self.height() / 2), self.scene.bounds)
            self.camera.confine(self.scene.bounds)

    def pan_by(self, pixels: QPointF) -> None:
        self._centre_on(self.camera.x - pixels.x() / self.camera.zoom, self.camera.y - pixels.y() / self.camera.zoom)

    def look_at(self, x: float, top: float, zoom: float) -> None:
        """The middle of the view's top edge is given, since that is what a resize keeps still."""
        self.settle()
        self.camera.zoom = zoom
        self._centre_on(x, top + self.camera.height / 2 / zoom)

    def settle(self) -> None:
        """Skip to the end of any animation."""
        self._animation.stop()
        self._advance(1.0)

    def _centre_on(self, x: float, y: float) -> None:
        if self.scene:
            self._take_over()
            self.camera.x, self.camera.y = x, y
            self.camera.confine(self.scene.bounds)

    def _take_over(self) -> None:
        self._is_untouched, self._glide = False, None
        self.update()

    def _first_view(self) -> None:
        self.settle()
        self._is_untouched = True
        self.camera.width, self.camera.height = self.width(), self.height()
        if self.scene:
            self.camera.start(self.scene.bounds)

    def _move(self, motion: Motion | None, goal: Rect | None) -> None:
        """Slide from the old scene to the present one, and bring `goal` into view."""
        assert self.scene
        camera = self.camera
        self._motion = motion
        if motion:
            camera.x, camera.y = camera.x + motion.shift[0], camera.y + motion.shift[1]
        end = camera.aim(goal, self.scene.bounds) if goal else (camera.x, camera.y)
        start, reach = (camera.x, camera.y), camera.height / camera.zoom
        self._is_untouched &= end == start and not (motion and any(motion.shift))
        camera.x, camera.y = end
        camera.confine(self.scene.bounds)
        # From far away only the last stretch is shown, which is enough to tell the direction.
        self._glide = (start[0], min(max(start[1], camera.y - reach), camera.y + reach)), (camera.x, camera.y)
        if self.animated and self.isVisible():
            self._animation.stop()
            self._animation.start()
            self._advance(0.0)
        else:
            self.settle()

    def _advance(self, progress: float) -> None:
        if self._glide:
            self.camera.x, self.camera.y = (a + (b - a) * progress for a, b in zip(*self._glide, strict=True))
        if self._motion:
            self._motion.progress = progress
        if progress >= 1:
            self._motion = self._glide = None
        self.update()

    def _repaint_all(self) -> None:
        """The minimap of a big scene costs more than the view, and catches up once the steps pause."""
        if self.scene and len(self.scene.drawings) > _FEW_CARDS:
            self._minimap_pause.start()
            self.update()
        else:
            self._repaint_minimap()

    def _repaint_minimap(self) -> None:
        self.minimap.invalidate()
        self.update()

    def index_at(self, pixel: QPointF) -> int | None:
        """What is at a pixel. An open box counts only by its header, so that its inside can be dragged."""
        if self.scene is None or self.minimap.area.contains(pixel.toPoint()):
            return None
        x, y = self.camera.to_scene(pixel)
        index = self.scene.at(x, y)
        return None if index and self.scene.is_box[index] and y > self.scene.rects[index, 1] + BOX_HEADER else index

    # Events

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), ink.brush(self.look.theme.canvas))
            if self.scene is None:
                painter.setPen(ink.pen(self.look.theme.muted))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self.placeholder)
                return
            paint_scene(painter, self.scene, self.look, self.camera.window, self.camera.zoom, self._motion)
            self.minimap.paint(painter, self.scene, self.look, self.camera.window, self.size())
            room = self.width() - Minimap.WIDTH - 5 * INSET
            self.breadcrumbs.paint(painter, self.scene, self.look, self.camera.window, room)
            legend = Legend(self.look)
            legend.paint(painter, QPointF(INSET, self.height() - INSET - legend.size.height()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.camera.y += (self.height() - self.camera.height) / 2 / self.camera.zoom
        self.camera.width, self.camera.height = self.width(), self.height()
        if self._is_untouched:
            self._first_view()

    def wheelEvent(self, event: QWheelEvent) -> None:
        is_smooth = not event.pixelDelta().isNull()
        delta = QPointF(event.pixelDelta()) if is_smooth else QPointF(event.angleDelta()) * 0.8
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(_ZOOM_STEP ** (delta.y() / 96), event.position())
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
            self._hover(self.index_at(at))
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
            self.picked.emit(self.breadcrumbs.at(event.position()) or self.index_at(event.position()))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.scene is None or self.minimap.area.contains(event.position().toPoint()):
            return self.mousePressEvent(event)
        index = self.scene.at(*self.camera.to_scene(event.position()))
        if index and event.button() == Qt.MouseButton.LeftButton and not self.breadcrumbs.at(event.position()):
            self.toggled.emit(index)
        return None

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            index = self.index_at(QPointF(event.pos()))
            text = tooltip(self.scene.item(index), self.look) if self.scene and index else ""
            QToolTip.showText(event.globalPos(), text, self)
            return True
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self.zoom_by(1 + event.value(), event.position())
            return True
        return super().event(event)

    def _hover(self, index: int | None) -> None:
        if index != self.look.hovered:
            self.look.hovered = index
            self.update()
