"""The forward walk that shape and device propagation share: merges at branches, and loops to a fixed point."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from inspector.analysis import effects
from inspector.analysis.aliases import Aliases
from inspector.ir.graph import REGIONS, Block, Node, Value

Facts = list[Any]


class ForwardAnalysis(ABC):
    """The fact for a tuple is a tuple of facts, and that for a list which never changes is a list of them."""

    def __init__(self, aliases: Aliases) -> None:
        self.aliases, self.program = aliases, aliases.program
        self.facts: dict[Value, Any] = {}
        self._carried: dict[Node, Facts] = {}

    @abstractmethod
    def transfer(self, node: Node) -> Facts:
        """The facts for the outputs of a node that is no branch, loop or region."""

    @abstractmethod
    def merge(self, a: Any, b: Any) -> Any:
        """A fact that holds where either does. Repeated merging must settle."""

    @abstractmethod
    def nothing_known(self, value: Value) -> Any: ...

    def fact(self, value: Value) -> Any:
        return self.facts[value]

    def define(self, node: Node, facts: Facts) -> None:
        """Set the facts of a node's outputs, or of a block's parameters."""
        self.facts.update(zip(node.outputs, facts, strict=True))

    def is_settled(self, before: Facts, after: Facts) -> bool:
        return before == after

    def walk(self, block: Block, parameters: Facts) -> Facts | None:
        """The facts for the block's results, or None if it always raises."""
        self.define(block.head, parameters)
        returns = True
        for node in block.nodes:
            facts = self._visit(node)
            returns &= facts is not None and node.kind != "prim::RaiseException"
            self.define(node, [self.nothing_known(value) for value in node.outputs] if facts is None else facts)
        return [self.fact(value) for value in block.results] if returns else None

    def _visit(self, node: Node) -> Facts | None:
        if node.kind == "prim::If":
            return self.branch(node)
        if node.kind == "prim::Loop":
            return self.loop(node)
        if node.kind in REGIONS:
            return self.region(node)
        for block in node.blocks:
            self.walk(block, [self.nothing_known(value) for value in block.parameters])
        return [self.nothing_known(value) for value in node.outputs] if effects.is_opaque(node) else self.transfer(node)

    def region(self, node: Node) -> Facts | None:
        return self.walk(node.blocks[0], [])

    def branch(self, node: Node) -> Facts | None:
        return self.merge_paths([self.walk(block, []) for block in node.blocks])

    def merge_paths(self, paths: Sequence[Facts | None]) -> Facts | None:
        open_paths = [facts for facts in paths if facts is not None]
        if len(open_paths) < 2:
            return open_paths[0] if open_paths else None
        return list(map(self.merge, *open_paths))

    def loop(self, node: Node) -> Facts:
        """What is carried starts as the initial values, so zero trips are covered."""
        (body,) = node.blocks
        carried = [self.fact(value) for value in node.inputs[2:]]
        # An inner loop goes on from where it last settled, or nesting would cost exponential time.
        carried = self.merge_paths([carried, self._carried.get(node)]) or carried
        while True:
            results = self.sweep(node, [self.nothing_known(body.parameters[0]), *carried])
            before, carried = carried, self.merge_paths([carried, results and results[1:]]) or carried
            if self.is_settled(before, carried):
                self._carried[node] = carried
                return carried

    def sweep(self, loop: Node, parameters: Facts) -> Facts | None:
        """One visit to a loop's body."""
        return self.walk(loop.blocks[0], parameters)
