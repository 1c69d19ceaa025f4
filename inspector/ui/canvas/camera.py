"""Which part of the scene is in view."""

from dataclasses import dataclass

from PySide6.QtCore import QPointF

from inspector.layout.problem import Point
from inspector.layout.scene import Rect

GUTTER = 64
"""The width of the right side that the minimap takes, when the scene is not all in view."""
_CLOSEST, _MARGIN, _TIGHT_MARGIN, _KEPT_IN_VIEW, _READABLE, _SMALLEST = 4.0, 28, 12, 80, 0.65, 0.56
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
    top: float = 0
    bottom: float = 0
    """The heights of the bars along the view's edges. The scene is shown between them."""
    gutter: float = GUTTER

    @property
    def window(self) -> Rect:
        across, down = self.width / 2 / self.zoom, self.height / 2 / self.zoom
        return self.x - across, self.y - down, self.x + across, self.y + down

    def clear_window(self, bounds: Rect) -> Rect:
        """The part of the window that no bar and no minimap takes."""
        left, top, right, bottom = self.window
        clear = left, top + self.top / self.zoom, right, bottom - self.bottom / self.zoom
        return clear if _holds(clear, bounds) else (left, clear[1], right - self.gutter / self.zoom, clear[3])

    def shows(self, rect: Rect, bounds: Rect) -> bool:
        return _holds(self.clear_window(bounds), rect)

    def spans(self, bounds: Rect) -> bool:
        return self.window[0] <= bounds[0] and bounds[2] <= self.window[2]

    def to_scene(self, pixel: QPointF) -> Point:
        return self.window[0] + pixel.x() / self.zoom, self.window[1] + pixel.y() / self.zoom

    def zoom_to_fit(self, rect: Rect, gutter: float = 0) -> float:
        across = max(self.width - 2 * _TIGHT_MARGIN - gutter, 1)
        down = max(self.height - 2 * _TIGHT_MARGIN - self.top - self.bottom, 1)
        return min(across / max(rect[2] - rect[0], 1), down / max(rect[3] - rect[1], 1))

    def fit(self, rect: Rect, bounds: Rect, closest: float = 1.25) -> None:
        gutter = 0 if _holds(rect, bounds) else self.gutter
        self.zoom = min(self.zoom_to_fit(rect, gutter), closest)
        self.x = (rect[0] + rect[2] + gutter / self.zoom) / 2
        self.y = (rect[1] + rect[3] + (self.bottom - self.top) / self.zoom) / 2

    def start(self, bounds: Rect) -> None:
        """All of a graph if it can be read so; else its top, at a size that can."""
        self.fit(bounds, bounds, closest=1 if self.height <= _ROOMY else 1.25)
        if self.zoom >= _READABLE:
            return
        across = (self.width - 2 * _MARGIN - self.gutter) / max(bounds[2] - bounds[0], 1)
        self.zoom = min(across, 1 if self.height > _ROOMY else 0.85) if across >= _READABLE else 0.8
        self.x = ((bounds[0] + bounds[2]) / 2 if across >= self.zoom else 0) + self.gutter / 2 / self.zoom
        self.y = (self.height / 2 - self.top - _MARGIN) / self.zoom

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

    def stay_within(self, bounds: Rect) -> None:
        """Show no emptiness on one side while the graph is cut off on the other."""
        across, down = self.width / 2 / self.zoom, self.height / 2 / self.zoom
        self.x = sorted((bounds[0] + across, self.x, bounds[2] - across))[1]
        self.y = sorted((bounds[1] + down, self.y, bounds[3] - down))[1]

    def make_room_for(self, rect: Rect) -> None:
        """Go further out if that lets all of `rect` in and can still be read. The top of the view stays."""
        zoom, top = self.zoom_to_fit(_padded(rect, _MARGIN - _TIGHT_MARGIN), self.gutter), self.window[1]
        if _SMALLEST <= zoom < self.zoom:
            self.zoom, self.y = zoom, top + self.height / 2 / zoom

    def aim(self, rect: Rect, bounds: Rect) -> Point:
        """Where to go to show `rect`, or its top: nowhere if it is well in view, else towards its middle."""
        x, y = self.x, self.y
        if self.shows(bounds, bounds) and self.shows(rect, bounds):
            return x, y
        left, top, right, bottom = self.window
        margin, gutter = _MARGIN / self.zoom, self.gutter / self.zoom
        if rect[0] < left + margin or rect[2] > right - margin - gutter:
            half = (right - left) / 2 - margin
            # No further than it takes, or one side would be empty while the graph is cut off at the other.
            first, last = min(bounds[0], rect[0]) + half, max(bounds[2], rect[2]) + gutter - half
            x = min(max((rect[0] + rect[2] + gutter) / 2, first), last) if first < last else (first + last) / 2
        top, bottom = top + self.top / self.zoom, bottom - self.bottom / self.zoom
        low = min(rect[3], rect[1] + max(bottom - top - 2 * margin, 0))
        if rect[1] < top + margin or low > bottom - margin:
            y += max((rect[1] + low) / 2, min(bounds[1], rect[1]) + (bottom - top) / 2 - margin) - (top + bottom) / 2
        return x, y


def _holds(outer: Rect, inner: Rect) -> bool:
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def _padded(rect: Rect, by: float) -> Rect:
    return rect[0] - by, rect[1] - by, rect[2] + by, rect[3] + by
