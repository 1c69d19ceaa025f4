"""A finished drawing as flat arrays in scene coordinates, for painting and for finding things."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspector.ir.graph import Site
from inspector.layout.frames import BACK
from inspector.layout.items import Item, Kind
from inspector.layout.nesting import BORDER, Drawing, Floats, Inside, Wire
from inspector.layout.problem import Point

Indices = NDArray[np.intp]
Rect = tuple[float, float, float, float]
"""Left, top, right, bottom."""


class Level(NamedTuple):
    """An open box: its index, the origin of its contents, and the indices of its first child and first wire."""

    box: int
    inside: Inside
    x: float
    y: float
    first: int
    first_wire: int


class Edge(NamedTuple):
    """From one card to another, through whatever boxes lie between: the indices of its ends and of its wires."""

    source: int
    target: int
    wires: tuple[int, ...]


class Scene:
    """Everything is found by its index. The whole graph is 0, and a box comes before what it holds."""

    def __init__(self, root: Drawing) -> None:
        assert root.inside
        self.drawings = [root]
        self.wires: list[Wire] = []
        self.levels: list[Level] = []
        pending = [(0, root.inside, 0.0, 0.0)]
        for box, inside, x, y in pending:
            first = len(self.drawings)
            self.levels.append(Level(box, inside, x, y, first, len(self.wires)))
            self.drawings += inside.children
            self.wires += inside.wires
            for index in inside.boxes:
                child, (left, top) = inside.children[index], inside.rects[index, :2].tolist()
                assert child.inside
                pending.append((first + index, child.inside, x + left + child.body.left, y + top + child.card.height))
        self.level_of = {level.box: level for level in self.levels}
        self.bounds: Rect = (-root.body.left, 0, root.body.right, root.body.height)

        insides = [level.inside for level in self.levels]
        origins = np.array([(level.x, level.y, level.x, level.y) for level in self.levels])
        counts = [len(inside.children) for inside in insides]
        rects = np.concatenate([inside.rects for inside in insides]) + np.repeat(origins, counts, axis=0)
        self.rects: Floats = np.asfortranarray(np.concatenate([[self.bounds], rects]))
        self.parents: Indices = np.concatenate([[-1], np.repeat([level.box for level in self.levels], counts)])
        self.is_box = np.zeros(len(self.drawings), bool)
        self.is_box[list(self.level_of)] = True

        counts = [len(inside.segments) for inside in insides]
        segments = np.concatenate([inside.segments for inside in insides])
        ends = segments[:, :4] + np.repeat(origins, counts, axis=0)
        low, high = np.minimum(ends[:, :2], ends[:, 2:]), np.maximum(ends[:, :2], ends[:, 2:])
        self.segments: Floats = np.asfortranarray(np.hstack([low, high]))
        first_wires = np.repeat([level.first_wire for level in self.levels], counts)
        self.segment_wires: Indices = segments[:, 4].astype(np.intp) + first_wires
        self._wire_levels = np.repeat(np.arange(len(insides)), [len(inside.wires) for inside in insides])

    def item(self, index: int) -> Item:
        return self.drawings[index].item

    def rect(self, index: int) -> Rect:
        left, top, right, bottom = self.rects[index].tolist()
        return left, top, right, bottom

    def anchor(self, index: int) -> Point:
        """The top of its axis, which stays in place when a box opens or closes."""
        left, top, _, _ = self.rect(index)
        return left + self.drawings[index].body.left, top

    def depth(self, index: int) -> int:
        return sum(1 for _ in self.around(index))

    @cached_property
    def by_key(self) -> dict[object, int]:
        found: dict[object, int] = {}
        for level in self.levels:
            found.update(zip(level.inside.keys, range(level.first, len(self.drawings)), strict=False))
        return found

    def around(self, index: int) -> Iterator[int]:
        """The drawn boxes around something, from the inside out."""
        while (index := int(self.parents[index])) > 0:
            if self.item(index).kind is not Kind.SECTION:
                yield index

    def at(self, x: float, y: float) -> int | None:
        """The innermost thing at a point."""
        hits = touching(self.rects, (x, y, x, y)).tolist()
        return next((index for index in reversed(hits) if self.item(index).kind is not Kind.SECTION), None)

    # Wires

    def level_of_wire(self, wire: int) -> Level:
        return self.levels[int(self._wire_levels[wire])]

    def ends(self, wire: int) -> tuple[int, int]:
        """The indices of what a wire joins. Where it meets the border, that is the box that it is in."""
        level, (_, source, target, *_) = self.level_of_wire(wire), self.wires[wire]
        return (
            level.box if source == BORDER else level.first + source,
            level.box if target == BORDER else level.first + target,
        )

    def points(self, wire: int, whole: bool = True) -> list[Point]:
        """A wire's corners. One that comes in through a box's top starts above the header."""
        level, route = self.level_of_wire(wire), self.wires[wire].route
        corners = route.points if whole else route.own
        points = [(level.x + x, level.y + y) for x, y in corners]
        if self.wires[wire].source == BORDER and corners[0] == route.points[0]:
            points[0] = points[0][0], level.y - self.drawings[level.box].card.height
        return points

    def stops_at_target(self, wire: int) -> bool:
        """Whether a wire ends at a card, or at a box that uses the value itself, as an If does its condition."""
        value, target = self.wires[wire].value, self.ends(wire)[1]
        if self.wires[wire].target == BORDER:
            return False
        return target not in self.level_of or not any(
            inner.source == BORDER and inner.value == value for inner in self.level_of[target].inside.wires
        )

    def edges_into(self, index: int) -> list[Edge]:
        arriving = self._wires(int(self.parents[index]), target=index) if index else []
        return [edge for wire in arriving for edge in self._trace_up(wire, Edge(index, index, ()))]

    def edges_from(self, index: int, value: Site | None = None) -> list[Edge]:
        leaving = self._wires(int(self.parents[index]), value, source=index) if index else []
        return [edge for wire in leaving for edge in self._trace_down(wire, Edge(index, index, ()))]

    def wire_at(self, x: float, y: float, reach: float) -> int | None:
        """The nearest wire within `reach` of a point."""
        near = touching(self.segments, (x - reach, y - reach, x + reach, y + reach))
        lines = self.segments[near]
        distances = abs(np.clip([x, y], lines[:, :2], lines[:, 2:]) - [x, y]).sum(axis=1)
        return int(self.segment_wires[near[distances.argmin()]]) if len(near) else None

    def edges_through(self, wire: int) -> list[Edge]:
        """From each card whose value comes down a wire, as far as that wire's end."""
        return list(self._trace_up(wire, Edge(0, self.ends(wire)[1], ())))

    def net(self, wire: int) -> list[Edge]:
        """Every edge of the value that a wire carries, from its producer to each of its users."""
        origins = [(edge.source, self.wires[edge.wires[0]].value) for edge in self.edges_through(wire)]
        return [edge for source, value in origins for edge in self.edges_from(source, value)]

    def edges(self) -> Iterator[Edge]:
        for wire in range(len(self.wires)):
            if self.wires[wire].value[-1] != BACK and self.stops_at_target(wire):
                yield from self.edges_through(wire)

    def _trace_up(self, wire: int, edge: Edge) -> Iterator[Edge]:
        pending = [(wire, edge.wires)]
        while pending:
            wire, after = pending.pop()
            source, value = self.ends(wire)[0], self.wires[wire].value
            if self.wires[wire].source == BORDER:
                before = self._wires(int(self.parents[source]), value, target=source)
            else:
                before = self._wires(source, becomes=value)
            pending += [(earlier, (wire, *after)) for earlier in reversed(before)]
            if not before and source:
                yield Edge(source, edge.target, (wire, *after))

    def _trace_down(self, wire: int, edge: Edge) -> Iterator[Edge]:
        pending = [(wire, edge.wires)]
        while pending:
            wire, before = pending.pop()
            target, (value, _, _, becomes, _) = self.ends(wire)[1], self.wires[wire]
            if becomes:
                after = self._wires(int(self.parents[target]), becomes, source=target)
            else:
                after = self._wires(target, value, source=target)
            pending += [(later, (*before, wire)) for later in reversed(after)]
            if not after and not becomes:
                yield Edge(edge.source, target, (*before, wire))

    def _wires(
        self,
        box: int,
        value: Site | None = None,
        source: int | None = None,
        target: int | None = None,
        becomes: Site | None = None,
    ) -> list[int]:
        """The wires in a box that leave `source`, reach `target` or turn into `becomes`; of one value, if given."""
        level = self.level_of.get(box)
        if level is None:
            return []
        if target is not None:
            found = level.inside.by_end.get(("target", target - level.first), [])
        elif source is not None:
            found = level.inside.by_end.get(("source", BORDER if source == box else source - level.first), [])
        else:
            found = level.inside.by_end.get(("becomes", becomes), [])
        return [level.first_wire + index for index in found if value in (None, level.inside.wires[index].value)]


def touching(rects: Floats, window: Rect) -> Indices:
    left, top, right, bottom = window
    return np.flatnonzero(
        (rects[:, 1] <= bottom) & (rects[:, 3] >= top) & (rects[:, 0] <= right) & (rects[:, 2] >= left)
    )


def around(rects: Sequence[Rect]) -> Rect | None:
    left, top, right, bottom = zip(*rects, strict=True) if rects else ((),) * 4
    return (min(left), min(top), max(right), max(bottom)) if rects else None
