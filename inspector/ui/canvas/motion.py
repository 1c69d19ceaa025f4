"""Matching one scene with the next, to hold the view still and to slide what has moved."""

from functools import cached_property

from inspector.layout.frames import Scope
from inspector.layout.problem import Point
from inspector.layout.scene import Rect, Scene, touching


class Motion:
    """`shift` carries old scene coordinates to new ones, and `progress` runs from 0 to 1."""

    def __init__(self, old: Scene, new: Scene) -> None:
        self.old, self.new = old, new
        self.shift: Point = 0, 0
        self.progress = 0.0
        self._origins: dict[int, int | None] = {}

    def origin(self, index: int) -> int | None:
        """What something was in the old scene. Inlining gives nodes new ids, so then its module and title tell."""
        if index not in self._origins:
            drawing = self.new.drawings[index]
            found = self.old.by_key.get(drawing.item.key)
            if found is None:
                alike = self._gone.get((drawing.item.scope, drawing.card.title), [])
                found = min(alike, key=lambda i: abs(self.old.rects[i, 1] - self.new.rects[index, 1]), default=None)
            self._origins[index] = found
        return self._origins[index]

    @cached_property
    def _gone(self) -> dict[tuple[Scope, str], list[int]]:
        gone: dict[tuple[Scope, str], list[int]] = {}
        for index in sorted(self.old.by_key[key] for key in self.old.by_key.keys() - self.new.by_key.keys()):
            drawing = self.old.drawings[index]
            gone.setdefault((drawing.item.scope, drawing.card.title), []).append(index)
        return gone

    def hold(self, index: int) -> bool:
        """Let this keep its place on the screen, if it was there before."""
        origin = self.origin(index)
        if origin is not None:
            (old_x, old_y), (x, y) = self.old.anchor(origin), self.new.anchor(index)
            self.shift = x - old_x, y - old_y
        return origin is not None

    def hold_something(self, window: Rect, preferred: int | None, even_unseen: bool) -> None:
        """Keep one thing on its pixel: the preferred one, else the first card in view that is still there."""
        old = self.old
        visible = touching(old.rects, window).tolist()
        if preferred and (even_unseen or self.origin(preferred) in visible) and self.hold(preferred):
            return
        for index in sorted(visible[:400], key=lambda index: (old.is_box[index], abs(old.rects[index, 1] - window[1]))):
            if (found := self.new.by_key.get(old.item(index).key)) and self.hold(found):
                return

    def unshifted(self, rect: Rect) -> Rect:
        """A rectangle of the new scene, in the old one's coordinates."""
        return rect[0] - self.shift[0], rect[1] - self.shift[1], rect[2] - self.shift[0], rect[3] - self.shift[1]

    def between(self, origin: int | None, rect: Rect) -> Rect:
        """On the way from something in the old scene to `rect`."""
        if origin is None:
            return rect
        starts = (start + shift for start, shift in zip(self.old.rect(origin), self.shift * 2, strict=True))
        left, top, right, bottom = (a + (b - a) * self.progress for a, b in zip(starts, rect, strict=True))
        return left, top, right, bottom

    def rect(self, index: int) -> Rect:
        return self.between(self.origin(index), self.new.rect(index))

    def lag(self, index: int, side: int) -> Point:
        """How far the top (`side` 1) or bottom (3) of something still is from its place."""
        origin = self.origin(index) if index else None
        if origin is None:
            return 0, 0
        across = (self.old.anchor(origin)[0] + self.shift[0] - self.new.anchor(index)[0]) * (1 - self.progress)
        return across, self.rect(index)[side] - self.new.rect(index)[side]

    def opacity(self, index: int) -> float:
        return self.progress**2 if index and self.origin(index) is None else 1
