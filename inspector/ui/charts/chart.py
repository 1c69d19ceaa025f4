"""A plot that zooms with the wheel or the keys, and pans with a drag."""

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QSizePolicy, QWidget

from inspector.ui.widgets.theme import LIGHT, Theme, text_font

KEYS_HINT = "Wheel, + and − zoom; drag pans; 0 shows all. Shift and the arrows move the cursor."

_ZOOMS = {Qt.Key.Key_Plus: 1.5, Qt.Key.Key_Equal: 1.5, Qt.Key.Key_Minus: 1 / 1.5, Qt.Key.Key_0: 1e-12}
_ARROWS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}


class Chart(QWidget):
    """Data coordinates start at the top left. A subclass says how far they reach, and draws."""

    def __init__(self) -> None:
        super().__init__()
        self.theme: Theme = LIGHT
        self.setFont(text_font(11))
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._zoomed: QRectF | None = None
        self._grip: tuple[QPointF, QRectF] | None = None
        self._has_dragged = False

    def whole(self) -> QSizeF:
        """What is in view when zoomed out."""
        raise NotImplementedError

    def least(self) -> QSizeF:
        """What is in view when zoomed in."""
        raise NotImplementedError

    def area(self, near: QPointF | None = None) -> QRectF:
        """The pixels that the view fills; if it is drawn several times, those nearest a point."""
        raise NotImplementedError

    def draw(self, painter: QPainter) -> None:
        raise NotImplementedError

    def point_at(self, place: QPointF, clicked: bool) -> None:
        raise NotImplementedError

    def move_cursor(self, right: int, down: int) -> None:
        raise NotImplementedError

    def interest(self) -> QPointF:
        """The place that the keys zoom on."""
        return self.view.center()

    @property
    def view(self) -> QRectF:
        whole, wanted = self.whole(), self._zoomed
        if wanted is None:
            return QRectF(QPointF(), whole)
        size = wanted.size().expandedTo(self.least()).boundedTo(whole)
        room = whole - size
        return QRectF(QPointF(max(min(wanted.x(), room.width()), 0), max(min(wanted.y(), room.height()), 0)), size)

    def set_view(self, view: QRectF | None) -> None:
        self._zoomed = view
        self.update()

    def zoom(self, factor: float, about: QPointF) -> None:
        old = self.view
        size = (old.size() / factor).expandedTo(self.least()).boundedTo(self.whole())
        left = about.x() - (about.x() - old.x()) * size.width() / old.width()
        top = about.y() - (about.y() - old.y()) * size.height() / old.height()
        self.set_view(None if size == self.whole() else QRectF(QPointF(left, top), size))

    def reveal(self, place: QRectF) -> None:
        view = self.view
        if self._zoomed is not None and not view.contains(place.center()):
            view.moveCenter(place.center())
            self.set_view(view)

    def to_data(self, point: QPointF) -> QPointF:
        return _mapped(QRectF(point, QSizeF()), self.area(point), self.view).topLeft()

    def to_pixels(self, place: QRectF, area: QRectF | None = None) -> QRectF:
        return _mapped(place, self.view, area or self.area())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self.draw(painter)
            if self.hasFocus():
                painter.setClipping(False)
                painter.setPen(QColor(self.theme.accent))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(1.003 ** event.angleDelta().y(), self.to_data(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grip, self._has_dragged = (event.position(), self.view), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grip and event.buttons():
            start, view = self._grip
            moved, area = start - event.position(), self.area()
            self._has_dragged |= moved.manhattanLength() > QApplication.startDragDistance()
            if self._has_dragged and self._zoomed is not None:
                right, down = moved.x() * view.width() / area.width(), moved.y() * view.height() / area.height()
                self.set_view(view.translated(right, down))
        self.point_at(self.to_data(event.position()), clicked=False)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._grip = None
        if not self._has_dragged:
            self.point_at(self.to_data(event.position()), clicked=True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in _ZOOMS:
            self.zoom(_ZOOMS[key], self.interest())
        elif key in _ARROWS:
            self.move_cursor(*_ARROWS[key])
        else:
            super().keyPressEvent(event)


def _mapped(place: QRectF, source: QRectF, target: QRectF) -> QRectF:
    across, down = target.width() / source.width(), target.height() / source.height()
    left, top = target.x() + (place.x() - source.x()) * across, target.y() + (place.y() - source.y()) * down
    return QRectF(left, top, place.width() * across, place.height() * down)
