"""How long the memory of each result is needed, through its views and the containers that hold it.

Time counts nodes in program order. A node with blocks comes after all that is inside it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from inspector.analysis.aliases import Aliases
from inspector.analysis.explanation import label
from inspector.analysis.points_to import Location
from inspector.ir.graph import DELEGATE, Block, Node, Value


class Lifetime(NamedTuple):
    """Both ends count, so an output never shares with an input of its own node."""

    first: int
    last: int
    holder: Value
    """The value, view or container whose use ends it."""


class Lifetimes:
    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases
        self.nodes: list[Node] = []
        """By time."""
        self._times: dict[Node, int] = {}
        self._number(aliases.program.graph.block)
        self._ends: dict[Location, tuple[int, Value]] = {}
        self._carriers: dict[Location, Value] = {}
        for value in (value for node in self.nodes for value in node.outputs):
            # The unused result of an `append` says nothing that its operand does not, and may hold thousands.
            if (value.uses or value.node.kind != "aten::append") and (locations := aliases.reachable(value)):
                self._extend(value, locations)

    def of(self, value: Value) -> Lifetime:
        first = self._times[value.node]
        ends = [self._ends[location] for location in self.aliases.locations(value) if location in self._ends]
        return Lifetime(first, *max(ends, key=lambda end: end[0], default=(first, value)))

    def why_unmanaged(self, value: Value) -> str | None:
        """Why a result cannot have a fixed place in a buffer that is reused; None if it can."""
        aliases = self.aliases
        if aliases.escapes(value):
            return (
                f"{value!r} may be returned, kept after the call or seen by unknown code, so it needs its own memory."
            )
        if not aliases.is_fresh(value):
            return f"{value!r} may be a view of another tensor, and then has no memory of its own."
        if aliases.is_reshaped(value):
            return f"{value!r} may be resized in place."
        for location in aliases.locations(value):
            if carrier := self._carriers.get(location):
                return (
                    f"{value!r} outlives its trip of the loop through {carrier!r}, "
                    f"and the next trip's {label(value.node)} would write over it."
                )
        return None

    def _number(self, block: Block) -> None:
        for node in (block.head, *block.nodes, block.tail):
            for inner in node.blocks:
                self._number(inner)
            self._times[node] = len(self.nodes)
            self.nodes.append(node)

    def _extend(self, value: Value, locations: Iterable[Location]) -> None:
        loops = _loops_around(value.node)
        # A use in a loop comes round again, so what was made before the loop must last until the loop ends.
        needs = [node for user in value.users for node in (user, *_loops_around(user)) if node not in loops]
        # A delegate may read its operands at any time, so they last until it has made its results.
        needs += [user.parent for user in value.users if user.parent and user.parent.kind == DELEGATE]
        last = max(self._times[node] for node in (value.node, *needs))
        for location in locations:
            if last > self._ends.get(location, (-1,))[0]:
                self._ends[location] = last, value
            made = location.home.value
            loop = next(iter(_loops_around(made.node)), None) if made else None
            if loop and (loop not in loops or value.node is loop.blocks[0].head):
                self._carriers.setdefault(location, value)


def _loops_around(node: Node) -> list[Node]:
    """Innermost first."""
    return [outer for outer in node.parent.ancestors() if outer.kind == "prim::Loop"] if node.parent else []


def most_live(needs: Iterable[tuple[Lifetime, int]]) -> int:
    """The most bytes that are ever live at once, which no plan can beat."""
    changes: Counter[int] = Counter()
    for lifetime, size in needs:
        changes[lifetime.first] += size
        changes[lifetime.last + 1] -= size
    return max(accumulate(changes[time] for time in sorted(changes)), default=0)
