"""The memory that a graph writes to. Substitutions that touch the same memory cannot be made one at a time."""

from collections.abc import Hashable, Iterator

from inspector.analysis import effects
from inspector.debug.graph_diff.difference import Difference, Side
from inspector.debug.graph_diff.substitutions import Substitution
from inspector.ir.families import UNPACKERS
from inspector.ir.graph import Node, Value
from inspector.ir.program import attribute_path


class Partition:
    """Disjoint sets. A thing that was never joined is a set of its own."""

    def __init__(self) -> None:
        self._parents: dict[Hashable, Hashable] = {}

    def find(self, thing: Hashable) -> Hashable:
        parents = self._parents
        while thing in parents:
            parents[thing] = parents.get(parents[thing], parents[thing])
            thing = parents[thing]
        return thing

    def join(self, first: Hashable, *others: Hashable) -> None:
        root = self.find(first)
        for other in others:
            if (found := self.find(other)) != root:
                self._parents[found] = root


class Writes:
    def __init__(self, difference: Difference) -> None:
        self._old, self._new = difference.old, difference.new
        self._memory = Partition()
        writes = [
            (side, node, target) for side in (self._old, self._new) for node in side.places for target in _targets(node)
        ]
        if writes:
            for now, was in difference.former.items():
                self._memory.join(now.id, was.id)
            for node in (*self._old.places, *self._new.places):
                for pair in _sharing(node):
                    self._memory.join(*pair)
        self._last = {(side, self._memory.find(target)): side.places[node] for side, node, target in writes}
        self._rewritten = {self._memory.find(target) for side, node, target in writes if side.is_changed(node)}

    def touched_by(self, substitution: Substitution) -> Iterator[tuple[str, Hashable]]:
        """The memory that it makes or replaces before the last write, or reads then if the writes change."""
        if not self._last:
            return
        for side, start, cone in (
            (self._old, substitution.old, substitution.gone),
            (self._new, substitution.new, substitution.made),
        ):
            own = [value for node in cone.nodes for value in node.outputs]
            for value in (*own, start) if isinstance(start, Value) else own:
                yield from self._before_a_write(side, value)
            for node in cone.nodes:
                read = (memory for value in node.inputs for memory in self._before_a_write(side, value))
                yield from (memory for memory in read if memory[1] in self._rewritten)
                yield from (("memory", self._memory.find(target)) for target in _targets(node))

    def makes_up_for(self, substitution: Substitution) -> bool:
        """Whether a write that came or went accounts for it, as when `add_` becomes `add`."""
        return any(memory in self._rewritten for _, memory in self.touched_by(substitution))

    def _before_a_write(self, side: Side, value: Value) -> Iterator[tuple[str, Hashable]]:
        memory = self._memory.find(value.id)
        if side.places[value.node] < self._last.get((side, memory), -1):
            yield "memory", memory


def _targets(node: Node) -> list[Hashable]:
    if node.kind == "prim::SetAttr":
        return [f"{attribute_path(node.inputs[0])}.{node.attributes['name']}".removeprefix(".")]
    if node.schema is None:
        return []
    arguments = zip(node.schema.arguments, node.inputs, strict=False) if node.schema.is_mutable else ()
    written = [value for argument, value in arguments if argument.is_written]
    return [value.id for value in (*written, *effects.hidden_writes(node))]


def _sharing(node: Node) -> Iterator[tuple[Hashable, Hashable]]:
    """Pairs of values, by id or by attribute path, that may share memory."""
    if node.kind == "prim::GetAttr":
        yield node.output.id, attribute_path(node.output) or node.output.id
    elif node.kind in UNPACKERS:
        yield from ((value.id, node.inputs[0].id) for value in node.outputs)
    elif node.schema:
        schema = effects.true_schema(node.schema)
        for result, value in zip(schema.results, node.outputs, strict=False):
            for argument, given in zip(schema.arguments, node.inputs, strict=False) if result.alias else ():
                if argument.alias:
                    yield value.id, given.id
