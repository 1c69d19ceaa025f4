"""Which nodes of two graphs that share no ids are the same node.

Nodes pair where a clue is unique on both sides, from the strongest clue to the weakest. Pairs then spread along the
edges, and what is left pairs in program order.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from difflib import SequenceMatcher
from typing import Any

from inspector.debug.graph_diff.contents import OPERANDS, Contents
from inspector.ir.families import Family, family_of
from inspector.ir.graph import Node, Value
from inspector.ir.program import Program
from inspector.runtime.operators import functional_name

_RESPELLED = (Family.CONVOLUTION, Family.BATCH_NORM, Family.LAYER_NORM, Family.SOFTMAX)
_LONGEST_ALIGNED = 2_000
"""Aligning two runs of nodes takes quadratic time, so longer ones pair first with first."""


def family(node: Node) -> str:
    """One name for the forms that an operator takes in different formats and after different passes."""
    found = family_of(node.kind)
    return found.name if found in _RESPELLED else functional_name(node.kind) or node.kind


def match_nodes(old: Program, new: Program) -> dict[Node, Node]:
    """From each node of the new entry graph to its twin in the old one. Neither graph has calls."""
    return _Matcher(old, new).twins


class _Side:
    def __init__(self, program: Program) -> None:
        self.contents = Contents(program)
        everything = list(program.graph.walk())
        self.operands = [node for node in everything if self.contents.is_operand(node)]
        self.nodes = [node for node in everything if not self.contents.is_operand(node)]
        self.order = {node: index for index, node in enumerate(everything)}
        self._depends: dict[Value, Hashable] = {value: index for index, value in enumerate(program.arguments)}
        self.ancestry = {node: self._ancestry(node) for node in self.nodes}

    def _ancestry(self, node: Node) -> int:
        """A hash of the node and of all that it is computed from."""
        inputs = [self._depends.get(value) or self.contents.key(value) for value in node.inputs]
        digest = hash((node.kind, *inputs))
        self._depends.update((value, (digest, index)) for index, value in enumerate(node.outputs))
        return digest

    def operand_keys(self, node: Node) -> Hashable:
        return tuple(self.contents.key(value) for value in node.inputs)

    def weights(self, node: Node) -> Hashable:
        return frozenset(self.contents.key(value) for value in node.inputs if self.contents.is_weight(value)) or None

    def users(self, value: Value) -> list[Node]:
        return sorted((user for user in value.users if user in self.order), key=self.order.__getitem__)


_CLUES: tuple[Callable[[_Side, Node], Hashable], ...] = (
    _Side.weights,
    lambda side, node: side.ancestry[node],
    lambda side, node: node.origin.scope or None,
    lambda side, node: node.origin.source and node.origin,
    lambda side, node: node.origin.source and (node.origin.source.line, side.operand_keys(node)),
)


def _names(side: _Side, node: Node) -> Hashable:
    """The weakest clue, as FX numbers its nodes anew when one comes or goes."""
    return tuple(value.base_name for value in node.outputs if value.base_name) or None


class _Matcher:
    def __init__(self, old: Program, new: Program) -> None:
        self.old, self.new = _Side(old), _Side(new)
        self.twins: dict[Node, Node] = {}
        self._taken: set[Node] = set()
        self._fresh: list[Node] = []
        for clue in _CLUES:
            self._pair_unique(clue)
        for a, b in zip(old.graph.results, new.graph.results, strict=False):
            self._try(a.node, b.node)
        self._spread()
        self._pair_unique(_names)
        self._spread()
        self._pair_in_order()
        self._pair_operands()

    def _try(self, old: Node, new: Node) -> None:
        if new in self.twins or old in self._taken or old not in self.old.ancestry or new not in self.new.ancestry:
            return
        if family(old) == family(new):
            self._pair(old, new)
            self._fresh.append(new)

    def _pair(self, old: Node, new: Node) -> None:
        self.twins[new] = old
        self._taken.add(old)

    def _pair_unique(self, clue: Callable[[_Side, Node], Hashable]) -> None:
        groups: dict[Hashable, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
        for index, side in enumerate((self.old, self.new)):
            for node in side.nodes:
                if node not in self.twins and node not in self._taken and (key := clue(side, node)) is not None:
                    groups[family(node), key][index].append(node)
        for olds, news in groups.values():
            if len(olds) == len(news) == 1:
                self._try(olds[0], news[0])

    def _spread(self) -> None:
        while self._fresh:
            new = self._fresh.pop()
            old = self.twins[new]
            for a, b in zip(old.inputs, new.inputs, strict=False):
                self._try(a.node, b.node)
            for a, b in zip(old.outputs, new.outputs, strict=False):
                self._align(self.old.users(a), self.new.users(b))

    def _align(self, olds: list[Node], news: list[Node]) -> None:
        olds = [node for node in olds if node not in self._taken]
        news = [node for node in news if node not in self.twins]
        if not olds or not news:
            return
        if max(len(olds), len(news)) > _LONGEST_ALIGNED:
            waiting = _grouped(reversed(olds), family)
            for new in news:
                if waiting[family(new)]:
                    self._try(waiting[family(new)].pop(), new)
            return
        matcher = SequenceMatcher(None, [*map(family, olds)], [*map(family, news)], autojunk=False)
        for a, b, size in matcher.get_matching_blocks():
            for offset in range(size):
                self._try(olds[a + offset], news[b + offset])

    def _pair_in_order(self) -> None:
        """Between each two neighbouring pairs, align what is left."""
        places = {node: index for index, node in enumerate(self.old.nodes)}
        start, waiting = 0, []
        for new in self.new.nodes:
            if new not in self.twins:
                waiting.append(new)
            elif (end := places[self.twins[new]]) >= start:
                self._align(self.old.nodes[start:end], waiting)
                start, waiting = end + 1, []
        self._align(self.old.nodes[start:], waiting)
        self._spread()

    def _pair_operands(self) -> None:
        """Equal constants and attribute reads pair; by preference, those that twins use in the same place."""
        pending = list(self.twins.items())
        for new, old in pending:
            for a, b in zip(old.inputs, new.inputs, strict=False):
                free = a.node not in self._taken and b.node not in self.twins and b.node.kind in OPERANDS
                if free and (key := _operand_key(self.new, b.node)) and key == _operand_key(self.old, a.node):
                    self._pair(a.node, b.node)
                    pending.append((b.node, a.node))
        left = (node for node in reversed(self.old.operands) if node not in self._taken)
        waiting = _grouped(left, lambda node: _operand_key(self.old, node))
        for new in self.new.operands:
            if new not in self.twins and (olds := waiting[_operand_key(self.new, new)]):
                self._pair(olds.pop(), new)


def _operand_key(side: _Side, node: Node) -> Hashable:
    if not side.contents.is_operand(node):
        return None
    return node.kind, node.attributes.get("name"), side.contents.key(node.output)


def _grouped(nodes: Iterable[Node], key: Callable[[Node], Any]) -> dict[Any, list[Node]]:
    groups = defaultdict(list)
    for node in nodes:
        groups[key(node)].append(node)
    return groups
