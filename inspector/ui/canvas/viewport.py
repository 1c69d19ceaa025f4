"""The widget's lower half: it paints a scene through a camera, and turns the mouse into pans, zooms and clicks."""

from PySide6.QtCore import QEasingCurve, QEvent, QPointF, QRectF, Qt, QTimer, QVariantAnimation, Signal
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

from inspector.ir.journal import Refusal
from inspector.ir.program import Program
from inspector.layout.cards import BOX_HEADER
from inspector.layout.items import Item
from inspector.layout.problem import Point
from inspector.layout.scene import Rect, Scene
from inspector.ui.canvas import ink
from inspector.ui.canvas.camera import Camera
from inspector.ui.canvas.furniture import Breadcrumbs, Minimap
from inspector.ui.canvas.legend import Legend
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.motion import Motion
from inspector.ui.canvas.painting import READABLE_ZOOM, declined_tag, paint_scene
from inspector.ui.canvas.tooltips import tooltip, wire_tooltip
from inspector.ui.widgets.theme import LIGHT

_MOVE_MILLISECONDS, _ZOOM_STEP, _FEW_CARDS, _WIRE_REACH = 220, 1.25, 200, 5


class Viewport(QWidget):
    """Shows a scene between its bars: the breadcrumbs, the minimap and the legend."""

    picked = Signal(object)
    """The index of what was clicked, or None for the background."""
    wire_picked = Signal(int)
    crumb_picked = Signal(int)
    name_picked = Signal(int)
    """A name in the margin of the overview was clicked."""
    refusal_picked = Signal(object)
    toggled = Signal(int)
    view_taken = Signal()
    """The user has moved the view. `view_changed` follows, as it does whatever moves it."""
    view_changed = Signal()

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
        self.alone: Item | None = None
        """The one box of a larger graph that the scene shows."""
        self.margin_names: list[tuple[QRectF, int]] = []
        self._goal: Rect | None = None
        """What the view last went to. It is kept in view as panels come and go, until the user moves the view."""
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
            self.fit_to(self.scene.bounds)

    def fit_to(self, rect: Rect, closest: float = 1.25) -> None:
        assert self.scene
        self.settle()
        self.camera.fit(rect, self.scene.bounds, closest)
        self._take_over()

    def zoom_in(self) -> None:
        self.zoom_by(_ZOOM_STEP)

    def zoom_out(self) -> None:
        self.zoom_by(1 / _ZOOM_STEP)

    def reset_zoom(self) -> None:
        self.zoom_by(1 / self.camera.zoom)

    def zoom_by(self, factor: float, pixel: QPointF | None = None) -> None:
        if self.scene:
            self.camera.zoom_by(factor, pixel or QPointF(self.width() / 2, self.height() / 2), self.scene.bounds)
            self.camera.confine(self.scene.bounds)
            self._take_over()

    def pan_by(self, pixels: QPointF) -> None:
        self._centre_on(self.camera.x - pixels.x() / self.camera.zoom, self.camera.y - pixels.y() / self.camera.zoom)

    def look_at(self, x: float, top: float, zoom: float) -> None:
        """The middle of the view's top edge is given, since that is what a resize keeps still."""
        self.settle()
        self.camera.zoom = zoom
        self._centre_on(x, top + self.camera.height / 2 / zoom)

    def bring_into_view(self, rect: Rect) -> None:
        """While the view is on its way somewhere, this becomes where it goes."""
        if self.scene:
            self._move(self._motion, rect, is_shifted=True)

    def settle(self) -> None:
        """Skip to the end of any animation."""
        self._animation.stop()
        self._advance(1.0)

    def _centre_on(self, x: float, y: float) -> None:
        if self.scene:
            self.camera.x, self.camera.y = x, y
            self.camera.confine(self.scene.bounds)
            self._take_over()

    def _take_over(self) -> None:
        self._is_untouched, self._glide, self._goal = False, None, None
        self.update()
        self.view_taken.emit()
        self.view_changed.emit()

    def reframe(self) -> None:
        """Look as at a graph that has just been opened, with the selection or the step still in view."""
        self._first_view(self._goal)

    def _first_view(self, goal: Rect | None = None) -> None:
        self.settle()
        self._is_untouched, self._goal = True, goal
        self._measure()

    def _measure(self) -> None:
        """Follow the widget's size and the legend's height, and keep what matters in view."""
        camera = self.camera
        camera.y += (self.height() - camera.height) / 2 / camera.zoom
        before = camera.width, camera.height, camera.bottom
        camera.width, camera.height = self.width(), self.height()
        camera.bottom = Legend(self.look, self.width()).height
        if self.scene and self._is_untouched:
            camera.start(self.scene.bounds)
        has_room_changed = self._is_untouched or before != (camera.width, camera.height, camera.bottom)
        if self.scene and self._goal and has_room_changed and not camera.shows(self._goal, self.scene.bounds):
            self._glide = None
            camera.make_room_for(self._goal)
            camera.x, camera.y = camera.aim(self._goal, self.scene.bounds)
        self.update()
        self.view_changed.emit()

    def _move(self, motion: Motion | None, goal: Rect | None, is_shifted: bool = False) -> None:
        """Slide from the old scene to the present one, and bring `goal` into view."""
        assert self.scene
        camera = self.camera
        camera.bottom = Legend(self.look, self.width()).height
        self._motion, self._goal = motion, goal
        if motion and not is_shifted:
            camera.x, camera.y = camera.x + motion.shift[0], camera.y + motion.shift[1]
        if goal and not camera.shows(goal, self.scene.bounds):
            camera.make_room_for(goal)
        end = camera.aim(goal, self.scene.bounds) if goal else (camera.x, camera.y)
        start, reach = (camera.x, camera.y), camera.height / camera.zoom
        self._is_untouched &= end == start and motion is None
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
        self.view_changed.emit()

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
            if scene and ink.area_of(declined_tag(scene.rect(index), self.look)[0]).contains(point):
                return refusals
        return []

    # Events

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), ink.brush(self.look.theme.canvas))
            if self.scene is None:
                painter.setPen(ink.pen(self.look.theme.muted))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self.placeholder)
                return
            scene, look, camera = self.scene, self.look, self.camera
            self.margin_names = paint_scene(painter, scene, look, camera.window, camera.zoom, self._motion)
            self.minimap.paint(painter, scene, look, camera)
            self.breadcrumbs.paint(painter, scene, look, camera, self.alone)
            legend = Legend(look, self.width())
            legend.paint(painter, self.height() - legend.height)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._measure()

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
