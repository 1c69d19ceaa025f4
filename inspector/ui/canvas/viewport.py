"""A widget that paints a scene through a camera, and glides from one view to the next."""

from PySide6.QtCore import QEasingCurve, QPointF, QRectF, Qt, QTimer, QVariantAnimation, Signal
from PySide6.QtGui import (
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QWidget

from inspector.ir.program import Program
from inspector.layout.items import Item
from inspector.layout.problem import Point
from inspector.layout.scene import Rect, Scene
from inspector.ui.canvas import ink
from inspector.ui.canvas.camera import Camera
from inspector.ui.canvas.furniture import Breadcrumbs, Minimap
from inspector.ui.canvas.legend import Legend
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.motion import Motion
from inspector.ui.canvas.painting import paint_scene
from inspector.ui.widgets.theme import LIGHT

ZOOM_STEP = 1.25
_MOVE_MILLISECONDS, _FEW_CARDS = 220, 200


class Viewport(QWidget):
    """Shows a scene between its bars: the breadcrumbs, the minimap and the legend."""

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
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(200, 120)

    def fit(self) -> None:
        if self.scene:
            self.fit_to(self.scene.bounds)

    def fit_to(self, rect: Rect, closest: float = 1.25) -> None:
        assert self.scene
        self.settle()
        self.camera.fit(rect, self.scene.bounds, closest)
        self._take_over()

    def zoom_in(self) -> None:
        self.zoom_by(ZOOM_STEP)

    def zoom_out(self) -> None:
        self.zoom_by(1 / ZOOM_STEP)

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
