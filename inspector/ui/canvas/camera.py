"""Which part of the scene is in view."""

from dataclasses import dataclass

from PySide6.QtCore import QPointF

from inspector.layout.problem import Point
from inspector.layout.scene import Rect

_CLOSEST, _MARGIN, _KEPT_IN_VIEW = 4.0, 28, 80
_COVERED = 64
"""The width of the right side that the minimap may hide."""
_ROOMY = 600
"""A lower view than this starts a little further out, to show more than a few cards."""


@dataclass
class Camera:
    """`x` and `y` are the scene's point in the middle of the view, whose size is in pixels."""

    x: float = 0
    y: float = 0
    zoom: float = 1
    width: float = 1
    height: float = 1

    @property
    def window(self) -> Rect:
        across, down = self.width / 2 / self.zoom, self.height / 2 / self.zoom
        return self.x - across, self.y - down, self.x + across, self.y + down

    def to_scene(self, pixel: QPointF) -> Point:
        return self.window[0] + pixel.x() / self.zoom, self.window[1] + pixel.y() / self.zoom

    def to_view(self, x: float, y: float) -> QPointF:
        return QPointF((x - self.window[0]) * self.zoom, (y - self.window[1]) * self.zoom)

    def zoom_to_fit(self, rect: Rect) -> float:
        across, down = max(self.width - 2 * _MARGIN - _COVERED, 1), max(self.height - 2 * _MARGIN, 1)
        return min(across / max(rect[2] - rect[0], 1), down / max(rect[3] - rect[1], 1))

    def fit(self, rect: Rect) -> None:
        self.x, self.y = (rect[0] + rect[2]) / 2, (rect[1] + rect[3]) / 2
        self.zoom = min(self.zoom_to_fit(rect), 1.25)

    def start(self, bounds: Rect) -> None:
        """All of a graph if it can be read so; else its top, at a size that can."""
        self.fit(bounds)
        if self.zoom >= 0.65:
            self.zoom = min(self.zoom, 1)
            return
        across = (self.width - 2 * _MARGIN - _COVERED) / max(bounds[2] - bounds[0], 1)
        self.zoom = min(across, 1 if self.height > _ROOMY else 0.85) if across >= 0.65 else 0.8
        self.x = ((bounds[0] + bounds[2]) / 2 if across >= self.zoom else 0) + _COVERED / 2 / self.zoom
        self.y = (self.height / 2 - _MARGIN) / self.zoom

    def zoom_by(self, factor: float, pixel: QPointF, bounds: Rect) -> None:
        """What is under `pixel` stays there."""
        x, y = self.to_scene(pixel)
        self.zoom = min(max(self.zoom * factor, min(self.zoom_to_fit(bounds), self.zoom, 0.25)), _CLOSEST)
        now_x, now_y = self.to_scene(pixel)
        self.x, self.y = self.x + x - now_x, self.y + y - now_y

    def confine(self, bounds: Rect) -> None:
        """The graph cannot be pushed out of sight."""
        across, down = (max(size / 2 - _KEPT_IN_VIEW, 0) / self.zoom for size in (self.width, self.height))
        self.x = min(max(self.x, bounds[0] - across), bounds[2] + across)
        self.y = min(max(self.y, bounds[1] - down), bounds[3] + down)

    def aim(self, rect: Rect, bounds: Rect) -> Point:
        """Where to go to show `rect`, or its top: nowhere if it is well in view, else towards its middle."""
        left, top, right, bottom = self.window
        margin = _MARGIN / self.zoom
        x, y = self.x, self.y
        if rect[0] < left + margin or rect[2] > right - margin - _COVERED / self.zoom:
            covered, half = _COVERED / self.zoom, (right - left) / 2 - margin
            # No further than it takes, or one side would be empty while the graph is cut off at the other.
            first, last = min(bounds[0], rect[0]) + half, max(bounds[2], rect[2]) + covered - half
            x = min(max((rect[0] + rect[2] + covered) / 2, first), last) if first < last else (first + last) / 2
        low = min(rect[3], rect[1] + (bottom - top) * 0.7)
        if rect[1] < top + margin or low > bottom - 2 * margin:
            y = max((rect[1] + low) / 2, bounds[1] + (bottom - top) / 2 - margin)
        return x, y
