"""Device propagation: where each tensor is, and why."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from inspector.analysis import effects
from inspector.analysis.alias_rules import may_be
from inspector.analysis.dataflow import Facts, ForwardAnalysis
from inspector.analysis.device_facts import (
    ANYWHERE,
    NOWHERE,
    Operand,
    Whereabouts,
    common_device,
    either,
    on,
    summary,
    whereabouts_of,
)
from inspector.analysis.explanation import Explanation, label
from inspector.analysis.points_to import Location, Source
from inspector.analysis.shapes import Shapes
from inspector.ir import types
from inspector.ir.device import CPU, MKLDNN, Device
from inspector.ir.families import UNPACKERS
from inspector.ir.graph import Node, Value
from inspector.ir.schema import Schema
from inspector.ir.types import TensorType, Type
from inspector.ir.values import Missing, Object
from inspector.runtime.operators import device_argument, operator_for
from inspector.runtime.placement import FIXED_DEVICES, LENIENT, DeviceRule, Placement

_MOST_LINES = 12


class Cause(NamedTuple):
    """What a node did to put its results where they are, and the values that decided it."""

    text: str
    values: Sequence[Value] = ()


class Devices(ForwardAnalysis):
    def __init__(self, shapes: Shapes, argument_types: Sequence[Type] | None = None) -> None:
        super().__init__(shapes.aliases)
        self.shapes = shapes
        self.causes: dict[Node, Cause] = {}
        self._stored: dict[tuple[Location, str | None], Whereabouts] = {}
        """What the program puts into each list and dict, and each attribute."""
        given = [value.type for value in self.program.arguments] if argument_types is None else argument_types
        self._parameters = [NOWHERE] * (self.program.root is not None) + [_of_type(type_) for type_ in given]
        # A later store, or one in an earlier call, can reach any load, so the walk repeats until they settle.
        before = None
        while before != self._stored:
            before = dict(self._stored)
            self.walk_graph()

    def walk_graph(self) -> None:
        self._carried.clear()
        self.walk(self.program.graph.block, self._parameters)

    def of(self, value: Value) -> Whereabouts:
        return summary(self.fact(value))

    def is_transfer(self, node: Node) -> bool:
        """Whether the node surely puts the data of its first tensor, or what `copy_` copies, on another device."""
        source = self.transfer_source(node)
        if source is None or len(node.outputs) != 1:
            return False
        before, after = self.of(source).device, self.of(node.output).device
        return bool(before and after and before.resolved() != after.resolved())

    def transfer_source(self, node: Node) -> Value | None:
        if node.kind == "aten::copy_":
            return node.inputs[1]
        moves = node.kind in ("aten::to", "aten::_to_copy") or (
            node.schema and _rule(node.schema).placement in (*FIXED_DEVICES, Placement.SECOND, Placement.DENSE)
        )
        return node.inputs[0] if moves else None

    def fact(self, value: Value) -> Any:
        fact = self.facts[value]
        if isinstance(value.type, TensorType | types.ClassType):
            return fact
        for location in self.aliases.containers(value):
            if self.aliases.writers_of(location):
                put_in = ANYWHERE if self.aliases.is_lost(location) else self._stored.get((location, None), NOWHERE)
                fact = either(summary(fact), put_in)
        return fact

    def nothing_known(self, value: Value) -> Any:
        return _of_type(types.unshaped(value.type))

    def merge(self, a: Any, b: Any) -> Any:
        return either(a, b)

    def branch(self, node: Node) -> Facts | None:
        paths = [self.walk(block, []) for block in node.blocks]
        taken = self.shapes.of(node.inputs[0])
        return paths[not taken] if isinstance(taken, bool) else self.merge_paths(paths)

    def transfer(self, node: Node) -> Facts:
        operator = node.schema and operator_for(node.schema)
        self._note_stores(node)
        if not any(_has_whereabouts(value.type) for value in node.outputs):
            return [NOWHERE] * len(node.outputs)
        if node.schema and not (operator and operator.is_builtin) and node.kind != "prim::device":
            fact, self.causes[node] = self._by_rule(node, node.schema)
            facts = [on(CPU) if at in _rule(node.schema).host_results else fact for at in range(len(node.outputs))]
        else:
            facts = self._passed_on(node)
        return [
            fact if _has_whereabouts(value.type) else NOWHERE for value, fact in zip(node.outputs, facts, strict=True)
        ]

    def _by_rule(self, node: Node, schema: Schema) -> tuple[Whereabouts, Cause]:
        position = device_argument(schema)
        given = None if position is None else node.inputs[position]
        if given is None or self.of(given) is NOWHERE:
            return self._by_placement(node, _rule(schema))
        where = self.of(given)
        if types.NONE in types.members(given.type) and not isinstance(self.shapes.of(given), Device):
            where = either(where, self._by_placement(node, _rule(schema))[0])
        return where, Cause(f"puts its result on the device that {given!r} names", [given])

    def _by_placement(self, node: Node, device_rule: DeviceRule) -> tuple[Whereabouts, Cause]:
        rule = device_rule.placement
        if rule in FIXED_DEVICES:
            return on(FIXED_DEVICES[rule]), Cause(rule.value)
        if rule in (Placement.COMMON, Placement.ANYWHERE):
            where, reason, deciding = common_device(self._operands(node, device_rule))
            return where, Cause(reason, [operand.value for operand in deciding])
        if rule is Placement.EACH:
            return self.of(node.inputs[0]), Cause(rule.value, [node.inputs[0]])
        leader = node.inputs[rule is Placement.SECOND]
        where = self.of(leader)
        if not where.is_bounded:
            where = ANYWHERE
        elif rule is Placement.DENSE or where is NOWHERE:
            where = _without_layout(where)
        return where, Cause(rule.value, [leader])

    def _operands(self, node: Node, rule: DeviceRule) -> list[Operand]:
        operands = []
        for position, value in enumerate(node.inputs):
            if isinstance(value.type, types.ClassType) or not any(may_be(value.type)):
                continue
            fact, shape = self.fact(value), self.shapes.at(node, position)
            items = fact if isinstance(fact, list | tuple) else [fact]
            shapes = shape if isinstance(shape, list | tuple) and len(shape) == len(items) else [shape] * len(items)
            built = (
                value.node.inputs
                if value.node.kind == "prim::ListConstruct" and items is fact
                else [value] * len(items)
            )
            operands += [
                Operand(
                    source, summary(item), known.rank if isinstance(known, TensorType) else None, rule.role_at(position)
                )
                for source, item, known in zip(built, items, shapes, strict=True)
                if item is not NOWHERE
            ]
        return operands

    def _passed_on(self, node: Node) -> Facts:
        """Constants, attributes and containers put a tensor nowhere new."""
        kind, inputs = node.kind, [self.fact(value) for value in node.inputs]
        if kind == "prim::Constant":
            self.causes[node] = Cause("is stored there")
            constant = node.output.constant
            return [_of_type(node.output.type) if isinstance(constant, Missing) else whereabouts_of(constant)]
        if kind == "prim::GetAttr":
            self.causes[node] = Cause("reads what is stored there, or assigned")
            return [self._attribute(node)]
        self.causes[node] = Cause("passes on what it is given", [v for v in node.inputs if _has_whereabouts(v.type)])
        if kind in ("prim::ListConstruct", "prim::TupleConstruct"):
            return [inputs if kind == "prim::ListConstruct" else tuple(inputs)]
        if kind == "prim::unchecked_cast":
            return inputs
        if kind == "prim::device":
            return [_without_layout(summary(inputs))]
        if kind == "aten::device":
            named = self.shapes.of(node.output)
            return [on(named) if isinstance(named, Device) else ANYWHERE]
        held = inputs[0] if inputs else NOWHERE
        if isinstance(held, list | tuple):
            if kind in UNPACKERS and len(held) == len(node.outputs):
                return list(held)
            index = self.shapes.at(node, 1) if kind in ("prim::TupleIndex", "aten::__getitem__") else None
            if isinstance(index, int) and -len(held) <= index < len(held):
                return [held[index]]
        return [summary(inputs)] * len(node.outputs)

    def _attribute(self, read: Node) -> Any:
        name, fact = read.attributes["name"], NOWHERE
        if isinstance(read.output.type, types.ClassType):
            return NOWHERE
        for location in self.aliases.locations(read.inputs[0]):
            if location.source in (Source.INPUT, Source.WILDCARD) or isinstance(location.stored, Missing):
                return ANYWHERE
            if self.aliases.is_lost(location):
                return ANYWHERE
            if isinstance(location.stored, Object):
                fact = either(fact, whereabouts_of(location.stored.slots.get(name)))
            fact = either(fact, self._stored.get((location, name), NOWHERE))
        return fact

    def _note_stores(self, node: Node) -> None:
        containers = [location for location in self.aliases.written_by(node) if not location.is_tensor]
        if containers:
            stored = summary([self.fact(value) for value in node.inputs[1:]])
            for location in containers:
                key = location, node.attributes.get("name")
                self._stored[key] = either(self._stored.get(key, NOWHERE), stored)

    def cause(self, value: Value) -> Cause:
        node = value.node
        owner = node.parent if node.kind == "prim::Param" else node
        if owner is None:
            return Cause("is an input, whose device " + ("was given" if self.of(value).device else "was not given"))
        if owner.kind == "prim::Loop":
            slot = value.position - (owner is not node)
            sources = [owner.inputs[2 + slot], owner.blocks[0].results[1 + slot]]
            return Cause(f"carries {sources[0]!r} at first, for zero trips too, and then {sources[1]!r}", sources)
        if owner.blocks and not effects.is_opaque(owner):
            sources = [block.results[value.position] for block in owner.blocks]
            return Cause(f"gives {' or '.join(map(repr, sources))}", sources)
        if node.schema and value.position in _rule(node.schema).host_results:
            return Cause("always leaves the lengths of a sequence there")
        return self.causes.get(node, Cause("may do anything"))

    def sentence(self, value: Value) -> str:
        where, node = self.of(value), value.node
        is_input = node.kind == "prim::Param" and node.parent is None
        subject = "it" if is_input else label(node.parent if node.kind == "prim::Param" and node.parent else node)
        state = f"is on {where}" if where.is_bounded else f"has no certain device ({where.certainty.value})"
        return f"{value!r} {state}: {subject} {self.cause(value).text}."

    def why(self, value: Value) -> Explanation:
        """The chain back to the inputs, weights and transfers that decide a value's device."""
        if self.of(value) is NOWHERE:
            return Explanation([f"{value!r} holds no tensor, so it has no device."], [value])
        chain, seen, lines = [value], {value}, []
        for link in chain:
            sources = self.cause(link).values
            # Weights agree with the data that they meet, and only lengthen the story.
            sources = [
                source for source in sources if source.node.kind not in ("prim::Constant", "prim::GetAttr")
            ] or sources
            if link is value or not sources or any(self.of(source) != self.of(link) for source in sources):
                lines.append(self.sentence(link))
            for source in sources:
                if source not in seen and self.of(source) is not NOWHERE:
                    seen.add(source)
                    chain.append(source)
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES - 1 :] = [f"… and {len(lines) - _MOST_LINES + 1} more."]
        return Explanation(lines, chain)


def _rule(schema: Schema) -> DeviceRule:
    operator = operator_for(schema)
    return operator.devices if operator else LENIENT


def _without_layout(where: Whereabouts) -> Whereabouts:
    """An MKLDNN tensor is on the CPU."""
    if not where.is_bounded:
        return ANYWHERE
    return summary([on(CPU if device == MKLDNN else device) for device in where.devices or [CPU]])


def _has_whereabouts(type_: Type) -> bool:
    if isinstance(type_, TensorType) or type_ in (types.DEVICE, types.ANY):
        return True
    return any(map(_has_whereabouts, types.parts(type_)))


def _of_type(type_: Type) -> Any:
    if isinstance(type_, TensorType):
        return on(type_.device)
    if isinstance(type_, types.TupleType):
        return tuple(map(_of_type, type_.elements))
    return ANYWHERE if _has_whereabouts(type_) else NOWHERE
