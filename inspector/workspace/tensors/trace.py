"""A run as a list of moments, one for each node that finished, to go through in any order.

Values are too big to keep them all, so those around a moment come from running again. Runs are seeded, and repeat.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from inspector.errors import RunError
from inspector.ir.graph import NOT_CONSTANT, Node, Site
from inspector.ir.program import Program
from inspector.runtime.running import RunSettings, run
from inspector.workspace.tensors.moments import Camera, EnoughError, Moment
from inspector.workspace.tensors.subjects import Move


class Trace:
    def __init__(self, program: Program, arguments: Sequence[Any], settings: RunSettings) -> None:
        """Raises if the run cannot start. If a node raises, that is the last moment."""
        self._program, self._arguments, self._settings = program, arguments, settings
        self.sites: list[Site] = []
        self.failure = ""
        self._moments: dict[int, Moment] = {}
        shared: dict[Site, Site] = {}
        try:
            self._run(lambda site, *_: self.sites.append(shared.setdefault(site, site)))
        except RunError as error:
            if error.site is None:
                raise
            self.sites.append(error.site)
            self.failure = str(error)

    def _run(self, after: Callable[..., None], before: Callable[..., None] | None = None) -> None:
        def starting(site: Site, node: Node, arguments: Sequence[Any]) -> None:
            if before:
                before(site, node, arguments)
            if node.kind == "prim::Return":
                after(site, node, arguments, ())

        run(self._program, self._arguments, self._settings, [after], before=starting)

    def moment(self, index: int) -> Moment:
        if index not in self._moments:
            camera = Camera(self.sites, index)
            self._moments = camera.moments
            with suppress(EnoughError):
                try:
                    self._run(camera.after, camera.before)
                except RunError:
                    camera.fail()
        return self._moments[index]

    def visits(self, site: Site) -> list[int]:
        return [index for index, other in enumerate(self.sites) if other == site]

    @cached_property
    def stops(self) -> list[int]:
        """The moments that stepping stops at. The first and the last are always among them."""
        kept = {site for site in set(self.sites) if _is_stop(self._program.nodes[site[-1]])}
        return [index for index, site in enumerate(self.sites) if site in kept or index in (0, len(self.sites) - 1)]

    def moved(self, index: int, move: Move) -> int:
        """At either end of the run, it stays there."""
        stops = self.stops
        if not isinstance(move, str):
            visits = self.visits(move)
            # A node that is not reached may lie beyond one that raises, which is then the thing to see.
            otherwise = visits[0] if visits else stops[-1] if self.failure else index
            return next((visit for visit in visits if visit > index), otherwise)
        if move == "previous":
            return stops[max(bisect_left(stops, index) - 1, 0)]
        deepest = {"next": math.inf, "over": self._depth(index), "out": self._depth(index) - 1}[move]
        return next((stop for stop in stops[bisect_right(stops, index) :] if self._depth(stop) <= deepest), stops[-1])

    def _depth(self, index: int) -> int:
        return sum(1 for part in self.sites[index] for _ in self._program.nodes[part].ancestors())


def _is_stop(node: Node) -> bool:
    """What the graph draws inside another node is passed, and so is a branch in which nothing happens."""
    if node.kind == "prim::Param":
        return bool(node.outputs) or node.next is not node.block.tail
    is_literal = len(node.outputs) == 1 and node.output.constant is not NOT_CONSTANT
    return not is_literal and node.kind not in ("prim::GetAttr", "prim::Return")
