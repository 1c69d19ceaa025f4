"""Shapes, dtypes and the numbers that follow from them, propagated by rule and refined by the program's own checks.

A fact is a `TensorType`, a known number or other plain value, a list or tuple of facts, or `UNKNOWN`.
It holds on every run that gets as far as the value.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from inspector.analysis.aliases import Aliases
from inspector.analysis.dataflow import Facts, ForwardAnalysis
from inspector.analysis.shape_facts import describe, is_known, meet, merge, of_type, same
from inspector.analysis.shape_transfer import transfer
from inspector.ir import types
from inspector.ir.graph import Node, Value
from inspector.ir.types import TensorType, Type
from inspector.runtime.unknown import UNKNOWN

_Refinements = dict[Value, TensorType]


class Shapes(ForwardAnalysis):
    """Without `argument_types` the facts rest on the program's own types alone, and so passes may use them."""

    def __init__(self, aliases: Aliases, argument_types: Sequence[Type] | None = None) -> None:
        super().__init__(aliases)
        self._refined: _Refinements = {}
        self._learnt: list[tuple[Value, TensorType | None]] = []
        self._seen_by: dict[Node, Facts] = {}
        self._autocast = 0
        graph = self.program.graph
        parameters = [UNKNOWN] * len(graph.parameters)
        if argument_types is not None:
            parameters[len(parameters) - len(argument_types) :] = map(of_type, argument_types)
        self.walk(graph.block, parameters)

    def of(self, value: Value) -> Any:
        """What is known of a value wherever it is used."""
        return self.facts[value] if value in self.facts else self._declared(value)

    def at(self, node: Node, position: int) -> Any:
        """What is known of an input when the node runs, which after a check may be more.

        A rewrite puts only equal values in a node's inputs, so this stays true while a pass edits the graph.
        """
        seen = self._seen_by.get(node)
        return seen[position] if seen and len(seen) == len(node.inputs) else self.of(node.inputs[position])

    def tensor_at(self, node: Node, position: int) -> TensorType:
        fact = self.at(node, position)
        return fact if isinstance(fact, TensorType) else types.TENSOR

    def fact(self, value: Value) -> Any:
        return self._refined.get(value) or self.facts[value]

    def nothing_known(self, value: Value) -> Any:
        return UNKNOWN

    def merge(self, a: Any, b: Any) -> Any:
        return merge(a, b)

    def is_settled(self, before: Facts, after: Facts) -> bool:
        return same(before, after)

    def define(self, node: Node, facts: Facts) -> None:
        for value, fact in zip(node.outputs, facts, strict=True):
            self.facts[value] = self._lasting(value, meet(fact, value.type))

    def _declared(self, value: Value) -> Any:
        return self._lasting(
            value, describe(value.constant) if value.node.kind == "prim::Constant" else of_type(value.type)
        )

    def _lasting(self, value: Value, fact: Any) -> Any:
        """The part of a fact that no later write can undo."""
        if isinstance(fact, TensorType):
            return TensorType(fact.dtype) if fact.sizes is not None and self.aliases.is_reshaped(value) else fact
        if isinstance(fact, list | tuple):
            for location in self.aliases.reachable(value):
                if self.aliases.reshapers_of(location) if location.is_tensor else self.aliases.writers_of(location):
                    return UNKNOWN
        return fact

    def transfer(self, node: Node) -> Facts:
        inputs = self._seen_by[node] = [self.fact(value) for value in node.inputs]
        if node.kind == "prim::GetAttr":
            owner, name = self.aliases.stored_object(node.inputs[0]), node.attributes["name"]
            is_fixed = owner is not None and name in owner.slots and not self.aliases.assigner(node)
            return [describe(owner.slots[name]) if owner and is_fixed else UNKNOWN]
        facts = self.apply_rule(node, inputs)
        if self._autocast:
            return [TensorType(None, fact.sizes) if isinstance(fact, TensorType) else UNKNOWN for fact in facts]
        return facts

    def apply_rule(self, node: Node, inputs: Facts) -> Facts:
        return transfer(node, inputs)

    def region(self, node: Node) -> Facts | None:
        casts = node.kind == "prim::Autocast" and bool(node.attributes["enabled"])
        self._autocast += casts
        facts = super().region(node)
        self._autocast -= casts
        return facts

    def branch(self, node: Node) -> Facts | None:
        condition = self.fact(node.inputs[0])
        paths, learnt = [], []
        for block, taken_if in zip(node.blocks, (True, False), strict=True):
            mark = len(self._learnt)
            self._assume(node.inputs[0], taken_if)
            facts = self.walk(block, [])
            refinements = self._forget(mark)
            if facts is not None and (condition is UNKNOWN or condition == taken_if):
                paths.append(facts)
                learnt.append(refinements)
        if len(learnt) == 1:
            # The other branch raises or is never taken, so what this one learnt holds from here on.
            for value, fact in learnt[0].items():
                self._learn(value, fact)
        return self.merge_paths(paths)

    def sweep(self, loop: Node, parameters: Facts) -> Facts | None:
        mark = len(self._learnt)
        facts = super().sweep(loop, parameters)
        self._forget(mark)  # The body may never run.
        return facts

    def _assume(self, condition: Value, holds: bool) -> None:
        """Learn a rank from a test such as `x.dim() != 4`."""
        test = condition.node
        while test.kind == "aten::__not__":
            test, holds = test.inputs[0].node, not holds
        if test.kind != ("aten::eq" if holds else "aten::ne"):
            return
        for asked, answer in (test.inputs, test.inputs[::-1]) if len(test.inputs) == 2 else ():
            tensor, rank = self._rank_read_by(asked), self.facts[answer]
            if tensor and is_known(rank) and type(rank) is int and 0 <= rank <= 64:
                fact = self.fact(tensor)
                if isinstance(fact, TensorType) and fact.sizes is None and not self.aliases.is_reshaped(tensor):
                    self._learn(tensor, TensorType(fact.dtype, (None,) * rank))

    def _rank_read_by(self, value: Value) -> Value | None:
        node = value.node
        if node.kind == "aten::len":
            sizes = node.inputs[0]
            return sizes.node.inputs[0] if sizes.node.kind == "aten::size" and not self.aliases.writer(sizes) else None
        return node.inputs[0] if node.kind == "aten::dim" else None

    def _learn(self, value: Value, fact: TensorType) -> None:
        self._learnt.append((value, self._refined.get(value)))
        self._refined[value] = fact

    def _forget(self, mark: int) -> _Refinements:
        """Take back, and return, what was learnt since `mark`."""
        forgotten: _Refinements = {}
        while len(self._learnt) > mark:
            value, earlier = self._learnt.pop()
            forgotten.setdefault(value, self._refined.pop(value))
            if earlier:
                self._refined[value] = earlier
        return forgotten
