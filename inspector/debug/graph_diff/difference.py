"""The graph before a change beside the graph after it. A node with one id in both is one node."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from inspector.debug.graph_diff.contents import Contents, content_key
from inspector.ir import types
from inspector.ir.families import Family, family_of
from inspector.ir.graph import Node, Value
from inspector.ir.program import Program


class Cone(NamedTuple):
    """Some changed nodes, in program order, and the values that they start from, weights and constants aside."""

    nodes: list[Node]
    leaves: list[Value]


class Side:
    """One of the two graphs."""

    def __init__(self, program: Program) -> None:
        self.graph, self.contents = program.graph, Contents(program)
        self.nodes = {node.id: node for node in program.graph.walk(ends=True)}
        self.places = {node: place for place, node in enumerate(self.nodes.values())}
        self.operands = {node for node in self.places if self.contents.is_operand(node)}
        self.kept: set[Node] = set()
        """The operators that the other graph has too, in the same block. Their inputs may differ."""

    def is_changed(self, node: Node) -> bool:
        return node not in self.kept and node not in self.operands

    def changed(self) -> list[Node]:
        """The operators that only this graph has. One with blocks stands for all that is in them."""
        return [node for node in self.places if self.is_changed(node) and node.block.head in self.kept]

    def cone(self, start: Value | Node, stops_at: Callable[[Value], bool]) -> Cone:
        """The changed nodes from which a value is computed, or a changed node and those behind it."""
        if isinstance(start, Value) and not self.is_changed(start.node):
            return Cone([], [] if start.node in self.operands else [start])
        pending = [start.node if isinstance(start, Value) else start]
        nodes = set(pending)
        leaves: dict[Value, None] = {}
        while pending:
            inside = list(pending.pop().walk())
            nodes.update(inside)
            for value in (value for node in inside for value in node.inputs):
                if value.node in self.operands or value.node in nodes:
                    continue
                if value.node in self.kept or stops_at(value):
                    leaves[value] = None
                else:
                    nodes.add(value.node)
                    pending.append(value.node)
        return Cone(self.in_order(nodes - self.operands), list(leaves))

    def in_order(self, nodes: Iterable[Node]) -> list[Node]:
        return sorted(nodes, key=self.places.__getitem__)

    @cached_property
    def quantized(self) -> set[Value]:
        """TorchScript's types do not tell a quantized tensor from a float one."""
        found: set[Value] = set()
        for node in self.places:
            family = family_of(node.kind)
            starts = family is Family.QUANTIZE and node.kind.startswith("aten::quantize")
            if starts or (family is not Family.DEQUANTIZE and node.inputs and node.inputs[0] in found):
                found.update(value for value in node.outputs if not isinstance(value.type, types.Primitive))
        return found


class Difference:
    def __init__(self, old: Program, new: Program) -> None:
        self.old, self.new = Side(old), Side(new)
        self.kept: dict[Node, Node] = {}
        """From each kept node of the new graph to the old graph's."""
        self.former: dict[Value, Value] = {}
        """Likewise for their outputs. The ids differ where the change says that a node computes something else."""
        for node in self.new.places:
            twin = self.old.nodes.get(node.id)
            if twin and self._is_kept(twin, node):
                self.kept[node] = twin
                self.former.update(zip(node.outputs, twin.outputs, strict=False))
        head = self.new.graph.block.head
        self.former = {now: was for now, was in self.former.items() if now.node is not head}
        parameters = {value.id: value for value in self.old.graph.parameters}
        self.former.update((value, parameters[value.id]) for value in head.outputs if value.id in parameters)
        self.new.kept, self.old.kept = set(self.kept), set(self.kept.values())

    def _is_kept(self, old: Node, new: Node) -> bool:
        if old in self.old.operands or new in self.new.operands or old.block.head.id != new.block.head.id:
            return False
        if new.parent is not None and new.parent not in self.kept:
            return False
        if new is new.block.head or new is new.block.tail:
            return True
        is_alike = old.attributes is new.attributes or content_key({**old.attributes}) == content_key(
            {**new.attributes}
        )
        return is_alike and _outline(old) == _outline(new)

    def hold_the_same(self, old: Value, new: Value) -> bool:
        """Whether these are constants or weights, and equal."""
        if old.node not in self.old.operands or new.node not in self.new.operands:
            return False
        ours, theirs = self.old.contents, self.new.contents
        return ours.held(old) is theirs.held(new) or ours.key(old) == theirs.key(new)

    def cannot_be_equal(self, old: Value, new: Value) -> bool:
        """Whether their types show that one could not take the other's place."""
        if (old in self.old.quantized) != (new in self.new.quantized):
            return True
        a, b = old.type, new.type
        if not isinstance(a, types.TensorType) or not isinstance(b, types.TensorType):
            a, b = types.unshaped(a), types.unshaped(b)
            return not (types.is_subtype(a, b) or types.is_subtype(b, a))
        sizes = zip(a.sizes or (), b.sizes or (), strict=False)
        return any(None not in pair and pair[0] != pair[1] for pair in ((a.dtype, b.dtype), (a.rank, b.rank), *sizes))


def _outline(node: Node) -> object:
    return len(node.inputs), len(node.outputs), [(len(block.parameters), len(block.results)) for block in node.blocks]
