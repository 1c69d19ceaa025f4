"""Room in a finished scene for what is laid over it: places for extra cards, and square routes around the cards."""

from itertools import pairwise, product

import numpy as np

from inspector.layout.cards import BOX_HEADER
from inspector.layout.nesting import Floats
from inspector.layout.problem import Point
from inspector.layout.scene import Rect, Scene, touching

_CLEARANCE, _GAP, _LABEL_HEIGHT, _LABEL_WIDTH = 4, 9, 19, 96
_REACH, _MOST_LANES = 400, 96
_THROUGH_CARD, _THROUGH_LABEL, _ALONG_LINE, _BEND = 100_000, 40, 300, 25
"""What a route pays, in units of length."""


class Detours:
    """What it has placed or routed is in the way of what comes later."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._placed: list[Rect] = []
        self._routed: list[Rect] = []

    def place(self, width: float, height: float, beside: Rect) -> Rect:
        """The nearest place beside a card that covers no card, wire, label or border of a box."""
        scene = self._scene
        tops = beside[1] + 12 * np.arange(-8, 20)
        band = scene.bounds[0], tops[0] - 12, scene.bounds[2], tops[-1] + height + 12
        taken = np.concatenate([self._cards(band), self._labels(band), self._lines(band)])
        lefts = np.unique(np.concatenate([taken[:, 2] + 2 * _GAP, taken[:, 0] - 2 * _GAP - width]))
        lefts = np.append(lefts, [beside[2] + 8 * _GAP, beside[0] - 8 * _GAP - width])
        lefts = lefts[(lefts >= beside[2] + 6 * _GAP) | (lefts + width <= beside[0] - 6 * _GAP)]
        lefts = np.append(lefts[np.argsort(abs(lefts - beside[0]))[:_MOST_LANES]], taken[:, 2].max() + 8 * _GAP)
        across = (lefts[:, None] < taken[:, 2] + _GAP) & (lefts[:, None] + width > taken[:, 0] - _GAP)
        down = (tops[:, None] < taken[:, 3] + _CLEARANCE) & (tops[:, None] + height > taken[:, 1] - 2 * _CLEARANCE)
        # The right side is a little better, as it is where the eye goes next.
        distance = np.maximum(lefts - beside[2], beside[0] - lefts - width + 20)[:, None] + 1.5 * abs(tops - tops[8])
        cost = distance + _THROUGH_CARD * (across.astype(np.float32) @ down.T.astype(np.float32))
        column, row = np.unravel_index(cost.argmin(), cost.shape)
        left, top = float(lefts[column]), float(tops[row])
        self._placed.append(rect := (left, top, left + width, top + height))
        return rect

    def route(self, source: Rect, target: Rect) -> list[Point]:
        """From a side of one card to a side of another: out, along one upright lane, and in."""
        top, bottom = min(source[1], target[1]) - 3 * _GAP, max(source[3], target[3]) + 3 * _GAP
        area = min(source[0], target[0]) - _REACH, top, max(source[2], target[2]) + _REACH, bottom
        cards, lines = self._cards(area), self._lines(area)
        lanes = np.unique([cards[:, side] + sign * _GAP * n for side, sign in ((0, -1), (2, 1)) for n in (1, 1.6, 2.3)])
        lanes = lanes[(lanes > area[0]) & (lanes < area[2])]
        lanes = lanes[np.argsort(abs(lanes - (source[0] + source[2]) / 2))[:_MOST_LANES]]
        walls = _grown(cards, _CLEARANCE - 1), self._labels(area), lines
        ways_out, ways_in = _ways(source, lanes, *walls), _ways(target, lanes, *walls)
        upright = {
            (y0, y1): _cost(lanes, y0, lanes, y1, *walls)
            for y0, y1 in product(*({way[-1][1] for way, _ in ways} for ways in (ways_out, ways_in)))
        }
        options = [(a + b + upright[out[-1][1], in_[-1][1]], out, in_) for out, a in ways_out for in_, b in ways_in]
        costs, out, in_ = min(options, key=lambda option: option[0].min())
        lane = float(lanes[costs.argmin()])
        points = _straightened([*out, (lane, out[-1][1]), (lane, in_[-1][1]), *in_[::-1]])
        for (x0, y0), (x1, y1) in pairwise(points):
            self._routed.append((min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)))
        return points

    def _cards(self, area: Rect) -> Floats:
        """With the titles of open boxes, and what has been placed."""
        scene = self._scene
        near = touching(scene.rects, area)
        titles = [
            (left, top, left + 2 * BOX_HEADER + 7 * len(card.title), top + BOX_HEADER)
            for index in near[scene.is_box[near]].tolist()
            if (card := scene.drawings[index].card).height
            for left, top, _, _ in [scene.rect(index)]
        ]
        return np.concatenate([scene.rects[near[~scene.is_box[near]]], np.reshape(titles + self._placed, (-1, 4))])

    def _labels(self, area: Rect) -> Floats:
        """Under each card, where its value's badge, name and shape stand."""
        scene = self._scene
        near = touching(scene.rects, area)
        left, _, right, bottom = scene.rects[near[~scene.is_box[near]]].T
        middle = (left + right) / 2
        return np.stack([middle - _LABEL_WIDTH / 3, bottom, middle + _LABEL_WIDTH, bottom + _LABEL_HEIGHT], axis=1)

    def _lines(self, area: Rect) -> Floats:
        """Wires, earlier routes and the borders of open boxes."""
        scene = self._scene
        near = touching(scene.rects, area)
        boxes = scene.rects[[i for i in near[scene.is_box[near]].tolist() if scene.drawings[i].card.height]]
        borders = [boxes[:, sides] for sides in ([0, 1, 0, 3], [2, 1, 2, 3], [0, 1, 2, 1], [0, 3, 2, 3])]
        wires = scene.segments[touching(scene.segments, area)]
        return np.concatenate([wires, *borders, np.reshape(self._routed, (-1, 4))])


def _ways(card: Rect, lanes: Floats, *walls: Floats) -> list[tuple[list[Point], Floats]]:
    """The ways to leave a card by either side, level or stepping over or under it, and their costs to each lane."""
    left, top, right, bottom = card
    middle, ways = top + min((bottom - top) / 2, BOX_HEADER / 2), []
    for side, x in ((left, left - _GAP), (right, right + _GAP)):
        for y in (middle, top - _GAP - 2, bottom + _GAP + 13):
            cost = _cost(np.full_like(lanes, x), y, lanes, y, *walls)
            if y != middle:
                cost += 2 * _BEND + _cost(np.array([x]), middle, np.array([x]), y, *walls)
            ways.append(([(side, middle), (x, middle), (x, y)], cost))
    return ways


def _cost(x0: Floats, y0: float, x1: Floats, y1: float, cards: Floats, labels: Floats, lines: Floats) -> Floats:
    """Of several straight stretches, all level or all upright."""
    left, right, top, bottom = np.minimum(x0, x1), np.maximum(x0, x1), min(y0, y1), max(y0, y1)

    def meeting(rects: Floats) -> Floats:
        rects = rects[(rects[:, 1] < bottom) & (rects[:, 3] > top)]
        met: Floats = ((left[:, None] < rects[:, 2]) & (right[:, None] > rects[:, 0])).sum(axis=1)
        return met

    parallel = lines[lines[:, 1] == lines[:, 3]] if top == bottom else lines[lines[:, 0] == lines[:, 2]]
    tolls = _THROUGH_CARD * meeting(cards) + _THROUGH_LABEL * meeting(labels)
    lengths: Floats = right - left + bottom - top
    return lengths + tolls + _ALONG_LINE * meeting(_grown(parallel, _CLEARANCE - 1))


def _grown(rects: Floats, by: float) -> Floats:
    return rects + np.array([-by, -by, by, by], np.float64)


def _straightened(points: list[Point]) -> list[Point]:
    """Without the points that are no corners."""
    corners = points[:1]
    for x, y in points[1:]:
        while len(corners) > 1 and (corners[-2][0] == corners[-1][0] == x or corners[-2][1] == corners[-1][1] == y):
            corners.pop()
        if (x, y) != corners[-1]:
            corners.append((x, y))
    return corners
