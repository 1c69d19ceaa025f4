"""Which nodes and values a program needs, and why."""

from __future__ import annotations

from typing import NamedTuple

from inspector.analysis import effects
from inspector.analysis.aliases import Aliases
from inspector.analysis.explanation import Explanation, label
from inspector.analysis.points_to import Location, Source
from inspector.ir.graph import Node, Value

_Thing = Node | Value | Location


class _Need(NamedTuple):
    """What first made something live: another live thing, or else a reason in words."""

    by: _Thing | None
    reason: str
    ending: str
    """The reason in words that the path from here leads to."""


class Liveness:
    """Marks backwards from results and side effects. A write is live if what it writes to is."""

    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases
        self._needs: dict[_Thing, _Need] = {}
        self._pending: list[_Thing] = []
        graph = aliases.program.graph
        nodes = list(graph.walk())
        for location in (location for node in nodes for location in aliases.written_by(node)):
            if location.source is not Source.FRESH:
                self._mark(location, None)
        for value in graph.results:
            self._mark(value, None, f"{value!r} is returned")
        self._spread()
        # These come second, as "it is returned" is the better answer where both are true.
        for node in nodes:
            if effect := effects.side_effect(node):
                self._mark(node, None, f"{label(node)} {effect}")
            for location in filter(aliases.is_visible_outside, aliases.written_by(node)):
                self._mark(location, None)
        self._spread()

    def is_live(self, thing: Node | Value) -> bool:
        return thing in self._needs

    def _mark(self, thing: _Thing, by: _Thing | None, reason: str = "") -> None:
        if thing not in self._needs:
            self._needs[thing] = _Need(by, reason, reason if by is None else self._needs[by].ending)
            self._pending.append(thing)

    def _spread(self) -> None:
        # The list grows while it is read, so the search is breadth first and explanations are short.
        for thing in self._pending:
            for needed in self._needed_by(thing):
                self._mark(needed, thing)
        self._pending = []

    def _needed_by(self, thing: _Thing) -> list[_Thing]:
        if isinstance(thing, Location):
            return [*(thing.contents.points_to if thing.contents else ()), *self.aliases.writers_of(thing)]
        if isinstance(thing, Value):
            return [*_sources(thing), *self.aliases.locations(thing)]
        parent: list[_Thing] = [thing.parent] if thing.parent else []
        if thing.kind == "prim::Loop":
            return [*parent, *thing.inputs[:2], thing.blocks[0].results[0]]
        if thing.blocks and effects.is_opaque(thing):
            return [*parent, *thing.inputs, *(value for block in thing.blocks for value in block.results)]
        return [*parent, *thing.inputs]

    def why(self, node: Node, longest: int | None = None) -> Explanation:
        """The path from a node to the result, input or side effect that keeps it. Past `longest`, only its end."""
        if node not in self._needs:
            return Explanation([f"{label(node)} is dead: no result, live write or side effect needs it."], [node])
        lines: list[str] = []
        chain: list[Node | Value] = []
        thing: _Thing | None = node
        while thing is not None:
            need = self._needs[thing]
            if isinstance(thing, Node):
                if longest is not None and len(chain) >= longest:
                    lines.append(f"In the end {need.ending or 'it leads to a write that can be seen from outside'}.")
                    break
                chain.append(thing)
                if isinstance(need.by, Location):
                    path = self.aliases.write_path(thing, need.by)
                    chain += path
                    lines.append(f"{label(thing)} writes to {', which may share memory with '.join(map(repr, path))}.")
            elif isinstance(thing, Location):
                lines.append(self._why_read(thing, need, chain))
            if need.reason:
                lines.append(f"{'In the end ' if lines or len(chain) > 1 else ''}{need.reason}.")
            thing = need.by
        return Explanation(list(filter(None, lines)), chain)

    def _why_read(self, location: Location, need: _Need, chain: list[Node | Value]) -> str:
        if isinstance(need.by, Value):
            chain += reversed(self.aliases.path(need.by, location))
            return f"That memory is read through {need.by!r}."
        if need.by is None:
            source = "kept after the call" if location.source is Source.FRESH else location.source.value
            return f"That memory is {source}, so the write can be seen from outside."
        return ""


def _sources(value: Value) -> list[_Thing]:
    """The node that makes a value and, across blocks, the values that become it."""
    node = value.node
    owner = node.parent if node.kind == "prim::Param" else node
    if owner is None:
        return []
    if owner.kind == "prim::Loop":
        slot = value.position - (owner is not node)
        return [owner] if slot < 0 else [owner, owner.inputs[2 + slot], owner.blocks[0].results[1 + slot]]
    if owner.blocks and not effects.is_opaque(owner):
        return [owner, *(block.results[value.position] for block in owner.blocks)]
    return [owner]
