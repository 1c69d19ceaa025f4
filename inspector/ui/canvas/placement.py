"""Where in one scene the things are that an overlay points at."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from inspector.layout.detours import Detours
from inspector.layout.diagram import Diagram
from inspector.layout.frames import BACK, carried_by
from inspector.layout.problem import Point
from inspector.layout.scene import Rect, Scene
from inspector.workspace.overlays.overlay import Link, Mark, Overlay

_MOST_LINKS = 100


@dataclass
class Placement:
    """Numbers are indices in the scene."""

    links: list[tuple[int, int, Link]] = field(default_factory=list)
    turns: dict[int, list[Mark]] = field(default_factory=dict)
    captions: dict[int, str] = field(default_factory=dict)
    at_work: set[int] = field(default_factory=set)
    deciding: set[int] = field(default_factory=set)
    deciding_wires: set[int] = field(default_factory=set)
    _routes: dict[int, list[Point]] = field(default_factory=dict)
    _detours: Detours | None = None

    @staticmethod
    def of(overlay: Overlay, diagram: Diagram) -> Placement:
        placed, scene, locate = Placement(), diagram.scene, diagram.locate
        ends = {(locate(link.source), locate(link.target)): link for link in overlay.links}
        placed.links = [(source, target, it) for (source, target), it in ends.items() if source and target]
        placed.links = [link for link in placed.links if link[0] != link[1]]
        for site, turns in overlay.turns.items():
            if index := locate(site):
                placed.turns.setdefault(index, []).extend(turns)
        placed.captions = {index: text for site, text in overlay.captions.items() if (index := locate(site))}
        placed.at_work = set(filter(None, map(locate, overlay.at_work)))
        placed.deciding = set(filter(None, map(locate, overlay.deciding))) - placed.at_work
        for index in placed.at_work:
            wires = [wire for path in _ways_into(scene, index) for wire in path if _carries(path, overlay, diagram)]
            placed.deciding_wires.update(wires)
        return placed

    def routes(self, scene: Scene, window: Rect) -> list[tuple[list[Point], Link]]:
        """The links that cross a window's rows. Each is routed around the cards when it is first seen."""
        if not self.links:
            return []
        self._detours = self._detours or Detours(scene)
        tops = scene.rects[:, 1][np.array([link[:2] for link in self.links], np.intp)]
        seen = np.flatnonzero((tops.max(axis=1) > window[1] - 100) & (tops.min(axis=1) < window[3]))
        # Short links go first, and get the inner lanes.
        chosen = seen[np.argsort(np.ptp(tops[seen], axis=1), kind="stable")][:_MOST_LINKS].tolist()
        for at in chosen:
            if at not in self._routes:
                source, target, _ = self.links[at]
                self._routes[at] = self._detours.route(scene.rect(source), scene.rect(target))
        return [(self._routes[at], self.links[at][2]) for at in chosen]


def _ways_into(scene: Scene, index: int) -> list[tuple[int, ...]]:
    """The wires of each edge that brings an operand: to a card, back to a loop's pill, or out of a box's blocks."""
    if level := scene.level_of.get(index):
        leaving = [level.first_wire + at for at, wire in enumerate(level.inside.wires) if wire.becomes]
        return [edge.wires for wire in leaving for edge in scene.edges_through(wire)]
    back = [edge for edge in scene.edges_from(index) if scene.wires[edge.wires[0]].value[-1] == BACK]
    return [edge.wires for edge in (*scene.edges_into(index), *back)]


def _carries(wires: tuple[int, ...], overlay: Overlay, diagram: Diagram) -> bool:
    return any(carried_by(diagram.program, diagram.scene.wires[wire].value) in overlay.deciding for wire in wires)
