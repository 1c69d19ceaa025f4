"""Drawing boxes from the inside out. Wires cross a box's border at ports, which its own layout places."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspector.ir.graph import Site
from inspector.layout import cards
from inspector.layout.cards import Card
from inspector.layout.folding import Folding
from inspector.layout.frames import BACK
from inspector.layout.items import Item, Kind
from inspector.layout.layered import solve
from inspector.layout.problem import Body, Link, Pin, Problem, Route
from inspector.layout.routing import CORNER

Floats = NDArray[np.float64]

BORDER = -1
"""In place of a child's index: the wire comes in through the top of the box, or leaves through its bottom."""

_PINS = {Kind.INPUT: Pin.TOP, Kind.OUTPUT: Pin.BOTTOM}
_SIDES = {"then": -1, "else": 1}
_MAY_COPY = frozenset(
    f"aten::{name}" for name in ("reshape", "reshape_as", "flatten", "contiguous", "to", "cpu", "cuda", "type_as")
)
_FROM_OUTSIDE = 1000
"""The weight of an input. The spine follows the data, and not a long computation on constants."""
_TOP_PORT = Body(0, 0, 0, _FROM_OUTSIDE, Pin.TOP, (), (0,), has_labels=False)
_BOTTOM_PORT = Body(0, 0, 0, 0, Pin.BOTTOM, (0,), (), has_labels=False)


class Wire(NamedTuple):
    """One box's stretch of an edge. `becomes` is the box's output, for a wire that leaves it."""

    value: Site
    source: int
    target: int
    becomes: Site | None
    route: Route


@dataclass(eq=False, slots=True)
class Drawing:
    item: Item
    card: Card
    body: Body
    inside: Inside | None = None


@dataclass(eq=False)
class Inside:
    """An open box's contents, measured from its axis and the bottom of its header."""

    children: list[Drawing]
    rects: Floats
    """Left, top, right and bottom of each child."""
    wires: list[Wire]

    @cached_property
    def by_end(self) -> dict[tuple[str, object], list[int]]:
        """The indices of the wires, by their `source`, their `target` and what each `becomes`."""
        found: dict[tuple[str, object], list[int]] = {}
        for index, wire in enumerate(self.wires):
            for end in (("source", wire.source), ("target", wire.target), ("becomes", wire.becomes)):
                found.setdefault(end, []).append(index)
        return found

    @cached_property
    def keys(self) -> list[object]:
        return [child.item.key for child in self.children]

    @cached_property
    def boxes(self) -> list[int]:
        return [index for index, child in enumerate(self.children) if child.inside]

    @cached_property
    def segments(self) -> Floats:
        """Each straight stretch of a wire: its two ends, and the wire's index."""
        rows = [
            (*points[at - 1], *points[at], index)
            for index, points in enumerate([wire.route.own for wire in self.wires])
            for at in range(1, len(points))
        ]
        return np.array(rows, float).reshape(-1, 5)


def draw(item: Item, folding: Folding) -> Drawing:
    drawing: Drawing | None
    if not folding.is_open(item):
        drawing = item.closed = item.closed or _draw_card(item)
        return drawing
    children = [(not child.children and child.closed) or draw(child, folding) for child in item.children]
    drawing = item.opened
    if drawing is None or drawing.inside is None or drawing.inside.children != children:
        drawing = item.opened = _draw_box(item, children)
    return drawing


def _draw_card(item: Item) -> Drawing:
    card, weight = cards.card_of(item), item.weight * (_FROM_OUTSIDE if item.kind is Kind.INPUT else 2)
    pin = _PINS.get(item.kind, Pin.FREE)
    half, spacing = card.width / 2, cards.port_spacing(card.ports)
    return Drawing(item, card, Body(half, half, card.height, weight, pin, side=_side(item), spacing=spacing))


def _draw_box(item: Item, children: list[Drawing]) -> Drawing:
    problem, ends = _pose(item, children)
    solution = solve(problem)
    first, last = len(item.inputs), len(item.inputs) + len(children)
    rects = [
        (x - child.body.left, y, x + child.body.right, y + child.body.height)
        for child, (x, y) in zip(children, solution.places[first:last], strict=True)
    ]
    wires = [
        Wire(value, max(link.source - first, BORDER), BORDER if becomes else link.target - first, becomes, route)
        for link, (value, becomes), route in zip(problem.links, ends, solution.routes, strict=True)
    ]
    if item.kind is Kind.CONTROL:
        wires = [_from_side_to_side(wire, rects) if wire.value[-1] == BACK else wire for wire in wires]
    entries, ports = tuple([x for x, _ in solution.places[:first]]), iter(solution.places[last:])
    exits = tuple([next(ports)[0] if wires else 0 for wires in item.results])

    left, right, height, card = solution.left, solution.right, solution.height, cards.header_of(item)
    if item.kind is Kind.SECTION:
        card = card._replace(height=0)
    else:
        card = card if item.inputs else card._replace(height=card.height + cards.MARGIN / 2)
        # The spine, and every wire that comes in, passes between the title and the caption.
        title = round(cards.text_width(card.title) * 1.08) + cards.CHEVRON
        left = max(left, title + 2 * cards.MARGIN - min([0, *entries]))
        right = max(right, round(cards.text_width(card.caption)) + 2 * cards.MARGIN + max([0, *entries]))
        height += card.height + (0 if len(solution.places) > last else cards.MARGIN)
    body = Body(
        left, right, height, 2 * item.weight, Pin.FREE, entries, exits, _side(item), 0, item.kind is Kind.CONTROL
    )
    return Drawing(item, card, body, Inside(children, np.array(rects, float).reshape(-1, 4), wires))


def _from_side_to_side(wire: Wire, rects: list[tuple[float, float, float, float]]) -> Wire:
    """A loop's back edge meets its pills at their sides where no card is in the way, and so clears their labels."""
    points = list(wire.route.points)
    lane = max(range(1, len(points)), key=lambda at: points[at][1] - points[at - 1][1])
    x, halves = points[lane][0], [points[:lane], points[lane:][::-1]]
    for half, pill in zip(halves, (rects[wire.source], rects[wire.target]), strict=True):
        side, middle = pill[2] if x > pill[2] else pill[0], (pill[1] + pill[3]) / 2
        (left, right), (top, bottom) = sorted((x, side)), sorted((middle, half[-1][1]))
        others = (rect for rect in rects if rect is not pill)
        is_free = not any(a < right + CORNER and left - CORNER < c and b < bottom and top < d for a, b, c, d in others)
        if is_free and not pill[0] - 2 * CORNER < x < pill[2] + 2 * CORNER:
            half[:] = (side, middle), (x, middle)
    route = (*halves[0], *halves[1][::-1])
    return wire._replace(route=Route(route, route))


def _side(item: Item) -> int:
    return _SIDES[item.name] if item.kind is Kind.BRANCH else 0


def _pose(item: Item, children: list[Drawing]) -> tuple[Problem, list[tuple[Site, Site | None]]]:
    """The ports on top, the children and the ports below, as a problem; and each link's value and what it becomes."""
    bodies = [_TOP_PORT] * len(item.inputs) + [child.body for child in children]
    makers = {wire: (index, 0, 2) for index, wire in enumerate(item.inputs)}
    links: list[Link] = []
    ends: list[tuple[Site, Site | None]] = []
    for index, child in enumerate([child.item for child in children], len(item.inputs)):
        for entry, wire in enumerate(child.inputs):
            if maker := makers.get(wire):
                links.append(Link(maker[0], maker[1], index, entry, maker[2]))
                ends.append((wire, None))
        strength = 2 if child.weight or child.kind is Kind.PILL or child.kind is Kind.BRANCH else 1
        for exit, wire in enumerate(child.outputs):
            makers[wire] = index, exit, 0 if wire[-1] == BACK else strength
    for output, wires in zip(item.outputs, item.results, strict=True):
        for wire in wires:
            if maker := makers.get(wire):
                links.append(Link(maker[0], maker[1], len(bodies), 0, maker[2]))
                ends.append((wire, output))
        if wires:
            bodies.append(_BOTTOM_PORT)
    order, waits = _memory_order([child.item for child in children], len(item.inputs))
    order -= {(link.source, link.target) for link in links} if order else order
    return Problem(tuple(bodies), tuple(links), tuple(sorted(order)), tuple(sorted(waits))), ends


def _memory_order(items: list[Item], first: int) -> tuple[set[tuple[int, int]], set[tuple[int, int]]]:
    """A write goes above the later uses of its memory and below the earlier reads, through whatever views."""
    order, waits = set[tuple[int, int]](), set[tuple[int, int]]()
    if not any(item.writes for item in items):
        return order, waits
    bases: dict[Site, Site] = {}
    writers: dict[Site, int] = {}
    readers: dict[Site, list[int]] = {}
    for index, item in enumerate(items, first):
        for wire in item.inputs if item.kind is not Kind.BRANCH else ():
            base = bases.get(wire, wire)
            if wire == item.views:
                bases.update(dict.fromkeys(item.outputs, base))
                if wire not in item.writes and item.node and item.node.kind not in _MAY_COPY:
                    continue
            if writers.get(base, index) != index:
                order.add((writers[base], index))
            if wire in item.writes:
                waits.update((reader, index) for reader in readers.pop(base, ()) if reader != index)
                writers[base] = index
            elif item.weight:
                readers.setdefault(base, []).append(index)
    return order, waits
