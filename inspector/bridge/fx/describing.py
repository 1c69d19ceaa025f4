"""The names, types and examples of the values that live nodes make.

What a node records of its result is taken on trust only while it is fresh. Passes seldom mend it, so after that it
counts only where it agrees with the example that is inferred from the node's arguments.
"""

from typing import Any

import torch

from inspector.bridge.fx import examples
from inspector.bridge.fx.examples import UNKNOWN, Autocast, Like
from inspector.bridge.fx.reusing import ReusingEditor
from inspector.bridge.fx.symbols import Held, flat, mapped, values_in
from inspector.formats.export.encoding import identifier
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.types import TensorType, Type


class Describer:
    def __init__(self, editor: ReusingEditor) -> None:
        self._editor = editor
        self.examples: dict[int, Any] = {}
        """By the id of a value."""
        self.first_new = 0
        """The values from this id on are being made."""
        self.is_fresh = False
        """Whether the node at hand records what it now computes."""
        self.is_stale = False
        """Whether it was changed and still records what it computed before."""
        self.retyped: set[int] = set()
        """The ids of the values that have stayed and got another type."""

    def example(self, leaf: Any) -> Any:
        if isinstance(leaf, Held):
            return examples.example_of(leaf.theirs)
        if not isinstance(leaf, Value):
            return leaf
        if leaf.node.kind == "prim::Constant" and isinstance(leaf.constant, int | float | None):
            return leaf.constant
        known = self.examples.get(leaf.id, UNKNOWN)
        return examples.example_of_type(leaf.type) if known is UNKNOWN else known

    def suggest(self, value: Value, recorded: Any) -> None:
        """An example for an input of a subgraph that has none."""
        if self.example(value) is UNKNOWN:
            self.examples[value.id] = examples.example_of(recorded)

    def is_fixed(self, given: Any) -> bool:
        """Whether the sizes that follow from these arguments are the same in every run."""
        return all(examples.is_static(value.type) for value in values_in(given))

    def example_of_call(self, node: Any, operator: Any, given: Any, regions: Autocast) -> Any:
        recorded = examples.recorded_result(node)
        if self.is_fresh and recorded is not UNKNOWN:
            return examples.example_of(recorded)
        example = examples.infer(operator, mapped(given, self.example), regions)
        # One that needs data, or has no fake kernel, has only the recorded example.
        return examples.example_of(recorded) if example is UNKNOWN and not self.is_stale else example

    def describe_known(self, node: Any, symbol: Any, given: Any) -> None:
        """For a node that was read by what it is."""
        values = [value for value in values_in(symbol) if value.node in self._editor.placed]
        if not values:
            self._name(node, symbol)
            return
        example = mapped(symbol, lambda leaf: self._passed_on(leaf) if leaf in values else self.example(leaf))
        recorded = examples.recorded_result(node)
        if not examples.is_known(example) and not isinstance(node.target, torch._ops.HigherOrderOperator):
            callee = getattr(torch.Tensor, node.target, None) if node.op == "call_method" else node.target
            if callee and not hasattr(callee, "body"):
                example = examples.infer(callee, mapped(given, self.example))
        if recorded is not UNKNOWN and (self.is_fresh or not examples.is_known(example)) and not self.is_stale:
            example = examples.example_of(recorded)
        self.describe(node, symbol, example, all(examples.is_static(each.type) for each in _sources(values, given)))

    def _passed_on(self, value: Value) -> Any:
        """The example of a branch's or a region's result is that of its blocks' results."""
        if value.node.kind == "prim::Loop" or not value.node.blocks:
            return UNKNOWN
        first, *rest = [self.example(block.results[value.position]) for block in value.node.blocks]
        return first if all(examples.agree(first, other) for other in rest) else UNKNOWN

    def describe(self, node: Any, symbol: Any, example: Any, is_fixed: bool) -> None:
        """Name and type the values of a symbol that were built for this node."""
        leaves, found = list(flat(symbol)), list(flat(example))
        recorded = list(flat(examples.recorded_result(node))) if node is not None else []
        if len(found) != len(leaves):
            found = [UNKNOWN] * len(leaves)
        if len(recorded) != len(leaves):
            recorded = [UNKNOWN] * len(leaves)
        for value, each, fake in zip(leaves, found, recorded, strict=True):
            if isinstance(value, Value) and value.node in self._editor.placed and each is not UNKNOWN:
                self._describe(value, each, fake, is_fixed)
        if node is not None:
            self._name(node, symbol)

    def _describe(self, value: Value, example: Any, recorded: Any, is_fixed: bool) -> None:
        is_new, old = value.id >= self.first_new, self.example(value)
        self.examples[value.id] = example
        if not isinstance(example, Like) or not isinstance(value.type, TensorType):
            return
        if not is_new and (old is UNKNOWN or examples.agree(old, example)):
            return
        type_: Type = examples.example_type(example, is_fixed)
        is_usable = isinstance(recorded, torch.Tensor) and not self.is_stale
        if is_usable and (self.is_fresh or examples.agree(examples.example_of(recorded), example)):
            type_ = examples.recorded_type(recorded)
        if not is_new:
            self.retyped.add(value.id)
        self._editor.set_type(value, type_)

    def _name(self, node: Any, symbol: Any) -> None:
        is_nameless = isinstance(symbol, Value) and symbol.id >= self.first_new and not symbol.base_name
        if is_nameless and not self._editor.is_operand(symbol.node):
            self._editor.rename(symbol, identifier(node.name))


def _sources(values: list[Value], given: Any) -> list[Value]:
    """What the sizes of these values follow from."""
    passed = [
        block.results[value.position]
        for value in values
        for block in value.node.blocks
        if block.results[value.position :]
    ]
    return [*passed, *(value for value in values_in(given) if not passed or value.type != types.BOOL)]
